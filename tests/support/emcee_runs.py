"""Cheap emcee runs for the tests of `run`, `sample` and `attach`, and checks of their chains."""

import functools
import itertools
import sys
import textwrap
from unittest.mock import patch

import emcee
import h5py
import numpy as np
import pytest

import chainwatch
from support.processes import call_cli, write_script
from support.reports import UNREACHABLE_CRITERIA
from support.samplers import compute_gaussian_log_prob, create_gaussian_sampler, draw_initial_state

CHAIN_PATH = "chain.h5"

# Initial states of 32 walkers in two dimensions.
STATIONARY_STATE = np.random.default_rng(0).standard_normal((32, 2))
DISTANT_STATE = 1000 + 0.01 * STATIONARY_STATE  # the stretch move's transient lasts 150 steps

# A fast sampler meets the default criteria between these numbers of retained steps.
MIN_FAST_STEP_COUNT = 100
MAX_FAST_STEP_COUNT = 200

_PROPOSAL_SCALE = 1.5  # wider than the target, so that some proposals are rejected

# `create_fast_sampler` for a script, which cannot import this module.
_FAST_SAMPLER_SOURCE = f"""
def propose(coords, rng):
    proposed = {_PROPOSAL_SCALE} * rng.standard_normal(coords.shape)
    return proposed, (log_prob(coords) - log_prob(proposed)) / {_PROPOSAL_SCALE}**2

def create_fast_sampler(path=None, **options):
    return create_sampler(path, moves=emcee.moves.MHMove(propose), **options)
"""


def propose_independent_points(coords, rng):
    proposed = _PROPOSAL_SCALE * rng.standard_normal(coords.shape)
    log_ratio = compute_gaussian_log_prob(coords) - compute_gaussian_log_prob(proposed)
    return proposed, log_ratio / _PROPOSAL_SCALE**2


def create_fast_sampler(path=None, walker_count=32, **options):
    """A sampler in two dimensions whose tau is about 2, where the stretch move's is about 30."""
    if path:
        options["backend"] = emcee.backends.HDFBackend(path)
    move = emcee.moves.MHMove(propose_independent_points)
    return create_gaussian_sampler(walker_count, 2, moves=move, **options)


def run_fast_sampler(step_count):
    """A task for a pool. Returns the number of steps that were taken."""
    sampler = create_fast_sampler()
    sampler.run_mcmc(STATIONARY_STATE, step_count)
    return sampler.iteration


def compute_named_log_prob(parameters):
    """A model for a pool, of a scalar ``m`` and a vector ``v``."""
    return -0.5 * (parameters["m"] ** 2 + np.sum(parameters["v"] ** 2))


def create_stretch_sampler(**options):
    """A sampler in two dimensions with emcee's default move. A step calls the model twice."""
    return create_gaussian_sampler(parameter_count=2, **options)


def create_file_sampler(path=CHAIN_PATH, backend_options=None, **options):
    """A stretch sampler of eight walkers on an `HDFBackend`."""
    backend = emcee.backends.HDFBackend(path, **backend_options or {})
    return create_stretch_sampler(walker_count=8, backend=backend, **options)


def create_model_with_actions(actions_by_step):
    """A model for a stretch sampler. It calls ``actions_by_step[n]`` once n steps are complete."""
    call_indices = itertools.count(-1)  # the first call evaluates the initial state

    def model(coords):
        step_count, half_index = divmod(next(call_indices), 2)
        if half_index == 0 and step_count in actions_by_step:
            actions_by_step[step_count]()
        return compute_gaussian_log_prob(coords)

    return model


def run_until_step(sampler, step_count, **options):
    """Start or continue the chain with `chainwatch.run`, until it has ``step_count`` steps."""
    initial_state = draw_initial_state(sampler)
    return chainwatch.run(
        sampler, initial_state, step_count, criteria=UNREACHABLE_CRITERIA, resume=True, **options
    )


def start_sample_loop(sampler, max_steps=10**6):
    """Return the generator of `chainwatch.sample`, for a run that never converges."""
    monitor = chainwatch.Monitor(criteria=UNREACHABLE_CRITERIA)
    return chainwatch.sample(sampler, draw_initial_state(sampler), max_steps, monitor=monitor)


def read_stored_step_count(path=CHAIN_PATH):
    """Read through a file object, which neither takes HDF5's lock nor causes a write."""
    with open(path, "rb") as raw_file, h5py.File(raw_file) as file:
        return file["mcmc"].attrs["iteration"]


@functools.cache
def run_reference_sampler(step_count):
    """Take the steps of `create_file_sampler` in memory, without chainwatch. Do not modify it."""
    sampler = create_stretch_sampler(walker_count=8)
    sampler.run_mcmc(draw_initial_state(sampler), step_count)
    return sampler


def assert_matches_plain_emcee(sampler, step_count):
    """Assert that a sampler from `create_file_sampler` holds emcee's own first steps."""
    reference = run_reference_sampler(step_count)
    np.testing.assert_array_equal(sampler.get_chain(), reference.get_chain())
    np.testing.assert_array_equal(sampler.acceptance_fraction, reference.acceptance_fraction)


def assert_unit_gaussian(chain, min_step_count=MIN_FAST_STEP_COUNT):
    assert len(chain) >= min_step_count
    assert chain.mean(axis=(0, 1)) == pytest.approx([0, 0], abs=0.12)
    assert chain.std(axis=(0, 1)) == pytest.approx([1, 1], abs=0.08)


def write_fast_script(body, name="fit.py"):
    """Like `write_script`, with `create_fast_sampler` defined too."""
    return write_script(_FAST_SAMPLER_SOURCE + textwrap.dedent(body), name)


def call_run_command(*arguments):
    """Call ``chainwatch run`` in this process, and restore the state that it replaces."""
    main_module = sys.modules["__main__"]
    with patch.object(sys, "argv", sys.argv[:]), patch.object(sys, "path", sys.path[:]):
        try:
            return call_cli("run", *arguments)
        finally:
            sys.modules["__main__"] = main_module
            sys.modules["__mp_main__"] = main_module


class ManualClock:
    """Replaces the monotonic clock of the callback package. Only `advance` moves it."""

    _MODULE_NAMES = ("monitored_fit", "options", "storage.file_lock", "storage.file_writer")

    def __init__(self, monkeypatch):
        self.seconds = 0.0
        for module_name in self._MODULE_NAMES:
            monkeypatch.setattr(f"chainwatch.callback.{module_name}.monotonic", self.get_time)

    def get_time(self):
        return self.seconds

    def advance(self, seconds):
        self.seconds += seconds

    def create_model(self, call_seconds, model=compute_gaussian_log_prob):
        """Return ``model``, with each call taking ``call_seconds`` on this clock."""

        def slow_model(coords):
            self.advance(call_seconds)
            return model(coords)

        return slow_model
