"""Posteriors with known answers, on which the tests and the benchmarks run real samplers."""
