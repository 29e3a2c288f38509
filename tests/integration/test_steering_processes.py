"""Steering with process pools, and from the command line."""

import multiprocessing
import os
from pathlib import Path

import numpy as np
import pytest

import chainwatch
from support.processes import run_cli, write_script
from support.samplers import create_gaussian_sampler
from support.steered_runs import compute_log_prob_or_raise, run_steered

REPEATED_CALLS_SCRIPT = """
sampler = create_sampler()
for _ in range(20):
    p0 = sampler.run_mcmc(p0, 500)
print(sampler.get_chain(discard=100, flat=True).std(), len(sampler.get_chain()))
"""

POOL_TRANSFER_SCRIPT = """
import multiprocessing

def advance_sampler(sampler):
    sampler.run_mcmc(sampler.get_last_sample() if sampler.iteration else 1e-3 * p0, 49)
    return sampler

if __name__ == "__main__":
    sampler = create_sampler()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for _ in range(4):
            sampler = pool.apply(advance_sampler, [sampler])
    print(sampler.get_autocorr_time(discard=20).max())
"""


def test_failures_in_pool_workers_are_counted_silently(capfd):
    with multiprocessing.Pool(2) as pool:
        sampler = create_gaussian_sampler(
            function=compute_log_prob_or_raise, pool=pool, vectorize=False
        )
        report = run_steered(sampler, blobs=True)
    assert report.converged
    assert report.failed_calls > 0
    assert f"outside the posterior: {report.failed_calls}" in str(report)
    assert chainwatch.check(sampler).failed_calls == report.failed_calls
    np.testing.assert_array_equal(sampler.get_blobs(), sampler.get_chain()[..., :2].sum(axis=2))
    assert not Path(f"pid-{os.getpid()}").exists()
    assert capfd.readouterr() == ("", "")


def test_steering_continues_when_sampler_is_sent_through_pool():
    result = run_cli("run", "--steer", write_script(POOL_TRANSFER_SCRIPT))
    assert result.returncode == 0
    assert float(result.stdout) < 2.5


def test_steer_flag_ends_script_early():
    result = run_cli("run", "--steer", "--discard", 100, write_script(REPEATED_CALLS_SCRIPT))
    sample_sd, step_count = map(float, result.stdout.split())
    assert sample_sd == pytest.approx(1, abs=0.06)
    assert step_count < 400


def test_slow_unsteered_script_suggests_steer_flag_once():
    script = write_script(REPEATED_CALLS_SCRIPT.replace("range(20)", "range(4)"))
    assert run_cli("run", "--ess", 9000, script).stderr.count("--steer") == 1
