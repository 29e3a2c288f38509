"""Time the watcher, against a peer: a loop that reads each whole file and computes emcee's tau.

    python scripts/benchmarks/watcher_speed.py                 all sections, in about 45 minutes
    python scripts/benchmarks/watcher_speed.py latency idle    only these sections

Chains have 32 walkers and 5 parameters. Files are written to a temporary directory, and take up to
6 GB. Keep the machine otherwise idle.
"""

import collections
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import emcee
import numpy as np
import psutil

import chainwatch
from harness import CHAINWATCH_COMMAND, add_section_argument, create_parser, disable_log_warnings
from support.synthetic import append_emcee, generate_ar1_chain, write_emcee

WALKER_COUNT = 32
PARAMETER_COUNT = 5
TAU = 50  # about that of the stretch move on a Gaussian of this size
UNREACHABLE_CRITERIA_FLAGS = ["--ess", "1e9"]
STOP_FILE_FLAGS = ["--status", "all.json", "--stop-file", "{path}.stop"]


def draw_chain(step_count, seed=0):
    return generate_ar1_chain((step_count, WALKER_COUNT, PARAMETER_COUNT), TAU, seed)


def write_fits(fit_count, step_count):
    os.mkdir("fits")
    paths = [f"fits/{index:04}.h5" for index in range(fit_count)]
    for seed, path in enumerate(paths):
        write_emcee(path, *draw_chain(step_count, seed))
    return paths


def time_peer_round(paths):
    """Return the seconds that the peer takes for one pass over ``paths``."""
    start_time = time.perf_counter()
    for path in paths:
        chain = emcee.backends.HDFBackend(path, read_only=True).get_chain()
        emcee.autocorr.integrated_time(chain, tol=0)
    return time.perf_counter() - start_time


