"""The array functions, against the definitions and against the estimators."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator

import fastimb
from fastimb import functional
from fastimb.exceptions import ParameterError
from tests import naive
from tests.cases import Case, assert_same

X, y = Case("SMOTE", None).smooth()


@pytest.fixture
def no_estimator(monkeypatch):
    def refuse(estimator, name, value):
        raise AssertionError(f"{type(estimator).__name__} was built")

    return lambda: monkeypatch.setattr(BaseEstimator, "__setattr__", refuse)


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("asks_itself", [True, False])
def test_kneighbors_orders_by_distance_and_then_by_row(container, asks_itself, no_estimator):
    no_estimator()
    rows = np.rint(X)  # so that many distances tie
    queries = rows if asks_itself else rows[:40] + 0.5
    squares = naive.squares(queries, rows)
    if asks_itself:
        np.fill_diagonal(squares, np.inf)
    distances, indices = functional.kneighbors(
        container(rows), 4, queries=None if asks_itself else container(queries)
    )
    np.testing.assert_array_equal(indices, np.argsort(squares, kind="stable")[:, :4])
    np.testing.assert_array_equal(distances, np.sqrt(np.sort(squares)[:, :4]))


def test_adasyn_ratios_are_shares_of_other_classes(no_estimator):
    no_estimator()
    squares = naive.squares(X, X) + np.diag(np.full(len(X), np.inf))
    expected = (y[np.argsort(squares, kind="stable")[:, :7]] != 1).mean(axis=1)[y == 1]
    assert 0 < expected.mean() < 1
    np.testing.assert_array_equal(functional.adasyn_ratios(X, y, 1, k=7), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("order", "CF")
def test_interpolate_follows_its_formula(dtype, order):
    generator, rows = np.random.default_rng(0), np.array(X * 100, dtype, order=order)
    (base, neighbor), step = (
        generator.integers(len(X), size=(2, 300_000)),
        generator.random(300_000),
    )
    moves = step[:, None] * (rows[neighbor] - rows[base])
    expected = (rows[base] + (np.rint(moves) if dtype is np.int16 else moves)).astype(dtype)
    np.testing.assert_array_equal(functional.interpolate(rows, base, neighbor, step), expected)
    out = np.zeros_like(expected, order=order)
    assert functional.interpolate(rows, base, neighbor, step, out=out) is out
    np.testing.assert_array_equal(out, expected)


@pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning")
@pytest.mark.parametrize("settings", [{}, {"metric": "cosine", "sampling_strategy": "all"}])
def test_the_functions_give_their_estimators_rows(settings, no_estimator):
    smoted = fastimb.SMOTE(random_state=1, k_neighbors=3, **settings).fit_resample(X, y)
    adapted = fastimb.ADASYN(random_state=1, exact_counts=True, **settings).fit_resample(X, y)
    (editor := fastimb.EditedNearestNeighbours(kind_sel="mode", **settings)).fit_resample(X, y)
    no_estimator()
    assert_same(functional.smote(X, y, random_state=1, k_neighbors=3, **settings), smoted)
    assert_same(functional.adasyn(X, y, random_state=1, exact_counts=True, **settings), adapted)
    kept = functional.edited_nearest_neighbours(X, y, kind_sel="mode", **settings)
    np.testing.assert_array_equal(kept, editor.sample_indices_)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_numpys_odd_types():
    assert functional.kneighbors(X, np.uint8(255))[1].shape == (len(X), 255)
    assert functional.interpolate(np.matrix([[0], [8]]), [0], [1], [0.25]).tolist() == [[2]]


SPOILED = np.where(np.arange(len(X))[:, None] == 9, np.nan, X)
WRONG_CALLS = {
    "NaN in column 0, row 9": lambda: functional.kneighbors(SPOILED, 3),
    "NaN in column 0, row 0": lambda: functional.kneighbors(X, 3, queries=SPOILED[9:]),
    "holds NaN": lambda: functional.interpolate(SPOILED, [0], [9], [0.5]),
    "X holds NaN": lambda: functional.smote(SPOILED, y),
    "queries have 2 columns, but X has 6": lambda: functional.kneighbors(X, 3, queries=X[:, :2]),
    "in the same order": lambda: functional.kneighbors(
        pd.DataFrame(X), 3, queries=pd.DataFrame(X).iloc[:, ::-1]
    ),
    "3 neighbours need 4 rows": lambda: functional.kneighbors(X[:3], 3),
    "must be a table": lambda: functional.kneighbors(X[0], 1),
    "k must be a whole number": lambda: functional.kneighbors(X, 0),
    "base runs from -1": lambda: functional.interpolate(X, [-1], [0], [0.5]),
    "neighbor runs from 300": lambda: functional.interpolate(X, [0], [len(X)], [0.5]),
    "equally long": lambda: functional.interpolate(X, [0, 1], [1, 2], [0.5]),
    "each step finite": lambda: functional.interpolate(X, [0], [1], [np.nan]),
    "dense matrix": lambda: functional.interpolate(sparse.csr_matrix(X), [0], [1], [0.5]),
    r"shape \(1, 6\)": lambda: functional.interpolate(X, [0], [1], [0.5], out=np.empty((1, 5))),
    "apart from X": lambda: functional.interpolate(X, [0], [1], [0.5], out=X[:1]),
    "no such class": lambda: functional.adasyn_ratios(X, y, "rare"),
    "y has 5 labels": lambda: functional.adasyn(X, y[:5]),
}


@pytest.mark.parametrize("cause", WRONG_CALLS)
def test_bad_input_is_refused(cause):
    with pytest.raises(ValueError, match=cause):
        WRONG_CALLS[cause]()


def test_wrong_keywords_are_named():
    with pytest.raises(ParameterError, match="kind_sel must be"):
        functional.edited_nearest_neighbours(X, y, kind_sel="most")
    for name in ("neighbours", "k", "n_neighbors"):
        with pytest.raises(TypeError, match=f"no keyword {name!r}"):
            functional.smote(X, y, **{name: 3})
