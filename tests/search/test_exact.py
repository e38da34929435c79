"""Every exact algorithm and device equals the naive search, on data made to break a margin."""

import pickle
from unittest.mock import patch

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from benchmarks.workloads import SHAPES
from fastimb._engine.points import number_points
from fastimb._engine.threads import Workers
from fastimb._kernels.lanes import HAS_BYTE_DOT, WORD_BYTES
from fastimb._kernels.ranking import VACANT
from fastimb.neighbors import NearestNeighbors
from fastimb.neighbors._auto import AutoIndex
from fastimb.neighbors._direct import search_directly
from fastimb.neighbors._index import Request
from fastimb.neighbors._projection import choose_space
from fastimb.neighbors._tree import TreeIndex
from tests import naive
from tests.hostile import KINDS, hostile

ALGORITHMS = ("auto", "brute", "tree")


def assert_exact(device, X, k, queries=None):
    table = naive.squares(X if queries is None else queries, X)
    expected = naive.ranked(table, k, np.arange(len(X)) if queries is None else None)
    for algorithm in ALGORITHMS:
        search = NearestNeighbors(n_neighbors=k, algorithm=algorithm, device=device).fit(X)
        distances, rows = search.kneighbors(queries)
        np.testing.assert_array_equal(rows, expected, algorithm)
        np.testing.assert_array_equal(distances, np.sqrt(np.take_along_axis(table, expected, 1)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [1, 3, 24])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_hostile_data(kind, width, dtype, device):
    assert_exact(device, hostile(kind, 1300, width, dtype, seed=width), 5)


@pytest.mark.parametrize("kind", ["long tail", "codes", "grid", "outliers", "denormals"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wide_hostile_data(kind, dtype, device):
    assert_exact(device, hostile(kind, 1400, 101, dtype), 4)


@pytest.mark.parametrize("workload", SHAPES, ids=str)
def test_the_shapes_that_users_bring(workload):
    X = workload.source(6000)[0]
    X, some = X.astype(np.float32) if X.dtype == np.uint8 else X, np.arange(0, 6000, 200)
    k = workload.parameters.get("k_neighbors", 5)
    distances, rows = NearestNeighbors(n_neighbors=k).fit(X).kneighbors()
    table = naive.sparse_squares(X[some], X) if sparse.issparse(X) else naive.squares(X[some], X)
    np.testing.assert_array_equal(rows[some], expected := naive.ranked(table, k, some))
    np.testing.assert_array_equal(distances[some], np.take_along_axis(np.sqrt(table), expected, 1))


@pytest.mark.parametrize("seed", range(40))
def test_queries_unlike_the_pool(seed, device):
    generator = np.random.RandomState(seed)
    width, count = generator.choice([2, 7, 13, 33, 70]), generator.randint(2, 2000)
    X, queries = (hostile(generator.choice(KINDS), n, width, float, seed) for n in (count, 300))
    queries[::3] = X[generator.randint(count, size=100)]
    assert_exact(device, X, generator.randint(1, min(count, 45)), queries)


@pytest.mark.parametrize("scale", [1e-160, 1e-30, 1e-10, 1e20, 1e140])
def test_scales(scale, device):
    assert_exact(device, hostile("normal", 900, 20, np.float64) * scale, 4)


def test_thousands_of_columns(device):
    assert_exact(device, hostile("normal", 200, 3000, np.float32), 3)


@pytest.mark.parametrize("count", [2, 65, 700])
def test_every_other_row(count, device):
    assert_exact(device, hostile("grid", count, 4, np.float32), count - 1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("k", [1, 5, 70])
def test_sparse_rows(kind, k):
    """Some columns are common, and some rows are empty."""
    X = hostile(kind, 700, 30, np.float64)
    X[np.random.RandomState(0).uniform(size=X.shape) > 0.7 / np.arange(1, 31)] = 0
    distances, rows = NearestNeighbors(n_neighbors=k).fit(sparse.csr_array(X)).kneighbors()
    np.testing.assert_array_equal(rows, naive.neighbors(X, k))
    squares = np.take_along_axis(naive.squares(X, X), rows, 1)
    np.testing.assert_array_equal(distances, np.sqrt(squares))


def assert_sparse_exact(X, k, queries):
    """With a first pass in float32, and then in 16 bits, whatever the length of the rows."""
    table = naive.sparse_squares(queries, X)
    for long_row in (0, np.inf):
        with patch("fastimb.neighbors._sparse._LONG_ROW", long_row):
            distances, rows = NearestNeighbors(n_neighbors=k).fit(X).kneighbors(queries)
        np.testing.assert_array_equal(rows, naive.ranked(table, k))
        np.testing.assert_array_equal(distances, np.sqrt(np.take_along_axis(table, rows, 1)))


@pytest.mark.parametrize("values", ["ones", "unit", "signed", "heavy", "offset", "tiny", "huge"])
@pytest.mark.parametrize(("width", "entries"), [(20_000, 3), (300, 4), (400, 120)])
def test_sparse_rows_that_tie_or_strain_sixteen_bits(values, width, entries):
    generator = np.random.default_rng(width)
    X = sparse.random(2300, width, entries / width, "csr", random_state=generator)
    X.data = {
        "ones": np.ones(X.nnz),
        "signed": X.data - 0.5,
        "heavy": generator.standard_cauchy(X.nnz) ** 3,
        "tiny": X.data * 1e-160,
        "huge": X.data * 1e140,
    }.get(values, X.data)
    X = normalize(X) if values == "unit" else X
    X = sparse.hstack([X, np.full((2300, 1), 1e4 * (values == "offset"))], format="csr")
    assert_sparse_exact(X[:2250], 6, X[2230:])


@pytest.mark.parametrize(("rows", "queries"), [(1, 1), (1, 0.25), (0.25, 1), (2.0**30, 2.0**30)])
@pytest.mark.parametrize("k", [1, 6, 40])
def test_sparse_counts_that_tie_or_differ_by_the_least_step(rows, queries, k):
    """A row of whole numbers may be nearer by just 1, and any other by less."""
    generator = np.random.default_rng(k)
    X = sparse.random(1500, 200, 0.015, "csr", random_state=generator)
    X.data = generator.choice([1.0, 1, 1, 1, -1, 2], X.nnz)
    X = X[np.diff(X.indptr) > 1]
    assert_sparse_exact(X[:-40] * rows, k, X[-60:] * queries)


def test_one_hot_rows_are_not_all_measured(monkeypatch):
    monkeypatch.delattr("fastimb.neighbors._direct.sweep")
    X = sparse.eye(400, format="csr")[np.random.default_rng(0).integers(400, size=600)]
    assert_sparse_exact(X, 6, X[:50])


def test_sparse_rows_so_long_that_a_sum_of_sixteen_bits_wraps():
    X = np.random.default_rng(0).uniform(0.9, 1, (30, 40_000)) * np.resize([1, -1, 1], (30, 1))
    assert_sparse_exact(X := sparse.csr_matrix(X), 8, X[:4])


def test_sparse_rows_with_more_columns_than_a_batch_has_lines():
    X = sparse.random(40, 1 << 20, 0.008, "csr", random_state=np.random.default_rng(0))
    assert_sparse_exact(X, 4, X[:24])


@pytest.mark.parametrize("kind", KINDS)
def test_long_lists(kind, device):
    assert_exact(device, hostile(kind, 1300, 40, np.float32), 30)


@pytest.mark.parametrize("codes", [[-999_999], [-999, -9_999_999], [-1e7, 1e9]], ids=str)
def test_codes_for_missing_in_every_column(codes, device):
    X, generator = hostile("normal", 1500, 14, np.float64), np.random.RandomState(0)
    for code in codes:
        X[generator.rand(*X.shape) < 0.1] = code
    assert_exact(device, X, 5)


@pytest.mark.parametrize("kind", ["normal", "grid", "twins", "near ties", "codes"])
@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "sparse"])
def test_bounded_requests(kind, algorithm, device):
    X, k = hostile(kind, 1500, 16, np.float32), 3
    table, points = naive.squares(X, X), number_points(X)
    if algorithm == "sparse":
        points, algorithm, device = number_points(sparse.csr_matrix(X)), "auto", "cpu"
    within = np.sort(table, axis=1)[np.arange(len(X)), np.arange(len(X)) % 6]
    nearest = naive.ranked(table, k)
    expected = np.where(np.take_along_axis(table, nearest, 1) <= within[:, None], nearest, VACANT)
    for any_k in (False, True):
        request = Request(points, k, within, any_k)
        rows = AutoIndex(points, device).search(request, algorithm, 1, Workers())[0].rows
        settled = any_k & (expected[:, -1] != VACANT)
        np.testing.assert_array_equal(rows[~settled], expected[~settled])
        assert (within[settled] >= np.take_along_axis(table[settled], rows[settled], 1).T).all()
        assert np.diff(np.sort(rows[settled], axis=1)).all()


@pytest.mark.parametrize("kind", ["normal", "clusters", "twins"])
def test_a_large_pool_on_any_number_of_threads(kind, device):
    X = hostile(kind, 30_000, 24, np.float32)
    found = [NearestNeighbors(n_jobs=n, device=device).fit(X).kneighbors()[1] for n in (1, 3)]
    np.testing.assert_array_equal(*found)
    np.testing.assert_array_equal(found[0][::150], naive.neighbors(X, 5, np.arange(0, 30_000, 150)))


def assert_lists(found, table, k, within=np.inf):
    nearest = naive.ranked(table, k)
    squares = np.take_along_axis(table, nearest, 1)
    is_within = squares <= np.c_[within]
    np.testing.assert_array_equal(found.rows, np.where(is_within, nearest, VACANT))
    np.testing.assert_array_equal(found.distances[is_within], squares[is_within])


@pytest.mark.skipif(not HAS_BYTE_DOT, reason="a mutual search is by bytes")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("width", "dtype"), [(14, np.float32), (101, np.float64)])
def test_a_mutual_search_even_where_bytes_do_not_suit(kind, width, dtype):
    X = hostile(kind, 1300, width, dtype)
    table, points = naive.squares(X, X), number_points(X)
    space = choose_space(points, Request(points, 5), len(X), close_gaps=True)
    space = space._replace(words=space.words or -(-space.depth // WORD_BYTES))
    within = np.sort(table, axis=1)[np.arange(len(X)), np.arange(len(X)) % 9]
    for prune, threads in [(True, 4), (False, 1)]:
        index = TreeIndex(points, space, prune, workers := Workers(threads))
        assert_lists(index.search(Request(points, 5), workers, is_mutual=True), table, 5)
        found = index.search(Request(points, 5, within), workers, is_mutual=True)
        assert_lists(found, table, 5, within)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("farthest", [False, True])
def test_ties_among_pairs_that_are_measured_once_for_both(is_sparse, farthest):
    X = hostile("grid", 1700, 5, np.float64)
    points = number_points(sparse.csr_matrix(X) if is_sparse else X)
    found = search_directly(points, Request(points, 9), Workers(4), farthest)
    assert_lists(found, naive.squares(X, X) * (-1 if farthest else 1), 9)


@pytest.mark.parametrize("values", ["ones", "unit", "equal", "signed"])
@pytest.mark.parametrize(
    ("shape", "entries"), [((1300, 20_000), 3), ((1300, 200), 8), ((400, 600), 130)]
)
def test_sparse_rows_among_themselves_on_many_threads(values, shape, entries):
    X = sparse.random(*shape, entries / shape[1], "csr", random_state=np.random.default_rng(1))
    X.data = {"unit": X.data, "signed": X.data - 0.5}.get(values, np.ones(X.nnz))
    points = number_points(X := normalize(X) if values in ("unit", "equal") else X)
    found = AutoIndex(points).search(Request(points, 6), "auto", 1, Workers(4))[0]
    assert_lists(found, naive.sparse_squares(X, X), 6)


def test_the_estimator():
    X = hostile("normal", 50, 3, np.float64)
    search = pickle.loads(pickle.dumps(NearestNeighbors(n_neighbors=2).fit(X)))
    distances, rows = search.kneighbors()
    graph = search.kneighbors_graph(mode="distance").toarray()
    np.testing.assert_array_equal(np.take_along_axis(graph, rows, 1), distances)
    assert np.count_nonzero(graph) == 100
    with pytest.raises(ValueError, match="Use 49 or fewer"):
        search.kneighbors(n_neighbors=50)
    with pytest.raises(ValueError, match="features"):
        search.kneighbors(X[:, :2])
    with pytest.raises(ValueError, match="scale the column"):
        search.fit(X * 1e200)
