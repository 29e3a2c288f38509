"""The object that `samples` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from chainwatch.common.escaping import escape_to_ascii
from chainwatch.common.formatting import format_list
from chainwatch.convergence.report import Report
from chainwatch.posterior.exports import (
    ArvizData,
    GetDistSamples,
    RunShape,
    convert_to_arviz,
    convert_to_getdist,
)
from chainwatch.stats.arrays import Floats

_ArrayIndex = Any  # whatever numpy accepts as an index, for which it exports no type
_UfuncResult = Any  # an array or a scalar of any dtype


@Sequence.register
@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """Posterior draws, as a sequence of rows whose columns have names.

    ``len``, iteration, ``reversed`` and ``in`` refer to the rows. Indexing is that of `array`,
    except that a name gives a column, and ``name in draws`` tests for one. `numpy.asarray` gives
    `array`, and `pandas.DataFrame` gives a table with `names` as its columns. For millions of
    draws, ``pandas.DataFrame(draws.array, columns=draws.names)`` is much faster. The corner
    library needs `array`, since it does not treat other objects as (draws, parameters).

    Attributes
    ----------
    array : ndarray, shape (draws, parameters)
        Ordered by run, then by step, then by walker. An angle lies within half a period of its
        median.
    names : tuple of str
        One name per parameter.
    log_prob : ndarray of shape (draws,), or None
        None if the source has no log_prob.
    report : Report
        The verdict on the fit.
    labels : dict
        LaTeX by name, for the parameters that have a label.
    run_shapes : tuple of (int, int)
        The numbers of retained steps and walkers of each run.
    sampled_count : int
        The number of leading parameters that were sampled. The rest are derived from them.

    Examples
    --------
    >>> draws = samples("run.h5", names=["m", "b"], burn_in=1000, thin=10)
    >>> draws["m"].shape, draws[:10].shape
    ((6400,), (10, 2))
    >>> list(pandas.DataFrame(draws).columns)
    ['m', 'b']
    """

    array: Floats
    names: tuple[str, ...]
    log_prob: Floats | None
    report: Report
    labels: dict[str, str]
    run_shapes: tuple[RunShape, ...]
    sampled_count: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `array`: (draws, parameters)."""
        return self.array.shape

    def to_arviz(self) -> ArvizData:
        """Convert the draws for ArviZ, which must be installed.

        Each walker is a chain. Runs of different lengths are cut to their last common steps. In a
        name, ``/`` becomes ``_``, and ``chain`` and ``draw`` get a trailing ``_``.

        Returns
        -------
        xarray.DataTree
            The group ``posterior`` has a variable of shape (chain, draw) for each parameter. The
            group ``sample_stats`` has ``lp``, if there is a log_prob.

        Examples
        --------
        >>> samples("run.h5", burn_in=1000, thin=10).to_arviz().posterior["p0"].shape
        (32, 200)
        """
        return convert_to_arviz(self.array, self.log_prob, self.names, self.run_shapes)

    def to_getdist(self) -> GetDistSamples:
        """Convert the draws for GetDist, which must be installed.

        In a name, white space, ``*`` and ``?`` become ``_``.

        Returns
        -------
        getdist.MCSamples
            With the labels, the derived parameters, the periods and the detected bounds.

        Examples
        --------
        >>> limits = samples("run.h5", names=["m", "b"]).to_getdist().getInlineLatex("m")
        """
        return convert_to_getdist(
            self.array, self.log_prob, self.report, self.labels, self.sampled_count
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Floats]:
        return iter(self.array)

    def __reversed__(self) -> Iterator[Floats]:
        return iter(self.array[::-1])

    def __contains__(self, item: str | ArrayLike) -> bool:
        if isinstance(item, str):
            return item in self.names
        row = np.asarray(item)
        return row.shape == self.shape[1:] and bool(np.all(self.array == row, axis=1).any())

    def __getitem__(self, key: str | _ArrayIndex) -> Floats:
        if isinstance(key, str):
            if key not in self.names:
                known_names = format_list(self.names, 20)
                raise KeyError(f"no parameter {key!r}: the parameters are {known_names}")
            return self.array[:, self.names.index(key)]
        selected: Floats = self.array[key]
        return _NamedRow(selected, self.names) if isinstance(key, Integral) else selected

    def __repr__(self) -> str:
        names = format_list(self.names)
        return escape_to_ascii(f"<{len(self)} samples of {names}: {self.report.status}>")


@Sequence.register
class _NamedRow(np.ndarray):
    """A view of one draw that has ``_fields``, as a named tuple does.

    That is where `pandas.DataFrame` finds the column names of a sequence of rows.
    """

    _fields: tuple[str, ...]

    def __new__(cls, values: Floats, names: tuple[str, ...]) -> Self:
        row = values.view(cls)
        row._fields = names
        return row

    def __array_wrap__(
        self, result: _UfuncResult, context: object = None, return_scalar: bool = False, /
    ) -> _UfuncResult:
        """Make arithmetic give plain arrays and scalars."""
        plain_result = np.asarray(result)
        return plain_result[()] if return_scalar else plain_result

    def __repr__(self) -> str:
        return repr(np.asarray(self))
