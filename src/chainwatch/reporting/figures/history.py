"""The lowest row of the diagnostic plot: R-hat, tau and ESS as functions of the step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from chainwatch.convergence.evaluation import evaluate_convergence
from chainwatch.convergence.report import Report
from chainwatch.convergence.run import Run
from chainwatch.reporting.figures.style import RUN_COLORS, TARGET_COLOR, AxisLabel
from chainwatch.stats.arrays import Floats, Ints

_POINT_COUNT = 16  # evenly spaced steps at which the fit is evaluated
_MIN_VALUE = 1e-5  # for the logarithmic axis, since R-hat can be just under 1


@dataclass(frozen=True)
class _CriterionHistory:
    """The content of one panel."""

    title: str
    values: list[Floats]  # (parameters,) at each point
    target: float | Floats  # constant, or one value per point
    target_description: str
    is_higher_better: bool = False


def draw_history(section: SubFigure, runs: Sequence[Run], report: Report) -> None:
    reports = []
    for point_index in range(1, _POINT_COUNT):
        truncated_runs = [run.truncate_steps(point_index / _POINT_COUNT) for run in runs]
        reports.append(
            evaluate_convergence(truncated_runs, report.criteria, advise_on_outliers=False)
        )
    reports.append(report)
    steps = np.array([item.steps for item in reports])
    histories = _collect_histories(reports)
    panels = section.subplots(1, len(histories), squeeze=False).flat
    for axes, history in zip(panels, histories, strict=True):
        _draw_panel(axes, steps, history, report.names)


def _collect_histories(reports: Sequence[Report]) -> list[_CriterionHistory]:
    criteria = reports[-1].criteria
    retained_step_counts = np.array([report.steps - report.burn_in for report in reports])
    return [
        _CriterionHistory(
            title="R-hat - 1",
            values=[report.rhat - 1 for report in reports],
            target=criteria.rhat - 1,
            target_description=f"under {criteria.rhat - 1:.3g}",
        ),
        _CriterionHistory(
            title="tau",
            values=[report.tau for report in reports],
            target=retained_step_counts / criteria.taus,
            target_description=f"under steps kept / {criteria.taus:g}",
        ),
        _CriterionHistory(
            title="ESS",
            values=[report.ess for report in reports],
            target=criteria.ess,
            target_description=f"over {criteria.ess:g}",
            is_higher_better=True,
        ),
    ]


def _draw_panel(axes: Axes, steps: Ints, history: _CriterionHistory, names: Sequence[str]) -> None:
    """Draw every parameter in grey, and highlight the one that is worst at the last step."""
    values = np.maximum(np.array(history.values), _MIN_VALUE)  # (points, parameters)
    severities = 1 / values[-1] if history.is_higher_better else values[-1]
    worst_index = int(np.nan_to_num(severities).argmax())
    targets = np.broadcast_to(history.target, steps.shape)
    axes.plot(steps, values, color="0.7", linewidth=0.8)
    (worst_line,) = axes.plot(steps, values[:, worst_index], color=RUN_COLORS[0], marker=".")
    (target_line,) = axes.plot(steps, targets, "--", color=TARGET_COLOR)
    axes.set(yscale="log", title=history.title, xlabel="step")
    worst_name = AxisLabel.from_parameter(names[worst_index]).escaped_text
    descriptions = [f"worst: {worst_name}", history.target_description]
    axes.legend([worst_line, target_line], descriptions, fontsize=8)
