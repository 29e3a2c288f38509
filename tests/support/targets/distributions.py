"""Families of targets. In each factory, ``settings`` are further fields of `Target`."""

from dataclasses import replace
from functools import cache

import emcee
import numpy as np

from support.samplers import compute_gaussian_log_prob
from support.targets.moves import create_cobaya_proposal
from support.targets.target import Target, create_ball_initializer

OUT_OF_PRIOR_WALKER = 5


def restrict_log_prob(is_in_support, log_prob=0.0):
    return np.where(is_in_support, log_prob, -np.inf)


def is_in_box(coords, lower_bounds, upper_bounds):
    return np.all((coords > lower_bounds) & (coords < upper_bounds), axis=1)


def transform_target(target, matrix, shift=0.0):
    """Return the target of ``coords @ matrix + shift``."""
    inverse = np.linalg.inv(matrix)

    def transform_draws(draw):
        if draw is None:
            return None
        return lambda rng, count: draw(rng, count) @ matrix + shift

    return replace(
        target,
        log_prob=lambda coords: target.log_prob((coords - shift) @ inverse),
        draw_exact=transform_draws(target.draw_exact),
        draw_initial_state=transform_draws(target.draw_initial_state),
    )


def create_degeneracy_matrix(parameter_count, axis_scale):
    """Return a matrix that scales the first axis, then rotates it away from every coordinate."""
    random_matrix = np.random.default_rng(0).standard_normal((parameter_count, parameter_count))
    rotation = np.linalg.qr(random_matrix).Q
    return np.diag([axis_scale] + [1.0] * (parameter_count - 1)) @ rotation


def create_gaussian(parameter_count, **settings):
    def draw_exact(rng, count):
        return rng.standard_normal((count, parameter_count))

    return Target(compute_gaussian_log_prob, draw_exact, **settings)


def create_metropolis_gaussian(parameter_count, proposal_scale, **settings):
    """Four independent Metropolis chains on a Gaussian, with no warm-up of their own."""
    return create_gaussian(
        parameter_count,
        walker_count=4,
        draw_initial_state=lambda rng, count: 2 * rng.standard_normal((count, parameter_count)),
        create_move=lambda: emcee.moves.MHMove(create_cobaya_proposal(proposal_scale)),
        monitor_options={"independent": True, "warmed_up": False},
        **settings,
    )


def create_fixed_parameter_gaussian(parameter_count, **settings):
    """A Gaussian whose first parameter is a constant."""

    def draw_exact(rng, count):
        return np.column_stack([np.full(count, 0.1), rng.normal(size=(count, parameter_count - 1))])

    # The stretch move counts the constant as a dimension, which widens the distribution that it
    # samples. Differential evolution has no such factor.
    return Target(
        lambda coords: compute_gaussian_log_prob(coords[:, 1:]),
        draw_exact,
        create_move=emcee.moves.DEMove,
        **settings,
    )


def create_out_of_prior_gaussian(outside_log_prob=-np.inf, **settings):
    """A 4-D Gaussian in a box prior. `OUT_OF_PRIOR_WALKER` starts far outside the box."""
    gaussian = create_gaussian(4, can_converge=False, **settings)

    def compute_log_prob(coords):
        return np.where(is_in_box(coords, -10, 10), gaussian.log_prob(coords), outside_log_prob)

    def draw_initial_state(rng, count):
        coords = gaussian.draw_exact(rng, count)
        coords[OUT_OF_PRIOR_WALKER] += 100.0
        return coords

    return replace(gaussian, log_prob=compute_log_prob, draw_initial_state=draw_initial_state)


def create_banana(curvature, **settings):
    """p0 ~ Normal(0, 1) and p1 ~ Normal(curvature p0^2, 1)."""

    def compute_log_prob(coords):
        first, second = coords.T
        return -0.5 * (first**2 + (second - curvature * first**2) ** 2)

    def draw_exact(rng, count):
        first, residual = rng.standard_normal((2, count))
        return np.column_stack([first, residual + curvature * first**2])

    return Target(compute_log_prob, draw_exact, **settings)


