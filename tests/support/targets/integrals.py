"""Unnormalized densities whose integrals are known exactly, to score `chainwatch.evidence`."""

import math
from dataclasses import dataclass, field

import emcee
import numpy as np

import chainwatch
from support.samplers import compute_gaussian_log_prob
from support.targets.distributions import is_in_box, restrict_log_prob
from support.targets.target import (
    DrawFunction,
    LogProbFunction,
    create_ball_initializer,
    seed_sampler,
)

LOG_TWO_PI = math.log(2 * math.pi)
MAX_STEPS = 40_000


@dataclass(frozen=True)
class Integral:
    """A density, where its walkers start, and the natural logarithm of its integral."""

    log_prob: LogProbFunction
    draw_initial_state: DrawFunction
    log_z: float
    run_options: dict = field(default_factory=dict)  # for `chainwatch.run`

    def run_sampler(self, seed, steer=True, **options):
        """Run emcee to its default stop, and return the sampler."""
        rng = np.random.default_rng(seed)
        parameter_count = self.draw_initial_state(rng, 1).shape[1]
        initial_state = self.draw_initial_state(rng, max(32, 4 * parameter_count))
        sampler = emcee.EnsembleSampler(*initial_state.shape, self.log_prob, vectorize=True)
        seed_sampler(sampler, seed)
        options = self.run_options | options
        with np.errstate(all="ignore"):
            chainwatch.run(sampler, initial_state, MAX_STEPS, steer=steer, quiet=True, **options)
        return sampler


def _create_initializer(centre):
    return create_ball_initializer(centre, width=1e-3)


def _compute_gaussian_log_z(parameter_count):
    return parameter_count * LOG_TWO_PI / 2


def _create_gaussian(parameter_count):
    """A correlated Gaussian, with scales from 1e-4 to 1e4."""
    matrix = np.random.default_rng(0).standard_normal((parameter_count, parameter_count))
    matrix += 3 * np.eye(parameter_count)
    matrix *= np.geomspace(1e-4, 1e4, parameter_count)
    inverse = np.linalg.inv(matrix)
    return Integral(
        lambda coords: compute_gaussian_log_prob(coords @ inverse),
        lambda rng, count: 1e-2 * rng.standard_normal((count, parameter_count)) @ matrix,
        _compute_gaussian_log_z(parameter_count) + np.linalg.slogdet(matrix).logabsdet,
    )


def _create_ordered_gaussian(ordered_count, unordered_count=0):
    """A unit Gaussian whose first ``ordered_count`` parameters must increase."""
    parameter_count = ordered_count + unordered_count

    def compute_log_prob(coords):
        is_ordered = np.all(np.diff(coords[:, :ordered_count]) > 0, axis=1)
        return restrict_log_prob(is_ordered, compute_gaussian_log_prob(coords))

    initializer = _create_initializer(np.linspace(-1, 1, parameter_count))
    log_z = _compute_gaussian_log_z(parameter_count) - math.lgamma(ordered_count + 1)
    return Integral(compute_log_prob, initializer, log_z)


def _create_dirichlet(*concentrations):
    def compute_log_prob(coords):
        fractions = np.column_stack([coords, 1 - coords.sum(axis=1)])
        log_prob = np.log(np.abs(fractions)) @ np.subtract(concentrations, 1)
        return restrict_log_prob(np.all(fractions > 0, axis=1), log_prob)

    mean = np.divide(concentrations[:-1], sum(concentrations))
    log_z = sum(map(math.lgamma, concentrations)) - math.lgamma(sum(concentrations))
    return Integral(compute_log_prob, _create_initializer(mean), log_z)


def _create_banana(parameter_count, curvature):
    def compute_log_prob(coords):
        residual = coords[:, 1] - curvature * coords[:, 0] ** 2
        return compute_gaussian_log_prob(np.column_stack([coords[:, 0], residual, coords[:, 2:]]))

    initializer = _create_initializer(np.zeros(parameter_count))
    return Integral(compute_log_prob, initializer, _compute_gaussian_log_z(parameter_count))


def _create_two_modes(parameter_count):
    """Modes at -3 and +3, with the weights 0.7 and 0.3. The second is a third as wide."""

    def compute_log_prob(coords):
        first_mode = np.log(0.7) + compute_gaussian_log_prob(coords + 3)
        second_mode = np.log(0.3 * 3**parameter_count) + compute_gaussian_log_prob(3 * coords - 9)
        return np.logaddexp(first_mode, second_mode)

    def draw_initial_state(rng, count):
        centres = np.where(np.arange(count) % 2 == 0, 3, -3)
        return 0.3 * rng.standard_normal((count, parameter_count)) + centres[:, None]

    return Integral(compute_log_prob, draw_initial_state, _compute_gaussian_log_z(parameter_count))


