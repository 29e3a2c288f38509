"""Hides SciPy from child processes, in which emcee would spend a second on importing it."""

raise ImportError("the tests have hidden SciPy: use the fixture with_scipy")
