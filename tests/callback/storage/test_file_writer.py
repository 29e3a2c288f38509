"""When the steps for a stock `HDFBackend` are written, and what stays untouched."""

import faulthandler
import functools
import itertools
import os
import pickle
import signal
from pathlib import Path

import emcee
import h5py
import numpy as np
import pytest

import chainwatch
from support.emcee_runs import (
    CHAIN_PATH,
    ManualClock,
    assert_matches_plain_emcee,
    create_file_sampler,
    create_model_with_actions,
    create_stretch_sampler,
    read_stored_step_count,
    run_until_step,
    start_sample_loop,
)
from support.samplers import draw_initial_state


def test_sample_writes_each_state_before_yielding_it():
    states = start_sample_loop(create_file_sampler())
    for step_index, state in enumerate(itertools.islice(states, 20)):
        with h5py.File(CHAIN_PATH) as file:
            np.testing.assert_array_equal(file["mcmc/chain"][step_index:], [state.coords])


def test_closing_abandoned_sample_loop_keeps_later_steps():
    sampler = create_file_sampler()
    states = start_sample_loop(sampler)
    list(itertools.islice(states, 10))
    assert run_until_step(sampler, 25).steps == 25
    states.close()
    sampler.run_mcmc(None, 5)
    assert_matches_plain_emcee(sampler, 30)


def test_attach_patches_no_backend_class_and_creates_no_other_file():
    def capture_environment():
        backend_classes = (emcee.backends.Backend, emcee.backends.HDFBackend)
        class_attributes = [dict(vars(backend_class)) for backend_class in backend_classes]
        environments.append((class_attributes, os.listdir(), signal.getsignal(signal.SIGTERM)))

    environments = []
    sampler = create_file_sampler(function=create_model_with_actions({20: capture_environment}))
    capture_environment()
    with chainwatch.attach():
        sampler.run_mcmc(draw_initial_state(sampler), 30)
    capture_environment()
    before, during, after = environments
    assert before == during == after


def test_attach_adds_only_fit_tag_to_pickled_backend():
    sampler = create_file_sampler()
    original_names = set(vars(sampler.backend))
    with chainwatch.attach():
        sampler.run_mcmc(draw_initial_state(sampler), 30)
    backend_copy = pickle.loads(pickle.dumps(sampler.backend))
    assert set(vars(backend_copy)) == original_names | {"_chainwatch_fit"}


@pytest.mark.parametrize(
    ("step_seconds", "write_seconds", "max_buffered_count"),
    [
        pytest.param(1.1, 0, 0, id="slow-steps"),
        pytest.param(0.1, 0, 19, id="cheap-writes"),
        pytest.param(0.1, 0.5, 39, id="costly-writes"),
    ],
)
def test_batch_size_follows_cost_of_steps_and_writes(
    monkeypatch, step_seconds, write_seconds, max_buffered_count
):
    class SlowBackend(emcee.backends.HDFBackend):
        def open(self, mode="r"):
            if mode == "a":
                clock.advance(write_seconds)
            return super().open(mode)

    def begin_step(completed_count):
        buffered_counts.append(completed_count - read_stored_step_count())
        clock.advance(step_seconds)

    clock = ManualClock(monkeypatch)
    buffered_counts = []
    step_count = 2 * max_buffered_count + 10
    actions = {count: functools.partial(begin_step, count) for count in range(step_count)}
    sampler = create_stretch_sampler(
        function=create_model_with_actions(actions), backend=SlowBackend(CHAIN_PATH)
    )
    run_until_step(sampler, step_count)
    assert max_buffered_count - 1 <= max(buffered_counts) <= max_buffered_count


def test_attached_run_mcmc_writes_batches_through_backends_own_open(monkeypatch):
    class RecordingBackend(emcee.backends.HDFBackend):
        def open(self, mode="r"):
            open_modes.append(mode)
            return super().open(mode)

    open_modes = []
    sampler = create_stretch_sampler(walker_count=8, backend=RecordingBackend(CHAIN_PATH))
    open_modes.clear()
    ManualClock(monkeypatch)
    with chainwatch.attach():
        sampler.run_mcmc(draw_initial_state(sampler), 150)
    assert open_modes == ["r", "a", "a"]  # the chain's end, the first step, and all other steps


def test_run_stores_and_replaces_parameter_names():
    run_until_step(create_file_sampler(), 5, names=["m", "Ω"])
    assert chainwatch.check(CHAIN_PATH).names == ("m", "Ω")
    run_until_step(create_file_sampler(), 9, names=["a", "b"])
    assert chainwatch.check(CHAIN_PATH).names == ("a", "b")


def test_early_stop_trims_unused_rows(monkeypatch):
    clock = ManualClock(monkeypatch)
    sampler = create_file_sampler(function=clock.create_model(call_seconds=0.1))
    with chainwatch.attach(timeout=10):
        sampler.run_mcmc(draw_initial_state(sampler), 10**9)
    with h5py.File(CHAIN_PATH) as file:
        assert len(file["mcmc/chain"]) == sampler.iteration
        assert len(file["mcmc/log_prob"]) == sampler.iteration


def test_run_restores_python_signal_handlers():
    def get_handlers():
        return [signal.getsignal(number) for number in signal.valid_signals()]

    previous_handler = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    try:
        expected_handlers = get_handlers()
        run_until_step(create_file_sampler(), 5)
        assert get_handlers() == expected_handlers
    finally:
        signal.signal(signal.SIGUSR1, previous_handler)


def test_run_keeps_signal_handler_installed_in_c():
    with open("traceback.txt", "w") as traceback_file:
        faulthandler.register(signal.SIGUSR2, traceback_file)  # `signal` reports SIG_DFL for it
        try:
            run_until_step(create_file_sampler(), 5)
            signal.raise_signal(signal.SIGUSR2)
        finally:
            faulthandler.unregister(signal.SIGUSR2)
    assert "most recent call first" in Path("traceback.txt").read_text()
