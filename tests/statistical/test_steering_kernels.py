"""Each kernel of the steered move leaves a known distribution invariant."""

from functools import cache

import emcee
import numpy as np
import pytest

from chainwatch.stats.student_t import StudentTMixture
from chainwatch.stats.whitening import WhiteningTransform
from chainwatch.steering import kernels
from chainwatch.steering.metropolis import create_null_candidates, update_ensemble
from chainwatch.steering.proposal import MixtureProposal
from support.targets.distributions import create_banana, create_bounded, create_wrapped_angle

PERIOD = 2 * np.pi
FIXED_VALUE = 7.0
QUANTILE_LEVELS = np.array([0.02, 0.16, 0.4, 0.6, 0.84, 0.98])
TARGETS = {
    "banana": create_banana(1.0),
    "bound": create_bounded(2),
    "angle": create_wrapped_angle(),
}

for_each_target = pytest.mark.parametrize("target_name", TARGETS)
for_each_step_size = pytest.mark.parametrize("step_size", [0.4, 1.0], ids=["tpCN", "independent"])


def draw_exact_coords(target_name, rng, count):
    target = TARGETS[target_name]
    draw_coords = target.draw_initial_state or target.draw_exact  # the first wraps the angle
    return draw_coords(rng, count)


@cache
def compute_exact_quantiles(target_name):
    coords = draw_exact_coords(target_name, np.random.default_rng(1), 400_000)
    return np.quantile(coords, QUANTILE_LEVELS, axis=0)


def draw_ensemble(target_name, rng):
    """Return 20,000 exact draws, with a fixed parameter in the last column."""
    coords = draw_exact_coords(target_name, rng, 20_000)
    return np.column_stack([coords, np.full(len(coords), FIXED_VALUE)])


def advance_ensemble(initial_coords, compute_log_prob, move_count, proposal=None, step_size=None):
    """Return the coordinates after moves by ``proposal``, or else by the local kernels."""

    def evaluate_model(coords):
        return compute_log_prob(coords), None

    ensemble = emcee.State(initial_coords.copy(), compute_log_prob(initial_coords))
    walker_count = len(initial_coords)
    is_local = np.full(walker_count, proposal is None)
    rng = np.random.RandomState(0)
    for _ in range(move_count):
        if proposal:
            step_sizes = np.full(walker_count, step_size)
            candidates = proposal.draw_candidates(ensemble.coords, step_sizes, rng)
        else:
            candidates = create_null_candidates(ensemble.coords)
        update_ensemble(ensemble, candidates, is_local, evaluate_model, rng)
    return ensemble.coords


@np.errstate(all="ignore")
def assert_target_is_invariant(target_name, initial_coords, proposal=None, step_size=None):
    def compute_log_prob(coords):
        return TARGETS[target_name].log_prob(coords[:, :-1])

    coords = advance_ensemble(initial_coords, compute_log_prob, 12, proposal, step_size)
    assert np.all(coords[:, -1] == FIXED_VALUE)
    assert np.mean(np.any(coords != initial_coords, axis=1)) > 0.5
    for level, quantiles in zip(QUANTILE_LEVELS, compute_exact_quantiles(target_name), strict=True):
        standard_error = np.sqrt(level * (1 - level) / len(coords))
        fractions = np.mean(coords[:, :-1] < quantiles, axis=0)
        assert fractions == pytest.approx(level, abs=4 * standard_error)


@for_each_target
@pytest.mark.parametrize("kernel", [kernels.propose_differential_step, kernels.propose_axis_step])
def test_local_kernel_preserves_target(kernel, target_name, monkeypatch):
    monkeypatch.setattr(kernels, "LOCAL_KERNELS", [kernel])
    assert_target_is_invariant(target_name, draw_ensemble(target_name, np.random.default_rng(0)))


@for_each_target
@for_each_step_size
def test_mixture_kernel_preserves_target_despite_poor_fit(step_size, target_name):
    rng = np.random.default_rng(0)
    coords = draw_ensemble(target_name, rng)
    free_count = coords.shape[1] - 1
    mixture = StudentTMixture(
        weights=np.array([0.7, 0.3]),
        means=rng.normal(size=(2, free_count)),
        scale_factors=np.array([0.7 * np.eye(free_count), np.tri(free_count)]),
        degrees_of_freedom=np.array([5.0, 9.0]),
    )
    periods = {0: PERIOD} if target_name == "angle" else {}
    proposal = MixtureProposal(WhiteningTransform(coords, periods), mixture)
    assert_target_is_invariant(target_name, coords, proposal, step_size)


@for_each_step_size
def test_mixture_kernel_preserves_broad_angle(step_size):
    """Much of the mixture lies beyond one turn, where a proposal must be rejected, not wrapped."""
    from scipy import stats  # slow to import

    def compute_log_prob(coords):
        angles = coords[:, 0]
        return np.where((angles >= 0) & (angles < PERIOD), 0.5 * np.cos(angles), -np.inf)

    distribution = stats.vonmises(0.5)
    initial_coords = distribution.rvs((40_000, 1), random_state=0) % PERIOD
    mixture = StudentTMixture.from_components(1, np.zeros(1), np.eye(1), degrees_of_freedom=5)
    proposal = MixtureProposal(WhiteningTransform(initial_coords, {0: PERIOD}), mixture)
    coords = advance_ensemble(initial_coords, compute_log_prob, 10, proposal, step_size)
    assert np.mean(coords != initial_coords) > 0.9
    centred_angles = (coords[:, 0] + np.pi) % PERIOD - np.pi
    assert stats.kstest(centred_angles, distribution.cdf).pvalue > 0.01
