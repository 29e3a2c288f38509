"""The records within a report: problems, doubts and requirements."""

from dataclasses import dataclass

import numpy as np

from chainwatch.common.formatting import format_number

_ADVICE_KINDS = ("low-acceptance", "funnel", "tree-depth", "low-bfmi", "biased-move")


@dataclass(frozen=True)
class Problem:
    """A fault in a run whose cause is known, or advice on its efficiency.

    Attributes
    ----------
    kind : str
        A stable identifier, such as ``"stuck-walkers"``. ``docs/verdict.md`` lists them all.
    message : str
        The evidence and the remedy, for a person to read. Its wording may change.
    walkers : tuple of int
        The sampler's indices of the affected walkers or chains. It may be empty.
    parameters : tuple of int
        The indices of the affected parameters in `Report.names`. It may be empty.

    Examples
    --------
    >>> problem = Problem("stuck-walkers", "Walker 3 did not move.", walkers=(3,))
    >>> problem.blocking
    True
    >>> print(problem)
    stuck-walkers: Walker 3 did not move.
    """

    kind: str
    message: str
    walkers: tuple[int, ...] = ()
    parameters: tuple[int, ...] = ()

    @property
    def blocking(self) -> bool:
        """Whether it prevents convergence. Otherwise it is advice."""
        return self.kind not in _ADVICE_KINDS

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


@dataclass(frozen=True)
class Doubt:
    """A failed consistency check whose cause is unknown. A good run has one occasionally.

    Attributes
    ----------
    kind : str
        Its entry in `Report.waiting_for`, such as ``"mixing"``.
    check : str
        The group of checks to which it belongs, as ``docs/verdict.md`` names them.
    statistic, limit : float
        The measured value, and the limit that it exceeds.
    message : str
        A description for a person to read. Its wording may change.
    """

    kind: str
    check: str
    statistic: float
    limit: float
    message: str

    def __str__(self) -> str:
        return f"{self.kind} ({self.message})"


@dataclass(frozen=True)
class Requirement:
    """The progress towards one criterion.

    Attributes
    ----------
    name : str
        Its entry in `Report.waiting_for`, such as ``"ess"``.
    label : str
        Its name in the log line, or an empty string if the log line omits it.
    value, target : float
        The value of the worst parameter, which is NaN if it is undefined, and the threshold.
    met : bool
        Whether the criterion holds. An undefined value does not meet it.
    steps_needed : float
        The forecast of the further steps that it needs, or NaN if there is none.
    is_ceiling : bool
        Whether the value must fall below the target, as R-hat must, rather than reach it.
    parameter : str or None
        For R-hat, the name of the worst parameter, unless the value is undefined.
    """

    name: str
    label: str
    value: float
    target: float
    met: bool
    steps_needed: float
    is_ceiling: bool = False
    parameter: str | None = None

    def __str__(self) -> str:
        if self.is_ceiling:
            value = format_number(self.value, 4)
        else:
            value = format_number(np.floor(self.value))  # never rounded up to a missed target
        suffix = f" ({self.parameter})" if self.parameter else ""
        return f"{self.label} {value}/{self.target:g}{suffix}"
