"""From steps to reports: the `Monitor` that a sampler feeds, and the reader of sources."""
