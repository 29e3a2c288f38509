"""Convert draws of shape (draws, parameters) to the containers of ArviZ and GetDist."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from chainwatch.common.optional_modules import import_optional_module
from chainwatch.convergence.report import Report
from chainwatch.stats.arrays import Floats, Ints
from chainwatch.stats.intervals import find_piled_bound

ArvizData = Any  # an xarray.DataTree; ArviZ is optional
GetDistSamples = Any  # a getdist.MCSamples; GetDist is optional, and has no types

# (lower bound, upper bound), with None for an open end; or (start, end, True) for an angle.
_GetDistRange = tuple[float | None, float | None] | tuple[float, float, bool]

_ARVIZ_DIMENSION_NAMES = ("chain", "draw")


class RunShape(NamedTuple):
    """The retained draws of one run."""

    step_count: int
    walker_count: int


def convert_to_arviz(
    draws: Floats, log_prob: Floats | None, names: Sequence[str], run_shapes: Sequence[RunShape]
) -> ArvizData:
    arviz = import_optional_module("arviz")
    row_indices = _get_chain_row_indices(run_shapes)
    # In xarray a slash separates groups.
    keys = _deduplicate_names((name.replace("/", "_") for name in names), _ARVIZ_DIMENSION_NAMES)
    groups = {"posterior": {key: draws[row_indices, index] for index, key in enumerate(keys)}}
    if log_prob is not None:
        groups["sample_stats"] = {"lp": log_prob[row_indices]}
    return arviz.from_dict(groups)


def convert_to_getdist(
    draws: Floats,
    log_prob: Floats | None,
    report: Report,
    labels: Mapping[str, str],
    sampled_count: int,
) -> GetDistSamples:
    getdist = import_optional_module("getdist")
    keys = _deduplicate_names(re.sub(r"[\s*?]", "_", name) for name in report.names)
    ranges = {}
    for index, key in enumerate(keys):
        # GetDist would smooth a density across a bound or a branch cut that is not declared.
        if parameter_range := _find_getdist_range(draws[:, index], report, index):
            ranges[key] = parameter_range
    derived_keys = [f"{key}*" for key in keys[sampled_count:]]  # GetDist's marker
    return getdist.MCSamples(
        samples=draws.copy(),
        loglikes=None if log_prob is None else -log_prob,
        names=keys[:sampled_count] + derived_keys,
        labels=[_format_getdist_label(name, labels.get(name)) for name in report.names],
        ranges=ranges,
    )


def _get_chain_row_indices(run_shapes: Sequence[RunShape]) -> Ints:
    """Return the row of each draw, as (walkers of all runs, last common steps)."""
    common_step_count = min(shape.step_count for shape in run_shapes)
    run_indices = []
    first_row = 0
    for shape in run_shapes:
        row_count = shape.step_count * shape.walker_count
        indices = np.arange(first_row, first_row + row_count).reshape(shape)
        run_indices.append(indices[-common_step_count:].T)
        first_row += row_count
    return np.vstack(run_indices)


def _deduplicate_names(names: Iterable[str], reserved_names: Iterable[str] = ()) -> list[str]:
    """Append underscores to each name until it differs from all earlier and reserved ones."""
    used_names = set(reserved_names)
    unique_names = []
    for name in names:
        while name in used_names:
            name += "_"
        used_names.add(name)
        unique_names.append(name)
    return unique_names


def _find_getdist_range(column: Floats, report: Report, index: int) -> _GetDistRange | None:
    if period := report.periodic.get(report.names[index]):
        median = report.median[index]
        return median - period / 2, median + period / 2, True
    sorted_draws = np.sort(column)
    bound = find_piled_bound(sorted_draws)
    if bound is None:
        return None
    lower_bound = None if bound == "upper" else sorted_draws[0]
    upper_bound = None if bound == "lower" else sorted_draws[-1]
    return lower_bound, upper_bound


def _format_getdist_label(name: str, label: str | None) -> str:
    """Return LaTeX for math mode, since GetDist puts each label between dollar signs."""
    if label is None:
        text = re.sub(r"[^\w.,\[\] ]", "", name).replace("_", r"\_")
        return rf"\mathrm{{{text}}}"
    if label.startswith("$") and label.endswith("$"):
        return label[1:-1]
    return rf"\mathrm{{}}${label}$\mathrm{{}}"
