"""An error in the model or in a write, or a chain that changed, never costs a stored step."""

from contextlib import suppress
from pathlib import Path

import emcee
import h5py
import pytest

import chainwatch
from chainwatch.callback.storage import hdf5_group
from support.emcee_runs import (
    CHAIN_PATH,
    assert_matches_plain_emcee,
    call_run_command,
    create_file_sampler,
    create_model_with_actions,
    read_stored_step_count,
    run_until_step,
    start_sample_loop,
)
from support.processes import write_script
from support.samplers import draw_initial_state
from support.synthetic import append_emcee, generate_ar1_chain, write_emcee

CHANGED_CHAIN_MESSAGE = "another program has reset or extended"


def extend_chain():
    append_emcee(CHAIN_PATH, *generate_ar1_chain((3, 8, 2)))


def replace_chain_at_equal_length():
    write_emcee(CHAIN_PATH, *generate_ar1_chain((read_stored_step_count(), 8, 2)))


each_external_change = pytest.mark.parametrize(
    "change_chain", [extend_chain, replace_chain_at_equal_length], ids=["extended", "replaced"]
)


def test_buffered_steps_are_written_after_error_in_model():
    def raise_error():
        raise ZeroDivisionError

    sampler = create_file_sampler(function=create_model_with_actions({20: raise_error}))
    with pytest.raises(ZeroDivisionError):
        run_until_step(sampler, 100)
    assert_matches_plain_emcee(create_file_sampler(), 20)


def test_write_error_caught_by_model_loses_no_step(monkeypatch):
    def raise_io_error(*_):
        raise OSError("input/output error")

    def read_backend_while_writes_fail():
        with monkeypatch.context() as patch, suppress(OSError):
            patch.setattr(hdf5_group, "commit_steps", raise_io_error)
            observed_counts.append(sampler.iteration)  # the read first writes the buffered steps

    observed_counts = []
    model = create_model_with_actions({10: read_backend_while_writes_fail})
    sampler = create_file_sampler(function=model)
    assert run_until_step(sampler, 30).steps == 30
    assert observed_counts == []
    assert_matches_plain_emcee(sampler, 30)


def test_open_read_handle_fails_run_as_in_plain_emcee():
    sampler = create_file_sampler()
    run_until_step(sampler, 20)
    with h5py.File(CHAIN_PATH), chainwatch.attach(discard="auto") as attachment:
        with pytest.raises(OSError, match="already open for read-only"):
            sampler.run_mcmc(None, 10**6)
        assert attachment.report().steps == len(sampler.get_chain()) == 20
    assert run_until_step(sampler, 30).steps == 30
    assert_matches_plain_emcee(sampler, 30)


@each_external_change
def test_attach_refuses_chain_changed_during_call(change_chain):
    def change_and_read_file():
        change_chain()
        changed_contents.append(Path(CHAIN_PATH).read_bytes())

    changed_contents = []
    sampler = create_file_sampler(function=create_model_with_actions({9: change_and_read_file}))
    sampler.run_mcmc(draw_initial_state(sampler), 3)
    with chainwatch.attach():
        sampler.run_mcmc(None, 2)
        with pytest.raises(ValueError, match=CHANGED_CHAIN_MESSAGE):
            sampler.run_mcmc(None, 20)
    assert changed_contents == [Path(CHAIN_PATH).read_bytes()]


@each_external_change
@pytest.mark.parametrize("earlier_call_count", [0, 1], ids=["before-first-call", "between-calls"])
def test_attach_refuses_chain_changed_before_call(change_chain, earlier_call_count):
    sampler = create_file_sampler()
    sampler.run_mcmc(draw_initial_state(sampler), 3)
    with chainwatch.attach():
        for _ in range(earlier_call_count):
            sampler.run_mcmc(None, 2)
        change_chain()
        changed_content = Path(CHAIN_PATH).read_bytes()
        with pytest.raises(ValueError, match=CHANGED_CHAIN_MESSAGE):
            sampler.run_mcmc(None, 20)
    assert Path(CHAIN_PATH).read_bytes() == changed_content


def test_sample_continues_after_write_to_other_group():
    states = start_sample_loop(create_file_sampler(), 10)
    next(states)
    script = write_script(f"""
        backend = emcee.backends.HDFBackend("{CHAIN_PATH}", "other")
        emcee.EnsembleSampler(32, 2, log_prob, backend=backend).run_mcmc(p0, 9)
    """)
    assert call_run_command(script).returncode == 3
    list(states)
    assert emcee.backends.HDFBackend(CHAIN_PATH, "other").iteration == 9
    assert_matches_plain_emcee(create_file_sampler(), 10)
