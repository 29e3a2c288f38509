"""Score steering against other moves, in model evaluations until chainwatch stops the run.

    python scripts/benchmarks/steering_efficiency.py --seeds 8 --peer-seeds 1
    python scripts/benchmarks/steering_efficiency.py funnel    only the matching targets

`DIMEMove` runs only if the package dime_sampler is installed. The results are in docs/steering.md.
"""

import statistics
from collections import Counter
from importlib.util import find_spec
from typing import NamedTuple

from harness import (
    add_seed_arguments,
    add_target_arguments,
    create_parser,
    get_seeds,
    print_table_header,
    print_table_row,
    run_jobs,
    select_names,
)
from support.targets.catalog import (
    HARD_TO_STEER_TARGETS,
    HEALTHY_TARGETS,
    HIGH_DIMENSIONAL_TARGETS,
    REPAIRABLE_TARGETS,
    UNVISITED_MODE_TARGETS,
)
from support.targets.model_fits import BALL_START_FITS, PRIOR_START_FITS
from support.trials.steering import STEERING_TARGETS, run_steering_trial

TARGET_GROUPS = {
    "fits, ball": BALL_START_FITS,
    "fits, prior": PRIOR_START_FITS,
    **{name: [name] for name in HIGH_DIMENSIONAL_TARGETS},
    "healthy": HEALTHY_TARGETS,
    "pathological": REPAIRABLE_TARGETS | HARD_TO_STEER_TARGETS,
    **{name: [name] for name in UNVISITED_MODE_TARGETS},
}


class Job(NamedTuple):
    target_name: str
    seed: int
    move_name: str


def get_targets_by_move():
    """Return the targets on which each move runs."""
    compared_targets = BALL_START_FITS | PRIOR_START_FITS | HIGH_DIMENSIONAL_TARGETS
    targets_by_move = {
        "steered": STEERING_TARGETS,
        "stretch": compared_targets,
        "DEMove": compared_targets,
        "DIMEMove": compared_targets,
        "zeus": BALL_START_FITS,
    }
    if not find_spec("dime_sampler"):
        del targets_by_move["DIMEMove"]
    return targets_by_move


def create_jobs(target_names, seeds, peer_seeds):
    jobs = []
    for move_name, targets in get_targets_by_move().items():
        for seed in seeds if move_name == "steered" else peer_seeds:
            jobs += [Job(name, seed, move_name) for name in target_names if name in targets]
    return jobs


def format_cell(outcomes, target_names, move_name):
    jobs = [
        job for job in outcomes if job.target_name in target_names and job.move_name == move_name
    ]
    if not jobs:
        return ""
    wrong_jobs = [job for job in jobs if outcomes[job].is_wrong]
    converged_jobs = [job for job in jobs if outcomes[job].converged]
    text = f"{len(wrong_jobs)} / {len(converged_jobs)} / {len(jobs)}"
    call_ratios = []
    for job in jobs:
        if stretch_outcome := outcomes.get(job._replace(move_name="stretch")):
            call_ratios.append(stretch_outcome.call_count / outcomes[job].call_count)
    if call_ratios:
        text += f" ({statistics.geometric_mean(call_ratios):.1f}x)"
    return text


def print_move_table(outcomes):
    move_names = list(get_targets_by_move())
    print("Wrong / stopped / runs (the stretch move's calls over these, as a geometric mean)\n")
    print_table_header("Targets", *move_names)
    for group_name, target_names in TARGET_GROUPS.items():
        cells = [format_cell(outcomes, target_names, move_name) for move_name in move_names]
        print_table_row(group_name, *cells)
    print()


def print_steered_statistics(outcomes):
    call_counts_by_target = {}
    wrong_counts = Counter()
    unconverged_counts = Counter()
    squared_errors = []
    for job, outcome in outcomes.items():
        if job.move_name != "steered":
            continue
        call_counts_by_target.setdefault(job.target_name, []).append(outcome.call_count)
        squared_errors += outcome.squared_errors
        if outcome.is_wrong:
            wrong_counts[job.target_name] += 1
        if not outcome.converged:
            unconverged_counts[job.target_name] += 1
    for name, call_counts in call_counts_by_target.items():
        calls_per_walker = statistics.median(call_counts) / STEERING_TARGETS[name].walker_count
        print(f"{name}: {calls_per_walker:,.0f} calls per walker")
    print("\nWrong stops:", dict(wrong_counts))
    print("No stop:", dict(unconverged_counts))
    if squared_errors:
        ess_ratio = statistics.fmean(squared_errors)
        print(f"Reported ESS over the true ESS: {ess_ratio:.2f}, from {len(squared_errors)} means")


def main():
    parser = create_parser(__doc__)
    add_target_arguments(parser)
    add_seed_arguments(parser, seed_count=4, first_seed=200)
    parser.add_argument(
        "--peer-seeds",
        type=int,
        default=1,
        help="how many of the seeds the other moves run too (default: %(default)s)",
    )
    arguments = parser.parse_args()
    seeds = get_seeds(arguments)
    target_names = select_names(STEERING_TARGETS, arguments.patterns)
    jobs = create_jobs(target_names, seeds, seeds[: arguments.peer_seeds])
    outcomes = run_jobs(run_steering_trial, jobs, arguments.processes)
    print_move_table(outcomes)
    print_steered_statistics(outcomes)


if __name__ == "__main__":
    main()
