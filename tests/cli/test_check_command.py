"""The command ``check`` on one fit."""

import csv

import numpy as np
import pytest

import chainwatch
from support.processes import call_cli
from support.reports import parse_last_json_line
from support.simulation import CONVERGED_STEP_COUNT, draw_steps
from support.synthetic import write_emcee


@pytest.fixture
def path():
    return write_emcee("a.h5", *draw_steps(CONVERGED_STEP_COUNT))


@pytest.fixture
def path_with_outlier_walker():
    chain, log_prob = draw_steps(1000)
    chain[:, 5] += 40
    return write_emcee("it's.h5", chain, log_prob)


def test_check_prints_names_skipped_walkers_and_paste_line(path):
    result = call_cli("check", path, "--names", "x[0,1],$\\Omega_m$", "--skip-walkers", "1,4-5")
    assert result.returncode == 0
    assert "\nx[0,1] " in result.stdout
    assert "\n$\\Omega_m$ " in result.stdout
    assert "skipped walkers: 1, 4, 5" in result.stdout
    assert "chainwatch.samples(" in result.stdout


def test_check_json_names_unmet_criterion(path):
    result = call_cli("check", path, "--json", "--ess", "1e6", "--params", "p1")
    record = parse_last_json_line(result.stdout)
    assert result.returncode == 3
    assert record["names"] == ["p1"]
    assert record["waiting_for"] == ["ess"]


def test_check_json_has_null_for_undefined_tau():
    result = call_cli("check", write_emcee("a.h5", *draw_steps(9)), "--json")
    assert parse_last_json_line(result.stdout)["tau"] == [None, None]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        pytest.param(["--rhat", "0.9"], "rhat must be", id="invalid criterion"),
        pytest.param(["--list", "converged"], "need --each", id="list without each"),
        pytest.param(["--stall", "1h"], "need --each", id="stall without each"),
        pytest.param(["--each", "--list", "error", "--json"], "with --json", id="list with json"),
    ],
)
def test_check_refuses_invalid_flags(path, flags, message):
    result = call_cli("check", path, *flags)
    assert result.returncode == 2
    assert message in result.stderr


def test_paste_line_loads_draws_with_options_of_command(path_with_outlier_walker):
    result = call_cli("check", path_with_outlier_walker, "--skip-walkers", "5", "--ess", "900")
    namespace = {"chainwatch": chainwatch}
    exec(result.stdout.splitlines()[-1], namespace)
    assert np.std(namespace["samples"], axis=0) == pytest.approx([1, 1], abs=0.05)
    assert namespace["samples"].report.criteria.ess == 900


def test_summary_exports_name_skipped_walkers_and_params(path_with_outlier_walker):
    summary = chainwatch.summary(path_with_outlier_walker, skip_walkers=[5], params=[0])
    row = next(csv.DictReader(summary.to_csv().splitlines()))
    assert row["skipped_walkers"] == "5"
    assert row["skipped_params"] == "p1"
    assert "skipped walkers: 5" in summary.to_latex()
