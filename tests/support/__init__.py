"""Models, files and helpers that the tests and the benchmarks share."""
