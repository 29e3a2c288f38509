"""The report: an immutable record of one evaluation."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from chainwatch.common.serialization import JsonRecord
from chainwatch.common.tables import format_html_table
from chainwatch.convergence import report_text
from chainwatch.convergence.criteria import Criteria
from chainwatch.convergence.records import Doubt, Problem, Requirement
from chainwatch.convergence.report_json import serialize_report
from chainwatch.stats.angles import wrap_angles
from chainwatch.stats.arrays import Floats

_create_empty_array = partial(np.empty, 0)


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The verdict on a fit, with the estimates behind it.

    ``str(report)`` is its log line, and a notebook shows it as a table. It is immutable, and can
    be pickled. Step counts are in stored steps. Each array is read-only and has the shape
    (parameters,), with NaN where a value is undefined.

    Attributes
    ----------
    converged : bool
        Whether the fit meets its criteria and passes the consistency checks.
    steps : int
        The number of steps that were evaluated, including burn-in. Of several runs, the fewest.
    criteria : Criteria
        The thresholds that were applied.
    names : tuple of str
        The evaluated parameters, in the order of the arrays.
    burn_in : int
        The steps to discard, as in ``get_chain(discard=burn_in)``. Of several runs, the most.
    thin : int
        Half of the smallest tau, and at least 1, as in ``get_chain(thin=thin)``.
    window : tuple of int
        ``(start, stop)``: the steps that the estimates describe, which are all but about 2% of
        ``burn_in:steps``. It is ``(0, 0)`` while there are too few steps for any estimate.
    rhat : array
        Split R-hat between groups of walkers, or between runs.
    tau : array
        The integrated autocorrelation time in steps. Of several runs, the largest.
    ess : array
        The effective sample size of all walkers and runs together.
    taus : float
        The length of the window in units of the largest tau, or NaN.
    median, low, high : array
        The median and the central 68% interval, from a few thousand draws. They are tentative.
    problems : tuple of Problem
        Faults whose cause is known, and advice.
    doubts : tuple of Doubt
        Failed consistency checks. It is empty if a blocking problem explains them.
    requirements : tuple of Requirement
        The progress towards each criterion.
    waiting_for : tuple of str
        What prevents convergence: kinds of problems and doubts, names of requirements, or
        ``"steering"``.
    delay : str or None
        Why the forecast is only a lower bound.
    fixed : tuple of str
        The parameters that have one value everywhere, and are exempt from the criteria.
    periodic : dict
        The period of each angle, by name.
    skipped_walkers : tuple of int
        The walkers that ``skip_walkers`` excludes.
    skipped_params : tuple of str
        The parameters that ``params`` excludes.
    stored_choices : tuple of str
        Options that are stored with the chain and exclude something or relax a criterion, each as
        ``name=value``.
    warmed_up : bool
        Whether the sampler has its own warm-up, which then replaces the estimated burn-in.
    divergences : int
        The divergent transitions after warm-up, in all chains together.
    failed_calls : int
        Under steering, the calls of the model that failed far outside the posterior.
    steps_left : int or None
        The forecast of the steps until convergence: 0 once converged, and None if unknown.
    steps_left_is_lower_bound : bool
        Whether more steps than ``steps_left`` are likely to be needed.
    steps_per_second : float or None
        The recent speed of the sampler, if it is known.
    stop_reason : str or None
        Why the run or the watcher ended, such as ``"converged"`` or ``"timeout"``.
    error : str or None
        Why the file cannot be read. Only `check_each` and a watcher set it.
    idle_runs : tuple of str
        The files of an unconverged fit whose next step is overdue.
    idle_since : float or None
        The Unix time of the last step of those files.
    runs : tuple of Report
        A report on each run alone.

    Examples
    --------
    >>> chain = np.random.default_rng(0).standard_normal((500, 32, 2))
    >>> report = chainwatch.check(chain, names=["m", "b"])
    >>> report.converged, report.names
    (True, ('m', 'b'))
    >>> draws = chain[report.burn_in :: report.thin]
    """

    converged: bool = False
    steps: int = 0
    criteria: Criteria = field(default_factory=Criteria)
    names: tuple[str, ...] = ()
    burn_in: int = 0
    thin: int = 1
    window: tuple[int, int] = (0, 0)
    rhat: Floats = field(default_factory=_create_empty_array)
    tau: Floats = field(default_factory=_create_empty_array)
    ess: Floats = field(default_factory=_create_empty_array)
    taus: float = math.nan
    median: Floats = field(default_factory=_create_empty_array)
    low: Floats = field(default_factory=_create_empty_array)
    high: Floats = field(default_factory=_create_empty_array)
    problems: tuple[Problem, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    requirements: tuple[Requirement, ...] = ()
    waiting_for: tuple[str, ...] = ("steps",)
    delay: str | None = None
    fixed: tuple[str, ...] = ()
    periodic: dict[str, float] = field(default_factory=dict)
    skipped_walkers: tuple[int, ...] = ()
    skipped_params: tuple[str, ...] = ()
    stored_choices: tuple[str, ...] = ()
    warmed_up: bool = False
    divergences: int = 0
    failed_calls: int = 0
    steps_left: int | None = None
    steps_left_is_lower_bound: bool = False
    steps_per_second: float | None = None
    stop_reason: str | None = None
    error: str | None = None
    idle_runs: tuple[str, ...] = ()
    idle_since: float | None = None
    runs: tuple[Report, ...] = ()

    def __post_init__(self) -> None:
        for array in (self.rhat, self.tau, self.ess, self.median, self.low, self.high):
            array.setflags(write=False)

    @property
    def seconds_left(self) -> float | None:
        """The forecast in seconds, or None if the steps left or the speed are unknown."""
        if self.steps_left is None or not self.steps_per_second:
            return None
        return self.steps_left / self.steps_per_second

    @property
    def blocked(self) -> bool:
        """Whether any of the problems prevents convergence."""
        return any(problem.blocking for problem in self.problems)

    @property
    def free_indices(self) -> list[int]:
        """The indices of the parameters that are not fixed."""
        fixed_names = set(self.fixed)
        return [index for index, name in enumerate(self.names) if name not in fixed_names]

    @property
    def status(self) -> str:
        """The verdict as text, such as ``converged`` or ``not converged (timeout)``."""
        return report_text.format_status(self)

    @property
    def forecast(self) -> str:
        """The steps left as text, such as ``about 400 steps``, or an empty string."""
        return report_text.format_forecast(self)

    @property
    def outlook(self) -> str:
        """The speed and the forecast as text, such as ``52 steps/s, about 400 steps (8s) left``."""
        return report_text.format_outlook(self)

    @property
    def remarks(self) -> list[str]:
        """What the verdict excludes, as texts such as ``skipped walkers: 4, 9``."""
        return report_text.format_remarks(self)

    def as_dict(self) -> JsonRecord:
        """Return the fields and ``seconds_left`` in the types of strict JSON.

        Arrays and tuples become lists, records become dictionaries, and NaN and inf become None.

        Examples
        --------
        >>> Report(steps=100).as_dict()["waiting_for"]
        ['steps']
        """
        return serialize_report(self)

    def build_table(self) -> list[list[str]]:
        """Return a header and a row for each parameter: R-hat, tau, ESS, median and interval."""
        return report_text.build_parameter_table(self)

    def rank_parameters(self) -> list[int]:
        """Return the parameters' indices: those with a problem first, then by increasing ESS."""
        ess = np.where(np.isin(self.names, self.fixed), np.inf, np.nan_to_num(self.ess))
        affected = {index for problem in self.problems for index in problem.parameters}
        return sorted(range(len(self.names)), key=lambda index: (index not in affected, ess[index]))

    def unwrap_draws(self, index: int, draws: Floats) -> Floats:
        """Return the ``draws`` of parameter ``index``, centred on its median if it is an angle."""
        period = self.periodic.get(self.names[index])
        return wrap_angles(draws, self.median[index], period) if period else draws

    def add_problem(self, problem: Problem) -> Report:
        """Return an unconverged copy with one more ``problem``, which the chain does not show."""
        return replace(
            self,
            converged=False,
            steps_left=None,
            problems=(*self.problems, problem),
            waiting_for=(problem.kind, *self.waiting_for),
        )

    def __str__(self) -> str:
        return report_text.format_log_line(self)

    def __repr__(self) -> str:
        return f"<Report {self}>"

    def __eq__(self, other: object) -> bool:
        """Compare all fields but the names and ages of files, which are no part of the verdict."""
        ignored = {"idle_runs": None, "idle_since": None}
        return isinstance(other, Report) and self.as_dict() | ignored == other.as_dict() | ignored

    def __hash__(self) -> int:
        return hash((self.steps, self.names, self.window))

    def _repr_html_(self) -> str:
        notes = [str(problem) for problem in self.problems]
        return format_html_table(str(self), self.build_table(), notes)
