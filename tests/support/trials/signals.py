"""Send a signal to a sampler that writes an HDF5 file, then resume the file with plain emcee."""

import os
import shutil
import signal
import sys
import time
from collections import Counter
from contextlib import nullcontext
from enum import IntEnum, StrEnum
from functools import partial
from pathlib import Path

import emcee
import numpy as np

# Imported by name, which loads them in the fork server rather than in each child.
from chainwatch import Criteria, Monitor, attach, run, sample, watch
from support.reports import UNREACHABLE_CRITERIA
from support.samplers import compute_gaussian_log_prob
from support.script_forms import RELAXED_CRITERIA_OPTIONS
from support.targets.target import seed_sampler
from support.trials.batched_writer import set_write_interval
from support.trials.child_process import PROCESS_CONTEXT, start_child_process

WALKER_COUNT = 16
PARAMETER_COUNT = 3
INITIAL_STATE = np.random.default_rng(0).standard_normal((WALKER_COUNT, PARAMETER_COUNT))
MAX_STEPS = 10**6  # more than any trial takes
STOP_TEMPLATE_STEPS = 1500  # in the file before the sampler starts; enough to converge
KILL_TEMPLATE_STEPS = 250  # in the file before the sampler starts
MAX_STEPS_PER_SECOND = 12_000  # an upper bound, which sizes the reference chain
FREQUENT_WRITE_INTERVAL_SECONDS = 0.0005  # so that most signals arrive during a write
PROCESS_TIMEOUT_SECONDS = 60


class WriterMode(StrEnum):
    """How the process that receives the signal samples."""

    RUN = "run"  # `chainwatch.run`
    FREQUENT_WRITES = "frequent-writes"  # `chainwatch.run`, writing almost continuously
    SAMPLE_LOOP = "sample-loop"  # a loop over `chainwatch.sample`
    PLAIN_EMCEE = "plain-emcee"

    @property
    def max_signal_delay_seconds(self):
        """Longer than the interval between two batched writes, or than many frequent ones."""
        return 4.5 if self is WriterMode.RUN else 0.3


class ResumeResult(IntEnum):
    """How plain emcee resumes a file. The value is the exit code of the process that tries."""

    EXACT = 0  # bit for bit as an uninterrupted run
    CORRUPT = 1  # unreadable, or a stored step is wrong or missing
    INEXACT = 2  # the stored steps are correct, but later steps or acceptance counts differ


def _create_sampler(path, compression=None, log_prob=compute_gaussian_log_prob):
    backend = emcee.backends.HDFBackend(path, compression=compression) if path else None
    return emcee.EnsembleSampler(
        WALKER_COUNT, PARAMETER_COUNT, log_prob, vectorize=True, backend=backend
    )


def _create_template_sampler(directory, compression):
    """Return a seeded sampler on a new file, of which each trial takes a copy."""
    path = Path(directory, "template.h5")
    path.unlink(missing_ok=True)
    sampler = _create_sampler(path, compression)
    seed_sampler(sampler, 0)
    return sampler


def _sample_until_stopped(path, compression, is_attached):
    with attach(quiet=True) if is_attached else nullcontext():
        _create_sampler(path, compression).run_mcmc(None, MAX_STEPS)


def run_stop_trials(directory, trial_count, compression):
    """Stop samplers with ``watch(pid=...)``, and assert that plain emcee resumes each file.

    The samplers alternate between plain emcee and emcee under `chainwatch.attach`.
    """
    template = _create_template_sampler(directory, compression)
    run(template, INITIAL_STATE, STOP_TEMPLATE_STEPS, criteria=UNREACHABLE_CRITERIA, quiet=True)
    template_chain = template.get_chain()
    path = Path(directory, "stopped.h5")
    for trial_index in range(trial_count):
        shutil.copyfile(template.backend.filename, path)
        _run_stop_trial(path, compression, template_chain, is_attached=trial_index % 2 == 1)


def _run_stop_trial(path, compression, template_chain, is_attached):
    criteria = Criteria(**RELAXED_CRITERIA_OPTIONS)
    with start_child_process(_sample_until_stopped, path, compression, is_attached) as writer:
        *_, report = watch(path, pid=writer.pid, criteria=criteria, timeout=120)
        writer.join(10)
        assert report.stop_reason == "converged", report
        assert writer.exitcode == -signal.SIGTERM, writer.exitcode
    sampler = _create_sampler(path, compression)
    assert report.steps > len(template_chain)
    if is_attached:  # a writer that was about to open its file completes that write first
        assert sampler.iteration >= report.steps
    else:
        assert sampler.iteration == report.steps
    # emcee ignores an invalid random state, whereas this raises.
    np.random.RandomState().set_state(tuple(sampler.backend.random_state))
    sampler.run_mcmc(None, 2)
    chain = sampler.get_chain()
    assert np.array_equal(chain[: len(template_chain)], template_chain)
    assert np.allclose(sampler.get_log_prob(), compute_gaussian_log_prob(chain))
    assert np.all(chain != 0), "the chain has a row that was never written"


