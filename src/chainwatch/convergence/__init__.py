"""The verdict: a pure function from the snapshots of some runs to a `Report`.

Start at `evaluation`. The window of a run is its steps after `burn_in`. A fit, which is all runs
of one posterior, has converged if its `estimates` meet the `requirements` and its windows pass
the `consistency_checks`. Otherwise `forecast` says when it will, or `diagnosis` says why not.
"""