@contextmanager
def start_watch_command(*arguments, stdout=subprocess.DEVNULL):
    command = [*CHAINWATCH_COMMAND, "watch", *map(str, arguments)]
    with psutil.Popen(command, stdout=stdout, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def get_cpu_seconds(process):
    cpu_times = process.cpu_times()
    return cpu_times.user + cpu_times.system


def get_peak_megabytes(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def measure_core_fraction(process, seconds):
    start_cpu_seconds = get_cpu_seconds(process)
    time.sleep(seconds)
    return (get_cpu_seconds(process) - start_cpu_seconds) / seconds


def wait_for_status(fit_index, step_count):
    """Return when ``all.json`` was first written with ``step_count`` for that fit."""
    examined_time = None
    while True:
        modified_time = os.stat("all.json").st_mtime if os.path.exists("all.json") else None
        if modified_time != examined_time:
            examined_time = modified_time
            if json.loads(Path("all.json").read_text())["fits"][fit_index]["steps"] == step_count:
                return modified_time
        time.sleep(0.01)


def benchmark_latency():
    """The delay from the end of a write on an otherwise idle file to its line of JSON."""
    rng = np.random.default_rng()
    for appended_count in (1, 200):
        write_emcee("run.h5", *draw_chain(3000))
        step_count = 3000
        delays = []
        with start_watch_command(
            "run.h5", "--json", *UNREACHABLE_CRITERIA_FLAGS, stdout=subprocess.PIPE
        ) as watcher:
            watcher.stdout.readline()
            for seed in range(1, 21):
                time.sleep(rng.uniform(1, 3))
                append_emcee("run.h5", *draw_chain(appended_count, seed))
                write_time = time.perf_counter()
                step_count += appended_count
                while json.loads(watcher.stdout.readline())["steps"] != step_count:
                    pass
                delays.append(time.perf_counter() - write_time)
        print(
            f"a write of {appended_count} steps to its report: median "
            f"{1000 * np.median(delays):.0f} ms, at most {1000 * max(delays):.0f} ms; the peer "
            f"takes {1000 * time_peer_round(['run.h5']):.0f} ms after its next wake-up"
        )


def benchmark_writer():
    """The watcher's CPU use, and its effect on plain emcee with the cheapest model.

    The machine's speed drifts by more than the effect to be measured. So the writer is timed in
    short slices, between which the watcher is suspended and resumed.
    """
    sampler = emcee.EnsembleSampler(
        WALKER_COUNT,
        PARAMETER_COUNT,
        lambda coords: -0.5 * np.sum(coords**2, axis=1),
        vectorize=True,
        backend=emcee.backends.HDFBackend("run.h5"),
    )
    states = sampler.sample(draw_chain(1)[0][0], iterations=100_000)

    def time_steps(step_count):
        start_time = time.perf_counter()
        collections.deque(itertools.islice(states, step_count), maxlen=0)
        return time.perf_counter() - start_time

    with start_watch_command(
        "run.h5", *UNREACHABLE_CRITERIA_FLAGS, stdout=subprocess.PIPE
    ) as watcher:
        watcher.stdout.readline()
        start_cpu_seconds = get_cpu_seconds(watcher)
        seconds = time_steps(10_000)
        core_fraction = (get_cpu_seconds(watcher) - start_cpu_seconds) / seconds
        time_ratios = []
        for _ in range(20):
            watched_seconds = time_steps(500)
            watcher.suspend()
            time_ratios.append(watched_seconds / time_steps(500))
            watcher.resume()
    error = np.std(time_ratios) / np.sqrt(len(time_ratios))
    print(
        f"beside a writer of {10_000 / seconds:.0f} steps/s: {core_fraction:.2%} of a core; the "
        f"writer's time changes by {np.mean(time_ratios) - 1:+.1%} +/- {error:.1%}; one round of "
        f"the peer takes {time_peer_round(['run.h5']):.2f} s at the end"
    )


def benchmark_idle(fit_count):
    """CPU use and memory with many unchanged files, and the delay when one changes."""
    paths = write_fits(fit_count, 2000)
    rng = np.random.default_rng()
    flags = ["--count", fit_count, *STOP_FILE_FLAGS, *UNREACHABLE_CRITERIA_FLAGS]
    start_time = time.time()
    with start_watch_command("--each", "fits", *flags) as watcher:
        first_pass_seconds = wait_for_status(fit_count - 1, 2000) - start_time
        time.sleep(15)
        core_fraction = measure_core_fraction(watcher, 60)
        delays = []
        for index in rng.choice(fit_count, min(10, fit_count), replace=False):
            append_emcee(paths[index], *draw_chain(40))
            write_time = time.time()
            delays.append(wait_for_status(index, 2040) - write_time)
            time.sleep(rng.uniform(0, 2))
        peak_megabytes = get_peak_megabytes(watcher)
    print(
        f"{fit_count} idle fits: first read in {first_pass_seconds:.0f} s, "
        f"then {core_fraction:.2%} of a core and {peak_megabytes:.0f} MB; "
        f"a change is in the status file after {np.median(delays):.2f} s, "
        f"at most {max(delays):.2f} s; one round of the peer takes {time_peer_round(paths):.0f} s"
    )


def find_callback_step(chain, log_prob):
    monitor = chainwatch.Monitor()
    states = (emcee.State(*step) for step in zip(chain, log_prob, strict=True))
    return next((step for step, state in enumerate(states, 1) if monitor(state)), len(chain))


def benchmark_growing(fit_count, steps_per_second=2.0, steps_per_write=20, max_step_count=4500):
    """All fits start at once, and each grows until its stop file appears."""
    os.mkdir("fits")
    os.mkdir("chains")
    paths = [f"fits/{index:04}.h5" for index in range(fit_count)]
    callback_steps = []
    for index in range(fit_count):
        chain, log_prob = draw_chain(max_step_count, seed=1000 + index)
        callback_steps.append(find_callback_step(chain, log_prob))
        np.save(f"chains/{index}.npy", chain.astype(np.float32))

    def read_steps(index, start_step):
        chain = np.load(f"chains/{index}.npy", mmap_mode="r")
        steps = chain[start_step : start_step + steps_per_write].astype(float)
        return steps, -0.5 * np.sum(steps**2, axis=2)

    flags = ["--count", fit_count, *STOP_FILE_FLAGS]
    signalled_steps = {}
    with start_watch_command("--each", "fits/", *flags) as watcher:
        start_time = time.monotonic()
        samples = [(start_time, 0.0)]  # of the time and the watcher's CPU seconds
        for step in range(0, max_step_count, steps_per_write):
            for index, path in enumerate(paths):
                due_seconds = (step + steps_per_write * index / fit_count) / steps_per_second
                if index in signalled_steps:
                    continue
                time.sleep(max(0, start_time + due_seconds - time.monotonic()))
                if os.path.exists(f"{path}.stop"):
                    signalled_steps[index] = step
                elif step == 0:
                    write_emcee(path, *read_steps(index, step))
                else:
                    append_emcee(path, *read_steps(index, step))
            if len(signalled_steps) == fit_count or watcher.poll() is not None:
                break
            samples.append((time.monotonic(), get_cpu_seconds(watcher)))
            peak_megabytes = get_peak_megabytes(watcher)
    times, cpu_seconds = np.array(samples).T
    busy_count = np.searchsorted(times - start_time, np.median(callback_steps) / steps_per_second)
    busy_fraction = cpu_seconds[busy_count - 1] / (times[busy_count - 1] - start_time)
    steps = [signalled_steps.get(index, max_step_count) for index in range(fit_count)]
    excess = np.divide(steps, callback_steps) - 1
    print(
        f"{fit_count} fits at {steps_per_second:g} steps/s: {busy_fraction:.1%} of a core until "
        f"half have converged, {cpu_seconds[-1] / fit_count:.3f} CPU s per fit, "
        f"{peak_megabytes:.0f} MB; {len(signalled_steps)} stopped; steps beyond the callback: "
        f"median {np.median(excess):+.1%}, 99th percentile {np.quantile(excess, 0.99):+.1%}, "
        f"from {excess.min():+.1%} to {excess.max():+.1%}, {np.sum(excess > 0.1)} over 10%; "
        f"one round of the peer takes {time_peer_round(paths):.0f} s"
    )


def benchmark_large(fit_count):
    """The bytes read when a large file grows, among small ones that exceed the memory budget."""
    write_fits(fit_count // 4, 2000)
    write_emcee("fits/large.h5", *draw_chain(300_000))
    with start_watch_command(
        "--each", "fits", "--status", "all.json", *UNREACHABLE_CRITERIA_FLAGS
    ) as watcher:
        wait_for_status(-1, 300_000)
        time.sleep(2)
        start_byte_count = watcher.io_counters().read_chars
        start_size = os.path.getsize("fits/large.h5")
        append_emcee("fits/large.h5", *draw_chain(6000, seed=1))
        write_time = time.time()
        delay = wait_for_status(-1, 306_000) - write_time
        byte_count = watcher.io_counters().read_chars - start_byte_count
    growth = os.path.getsize("fits/large.h5") - start_size
    print(
        f"a file of {start_size / 1e6:.0f} MB gains {growth / 1e6:.1f} MB: "
        f"{byte_count / 1e6:.1f} MB read, reported in {delay:.2f} s; "
        f"the peer takes {time_peer_round(['fits/large.h5']):.1f} s"
    )


def benchmark_check(fit_count):
    """`check --each` on one core and on all cores."""
    paths = write_fits(fit_count, 2000)
    all_cores = os.sched_getaffinity(0)

    def time_check(cores):
        start_time = time.perf_counter()
        subprocess.run(
            [*CHAINWATCH_COMMAND, "check", "--each", "fits"],
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        return time.perf_counter() - start_time

    rounds = [[time_check(cores) for cores in ({min(all_cores)}, all_cores)] for _ in range(3)]
    serial_seconds, parallel_seconds = np.min(rounds, axis=0)
    print(
        f"check --each on {fit_count} files: {parallel_seconds:.1f} s on {len(all_cores)} cores, "
        f"{serial_seconds:.1f} s on one ({serial_seconds / parallel_seconds:.2f}x); the peer takes "
        f"{time_peer_round(paths):.1f} s"
    )


SECTIONS = {
    "latency": lambda fit_count: benchmark_latency(),
    "writer": lambda fit_count: benchmark_writer(),
    "idle": benchmark_idle,
    "large": benchmark_large,
    "check": benchmark_check,
    "growing": benchmark_growing,
}


def main():
    parser = create_parser(__doc__)
    add_section_argument(parser, SECTIONS)
    parser.add_argument(
        "-n", "--fits", type=int, default=1000, help="the number of fits (default: %(default)s)"
    )
    arguments = parser.parse_args()
    disable_log_warnings()
    for name in arguments.sections or SECTIONS:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            SECTIONS[name](arguments.fits)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
