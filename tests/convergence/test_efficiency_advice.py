"""Advice on slow sampling is given where it applies, and never prevents convergence."""

import re
from pathlib import Path

import emcee
import numpy as np

import chainwatch
from support.faulty_chains import generate_funnel_chain, generate_rejecting_chain
from support.reports import evaluate_chain, get_problem_kinds
from support.samplers import create_gaussian_sampler, draw_initial_state
from support.synthetic import generate_ar1_chain, write_stan


def write_saturated_stan_chain(path, draws, energies):
    """Write a chain whose every draw has the maximum tree depth."""
    energy_values = iter(energies)
    text = Path(write_stan(path, draws)).read_text()
    text = re.sub(",2,3,0,1,", lambda _: f",10,3,0,{next(energy_values)},", text)
    Path(path).write_text(f"# max_depth = 10 (Default)\n{text}")
    return path


def test_low_acceptance_is_reported_only_if_recent():
    acceptances = np.repeat([0.5, 0.04], 4000)
    slowed_report = evaluate_chain(generate_rejecting_chain(acceptances, 32))
    recovered_report = evaluate_chain(generate_rejecting_chain(acceptances[::-1], 32))
    assert get_problem_kinds(slowed_report) == ["low-acceptance"]
    assert get_problem_kinds(recovered_report) == []


def test_low_acceptance_does_not_prevent_convergence():
    assert evaluate_chain(generate_rejecting_chain(np.full(8000, 0.04), 32)).converged


def test_funnel_is_reported_with_its_scale_parameter_first():
    chain = generate_funnel_chain(2000, 16, tau=2, steepness=1)
    report = evaluate_chain(chain, names=["x", "{v}"])
    assert report.converged
    (problem,) = report.problems
    assert problem.kind == "funnel"
    assert problem.parameters == (1, 0)
    assert "x depends strongly on {v}" in problem.message


def test_banana_is_not_reported_as_funnel():
    chain = generate_ar1_chain((2000, 16, 2), tau=2)[0]
    chain[..., 1] += 5 * chain[..., 0] ** 2
    assert get_problem_kinds(evaluate_chain(chain)) == []


def test_funnel_in_blob_is_not_reported():
    chain = generate_ar1_chain((1000, 8, 2), tau=1.5)[0]
    monitor = chainwatch.Monitor(blobs=True)
    monitor.extend(chain, blobs=chain[..., 1] * np.exp(2 * chain[..., 0]))
    assert "funnel" not in get_problem_kinds(monitor.report())


def test_funnel_that_nuts_crosses_quickly_is_not_reported():
    chain = generate_ar1_chain((1000, 8, 2), tau=1.5)[0]
    derived_funnel = chain[..., 1] * np.exp(2 * chain[..., 0])
    report = evaluate_chain(np.dstack([chain, derived_funnel]), independent=True)
    assert report.converged
    assert get_problem_kinds(report) == []


def test_stan_tree_depth_and_low_bfmi_are_reported():
    chain = generate_ar1_chain((1000, 2, 2), tau=1)[0]
    energy = generate_ar1_chain((1000, 2, 1), tau=50)[0][..., 0]
    paths = [
        write_saturated_stan_chain(f"{index}.csv", chain[:, index], energy[:, index])
        for index in range(2)
    ]
    report = chainwatch.check(paths)
    assert report.converged
    assert get_problem_kinds(report) == ["tree-depth", "low-bfmi"]
    assert "2000 of 2000" in report.problems[0].message
    bfmi = np.min(np.sum(np.diff(energy, axis=0) ** 2, axis=0) / (1000 * energy.var(axis=0)))
    assert f"E-BFMI is {bfmi:.2f}" in report.problems[1].message


def test_biased_move_is_reported_at_first_step(caplog):
    sampler = create_gaussian_sampler(moves=[emcee.moves.DEMove(), emcee.moves.DESnookerMove()])
    monitor = chainwatch.Monitor()
    next(chainwatch.sample(sampler, draw_initial_state(sampler), monitor=monitor))
    assert "DESnookerMove" in caplog.text
    assert "biased-move" in get_problem_kinds(monitor.report())
