"""Errors, the logger, the clock, text and output files. Nothing here is specific to MCMC."""
