"""The whitening transform, its inverse and its Jacobian."""

import numpy as np
import pytest

from chainwatch.stats.whitening import WhiteningTransform

PERIOD = 2 * np.pi


@pytest.fixture(scope="module")
def draws():
    """A log-normal, a fixed, a correlated and a periodic parameter that straddles its cut."""
    normal = np.random.default_rng(0).standard_normal((3, 2000))
    fixed = np.full(2000, 7.0)
    angle = 0.2 * normal[2] % PERIOD
    return np.column_stack([np.exp(normal[0]), fixed, normal[0] + normal[1], angle])


@pytest.fixture(scope="module")
def transform(draws):
    return WhiteningTransform(draws, {3: PERIOD})


def test_transform_whitens_free_parameters(draws, transform):
    points, _ = transform.transform_points(draws)
    assert transform.free_indices.tolist() == [0, 2, 3]
    np.testing.assert_allclose(points.mean(axis=0), 0, atol=1e-9)
    np.testing.assert_allclose(np.cov(points.T), np.eye(3), atol=1e-9)


def test_transform_removes_skewness(draws, transform):
    skewness = np.mean(transform.standardize_coords(draws)[:, 0] ** 3)
    assert abs(skewness) < 0.3


def test_transform_joins_angle_across_branch_cut(draws, transform):
    standardized = transform.standardize_coords(draws)[:, 2]
    assert np.corrcoef(standardized, np.sin(draws[:, 3]))[0, 1] > 0.99


def test_inverse_restores_coords_and_jacobians(draws, transform):
    points, log_jacobians = transform.transform_points(draws)
    coords, inverse_log_jacobians = transform.invert_points(points, draws)
    np.testing.assert_allclose(coords, draws, atol=1e-8)
    np.testing.assert_allclose(inverse_log_jacobians, log_jacobians, atol=1e-8)


def test_log_jacobian_matches_finite_differences(draws, transform):
    step = 1e-6
    origins = np.tile(draws[0], (3, 1))
    points, log_jacobians = transform.transform_points(origins)
    shifted, _ = transform.invert_points(points + step * np.eye(3), origins)
    _, expected = np.linalg.slogdet((shifted - origins)[:, transform.free_indices] / step)
    assert log_jacobians[0] + transform.log_jacobian_offset == pytest.approx(expected, abs=1e-4)


def test_inverse_rejects_origin_outside_angle_range(draws, transform):
    points, _ = transform.transform_points(draws[:1])
    _, log_jacobians = transform.invert_points(points, draws[:1] + np.array([0, 0, 0, PERIOD]))
    assert log_jacobians[0] == -np.inf
