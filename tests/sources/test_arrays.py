"""Chains as arrays, in memory and in numpy's files."""

import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import chainwatch
from support.processes import call_cli
from support.reports import parse_last_json_line
from support.synthetic import generate_ar1_chain

AXIS_ORDERS = {"steps": (0, 1, 2), "walkers": (1, 0, 2)}  # by what the first axis holds


@pytest.fixture
def chain():
    return generate_ar1_chain((600, 16, 3), tau=3)[0]


@pytest.mark.parametrize(
    ("step_count", "walker_count", "tau"),
    [(500, 250, 30), (60, 250, 3), (4000, 8, 30)],
    ids=["similar lengths", "more walkers than steps", "few walkers"],
)
def test_summary_detects_array_with_walkers_first(step_count, walker_count, tau):
    chain, _ = generate_ar1_chain((step_count, walker_count, 2), tau)
    assert chainwatch.summary(chain.swapaxes(0, 1)) == chainwatch.summary(chain)
    with pytest.raises(ValueError, match="walkers first"):
        chainwatch.Monitor().extend(chain.swapaxes(0, 1))


@pytest.mark.parametrize("tau", [0.1, 1, 20])
def test_check_does_not_transpose_array_with_sorted_walkers(tau):
    chain, _ = generate_ar1_chain((300, 64, 2), tau)
    walker_offsets = np.linspace(0, 1, 64)[:, None]
    assert chainwatch.check(chain + walker_offsets).steps == 300


@pytest.mark.parametrize("first_axis", AXIS_ORDERS)
def test_npy_file_is_read_in_either_axis_order(chain, first_axis):
    np.save("a.npy", chain.transpose(AXIS_ORDERS[first_axis]))
    np.testing.assert_array_equal(chainwatch.samples("a.npy"), chainwatch.samples(chain))
    assert f"assumed to have {first_axis} first" in call_cli("check", "a.npy").stderr


@pytest.mark.parametrize("first_axis", AXIS_ORDERS)
def test_npz_file_gives_names_and_log_prob_in_either_axis_order(chain, first_axis):
    chain = chain.transpose(AXIS_ORDERS[first_axis])
    log_prob = -0.5 * np.sum(chain**2, axis=2)
    np.savez_compressed("a.npz", chain=chain, lnprob=log_prob, names=[*"abc"], pickled=[{}])
    draws = chainwatch.samples("a.npz")
    assert draws.names == ("a", "b", "c")
    np.testing.assert_allclose(draws.log_prob, -0.5 * np.sum(np.square(draws), axis=1))
    assert call_cli("watch", "a.npz").returncode == 0


# By the text that the error message must contain.
UNUSABLE_ARRAYS = {
    "is flat": np.ones((500, 3)),
    "never unpickled": np.array([{}]),
    "do not show which axis": generate_ar1_chain((200, 300, 2), tau=1)[0],
    "real numbers": np.ones((5, 5, 5), complex),
}


@pytest.mark.parametrize("cause", UNUSABLE_ARRAYS)
@pytest.mark.parametrize("save_array", [np.save, np.savez], ids=["npy", "npz"])
def test_check_names_cause_of_unusable_array(save_array, cause):
    save_array("a", UNUSABLE_ARRAYS[cause])
    (path,) = os.listdir()
    with pytest.raises(ValueError, match=cause):
        chainwatch.check(path)


@pytest.mark.parametrize("save_array", [np.save, np.savez], ids=["npy", "npz"])
def test_check_refuses_truncated_file(chain, save_array):
    save_array("a", chain)
    (path,) = os.listdir()
    os.truncate(path, 100)
    with pytest.raises(ValueError, match="corrupt or truncated"):
        chainwatch.check(path)


@pytest.mark.parametrize(
    ("key", "message"),
    [("samples", r"'samples' of a\.npz is flat"), ("flat", "save it under the key 'chain'")],
    ids=["known key", "unknown key"],
)
def test_check_does_not_use_blobs_when_chain_is_flat(chain, key, message):
    np.savez("a.npz", **{key: chain.reshape(-1, 3)}, blobs=chain[..., :2] + 5)
    with pytest.raises(ValueError, match=message):
        chainwatch.check("a.npz")


def test_check_finds_only_chain_in_archive_without_loading_other_arrays(chain):
    large_array = np.zeros(2 * 10**6)
    np.savez("a.npz", blobs=chain[..., :2] + 5, walk=chain, data=large_array)
    result = call_cli("check", "a.npz", "--json")
    assert parse_last_json_line(result.stdout)["names"] == ["p0", "p1", "p2"]
    assert "'walk'" in result.stderr

    tracemalloc.start()
    chainwatch.check("a.npz")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < large_array.nbytes / 2


@pytest.mark.parametrize("fill_value", [0, np.nan])
@pytest.mark.parametrize("first_axis", AXIS_ORDERS)
@pytest.mark.parametrize("is_file", [False, True], ids=["memory", "file"])
def test_summary_ignores_unfilled_trailing_steps(chain, caplog, is_file, first_axis, fill_value):
    expected = chainwatch.summary(chain[:450])
    chain[450:] = fill_value
    array = chain.transpose(AXIS_ORDERS[first_axis])
    np.save("a.npy", array)
    assert chainwatch.summary(Path("a.npy") if is_file else array) == expected
    assert "only the first 450 of 600 steps are filled" in caplog.text


@pytest.mark.parametrize("fill_value", [0, np.nan])
def test_check_reports_unfilled_walker_as_problem(chain, fill_value):
    chain[450:] = fill_value
    chain[:, -1] = fill_value
    assert chainwatch.check(chain).problems[0].walkers == (15,)


def test_check_discards_load_during_which_file_changed(chain, monkeypatch):
    load_array = np.load

    def load_and_rewrite_once(*arguments, **options):
        monkeypatch.setattr(np, "load", load_array)
        array = load_array(*arguments, **options)
        np.save("a.npy", chain)
        return array

    np.save("a.npy", chain[:300])
    monkeypatch.setattr(np, "load", load_and_rewrite_once)
    assert chainwatch.check("a.npy").steps == len(chain)


def test_memory_error_is_not_reported_as_corruption(chain, monkeypatch):
    def fail_to_allocate(*_, **__):
        raise MemoryError("Unable to allocate 9 GiB")

    np.save("a.npy", chain)
    monkeypatch.setattr(np, "load", fail_to_allocate)
    result = call_cli("check", "a.npy")
    assert result.returncode == 2
    assert "out of memory: Unable to allocate 9 GiB" in result.stderr
