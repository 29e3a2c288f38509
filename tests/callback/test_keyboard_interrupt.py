"""After Ctrl-C, the sampler can continue and the monitor describes the stored chain."""

import itertools
import pickle
import signal

import emcee
import numpy as np
import pytest

import chainwatch
from chainwatch.accumulator.block_accumulator import BlockAccumulator
from support.emcee_runs import CHAIN_PATH, STATIONARY_STATE, create_stretch_sampler
from support.samplers import compute_gaussian_log_prob


@pytest.mark.parametrize("path", [None, CHAIN_PATH], ids=["memory", "file"])
@pytest.mark.parametrize(
    "interrupted_call", [1, 2, 41], ids=["initial-state", "first-step", "half-of-later-step"]
)
def test_sampler_pickles_and_continues_after_interrupt_in_model(path, interrupted_call):
    call_numbers = itertools.count(1)

    def model(coords):
        if next(call_numbers) == interrupted_call:
            signal.raise_signal(signal.SIGINT)
        return compute_gaussian_log_prob(coords)

    backend = emcee.backends.HDFBackend(path) if path else None
    sampler = create_stretch_sampler(function=model, backend=backend)
    with pytest.raises(KeyboardInterrupt):
        chainwatch.run(sampler, STATIONARY_STATE)
    sampler.log_prob_fn.f = compute_gaussian_log_prob  # a local function does not pickle
    sampler = pickle.loads(pickle.dumps(sampler))
    sampler.run_mcmc(None, 10)

    reference = create_stretch_sampler()
    reference.run_mcmc(STATIONARY_STATE, sampler.iteration)
    np.testing.assert_array_equal(sampler.get_chain(), reference.get_chain())


def test_report_matches_stored_chain_after_interrupt_in_monitor(monkeypatch):
    append_blocks = BlockAccumulator._append_blocks

    def interrupt_partial_update(accumulator, *moments):
        if accumulator.step_count > 200:
            monkeypatch.setattr(BlockAccumulator, "_append_blocks", append_blocks)
            accumulator._extend_open_block(accumulator._open_block._replace(size=1))
            raise KeyboardInterrupt
        append_blocks(accumulator, *moments)

    monkeypatch.setattr(BlockAccumulator, "_append_blocks", interrupt_partial_update)
    sampler = create_stretch_sampler()
    monitor = chainwatch.Monitor()
    with pytest.raises(KeyboardInterrupt):
        chainwatch.run(sampler, STATIONARY_STATE, monitor=monitor)
    assert monitor.steps == sampler.iteration
    assert monitor.report().rhat == pytest.approx(chainwatch.check(sampler).rhat, rel=1e-9)


def test_interrupt_does_not_split_save_step_of_custom_backend():
    class InterruptedBackend(emcee.backends.Backend):
        def save_step(self, state, accepted):
            if self.iteration == 5:
                signal.raise_signal(signal.SIGINT)
            super().save_step(state, accepted)

    sampler = create_stretch_sampler(backend=InterruptedBackend())
    with pytest.raises(KeyboardInterrupt):
        chainwatch.run(sampler, STATIONARY_STATE)
    assert sampler.iteration == 6
