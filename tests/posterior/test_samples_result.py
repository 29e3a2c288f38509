"""`Samples` as a sequence of rows with named columns."""

import pickle

import numpy as np
import pytest

import chainwatch
from support.posteriors import get_gaussian_chain

CHAIN, _ = get_gaussian_chain()
ROWS = CHAIN[109::10].reshape(-1, 3)


@pytest.fixture(scope="module")
def draws():
    return chainwatch.samples(CHAIN, names=["m", "b", "keys"], burn_in=100, thin=10)


def test_samples_is_not_dictionary(draws):
    assert not isinstance(draws, dict)


def test_samples_converts_to_array_of_rows(draws):
    assert draws.shape == ROWS.shape
    assert len(draws) == len(ROWS)
    np.testing.assert_array_equal(np.asarray(draws), ROWS)


def test_samples_is_not_modified_through_array_copy(draws):
    assert not np.shares_memory(np.array(draws), draws.array)


def test_samples_iterates_rows(draws):
    np.testing.assert_array_equal(list(draws), ROWS)


def test_samples_reversed_iterates_rows_backwards(draws):
    np.testing.assert_array_equal(list(reversed(draws)), ROWS[::-1])


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        pytest.param(ROWS[7], True, id="row"),
        pytest.param(ROWS[7].tolist(), True, id="row-as-list"),
        pytest.param(ROWS[7] + [0, 0, 1], False, id="partly-equal-row"),
        pytest.param(ROWS[7, :2], False, id="short-row"),
        pytest.param(ROWS[7, 0], False, id="scalar"),
        pytest.param(None, False, id="none"),
        pytest.param("m", True, id="name"),
        pytest.param("q", False, id="unknown-name"),
    ],
)
def test_samples_contains_its_rows_and_names(draws, item, expected):
    assert (item in draws) is expected


@pytest.mark.parametrize(
    "key",
    [3, np.intp(-1), np.s_[2:5], np.s_[:, 1], np.s_[2, 1], ROWS[:, 0] > 0],
    ids=["row", "last-row", "slice", "column", "element", "mask"],
)
def test_samples_indexes_as_array(draws, key):
    np.testing.assert_array_equal(draws[key], ROWS[key], strict=True)


def test_samples_row_behaves_as_plain_array(draws):
    row = draws[0]
    assert type(2 * row) is np.ndarray
    assert type(row @ row) is np.float64
    assert type(row.sum()) is np.float64
    assert repr(row) == repr(ROWS[0])


def test_samples_gives_column_by_name(draws):
    np.testing.assert_array_equal(draws["b"], ROWS[:, 1])


def test_samples_lists_names_for_unknown_name(draws):
    with pytest.raises(KeyError, match="'q': the parameters are m, b, keys"):
        draws["q"]


def test_samples_survives_pickling(draws):
    restored = pickle.loads(pickle.dumps(draws))
    assert restored.names == draws.names
    assert restored.report == draws.report
    np.testing.assert_array_equal(restored, ROWS)
