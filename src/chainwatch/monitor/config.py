"""What the user chose to have evaluated: as passed, merged with a chain's, and as stored."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, TypedDict

from chainwatch.accumulator.column_selection import DerivedFunctions
from chainwatch.accumulator.layout import ChainLayout
from chainwatch.common.errors import InputError
from chainwatch.convergence.criteria import Criteria, get_explicit_criteria

ParameterKey = str | int  # a name, an index, or the name of a vector
StoredOptions = Mapping[str, Any]  # plain values, as in the attribute ``chainwatch_choices``

_STAN_SPELLING = str.maketrans("[,", "..", "]")


class SelectionOptions(TypedDict, total=False):
    """Which walkers and columns are evaluated. `Monitor` describes each option."""

    params: Iterable[ParameterKey] | None
    skip_walkers: Iterable[int] | None
    blobs: bool | None
    periodic: Mapping[str, float] | None
    derived: DerivedFunctions | None


class MonitorOptions(SelectionOptions, total=False):
    """The keyword arguments of every function that evaluates a run."""

    names: Iterable[str] | None
    criteria: Criteria | dict[str, float] | None


MONITOR_OPTION_NAMES = MonitorOptions.__optional_keys__


@dataclass(frozen=True)
class MonitorConfig:
    """Validated `MonitorOptions`. None means not set, so that a stored value applies."""

    names: tuple[str, ...] | None = None
    params: tuple[ParameterKey, ...] | None = None
    skip_walkers: tuple[int, ...] | None = None
    include_blobs: bool = False
    periods: Mapping[ParameterKey, float] | None = None
    derived: DerivedFunctions = field(default_factory=dict)
    criteria_values: Mapping[str, Any] = field(default_factory=dict)  # only those that are set

    @classmethod
    def from_options(cls, options: MonitorOptions) -> MonitorConfig:
        for key in options.keys() - MONITOR_OPTION_NAMES:
            raise TypeError(f"unexpected keyword argument {key!r}")
        names = _convert_to_tuple("names", options.get("names"))
        names = None if names is None else tuple(map(str, names))
        for name, count in Counter(names or ()).items():
            if count > 1:
                raise InputError(f"names must all differ, but {name!r} is repeated")
        params = _convert_to_tuple("params", options.get("params"))
        if params == ():
            raise InputError("params must name at least one parameter")
        return cls(
            names=names,
            params=params,
            skip_walkers=_convert_to_tuple("skip_walkers", options.get("skip_walkers")),
            include_blobs=bool(options.get("blobs")),
            periods=_validate_periods(options.get("periodic")),
            derived=_validate_derived(options.get("derived") or {}),
            criteria_values=get_explicit_criteria(options.get("criteria")),
        )

    @cached_property
    def criteria(self) -> Criteria:
        return Criteria(**self.criteria_values)

    def get_names(self, layout: ChainLayout) -> tuple[str, ...]:
        """Return the user's names, or else the sampler's or the file's, or else p0, p1, ..."""
        if self.names is not None:
            return self.names
        return layout.names or tuple(f"p{index}" for index in range(layout.parameter_count))

    def get_periods(self, names: Sequence[str]) -> dict[int, float]:
        """Return the period of each angle, by its index in ``names``."""
        return {
            index: float(period)
            for key, period in (self.periods or {}).items()
            for index in find_column_indices(key, names)
        }

    def merge_stored_options(self, stored: StoredOptions, layout: ChainLayout) -> MonitorConfig:
        """Fill what is not set from ``stored``. A stored name may be of a blob that is now gone."""
        derived = {**stored.get("derived", {}), **self.derived}
        names = (*self.get_names(layout), *layout.blob_names, *derived)
        params = tuple(key for key in stored.get("params") or () if find_column_indices(key, names))
        periods = {
            # JSON has turned each index into a string.
            int(key) if str(key).isdecimal() else key: period
            for key, period in stored.get("periodic", {}).items()
            if find_column_indices(key, names)
        }
        skip_walkers = tuple(stored.get("skip_walkers") or ())
        criteria_values = {
            item.name: stored[item.name] for item in fields(Criteria) if item.name in stored
        }
        return replace(
            self,
            params=params if self.params is None else self.params,
            skip_walkers=skip_walkers if self.skip_walkers is None else self.skip_walkers,
            periods=periods if self.periods is None else self.periods,
            derived=derived,
            criteria_values={**criteria_values, **self.criteria_values},
        )

    def is_option_set(self, name: str) -> bool:
        """Return whether a criterion, ``params`` or ``skip_walkers`` has a value here."""
        return name in self.criteria_values or getattr(self, name, None) is not None

    def to_stored_options(self, layout: ChainLayout) -> dict[str, Any]:
        """Return plain values. Sampled parameters go by index, which survives new names."""
        names = self.get_names(layout)[: layout.parameter_count]

        def resolve_key(key: ParameterKey) -> Sequence[ParameterKey]:
            return find_column_indices(key, names) or [key]

        periods = self.periods or {}
        has_names = self.names or layout.stored_options.get("names")
        options = {
            "names": list(names) if has_names else None,
            "skip_walkers": [int(index) for index in self.skip_walkers or ()],
            "params": [item for key in self.params or () for item in resolve_key(key)],
            "periodic": {item: float(periods[key]) for key in periods for item in resolve_key(key)},
            "derived": _DroppedWhenPickled(self.derived),
        }
        return {
            key: value for key, value in options.items() if value
        } | self.criteria.non_default_values


def find_column_indices(key: ParameterKey, names: Sequence[str]) -> list[int]:
    """Return the columns meant by a name, an index, or a vector's name such as x for x[0]."""
    if isinstance(key, str):
        # Stan writes y.1.2 for y[1,2].
        for spelling in (key, key.replace(" ", "").translate(_STAN_SPELLING)):
            if spelling in names:
                return [names.index(spelling)]
    if str(key).isdecimal() and int(key) < len(names):
        return [int(key)]
    return [index for index, name in enumerate(names) if name.startswith((f"{key}[", f"{key}."))]


class _DroppedWhenPickled(dict[str, Any]):
    """Functions, which a pickle of the backend omits because they may not be picklable."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return dict, ()


def _convert_to_tuple[Item](name: str, values: Iterable[Item] | None) -> tuple[Item, ...] | None:
    if isinstance(values, str | Integral):
        raise InputError(f"{name} must be a list, such as [{values!r}]")
    return None if values is None else tuple(values)


def _validate_periods(periods: object) -> dict[ParameterKey, float] | None:
    if periods is None:
        return None
    periods = periods or {}
    if isinstance(periods, Mapping) and all(
        isinstance(period, Real) and 0 < float(period) < math.inf for period in periods.values()
    ):
        return dict(periods)
    raise InputError(f"periodic must be such as {{'w': 2 * np.pi}}, not {periods!r}")


def _validate_derived(functions: object) -> DerivedFunctions:
    if isinstance(functions, Mapping) and all(map(callable, functions.values())):
        return dict(functions)
    raise InputError("derived must be such as {'e': lambda p: p['h'] ** 2 + p['k'] ** 2}")