def create_rosenbrock(parameter_count=3, **settings):
    """p0 ~ Normal(1, 1), and each later parameter ~ Normal(the previous one squared, 0.3)."""
    ridge_sd = 0.3

    def compute_log_prob(coords):
        residuals = (coords[:, 1:] - coords[:, :-1] ** 2) / ridge_sd
        return -0.5 * ((coords[:, 0] - 1) ** 2 + np.sum(residuals**2, axis=1))

    def draw_exact(rng, count):
        columns = [rng.normal(1, 1, count)]
        for _ in range(parameter_count - 1):
            columns.append(rng.normal(columns[-1] ** 2, ridge_sd))
        return np.column_stack(columns)

    return Target(compute_log_prob, draw_exact, has_light_tails=False, **settings)


def create_bounded(parameter_count, **settings):
    """p0 is exponential, so its density peaks at its lower bound. The others are Gaussian."""

    def compute_log_prob(coords):
        log_prob = -coords[:, 0] + compute_gaussian_log_prob(coords[:, 1:])
        return restrict_log_prob(coords[:, 0] > 0, log_prob)

    def draw_exact(rng, count):
        first = rng.exponential(size=count)
        return np.column_stack([first, rng.normal(size=(count, parameter_count - 1))])

    return Target(compute_log_prob, draw_exact, **settings)


def create_student_t(parameter_count, degrees_of_freedom, **settings):
    def compute_log_prob(coords):
        exponent = -0.5 * (degrees_of_freedom + parameter_count)
        return exponent * np.log1p(np.sum(coords**2, axis=1) / degrees_of_freedom)

    def draw_exact(rng, count):
        gaussian_draws = rng.normal(size=(count, parameter_count))
        chi_squared = rng.chisquare(degrees_of_freedom, (count, 1))
        return gaussian_draws / np.sqrt(chi_squared / degrees_of_freedom)

    return Target(compute_log_prob, draw_exact, has_light_tails=False, **settings)


def create_log_gamma(parameter_count, **settings):
    """Each parameter is the logarithm of an exponential variable, and so is skewed."""
    return Target(
        lambda coords: np.sum(coords - np.exp(coords), axis=1),
        lambda rng, count: np.log(rng.exponential(size=(count, parameter_count))),
        **settings,
    )


def create_funnel(parameter_count, sigma, power=0.5, **settings):
    """p0 ~ Normal(0, sigma), and the others ~ Normal(0, exp(power p0))."""

    def compute_log_prob(coords):
        log_scale = coords[:, 0]
        chi_squared = np.sum(coords[:, 1:] ** 2, axis=1) * np.exp(-2 * power * log_scale)
        log_normalization = (parameter_count - 1) * power * log_scale
        return -0.5 * ((log_scale / sigma) ** 2 + chi_squared) - log_normalization

    def draw_exact(rng, count):
        log_scale = sigma * rng.standard_normal((count, 1))
        others = np.exp(power * log_scale) * rng.standard_normal((count, parameter_count - 1))
        return np.hstack([log_scale, others])

    return Target(compute_log_prob, draw_exact, has_light_tails=False, **settings)


def create_ridge():
    """Only p0 + p1 is constrained, so a narrow ridge runs from one bound to the other."""

    def compute_log_prob(coords):
        return restrict_log_prob(np.abs(coords[:, 0]) < 1, compute_gaussian_log_prob(coords[:, 1:]))

    def draw_exact(rng, count):
        return np.column_stack([rng.uniform(-1, 1, count), rng.normal(size=(count, 2))])

    matrix = np.array([[1, -1, 0], [0, 0.03, 0], [0, 0, 1]])
    return transform_target(Target(compute_log_prob, draw_exact), matrix)


