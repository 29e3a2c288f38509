"""Typical model fits, on simulated data with box priors.

Their posteriors have no closed form. references.json holds the quantiles and standard deviations
of one long run on each, which scripts/benchmarks/generate_references.py repeats.

Each ``simulate_*`` function takes a generator and the true parameter values, simulates a data set,
and returns its log-likelihood: a function of one column (walkers, 1) for each parameter.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from support.targets.distributions import is_in_box
from support.targets.target import Reference, Target, create_ball_initializer

REFERENCES_PATH = Path(__file__).with_name("references.json")
FULL_TURN = 6.283  # radians; the references depend on this rounded upper bound


@dataclass(frozen=True)
class ModelFit:
    """A likelihood within a box prior."""

    log_likelihood: Callable[..., np.ndarray]
    true_values: np.ndarray
    lower_bounds: np.ndarray
    upper_bounds: np.ndarray

    def compute_log_prob(self, coords):
        is_in_prior = is_in_box(coords, self.lower_bounds, self.upper_bounds)
        log_prob = np.full(len(coords), -np.inf)
        log_prob[is_in_prior] = self.log_likelihood(*coords[is_in_prior].T[..., None])
        return log_prob

    def draw_near_truth(self, rng, count):
        width = 1e-4 * (self.upper_bounds - self.lower_bounds)
        return create_ball_initializer(self.true_values, width)(rng, count)

    def draw_from_prior(self, rng, count):
        shape = (20 * count, len(self.true_values))
        candidates = rng.uniform(self.lower_bounds, self.upper_bounds, shape)
        return candidates[np.isfinite(self.compute_log_prob(candidates))][:count]


def compute_normal_log_density(residual, sd):
    return -0.5 * (residual / sd) ** 2 - np.log(sd)


def simulate_gaussian_noise(rng, predict, true_values, noise_sd):
    """Add noise to ``predict(*true_values)``, and return the log-likelihood of the result."""
    noiseless = predict(*true_values)
    observed = noiseless + noise_sd * rng.standard_normal(noiseless.shape)

    def compute_log_likelihood(*columns):
        return compute_normal_log_density(observed - predict(*columns), noise_sd).sum(axis=1)

    return compute_log_likelihood


def simulate_line_with_scatter(rng, true_values):
    abscissas = 10 * rng.random(50)
    errors = 0.1 + 0.5 * rng.random(50)

    def compute_total_sd(slope, intercept, log_scatter):
        return np.hypot(errors, np.exp(log_scatter) * (slope * abscissas + intercept))

    true_slope, true_intercept, _ = true_values
    noise = compute_total_sd(*true_values) * rng.standard_normal(50)
    observed = true_slope * abscissas + true_intercept + noise

    def compute_log_likelihood(slope, intercept, log_scatter):
        residuals = observed - slope * abscissas - intercept
        total_sd = compute_total_sd(slope, intercept, log_scatter)
        return compute_normal_log_density(residuals, total_sd).sum(axis=1)

    return compute_log_likelihood


def simulate_outlier_mixture(rng, true_values):
    inlier_sd = 0.7
    true_slope, true_intercept, _, true_outlier_mean, true_outlier_log_sd = true_values
    abscissas = 10 * rng.random(40)
    observed = true_slope * abscissas + true_intercept + inlier_sd * rng.standard_normal(40)
    observed[:8] = true_outlier_mean + np.exp(true_outlier_log_sd) * rng.standard_normal(8)

    def compute_log_likelihood(slope, intercept, outlier_fraction, outlier_mean, outlier_log_sd):
        inlier = compute_normal_log_density(observed - slope * abscissas - intercept, inlier_sd)
        outlier = compute_normal_log_density(observed - outlier_mean, np.exp(outlier_log_sd))
        mixture = np.logaddexp(
            np.log1p(-outlier_fraction) + inlier, np.log(outlier_fraction) + outlier
        )
        return mixture.sum(axis=1)

    return compute_log_likelihood


def predict_radial_velocity(times, period, amplitude, eccentricity, periastron, phase):
    mean_anomaly = 2 * np.pi * times / period + phase
    eccentric_anomaly = mean_anomaly + eccentricity * np.sin(mean_anomaly)
    for _ in range(3):  # Newton's method on Kepler's equation
        residual = eccentric_anomaly - eccentricity * np.sin(eccentric_anomaly) - mean_anomaly
        eccentric_anomaly -= residual / (1 - eccentricity * np.cos(eccentric_anomaly))
    tangent_ratio = np.sqrt((1 + eccentricity) / (1 - eccentricity))
    true_anomaly = 2 * np.arctan(tangent_ratio * np.tan(eccentric_anomaly / 2))
    return amplitude * (np.cos(true_anomaly + periastron) + eccentricity * np.cos(periastron))


def simulate_eccentric_orbit(rng, true_values):
    times = rng.uniform(-50, 50, 35)

    def predict(period, amplitude, eccentricity, periastron, phase, offset):
        orbit = (period, amplitude, eccentricity, periastron, phase)
        return predict_radial_velocity(times, *orbit) + offset

    return simulate_gaussian_noise(rng, predict, true_values, noise_sd=2.0)


def simulate_near_circular_orbit(rng, true_values):
    """The eccentricity e and the periastron w are sampled as sqrt(e) cos(w) and sqrt(e) sin(w)."""
    times = rng.uniform(-40, 40, 35)

    def predict(period, amplitude, cosine_term, sine_term, longitude, offset):
        eccentricity = cosine_term**2 + sine_term**2
        periastron = np.arctan2(sine_term, cosine_term)
        orbit = (period, amplitude, eccentricity, periastron, longitude - periastron)
        return predict_radial_velocity(times, *orbit) + offset

    return simulate_gaussian_noise(rng, predict, true_values, noise_sd=2.0)


def simulate_transit(rng, true_values):
    times = np.linspace(-0.15, 0.15, 120)

    def predict(mid_time, radius, impact, speed, baseline):
        separation = np.hypot(impact, speed * (times - mid_time))
        limb_darkening = 1 - 0.5 * (1 - np.sqrt(1 - np.minimum(separation, 1) ** 2))
        overlap = np.clip((1 + radius - separation) / (2 * radius), 0, 1)
        return baseline - radius**2 * limb_darkening * overlap

    return simulate_gaussian_noise(rng, predict, true_values, noise_sd=6e-4)


def simulate_dark_energy(rng, true_values):
    """Distance moduli in a flat universe with the equation of state w0 + wa (1 - a)."""
    redshift_step = 0.04
    redshifts = np.linspace(0.04, 1.6, 40)
    scale_factors = 1 / (1 + redshifts - redshift_step / 2)

    def predict(matter_density, w0, wa, offset):
        evolution = scale_factors ** (-3 * (1 + w0 + wa)) * np.exp(-3 * wa * (1 - scale_factors))
        hubble_rate = np.sqrt(matter_density / scale_factors**3 + (1 - matter_density) * evolution)
        comoving_distance = np.cumsum(redshift_step / hubble_rate, axis=-1)
        return 5 * np.log10((1 + redshifts) * comoving_distance) + offset

    return simulate_gaussian_noise(rng, predict, true_values, noise_sd=0.03)


def simulate_two_decays(rng, true_values):
    times = np.linspace(0, 20, 60)

    def predict(fast_amplitude, fast_lifetime, slow_amplitude, slow_lifetime, baseline):
        fast_decay = fast_amplitude * np.exp(-times / fast_lifetime)
        slow_decay = slow_amplitude * np.exp(-times / slow_lifetime)
        return fast_decay + slow_decay + baseline

    return simulate_gaussian_noise(rng, predict, true_values, noise_sd=0.1)


def simulate_spectral_line(rng, true_values):
    wavelengths = np.linspace(6540, 6590, 80)

    def predict(height, centre, width, continuum):
        return continuum + height * np.exp(-0.5 * ((wavelengths - centre) / width) ** 2)

    return simulate_gaussian_noise(rng, predict, true_values, noise_sd=0.4)


def simulate_logistic_regression(rng, true_values):
    predictors = rng.standard_normal((15, 200)) + 0.5 * rng.standard_normal(200)
    is_success = rng.logistic(size=200) < true_values @ predictors
    signed_predictors = predictors * np.where(is_success, -1, 1)

    def compute_log_likelihood(*coefficients):
        return -np.log1p(np.exp(np.hstack(coefficients) @ signed_predictors)).sum(axis=1)

    return compute_log_likelihood


def compute_eight_schools_log_prob(mean, scale, *standardized_effects):
    """The coaching effects of Rubin (1981), in the non-centred form, with their priors."""
    observed = np.array([28, 8, -3, 7, -1, 1, 18, 12])
    errors = np.array([15, 10, 16, 11, 9, 11, 10, 18])
    effects = np.hstack(standardized_effects)
    log_hyperprior = compute_normal_log_density(mean, 5) - np.log1p((scale / 5) ** 2)
    log_likelihood = compute_normal_log_density(observed - mean - scale * effects, errors)
    log_prior = compute_normal_log_density(effects, 1)
    return (log_likelihood + log_prior).sum(axis=1) + log_hyperprior[:, 0]


def create_model_fit(simulate, seed, parameters):
    """``parameters`` holds (true value, lower bound, upper bound) for each parameter."""
    true_values, lower_bounds, upper_bounds = np.array(parameters, dtype=float).T
    log_likelihood = simulate(np.random.default_rng(seed), true_values)
    return ModelFit(log_likelihood, true_values, lower_bounds, upper_bounds)


MODEL_FITS = {
    "line with scatter": create_model_fit(
        simulate_line_with_scatter,
        seed=0,
        parameters=[(-1, -5, 0.5), (4.3, 0, 10), (-0.6, -10, 1)],
    ),
    "outlier mixture": create_model_fit(
        simulate_outlier_mixture,
        seed=1,
        parameters=[(2, -5, 5), (1, -20, 20), (0.2, 0, 1), (10, -20, 40), (2, 0, 5)],
    ),
    "eccentric orbit": create_model_fit(
        simulate_eccentric_orbit,
        seed=2,
        parameters=[
            (17, 14, 21),
            (12, 0, 40),
            (0.4, 0, 0.85),
            (2, 0, FULL_TURN),
            (3, 0, FULL_TURN),
            (1, -20, 20),
        ],
    ),
    "near circular orbit": create_model_fit(
        simulate_near_circular_orbit,
        seed=3,
        parameters=[
            (9, 8, 10),
            (8, 0, 30),
            (0.1, -0.6, 0.6),
            (0.1, -0.6, 0.6),
            (3, 0, FULL_TURN),
            (0, -20, 20),
        ],
    ),
    "transit": create_model_fit(
        simulate_transit,
        seed=4,
        parameters=[(0, -0.1, 0.1), (0.1, 0.01, 0.3), (0.4, 0, 0.95), (16, 5, 40), (1, 0.99, 1.01)],
    ),
    "dark energy": create_model_fit(
        simulate_dark_energy,
        seed=5,
        parameters=[(0.3, 0.01, 0.8), (-1, -3, 0), (0, -4, 2), (0, -1, 1)],
    ),
    "two decays": create_model_fit(
        simulate_two_decays,
        seed=6,
        parameters=[(5, 0, 20), (1, 0.05, 3), (3, 0, 20), (6, 3, 20), (0.2, -2, 2)],
    ),
    "strong line": create_model_fit(
        simulate_spectral_line,
        seed=7,
        parameters=[(5, 0, 20), (6563, 6540, 6590), (1.5, 0.3, 8), (1, -2, 5)],
    ),
    "upper limit": create_model_fit(
        simulate_spectral_line,
        seed=8,
        parameters=[(0.1, 0, 5), (6563, 6558, 6568), (1.5, 0.8, 4), (1, -2, 5)],
    ),
    "eight schools": create_model_fit(
        lambda rng, true_values: compute_eight_schools_log_prob,
        seed=9,
        parameters=[(4, -20, 30), (3, 0, 25), *[(0, -5, 5)] * 8],
    ),
    "logistic regression": create_model_fit(
        simulate_logistic_regression,
        seed=10,
        parameters=[(0.6 * np.cos(2 * index), -5, 5) for index in range(15)],
    ),
}


@cache
def load_reference(fit_name):
    quantiles, sd = json.loads(REFERENCES_PATH.read_text())[fit_name]
    return Reference(np.array(quantiles), np.array(sd))


def create_fit_target(fit_name, draw_initial_state):
    fit = MODEL_FITS[fit_name]
    return Target(
        fit.compute_log_prob,
        walker_count=max(32, 4 * len(fit.true_values)),
        max_steps=60_000 if fit_name == "dark energy" else 25_000,
        draw_initial_state=draw_initial_state,
        has_light_tails=fit_name != "outlier mixture",
        load_reference=partial(load_reference, fit_name),
    )


BALL_START_FITS = {
    f"{name}, ball": create_fit_target(name, fit.draw_near_truth)
    for name, fit in MODEL_FITS.items()
}
PRIOR_START_FITS = {
    f"{name}, prior": create_fit_target(name, fit.draw_from_prior)
    for name, fit in MODEL_FITS.items()
}
