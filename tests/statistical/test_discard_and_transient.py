"""``discard`` on runs of the stretch move: results are right, and so is the advice."""

import json
import re
from pathlib import Path

import pytest

import chainwatch
from support.emcee_runs import (
    DISTANT_STATE,
    STATIONARY_STATE,
    assert_unit_gaussian,
    call_run_command,
    create_stretch_sampler,
)
from support.processes import write_script
from support.reports import evaluate_chain, get_problem_kinds

MIN_RETAINED_STEP_COUNT = 1000  # the default criteria ask for more at a tau of 30


def run_attached(initial_state, step_count, discard, seed=0):
    sampler = create_stretch_sampler(seed=seed)
    with chainwatch.attach(discard=discard) as attachment:
        sampler.run_mcmc(initial_state, step_count)
    return sampler, attachment.report()


@pytest.mark.parametrize(
    ("discard", "min_step_count", "max_step_count"), [(500, 1500, 2800), ("auto", 1200, 2500)]
)
def test_retained_steps_are_accurate_after_distant_start(discard, min_step_count, max_step_count):
    sampler, report = run_attached(DISTANT_STATE, 10_000, discard)
    assert report.stop_reason == "converged"
    assert min_step_count <= sampler.iteration <= max_step_count
    assert_unit_gaussian(sampler.get_chain(discard=report.burn_in), MIN_RETAINED_STEP_COUNT)


@pytest.mark.parametrize(
    "flags", [["--discard"], ["--min-burn-in"], ["--steer", "--discard"]], ids=" ".join
)
def test_discard_within_transient_exits_3_and_advised_one_works(flags):
    script = write_script("""
        sampler = create_sampler()
        sampler.run_mcmc(1000 + 0.01 * p0, 2500)
        print(sampler.iteration, sampler.get_chain(discard=int(sys.argv[1])).std())
    """)
    result = call_run_command("--status", "status.json", *flags, 20, script, 20)
    assert result.returncode == 3
    assert result.stdout.split()[0] == "2500"
    assert json.loads(Path("status.json").read_text())["converged"] is False

    advised_discard = re.findall(r"Use a burn-in of (\d+)", result.stderr)[-1]
    result = call_run_command(*flags, advised_discard, script, advised_discard)
    step_count, standard_deviation = map(float, result.stdout.split())
    assert result.returncode == 0
    assert step_count < 2500
    assert standard_deviation == pytest.approx(1, abs=0.08)


def test_smaller_discard_is_advised_when_too_few_steps_remain():
    sampler, report = run_attached(DISTANT_STATE, 2500, discard=2400)
    assert not report.converged
    assert get_problem_kinds(report) == ["wrong-discard"]
    measured_burn_in = evaluate_chain(sampler.get_chain(), sampler.get_log_prob()).burn_in
    assert re.search(rf"--discard {measured_burn_in}\b", report.problems[0].message)


def test_larger_discard_is_advised_when_short_run_retains_transient():
    sampler, report = run_attached(DISTANT_STATE, 700, discard=20)
    (problem,) = report.problems
    assert problem.kind == "wrong-discard"
    assert problem.message.startswith("The run needs more steps, and those from 20 on include")
    assert re.search(rf"--discard {chainwatch.check(sampler).burn_in}\b", problem.message)


def test_long_discard_does_not_increase_retained_steps():
    sampler, _ = run_attached(STATIONARY_STATE, 20_000, discard=10_000)
    assert 11_000 < sampler.iteration < 12_200


@pytest.mark.parametrize("seed", range(4))
def test_emcee_estimates_tau_of_whole_chain_without_raising(seed):
    sampler, _ = run_attached(2 + 1e-4 * STATIONARY_STATE, 10_000, discard=100, seed=seed)
    assert 50 * sampler.get_autocorr_time().max() < sampler.iteration < 3000


def test_run_continues_until_mild_retained_transient_is_diluted():
    sampler, report = run_attached(5 + 0.01 * STATIONARY_STATE, 20_000, discard=0)
    assert report.converged
    assert 3000 < sampler.iteration < 20_000
    assert_unit_gaussian(sampler.get_chain(), MIN_RETAINED_STEP_COUNT)


def test_steering_alone_does_not_allow_early_stop():
    sampler = create_stretch_sampler()
    with chainwatch.attach(steer=True) as attachment:
        sampler.run_mcmc(STATIONARY_STATE, 1000)
    assert attachment.report().converged
    assert sampler.get_chain().shape == (1000, 32, 2)