def _create_student_t(parameter_count, degrees_of_freedom=3):
    exponent = (degrees_of_freedom + parameter_count) / 2

    def compute_log_prob(coords):
        return -exponent * np.log1p(np.sum(coords**2, axis=1) / degrees_of_freedom)

    log_z = math.lgamma(degrees_of_freedom / 2) - math.lgamma(exponent)
    log_z += parameter_count / 2 * np.log(degrees_of_freedom * np.pi)
    return Integral(compute_log_prob, _create_initializer(np.zeros(parameter_count)), log_z)


def _create_angle(concentration):
    """A von Mises density on [0, 2 pi) that peaks at 0, and one Gaussian parameter."""

    def compute_log_prob(coords):
        angle = coords[:, 0]
        log_prob = concentration * np.cos(angle) + compute_gaussian_log_prob(coords[:, 1:])
        return restrict_log_prob((angle >= 0) & (angle < 2 * np.pi), log_prob)

    log_z = 1.5 * LOG_TWO_PI + np.log(np.i0(concentration))
    run_options = {"periodic": {"p0": 2 * np.pi}}
    return Integral(compute_log_prob, _create_initializer([0.1, 0]), log_z, run_options)


def _create_ring(inner_radius):
    """Uniform between ``inner_radius`` and the unit circle."""

    def compute_log_prob(coords):
        radius = np.hypot(*coords.T)
        return restrict_log_prob((radius >= inner_radius) & (radius < 1))

    initializer = _create_initializer([(1 + inner_radius) / 2, 0])
    return Integral(compute_log_prob, initializer, np.log(np.pi * (1 - inner_radius**2)))


def _create_funnel(parameter_count, sigma=0.7):
    """p0 ~ Normal(0, sigma), and the others ~ Normal(0, exp(p0))."""

    def compute_log_prob(coords):
        log_scale = coords[:, :1]
        log_prob = compute_gaussian_log_prob(log_scale / sigma)
        log_prob += compute_gaussian_log_prob(coords[:, 1:] / np.exp(log_scale))
        return log_prob - (parameter_count - 1) * coords[:, 0]

    log_z = _compute_gaussian_log_z(parameter_count) + np.log(sigma)
    return Integral(compute_log_prob, _create_initializer(np.zeros(parameter_count)), log_z)


def _create_box(parameter_count):
    return Integral(
        lambda coords: restrict_log_prob(is_in_box(coords, -1, 1)),
        _create_initializer(np.zeros(parameter_count)),
        parameter_count * np.log(2),
    )


def _create_half_space(parameter_count):
    def compute_log_prob(coords):
        return restrict_log_prob(coords.sum(axis=1) > 0, compute_gaussian_log_prob(coords))

    log_z = _compute_gaussian_log_z(parameter_count) - np.log(2)
    return Integral(compute_log_prob, _create_initializer(np.full(parameter_count, 0.2)), log_z)


def _create_orthant(parameter_count):
    def compute_log_prob(coords):
        return restrict_log_prob(np.all(coords > 0, axis=1), compute_gaussian_log_prob(coords))

    log_z = parameter_count * (LOG_TWO_PI / 2 - np.log(2))
    return Integral(compute_log_prob, _create_initializer(np.full(parameter_count, 0.7)), log_z)


EXACT_INTEGRALS = {
    "gaussian 1-D": _create_gaussian(1),
    "gaussian 5-D": _create_gaussian(5),
    "gaussian 26-D": _create_gaussian(26),
    "ordered 2-D": _create_ordered_gaussian(2),
    "ordered 4-D": _create_ordered_gaussian(4),
    "ordered 8-D": _create_ordered_gaussian(8),
    "ordered 3 of 20-D": _create_ordered_gaussian(3, unordered_count=17),
    "simplex 2-D": _create_dirichlet(1, 1, 1),
    "simplex 5-D": _create_dirichlet(1, 1, 1, 1, 1, 1),
    "simplex 4-D, peaked": _create_dirichlet(5, 2, 1, 3, 1.5),
    "banana 2-D": _create_banana(2, curvature=1),
    "banana 6-D": _create_banana(6, curvature=0.7),
    "two modes 2-D": _create_two_modes(2),
    "two modes 8-D": _create_two_modes(8),
    "student-t 4-D": _create_student_t(4),
    "funnel 4-D": _create_funnel(4),
    "narrow angle": _create_angle(concentration=10),
    "broad angle": _create_angle(concentration=0.5),
    "box 6-D": _create_box(6),
    "orthant 10-D": _create_orthant(10),
    "half space 12-D": _create_half_space(12),
    "disc": _create_ring(inner_radius=0),
    "ring": _create_ring(inner_radius=0.5),
}
