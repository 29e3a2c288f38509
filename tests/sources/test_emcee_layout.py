"""What an emcee file may contain: groups, links, blobs, names, and corrupt content."""

import os
import re
from pathlib import Path

import emcee
import h5py
import numpy as np
import pytest

import chainwatch
from support.chain_files import write_idle_emcee
from support.processes import call_cli
from support.reports import evaluate_chain, get_problem_kinds
from support.samplers import compute_gaussian_log_prob, create_gaussian_sampler, draw_initial_state
from support.simulation import CONVERGED_STEP_COUNT, draw_steps
from support.synthetic import generate_ar1_chain, write_emcee


@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "gzip"}, {"dtype": np.float32}, {"name": "fits/star 7"}],
    ids=["default", "gzip", "float32", "nested group"],
)
def test_check_of_file_equals_report_of_its_chain(options):
    chain, log_prob = generate_ar1_chain((2100, 16, 2), tau=5)
    report = chainwatch.check(write_emcee(Path("a b.h5"), chain, log_prob, **options))
    dtype = options.get("dtype", float)
    expected = evaluate_chain(chain.astype(dtype), log_prob.astype(dtype))
    assert report.converged
    assert report.window == expected.window
    assert report.tau == pytest.approx(expected.tau, rel=1e-9)


def write_after_user_block(steps):
    h5py.File("a.h5", "w", userblock_size=1024).close()
    return write_emcee("a.h5", *steps)


def write_linked_group(_):
    with h5py.File("runs/links.h5", "w") as file:
        file["star/fit"] = h5py.ExternalLink("real.h5", "/mcmc")
        file["dangling"] = h5py.ExternalLink("missing.h5", "/mcmc")
    return "runs/links.h5"


def write_linked_datasets(_):
    with h5py.File("a.h5", "w") as file:
        file.create_group("mcmc").attrs["iteration"] = CONVERGED_STEP_COUNT
        for name in ("chain", "log_prob"):
            file["mcmc"][name] = h5py.ExternalLink("runs/real.h5", f"/mcmc/{name}")
    return "a.h5"


@pytest.mark.parametrize(
    "write_file", [write_after_user_block, write_linked_group, write_linked_datasets]
)
def test_summary_is_unchanged_by_user_block_and_external_links(write_file):
    steps = draw_steps(CONVERGED_STEP_COUNT)
    os.mkdir("runs")
    write_emcee("runs/real.h5", *steps)
    assert chainwatch.summary(write_file(steps)) == chainwatch.summary("runs/real.h5")


@pytest.fixture
def interrupted_sampler():
    """It allocated 5,000 steps in a.h5 and took 20. Its blobs are p0 + 5, and a constant."""
    sampler = create_gaussian_sampler(
        backend=emcee.backends.HDFBackend("a.h5"),
        function=lambda coords: (compute_gaussian_log_prob(coords), coords[0] + 5, 1.0),
        vectorize=False,
    )
    states = sampler.sample(draw_initial_state(sampler), iterations=5000)
    for _ in range(20):
        next(states)
    return sampler


def test_check_ignores_unwritten_rows_and_blobs_by_default(interrupted_sampler):
    report = chainwatch.check("a.h5")
    assert report.steps == 20
    assert report.names == ("p0", "p1", "p2")


def test_blobs_option_adds_blobs_as_parameters(interrupted_sampler):
    report = chainwatch.check("a.h5", blobs=True, names=["a", "b", "c"])
    assert report.names == ("a", "b", "c", "blob[0]", "blob[1]")
    assert report.fixed == ("blob[1]",)
    rows = chainwatch.summary(interrupted_sampler, blobs=True)["parameters"]
    assert rows["blob[0]"]["mean"] == pytest.approx(rows["p0"]["mean"] + 5)


@pytest.mark.parametrize(
    "names",
    [["m", "Ω"], np.array([b"m", "Ω".encode()]), "m, Ω"],
    ids=["strings", "bytes", "one string"],
)
@pytest.mark.parametrize(
    "get_container",
    [lambda file: file["mcmc"].attrs, lambda file: file["mcmc"], lambda file: file.attrs],
    ids=["group attribute", "dataset", "root attribute"],
)
def test_check_uses_stored_parameter_names(names, get_container):
    with h5py.File(write_emcee("a.h5", *draw_steps(9)), "a") as file:
        get_container(file)["parameter_names"] = names
    assert chainwatch.check("a.h5").names == ("m", "Ω")


