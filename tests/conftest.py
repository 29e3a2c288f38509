"""Fixtures and settings for all tests."""

import logging
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import settings

from support.processes import ROOT
from support.samplers import create_gaussian_sampler, draw_initial_state

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Under nohup, or in a shell's background, these are ignored, and so they would be in every child.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_configure(config):
    # ArviZ writes a file on its first import of the day, and workers that do so at once collide.
    if config.getoption("numprocesses", None):
        subprocess.run([sys.executable, "-c", "import arviz"], capture_output=True)


_SLOW_EVENTS = {"subprocess.Popen", "os.fork", "os.posix_spawn", "os.system", "time.sleep"}
_SLOW_DIRECTORIES = {"integration", "statistical"}
_slow_events = []


def _record_slow_event(event, arguments):
    if event in _SLOW_EVENTS and threading.current_thread() is threading.main_thread():
        _slow_events.append(event)


sys.addaudithook(_record_slow_event)


@pytest.fixture(autouse=True)
def _forbid_processes_and_sleep_in_unit_tests(request):
    _slow_events.clear()
    yield
    if not _SLOW_DIRECTORIES & set(request.path.relative_to(ROOT).parts):
        assert not _slow_events, "a test that sleeps or starts a process belongs in integration/"


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "without_scipy"))


@pytest.fixture(autouse=True)
def _restore_logging():
    yield
    # zeus and the scripts disable logging for the whole process.
    logging.getLogger().setLevel(logging.WARNING)
    logging.disable(logging.NOTSET)


@pytest.fixture
def with_scipy(monkeypatch):
    """For children that use PyMC, zeus or ArviZ. PyTensor would spend a minute in a compiler."""
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("PYTENSOR_FLAGS", "cxx=")


@pytest.fixture(scope="session")
def public_data_directory():
    if not (directory := os.environ.get("CHAINWATCH_TEST_DATA")):
        pytest.skip("CHAINWATCH_TEST_DATA does not name the public sampler output")
    return Path(directory)


@pytest.fixture(scope="session")
def converged_chain():
    """A real, converged emcee run of 6,000 x 32 x 3. Copy it before changing it."""
    sampler = create_gaussian_sampler()
    sampler.run_mcmc(draw_initial_state(sampler), 6000)
    arrays = sampler.get_chain(), sampler.get_log_prob()
    for array in arrays:
        array.flags.writeable = False
    return arrays


@pytest.fixture
def start_process():
    """Start processes that end with the test."""
    processes = []

    def start(*command, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([str(word) for word in command], **pipes | options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
