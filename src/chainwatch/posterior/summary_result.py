"""The object that `summary` returns."""

from typing import TYPE_CHECKING, Any, Literal, cast, overload

from chainwatch.posterior.formats.data import format_csv, format_json
from chainwatch.posterior.formats.latex import format_latex
from chainwatch.posterior.formats.table import format_html, format_text
from chainwatch.posterior.summary_record import ParameterSummary, SummaryRecord

_SummaryValue = Any  # its type depends on the key, as in `SummaryRecord`


class Summary(dict[str, _SummaryValue]):
    """The estimates of a fit, as a dictionary that prints as a table. These are its keys.

    Attributes
    ----------
    parameters : dict
        A `ParameterSummary` by name, with ``mean``, ``sd``, ``median``, ``low``, ``high`` and more.
    converged : bool
    steps, burn_in : int
        The stored steps of the shortest run, and the steps that were discarded.
    level, interval, limit_level
        The arguments of `summary`.
    problems : list of dict
        The ``kind``, ``message``, ``walkers`` and ``parameters`` of each `Problem`.
    skipped_walkers, skipped_params, stored_choices : list
        As in the `Report`.
    labels : dict
        LaTeX by name, for the parameters that have a label.
    ensemble : bool
        Whether any run has several walkers.
    runs : int
        The number of independent runs.
    log_prob : ParameterSummary
        Only for a sampler that has its own warm-up, such as Stan, which calls it ``lp__``.

    Examples
    --------
    >>> result = summary("run.h5", names=["m", "b"])
    >>> result["converged"], list(result["parameters"])
    (True, ['m', 'b'])
    """

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, key: Literal["parameters"], /) -> dict[str, ParameterSummary]: ...
        @overload
        def __getitem__(self, key: Literal["log_prob"], /) -> ParameterSummary: ...
        @overload
        def __getitem__(self, key: str, /) -> _SummaryValue: ...
        def __getitem__(self, key: str, /) -> _SummaryValue: ...

    def to_json(self) -> str:
        """Return the summary as one line of strict JSON, with null for NaN and infinity.

        Examples
        --------
        >>> import json
        >>> json.loads(summary("run.h5").to_json())["level"]
        0.68
        """
        return format_json(get_record(self))

    def to_csv(self) -> str:
        """Return a header and one row per parameter, at full precision.

        Each row ends with ``converged``, ``burn_in``, ``skipped_walkers`` and ``skipped_params``.

        Examples
        --------
        >>> summary("run.h5").to_csv().split(",")[:4]
        ['parameter', 'mean', 'sd', 'median']
        """
        return format_csv(get_record(self))

    def to_latex(self) -> str:
        r"""Return a ``tabular`` environment with one row per parameter. It needs no package.

        Names are escaped, and labels are not. Values are rounded to their Monte Carlo error.

        Examples
        --------
        >>> print(summary("run.h5", labels=["$m$", "$b$"]).to_latex().splitlines()[0])
        \begin{tabular}{lcrrr}
        """
        return format_latex(get_record(self))

    def __repr__(self) -> str:
        return format_text(get_record(self))

    def _repr_html_(self) -> str:
        return format_html(get_record(self))


def get_record(summary: Summary) -> SummaryRecord:
    """Return ``summary`` itself, typed by key. A `TypedDict` cannot have methods."""
    return cast("SummaryRecord", summary)
