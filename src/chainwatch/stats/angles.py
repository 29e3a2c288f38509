"""Periodic parameters: wrapping, and the choice of the branch cut.

The best branch cut is known only once the run is stationary. So running moments are accumulated
for several cuts, and each evaluation uses the one that splits the posterior least.
"""

from collections.abc import Sequence

import numpy as np

from chainwatch.stats.arrays import Floats

# The centres of the candidate ranges, in periods. A posterior that covers under 3/4 of the circle
# lies entirely within one of them.
CUT_CENTRES = (0.0, 0.25, 0.5, 0.75)
# In periods. Further from zero, the rounding error of an angle exceeds 1e-6 periods.
MAX_TURN_COUNT = 1e9
# A cut must reduce the variance by this factor (1% in the sd) to justify changing any value.
_MAX_VARIANCE_RATIO = 0.98


def wrap_angles(values: Floats, centre: float | Floats, period: float) -> Floats:
    """Shift angles to within half a period of ``centre``. Those already there stay exact."""
    with np.errstate(invalid="ignore"):
        wrapped: Floats = values - period * np.floor((values - centre) / period + 0.5)
    return wrapped


def choose_branch_cut(candidates: Sequence[Floats], period: float) -> int:
    """Return the index of the first candidate whose variance is close to the smallest.

    The first candidate holds the draws as they were sampled, and the others hold them wrapped.
    """
    is_precise = np.abs(candidates[0]).max(initial=0) < MAX_TURN_COUNT * period
    if not is_precise:
        return 0
    with np.errstate(all="ignore"):
        variances = np.array([np.var(draws) for draws in candidates])
    return int(np.argmax(_MAX_VARIANCE_RATIO * variances <= variances.min()))
