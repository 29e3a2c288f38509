"""Which arguments count as one run or several, and which are refused."""

import os
import shutil

import emcee
import numpy as np
import pytest

import chainwatch
from support.chain_files import get_weighted_tables, write_cobaya_chains
from support.processes import call_cli
from support.reports import parse_last_json_line
from support.simulation import draw_steps
from support.synthetic import generate_ar1_chain, write_emcee, write_stan


@pytest.mark.parametrize("index", [np.s_[:], np.s_[:, 0]], ids=["three axes", "two axes"])
def test_arrays_of_unequal_length_are_separate_runs(index):
    step_counts = [3000, 4000]
    chains = [generate_ar1_chain((count, 1, 2), tau=3, seed=count)[0] for count in step_counts]
    report = chainwatch.check([chain[index] for chain in chains])
    assert report.converged
    assert [run.steps for run in report.runs] == step_counts


def test_several_groups_are_separate_runs_with_own_burn_in():
    write_emcee("a.h5", *draw_steps(60), name="a")
    chain, log_prob = draw_steps(1000, seed=1)
    chain[:200] += 30
    write_emcee("a.h5", chain, log_prob, name="b")
    result = call_cli("check", "a.h5", "--group", "a", "--group", "b", "--json")
    record = parse_last_json_line(result.stdout)
    assert result.returncode == 3
    assert [run["steps"] for run in record["runs"]] == [60, 1000]
    assert record["burn_in"] < record["steps"] < record["runs"][1]["burn_in"]
    assert "step 60 to 1000 of 2 runs" in str(chainwatch.check("a.h5", group=["a", "b"]))


def test_check_refuses_two_spellings_of_one_path():
    write_emcee("a.h5", *draw_steps(10))
    with pytest.raises(ValueError, match="given twice"):
        chainwatch.check(["a.h5", "./a.h5"])


DUPLICATORS = {
    "copy": lambda chain, log_prob: shutil.copy("a.h5", "b.h5"),
    "hard link": lambda chain, log_prob: os.link("a.h5", "b.h5"),
    "earlier backup": lambda chain, log_prob: write_emcee("b.h5", chain[:150], log_prob[:150]),
    "float32": lambda chain, log_prob: write_emcee("b.h5", chain, log_prob, dtype=np.float32),
}


@pytest.mark.parametrize("duplicate", DUPLICATORS)
def test_check_refuses_duplicate_as_second_run(duplicate):
    chain, log_prob = draw_steps(400)
    write_emcee("a.h5", chain, log_prob)
    DUPLICATORS[duplicate](chain, log_prob)
    with pytest.raises(ValueError, match=r"b\.h5: its first steps equal those of a\.h5"):
        chainwatch.check(["a.h5", "b.h5"])


def test_readers_work_without_linux_only_functions(monkeypatch):
    for name in ("pread", "posix_fadvise"):
        monkeypatch.delattr(os, name)
    chain, log_prob = draw_steps(400)
    table = get_weighted_tables()[0][:300]
    assert chainwatch.summary(write_cobaya_chains([table]))["steps"] == table[:, 0].sum()
    assert chainwatch.summary(write_stan("a.csv", chain[:, 0]))["steps"] == 400
    # A new compressed file is read again, after its cached pages have been dropped.
    gzip_path = write_emcee("a.h5", chain, log_prob, compression="gzip")
    assert chainwatch.summary(gzip_path)["steps"] == 400


@pytest.mark.parametrize("kind", ["array", "npy", "backend"])
def test_check_refuses_group_that_would_select_nothing(kind):
    chain, log_prob = generate_ar1_chain((50, 8, 2))
    np.save("a.npy", chain)
    backend = emcee.backends.HDFBackend(write_emcee("a.h5", chain, log_prob))
    source = {"array": chain, "npy": "a.npy", "backend": backend}[kind]
    with pytest.raises(ValueError, match=r"group='other'.* selects a chain in an emcee file"):
        chainwatch.check(source, group="other")
