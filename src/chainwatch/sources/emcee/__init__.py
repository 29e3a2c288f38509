"""emcee's HDF5 file, read without a lock while its sampler writes it."""
