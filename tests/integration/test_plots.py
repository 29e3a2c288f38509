"""The diagnostic plot and the corner plot: as figures, as files and in a notebook."""

import inspect
from pathlib import Path

import corner
import nbclient
import nbformat
import numpy as np
import pytest

import chainwatch
from chainwatch.reporting.figures.options import CornerOptions
from support.posteriors import LATEX_LABELS, get_gaussian_chain
from support.processes import call_cli
from support.synthetic import write_emcee, write_stan

CHAIN, LOG_PROB = get_gaussian_chain()
NAMES = [r"$\Omega_m$", "x[bold]", r"$\broken{$ :smile:"]
PNG_SIGNATURE = b"\x89PNG"
STUCK_WALKER = 5


@pytest.fixture(scope="module")
def stuck_monitor():
    chain = CHAIN.copy()
    chain[:, STUCK_WALKER] = chain[0, STUCK_WALKER]
    monitor = chainwatch.Monitor(NAMES)
    monitor.extend(chain, LOG_PROB)
    return monitor


@pytest.fixture(scope="module")
def diagnostic_figure(stuck_monitor):
    return chainwatch.plot(stuck_monitor)


def test_diagnostic_plot_labels_traces_with_names(diagnostic_figure):
    assert [axes.get_ylabel() for axes in diagnostic_figure.axes[:2]] == NAMES[:2]


def test_diagnostic_plot_separates_problem_walkers(diagnostic_figure):
    healthy_lines, problem_lines = diagnostic_figure.axes[0].collections
    (stuck_line,) = problem_lines.get_segments()
    assert len(healthy_lines.get_segments()) == 31
    np.testing.assert_array_equal(stuck_line[:, 1], CHAIN[0, STUCK_WALKER, 0])


def test_diagnostic_plot_shades_burn_in(diagnostic_figure, stuck_monitor):
    (shading,) = diagnostic_figure.axes[0].patches
    assert shading.get_width() == stuck_monitor.report().burn_in


def test_diagnostic_plot_history_ends_at_report(diagnostic_figure, stuck_monitor):
    report = stuck_monitor.report()
    rhat_axes, _, ess_axes = diagnostic_figure.axes[-3:]
    *_, worst_ess_line, _ = ess_axes.lines
    assert rhat_axes.lines[0].get_ydata()[-1] == pytest.approx(report.rhat[0] - 1)
    assert worst_ess_line.get_ydata()[-1] == report.ess.min()


def test_diagnostic_plot_renders_names_that_are_invalid_latex(diagnostic_figure):
    assert diagnostic_figure._repr_png_().startswith(PNG_SIGNATURE)


def test_corner_plot_typesets_labels_but_not_names():
    names = ["a", "b", r"$\bad{$"]
    figure = chainwatch.plot(CHAIN, "out.png", corner=True, names=names, labels={"a": r"$\alpha$"})
    labels = [axes.xaxis.label for axes in figure.axes[-3:]]
    assert [label.get_text() for label in labels] == [r"$\alpha$", "b", r"$\bad{$"]
    assert [label.get_parse_math() for label in labels] == [True, False, False]


def test_corner_plot_omits_skipped_walkers():
    chain = CHAIN[..., :1].copy()
    chain[:, 3] += 1000
    figure = chainwatch.plot(chain, corner=True, skip_walkers=[3])
    assert max(figure.axes[0].get_xlim()) < 6


@pytest.mark.parametrize(
    ("step_count", "expected"), [(600, []), (50, ["Not converged"])], ids=["converged", "short"]
)
def test_corner_plot_marks_unconverged_run(step_count, expected):
    figure = chainwatch.plot(CHAIN[:step_count, :, :1], corner=True)
    assert [text.get_text() for text in figure.texts] == expected


@pytest.mark.parametrize(
    "truths", [[5.9, 1, None, 0.2], {"a": 5.9, "c": 0.2}], ids=["list", "dictionary"]
)
def test_corner_plot_marks_unwrapped_truths_of_free_parameters(truths):
    chain = np.insert(CHAIN, 1, 5.0, axis=2) / 5 % 6
    options = {"names": ["a", "fixed", "b", "c"], "periodic": {"a": 6, "b": 6, "c": 6}}
    figure = chainwatch.plot(chain, corner=True, truths=truths, **options)
    diagonal_axes = figure.axes[::4]
    marked_values = [axes.lines[-1].get_xdata()[0] for axes in diagonal_axes]
    assert marked_values == pytest.approx([-0.1, np.nan, 0.2], nan_ok=True)


