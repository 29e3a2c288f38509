"""chainwatch evidence."""

import numpy as np
import pytest

import chainwatch
from support.posteriors import GAUSSIAN_BOUNDS
from support.processes import call_cli
from support.reports import parse_strict_json
from support.synthetic import generate_ar1_chain, write_emcee

BOUNDS_FLAGS = ("--bounds", "p0=-10:10,p1=-8:12", "--bounds", "p2=-50:50")


@pytest.fixture(autouse=True)
def _write_models():
    write_emcee("three.h5", *generate_ar1_chain((200, 32, 3), tau=1))
    write_emcee("two.h5", *generate_ar1_chain((200, 32, 2), tau=1))
    write_emcee("short.h5", *generate_ar1_chain((50, 32, 3)))


def test_evidence_json_has_result_of_function():
    record = parse_strict_json(call_cli("evidence", "three.h5", *BOUNDS_FLAGS, "--json").stdout)
    expected = chainwatch.evidence("three.h5", GAUSSIAN_BOUNDS)
    assert record["log_z"] == expected.log_z
    assert record["error"] == expected.error


def test_evidence_exits_with_3_for_unconverged_run():
    result = call_cli("evidence", "short.h5", *BOUNDS_FLAGS)
    assert result.returncode == 3
    assert result.stdout == ""
    assert "not converged" in result.stderr


def test_evidence_exits_with_2_without_bounds():
    result = call_cli("evidence", "two.h5")
    assert result.returncode == 2
    assert result.stdout == ""


def test_evidence_each_gives_bayes_factors_against_best_model():
    result = call_cli("evidence", "--each", "three.h5", "two.h5", *BOUNDS_FLAGS, "--json")
    worse, best = map(parse_strict_json, result.stdout.splitlines())
    assert best["log_bayes_factor"] == 0
    assert best["log_bayes_factor_error"] == 0
    assert worse["log_bayes_factor"] == pytest.approx(np.log(np.sqrt(2 * np.pi) / 100), abs=0.04)
    assert worse["log_bayes_factor_error"] == np.hypot(worse["error"], best["error"])


def test_evidence_each_tabulates_remaining_models_if_one_is_refused():
    result = call_cli("evidence", "--each", "three.h5", "short.h5", "two.h5", *BOUNDS_FLAGS)
    _, worse_line, best_line, caveat = result.stdout.splitlines()
    log_z, _, log_bayes_factor, _ = map(float, worse_line.split()[1:])
    best_log_z = float(best_line.split()[1])
    assert result.returncode == 3
    assert log_bayes_factor == pytest.approx(log_z - best_log_z, abs=0.0011)
    assert "constants" in caveat
    assert "no evidence for short.h5" in result.stderr


def test_evidence_each_refuses_bound_that_no_model_has():
    result = call_cli("evidence", "--each", "two.h5", "short.h5", "--normalised", "--bounds=q=0:1")
    assert result.returncode == 2
    assert result.stdout == ""
    assert "'q'" in result.stderr