def create_ordered_uniform():
    """Uniform on 0 < p0 < p1 < p2 < 1."""

    def compute_log_prob(coords):
        return restrict_log_prob(np.all(np.diff(coords, prepend=0, append=1) > 0, axis=1))

    return Target(compute_log_prob, lambda rng, count: np.sort(rng.random((count, 3))))


def create_wrapped_angle(**settings):
    """p0 is an angle of 0 +/- 0.2 that is sampled on [0, 2 pi). p1 and p2 are Gaussian."""
    concentration = 25

    def compute_log_prob(coords):
        angle = coords[:, 0]
        log_prob = concentration * np.cos(angle) + compute_gaussian_log_prob(coords[:, 1:])
        return restrict_log_prob((angle >= 0) & (angle < 2 * np.pi), log_prob)

    def draw_exact(rng, count):
        angle = rng.vonmises(0, concentration, count)
        return np.column_stack([angle, rng.normal(size=(count, 2))])

    def draw_initial_state(rng, count):
        coords = draw_exact(rng, count)
        coords[:, 0] %= 2 * np.pi
        return coords

    return Target(compute_log_prob, draw_exact, draw_initial_state=draw_initial_state, **settings)


def create_unbounded_angle(**settings):
    """p0 is an angle without bounds, so the posterior is improper. p1 and p2 are Gaussian."""
    gaussian = create_gaussian(3, can_converge=False, **settings)
    return replace(
        gaussian,
        log_prob=lambda coords: 2 * np.cos(coords[:, 0]) + gaussian.log_prob(coords[:, 1:]),
        draw_initial_state=create_ball_initializer(np.zeros(3), 1.0),
    )


def create_two_planets(**settings):
    """Two sine waves. The second is too weak to constrain its phase, p5, which has no bounds."""
    noise_sd = 2
    rng = np.random.default_rng(0)
    times = rng.uniform(-50, 50, 40)
    true_values = np.array([8, 11, 1, 0.5, 4, 2])
    lower_bounds = np.array([0, 9, -3, 0, 3.9, -np.inf])
    upper_bounds = np.array([30, 13, 3, 5, 4.1, np.inf])

    def predict_velocity(coords):
        planets = coords.T.reshape(2, 3, -1, 1)
        return sum(
            amplitude * np.sin(2 * np.pi * times / period + phase)
            for amplitude, period, phase in planets
        )

    observed = predict_velocity(true_values[None]) + noise_sd * rng.standard_normal(len(times))

    def compute_log_prob(coords):
        log_prob = compute_gaussian_log_prob(predict_velocity(coords) - observed) / noise_sd**2
        return restrict_log_prob(is_in_box(coords, lower_bounds, upper_bounds), log_prob)

    return Target(
        compute_log_prob,
        draw_initial_state=create_ball_initializer(true_values, 1e-3),
        can_converge=False,
        **settings,
    )


def create_two_modes(parameter_count, distance, weight, second_mode_walkers, width=1.0, **settings):
    """A unit Gaussian, and a second mode of ``weight`` and ``width`` at ``distance`` along p0.

    ``second_mode_walkers``, a list of indices or a slice, start in the second mode.
    """
    centre = distance * np.eye(parameter_count)[0]

    def compute_log_prob(coords):
        first_mode = np.log1p(-weight) + compute_gaussian_log_prob(coords)
        second_peak = np.log(weight / width**parameter_count)
        second_mode = second_peak + compute_gaussian_log_prob((coords - centre) / width)
        return np.logaddexp(first_mode, second_mode)

    def draw_in_modes(rng, is_in_second_mode):
        coords = rng.standard_normal((len(is_in_second_mode), parameter_count))
        return np.where(is_in_second_mode[:, None], centre + width * coords, coords)

    def draw_exact(rng, count):
        return draw_in_modes(rng, rng.random(count) < weight)

    def draw_initial_state(rng, count):
        is_in_second_mode = np.zeros(count, dtype=bool)
        is_in_second_mode[second_mode_walkers] = True
        return draw_in_modes(rng, is_in_second_mode)

    settings = {"draw_initial_state": draw_initial_state} | settings
    return Target(compute_log_prob, draw_exact, **settings)


