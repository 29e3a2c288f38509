"""chainwatch samples."""

import csv
from pathlib import Path

import numpy as np
import pytest

import chainwatch
from support.posteriors import get_gaussian_chain
from support.processes import call_cli
from support.synthetic import write_emcee

CHAIN, LOG_PROB = get_gaussian_chain()


@pytest.fixture(autouse=True)
def _write_run():
    write_emcee("run.h5", CHAIN, LOG_PROB)


def write_samples(path):
    result = call_cli("samples", "run.h5", "-o", path, "--skip-walkers", 1, "--names", "a,=b,c")
    assert result.returncode == 0


def test_samples_writes_npz():
    write_samples("draws.npz")
    expected = chainwatch.samples("run.h5", skip_walkers=[1])
    with np.load("draws.npz") as archive:
        assert archive.files == ["samples", "names", "log_prob"]
        assert list(archive["names"]) == ["a", "=b", "c"]
        np.testing.assert_array_equal(archive["samples"], expected)
        np.testing.assert_array_equal(archive["log_prob"], expected.log_prob)


def test_samples_writes_csv_with_all_digits():
    write_samples("draws.csv")
    expected = chainwatch.samples("run.h5", skip_walkers=[1])
    header, *rows = csv.reader(Path("draws.csv").read_text().splitlines())
    assert header == ["a", "'=b", "c", "log_prob"]
    np.testing.assert_array_equal(
        np.array(rows, float), np.column_stack([expected, expected.log_prob])
    )


@pytest.mark.parametrize("path", ["draws.npz", "draws.csv"])
def test_samples_replaces_its_own_file(path):
    write_samples(path)
    size = Path(path).stat().st_size
    assert call_cli("samples", "run.h5", "-o", path, "--names=a,=b,c", "--thin=50").returncode == 0
    assert Path(path).stat().st_size < size


@pytest.mark.parametrize("path", ["chain.npz", "data.csv", "run.h5"])
def test_samples_replaces_no_other_file(path):
    np.savez("chain.npz", chain=CHAIN)
    Path("data.csv").write_text("x,y\n1,2\n")
    content = Path(path).read_bytes()
    assert call_cli("samples", "run.h5", "-o", path).returncode == 2
    assert Path(path).read_bytes() == content


def test_samples_exits_with_3_for_unconverged_run():
    assert call_cli("samples", "run.h5", "-o", "draws.npz", "--ess", 1e6).returncode == 3


def test_samples_refuses_thin_that_leaves_no_draws():
    result = call_cli("samples", "run.h5", "-o", "draws.npz", "--burn-in", 100, "--thin", 501)
    assert result.returncode == 2
    assert "thin=501 exceeds the 500 steps" in result.stderr
