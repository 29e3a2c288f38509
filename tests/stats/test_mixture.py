"""The Student-t mixture, and its fits to draws and to log_prob."""

import numpy as np
import pytest

from chainwatch.stats.laplace import fit_laplace_approximation
from chainwatch.stats.mixture import fit_mixture
from chainwatch.stats.student_t import StudentTMixture


def test_log_density_matches_cauchy_mixture():
    means = np.array([[0.0], [3.0]])
    mixture = StudentTMixture.from_components([0.25, 0.75], means, np.array([1.0, 2.0]), 1)
    values = np.linspace(-5, 5, 11)
    expected = (0.25 / (1 + values**2) + 0.75 / 2 / (1 + ((values - 3) / 2) ** 2)) / np.pi
    np.testing.assert_allclose(np.exp(mixture.compute_log_density(values[:, None])), expected)


def test_laplace_approximation_recovers_distant_gaussian():
    mean = np.array([30.0, -20.0])
    covariance = np.array([[100.0, 30.0], [30.0, 25.0]])
    points = np.random.default_rng(0).standard_normal((40, 2))
    log_prob = -0.5 * np.sum((points - mean) @ np.linalg.inv(covariance) * (points - mean), axis=1)
    mixture = fit_laplace_approximation(points, log_prob)
    (scale_factor,) = mixture.scale_factors
    np.testing.assert_allclose(mixture.means[0], mean, rtol=1e-6)
    np.testing.assert_allclose(scale_factor @ scale_factor.T, covariance, rtol=1e-6)


@pytest.mark.parametrize("shape", [(7, 2), (2000, 41)], ids=["few points", "many dimensions"])
def test_laplace_approximation_declines_infeasible_regression(shape):
    points = np.random.default_rng(0).standard_normal(shape)
    assert fit_laplace_approximation(points, -np.sum(points**2, axis=1)) is None


def test_fit_recovers_weights_of_two_modes():
    rng = np.random.default_rng(0)
    chain = rng.standard_normal((30, 32, 2))
    is_in_minor_mode = rng.random((30, 32)) < 0.25
    log_prob = -0.5 * np.sum(chain**2, axis=2) + np.log(np.where(is_in_minor_mode, 0.25, 0.75))
    chain[is_in_minor_mode, 0] += 20
    mixture = fit_mixture(np.dstack([chain, log_prob]), {}).mixture
    minor_weight = mixture.weights[mixture.means[:, 0] > 0].sum()
    assert minor_weight == pytest.approx(0.25, abs=0.03)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_fit_keeps_distinct_points_of_flat_posterior():
    """After steps along one axis, many points share their first coordinate and their log_prob."""
    rows = np.random.default_rng(0).random((100, 32, 3)) * [1, 1, 0]
    rows[..., 0] = np.arange(32) % 4
    transform, mixture, _ = fit_mixture(rows, {})
    mean_coords, _ = transform.invert_points((mixture.weights @ mixture.means)[None], rows[0, :1])
    assert mean_coords[0, 1] == pytest.approx(0.5, abs=0.02)
