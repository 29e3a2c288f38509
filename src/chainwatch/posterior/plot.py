"""Read a source and draw it. matplotlib is imported only when a plot is requested."""

from collections.abc import Mapping
from typing import Unpack

import numpy as np

from chainwatch.accumulator.column_selection import Labels
from chainwatch.common.errors import InputError
from chainwatch.common.optional_modules import import_optional_module
from chainwatch.common.options import select_options
from chainwatch.common.output_files import StrPath
from chainwatch.monitor.check import evaluate_runs
from chainwatch.posterior.evaluated_fit import SourceOptions
from chainwatch.posterior.samples import samples
from chainwatch.reporting.figures.options import CornerOptions, MatplotlibFigure, Truths
from chainwatch.reporting.figures.output import FigureFile, enable_notebook_display
from chainwatch.sources.run_locator import Runs

_STYLE = {"axes.formatter.min_exponent": 5, "text.usetex": False}
_DIAGNOSTIC_FONT_SIZE = 9  # points
_CORNER_FONT_SIZE = 11  # points


class PlotOptions(SourceOptions, CornerOptions, total=False):
    """The keyword arguments of `plot`."""

    burn_in: int | None
    thin: int | None
    truths: Truths | None


def plot(
    source: Runs,
    path: StrPath | None = None,
    *,
    corner: bool = False,
    labels: Labels = None,
    **options: Unpack[PlotOptions],
) -> MatplotlibFigure:
    """Draw the diagnostic plot of a fit, or its corner plot. This needs the extra ``plot``.

    The diagnostic plot has the traces of at most 60 parameters, and R-hat, the autocorrelation
    time and the effective sample size as functions of the step.

    Parameters
    ----------
    source : path, sampler, backend, array, list, Monitor or callback
        One run, or a list of independent runs of one posterior. An array has the shape (steps,
        walkers, parameters). A monitor or callback takes no ``options``, and has no corner plot.
    path : path, optional
        Save the figure here, in the format of the suffix, such as ``.png``, ``.pdf`` or ``.svg``.
        An existing file is replaced only if `plot` wrote it.
    corner : bool, default False
        Draw the corner plot of the `samples`, for at most 30 parameters that vary.
    labels : list or dict of str, optional
        LaTeX for the axes: one label per parameter, or labels by name.
    **options
        ``group``, ``names``, ``criteria``, ``params``, ``skip_walkers``, ``blobs``, ``periodic``
        and ``derived``, as for `check`.

    Returns
    -------
    matplotlib.figure.Figure
        A notebook shows it when the cell ends.

    Other Parameters
    ----------------
    burn_in, thin : int, optional
        Only with ``corner``. As for `samples`.
    truths : sequence or dict of float, optional
        Only with ``corner``. The values to mark: a value or None per parameter, or values by name.
    bins, show_titles, ... : optional
        Only with ``corner``. The style options of `corner.corner` and `corner.hist2d`.

    Examples
    --------
    >>> figure = plot("run.h5", "run.png")
    >>> figure = plot("run.h5", "corner.pdf", corner=True, truths=[0, 0], show_titles=True)
    """
    _check_option_names(options, corner)
    matplotlib = import_optional_module("matplotlib")
    output_file = None if path is None else FigureFile(path)
    font_size = _CORNER_FONT_SIZE if corner else _DIAGNOSTIC_FONT_SIZE
    with matplotlib.rc_context(_STYLE | {"font.size": font_size}), np.errstate(all="ignore"):
        if corner:
            figure = _plot_corner(source, labels, options)
        else:
            figure = _plot_diagnostics(source, labels, options)
        if output_file:
            output_file.write_figure(figure)
    enable_notebook_display(figure)
    return figure


def _check_option_names(options: Mapping[str, object], is_corner: bool) -> None:
    for name, value in options.items():
        if name not in PlotOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if name in SourceOptions.__optional_keys__ or is_corner:
            continue
        is_default = value is None and name not in CornerOptions.__optional_keys__
        if not is_default:
            raise InputError(f"only the corner plot takes {name}: pass --corner (corner=True)")


def _plot_diagnostics(source: Runs, labels: Labels, options: PlotOptions) -> MatplotlibFigure:
    from chainwatch.reporting.figures.diagnostic import draw_diagnostic_figure

    report, evaluator = evaluate_runs(source, **select_options(SourceOptions, options))
    _, window_end = report.window
    if not window_end:
        raise InputError(f"there is nothing to plot after {report.steps} steps")
    resolved_labels = evaluator.selection.resolve_labels(labels)
    return draw_diagnostic_figure(report, evaluator.build_runs(), resolved_labels)


def _plot_corner(source: Runs, labels: Labels, options: PlotOptions) -> MatplotlibFigure:
    from chainwatch.reporting.figures.corner import draw_corner_figure

    draws = samples(
        source,
        burn_in=options.get("burn_in"),
        thin=options.get("thin"),
        labels=labels,
        **select_options(SourceOptions, options),
    )
    return draw_corner_figure(
        draws.array,
        draws.report,
        draws.labels,
        options.get("truths"),
        select_options(CornerOptions, options),
    )
