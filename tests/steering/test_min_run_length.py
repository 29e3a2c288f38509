"""The run length that a proposal requires, for exact draws of a unit Gaussian."""

import numpy as np
import pytest

from chainwatch.stats.student_t import StudentTMixture
from chainwatch.stats.whitening import WhiteningTransform
from chainwatch.steering.min_run_length import estimate_min_run_length
from chainwatch.steering.proposal import MixtureProposal
from support.samplers import compute_gaussian_log_prob

CHAIN = np.random.default_rng(0).standard_normal((100, 32, 3))


def estimate_length(width=1, non_gaussianity=0, acceptance=0.9, move_count=10**6, chain=CHAIN):
    """``width`` is the proposal's in the second parameter. The last 30 steps are new."""
    transform = WhiteningTransform(CHAIN.reshape(-1, 3), {}, warps=False)
    mixture = StudentTMixture.from_components(1, np.zeros(3), np.diag([1, width, 1]))
    rows = np.dstack([chain, compute_gaussian_log_prob(chain)])
    return estimate_min_run_length(
        MixtureProposal(transform, mixture),
        non_gaussianity,
        kept_rows=rows,
        new_rows=rows[-30:],
        kept_move_count=move_count,
        acceptance=acceptance,
    )


def test_matching_proposal_needs_about_15_moves():
    assert 15 < estimate_length().move_count < 20


def test_narrow_proposal_needs_many_moves_for_its_parameter():
    length = estimate_length(width=0.5)
    assert length.move_count > 500
    assert length.tail_parameter_index == 1


def test_length_is_limited_by_run_so_far():
    assert estimate_length(width=0.3, move_count=100).move_count == 250


@pytest.mark.parametrize(("acceptance", "expected"), [(0.9, 2000), (0.2, 500)])
def test_length_is_limited_by_stretch_move_and_acceptance(acceptance, expected):
    assert estimate_length(width=0.2, acceptance=acceptance).move_count == expected


def test_length_grows_with_non_gaussianity():
    assert estimate_length(non_gaussianity=2).move_count == 600


def test_draws_in_new_region_extend_non_gaussian_run():
    chain = CHAIN.copy()
    chain[:50, :, 2] = -np.abs(chain[:50, :, 2])
    length = estimate_length(non_gaussianity=1, move_count=1000, chain=chain)
    assert length.move_count == 3000
    assert length.tail_parameter_index == 2
