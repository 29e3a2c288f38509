"""One panel of the diagnostic plot: the walkers' traces for one column."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from chainwatch.convergence.report import Report
from chainwatch.convergence.run import Run
from chainwatch.reporting.figures.style import PROBLEM_COLOR, RUN_COLORS
from chainwatch.stats.arrays import Floats, Ints

_MAX_WALKER_COUNT = 40  # of each colour in one run
_MAX_LINE_OPACITY = 0.9
_LINE_OPACITY_SCALE = 1.6  # divided by the square root of the number of lines
_BURN_IN_OPACITY = 0.25  # of the shading of all runs together
_PROBLEM_Z_ORDER = 3  # above the other walkers
_MAX_MAGNITUDE = 1e200  # axis limits near the largest float would overflow
_TICK_FONT_SIZE = 7  # points


def draw_traces(axes: Axes, runs: Sequence[Run], report: Report, column_index: int) -> None:
    """Draw each run in its own colour, with its burn-in shaded and its problem walkers in red."""
    retained_draws = []
    for run_index, (run, run_report) in enumerate(zip(runs, report.runs, strict=True)):
        draws = run.snapshot.draws[column_index]  # (walkers, steps)
        steps = run.warm_up_step_count + run.snapshot.stride * np.arange(draws.shape[1])
        problem_walkers = [walker for problem in run_report.problems for walker in problem.walkers]
        has_problem = np.isin(run.walker_indices, problem_walkers)

        healthy_lines = _create_lines(steps, draws[~has_problem], len(runs))
        healthy_lines.set_color(RUN_COLORS[run_index % len(RUN_COLORS)])
        axes.add_collection(healthy_lines)
        problem_lines = _create_lines(steps, draws[has_problem], len(runs))
        problem_lines.set_color(PROBLEM_COLOR)
        problem_lines.set_zorder(_PROBLEM_Z_ORDER)
        axes.add_collection(problem_lines)

        opacity = _BURN_IN_OPACITY / len(runs)
        axes.axvspan(0, run_report.burn_in, color="0.5", alpha=opacity, linewidth=0)
        retained_draws.append(draws[:, steps >= run_report.burn_in].ravel())
    # A distant initial state would compress the posterior to a line.
    _limit_value_axis(axes, np.concatenate(retained_draws))
    axes.set_xlim(0, max(run_report.steps for run_report in report.runs))
    axes.locator_params(nbins=4)
    axes.tick_params(labelsize=_TICK_FONT_SIZE)
    axes.yaxis.get_offset_text().set_fontsize(_TICK_FONT_SIZE)


def _create_lines(steps: Ints, draws: Floats, run_count: int) -> LineCollection:
    walker_stride = max(1, math.ceil(len(draws) / _MAX_WALKER_COUNT))
    shown_draws = draws[::walker_stride]
    vertices = np.stack(np.broadcast_arrays(steps, shown_draws), axis=-1)
    line_count = max(1, len(shown_draws)) * run_count
    opacity = min(_MAX_LINE_OPACITY, _LINE_OPACITY_SCALE / math.sqrt(line_count))
    return LineCollection(list(vertices), linewidth=0.7, alpha=opacity)


def _limit_value_axis(axes: Axes, draws: Floats) -> None:
    """Show the range of ``draws``, with a margin of a tenth of it on each side."""
    draws = draws[np.abs(draws) < _MAX_MAGNITUDE]
    margin = np.ptp(draws) / 10 if len(draws) else 0
    if margin:
        axes.set_ylim(draws.min() - margin, draws.max() + margin)
    else:
        axes.autoscale_view()