@pytest.mark.parametrize("truths", [[1, 2], {"d": 1}, 0], ids=["count", "name", "scalar"])
def test_corner_plot_refuses_truths_that_do_not_match_parameters(truths):
    with pytest.raises(ValueError, match="one value for each of p0, p1, p2"):
        chainwatch.plot(CHAIN, corner=True, truths=truths)


def test_corner_plot_marks_truth_of_single_parameter():
    figure = chainwatch.plot(CHAIN[..., :1], corner=True, truths=[0.5], truth_color="red")
    line = figure.axes[0].lines[-1]
    assert line.get_xdata()[0] == 0.5
    assert line.get_color() == "red"


def test_corner_plot_escapes_name_in_title():
    figure = chainwatch.plot(CHAIN[..., :1], "out.png", corner=True, names=["a$"], show_titles=True)
    assert figure.axes[0].get_title().startswith(r"a\$ = $")


def test_corner_plot_applies_burn_in_and_thin():
    figure = chainwatch.plot(CHAIN[..., :2], corner=True, burn_in=500, thin=10, plot_density=False)
    points = figure.axes[2].lines[0]
    assert len(points.get_xdata()) == 10 * 32


def test_corner_options_are_those_of_library_that_apply_to_array():
    library_names = {
        *inspect.signature(corner.corner).parameters,
        *inspect.signature(corner.hist2d).parameters,
    }
    set_by_plot = {"data", "labels", "truths"}
    set_by_library = {"x", "y", "ax", "new_fig", "force_range", "kwargs", "hist2d_kwargs"}
    only_for_arviz = {"group", "var_names", "filter_vars", "coords", "labeller"}
    only_for_arviz |= {"divergences", "divergences_kwargs"}
    expected = library_names - set_by_plot - set_by_library - only_for_arviz
    assert CornerOptions.__optional_keys__ == expected


def test_plot_command_draws_stan_chains():
    paths = [write_stan(f"{index}.csv", CHAIN[:, index, :1], warm_up=100) for index in range(2)]
    assert call_cli("plot", *paths, "-o", "out.png").returncode == 0
    assert Path("out.png").stat().st_size > 20_000


def test_plot_command_replaces_its_own_file():
    write_emcee("run.h5", CHAIN, LOG_PROB)
    arguments = ["plot", "run.h5", "-o", "out.png", "--labels", ",".join(LATEX_LABELS)]
    assert call_cli(*arguments, "--corner", "--params", "p1", "--truths", -1).returncode == 0
    corner_image = Path("out.png").read_bytes()
    assert call_cli(*arguments).returncode == 0
    assert Path("out.png").read_bytes() != corner_image
    assert Path("out.png").stat().st_size > 20_000


def test_plot_command_draws_corner_plot_with_truths():
    write_emcee("run.h5", CHAIN[..., :2], LOG_PROB)
    result = call_cli("plot", "run.h5", "--corner", "--truths", -1, "nan", "-o", "out.png")
    assert result.returncode == 0
    assert Path("out.png").read_bytes().startswith(PNG_SIGNATURE)


def test_plot_command_refuses_to_overwrite_chain():
    write_emcee("run.h5", CHAIN, LOG_PROB)
    assert "overwrite" in call_cli("plot", "run.h5", "-o", "run.h5").stderr


def test_plot_command_refuses_empty_chain():
    write_emcee("run.h5", CHAIN[:0], LOG_PROB[:0])
    assert "nothing to plot" in call_cli("plot", "run.h5", "-o", "out.png").stderr


@pytest.mark.usefixtures("with_scipy")
def test_notebook_shows_each_figure_once():
    np.save("run.npy", CHAIN[:200, :, :1])
    # Each cell with a plot is followed by one that must not show it again.
    expected_image_counts = [
        ("import chainwatch", 0),
        ("chainwatch.plot('run.npy')", 1),
        ("1", 0),
        ("figure = chainwatch.plot('run.npy', corner=True)", 1),
        ("1", 0),
        ("chainwatch.plot('run.npy', corner=True); print()", 1),
        ("1", 0),
    ]
    cells = [nbformat.v4.new_code_cell(code) for code, _ in expected_image_counts]
    notebook = nbclient.NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=120).execute()
    image_counts = [
        (cell.source, sum("image/png" in output.get("data", ()) for output in cell.outputs))
        for cell in notebook.cells
    ]
    assert image_counts == expected_image_counts
