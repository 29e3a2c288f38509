"""Count the model's evaluations until chainwatch stops emcee on a real posterior."""

from typing import NamedTuple

import emcee
import numpy as np

import chainwatch
from support.targets.posteriordb import load_posteriors
from support.targets.target import MAX_QUANTILE_ERROR, MAX_SD_ERROR, seed_sampler
from support.trials.logs import suppress_log_warnings

MAX_STEPS = 40_000


class CallCountOutcome(NamedTuple):
    call_count: int
    draws: np.ndarray | None  # (draws, parameters), or None if the run did not converge


def count_calls_to_convergence(log_prob, initial_state, seed, steer, vectorize=True):
    sampler = emcee.EnsembleSampler(*initial_state.shape, log_prob, vectorize=vectorize)
    seed_sampler(sampler, seed)
    with suppress_log_warnings(), np.errstate(all="ignore"):
        report = chainwatch.run(sampler, initial_state, MAX_STEPS, steer=steer, quiet=True)
        draws = np.asarray(chainwatch.samples(sampler, thin=1)) if report.converged else None
    # The initial state costs as many calls as one step.
    return CallCountOutcome(sampler.nwalkers * (report.steps + 1), draws)


def run_posteriordb_trial(posterior_name, start, seed, steer=True):
    """``start`` is "ball" or "dispersed"."""
    posterior = load_posteriors()[posterior_name]
    draw_initial_state = {"ball": posterior.ball, "dispersed": posterior.dispersed}[start]
    with np.errstate(all="ignore"):
        initial_state = draw_initial_state(max(32, 4 * posterior.ndim), np.random.default_rng(seed))
    return count_calls_to_convergence(posterior.log_prob, initial_state, seed, steer)


def compute_posteriordb_error(posterior_name, draws):
    """Return the largest error of any quantile or sd, scaled to the limit `MAX_QUANTILE_ERROR`."""
    quantile_error, sd_error = load_posteriors()[posterior_name].errors(draws)
    return max(quantile_error, sd_error * MAX_QUANTILE_ERROR / MAX_SD_ERROR)
