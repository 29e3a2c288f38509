"""The forecast of the steps that are left, and when it is only a lower bound."""

import numpy as np
import pytest

import chainwatch
from support.faulty_chains import generate_funnel_chain
from support.reports import evaluate_chain


def test_forecast_is_lower_bound_only_in_short_run(chain):
    early_report = evaluate_chain(chain[:450])
    assert early_report.steps_left_is_lower_bound
    assert "at least" in str(early_report)
    assert not evaluate_chain(chain[:1100]).steps_left_is_lower_bound


@pytest.mark.parametrize(
    ("slope", "delay"), [(0, "tau still growing"), (1, "log_prob still increasing")]
)
def test_forecast_of_random_walk_gives_reason_for_lower_bound(slope, delay):
    chain = np.random.default_rng(0).standard_normal((300, 8, 1)).cumsum(axis=0)
    log_prob = slope * (chain[..., 0] + np.arange(300)[:, None])
    report = evaluate_chain(chain, log_prob)
    assert f"{delay}, at least" in str(report)
    assert report.steps_left > 3 * len(chain)


def test_forecast_includes_extended_length_for_funnel():
    chain = generate_funnel_chain(4000, 32, tau=10, steepness=1.5)
    forecast_step = 800 + evaluate_chain(chain[:800]).steps_left
    monitor = chainwatch.Monitor()
    assert any(map(monitor, chain))
    assert forecast_step == pytest.approx(monitor.steps, rel=0.25)
