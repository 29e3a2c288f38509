"""Seeded chains whose reports are recorded in ``data/recorded-reports.json``.

After a deliberate change to the statistics, record them again by running
``python -m support.recorded_chains`` in ``tests/``.
"""

import json
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np

import chainwatch
from support.synthetic import (
    generate_ar1_chain,
    generate_metropolis_table,
    write_cobaya,
    write_emcee,
    write_stan,
)

RECORDING_PATH = Path(__file__).parents[1] / "data" / "recorded-reports.json"
RECORDED_KEYS = (
    *("converged", "steps", "criteria", "names", "burn_in", "thin", "window", "rhat", "tau", "ess"),
    *("taus", "median", "low", "high", "waiting_for", "fixed", "periodic", "skipped_walkers"),
    *("skipped_params", "warmed_up", "divergences", "steps_left", "steps_left_is_lower_bound"),
)


def check_emcee_file(shape, tau, seed, modify_chain=None, storage=None, **options):
    chain, log_prob = generate_ar1_chain(shape, tau, seed)
    if modify_chain:
        modify_chain(chain)
    return chainwatch.check(write_emcee("run.h5", chain, log_prob, **storage or {}), **options)


def check_independent_runs(offset):
    chains = [
        generate_ar1_chain((1500 + 500 * seed, 16, 2), 10, seed)[0] + offset * seed
        for seed in range(3)
    ]
    return chainwatch.check(chains)


def check_stan_files(draw_count, tau):
    draws = generate_ar1_chain((draw_count, 4, 3), tau, seed=7)[0]
    paths = [write_stan(f"{index}.csv", draws[:, index], warm_up=50) for index in range(4)]
    return chainwatch.check(paths)


def check_cobaya_files(row_count):
    for seed in range(3):
        write_cobaya(
            f"fit.{seed + 1}.txt", generate_metropolis_table(row_count, seed=seed, start=10.0)
        )
    return chainwatch.check("fit")


def run_monitor_until_converged(shape, tau):
    monitor = chainwatch.Monitor()
    for coords in generate_ar1_chain(shape, tau, seed=11)[0]:
        if monitor(coords):
            break
    return monitor.report()


def freeze_walker(chain):
    chain[500:, 3] = chain[500, 3]


def separate_modes(chain):
    chain[:, ::2, 0] += 20


def add_drift(chain):
    chain[..., 1] += np.linspace(0, 6, len(chain))[:, None]


def add_jump(chain):
    chain[2400:] += 30


def add_transient(chain):
    chain += 50 * np.exp(-np.arange(len(chain)) / 60)[:, None, None]


def add_nan(chain):
    chain[2000, 5, 1] = np.nan


def fix_parameter(chain):
    chain[..., 2] = 0.25


def shift_to_julian_date(chain):
    chain[..., 0] = 2459000.1 + 1e-4 * chain[..., 0]


def wrap_angle(chain):
    chain[..., 0] = 0.3 * chain[..., 0] % (2 * np.pi)


SHAPES_AND_TAUS = [
    ((3, 8, 2), 5),
    ((90, 8, 2), 5),
    ((300, 32, 5), 60),
    ((600, 32, 5), 40),
    ((1023, 16, 3), 10),
    ((1025, 16, 3), 10),
    ((3000, 32, 5), 30),
    ((3000, 4, 1), 5),
    ((20_000, 8, 2), 200),
    ((700, 200, 30), 8),
]
MODIFICATIONS = [freeze_walker, separate_modes, add_drift, add_jump, add_transient, add_nan]
MODIFICATIONS += [fix_parameter, shift_to_julian_date, wrap_angle]
OPTIONS = {
    "skip_walkers": {"modify_chain": freeze_walker, "skip_walkers": [3]},
    "params": {"modify_chain": add_drift, "names": ["a", "b", "c"], "params": ["a", 2]},
    "periodic": {"modify_chain": wrap_angle, "periodic": {"p0": 2 * np.pi}},
    "derived": {"derived": {"product": lambda values: values["p0"] * values["p1"]}},
    "min_burn_in": {"criteria": {"min_burn_in": 1000}},
    "strict_ess": {"criteria": {"ess": 1e5}},
    "float32": {"storage": {"dtype": np.float32}},
    "gzip": {"storage": {"compression": "gzip"}},
}

check_standard_file = partial(check_emcee_file, (3000, 32, 3), 12, 5)
CASES = {
    **{
        f"{shape} tau {tau}": partial(check_emcee_file, shape, tau, seed)
        for seed, (shape, tau) in enumerate(SHAPES_AND_TAUS)
    },
    **{modify.__name__: partial(check_standard_file, modify) for modify in MODIFICATIONS},
    **{name: partial(check_standard_file, **options) for name, options in OPTIONS.items()},
    "runs agree": partial(check_independent_runs, 0),
    "runs disagree": partial(check_independent_runs, 2),
    "stan converged": partial(check_stan_files, 1000, 1.5),
    "stan short": partial(check_stan_files, 200, 6),
    "cobaya converged": partial(check_cobaya_files, 3000),
    "cobaya short": partial(check_cobaya_files, 150),
    "callback narrow": partial(run_monitor_until_converged, (9000, 8, 2), 30),
    "callback wide": partial(run_monitor_until_converged, (9000, 64, 10), 50),
}


def select_values(records, *keys):
    return [[record[key] for key in keys] for record in records]


def select_recorded_fields(report):
    """The numbers and verdicts of a report, without its message text."""
    record = report.as_dict()
    return {key: record[key] for key in RECORDED_KEYS} | {
        "problems": select_values(record["problems"], "kind", "walkers", "parameters"),
        "doubts": select_values(record["doubts"], "kind", "check", "statistic"),
        "requirements": select_values(record["requirements"], "name", "value", "met"),
        "run_burn_ins": [run["burn_in"] for run in record["runs"]],
    }


def record_reports():
    lines = []
    for name, create_report in CASES.items():
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            fields = select_recorded_fields(create_report())
        lines.append(f"{json.dumps(name)}: {json.dumps(fields)}")
    RECORDING_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record_reports()