def create_label_switching_mixture(**settings):
    """Two components, each with a location and a width. Every fourth walker has them swapped."""
    centres = np.array([[0, 10, 30, 20], [30, 20, 0, 10]])

    def compute_log_prob(coords):
        return np.logaddexp(*(compute_gaussian_log_prob(coords - centre) for centre in centres))

    def draw_exact(rng, count):
        return centres[rng.integers(2, size=count)] + rng.standard_normal((count, 4))

    def draw_initial_state(rng, count):
        mode_indices = np.where(np.arange(count) % 4 == 0, 1, 0)
        return centres[mode_indices] + rng.standard_normal((count, 4))

    return Target(compute_log_prob, draw_exact, draw_initial_state=draw_initial_state, **settings)


def create_twin_peaks():
    """Two equal, narrow modes in ten dimensions. The walkers start uniformly over the prior."""
    centres = [-3, 3]
    width = 0.05

    def compute_log_prob(coords):
        modes = (compute_gaussian_log_prob((coords - centre) / width) for centre in centres)
        return restrict_log_prob(is_in_box(coords, -10, 10), np.logaddexp(*modes))

    def draw_exact(rng, count):
        return rng.choice(centres, (count, 1)) + width * rng.standard_normal((count, 10))

    return Target(
        compute_log_prob,
        draw_exact,
        walker_count=40,
        draw_initial_state=lambda rng, count: rng.uniform(-10, 10, (count, 10)),
    )


def create_faint_line(signal_to_noise=4.5):
    """A spectral line's log-amplitude, centre and width, and the continuum.

    The walkers start at the line, but much of the mass lies on the plateau where the amplitude is
    negligible. The exact draws come from a grid over the line's three parameters.
    """
    wavelengths = np.arange(100.0)
    lower_bounds = np.array([-5, 0, 0.5, -5])
    upper_bounds = np.array([1, 100, 5, 5])
    true_amplitude = signal_to_noise / np.sqrt(2 * np.sqrt(np.pi))
    true_values = np.array([np.log10(true_amplitude), 50, 2, 0])

    def predict_line(coords):
        log_amplitude, centre, width = coords.T[:3, :, None]
        return 10**log_amplitude * np.exp(-0.5 * ((wavelengths - centre) / width) ** 2)

    observed = predict_line(true_values[None])[0]

    def compute_log_prob(coords):
        log_prob = compute_gaussian_log_prob(observed - predict_line(coords) - coords[:, 3:])
        return restrict_log_prob(is_in_box(coords, lower_bounds, upper_bounds), log_prob)

    grid_shape = np.array([120, 200, 12])
    cell_size = (upper_bounds - lower_bounds)[:3] / grid_shape

    @cache
    def compute_grid():
        cell_indices = np.indices(grid_shape).reshape(3, -1).T
        cell_centres = lower_bounds[:3] + cell_size * (cell_indices + 0.5)
        residuals = observed - predict_line(cell_centres)
        cell_masses = np.exp(-0.5 * len(observed) * residuals.var(axis=1))
        return cell_centres, cell_masses / cell_masses.sum()

    def draw_exact(rng, count):
        cell_centres, cell_probabilities = compute_grid()
        line_coords = rng.choice(cell_centres, count, p=cell_probabilities)
        line_coords += cell_size * rng.uniform(-0.5, 0.5, (count, 3))
        mean_residuals = (observed - predict_line(line_coords)).mean(axis=1)
        continuum = rng.normal(mean_residuals, len(observed) ** -0.5)
        return np.column_stack([line_coords, continuum])

    return Target(
        compute_log_prob,
        draw_exact,
        draw_initial_state=create_ball_initializer(true_values, 1e-3),
        has_light_tails=False,
    )
