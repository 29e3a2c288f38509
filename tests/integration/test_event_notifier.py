"""Real events from watchdog."""

import errno
import os
import shutil
import threading
import time
from pathlib import Path

import pytest
from watchdog.observers.api import BaseObserver

from chainwatch.watcher.event_notifier import EventNotifier

LONG_TIMEOUT = 60  # an event must end the wait long before this


@pytest.fixture
def chain_path():
    os.mkdir("fits")
    Path("fits/a.h5").touch()
    return Path("fits/a.h5").resolve()


@pytest.fixture
def notifier():
    notifier = EventNotifier()
    yield notifier
    notifier.close()


def collect_changes(notifier, expected_path):
    changed_paths = set()
    while str(expected_path) not in changed_paths:
        new_paths = notifier.wait_for_changes(LONG_TIMEOUT)
        assert new_paths
        changed_paths |= new_paths
    return changed_paths


@pytest.mark.parametrize("change", ["write and close", "write to open file", "replace", "delete"])
def test_change_to_watched_file_ends_wait(notifier, chain_path, change):
    with chain_path.open("ab", buffering=0) as open_file:
        notifier.watch_paths({str(chain_path)}, set())
        if change == "write and close":
            chain_path.write_text("x")
        elif change == "write to open file":
            open_file.write(b"x")
        elif change == "replace":
            Path("fits/draft").touch()
            os.replace("fits/draft", chain_path)
        else:
            chain_path.unlink()
        assert collect_changes(notifier, chain_path) <= {str(chain_path), str(chain_path.parent)}


def test_reads_and_writes_to_other_files_are_ignored(notifier, chain_path):
    Path("fits/job.log").touch()
    notifier.watch_paths({str(chain_path)}, set())
    chain_path.read_bytes()
    Path("fits/job.log").write_text("x")
    assert notifier.wait_for_changes(0.2) == set()


def test_high_event_rate_is_throttled_and_hides_no_other_change(notifier, chain_path, monkeypatch):
    event_paths = []
    handle_event = notifier.on_any_event

    def record_event(event):
        event_paths.append(event.src_path)
        handle_event(event)

    monkeypatch.setattr(notifier, "on_any_event", record_event)
    Path("fits/job.log").touch()
    notifier.watch_paths({str(chain_path)}, set())
    for _ in range(1000):
        Path("fits/job.log").write_text("x")
        time.sleep(0.0002)
    assert 0 < len(event_paths) < 400
    chain_path.write_text("x")  # while the watch is paused
    assert str(chain_path) in collect_changes(notifier, chain_path)


def test_directory_that_is_deleted_and_recreated_is_watched_again(notifier, chain_path):
    notifier.watch_paths({str(chain_path)}, set())
    shutil.rmtree("fits")
    for _ in range(10):
        notifier.wait_for_changes(0.2)
    os.mkdir("fits")
    notifier.watch_paths({str(chain_path)}, set())
    chain_path.write_text("x")
    assert str(chain_path) in collect_changes(notifier, chain_path)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("method", ["start", "schedule", "dispatch_events"])
def test_observer_failure_is_logged_once(notifier, chain_path, monkeypatch, caplog, method):
    def raise_limit_error(*_, **__):
        raise OSError(errno.EMFILE, "inotify instance limit reached")

    monkeypatch.setattr(BaseObserver, method, raise_limit_error)
    for _ in range(4):
        notifier.watch_paths({str(chain_path)}, set())
        assert notifier.wait_for_changes(0.05) == set()
    assert caplog.text.count("polling on the timer alone") == 1


def test_thread_count_is_bounded_and_close_ends_threads(notifier):
    directories = {os.path.realpath(str(index)) for index in range(100)}
    for directory in directories:
        os.mkdir(directory)
    thread_count = threading.active_count()
    notifier.watch_paths(set(), directories)
    assert 60 < threading.active_count() - thread_count < 70
    notifier.close()
    assert threading.active_count() <= thread_count + 1  # watchdog's reader is shared
