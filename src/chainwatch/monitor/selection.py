"""Apply a configuration to the layout of a run."""

from numbers import Integral

from chainwatch.accumulator.column_selection import ColumnSelection
from chainwatch.accumulator.layout import ChainLayout
from chainwatch.common.errors import InputError
from chainwatch.common.formatting import format_list
from chainwatch.monitor.config import MonitorConfig, find_column_indices


def select_columns(config: MonitorConfig, layout: ChainLayout) -> ColumnSelection:
    """Return what is evaluated, or raise an `InputError` if ``config`` does not fit ``layout``."""
    names = _list_column_names(config, layout)
    walker_indices = _select_walkers(config.skip_walkers or (), layout.walker_count)
    params = config.params or ()
    for key in (*params, *(config.periods or ())):
        if not find_column_indices(key, names):
            raise InputError(f"no parameter {key!r}: the parameters are {format_list(names, 20)}")
    requested_indices = {index for key in params for index in find_column_indices(key, names)}
    column_indices = tuple(sorted(requested_indices or range(len(names))))
    periods = config.get_periods(names)
    is_derived_selected = column_indices[-1] >= len(names) - len(config.derived)
    return ColumnSelection(
        layout=layout,
        all_names=names,
        walker_indices=walker_indices,
        column_indices=column_indices,
        required_parameters=slice(0, layout.parameter_count),
        periods={
            position: periods[index]
            for position, index in enumerate(column_indices)
            if index in periods
        },
        derived_functions=config.derived if is_derived_selected else {},
    )


def _list_column_names(config: MonitorConfig, layout: ChainLayout) -> tuple[str, ...]:
    """Return the names of the parameters, the blobs and the derived quantities."""
    if config.include_blobs and not layout.blob_names:
        raise InputError("blobs=True (--blobs) requires blobs, but the run has none")
    names = config.get_names(layout)
    if len(names) == layout.parameter_count:
        names += tuple(f"blob {name}" if name in names else name for name in layout.blob_names)
    if len(names) != layout.column_count:
        raise InputError(f"got {len(names)} names for {layout.parameter_count} parameters")
    for name in config.derived:
        if name in names:
            raise InputError(f"the derived quantity {name!r} has the name of a parameter")
    return (*names, *map(str, config.derived))


def _select_walkers(skipped_indices: tuple[int, ...], walker_count: int) -> tuple[int, ...]:
    for index in skipped_indices:
        if not isinstance(index, Integral) or index not in range(walker_count):
            raise InputError(
                f"skip_walkers must be indices from 0 to {walker_count - 1}, not {index!r}"
            )
    walker_indices = tuple(sorted(set(range(walker_count)) - set(skipped_indices)))
    if not walker_indices:
        raise InputError(f"skip_walkers leaves no walker: it lists all {walker_count}")
    return walker_indices
