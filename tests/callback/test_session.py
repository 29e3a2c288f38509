"""What a session inherits from the `attach` block around it, and how a stop file counts."""

import json
from pathlib import Path

import pytest

from chainwatch.callback.monitored_fit import MonitoredFit
from chainwatch.callback.session import SamplingSession
from chainwatch.callback.stop_file import StopFileReader
from chainwatch.monitor.monitor import Monitor
from support.emcee_runs import ManualClock
from support.synthetic import generate_ar1_chain


@pytest.mark.parametrize(("timeout", "expected_deadline"), [(None, 100), (500, 100), (20, 20)])
def test_session_takes_earlier_of_own_and_enclosing_deadline(
    monkeypatch, timeout, expected_deadline
):
    ManualClock(monkeypatch)
    enclosing = SamplingSession({"timeout": 100}, None)
    session = SamplingSession({"timeout": timeout}, enclosing)
    assert session.stop_options.deadline == expected_deadline


@pytest.mark.parametrize("may_stop", [True, False])
def test_session_inherits_give_up_unless_it_only_reports(may_stop):
    enclosing = SamplingSession({"give_up": True}, None)
    assert SamplingSession({"stop": may_stop}, enclosing).stop_options.gives_up == may_stop


def test_empty_stop_file_stops_only_one_fit():
    reader = StopFileReader("stop")
    Path("stop").touch()
    assert reader.read_request(50, ["first"]) == "unconverged"
    assert reader.read_request(50, ["second"]) is None


@pytest.mark.parametrize(
    ("record", "expected_outcome"),
    [
        ({"converged": True}, "converged"),
        ({"converged": False}, "unconverged"),
        ({"converged": False, "stop_reason": "gave_up"}, "gave_up"),
        (None, "unconverged"),
    ],
    ids=["converged", "not converged", "gave up", "empty file"],
)
def test_stopped_fit_counts_as_converged_only_on_verdict_of_watcher(record, expected_outcome):
    session = SamplingSession({"stop_file": "stop"}, None)
    monitor = Monitor()
    monitor.extend(*generate_ar1_chain((20, 8, 2)))
    fit = MonitoredFit(session, monitor)
    fit.begin_call()
    chain_ids = {"chains": monitor.evaluator.chain_ids}
    Path("stop").write_text(json.dumps(record | chain_ids) if record else "")
    fit.finish_fit(fit.add_step(None))
    assert session.registry.get_entry(fit.key).outcome == expected_outcome
