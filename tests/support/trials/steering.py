"""Run one move on one target until chainwatch stops it, and count the model's evaluations."""

from dataclasses import replace
from typing import NamedTuple

import emcee
import numpy as np

import chainwatch
from support.targets.catalog import (
    HARD_TO_STEER_TARGETS,
    HEALTHY_TARGETS,
    HIGH_DIMENSIONAL_TARGETS,
    REPAIRABLE_TARGETS,
    UNVISITED_MODE_TARGETS,
)
from support.targets.model_fits import BALL_START_FITS, PRIOR_START_FITS
from support.targets.target import is_wrong_stop, prepare_run
from support.trials.logs import suppress_log_warnings

STEERING_TARGETS = (
    BALL_START_FITS
    | PRIOR_START_FITS
    | HEALTHY_TARGETS
    | HIGH_DIMENSIONAL_TARGETS
    | HARD_TO_STEER_TARGETS
    | REPAIRABLE_TARGETS
    | UNVISITED_MODE_TARGETS
)
PERIODS_BY_TARGET = {"angle across its cut": {"p0": 2 * np.pi}}
ZEUS_CALLS_PER_STEP = 5  # approximately, for each walker; emcee makes one
EXACT_DRAW_COUNT = 500_000  # for the true mean and variance


class SteeringOutcome(NamedTuple):
    call_count: int  # the points at which the model was evaluated
    converged: bool
    is_wrong: bool = False
    # For a healthy target: each mean's squared error, over the variance that the reported ESS
    # implies. They average 1 if the ESS is correct.
    squared_errors: tuple[float, ...] = ()


class _CountingModel:
    def __init__(self, log_prob):
        self._log_prob = log_prob
        self.call_count = 0

    def __call__(self, coords):
        self.call_count += len(coords)
        return self._log_prob(coords)


def run_steering_trial(target_name, seed, move_name="steered"):
    """``move_name`` is "steered", "stretch", "DEMove", "DIMEMove" or "zeus"."""
    model = _CountingModel(STEERING_TARGETS[target_name].log_prob)
    target = replace(STEERING_TARGETS[target_name], log_prob=model)
    periodic = PERIODS_BY_TARGET.get(target_name)
    with suppress_log_warnings():
        with np.errstate(all="ignore"):
            if move_name == "zeus":
                sampler, report = _run_zeus(target, seed)
            else:
                sampler, report = _run_emcee(target, seed, move_name, periodic)
        if not report.converged:
            return SteeringOutcome(model.call_count, converged=False)
        draws = np.asarray(chainwatch.samples(sampler, thin=1, periodic=periodic))
    squared_errors = ()
    if target_name in HEALTHY_TARGETS:
        squared_errors = _compute_squared_errors(target, draws, report)
    return SteeringOutcome(model.call_count, True, is_wrong_stop(target, draws), squared_errors)


def _get_move_type(move_name):
    if move_name == "DIMEMove":
        from dime_sampler import DIMEMove

        return DIMEMove
    return {"steered": None, "stretch": None, "DEMove": emcee.moves.DEMove}[move_name]


def _run_emcee(target, seed, move_name, periodic):
    sampler, initial_state, _ = prepare_run(target, seed, _get_move_type(move_name))
    report = chainwatch.run(
        sampler,
        initial_state,
        target.max_steps,
        steer=move_name == "steered",
        quiet=True,
        periodic=periodic,
        skip_initial_state_check=True,
        **target.sample_options,
    )
    return sampler, report


def _run_zeus(target, seed):
    import zeus

    initial_state = prepare_run(target, seed).initial_state
    np.random.seed(seed)
    sampler = zeus.EnsembleSampler(
        *initial_state.shape, target.log_prob, vectorize=True, verbose=False
    )
    callback = chainwatch.zeus_callback(quiet=True)
    max_steps = target.max_steps // ZEUS_CALLS_PER_STEP
    sampler.run_mcmc(initial_state, max_steps, callbacks=[callback], progress=False)
    return sampler, callback.report()


def _compute_squared_errors(target, draws, report):
    is_free = np.array([name not in report.fixed for name in report.names])
    exact_draws = target.draw_exact(np.random.default_rng(0), EXACT_DRAW_COUNT)[:, is_free]
    origin = exact_draws[0]  # subtracted first, so that a large offset costs no precision
    errors = (draws[:, is_free] - origin).mean(axis=0) - (exact_draws - origin).mean(axis=0)
    return tuple(errors**2 / exact_draws.var(axis=0) * report.ess[is_free])
