"""Which paths count as fits."""

import os
from pathlib import Path

import numpy as np
import pytest

import chainwatch
from chainwatch.sources.fit_locator import FitLocator
from support.synthetic import (
    generate_ar1_chain,
    generate_metropolis_table,
    write_cobaya,
    write_emcee,
    write_stan,
)


@pytest.fixture
def mixed_directory():
    """Chains of every format, among the other outputs of a job array."""
    os.makedirs("fits/monte")
    os.makedirs("fits/plots")
    chain, log_prob = generate_ar1_chain((200, 8, 2))
    write_emcee("fits/a.h5", chain, log_prob)
    write_stan("fits/stan.csv", chain[:, 0])
    np.save("fits/saved.npy", chain)
    np.savez("fits/archive.npz", chain=chain)
    for number in (1, 2):
        write_cobaya(f"fits/cobaya.{number}.txt", generate_metropolis_table(20, seed=number))
    np.savetxt("fits/monte/day_9__1.txt", generate_metropolis_table(20))
    Path("fits/broken.h5").write_text("no chain")

    np.save("fits/flat.npy", chain[0])
    np.savez("fits/samples.npz", samples=chain[0], names=["a", "b"])
    np.savetxt("fits/data_1.txt", chain[0])
    Path("fits/catalogue.csv").write_text(chainwatch.summary("fits/stan.csv").to_csv())
    list(chainwatch.watch("fits/a.h5", status="fits/status.json", timeout=0))
    for name in ("slurm-1.out", "fit.py", ".a.h5", "empty.csv"):
        Path("fits", name).touch()


def test_directory_lists_only_chains(mixed_directory):
    listing = FitLocator("fits").scan_paths()
    names = ["a.h5", "archive.npz", "broken.h5", "cobaya", "monte", "saved.npy", "stan.csv"]
    assert listing.paths == [f"fits/{name}" for name in names]
    assert listing.is_open


@pytest.mark.parametrize("path", ["fits/monte", "fits/monte/", "fits/cobaya", "fits/missing.h5"])
def test_single_fit_is_closed_set(mixed_directory, path):
    listing = FitLocator(path).scan_paths()
    assert listing.paths == [path]
    assert not listing.is_open


def test_pattern_skips_status_files(mixed_directory):
    listing = FitLocator("fits/sta*").scan_paths()
    assert listing.paths == ["fits/stan.csv"]
    assert listing.is_open


def test_recursive_pattern_and_repeated_path_give_each_fit_once():
    os.makedirs("fits/a/b")
    for path in ("fits/a/1.h5", "fits/a/b/2.h5"):
        Path(path).touch()
    paths = FitLocator(["fits/**/*.h5", "./fits/a/1.h5"]).scan_paths().paths
    assert paths == ["fits/a/1.h5", "fits/a/b/2.h5"]


def test_existing_name_with_brackets_is_not_a_pattern():
    Path("star[1].h5").touch()
    listing = FitLocator("star[1].h5").scan_paths()
    assert listing.paths == ["star[1].h5"]
    assert not listing.is_open


def test_text_file_joins_once_it_holds_a_chain():
    os.mkdir("fits")
    Path("fits/a.csv").touch()
    locator = FitLocator("fits")
    assert locator.scan_paths().paths == []
    write_stan("fits/a.csv", np.ones((3, 2)))
    assert locator.scan_paths().paths == ["fits/a.csv"]
