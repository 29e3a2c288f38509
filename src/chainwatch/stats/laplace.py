"""A Laplace approximation, from a least-squares quadratic in log_prob instead of derivatives."""

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.stats.linear_algebra import compute_cholesky_factor
from chainwatch.stats.student_t import StudentTMixture

MAX_QUADRATIC_DIMENSION_COUNT = 40  # the regression costs the sixth power of the dimensions
_MIN_POINTS_PER_COEFFICIENT = 1.3  # the surplus measures the residual
_REGRESSION_RIDGE = 1e-10  # keeps the normal equations solvable
# The trust radius bounds the result's width and offset, in standard deviations of the points.
_MIN_TRUST_RADIUS = 1.5  # so that the points can spread even where the quadratic fits badly
_MAX_TRUST_RADIUS = 1e5  # finite, even for an exact quadratic
_MAX_FLAT_TRUST_RADIUS = 10  # along an axis on which log_prob has no maximum


def fit_laplace_approximation(points: Floats, log_prob: Floats) -> StudentTMixture | None:
    """Return one component at the quadratic's peak, or None if the regression is not feasible.

    ``points`` are whitened, and have shape (points, dimensions).
    """
    point_count, dimension_count = points.shape
    if dimension_count > MAX_QUADRATIC_DIMENSION_COUNT:
        return None
    coefficient_count = (dimension_count + 1) * (dimension_count + 2) // 2
    if point_count < _MIN_POINTS_PER_COEFFICIENT * coefficient_count:
        return None

    log_prob = log_prob - log_prob.mean()
    gradient, negative_hessian, residual_sd = _fit_quadratic(points, log_prob)
    curvatures, axes = np.linalg.eigh(negative_hessian)

    # The error of a quadratic grows with the cube of the distance.
    radius = (max(1, log_prob.std()) / residual_sd) ** (1 / 3)
    radius = np.clip(radius, _MIN_TRUST_RADIUS, _MAX_TRUST_RADIUS)
    trust_radii = np.where(curvatures > 0, radius, min(radius, _MAX_FLAT_TRUST_RADIUS))
    precisions = np.maximum(np.abs(curvatures), trust_radii**-2)
    peak = axes @ np.clip(gradient @ axes / precisions, -trust_radii, trust_radii)
    covariance = axes / precisions @ axes.T
    return StudentTMixture.from_components(1, peak, compute_cholesky_factor(covariance))


def _fit_quadratic(points: Floats, log_prob: Floats) -> tuple[Floats, Floats, np.float64]:
    """Return the gradient at the origin, the negative Hessian, and the sd of the residuals."""
    point_count, dimension_count = points.shape
    rows, columns = np.triu_indices(dimension_count)
    design = np.column_stack([np.ones(point_count), points, points[:, rows] * points[:, columns]])
    coefficient_count = design.shape[1]
    normal_matrix = design.T @ design + _REGRESSION_RIDGE * np.eye(coefficient_count)
    coefficients = np.linalg.solve(normal_matrix, log_prob @ design)

    residuals = design @ coefficients - log_prob
    residual_sd = np.sqrt(np.sum(residuals**2) / (point_count - coefficient_count))
    gradient = coefficients[1 : 1 + dimension_count]
    upper_triangle = np.zeros((dimension_count, dimension_count))
    upper_triangle[rows, columns] = coefficients[1 + dimension_count :]
    return gradient, -upper_triangle - upper_triangle.T, residual_sd
