"""The file through which workers send their reports."""

import os
import pickle
from contextlib import closing
from pathlib import Path

from chainwatch.callback.shared_log import SharedLog


def test_shared_log_returns_record_only_once_it_is_complete():
    with open("log", "a+b", buffering=0) as file:
        shared_log = SharedLog(file)
        assert shared_log.read_new_records() == []
        shared_log.append_record("first")
        second_record = pickle.dumps("second")
        file.write(second_record[:-3])
        assert shared_log.read_new_records() == ["first"]
        file.write(second_record[-3:])
        assert shared_log.read_new_records() == ["second"]
        assert shared_log.read_new_records() == []


def test_shared_log_does_not_write_to_file_that_reuses_its_descriptor():
    with (
        open("log", "a+b", buffering=0) as file,
        open("chain", "wb") as other_file,
        closing(SharedLog(file)) as shared_log,
    ):
        os.dup2(other_file.fileno(), file.fileno())
        shared_log.append_record("record")
    assert Path("chain").read_bytes() == b""
