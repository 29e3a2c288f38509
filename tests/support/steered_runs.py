"""Steered runs, and a failing model that a pool's workers can import."""

import os
from pathlib import Path

import emcee
import numpy as np

import chainwatch
from chainwatch.stats.student_t import StudentTMixture
from chainwatch.stats.whitening import WhiteningTransform
from chainwatch.steering.proposal import MixtureProposal, PosteriorModel
from support.reports import UNREACHABLE_CRITERIA
from support.samplers import compute_gaussian_log_prob, create_gaussian_sampler, draw_initial_state


def run_steered(sampler, initial_state=None, max_steps=None, **options):
    """Start from a small ball, unless ``initial_state`` is given."""
    if initial_state is None:
        initial_state = 1e-3 * draw_initial_state(sampler)
    limits = [] if max_steps is None else [max_steps]
    return chainwatch.run(sampler, initial_state, *limits, steer=True, quiet=True, **options)


def steer_to_step(sampler, step_count, initial_state=None):
    """Start or resume a steered run, and end it at exactly ``step_count`` steps."""
    return run_steered(
        sampler, initial_state, step_count, criteria=UNREACHABLE_CRITERIA, resume=True
    )


def create_file_sampler(path, *shape, **options):
    return create_gaussian_sampler(*shape, backend=emcee.backends.HDFBackend(path), **options)


def patch_proposal_fit(monkeypatch, widths):
    """Replace every fit of a 3-D unit Gaussian with one component of these ``widths``."""
    exact_draws = np.random.default_rng(0).standard_normal((10_000, 3))
    transform = WhiteningTransform(exact_draws, {}, warps=False)
    mixture = StudentTMixture.from_components(1, np.zeros(3), np.diag(widths))
    posterior = PosteriorModel(mixture, -20, np.full(3, -5), np.full(3, 5), non_gaussianity=0)
    proposal = MixtureProposal(transform, mixture, posterior)
    monkeypatch.setattr("chainwatch.steering.move.fit_posterior_proposal", lambda *_: proposal)


def compute_log_prob_or_raise(coords):
    """Record the calling process. Beyond 6 sigma, raise an error that cannot be pickled."""
    Path(f"pid-{os.getpid()}").touch()
    if np.abs(coords).max() > 6:
        raise type("LocalError", (Exception,), {})
    return compute_gaussian_log_prob(coords), coords[0] + coords[1]
