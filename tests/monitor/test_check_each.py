"""`check_each` in one process. Its workers are in the integration tests."""

import os
from pathlib import Path

import pytest

import chainwatch
from support.chain_files import CHECK_STATES, write_fit_in_each_state
from support.simulation import draw_steps
from support.synthetic import write_emcee


@pytest.fixture(autouse=True)
def _use_one_core(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)


def test_check_each_returns_report_of_check_for_each_file():
    write_fit_in_each_state()
    options = {"derived": {"sum": lambda values: values["p0"] + values["p1"]}}
    reports = chainwatch.check_each(Path("fits"), **options)
    assert list(reports) == [f"fits/{state}.h5" for state in CHECK_STATES]
    error_report = reports.pop("fits/error.h5")
    assert error_report.stop_reason == "error"
    assert "not an HDF5" in error_report.error
    assert reports == {path: chainwatch.check(path, **options) for path in reports}


def test_check_each_treats_groups_as_separate_fits_unless_named():
    write_emcee("all.h5", *draw_steps(400, seed=1), name="b")
    write_emcee("all.h5", *draw_steps(30, seed=2), name="a/x")
    step_counts = {name: report.steps for name, report in chainwatch.check_each("all.h5").items()}
    assert step_counts == {"all.h5 (group a/x)": 30, "all.h5 (group b)": 400}
    assert len(chainwatch.check_each("all.h5", group=["a/x", "b"])["all.h5"].runs) == 2


@pytest.mark.parametrize("files", ["fits/*.npz", "empty"])
def test_check_each_refuses_argument_without_chains(files):
    os.mkdir("empty")
    os.mkdir("fits")
    write_emcee("fits/a.h5", *draw_steps(10))
    with pytest.raises(ValueError, match="no chain files in"):
        chainwatch.check_each(files)
