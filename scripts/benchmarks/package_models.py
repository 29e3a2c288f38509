"""Posteriors that are built with astronomy packages, none of which chainwatch depends on."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

# The period and the time of conjunction of each planet of K2-24, in days.
K2_24_EPHEMERIDES = {1: (20.885258, 2072.79438), 2: (42.363011, 2082.62516)}


class PackageModel(NamedTuple):
    log_prob: Callable[[np.ndarray], float]  # of one point
    initial_point: np.ndarray
    walker_count: int


def create_k2_24_posterior():
    """Return radvel's posterior of two eccentric planets, on data of Petigura et al. (2016)."""
    import pandas
    import radvel

    parameters = radvel.Parameters(2, basis="per tc secosw sesinw logk")
    for planet, (period, conjunction_time) in K2_24_EPHEMERIDES.items():
        parameters[f"per{planet}"] = radvel.Parameter(period, vary=False)
        parameters[f"tc{planet}"] = radvel.Parameter(conjunction_time, vary=False)
        parameters[f"secosw{planet}"] = radvel.Parameter(0.01)
        parameters[f"sesinw{planet}"] = radvel.Parameter(0.01)
        parameters[f"logk{planet}"] = radvel.Parameter(1.5)
    parameters["dvdt"] = radvel.Parameter(-0.03)
    parameters["curv"] = radvel.Parameter(0.002)
    model = radvel.RVModel(parameters, time_base=2420)
    table = pandas.read_csv(Path(radvel.DATADIR, "epic203771098.csv"))
    likelihood = radvel.likelihood.RVLikelihood(model, *table[["t", "vel", "errvel"]].values.T)
    likelihood.params["gamma"] = radvel.Parameter(-4.0)
    likelihood.params["jit"] = radvel.Parameter(2.0)
    likelihood.vector.dict_to_vector()
    posterior = radvel.posterior.Posterior(likelihood)
    posterior.priors += [
        radvel.prior.EccentricityPrior(2),
        radvel.prior.HardBounds("jit", 0, 15),
        radvel.prior.Gaussian("logk1", np.log(5), 1),
        radvel.prior.Gaussian("logk2", np.log(5), 1),
        radvel.prior.Gaussian("dvdt", 0, 1),
        radvel.prior.Gaussian("curv", 0, 0.1),
    ]
    return posterior


def create_radvel_model():
    posterior = create_k2_24_posterior()
    initial_point = np.array(posterior.get_vary_params())
    return PackageModel(posterior.logprob_array, initial_point, walker_count=40)


def create_celerite_model():
    """Two oscillators and jitter, with wide Gaussian priors on their logarithms."""
    from celerite2 import GaussianProcess
    from celerite2.terms import SHOTerm
    from scipy.optimize import minimize

    rng = np.random.default_rng(42)
    times = np.sort(np.concatenate([rng.uniform(0, 3.8, 57), rng.uniform(5.5, 10, 68)]))
    errors = rng.uniform(0.08, 0.22, len(times))
    signal = 0.2 * (times - 5) + np.sin(3 * times + 0.1 * (times - 5) ** 2)
    observed = signal + errors * rng.standard_normal(len(times))

    def compute_log_prob(point):
        sigma, rho, tau, second_sigma, second_rho, jitter_variance = np.exp(point[1:])
        kernel = SHOTerm(sigma=sigma, rho=rho, tau=tau)
        kernel += SHOTerm(sigma=second_sigma, rho=second_rho, Q=0.25)
        process = GaussianProcess(kernel, mean=point[0])
        process.compute(times, diag=errors**2 + jitter_variance)
        return process.log_likelihood(observed) - 0.5 * np.sum((point / 2) ** 2)

    initial_guess = np.array([0, 0, 0, np.log(10), 0, np.log(5), np.log(0.01)])
    optimum = minimize(lambda point: -compute_log_prob(point), initial_guess, method="L-BFGS-B")
    return PackageModel(compute_log_prob, optimum.x, walker_count=32)


def create_batman_model():
    """A transit's time, radius, distance and impact parameter, and Kipping's limb darkening."""
    import batman

    noise_sd = 5e-4
    times = np.linspace(-0.12, 0.12, 200)
    true_values = np.array([0, 0.1, 10, 0.4, 0.4, 0.3])
    lower_bounds = np.array([-0.05, 0.01, 2, 0, 0, 0])
    upper_bounds = np.array([0.05, 0.3, 30, 1, 1, 1])

    def predict_flux(mid_time, radius, distance, impact, q1, q2):
        transit = batman.TransitParams()
        transit.t0 = mid_time
        transit.per = 3.5
        transit.rp = radius
        transit.a = distance
        transit.ecc = 0
        transit.w = 90
        transit.inc = np.degrees(np.arccos(impact / distance))
        transit.limb_dark = "quadratic"
        transit.u = [2 * np.sqrt(q1) * q2, np.sqrt(q1) * (1 - 2 * q2)]
        return batman.TransitModel(transit, times).light_curve(transit)

    noise = noise_sd * np.random.default_rng(0).standard_normal(len(times))
    observed = predict_flux(*true_values) + noise

    def compute_log_prob(point):
        if not np.all((point > lower_bounds) & (point < upper_bounds)):
            return -np.inf
        return -0.5 * np.sum(((observed - predict_flux(*point)) / noise_sd) ** 2)

    return PackageModel(compute_log_prob, true_values, walker_count=24)


# By the name of the module that each one needs.
PACKAGE_MODEL_FACTORIES = {
    "radvel": create_radvel_model,
    "celerite2": create_celerite_model,
    "batman": create_batman_model,
}
