"""Where the default criteria stop a run of emcee's stretch move."""

import pytest

import chainwatch
from support.emcee_runs import STATIONARY_STATE, ManualClock, create_stretch_sampler
from support.samplers import create_gaussian_sampler, draw_initial_state


@pytest.mark.parametrize("parameter_count", range(2, 8))
def test_run_stops_soon_after_emcee_accepts_chain_length(parameter_count):
    seed = parameter_count - 2
    sampler = create_gaussian_sampler(parameter_count=parameter_count, seed=seed)
    report = chainwatch.run(sampler, draw_initial_state(sampler, seed), 10**9, quiet=True)
    assert report.converged
    assert report.stop_reason == "converged"
    assert report.steps == sampler.iteration == len(sampler.backend.chain)
    # emcee raises if the chain is shorter than 50 tau.
    assert report.tau == pytest.approx(sampler.get_autocorr_time(discard=report.burn_in), rel=0.05)
    assert report.steps < 75 * report.tau.max()


def test_status_reports_on_clock_do_not_move_stop(monkeypatch):
    def count_steps(**options):
        sampler = create_stretch_sampler(function=clock.create_model(call_seconds=0.03))
        with chainwatch.attach(discard="auto", **options):
            sampler.run_mcmc(STATIONARY_STATE, 10)
            for _ in range(200):
                sampler.run_mcmc(None, 10)
        return sampler.iteration

    clock = ManualClock(monkeypatch)
    assert count_steps(quiet=True) == count_steps(status="status.json") < 2000
