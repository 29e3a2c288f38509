"""chainwatch summary, for one fit."""

import csv

import pytest

from support.posteriors import LATEX_LABELS, get_gaussian_chain
from support.processes import call_cli
from support.reports import parse_strict_json
from support.synthetic import write_emcee

NAMES = ["=cmd|x", r"\input{a}_%", r"$\Omega_m$"]


@pytest.fixture(autouse=True)
def _write_short_run():
    chain, log_prob = get_gaussian_chain()
    write_emcee("run.h5", chain[:60], log_prob[:60])


def summarize_short_run(*flags):
    result = call_cli("summary", "run.h5", "--names", ",".join(NAMES), *flags)
    assert result.returncode == 3
    return result.stdout


def test_summary_table_marks_unconverged_run():
    assert summarize_short_run().startswith("NOT CONVERGED")


def test_summary_json_marks_unconverged_run_and_keeps_names():
    record = parse_strict_json(summarize_short_run("--json"))
    assert record["converged"] is False
    assert list(record["parameters"]) == NAMES


def test_summary_csv_marks_unconverged_run_and_escapes_formula():
    row = next(csv.DictReader(summarize_short_run("--format", "csv").splitlines()))
    record = parse_strict_json(summarize_short_run("--json"))
    assert row["converged"] == "False"
    assert row["parameter"] == "'=cmd|x"
    assert float(row["mean"]) == record["parameters"][NAMES[0]]["mean"]


def test_summary_latex_marks_unconverged_run_and_escapes_names():
    latex = summarize_short_run("--format", "latex")
    assert "Not converged" in latex
    assert r"\textbackslash{}input\{a\}\_\% &" in latex


def test_summary_latex_keeps_labels_unescaped():
    latex = summarize_short_run("--format", "latex", "--labels", ",".join(LATEX_LABELS))
    for label in LATEX_LABELS:
        assert f"\n{label} & " in latex


@pytest.mark.parametrize("flag", ["--burn-in=-1", "--limit-level=95"])
def test_summary_each_reports_invalid_option_once(flag):
    result = call_cli("summary", "--each", "run.h5", "other.h5", flag)
    assert result.returncode == 2
    assert result.stderr.startswith("chainwatch: error: ")
    assert len(result.stderr.splitlines()) == 1
