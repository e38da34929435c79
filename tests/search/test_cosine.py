import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import cosine_distances
from sklearn.neighbors import NearestNeighbors as Theirs

import fastimb
from benchmarks.workloads import peer_class
from fastimb.cli import main
from fastimb.neighbors import NearestNeighbors
from tests import naive
from tests.cases import CATEGORIES, assert_same, each, searches
from tests.parity import identical


def stretched(X, seed=0, powers=4):
    """By powers of two, which leave a row's direction as it is to the last bit."""
    factors = 2.0 ** np.random.RandomState(seed).randint(-powers, powers, (len(X), 1))
    return (X * factors).astype(X.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [60, 2500])
def test_lists_follow_the_definition(dtype, count, device):
    X = stretched(np.random.RandomState(0).normal(0.3, size=(count, 20)).astype(dtype))
    X[np.random.RandomState(1).uniform(size=X.shape) < 0.2] = 0
    table = cosine_distances(X.astype(np.float64))
    distances, rows = NearestNeighbors(metric="cosine", device=device).fit(X).kneighbors()
    np.testing.assert_array_equal(rows, naive.ranked(table, 5, np.arange(count)))
    np.testing.assert_allclose(distances, np.take_along_axis(table, rows, 1), rtol=0, atol=1e-14)
    for twin in (sparse.csr_matrix(X), stretched(X.astype(np.float64), powers=480) / 2**100):
        found = NearestNeighbors(metric="cosine").fit(twin).kneighbors()
        np.testing.assert_array_equal(found, (distances, rows))


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_a_row_of_zeros_is_at_one_from_all_but_its_like(container):
    X = container([[0.0, 0], [3, 0], [0, 0], [-2, 0]])
    search = NearestNeighbors(n_neighbors=3, metric="cosine").fit(X)
    distances, rows = search.kneighbors()
    assert distances.tolist() == [[0, 1, 1], [1, 1, 2], [0, 1, 1], [1, 1, 2]]
    assert rows.tolist() == [[2, 1, 3], [0, 2, 3], [0, 1, 3], [0, 2, 1]]
    assert search.set_params(metric="euclidean").kneighbors()[0][0].tolist() == [0, 2, 3]


def only_searches(case):
    fits = ("SVMSMOTE", "KMeansSMOTE", "ClusterCentroids", "SMOTENC", "SMOTEN")
    return searches(case) and case.name not in fits


@each(only_searches)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_samplers_choose_the_same_rows_at_any_lengths(case):
    X, y = case.smooth()
    tables = [X, stretched(X), sparse.csr_matrix(X)]
    if "SMOTE" in case.name and "Borderline" not in case.name and case.name != "SMOTE":
        del tables[1]  # the cleaner sees new rows, whose directions do depend on the lengths
    plans = [case.make(metric="cosine")._resample(rows, y)[2].base_rows() for rows in tables]
    assert all(np.array_equal(plan, plans[0]) for plan in plans)
    euclidean = case.make().fit_resample(X, y)
    assert not identical(case.make(metric="cosine").fit_resample(X, y), euclidean)


@each(lambda case: case.name in ("SMOTE", "ADASYN", "BorderlineSMOTE", "SVMSMOTE", "NearMiss"))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_same_rows_as_imbalanced_learn_with_a_cosine_search(case):
    X, y = case.smooth()
    theirs = case.make(peer_class(case.name))
    for name, k in theirs.get_params().items():
        if "_neighbors" in name:
            k += case.name != "NearMiss"
            theirs.set_params(**{name: Theirs(n_neighbors=k, metric="cosine")})
    assert identical(case.make(metric="cosine").fit_resample(X, y), theirs.fit_resample(X, y))


def test_an_unequal_category_counts_as_one_number_column():
    generator = np.random.RandomState(0)
    X, y = generator.normal(size=(7000, 6)), np.arange(7000) % 7 < 3
    X[:, CATEGORIES] = generator.randint(6, size=(len(X), 2))
    plan = fastimb.SMOTENC(CATEGORIES, metric="cosine")._resample(X, y)[2]
    numbers, levels = np.delete(X[y], CATEGORIES, axis=1), X[y][:, CATEGORIES]
    table = 2 * cosine_distances(numbers[:300], numbers)
    table += (levels[:300, None] != levels).sum(axis=2) / numbers.shape[1]
    expected = np.flatnonzero(y)[naive.ranked(table, 5, np.arange(300))]
    np.testing.assert_array_equal(plan.parts[1].numbers.neighbors[:300], expected)


def test_a_file_gives_the_arrays_rows(tmp_path):
    X, y = stretched(np.random.RandomState(0).normal(size=(3000, 5))), np.arange(3000) % 9 // 8
    pd.DataFrame(X, columns=list("abcde")).assign(label=y).to_parquet(
        source := tmp_path / "in.parquet"
    )
    flags = ["--target", "label", "--method", "adasyn", "--seed", "0", "--scale", "none"]
    main(["resample", str(source), str(tmp_path / "out.parquet"), *flags, "--set", "metric=cosine"])
    made = pd.read_parquet(tmp_path / "out.parquet")
    labels = made.pop("label")
    assert_same((made, labels), fastimb.ADASYN(random_state=0, metric="cosine").fit_resample(X, y))


def test_what_has_no_direction_is_refused():
    X, y = np.arange(120).reshape(40, 3) % 7, np.arange(40) % 3 == 0
    with pytest.raises(ValueError, match="only categories are searched"):
        fastimb.SMOTEN(metric="cosine").fit_resample(X, y)
    with pytest.raises(ValueError, match="dense rows only"):
        fastimb.SMOTENC([0], metric="cosine").fit_resample(sparse.csr_matrix(X), y)
    with pytest.raises(ValueError, match="metric='cosine' cannot apply to"):
        fastimb.SMOTE(metric="cosine", k_neighbors=Theirs()).fit_resample(X, y)
