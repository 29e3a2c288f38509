"""Single trials. The tests run a few of each, and scripts/benchmarks/ runs many."""
