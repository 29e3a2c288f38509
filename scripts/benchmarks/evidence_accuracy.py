"""Score `chainwatch.evidence`, and its error estimate, on integrals with known values.

    python scripts/benchmarks/evidence_accuracy.py --seeds 4 --first-seed 500
    python scripts/benchmarks/evidence_accuracy.py simplex    only the matching targets

Each seed is an emcee run to its default stop. The first seed uses the stretch move where that can
converge, and the others are steered. posteriordb is read from the directory that
CHAINWATCH_TEST_DATA names. The results are in docs/evidence.md.
"""

from typing import NamedTuple

import numpy as np

import chainwatch
from harness import (
    add_seed_arguments,
    add_target_arguments,
    create_parser,
    get_seeds,
    run_jobs,
    select_names,
)
from support.targets.integrals import EXACT_INTEGRALS
from support.targets.posteriordb import load_posterior_integrals

# The prefixes of the targets on which the stretch move cannot converge.
ALWAYS_STEERED_PREFIXES = ("two modes", "narrow angle")
TOLERANCE = 0.1  # in ln Z


class Estimate(NamedTuple):
    actual_error: float  # in ln Z
    reported_error: float


def load_integrals():
    return EXACT_INTEGRALS | load_posterior_integrals()


def sample_integral(name, seed, steer):
    steer = steer or name.startswith(ALWAYS_STEERED_PREFIXES)
    return load_integrals()[name].run_sampler(seed, steer)


def estimate_evidence(name, seed, steer):
    evidence = chainwatch.evidence(sample_integral(name, seed, steer), normalised=True)
    return Estimate(evidence.log_z - load_integrals()[name].log_z, evidence.error)


def print_scores(label, estimates):
    actual_errors = np.abs([estimate.actual_error for estimate in estimates])
    reported_errors = np.array([estimate.reported_error for estimate in estimates])
    print(
        f"{label:20} rms error {np.sqrt(np.mean(actual_errors**2)):.3f}, "
        f"largest {actual_errors.max():.3f}, reported {np.median(reported_errors):.3f}; "
        f"of {len(estimates)}, {np.count_nonzero(actual_errors < TOLERANCE)} within {TOLERANCE} "
        f"and {np.count_nonzero(actual_errors < 2 * reported_errors)} within two reported errors"
    )


def main():
    parser = create_parser(__doc__)
    add_target_arguments(parser)
    add_seed_arguments(parser, seed_count=4, first_seed=500)
    arguments = parser.parse_args()
    names = select_names(load_integrals(), arguments.patterns)
    steer_by_seed = {seed: seed != arguments.first_seed for seed in get_seeds(arguments)}
    jobs = [(name, seed, steer) for name in names for seed, steer in steer_by_seed.items()]
    estimates = run_jobs(estimate_evidence, jobs, arguments.processes)
    for name in names:
        print_scores(name, [estimates[name, seed, steer] for seed, steer in steer_by_seed.items()])
    print_scores("all", list(estimates.values()))


if __name__ == "__main__":
    main()