def run_kill_trials(
    directory, trial_count, compression, signal_number, writer_mode, map_function=map
):
    """Signal samplers at random times, and return a `Counter` of each file's `ResumeResult`."""
    template = _create_template_sampler(directory, compression)
    template.run_mcmc(INITIAL_STATE, KILL_TEMPLATE_STEPS)
    reference = _create_sampler(None)
    seed_sampler(reference, 0)
    reference_step_count = int(MAX_STEPS_PER_SECOND * writer_mode.max_signal_delay_seconds)
    reference.run_mcmc(INITIAL_STATE, reference_step_count)
    np.save(Path(directory, "chain.npy"), reference.get_chain())
    np.save(Path(directory, "log_prob.npy"), reference.get_log_prob())
    template_path = Path(template.backend.filename)
    run_trial = partial(_run_kill_trial, template_path, compression, signal_number, writer_mode)
    return Counter(map_function(run_trial, range(trial_count)))


def _run_kill_trial(template_path, compression, signal_number, writer_mode, trial_index):
    path = template_path.with_name(f"killed-{trial_index}.h5")
    shutil.copyfile(template_path, path)
    os.utime(path, (0, 0))  # an old file is read without waiting for writes to propagate
    started_event = PROCESS_CONTEXT.Event()
    arguments = (path, compression, writer_mode, started_event)
    with start_child_process(_sample_until_killed, *arguments) as writer:
        assert started_event.wait(PROCESS_TIMEOUT_SECONDS)
        time.sleep(np.random.default_rng().uniform(0, writer_mode.max_signal_delay_seconds))
        os.kill(writer.pid, signal_number)
        writer.join(PROCESS_TIMEOUT_SECONDS)
        assert writer.exitcode == -signal_number, writer.exitcode
    # HDF5 can hang or crash on a corrupt file, so another process resumes it.
    with start_child_process(_exit_with_resume_result, path, compression) as resumer:
        resumer.join(PROCESS_TIMEOUT_SECONDS)
        exit_code = resumer.exitcode
    path.unlink()
    return ResumeResult(exit_code) if exit_code in ResumeResult else ResumeResult.CORRUPT


def _sample_until_killed(path, compression, writer_mode, started_event):
    has_started = False

    def compute_log_prob(coords):
        # The delay starts with the first step, after the stored chain has been read.
        nonlocal has_started
        if not has_started:
            has_started = True
            started_event.set()
        return compute_gaussian_log_prob(coords)

    sampler = _create_sampler(path, compression, compute_log_prob)
    if writer_mode is WriterMode.FREQUENT_WRITES:
        set_write_interval(FREQUENT_WRITE_INTERVAL_SECONDS)
    if writer_mode is WriterMode.PLAIN_EMCEE:
        sampler.run_mcmc(None, 10**4)
    elif writer_mode is WriterMode.SAMPLE_LOOP:
        for _ in sample(sampler, None, MAX_STEPS, monitor=Monitor(criteria=UNREACHABLE_CRITERIA)):
            pass
    else:
        run(sampler, None, MAX_STEPS, criteria=UNREACHABLE_CRITERIA, quiet=True)


def _exit_with_resume_result(path, compression):
    sys.exit(int(_resume_with_emcee(path, compression)))


def _resume_with_emcee(path, compression):
    reference_chain = np.load(path.with_name("chain.npy"), mmap_mode="r")
    reference_log_prob = np.load(path.with_name("log_prob.npy"), mmap_mode="r")
    try:
        sampler = _create_sampler(path, compression)
        stored_step_count = sampler.iteration
        sampler.run_mcmc(None, 3)
        chain = sampler.get_chain()
        log_prob = sampler.get_log_prob()
        accepted_counts = sampler.backend.accepted
    except Exception:  # a corrupt file can raise almost any type
        return ResumeResult.CORRUPT
    stored = slice(stored_step_count)
    if not (
        stored_step_count >= KILL_TEMPLATE_STEPS
        and np.array_equal(chain[stored], reference_chain[stored])
        and np.array_equal(log_prob[stored], reference_log_prob[stored])
    ):
        return ResumeResult.CORRUPT
    has_moved = np.diff(chain, axis=0, prepend=INITIAL_STATE[None]).any(axis=2)
    is_chain_exact = np.array_equal(chain, reference_chain[: len(chain)])
    if is_chain_exact and np.array_equal(accepted_counts, has_moved.sum(axis=0)):
        return ResumeResult.EXACT
    return ResumeResult.INEXACT
