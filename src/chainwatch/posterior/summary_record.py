"""The keys and value types of a summary."""

from typing import NotRequired, TypedDict

from chainwatch.stats.intervals import IntervalEstimate, IntervalKind, PiledBound


class ModeSummary(IntervalEstimate):
    """One mode of a parameter, with its own median and interval.

    Attributes
    ----------
    weight : float
        The fraction of the draws that lie in this mode.
    """

    weight: float


class ParameterSummary(IntervalEstimate):
    """The estimates and diagnostics of one parameter. A value that is undefined is NaN.

    Attributes
    ----------
    mean, sd, median : float
    low, high, plus, minus : float
        The interval at ``level``, and the distances of its ends from the median.
    lower_limit, upper_limit : float
        The one-sided limits at ``limit_level``.
    mcse : float
        The Monte Carlo standard error of the mean.
    rhat_rank, ess_bulk, ess_tail : float
        Stan's rank-normalised R-hat and effective sample sizes, with each walker as a chain.
    bound : {"lower", "upper", "both"} or None
        The end of the range against which the posterior piles up.
    best : float or None
        The value at the retained draw of highest log_prob, or None without log_prob.
    modes : list of ModeSummary
        One or more, in ascending order.
    rhat : float
        The R-hat on which the verdict is based.
    """

    mean: float
    sd: float
    lower_limit: float
    upper_limit: float
    mcse: float
    rhat_rank: float
    ess_bulk: float
    ess_tail: float
    bound: PiledBound | None
    best: float | None
    modes: list[ModeSummary]
    rhat: float


class ProblemRecord(TypedDict):
    """The fields of a `Problem`."""

    kind: str
    message: str
    walkers: list[int]
    parameters: list[int]


class SummaryRecord(TypedDict):
    """The content of a `Summary`, which describes each key."""

    parameters: dict[str, ParameterSummary]
    converged: bool
    steps: int
    burn_in: int
    level: float
    interval: IntervalKind
    limit_level: float
    problems: list[ProblemRecord]
    skipped_walkers: list[int]
    skipped_params: list[str]
    stored_choices: list[str]
    labels: dict[str, str]
    ensemble: bool
    runs: int
    log_prob: NotRequired[ParameterSummary]
