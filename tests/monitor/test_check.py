"""What `check` adds to a report, and the options that it and `check_each` refuse."""

import os
import time

import pytest

import chainwatch
from support.simulation import DAY, draw_steps
from support.synthetic import write_emcee

# Those of `Monitor`, `watch`, `start_watcher`, `run` and `summary`.
OTHER_OPTION_NAMES = """
    independent warmed_up timeout stall give_up pid stop_file status on_converged on_event each
    count quiet steer discard burn_in thin level
"""


def test_check_shows_age_of_idle_file():
    options = {"criteria": {"ess": 5000}}
    recent_report = chainwatch.check(write_emcee("a.h5", *draw_steps(150)), **options)
    modified_time = time.time() - 3.01 * DAY
    os.utime("a.h5", (modified_time, modified_time))
    idle_report = chainwatch.check("a.h5", **options)
    steps_left = recent_report.steps_left
    assert str(recent_report).endswith(f"| about {steps_left} steps left")
    assert str(idle_report).endswith(
        f"| no new steps for 3.0 d, needs about {steps_left} steps more"
    )
    assert recent_report.idle_since is None
    assert idle_report.idle_runs == ("a.h5",)
    assert idle_report == recent_report


@pytest.mark.parametrize("name", OTHER_OPTION_NAMES.split())
def test_check_refuses_option_of_other_function(name):
    chain, _ = draw_steps(10)
    with pytest.raises(TypeError, match=f"'{name}'"):
        chainwatch.check(chain, **{name: True})


@pytest.mark.parametrize("name", OTHER_OPTION_NAMES.split())
def test_check_each_refuses_option_of_other_function(name):
    with pytest.raises(TypeError, match=f"'{name}'"):
        chainwatch.check_each("a.h5", **{name: True})


@pytest.mark.parametrize(
    ("name", "value"), [("names", ["a", "b"]), ("group", "mcmc"), ("independent", True)]
)
def test_check_of_monitor_refuses_every_option(name, value):
    with pytest.raises(ValueError, match=f"cannot apply {name} to a monitor"):
        chainwatch.check(chainwatch.Monitor(), **{name: value})
