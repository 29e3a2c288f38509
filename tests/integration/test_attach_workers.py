"""`run`, `attach` and ``chainwatch run`` with multiprocessing pools."""

import json
import multiprocessing
import textwrap
from pathlib import Path

import numpy as np
import pytest

import chainwatch
from support.emcee_runs import (
    MAX_FAST_STEP_COUNT,
    assert_matches_plain_emcee,
    compute_named_log_prob,
    create_file_sampler,
    create_model_with_actions,
    run_fast_sampler,
    run_until_step,
    write_fast_script,
)
from support.processes import ROOT, run_cli
from support.reports import get_problem_kinds
from support.samplers import create_gaussian_sampler, draw_initial_state

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")

POOL_SCRIPT = """
import multiprocessing

def fit(step_count):
    sampler = create_fast_sampler(seed=step_count)
    sampler.run_mcmc(p0, step_count)
    return sampler.iteration

def advance(sampler):
    sampler.run_mcmc(sampler.get_last_sample() if sampler.iteration else p0, 30)
    return sampler

def advance_file(path):
    advance(create_fast_sampler(path))

def advance_pickled_samplers(pool, round_count):
    samplers = pool.map(advance, [create_fast_sampler(seed=seed) for seed in range(3)])
    for sampler in samplers:
        sampler.reset()
    for _ in range(round_count):
        samplers = pool.map(advance, samplers)
    print(np.stack([sampler.get_chain() for sampler in samplers]).shape[1])

if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
"""

# By name: what the script does with its pool, what it prints, and the verdict on each fit.
POOL_CASES = {
    "early-stop": ("print(max(pool.map(fit, [1000, 1001])) < 200)", "True", [True, True]),
    "short-fit-in-worker": ("pool.map(fit, [30]); fit(1000)", "", [False, True]),
    "pickled-samplers": ("advance_pickled_samplers(pool, 8)", "240", [True] * 3),
    "short-pickled-samplers": ("advance_pickled_samplers(pool, 2)", "60", [False] * 3),
    "shared-file": ("for _ in range(6): pool.map(advance_file, ['chain.h5'])", "", [True]),
}


@pytest.fixture(autouse=True)
def _hide_scipy_from_spawned_workers(monkeypatch):
    """A worker gets this process's ``sys.path``, and would spend a second on importing SciPy."""
    monkeypatch.syspath_prepend(ROOT / "tests" / "without_scipy")


@pytest.mark.parametrize(
    ("start_method", "case_name"),
    [
        *(("forkserver", case_name) for case_name in POOL_CASES),
        ("fork", "early-stop"),
        ("fork", "short-pickled-samplers"),
        ("spawn", "early-stop"),
        ("spawn", "short-pickled-samplers"),
    ],
)
def test_run_command_counts_fits_in_workers(start_method, case_name):
    statement, expected_output, expected_verdicts = POOL_CASES[case_name]
    failed_count = expected_verdicts.count(False)
    script = write_fast_script(POOL_SCRIPT + textwrap.indent(statement, 8 * " "))
    result = run_cli("run", "--discard", 10, "--status", "status.json", script, start_method)
    assert result.returncode == (3 if failed_count else 0)
    assert result.stdout.strip() == expected_output
    assert json.loads(Path("status.json").read_text())["converged"] == all(expected_verdicts)
    assert result.stderr.count("not converged (max_steps)") == failed_count
    if failed_count:
        assert f"{failed_count} of {len(expected_verdicts)} fits did not" in result.stderr


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_worker_runs_plain_emcee_after_block_ends(start_method):
    with chainwatch.attach(discard="auto") as attachment:
        pool = multiprocessing.get_context(start_method).Pool(1)
        attached_step_count = pool.apply(run_fast_sampler, [300])
    with pool:
        detached_step_count = pool.apply(run_fast_sampler, [300])
    assert attached_step_count < MAX_FAST_STEP_COUNT
    assert detached_step_count == 300
    assert [report.steps for report in attachment.reports] == [attached_step_count]


def test_report_from_spawned_worker_includes_discard_advice():
    context = multiprocessing.get_context("spawn")
    with chainwatch.attach(discard=290) as attachment, context.Pool(1) as pool:
        pool.apply(run_fast_sampler, [300])
    assert get_problem_kinds(attachment.report()) == ["wrong-discard"]


def test_spawned_worker_takes_every_step_when_derived_quantity_does_not_pickle(capfd):
    context = multiprocessing.get_context("spawn")
    derived = {"square": lambda parameters: parameters["p0"] ** 2}
    with chainwatch.attach(discard="auto", derived=derived) as attachment, context.Pool(1) as pool:
        assert pool.apply(run_fast_sampler, [300]) == 300
    assert [report.converged for report in attachment.reports] == [False]
    assert "functions in derived that can be pickled" in capfd.readouterr().err


def test_run_with_pool_and_parameter_names_equals_plain_emcee():
    options = {
        "function": compute_named_log_prob,
        "vectorize": False,
        "parameter_names": {"v": [0, 2], "m": 1},
    }
    reference = create_gaussian_sampler(**options)
    reference.run_mcmc(draw_initial_state(reference), 30)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        sampler = create_gaussian_sampler(pool=pool, **options)
        report = chainwatch.run(sampler, draw_initial_state(sampler), 30)
    assert report.names == ("v[0]", "m", "v[1]")
    np.testing.assert_array_equal(sampler.get_chain(), reference.get_chain())


def test_child_forked_by_model_does_not_write_buffered_steps():
    def read_chain_in_child():
        child = multiprocessing.get_context("fork").Process(target=sampler.get_chain)
        child.start()
        child.join()

    sampler = create_file_sampler(function=create_model_with_actions({10: read_chain_in_child}))
    run_until_step(sampler, 30)
    assert_matches_plain_emcee(sampler, 30)
