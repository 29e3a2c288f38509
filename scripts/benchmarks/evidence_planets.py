"""Compare `chainwatch.evidence` with nautilus on circular and eccentric orbits of K2-24.

    python scripts/benchmarks/evidence_planets.py --seeds 4

It needs radvel and nautilus. Both methods integrate radvel's own posterior density over the same
box. The results are in docs/evidence.md.
"""

import math
from importlib.util import find_spec

import numpy as np

import chainwatch
from harness import add_seed_arguments, create_parser, get_seeds, run_jobs
from package_models import create_k2_24_posterior
from support.targets.integrals import Integral
from support.targets.target import create_ball_initializer

ECCENTRICITY_BOUNDS = dict.fromkeys(["secosw1", "sesinw1", "secosw2", "sesinw2"], (-1, 1))
CIRCULAR_BOUNDS = {
    "logk1": (-2, 4),
    "logk2": (-2, 4),
    "dvdt": (-0.2, 0.2),
    "curv": (-0.01, 0.015),
    "gamma": (-15, 8),
    "jit": (0, 15),
}
BOUNDS_BY_MODEL = {"circular": CIRCULAR_BOUNDS, "eccentric": CIRCULAR_BOUNDS | ECCENTRICITY_BOUNDS}


def compare_on_model(model_name, seeds):
    """Return a line with chainwatch's estimate for each seed, and nautilus's."""
    import nautilus

    posterior = create_k2_24_posterior()
    bounds_by_name = BOUNDS_BY_MODEL[model_name]
    names = posterior.name_vary_params()
    is_free = np.array([name in bounds_by_name for name in names])
    bounds = [bounds_by_name[name] for name in names if name in bounds_by_name]
    lower_bounds, upper_bounds = np.array(bounds).T
    initial_point = np.array(posterior.get_vary_params())[is_free]

    def compute_log_prob(point):
        if not np.all((lower_bounds < point) & (point < upper_bounds)):
            return -np.inf
        full_point = np.zeros(len(names))  # a circular orbit has 0 for the other parameters
        full_point[is_free] = point
        return posterior.logprob_array(full_point)

    integral = Integral(
        lambda coords: np.array([compute_log_prob(point) for point in coords]),
        create_ball_initializer(initial_point, 1e-5),
        log_z=math.nan,
    )
    prior_bounds = {f"p{index}": interval for index, interval in enumerate(bounds)}
    evidences = [chainwatch.evidence(integral.run_sampler(seed), prior_bounds) for seed in seeds]
    nested_sampler = nautilus.Sampler(
        lambda unit_point: lower_bounds + unit_point * (upper_bounds - lower_bounds),
        compute_log_prob,
        n_dim=len(bounds),
        n_live=1000,
        seed=1,
    )
    nested_sampler.run(n_eff=5000, discard_exploration=True)
    estimates = [f"{evidence.log_z:.3f} +/- {evidence.error:.3f}" for evidence in evidences]
    return f"{model_name}: {', '.join(estimates)}; nautilus {nested_sampler.log_z:.3f}"


def main():
    parser = create_parser(__doc__)
    add_seed_arguments(parser, seed_count=4, first_seed=500)
    seeds = get_seeds(parser.parse_args())
    if not (find_spec("radvel") and find_spec("nautilus")):
        parser.error("install the packages radvel and nautilus-sampler first")
    jobs = [(model_name, seeds) for model_name in BOUNDS_BY_MODEL]
    for line in run_jobs(compare_on_model, jobs, len(jobs)).values():
        print(line)


if __name__ == "__main__":
    main()
