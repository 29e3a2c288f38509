"""The thresholds that a run must reach to count as converged."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from chainwatch.common.errors import InputError

CriteriaValues = dict[str, Any]  # keyword arguments of `Criteria`, some float and some int

_INTEGER_NAMES = ("min_steps", "min_burn_in", "divergences")
# A larger value of these accepts more runs, or omits more steps. For the others a smaller one does.
_RELAXED_WHEN_LARGER = ("rhat", "divergences", "min_burn_in")


@dataclass(frozen=True)
class Criteria:
    """The thresholds that every parameter must reach.

    They are necessary but not sufficient: a run must also pass the consistency checks, and have
    no blocking problem.

    Parameters
    ----------
    rhat : float, default 1.01
        Split R-hat must be below this. It must be above 1.
    taus : float, default 50
        The minimum number of steps after burn-in, in units of the largest autocorrelation time.
    ess : float, default 1000
        The minimum effective sample size, summed over walkers and runs.
    min_steps : int, default 0
        The minimum number of stored steps, including burn-in.
    min_burn_in : int, default 0
        The minimum burn-in in stored steps, for an analysis that discards a fixed number.
    divergences : int, default 0
        The maximum number of divergent transitions after warm-up, in all chains together.

    Raises
    ------
    ValueError
        If a value is negative or not finite, or a count is not an integer.

    Examples
    --------
    >>> Criteria(ess=4000, min_burn_in=500)
    Criteria(rhat=1.01, taus=50, ess=4000, min_steps=0, min_burn_in=500, divergences=0)
    """

    rhat: float = 1.01
    taus: float = 50
    ess: float = 1000
    min_steps: int = 0
    min_burn_in: int = 0
    divergences: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            _validate_criterion(name, value)
            if name in _INTEGER_NAMES:
                object.__setattr__(self, name, math.floor(value))

    @property
    def non_default_values(self) -> CriteriaValues:
        """The criteria that differ from their defaults, by name."""
        values = vars(self).items()
        return {name: value for name, value in values if value != getattr(Criteria, name)}

    def get_relaxed_names(self) -> list[str]:
        """Return the names of the criteria that are weaker than the default, or omit steps."""
        names = []
        for name, value in self.non_default_values.items():
            is_larger = value > getattr(Criteria, name)
            if is_larger == (name in _RELAXED_WHEN_LARGER):
                names.append(name)
        return names


def get_explicit_criteria(criteria: Criteria | CriteriaValues | None) -> CriteriaValues:
    """Return the validated values that a ``criteria`` argument sets.

    A dictionary sets its keys. A `Criteria` sets all fields except a ``min_burn_in`` of zero, so
    that a stored minimum burn-in still applies.
    """
    if criteria is None:
        return {}
    if isinstance(criteria, dict):
        validated = Criteria(**criteria)
        return {name: getattr(validated, name) for name in criteria}
    if not isinstance(criteria, Criteria):
        raise TypeError(f"criteria must be a chainwatch.Criteria or a dict, not {criteria!r}")
    values = dict(vars(criteria))
    if not criteria.min_burn_in:
        del values["min_burn_in"]
    return values


def _validate_criterion(name: str, value: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    if name == "rhat" and value <= 1:
        raise InputError(f"rhat must be above 1, such as 1.01, not {value!r}")
    if value < 0:
        raise InputError(f"{name} must not be negative, got {value!r}")
    if name in _INTEGER_NAMES and value != math.floor(value):
        raise InputError(f"{name} must be an integer, not {value!r}")
