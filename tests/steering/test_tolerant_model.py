"""A model that raises, or returns NaN or +inf, at some points."""

import numpy as np
import pytest

from chainwatch.steering.proposal_fit import fit_posterior_proposal
from chainwatch.steering.tolerant_model import compute_tolerant_log_prob
from support.samplers import compute_gaussian_log_prob, create_gaussian_sampler, draw_initial_state
from support.steered_runs import run_steered, steer_to_step

for_each_call_style = pytest.mark.parametrize("vectorize", [False, True], ids=["map", "vectorized"])


def create_failing_sampler(limit, failure, vectorize):
    """The model fails where the first parameter exceeds ``limit``."""

    def compute_log_prob(coords):
        is_failing = coords[..., 0] > limit
        if not is_failing.any():
            return compute_gaussian_log_prob(coords)
        if failure == "raise":
            raise KeyError("error in the model")
        return np.where(is_failing, float(failure), compute_gaussian_log_prob(coords))

    return create_gaussian_sampler(function=compute_log_prob, vectorize=vectorize)


@for_each_call_style
@pytest.mark.parametrize("failure", ["raise", "nan", "inf"])
def test_evaluation_marks_only_failing_points(failure, vectorize, capsys):
    sampler = create_failing_sampler(2, failure, vectorize)
    evaluation = compute_tolerant_log_prob(sampler, np.diag([3.0, 2, 1]))
    assert evaluation.is_failed.tolist() == [True, False, False]
    assert evaluation.log_prob.tolist() == [-np.inf, -2, -0.5]
    assert capsys.readouterr() == ("", "")


def test_evaluation_does_not_count_minus_infinity_as_failure():
    sampler = create_failing_sampler(2, "-inf", vectorize=True)
    assert not compute_tolerant_log_prob(sampler, np.diag([3.0, 2, 1])).is_failed.any()


@for_each_call_style
@pytest.mark.parametrize("failure", ["raise", "nan"])
def test_run_counts_failures_outside_posterior(failure, vectorize):
    report = steer_to_step(create_failing_sampler(5.5, failure, vectorize), 60)
    assert report.steps == 60
    assert report.failed_calls > 0


@for_each_call_style
@pytest.mark.parametrize("limit", [0.5, 2.3], ids=["31% of the mass", "1% of the mass"])
@pytest.mark.parametrize(
    ("failure", "error_type", "message"),
    [("raise", KeyError, "error in the model"), ("nan", ValueError, "returned NaN")],
    ids=["raise", "nan"],
)
def test_run_raises_on_failure_inside_posterior(failure, error_type, message, limit, vectorize):
    with pytest.raises(error_type, match=message):
        run_steered(create_failing_sampler(limit, failure, vectorize))


def test_run_raises_if_model_fails_everywhere_during_mode_search():
    offsets = [0]  # only the call for the initial state succeeds
    sampler = create_gaussian_sampler(
        function=lambda coords: compute_gaussian_log_prob(coords) + offsets.pop()
    )
    with pytest.raises(IndexError):
        run_steered(sampler, 100 * draw_initial_state(sampler))
    assert sampler.iteration < 3


def test_proposal_has_no_mass_at_distant_point_despite_warp():
    chain = np.exp(np.random.default_rng(0).standard_normal((30, 32, 1)))
    rows = np.dstack([chain, -0.5 * np.log(chain) ** 2 - np.log(chain)])
    proposal = fit_posterior_proposal(rows, 30, np.array([[0], [50.0]]), {})
    distant_coords = np.array([[1.3 * chain.max()]])
    distant_points, _ = proposal.transform.transform_points(distant_coords)
    log_density = proposal.posterior.mixture.compute_log_density(distant_points)
    assert log_density > proposal.posterior.min_log_density
    assert not proposal.has_mass_at(distant_coords)
    assert proposal.has_mass_at(np.array([[1.0]]))
