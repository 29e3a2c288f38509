"""Convergence statistics as a user would compute them with NumPy and emcee."""

import emcee
import numpy as np

GROUP_COUNT = 4


def compute_textbook_tau(chain):
    return emcee.autocorr.integrated_time(chain, tol=0)


def compute_textbook_rhat(chain):
    """Return the split R-hat between groups of walkers."""
    step_count, walker_count, parameter_count = chain.shape
    grouped_count = walker_count // GROUP_COUNT * GROUP_COUNT
    groups = chain[:, :grouped_count].reshape(step_count, GROUP_COUNT, -1, parameter_count)
    draws = groups.swapaxes(0, 1).reshape(GROUP_COUNT, -1, parameter_count)
    half_length = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half_length], draws[:, -half_length:]])
    within_variance = halves.var(axis=1, ddof=1).mean(axis=0)
    between_variance = halves.mean(axis=1).var(axis=0, ddof=1)
    return np.sqrt((half_length - 1) / half_length + between_variance / within_variance)