@pytest.fixture
def two_group_path():
    write_emcee("a.h5", *draw_steps(10), name="burn")
    return write_emcee("a.h5", *draw_steps(30, seed=1), name="real")


def test_group_option_selects_chain(two_group_path):
    assert chainwatch.check(two_group_path, group="burn").steps == 10


def test_missing_group_error_lists_existing_groups(two_group_path):
    with pytest.raises(ValueError, match="'mcmc'; the groups are burn, real"):
        chainwatch.check(two_group_path, group="mcmc")


def edit_file(edit):
    def apply_edit(path):
        with h5py.File(path, "a") as file:
            edit(file)

    return apply_edit


def replace_with_directory(path):
    path.unlink()
    path.mkdir()


# By the text that the error message must contain.
FILE_FAULTS = {
    "a directory": replace_with_directory,
    "not an HDF5 file": lambda path: path.write_text("a,b\n1,2\n"),
    "is truncated": lambda path: os.truncate(path, 20_000),
    "not an emcee file": edit_file(lambda file: file.move("mcmc/chain", "mcmc/other")),
    "no 'iteration'": edit_file(lambda file: file["mcmc"].attrs.pop("iteration")),
    "has 400 rows": edit_file(lambda file: file["mcmc"].attrs.modify("iteration", 500)),
    "copy, mcmc": edit_file(lambda file: file.copy("mcmc", "copy")),
    "limit": lambda path: emcee.backends.HDFBackend(path).reset(50_000, 5000),
}


def assert_file_error(result, cause):
    assert result.returncode == 2
    assert re.match(rf"chainwatch: error: .*a\.h5.*{re.escape(cause)}", result.stderr)
    assert "converged" not in result.stdout


@pytest.mark.parametrize("cause", FILE_FAULTS)
@pytest.mark.parametrize("command", ["check", "watch"])
def test_command_names_cause_of_unusable_file(command, cause):
    FILE_FAULTS[cause](write_emcee(Path("a.h5"), *draw_steps(CONVERGED_STEP_COUNT)))
    os.utime("a.h5", (0, 0))
    assert_file_error(call_cli(command, "a.h5"), cause)


def test_check_command_refuses_missing_file():
    assert_file_error(call_cli("check", "a.h5"), "no such file")


def test_check_command_refuses_empty_file():
    Path("a.h5").touch()
    assert_file_error(call_cli("check", "a.h5"), "is empty")


def test_check_refuses_steps_that_were_declared_but_never_written():
    emcee.backends.HDFBackend("a.h5").reset(8, 2)
    with h5py.File("a.h5", "a") as file:
        for name in ("chain", "log_prob"):
            file["mcmc"][name].resize(10**11, axis=0)
        file["mcmc"].attrs["iteration"] = 10**11
    with pytest.raises(ValueError, match="100,000,000,000 steps, but they were never written"):
        chainwatch.check("a.h5")


def test_samples_returns_each_row_once_from_many_batches(monkeypatch):
    monkeypatch.setattr("chainwatch.sources.emcee.reader.BATCH_BYTES", 20_000)
    chain, log_prob = draw_steps(2000)
    draws = chainwatch.samples(write_idle_emcee("a.h5", chain, log_prob), burn_in=0, thin=1)
    np.testing.assert_array_equal(draws, chain.reshape(-1, 2))


@pytest.mark.parametrize(
    ("name", "step_count", "parameter_count"),
    [
        ("brick_12Cpg", 10, 6),
        ("allesfitter_toi216", 100, 3),
        ("allesfitter_koi1003", 50, 4),
        ("sl6d_interrupted", 60, 6),
        ("sl6d_empty", 0, 6),
    ],
)
def test_check_reads_public_file(public_data_directory, name, step_count, parameter_count):
    report = chainwatch.check(public_data_directory / "emcee" / f"{name}.h5")
    assert report.steps == step_count
    assert len(report.names) == parameter_count
    assert not report.converged
    assert get_problem_kinds(report) == []


@pytest.mark.parametrize("name", ["allesfitter_toi216", "allesfitter_koi1003"])
def test_tau_of_thinned_public_file_is_one(public_data_directory, name):
    report = chainwatch.check(public_data_directory / "emcee" / f"{name}.h5")
    assert report.tau == pytest.approx(1, abs=0.2)
