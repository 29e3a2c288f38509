"""The layout of the diagnostic plot: a header, the traces, and the history of the criteria.

It is drawn from the accumulator's snapshots, so it costs as much as a few convergence checks.
"""

import math
import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from chainwatch.common.escaping import escape_control_characters
from chainwatch.convergence.report import Report
from chainwatch.convergence.run import Run
from chainwatch.reporting.figures.history import draw_history
from chainwatch.reporting.figures.style import AxisLabel
from chainwatch.reporting.figures.traces import draw_traces

_MAX_PARAMETER_COUNT = 60
_MAX_PROBLEM_COUNT = 6
_LOG_PROB_INDEX = -1  # among a snapshot's columns

_PREFERRED_GRID_ROW_COUNT = 7  # exceeded only once the grid has all of its columns
_MAX_GRID_COLUMN_COUNT = 5
_CHARACTERS_PER_INCH = 14

# Sizes, in inches.
_MIN_FIGURE_WIDTH = 11
_TRACE_WIDTH = 3.4
_TRACE_HEIGHT = 0.95
_FULL_WIDTH_TRACE_HEIGHT = 1.15
_TRACES_MARGIN = 0.4
_HEADER_LINE_HEIGHT = 0.19
_HEADER_MARGIN = 0.1
_HISTORY_HEIGHT = 2.6


def draw_diagnostic_figure(
    report: Report, runs: Sequence[Run], labels: Mapping[str, str]
) -> Figure:
    column_indices = sorted(report.rank_parameters()[:_MAX_PARAMETER_COUNT])
    if all(run.snapshot.has_log_prob for run in runs):
        column_indices.append(_LOG_PROB_INDEX)
    panel_count = len(column_indices)
    grid_width = min(_MAX_GRID_COLUMN_COUNT, math.ceil(panel_count / _PREFERRED_GRID_ROW_COUNT))
    grid_height = math.ceil(panel_count / grid_width)

    figure_width = max(_MIN_FIGURE_WIDTH, _TRACE_WIDTH * grid_width)
    line_width = int(_CHARACTERS_PER_INCH * figure_width)
    header_lines = _build_header_lines(report, panel_count, line_width)
    trace_height = _FULL_WIDTH_TRACE_HEIGHT if grid_width == 1 else _TRACE_HEIGHT
    section_heights = [
        _HEADER_MARGIN + _HEADER_LINE_HEIGHT * len(header_lines),
        trace_height * grid_height + _TRACES_MARGIN,
        _HISTORY_HEIGHT,
    ]
    figure = Figure(figsize=(figure_width, sum(section_heights)), layout="constrained")
    sections = figure.subfigures(3, 1, height_ratios=section_heights, squeeze=False)
    header_section, trace_section, history_section = sections.flat

    header_section.text(0.01, 0.9, "\n".join(header_lines), va="top", parse_math=False)
    panels = _create_trace_panels(trace_section, grid_height, grid_width, panel_count)
    column_names = (*report.names, "log_prob")
    for axes, column_index in zip(panels, column_indices, strict=True):
        draw_traces(axes, runs, report, column_index)
        name = column_names[column_index]
        AxisLabel.from_parameter(name, labels.get(name)).apply_to_artist(axes.yaxis.label)
    draw_history(history_section, runs, report)
    return figure


def _build_header_lines(report: Report, panel_count: int, line_width: int) -> list[str]:
    title = f"{report.status.capitalize()} at step {report.steps}. Burn-in is shaded."
    if any(problem.walkers for problem in report.problems):
        title += " Problem walkers are red."
    if len(report.names) > panel_count:
        title += f" The worst {_MAX_PARAMETER_COUNT} of {len(report.names)} parameters are shown."
    lines = []
    for paragraph in (title, *report.problems[:_MAX_PROBLEM_COUNT], *report.remarks):
        lines += textwrap.wrap(escape_control_characters(str(paragraph)), line_width)
    return lines


def _create_trace_panels(
    section: SubFigure, grid_height: int, grid_width: int, panel_count: int
) -> list[Axes]:
    """Return the first ``panel_count`` panels of a grid. The lowest of each column has ticks."""
    panels = list(section.subplots(grid_height, grid_width, sharex=True, squeeze=False).flat)
    for axes in panels[panel_count - grid_width : panel_count]:
        axes.tick_params(labelbottom=True)
    for axes in panels[panel_count:]:
        axes.remove()
    return panels[:panel_count]
