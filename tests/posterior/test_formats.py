"""The exact text of a hand-written summary, in each format."""

import csv
import json
import math

import pytest

from support.posteriors import BIMODAL_ROW, create_estimate, create_summary, create_summary_row
from support.reports import parse_strict_json

ROW = create_summary_row()

EXPECTED_LATEX = r"""
\begin{tabular}{lcrrr}
\hline
\noalign{\smallskip}
Parameter & Median and 68\% equal-tailed interval & $\hat{R}$ & Bulk ESS & Tail ESS \\
\hline
\noalign{\smallskip}
m & ${1.23}^{+0.50}_{-0.25}$ & 1.004 & 1500 & 2500 \\
\noalign{\smallskip}
$\beta_1$ & ${1.23}^{+0.50}_{-0.25}$ & 1.004 & 1500 & 2500 \\
\noalign{\smallskip}
\multicolumn{5}{l}{Not converged: these numbers are tentative.} \\
\multicolumn{5}{l}{Split R-hat is between four groups of walkers.} \\
\multicolumn{5}{l}{skipped parameters: log\_f} \\
\hline
\end{tabular}
""".strip()

EXPECTED_TEXT = """
Converged: 3000 steps, burn-in 100, 68% equal-tailed intervals
parameter      mean    sd  median   low  high  best  mcse  R-hat  bulk ESS  tail ESS
m              1.30  0.40    1.23  0.98  1.73  1.10  0.02  1.004      1500      2500
b              1.30  0.40    1.23  0.98  1.73     -  0.02  1.004      1500      2500
  mode of 70%                -3.0  -4.0  -1.5
  mode of 30%                3.00  2.75  3.25
b has 2 modes: quote each, with its weight.
""".strip()


def get_first_latex_cells(summary):
    return summary.to_latex().splitlines()[6].split(" & ")


def test_to_latex_gives_exact_table():
    summary = create_summary(
        {"m": ROW, "b": ROW},
        labels={"b": r"$\beta_1$"},
        converged=False,
        ensemble=True,
        skipped_params=["log_f"],
    )
    assert summary.to_latex() == EXPECTED_LATEX


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        pytest.param("&%$#_{}", r"\&\%\$\#\_\{\}", id="reserved"),
        pytest.param("$a_1$", r"\$a\_1\$", id="mathematics"),
        pytest.param(r"\input{a}", r"\textbackslash{}input\{a\}", id="command"),
        pytest.param("[0]*", "{[}0{]}{*}", id="line-break-arguments"),
        pytest.param("~^", r"\textasciitilde{}\textasciicircum{}", id="accents"),
        pytest.param("<|>", r"\textless{}\textbar{}\textgreater{}", id="font-dependent"),
        pytest.param("a\nb", r"a\textbackslash{}nb", id="control-character"),
    ],
)
def test_to_latex_escapes_name(name, expected):
    assert get_first_latex_cells(create_summary({name: ROW}))[0] == expected


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        pytest.param(create_summary_row(bound="lower"), r"$< 2.10$ (95\%)", id="upper-limit"),
        pytest.param(create_summary_row(bound="upper"), r"$> 0.60$ (95\%)", id="lower-limit"),
        pytest.param(create_summary_row(bound="both"), "${1.23}^{+0.50}_{-0.25}$", id="two-bounds"),
        pytest.param(create_summary_row(sd=0.0), "$1.23456$ (fixed)", id="fixed"),
        pytest.param(create_summary_row(mcse=0.3), "${1.23}^{+0.50}_{-0.25}$", id="large-mcse"),
        pytest.param(
            create_summary_row(**create_estimate(3e-12, minus=1e-12, plus=2e-12), mcse=1e-13),
            r"${3.0 \times 10^{-12}}^{+2.0 \times 10^{-12}}_{-1.0 \times 10^{-12}}$",
            id="exponent",
        ),
        pytest.param(
            BIMODAL_ROW,
            r"\begin{tabular}[t]{c}${-3.0}^{+1.5}_{-1.0}$ (70\%) \\[2pt] "
            r"${3.00}^{+0.25}_{-0.25}$ (30\%)\end{tabular}",
            id="two-modes",
        ),
    ],
)
def test_to_latex_quotes_value_by_shape_of_posterior(row, expected):
    assert get_first_latex_cells(create_summary({"m": row}))[1] == expected


def test_to_latex_says_that_rhat_compares_runs():
    summary = create_summary({"m": ROW}, ensemble=True, runs=3)
    assert "{Split R-hat is between 3 runs.}" in summary.to_latex()


def test_str_gives_exact_table():
    summary = create_summary({"m": create_summary_row(best=1.1), "b": BIMODAL_ROW})
    assert str(summary) == EXPECTED_TEXT


@pytest.mark.parametrize(
    ("bound", "expected"),
    [
        ("lower", "m piles against its lower bound: quote the limit m < 2.10 (95%)."),
        ("upper", "m piles against its upper bound: quote the limit m > 0.60 (95%)."),
        ("both", "m reaches both of its bounds: its interval rests on the prior."),
    ],
    ids=["lower", "upper", "both"],
)
def test_str_advises_on_bounded_parameter(bound, expected):
    summary = create_summary({"m": create_summary_row(bound=bound)})
    assert str(summary).splitlines()[-1] == expected


def test_html_escapes_name():
    html = create_summary({"<b>": ROW})._repr_html_()
    assert "<td>&lt;b&gt;</td><td>1.30</td>" in html


def test_to_csv_keeps_all_digits_and_modes():
    summary = create_summary({"m": BIMODAL_ROW}, skipped_walkers=[3, 4])
    (record,) = csv.DictReader(summary.to_csv().splitlines())
    assert record["median"] == "1.23456"
    assert record["rhat_rank"] == "1.02"
    assert record["skipped_walkers"] == "3 4"
    assert json.loads(record["modes"]) == BIMODAL_ROW["modes"]


def test_to_json_writes_null_for_nan():
    summary = create_summary({"m": create_summary_row(rhat=math.nan)})
    assert parse_strict_json(summary.to_json())["parameters"]["m"]["rhat"] is None
