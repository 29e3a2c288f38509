"""Count the model evaluations to an accurate result, on posteriordb and on astronomy packages.

    python scripts/benchmarks/model_calls.py --seeds 3 --first-seed 900
    python scripts/benchmarks/model_calls.py --peers garch11

posteriordb is read from the directory that CHAINWATCH_TEST_DATA names. nautilus, radvel, celerite2
and batman are used only if they are installed. The results are in docs/steering.md.
"""

import math
import statistics
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from harness import (
    add_seed_arguments,
    add_target_arguments,
    create_parser,
    get_seeds,
    run_jobs,
    select_names,
)
from package_models import PACKAGE_MODEL_FACTORIES
from support.targets.posteriordb import load_posteriors
from support.targets.target import MAX_QUANTILE_ERROR, QUANTILE_LEVELS, compute_quantile_error
from support.trials.model_calls import (
    CallCountOutcome,
    compute_posteriordb_error,
    count_calls_to_convergence,
    run_posteriordb_trial,
)

NAUTILUS_LIVE_POINT_COUNTS = (200, 500)
NAUTILUS_MAX_PARAMETERS = 8


class Method(NamedTuple):
    sampler: str  # "steered", "stretch" or "nautilus"
    setting: str | int  # emcee's start, "ball" or "dispersed", or nautilus's live points

    def __str__(self):
        return f"{self.sampler} {self.setting}"


# On a package's model, which has no reference of its own, this run serves as one.
STRETCH_METHOD = Method("stretch", "ball")


def run_package_trial(package_name, seed, steer):
    model = PACKAGE_MODEL_FACTORIES[package_name]()
    shape = (model.walker_count, len(model.initial_point))
    initial_state = model.initial_point + 1e-5 * np.random.default_rng(seed).standard_normal(shape)
    return count_calls_to_convergence(model.log_prob, initial_state, seed, steer, vectorize=False)


def run_nautilus_trial(posterior_name, live_point_count, seed):
    import nautilus

    posterior = load_posteriors()[posterior_name]
    lower_bounds, upper_bounds = posterior.box
    sampler = nautilus.Sampler(
        lambda unit_coords: lower_bounds + unit_coords * (upper_bounds - lower_bounds),
        posterior.log_prob,
        n_dim=posterior.ndim,
        n_live=live_point_count,
        vectorized=True,
        seed=seed,
    )
    sampler.run(n_eff=1000)
    draws, *_ = sampler.posterior(equal_weight=True, equal_weight_boost=10)
    return CallCountOutcome(sampler.n_like, draws)


def run_trial(target_name, method, seed):
    steer = method.sampler == "steered"
    with np.errstate(all="ignore"):
        if method.sampler == "nautilus":
            return run_nautilus_trial(target_name, method.setting, seed)
        if target_name in PACKAGE_MODEL_FACTORIES:
            return run_package_trial(target_name, seed, steer)
        return run_posteriordb_trial(target_name, method.setting, seed, steer)


def get_seeds_by_method(target_name, seeds, with_peers):
    posterior = load_posteriors().get(target_name)
    seeds_by_method = {STRETCH_METHOD: seeds[:1]} if with_peers else {}
    seeds_by_method[Method("steered", "ball")] = seeds
    if posterior is None:
        return seeds_by_method
    seeds_by_method[Method("steered", "dispersed")] = seeds
    if with_peers and find_spec("nautilus") and posterior.ndim <= NAUTILUS_MAX_PARAMETERS:
        for live_point_count in NAUTILUS_LIVE_POINT_COUNTS:
            seeds_by_method[Method("nautilus", live_point_count)] = seeds[:1]
    return seeds_by_method


def compute_error(target_name, draws, reference_draws):
    """Return the error on the scale of `MAX_QUANTILE_ERROR`, or NaN without a reference."""
    if target_name in load_posteriors():
        return compute_posteriordb_error(target_name, draws)
    if reference_draws is None:
        return math.nan
    return compute_quantile_error(draws, np.quantile(reference_draws, QUANTILE_LEVELS, axis=0))


def print_target_rows(target_name, outcomes_by_method):
    reference_draws = None
    if STRETCH_METHOD in outcomes_by_method:
        reference_draws = outcomes_by_method[STRETCH_METHOD][0].draws
    for method, outcomes in outcomes_by_method.items():
        mean_call_count = statistics.geometric_mean(outcome.call_count for outcome in outcomes)
        errors = [
            compute_error(target_name, outcome.draws, reference_draws)
            for outcome in outcomes
            if outcome.draws is not None
        ]
        print(
            f"{target_name:15} {method!s:18} {mean_call_count:9,.0f} "
            f"{len(errors)}/{len(outcomes)} {max(errors, default=math.nan):.3f}"
        )


def main():
    parser = create_parser(__doc__)
    add_target_arguments(parser)
    add_seed_arguments(parser, seed_count=3, first_seed=900)
    parser.add_argument(
        "--peers",
        action="store_true",
        help="add one seed of the stretch move, and of nautilus in the box of the dispersed start",
    )
    arguments = parser.parse_args()
    available_names = [*load_posteriors(), *filter(find_spec, PACKAGE_MODEL_FACTORIES)]
    if not available_names:
        parser.error("no target: set CHAINWATCH_TEST_DATA, or install radvel, celerite2 or batman")
    jobs = []
    for name in select_names(available_names, arguments.patterns):
        seeds_by_method = get_seeds_by_method(name, get_seeds(arguments), arguments.peers)
        jobs += [
            (name, method, seed) for method, seeds in seeds_by_method.items() for seed in seeds
        ]
    outcomes_by_target = {}
    for (name, method, _), outcome in run_jobs(run_trial, jobs, arguments.processes).items():
        outcomes_by_target.setdefault(name, {}).setdefault(method, []).append(outcome)
    print(
        "Calls as a geometric mean, runs that stopped, and the largest error "
        f"(wrong: over {MAX_QUANTILE_ERROR})"
    )
    for name, outcomes_by_method in outcomes_by_target.items():
        print_target_rows(name, outcomes_by_method)


if __name__ == "__main__":
    main()
