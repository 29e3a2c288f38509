"""Output files replace and remove only what chainwatch wrote."""

import os
from pathlib import Path

import pytest

from chainwatch.common.output_files import JsonFile, is_status_or_stop_file

RECORD = {"converged": False, "waiting_for": ["ess"]}


def test_write_record_replaces_own_file_and_leaves_no_temporary_file():
    JsonFile("status.json", "status file").write_record(RECORD | {"steps": 1})
    file = JsonFile("status.json", "status file")
    assert file.write_record(RECORD | {"steps": 2})
    assert file.read_record()["steps"] == 2
    assert os.listdir() == ["status.json"]
    assert is_status_or_stop_file("status.json")


def test_constructor_refuses_foreign_json_file():
    Path("results.json").write_text('{"converged": true}')
    with pytest.raises(ValueError, match=r"status file results\.json .* did not write"):
        JsonFile("results.json", "status file")


def test_constructor_refuses_link_to_input_that_does_not_exist_yet():
    os.symlink("a.h5", "link")
    with pytest.raises(ValueError, match="would overwrite a file that the run needs"):
        JsonFile("link", "stop file", ["a.h5"])


def test_remove_file_keeps_foreign_file_that_replaced_own():
    file = JsonFile("stop", "stop file")
    file.write_record(RECORD)
    Path("stop").write_text("notes")
    assert not file.remove_file()
    assert Path("stop").read_text() == "notes"


def test_write_record_logs_repeated_failure_once(caplog):
    file = JsonFile("/dev/full", "status file")
    assert not file.write_record(RECORD)
    assert not file.write_record(RECORD)
    assert caplog.text.count("No space left") == 1
