"""Each fast path is taken where it should be. No result would show that one was not."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.random import default_rng
from scipy import sparse
from sklearn.preprocessing import normalize

from fastimb import SMOTENC
from fastimb._engine.points import number_points
from fastimb._kernels.lanes import HAS_BYTE_DOT
from fastimb.neighbors import NearestNeighbors, _auto, _direct, _sparse, _tree
from fastimb.neighbors._sparse import SparseIndex
from tests import naive


def normal(*shape):
    return np.random.RandomState(0).normal(size=shape)


@pytest.fixture
def indexed(monkeypatch):
    """Search the rows, and return the pool, the space and `prune` of the one index built."""

    def search(X, queries=None):
        monkeypatch.setattr(_auto, "TreeIndex", build := Mock(wraps=_auto.TreeIndex))
        NearestNeighbors().fit(X).kneighbors(queries)
        assert build.call_count <= 1
        return build.call_args and build.call_args.args[:3]

    return search


def test_a_small_search_builds_no_index(indexed):
    assert indexed(normal(300, 4)) is None


@pytest.mark.parametrize(
    ("width", "n_queries", "prunes"), [(4, 4000, True), (4, 400, False), (64, 4000, False)]
)
def test_a_tree_is_built_for_many_queries_in_few_dimensions(indexed, width, n_queries, prunes):
    X = normal(4000, width)
    assert indexed(X, X[:n_queries])[2] == prunes


def test_equal_rows_are_indexed_once(indexed):
    assert len(indexed(np.tile(normal(500, 4), (8, 1)))[0]) == 500


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_that_differ_in_the_sign_of_zeros_are_indexed_once(indexed, dtype):
    X = np.c_[np.tile(normal(500, 4), (8, 1)), np.copysign(0.0, normal(4000, 12))]
    assert len(indexed(X.astype(dtype))[0]) == 500


def test_a_sparse_index_holds_only_the_columns_in_use():
    X = sparse.random(60, 1 << 24, density=1e-6, format="csr", random_state=default_rng(0))
    X = sparse.vstack([X, X[:30] + X[30:]], format="csr")
    pool, queries = X[:45], X[45:]
    assert SparseIndex(number_points(pool))._width <= 2 * pool.nnz + 1
    dense = X[:, np.unique(X.indices)].toarray()
    nearest = np.square(dense[45:, None] - dense[:45]).sum(axis=2).argsort(axis=1)[:, :5]
    assert np.array_equal(NearestNeighbors().fit(pool).kneighbors(queries)[1], nearest)


def test_rows_near_a_plane_are_scanned_on_its_axes(indexed):
    """The centre is a median, which may lie off the plane and so add an axis."""
    assert indexed(normal(3000, 3) @ normal(3, 30))[1].depth <= 4


@pytest.mark.parametrize("width", [4, 24, 100])
def test_wider_rows_are_filtered_and_screened_as_bytes(indexed, width):
    space = indexed(normal(3000, width))[1]
    assert bool(space.words) == (HAS_BYTE_DOT and width > 4)
    assert bool(space.row_steps) == (width == 100)


def test_the_gap_before_a_code_for_missing_is_closed(monkeypatch):
    X = normal(3000, 4)
    X[np.random.RandomState(1).rand(3000) < 0.1, 2] = -9_999_999
    build = watched(monkeypatch, _auto, "TreeIndex")
    NearestNeighbors().fit(X).kneighbors()
    gaps = build.call_args_list[0].args[1].projection.gaps
    assert np.isfinite(gaps).any(axis=1).tolist() == [False, False, True, False]


def watched(monkeypatch, module, name):
    monkeypatch.setattr(module, name, spy := Mock(wraps=getattr(module, name)))
    return spy


def test_rows_whose_neighbours_lie_past_a_gap_are_searched_with_it_open(monkeypatch):
    X = normal(3000, 12)
    X[np.random.RandomState(1).rand(*X.shape) < 0.15] = -9_999_999
    build = watched(monkeypatch, _auto, "TreeIndex")
    NearestNeighbors().fit(X).kneighbors()
    assert [call.args[1].gap_square < np.inf for call in build.call_args_list] == [True, False]


@pytest.mark.parametrize(("k", "is_sampled"), [(5, False), (40, True)])
def test_long_lists_take_their_bounds_from_a_sample(monkeypatch, k, is_sampled):
    redo = watched(monkeypatch, _auto, "place_lists")
    NearestNeighbors(n_neighbors=k).fit(normal(3000, 40)).kneighbors()
    assert redo.called == is_sampled
    assert not is_sampled or len(redo.call_args.args[1]) < 450


@pytest.mark.parametrize(
    ("width", "k", "share_in_a_lump", "is_mutual"),
    [(32, 2, 0, HAS_BYTE_DOT), (32, 15, 0, False), (4, 2, 0, False), (32, 2, 0.3, False)],
)
def test_a_search_that_scans_most_rows_by_bytes_is_mutual(
    monkeypatch, width, k, share_in_a_lump, is_mutual
):
    """The few rows that lie far out are searched again on their own."""
    X = normal(14_000, width)
    X[: int(share_in_a_lump * len(X))] /= 1e4
    X[-20:] *= 50
    kernel = watched(monkeypatch, _tree, "search_tiles")
    rows = NearestNeighbors(n_neighbors=k).fit(X).kneighbors()[1]
    assert any(len(call.args[0].own.locks) for call in kernel.call_args_list) == is_mutual
    some = np.r_[0:14_000:250, 13_980:14_000]
    np.testing.assert_array_equal(rows[some], naive.neighbors(X, k, some))


@pytest.mark.parametrize(("levels", "is_indexed"), [(3, True), (500, False)])
def test_categories_of_many_levels_are_measured_directly(monkeypatch, levels, is_indexed):
    X = np.c_[normal(6000, 1), np.random.RandomState(0).randint(levels, size=(6000, 4))]
    build = watched(monkeypatch, _auto, "TreeIndex")
    SMOTENC([1, 2, 3, 4]).fit_resample(X, np.arange(6000) < 2500)
    assert build.called == is_indexed


@pytest.mark.parametrize(("width", "is_filtered"), [(500, True), (500_000, False)])
def test_unit_rows_that_seldom_share_a_column_skip_the_filters(monkeypatch, width, is_filtered):
    X = normalize(sparse.random(600, width, 20 / width, "csr", random_state=default_rng(0)))
    scan = watched(monkeypatch, _sparse, "scan_sparse")
    found = NearestNeighbors().fit(X).kneighbors()
    assert scan.called == is_filtered
    monkeypatch.setattr(np, "allclose", lambda *_: False)
    assert np.array_equal(found, NearestNeighbors().fit(X).kneighbors())
    assert scan.called


def test_long_sparse_rows_take_one_pass(monkeypatch):
    X = normalize(sparse.random(300, 50_000, 0.01, "csr", random_state=default_rng(0)))
    scan = watched(monkeypatch, _sparse, "scan_sparse")
    NearestNeighbors().fit(X).kneighbors()
    assert sum(len(call.args[2]) for call in scan.call_args_list) == 300


@pytest.mark.parametrize(
    ("density", "offset", "stages"),
    [(0.05, 0, (1, False)), (0.05, 3, (2, False)), (0.001, 0, (2, True))],
)
def test_sparse_rows_go_no_further_than_they_must(monkeypatch, density, offset, stages):
    """An offset is too much for 16 bits. Unit rows that share no column tie."""
    X = normalize(sparse.random(900, 2000, density, "csr", random_state=default_rng(0)))
    X = sparse.hstack([X, np.full((900, 1), offset)], format="csr")
    scan = watched(monkeypatch, _sparse, "scan_sparse")
    sweep = watched(monkeypatch, _direct, "sweep")
    NearestNeighbors(n_jobs=1).fit(X).kneighbors()
    types = {call.args[0].units.dtype for call in scan.call_args_list}
    assert (len(types), sweep.called) == stages
