"""What only a real process of the command line shows: the demo, imports and failed writes."""

import os
import resource
from pathlib import Path

import numpy as np
import pytest

import chainwatch
from support.processes import CHAINWATCH, call_cli, run_cli
from support.reports import parse_last_json_line
from support.simulation import CONVERGED_STEP_COUNT, draw_steps
from support.synthetic import write_emcee

MAX_FILE_BYTES = 9999  # less than any figure needs


@pytest.fixture
def path():
    return write_emcee("a.h5", *draw_steps(CONVERGED_STEP_COUNT))


def test_demo_converges_to_least_squares_line():
    x = np.linspace(0, 10, 60)
    y = 2 * x - 1 + np.random.RandomState(1).randn(60)
    result = call_cli("demo", "--json")
    record = parse_last_json_line(result.stdout)
    assert result.returncode == 0
    assert record["converged"]
    assert record["median"] == pytest.approx(np.polyfit(x, y, 1), abs=0.02)


@pytest.mark.usefixtures("with_scipy")
def test_check_imports_no_slow_module(path):
    result = run_cli("check", path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    modules = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "h5py" in modules
    assert not modules & {"emcee", "scipy", "rich", "matplotlib", "numpy.ma", "watchdog"}


@pytest.mark.parametrize("command", ["check", "summary"])
def test_command_exits_2_when_stdout_is_full(path, start_process, command):
    with open("/dev/full", "w") as full_device:
        process = start_process(*CHAINWATCH, command, path, stdout=full_device)
    _, log = process.communicate(timeout=60)
    assert process.returncode == 2
    assert "No space left" in log


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_plot_replaces_own_figure_but_not_foreign_file(suffix):
    chain, _ = draw_steps(20)
    figure_path = Path(f"out.{suffix}")
    for _ in range(2):
        chainwatch.plot(chain[:, :4, :1], figure_path)
    figure_path.write_text("a thesis")
    with pytest.raises(ValueError, match="did not write"):
        chainwatch.plot(chain, figure_path)
    assert figure_path.read_text() == "a thesis"


def test_plot_keeps_previous_figure_when_write_fails():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))

    write_emcee("a.h5", *draw_steps(20))
    chainwatch.plot("a.h5", "out.svg")
    content = Path("out.svg").read_bytes()
    result = run_cli("plot", "a.h5", "-o", "out.svg", preexec_fn=limit_file_size)
    assert result.returncode == 2
    assert "too large" in result.stderr
    assert Path("out.svg").read_bytes() == content
    assert sorted(os.listdir()) == ["a.h5", "out.svg"]
