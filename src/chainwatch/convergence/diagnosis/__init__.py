"""The cause of a failed verdict and its remedy, as problems.

`run_diagnosis` and `fit_diagnosis` only explain a verdict that has already failed. Their limits
are well beyond those of the consistency checks, at levels that no good run of the calibration
reaches. `efficiency` gives advice that never blocks. Only `option_checks` can fail a verdict.
"""
