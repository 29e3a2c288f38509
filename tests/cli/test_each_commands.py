"""The commands ``check --each`` and ``summary --each``."""

import contextlib
import csv
import json
import os
import shutil
import time

import pytest

import chainwatch
from support.chain_files import CHECK_STATES, write_fit_in_each_state
from support.processes import call_cli


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template")
    with contextlib.chdir(directory):
        write_fit_in_each_state()
    return directory / "fits"


@pytest.fixture(autouse=True)
def _copy_fits(template_directory, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)
    shutil.copytree(template_directory, "fits")


def call_catalogue(output_format):
    paths = ["fits/converged.h5", "fits/running.h5"]
    return call_cli("summary", "--each", *paths, "--format", output_format)


def test_check_each_prints_sorted_aligned_table_with_totals():
    paths = [f"fits/{state}.h5" for state in CHECK_STATES]
    result = call_cli("check", "--each", *reversed(paths))
    assert result.returncode == 2
    header, *rows, _, totals = result.stdout.splitlines()
    assert [row.split()[0] for row in rows] == paths
    assert [row[header.index("state") :].split()[0] for row in rows] == CHECK_STATES
    steps_column_end = header.index("steps") + len("steps")
    assert rows[CHECK_STATES.index("converged")][:steps_column_end].endswith(" 400")
    assert "no new steps for 3.0 d" in rows[CHECK_STATES.index("stalled")]
    assert totals == "6 fits: 1 waiting, 1 running, 1 blocked, 1 stalled, 1 converged, 1 error"


@pytest.mark.parametrize("state", CHECK_STATES)
def test_list_flag_prints_only_paths_in_state(state):
    assert call_cli("check", "--each", "fits/", "--list", state).stdout == f"fits/{state}.h5\n"


def test_list_unconverged_prints_all_other_states():
    result = call_cli("check", "--each", "fits/", "--list", "unconverged")
    expected_paths = [f"fits/{state}.h5" for state in CHECK_STATES if state != "converged"]
    assert result.stdout.splitlines() == expected_paths


def test_stall_flag_sets_age_of_stalled_fit():
    modified_time = time.time() - 100
    os.utime("fits/running.h5", (modified_time, modified_time))
    result = call_cli("check", "--each", "fits", "--list", "stalled", "--stall", "1m")
    assert result.stdout.splitlines() == ["fits/running.h5", "fits/stalled.h5"]


def test_csv_catalogue_has_rows_of_each_summary_and_escapes_path():
    path = "=a\x1b.h5"
    os.rename("fits/converged.h5", path)
    result = call_cli("summary", "--each", "fits", path, "--format", "csv", "--level", "0.9")
    assert result.returncode == 2
    assert "no summary for fits/error.h5" in result.stderr
    rows = list(csv.DictReader(result.stdout.splitlines()))
    shown_paths = ["'=a\\x1b.h5", "fits/blocked.h5", "fits/running.h5", "fits/stalled.h5"]
    assert [row.pop("file") for row in rows] == [name for name in shown_paths for _ in range(2)]
    expected_csv = chainwatch.summary(path, level=0.9).to_csv()
    assert rows[:2] == list(csv.DictReader(expected_csv.splitlines()))


def test_json_catalogue_has_verdict_of_each_file():
    result = call_catalogue("json")
    assert result.returncode == 3
    records = map(json.loads, result.stdout.splitlines())
    verdicts = {record["file"]: record["converged"] for record in records}
    assert verdicts == {"fits/converged.h5": True, "fits/running.h5": False}


def test_table_catalogue_marks_unconverged_fit():
    caption, _, *rows = call_catalogue("table").stdout.splitlines()
    assert caption.startswith("1 of 2 fits converged")
    assert rows[2].split()[:3] == ["fits/running.h5", "NO", "p0"]


def test_latex_catalogue_names_file_before_each_table():
    assert call_catalogue("latex").stdout.count(".h5\n\\begin{tabular}") == 2
