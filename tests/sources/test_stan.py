"""CmdStan's CSV files: synthetic, recorded from CmdStan, and public."""

from pathlib import Path

import numpy as np
import pytest

import chainwatch
from support.chain_files import write_stan_chains
from support.processes import ROOT, call_cli
from support.reports import find_first_report, get_problem_kinds, parse_last_json_line
from support.synthetic import generate_ar1_chain, write_stan

RECORDED_DIRECTORY = ROOT / "tests" / "data" / "stan"


@pytest.fixture
def chain():
    return generate_ar1_chain((1000, 4, 2), tau=1.5)[0]


@pytest.fixture
def path(chain):
    return write_stan(Path("a.csv"), chain[:, 0])


def remove_comments(text):
    return "".join(line for line in text.splitlines(keepends=True) if not line.startswith("#"))


def test_check_uses_saved_warm_up_as_burn_in(chain):
    chain[:100] += 50
    report = chainwatch.check(write_stan_chains(chain, warm_up=100, thin=3))
    assert report.converged
    assert report.names == ("x.1", "x.2")
    assert report.steps == 1000
    assert report.burn_in == 100
    assert report.window == (100, 1000)
    assert report.rhat == pytest.approx(chainwatch.split_rhat(chain[100:].swapaxes(0, 1)), abs=1e-7)


def test_summary_discards_warm_up_despite_smaller_burn_in(chain):
    assert chainwatch.summary(write_stan_chains(chain, warm_up=100), burn_in=0)["burn_in"] == 100


def test_check_requires_tail_ess_when_bulk_has_converged(chain):
    log_scale, _ = generate_ar1_chain((1000, 4, 1), tau=60, seed=5)
    chain[..., :1] *= np.exp(0.5 * log_scale)
    report = chainwatch.check(write_stan_chains(chain))
    assert report.rhat.max() < 1.01
    assert report.ess.min() > 1000
    assert "ess_tail" in report.waiting_for
    assert not report.converged


def test_watch_counts_only_complete_lines_of_growing_file(path):
    content = path.read_bytes()
    path.write_bytes(content[:50])
    reports = chainwatch.watch(path, timeout=100)
    assert next(reports).steps == 0
    for size in (1001, 20_007):
        path.write_bytes(content[:size])
        complete_lines = content[:size].split(b"\n")[:-1]
        row_count = sum(line.startswith(b"-") for line in complete_lines)
        assert find_first_report(reports, lambda report, count=row_count: report.steps == count)


def test_watch_restarts_for_replaced_file_and_ends_at_footer(chain, path):
    content = path.read_bytes()
    expected = chainwatch.check(path)
    write_stan(path, chain[:300, 0], finished=False)
    reports = chainwatch.watch(path, timeout=100)
    assert next(reports).steps == 300
    write_stan(path, chain[:600, 1] + 9, finished=False)
    assert find_first_report(reports, lambda report: report.steps == 600).median.min() > 8
    path.write_bytes(content)
    *_, last_report = reports
    assert last_report.stop_reason == "finished"
    assert last_report.rhat == pytest.approx(expected.rhat)


TEXT_EDITS = {
    "byte order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "spaces": lambda text: text.replace(",", ", "),
    "trailing comma": lambda text: text.replace("\n", ",\n"),
    "no comments": remove_comments,
    "quoted names": lambda text: text.replace("x.1,x.2", '"x.1","x.2"'),
}


@pytest.mark.parametrize("edit", TEXT_EDITS)
def test_check_is_unchanged_by_editor_formatting(path, edit):
    expected = chainwatch.check(path)
    path.write_bytes(TEXT_EDITS[edit](path.read_text()).encode())
    assert chainwatch.check(path) == expected


def write_with_invalid_value(chain, text):
    """Write ``text`` in place of a value in the sixth row, which is line 18."""
    chain[5, 0, 1] = -np.inf
    path = write_stan(Path("a.csv"), chain[:, 0])
    path.write_text(path.read_text().replace("-inf", text))
    return path


def test_check_reports_signed_nan_as_non_finite(chain):
    report = chainwatch.check(write_with_invalid_value(chain, "-nan"))
    assert "non-finite" in get_problem_kinds(report)


def test_check_names_line_with_invalid_number(chain):
    with pytest.raises(ValueError, match="line 18 is not a row of 9 numbers"):
        chainwatch.check(write_with_invalid_value(chain, "text"))


def test_check_does_not_skip_spreadsheet_error_as_comment(path):
    path.write_text(path.read_text().replace("\n-", "\n#VALUE!,", 1))
    with pytest.raises(ValueError, match="line 13 is not a row"):
        chainwatch.check(path)


def test_params_flag_accepts_brackets_for_stan_name(path):
    result = call_cli("check", path, "--json", "--params", "x[2]")
    assert parse_last_json_line(result.stdout)["names"] == ["x.2"]


