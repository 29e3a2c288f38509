"""The corner plot, which the corner library draws."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from chainwatch.common.errors import InputError
from chainwatch.common.formatting import format_list
from chainwatch.common.optional_modules import import_optional_module
from chainwatch.convergence.report import Report
from chainwatch.reporting.figures.options import CornerOptions, Truths
from chainwatch.reporting.figures.style import PROBLEM_COLOR, AxisLabel
from chainwatch.stats.arrays import Floats

_MAX_PARAMETER_COUNT = 30  # 465 panels, which take about a minute
_PANEL_INCHES = 2
_MARGIN_INCHES = 1.5
_LABEL_LINE_WIDTH = 24  # characters: the width of one panel
_TRUTH_COLOR = "#4682b4"  # the default of corner
_DEFAULT_OPTIONS: CornerOptions = {"quantiles": [0.16, 0.5, 0.84], "quiet": True}


def draw_corner_figure(
    draws: Floats,
    report: Report,
    labels: Mapping[str, str],
    truths: Truths | None,
    options: CornerOptions,
) -> Figure:
    """Draw the parameters that vary. ``draws`` has a column for each of ``report.names``."""
    corner = import_optional_module("corner")
    indices = _select_varying_columns(draws)
    marked_values = None if truths is None else _resolve_truths(truths, report, indices)
    axis_labels = [
        AxisLabel.from_parameter(name, labels.get(name), _LABEL_LINE_WIDTH)
        for name in (report.names[index] for index in indices)
    ]
    side_inches = _PANEL_INCHES * len(indices) + _MARGIN_INCHES
    figure = options.get("fig") or Figure(figsize=(side_inches, side_inches))
    is_single_panel = len(indices) == 1  # corner fails to mark a truth in it
    corner.corner(
        draws[:, indices],
        # corner also puts each label in a title that ends in mathematics.
        labels=[label.escaped_text for label in axis_labels],
        truths=None if is_single_panel else marked_values,
        **_DEFAULT_OPTIONS | options | {"fig": figure},
    )
    if is_single_panel and marked_values:
        figure.axes[0].axvline(marked_values[0], color=options.get("truth_color", _TRUTH_COLOR))
    _restore_axis_labels(figure, axis_labels)
    if not report.converged:
        figure.text(0.98, 0.98, "Not converged", color=PROBLEM_COLOR, ha="right", va="top")
    return figure


def _select_varying_columns(draws: Floats) -> list[int]:
    indices = [index for index, column in enumerate(draws.T) if 0 < np.ptp(column) < np.inf]
    if not 0 < len(indices) <= _MAX_PARAMETER_COUNT:
        raise InputError(
            f"a corner plot needs 1 to {_MAX_PARAMETER_COUNT} parameters that vary, not "
            f"{len(indices)}: select them with --params (params=)"
        )
    if len(draws) < len(indices):
        raise InputError(
            f"a corner plot of {len(indices)} parameters needs as many draws, not {len(draws)}"
        )
    return indices


def _resolve_truths(truths: Truths, report: Report, indices: Sequence[int]) -> list[float]:
    """Return the value to mark in each selected column, or NaN. A list includes fixed columns."""
    names = report.names
    requirement = f"truths must be one value for each of {format_list(names, _MAX_PARAMETER_COUNT)}"
    if isinstance(truths, Mapping):
        truths_by_name = truths
    elif np.shape(np.asarray(truths, object)) == (len(names),):
        truths_by_name = dict(zip(names, truths, strict=True))
    else:
        raise InputError(f"{requirement}, not {truths!r}")
    for name in truths_by_name:
        if name not in names:
            raise InputError(f"{requirement}, but it has {name!r}")
    values = np.array([truths_by_name.get(name) for name in names], float)
    return [float(report.unwrap_draws(index, np.asarray(values[index]))) for index in indices]


def _restore_axis_labels(figure: Figure, axis_labels: Sequence[AxisLabel]) -> None:
    """Replace the escaped text on each axis with the label itself."""
    labels_by_escaped_text = {label.escaped_text: label for label in axis_labels}
    for axes in figure.axes:
        for artist in (axes.xaxis.label, axes.yaxis.label):
            if label := labels_by_escaped_text.get(artist.get_text()):
                label.apply_to_artist(artist)
