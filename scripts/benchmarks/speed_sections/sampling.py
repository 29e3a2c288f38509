"""What chainwatch adds to an emcee run, or saves it, on the cheapest possible model."""

import collections
import itertools
from functools import partial
from pathlib import Path
from typing import NamedTuple

import emcee
import numpy as np

import chainwatch
from speed_sections.measurement import measure_min_seconds, measure_seconds, print_comparison
from support.reports import UNREACHABLE_CRITERIA
from support.samplers import compute_gaussian_log_prob, draw_initial_state
from support.targets.target import seed_sampler

WALKER_COUNT = 32
PARAMETER_COUNT = 5
LONG_RUN_STEPS = 20_000
SHORT_RUN_STEPS = 1000  # for the usage patterns that write at every step
STEPS_PER_SLICE = 100  # after which the timed sampler and the baseline alternate
MODEL_CALLS_PER_STEP = 2  # the stretch move updates each half of the ensemble separately
# Plain emcee on a file is timed on a tenth of the steps, since it is over ten times slower.
PLAIN_FILE_STEP_DIVISOR = 10
# Walkers, parameters and repeats.
TIME_TO_STOP_CASES = [(32, 5, 3), (64, 10, 1)]
# Walkers and parameters. The first case includes the imports, so it is repeated.
STEERING_CASES = [(16, 2), (16, 2), (32, 5), (64, 20), (128, 50)]
ASSUMED_MODEL_SECONDS = 1e-3  # per call


class PairedTimes(NamedTuple):
    seconds: float
    baseline_seconds: float

    @property
    def overhead_fraction(self):
        return self.seconds / self.baseline_seconds - 1


def _create_sampler(
    walker_count=WALKER_COUNT,
    parameter_count=PARAMETER_COUNT,
    log_prob=compute_gaussian_log_prob,
    backend=None,
):
    sampler = emcee.EnsembleSampler(
        walker_count, parameter_count, log_prob, vectorize=True, backend=backend
    )
    seed_sampler(sampler, 0)
    return sampler


# The usage patterns that are timed. Each takes a new sampler and a number of steps.


def _sample_with_run_mcmc(sampler, step_count):
    sampler.run_mcmc(draw_initial_state(sampler), step_count)


def _sample_with_monitor(sampler, step_count):
    monitor = chainwatch.Monitor()
    for state in sampler.sample(draw_initial_state(sampler), iterations=step_count):
        monitor(state)


def _sample_with_run(sampler, step_count):
    initial_state = draw_initial_state(sampler)
    chainwatch.run(sampler, initial_state, step_count, criteria=UNREACHABLE_CRITERIA, quiet=True)


def _sample_with_loop(sampler, step_count):
    for _ in sampler.sample(draw_initial_state(sampler), iterations=step_count):
        pass


def _sample_with_one_step_calls(sampler, step_count):
    state = draw_initial_state(sampler)
    for _ in range(step_count):
        state = sampler.run_mcmc(state, 1)


def _wrap_in_attach(sample):
    def sample_attached(sampler, step_count):
        with chainwatch.attach(quiet=True):
            sample(sampler, step_count)

    return sample_attached


def benchmark_monitoring_overhead():
    """`Monitor`, `run` and `attach` in memory, against bare emcee.

    The row "control" compares two bare samplers, and so shows the error of the method.
    """
    patterns = {
        "control": _sample_with_run_mcmc,
        "Monitor": _sample_with_monitor,
        "run": _sample_with_run,
        "attach": _wrap_in_attach(_sample_with_run_mcmc),
    }
    shape = (LONG_RUN_STEPS, WALKER_COUNT, PARAMETER_COUNT)
    for name, sample in patterns.items():
        repeats = [_measure_interleaved(sample) for _ in range(3)]
        _, median, _ = sorted(repeats, key=lambda times: times.overhead_fraction)
        note = f"({median.overhead_fraction:+.1%})"
        print_comparison(name, shape, median.seconds, "bare emcee", median.baseline_seconds, note)


def _create_sampler_with_hook(hook):
    """Return a sampler whose model calls ``hook`` once in every `STEPS_PER_SLICE` steps."""
    call_numbers = itertools.count(1)

    def compute_log_prob(coords):
        if next(call_numbers) % (MODEL_CALLS_PER_STEP * STEPS_PER_SLICE) == 0:
            hook()
        return compute_gaussian_log_prob(coords)

    return _create_sampler(log_prob=compute_log_prob)