@pytest.mark.parametrize(
    ("method", "columns"),
    [("laplace", "log_p__,log_q__,x"), ("generate_quantities", "y.1,y.2,y.3")],
)
def test_check_refuses_method_other_than_sample(method, columns):
    Path("a.csv").write_text(f"# stan_version_major = 2\n# method = {method}\n{columns}\n1,2,3\n")
    with pytest.raises(ValueError, match=f"not MCMC output.*{method}"):
        chainwatch.check("a.csv")


def test_summary_of_recorded_output_matches_stansummary():
    summary = chainwatch.summary(sorted(RECORDED_DIRECTORY.glob("line_?.csv")))
    assert summary["steps"] == 367
    assert summary["burn_in"] == 67
    keys = ("mean", "sd", "ess_bulk", "ess_tail", "rhat_rank")
    mu_values = [summary["parameters"]["mu"][key] for key in keys]
    log_prob_values = [summary["log_prob"][key] for key in keys]
    assert mu_values == pytest.approx([6.484031, 3.511165, 560.2119, 484.4558, 1.002927], 1e-4)
    assert log_prob_values == pytest.approx([-24.21344, 1.003879, 438.409, 381.013, 1.001503], 1e-4)


@pytest.mark.parametrize(
    ("name", "step_count", "divergence_count"),
    [("schools", 150, 1), ("fixed", 10, 0), ("no_draws", 0, 0)],
)
def test_check_reads_recorded_output(name, step_count, divergence_count):
    report = chainwatch.check(RECORDED_DIRECTORY / f"{name}.csv")
    assert report.steps == step_count
    assert report.burn_in == 0
    assert report.divergences == divergence_count
    assert ("divergences" in get_problem_kinds(report)) == (divergence_count > 0)


def test_check_refuses_recorded_variational_output():
    with pytest.raises(ValueError, match="method was 'variational'"):
        chainwatch.check(RECORDED_DIRECTORY / "variational.csv")


def test_check_reads_warm_up_from_rstan_header():
    cmdstan_path = RECORDED_DIRECTORY / "line_1.csv"
    header = (
        "# Sample generated by Stan\n# iter=1100\n# warmup=200\n# save_warmup=1\n# thin=3\n"
        "# sampler_t=NUTS(diag_e)\n#\n"
    )
    Path("rstan.csv").write_text(header + remove_comments(cmdstan_path.read_text()))
    assert chainwatch.check("rstan.csv") == chainwatch.check(cmdstan_path)


@pytest.fixture
def stan_directory(public_data_directory):
    return public_data_directory / "stan"


def test_check_of_public_chains_matches_published_rhat(stan_directory):
    report = chainwatch.check(sorted(stan_directory.glob("bern?.csv")))
    assert report.converged
    assert report.rhat == pytest.approx([1.00721797217], abs=1e-9)


@pytest.mark.parametrize(
    ("key", "expected_theta", "expected_log_prob", "tolerance"),
    [
        pytest.param("rhat_rank", 1.006789, 1.00073, 1e-5, id="rhat_rank"),
        pytest.param("mcse", 0.00323, 0.02016, 1e-5, id="mcse"),
        pytest.param("ess_bulk", 1407.5124, 1512.7684, 1e-3, id="ess_bulk"),
        pytest.param("ess_tail", 1291.7131, 1591.9707, 1e-3, id="ess_tail"),
    ],
)
def test_summary_of_public_chains_matches_published_value(
    stan_directory, key, expected_theta, expected_log_prob, tolerance
):
    summary = chainwatch.summary(sorted(stan_directory.glob("bern?.csv")))
    assert summary["parameters"]["theta"][key] == pytest.approx(expected_theta, abs=tolerance)
    assert summary["log_prob"][key] == pytest.approx(expected_log_prob, abs=tolerance)


def test_public_mixture_chains_disagree(stan_directory):
    paths = sorted(stan_directory.glob("mix_output*"))
    assert get_problem_kinds(chainwatch.check(paths)) == ["runs-disagree"]
    rows = chainwatch.summary(paths)["parameters"]
    for name in ("mu.1", "mu.2", "theta"):
        assert rows[name]["rhat_rank"] == pytest.approx(1.83, abs=0.01)


def test_public_eight_schools_chain_has_divergences(stan_directory):
    report = chainwatch.check(stan_directory / "eight_schools_output.csv")
    assert not report.converged
    assert report.divergences == 7
    assert "7 of 1000" in report.problems[0].message


def test_check_refuses_public_variational_output(stan_directory):
    with pytest.raises(ValueError, match="not MCMC output"):
        chainwatch.check(stan_directory / "bernoulli_variational.csv")


@pytest.mark.parametrize(
    ("name", "step_count", "burn_in"),
    [
        ("bernoulli_warmup", 2000, 1000),
        ("bernoulli_thin", 1000, 0),
        ("bernoulli_no_samples", 0, 0),
        ("fixed_param_output", 10, 0),
    ],
)
def test_check_reads_public_file(stan_directory, name, step_count, burn_in):
    report = chainwatch.check(stan_directory / f"{name}.csv")
    assert report.steps == step_count
    assert report.burn_in == burn_in
    assert report.divergences == 0
