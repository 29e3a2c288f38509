"""Sample the Devil's Funnel, centred and non-centred, with PyMC and emcee under chainwatch.

    python scripts/benchmarks/funnel_sweep.py docs/images/funnel.png

v ~ Normal(0, sigma) and x ~ Normal(0, exp(v)). The non-centred form samples z ~ Normal(0, 1) and
sets x = z exp(v). It prints a table and plots the sweep over sigma, in a few minutes.
The results are in docs/funnel.md.
"""

from typing import NamedTuple

import emcee
import numpy as np
import pymc as pm
from matplotlib.figure import Figure

import chainwatch
from harness import create_parser, disable_log_warnings, print_table_header, print_table_row

SIGMAS = [*np.geomspace(0.025, 1, 10), 3.0]
SCATTER_PLOT_INDICES = (3, 7, 9, 10)  # into SIGMAS
COLORS_BY_FORM = {"centred": "#d62728", "non-centred": "#34618d"}
EMCEE_MAX_STEPS = 30_000


class PymcResult(NamedTuple):
    report: chainwatch.Report
    x_draws: np.ndarray
    v_draws: np.ndarray
    is_divergent: np.ndarray


class SweepPoint(NamedTuple):
    sigma: float
    pymc: PymcResult
    emcee_report: chainwatch.Report


def create_pymc_model(form):
    with pm.Model() as model:
        log_scale = pm.Normal("v", 0, pm.Data("sigma", 1.0))
        if form == "centred":
            pm.Normal("x", 0, pm.math.exp(log_scale))
        else:
            pm.Deterministic("x", pm.Normal("z", 0, 1) * pm.math.exp(log_scale))
    return model


def sample_with_pymc(model, sigma):
    callback = chainwatch.pymc_callback(stop=False, quiet=True)
    with model:
        pm.set_data({"sigma": sigma})
        trace = pm.sample(
            1000,
            tune=1000,
            chains=4,
            callback=callback,
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
        )
    return PymcResult(
        callback.report(),
        x_draws=np.ravel(trace.posterior["x"]),
        v_draws=np.ravel(trace.posterior["v"]),
        is_divergent=np.ravel(trace.sample_stats["diverging"]),
    )


def sample_with_emcee(form, sigma):
    def compute_log_prob(coords):
        log_scale, value = coords.T
        log_prior = -0.5 * (log_scale / sigma) ** 2
        if form == "centred":
            return log_prior - 0.5 * (value * np.exp(-log_scale)) ** 2 - log_scale
        return log_prior - 0.5 * value**2

    np.random.seed(1)
    sampler = emcee.EnsembleSampler(32, 2, compute_log_prob, vectorize=True)
    initial_state = 0.01 * np.random.standard_normal((32, 2))
    names = ["v", "x" if form == "centred" else "z"]
    return chainwatch.run(sampler, initial_state, EMCEE_MAX_STEPS, names=names, quiet=True)


def format_verdict(report):
    problem_kinds = sorted({problem.kind for problem in report.problems})
    return ", ".join(["yes" if report.converged else "no", *problem_kinds])


def run_sweep(form):
    """Return a `SweepPoint` for each sigma, and print its row of the table."""
    model = create_pymc_model(form)
    points = []
    for sigma in SIGMAS:
        point = SweepPoint(sigma, sample_with_pymc(model, sigma), sample_with_emcee(form, sigma))
        points.append(point)
        print_table_row(
            f"{sigma:.2g}",
            form,
            point.pymc.report.divergences,
            f"{point.pymc.report.ess.min():.0f}",
            f"{point.pymc.report.rhat.max():.3f}",
            format_verdict(point.pymc.report),
            point.emcee_report.steps,
            format_verdict(point.emcee_report),
        )
    return points


def plot_draws(axes, form, point):
    _, x_draws, v_draws, is_divergent = point.pymc
    axes.plot(x_draws, v_draws, ".", color=COLORS_BY_FORM[form], markersize=2, alpha=0.4)
    axes.plot(x_draws[is_divergent], v_draws[is_divergent], "x", color="black", markersize=4)
    axes.set(title=f"PyMC, {form}, sigma {point.sigma:.2g}", xlabel="x", ylabel="v")
    x_limit = 3 * np.exp(min(point.sigma, 1.5))
    v_limit = 4 * point.sigma
    axes.set(xlim=(-x_limit, x_limit), ylim=(-v_limit, v_limit))


def plot_statistics(axes_row, form, points):
    reports = [point.pymc.report for point in points]
    panels = [
        ("PyMC: divergences (x above)", "linear", [report.divergences for report in reports]),
        ("PyMC: minimum ESS", "log", [report.ess.min() for report in reports]),
        ("PyMC: maximum R-hat", "linear", [report.rhat.max() for report in reports]),
        ("emcee: steps to converge", "log", [point.emcee_report.steps for point in points]),
    ]
    for axes, (title, y_scale, values) in zip(axes_row, panels, strict=True):
        axes.plot(SIGMAS, values, "o-", color=COLORS_BY_FORM[form], label=form, markersize=4)
        axes.set(title=title, xlabel="sigma", xscale="log", yscale=y_scale)


def save_figure(points_by_form, path):
    figure = Figure(figsize=(12, 8.5), layout="constrained")
    *scatter_rows, statistics_row = figure.subplots(3, 4)
    for scatter_row, (form, points) in zip(scatter_rows, points_by_form.items(), strict=True):
        for axes, index in zip(scatter_row, SCATTER_PLOT_INDICES, strict=True):
            plot_draws(axes, form, points[index])
        plot_statistics(statistics_row, form, points)
    statistics_row[0].legend()
    figure.savefig(path, dpi=80)


def main():
    parser = create_parser(__doc__)
    parser.add_argument(
        "output", nargs="?", default="funnel.png", help="the figure's path (default: %(default)s)"
    )
    arguments = parser.parse_args()
    disable_log_warnings()
    print_table_header(
        "sigma", "form", "divergences", "ESS", "R-hat", "PyMC converged", "emcee steps", "converged"
    )
    save_figure({form: run_sweep(form) for form in COLORS_BY_FORM}, arguments.output)


if __name__ == "__main__":
    main()
