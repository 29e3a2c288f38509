"""Score chainwatch's verdict and three other stopping rules on posteriors with known answers.

    python scripts/benchmarks/verdict_accuracy.py --seeds 5        350 runs, in about 20 minutes
    python scripts/benchmarks/verdict_accuracy.py banana funnel    only the matching targets

Each run is sampled once with emcee, and the rules replay it. A stop is wrong if the retained draws
miss the level p of a true quantile by more than 0.15 sqrt(p (1 - p)), or, where the tails are
light, a true standard deviation by more than 20%. On some pathological targets every stop is wrong.
The results are in docs/calibration.md.
"""

import statistics
from collections import Counter

import numpy as np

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
from support.targets.catalog import HEALTHY_TARGETS, PATHOLOGICAL_TARGETS
from support.targets.model_fits import BALL_START_FITS, PRIOR_START_FITS
from support.trials.calibration import CALIBRATION_TARGETS, RULE_NAMES, run_calibration_trial

TARGET_GROUPS = {
    "healthy": HEALTHY_TARGETS | BALL_START_FITS,
    "from the prior": PRIOR_START_FITS,
    "pathological": PATHOLOGICAL_TARGETS,
}
MAX_FORECAST_ERROR = 0.25  # relative

# Below, a run is the result of one trial: a `RuleOutcome` for each rule that replayed it, by name.


def get_outcomes(runs, rule_name="chainwatch"):
    return [run[rule_name] for run in runs if rule_name in run]


def format_stops(outcomes, with_median=False):
    stops = [outcome for outcome in outcomes if outcome.stop_step]
    wrong_stops = [outcome for outcome in stops if outcome.is_wrong]
    text = f"{len(wrong_stops)} / {len(stops)}"
    if with_median and stops:
        text += f" ({statistics.median(outcome.stop_step for outcome in stops):,.0f})"
    return text


def format_problems(runs):
    counts = Counter(kind for outcome in get_outcomes(runs) for kind in outcome.problem_kinds)
    return ", ".join(f"{kind} {count}" for kind, count in sorted(counts.items()))


def format_diagnoses(runs):
    counts = Counter(outcome.is_diagnosed for outcome in get_outcomes(runs))
    scored_count = counts[True] + counts[False]
    return f"{counts[True]} / {scored_count}" if scored_count else ""


def print_stop_table(runs_by_target, runs_by_group):
    print("Wrong stops / stops (median steps)\n")
    print_table_header("Target", *RULE_NAMES, "Problems reported", "Correct diagnoses")
    for target_name, runs in runs_by_target.items():
        cells = [format_stops(get_outcomes(runs, rule), with_median=True) for rule in RULE_NAMES]
        print_table_row(target_name, *cells, format_problems(runs), format_diagnoses(runs))
    for group_name, runs in runs_by_group.items():
        cells = [format_stops(get_outcomes(runs, rule)) for rule in RULE_NAMES]
        print_table_row(f"**All {group_name}**", *cells, "", format_diagnoses(runs))
    print()


def print_give_ups(runs):
    outcomes = [outcome for outcome in get_outcomes(runs) if outcome.give_up_step]
    if not outcomes:
        return
    median_step = statistics.median(outcome.give_up_step for outcome in outcomes)
    converged_outcomes = [outcome for outcome in outcomes if outcome.stop_step]
    print(f"give_up would have ended {len(outcomes)} runs, at a median step of {median_step:,.0f}")
    print(f"Of those, converged later: {len(converged_outcomes)}")


def print_failed_checks(label, runs):
    counts = Counter(check for outcome in get_outcomes(runs) for check in outcome.failed_checks)
    print(f"Consistency checks that failed in {label} after the criteria were met: {dict(counts)}")


def print_healthy_statistics(runs):
    outcomes = get_outcomes(runs)
    if not outcomes:
        return
    tutorial_runs = [run for run in runs if "tutorial" in run and run["tutorial"].stop_step]
    step_ratios = [
        run["tutorial"].stop_step / run["chainwatch"].stop_step
        for run in tutorial_runs
        if run["chainwatch"].stop_step
    ]
    if step_ratios:
        mean_ratio = statistics.geometric_mean(step_ratios)
        print(f"Fewer steps than the tutorial rule, geometric mean: {mean_ratio:.2f}x")
    print(f"Stopped by the tutorial rule only: {len(tutorial_runs) - len(step_ratios)}")
    problem_outcomes = [outcome for outcome in outcomes if outcome.problem_kinds]
    print(f"Healthy runs that reported a problem: {len(problem_outcomes)}")
    forecast_errors = np.abs([outcome.forecast_ratio - 1 for outcome in outcomes])
    accurate_fraction = np.mean(forecast_errors <= MAX_FORECAST_ERROR)
    print(f"Forecasts at half way within {MAX_FORECAST_ERROR:.0%}: {accurate_fraction:.1%}")


def print_results(runs_by_target):
    runs_by_group = {
        group_name: [run for name in targets for run in runs_by_target.get(name, [])]
        for group_name, targets in TARGET_GROUPS.items()
    }
    healthy_runs = runs_by_group["healthy"]
    other_runs = runs_by_group["from the prior"] + runs_by_group["pathological"]
    print_stop_table(runs_by_target, runs_by_group)
    print_give_ups(healthy_runs + other_runs)
    print_failed_checks("healthy runs", healthy_runs)
    print_failed_checks("other runs", other_runs)
    print_healthy_statistics(healthy_runs)


def main():
    parser = create_parser(__doc__)
    add_target_arguments(parser)
    add_seed_arguments(parser, seed_count=4, first_seed=200)
    parser.add_argument(
        "--peer-seeds",
        type=int,
        default=1,
        help="how many of the seeds the other rules replay too (default: %(default)s)",
    )
    arguments = parser.parse_args()
    target_names = select_names(CALIBRATION_TARGETS, arguments.patterns)
    jobs = []
    for seed_index, seed in enumerate(get_seeds(arguments)):
        rule_names = RULE_NAMES if seed_index < arguments.peer_seeds else ("chainwatch",)
        jobs += [(target_name, seed, rule_names) for target_name in target_names]
    runs_by_target = {target_name: [] for target_name in target_names}
    for (target_name, *_), run in run_jobs(
        run_calibration_trial, jobs, arguments.processes
    ).items():
        runs_by_target[target_name].append(run)
    print_results(runs_by_target)


if __name__ == "__main__":
    main()
