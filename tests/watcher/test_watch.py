"""`watch` on one fit: resets, read errors, timeouts and options."""

import errno
import os
import shutil

import emcee
import pytest

import chainwatch
from chainwatch.sources.file_signature import FileSignature
from support.reports import find_first_report
from support.simulation import CONVERGED_STEP_COUNT, draw_steps
from support.synthetic import write_emcee

# Those of `Monitor`, `run` and `summary`, and a misspelt one.
OTHER_OPTION_NAMES = ["independent", "warmed_up", "quiet", "steer", "discard", "burn_in", "stal"]


def reset_chain(chain, log_prob):
    write_emcee("a.h5", chain, log_prob)


def replace_file(chain, log_prob):
    os.replace(write_emcee("b.h5", chain, log_prob), "a.h5")


def overwrite_file(chain, log_prob):
    shutil.copyfile(write_emcee("b.h5", chain, log_prob), "a.h5")


def recreate_file_with_other_group(chain, log_prob):
    os.remove("a.h5")
    write_emcee("a.h5", chain, log_prob, name="other")


def reset_with_other_shape(chain, log_prob):
    write_emcee("a.h5", chain[:, :10, :1], log_prob[:, :10])


@pytest.mark.parametrize(
    "restart_run",
    [
        reset_chain,
        replace_file,
        overwrite_file,
        recreate_file_with_other_group,
        reset_with_other_shape,
    ],
)
@pytest.mark.parametrize("step_count", [30, 45], ids=["shorter", "longer"])
def test_watch_evaluates_only_new_run_after_restart(simulation, caplog, restart_run, step_count):
    simulation.write_chain("a.h5", 40)
    reports = chainwatch.watch("a.h5", timeout=60)
    assert next(reports).steps == 40
    restart_run(*draw_steps(step_count))
    report = find_first_report(reports, lambda report: report.steps == step_count)
    assert report.rhat == pytest.approx(chainwatch.check("a.h5").rhat)
    assert caplog.text.count("restarting at step 0") == 1


def test_watch_retries_after_transient_io_error(simulation, monkeypatch, caplog):
    def raise_stale_handle(*_):
        raise OSError(errno.ESTALE, "Stale file handle")

    simulation.write_chain("a.h5", 30)
    reports = chainwatch.watch("a.h5", timeout=60, status="status.json")
    next(reports)
    with monkeypatch.context() as patch:
        patch.setattr(FileSignature, "from_path", raise_stale_handle)
        report = find_first_report(reports, lambda report: report.error)
    assert report.steps == 30
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT)
    assert list(reports)[-1].converged
    assert caplog.text.count("cannot read") == 1


def test_watch_waits_for_file_that_disappears_temporarily(simulation, caplog):
    simulation.write_chain("a.h5", 30)
    reports = chainwatch.watch("a.h5", timeout=60)
    next(reports)
    os.rename("a.h5", "moved.h5")
    assert find_first_report(reports, lambda report: report.steps == 0)
    simulation.append_steps("moved.h5", CONVERGED_STEP_COUNT)
    os.rename("moved.h5", "a.h5")
    assert list(reports)[-1].converged
    assert "cannot read" not in caplog.text


def test_watch_waits_for_blobs_dataset(simulation):
    emcee.backends.HDFBackend("a.h5").reset(8, 2)
    *_, report = chainwatch.watch("a.h5", blobs=True, params=["flux"], timeout=2)
    assert report.steps == 0
    assert report.stop_reason == "timeout"


def test_timeout_abandons_first_read_of_large_file(simulation, monkeypatch):
    monkeypatch.setattr("chainwatch.monitor.source_reader.MAX_POLL_BYTES", 100_000)
    monkeypatch.setattr("chainwatch.sources.emcee.reader.BATCH_BYTES", 100_000)
    simulation.write_chain("a.h5", 3000)
    *_, report = chainwatch.watch("a.h5", timeout=0)
    assert report.stop_reason == "timeout"
    assert not report.converged


def test_option_that_does_not_match_chain_ends_watch_despite_retries(simulation):
    """Each attempt on a gzip file first waits for a consistent read, and only then fails."""
    simulation.write_chain("a.h5", 20, compression="gzip")
    with pytest.raises(ValueError, match="got 1 names for 2 parameters"):
        simulation.run_watch("a.h5", names=["a"], timeout=20)
    assert simulation.clock.now < 5


@pytest.mark.parametrize("name", [*OTHER_OPTION_NAMES, "each", "count"])
def test_watch_refuses_option_of_other_function_at_call(name):
    with pytest.raises(TypeError, match=f"'{name}'"):
        chainwatch.watch("a.h5", **{name: True})


@pytest.mark.parametrize("name", OTHER_OPTION_NAMES)
def test_start_watcher_refuses_option_of_other_function(name):
    with pytest.raises(TypeError, match=f"'{name}'"):
        chainwatch.start_watcher("a.h5", timeout=0, **{name: True})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        pytest.param({"count": 3}, "needs --each", id="count without each"),
        pytest.param({"each": True, "count": 0}, "at least 1, not 0", id="zero count"),
        pytest.param({"each": True, "stop_file": "{path}"}, "overwrite a chain", id="bare path"),
        pytest.param({"each": True, "pid": os.getpid()}, "not with --each", id="pid with each"),
        pytest.param(
            {"each": True, "on_event": "no-such-program"},
            "on_event command was not found",
            id="missing program",
        ),
    ],
)
def test_start_watcher_refuses_invalid_option_at_call(options, message):
    with pytest.raises(ValueError, match=message):
        chainwatch.start_watcher("a.h5", timeout=0, **options)
