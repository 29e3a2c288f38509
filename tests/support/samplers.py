"""A seeded emcee sampler on a unit Gaussian."""

import emcee
import numpy as np


def compute_gaussian_log_prob(coords):
    return -0.5 * np.sum(coords**2, axis=-1)


def create_gaussian_sampler(
    walker_count=32, parameter_count=3, seed=0, function=compute_gaussian_log_prob, **options
):
    np.random.seed(seed)  # emcee copies the global state, unless its backend has one
    options = {"vectorize": True} | options
    return emcee.EnsembleSampler(walker_count, parameter_count, function, **options)


def draw_initial_state(sampler, seed=0):
    return np.random.default_rng(seed).standard_normal((sampler.nwalkers, sampler.ndim))