def _measure_interleaved(sample):
    """Time ``sample`` and a bare sampler in alternating slices.

    A machine's speed drifts by more than the overhead to be measured. So after each slice of the
    timed sampler, its model advances the baseline by one slice, which is timed separately.
    """
    baseline = _create_sampler_with_hook(lambda: None)
    baseline_states = baseline.sample(draw_initial_state(baseline), iterations=LONG_RUN_STEPS)
    slice_seconds = []

    def advance_baseline():
        collections.deque(itertools.islice(baseline_states, STEPS_PER_SLICE), maxlen=0)

    def time_baseline_slice():
        slice_seconds.append(measure_seconds(advance_baseline))

    total_seconds = measure_seconds(
        lambda: sample(_create_sampler_with_hook(time_baseline_slice), LONG_RUN_STEPS)
    )
    baseline_seconds = sum(slice_seconds)
    return PairedTimes(total_seconds - baseline_seconds, baseline_seconds)


def benchmark_file_writing():
    """Sampling to an HDF5 file, with and without gzip, against emcee's own HDFBackend."""
    for compression in (None, "gzip"):
        _compare_batched_writes(compression)
        _compare_stepwise_writes("loop", _sample_with_loop, compression)
        _compare_stepwise_writes("one step", _sample_with_one_step_calls, compression)


def _sample_to_file(sample, step_count, compression):
    path = Path("write.h5")
    path.unlink(missing_ok=True)
    backend = emcee.backends.HDFBackend(path, compression=compression)
    sample(_create_sampler(backend=backend), step_count)


def _compare_batched_writes(compression):
    run_seconds, attached_seconds, in_memory_seconds = measure_min_seconds(
        partial(_sample_to_file, _sample_with_run, LONG_RUN_STEPS, compression),
        partial(
            _sample_to_file, _wrap_in_attach(_sample_with_run_mcmc), LONG_RUN_STEPS, compression
        ),
        lambda: _sample_with_run_mcmc(_create_sampler(), LONG_RUN_STEPS),
    )
    peer_step_count = LONG_RUN_STEPS // PLAIN_FILE_STEP_DIVISOR
    peer_seconds = PLAIN_FILE_STEP_DIVISOR * measure_seconds(
        _sample_to_file, _sample_with_run_mcmc, peer_step_count, compression
    )
    shape = (LONG_RUN_STEPS, WALKER_COUNT, PARAMETER_COUNT)
    for name, seconds in (("run", run_seconds), ("run_mcmc", attached_seconds)):
        feature = f"{name}, {compression or 'file'}"
        note = f"({seconds / in_memory_seconds - 1:+.1%} on emcee in memory)"
        print_comparison(feature, shape, seconds, "HDFBackend", peer_seconds, note)


def _compare_stepwise_writes(name, sample, compression):
    seconds, peer_seconds = measure_min_seconds(
        partial(_sample_to_file, _wrap_in_attach(sample), SHORT_RUN_STEPS, compression),
        partial(_sample_to_file, sample, SHORT_RUN_STEPS, compression),
    )
    shape = (SHORT_RUN_STEPS, WALKER_COUNT, PARAMETER_COUNT)
    print_comparison(f"{name}, {compression or 'file'}", shape, seconds, "HDFBackend", peer_seconds)


def benchmark_time_to_stop():
    """`run` from its start to convergence, against the loop in emcee's monitoring tutorial."""
    for *shape, repeat_count in TIME_TO_STOP_CASES:
        seconds, peer_seconds = measure_min_seconds(
            partial(_run_to_convergence, *shape),
            partial(_run_tutorial_loop, *shape),
            repeat_count=repeat_count,
        )
        print_comparison("start to stop", shape, seconds, "emcee's tutorial loop", peer_seconds)


def _run_to_convergence(walker_count, parameter_count):
    sampler = _create_sampler(walker_count, parameter_count)
    chainwatch.run(sampler, draw_initial_state(sampler), quiet=True)


def _run_tutorial_loop(walker_count, parameter_count):
    """Check every 100 steps whether the chain is over 100 tau long, and tau is stable to 1%."""
    sampler = _create_sampler(walker_count, parameter_count)
    previous_taus = np.inf
    for _ in sampler.sample(draw_initial_state(sampler), iterations=100_000):
        if sampler.iteration % 100 != 0:
            continue
        taus = sampler.get_autocorr_time(tol=0)
        is_long_enough = np.all(100 * taus < sampler.iteration)
        is_tau_stable = np.all(abs(previous_taus - taus) / taus < 0.01)
        if is_long_enough and is_tau_stable:
            return
        previous_taus = taus


def benchmark_steering_overhead():
    """The fraction of a steered run that is not the model, if the model took 1 ms per call."""
    for walker_count, parameter_count in STEERING_CASES:
        sampler = _create_sampler(walker_count, parameter_count)
        initial_state = 1e-3 * draw_initial_state(sampler)
        seconds = measure_seconds(
            partial(chainwatch.run, sampler, initial_state, steer=True, quiet=True)
        )
        model_seconds = ASSUMED_MODEL_SECONDS * walker_count * sampler.iteration
        print(
            f"steering {walker_count} x {parameter_count}: {sampler.iteration} steps, "
            f"{seconds / (seconds + model_seconds):.1%}",
            flush=True,
        )
