"""Matrix factorizations that tolerate a nearly singular covariance."""

import numpy as np

from chainwatch.stats.arrays import Floats

# Relative to each variance. It keeps a covariance positive definite, and widens only the thinnest
# degeneracy.
_RIDGE = 1e-13


def compute_cholesky_factor(covariance: Floats) -> Floats:
    """Return the lower factor of one covariance matrix, or of each in a stack."""
    variances = np.diagonal(covariance, axis1=-2, axis2=-1)[..., None]
    ridge = _RIDGE * (variances + _RIDGE) * np.eye(variances.shape[-2])
    return np.asarray(np.linalg.cholesky(covariance + ridge), float)
