"""Many fits in forked workers."""

import os
import signal

import pytest

import chainwatch
from chainwatch.monitor.each_fit import map_fits
from support.chain_files import CHECK_STATES, write_fit_in_each_state
from support.processes import call_cli

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


@pytest.fixture
def set_worker_count(monkeypatch):
    """A test process has threads, with which chainwatch itself would not fork."""
    write_fit_in_each_state()
    target = "chainwatch.monitor.each_fit._choose_worker_count"
    return lambda count: monkeypatch.setattr(target, lambda _: count)


def test_check_each_in_workers_equals_one_process_with_unpicklable_option(set_worker_count):
    options = {"derived": {"sum": lambda values: values["p0"] + values["p1"]}}
    set_worker_count(1)
    expected = chainwatch.check_each("fits", **options)
    set_worker_count(2)
    assert chainwatch.check_each("fits", **options) == expected
    assert expected["fits/converged.h5"].names == ("p0", "p1", "sum")


def test_catalogue_from_workers_equals_one_process(set_worker_count):
    arguments = ["summary", "--each", "fits", "--format", "csv", "--level", "0.9"]
    set_worker_count(1)
    expected = call_cli(*arguments)
    set_worker_count(2)
    result = call_cli(*arguments)
    assert "fits/converged.h5" in result.stdout
    assert result.stdout == expected.stdout
    assert result.returncode == expected.returncode


def test_map_fits_reports_crash_for_only_its_own_fit(set_worker_count):
    def crash_on_one_file(path, _):
        if path == "fits/error.h5":
            os.kill(os.getpid(), signal.SIGKILL)
        return path

    set_worker_count(2)
    results = list(map_fits(crash_on_one_file, "fits"))
    expected_values = [None if state == "error" else f"fits/{state}.h5" for state in CHECK_STATES]
    assert [result.value for result in results] == expected_values
    assert "crashed" in results[CHECK_STATES.index("error")].error
