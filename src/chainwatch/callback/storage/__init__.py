"""Store emcee's steps: in memory, in its HDF5 file, or through a backend's own methods."""
