"""After convergence, a monitor checks again at once if, and only if, the walkers jump."""

import numpy as np
import pytest

import chainwatch
from support.synthetic import generate_ar1_chain

CONVERGED_STEP_COUNT = 400
SHIFTED_COLUMN = {"derived": {"far": lambda values: values["p0"] + 100}, "params": ["far"]}


def create_converged_monitor(chain, **options):
    monitor = chainwatch.Monitor(**options)
    monitor.extend(chain[: CONVERGED_STEP_COUNT - 1])
    assert monitor(chain[CONVERGED_STEP_COUNT - 1])
    return monitor


@pytest.fixture(scope="module")
def chain():
    return generate_ar1_chain((CONVERGED_STEP_COUNT + 50, 32, 2), tau=2)[0]


def test_monitor_of_derived_quantity_runs_no_check_between_scheduled_ones(chain):
    monitor = create_converged_monitor(chain, **SHIFTED_COLUMN)
    for coords in chain[CONVERGED_STEP_COUNT:]:
        assert monitor(coords)
    assert monitor.latest_report.steps == CONVERGED_STEP_COUNT


def test_monitor_of_wrapped_angle_runs_no_check_between_scheduled_ones(chain):
    angles = np.mod(0.1 * chain, 2 * np.pi)
    monitor = create_converged_monitor(angles, periodic={"p0": 2 * np.pi, "p1": 2 * np.pi})
    for coords in angles[CONVERGED_STEP_COUNT:]:
        assert monitor(coords)
    assert monitor.latest_report.steps == CONVERGED_STEP_COUNT


@pytest.mark.parametrize("options", [{}, SHIFTED_COLUMN], ids=["sampled", "derived"])
def test_monitor_withdraws_verdict_on_first_step_after_jump(chain, options):
    monitor = create_converged_monitor(chain, **options)
    assert not monitor(chain[CONVERGED_STEP_COUNT] + 100)
