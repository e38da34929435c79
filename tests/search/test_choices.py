"""Each fast path is taken where it should be. No result would show that one was not."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.random import default_rng
from scipy import sparse

from fastimb._engine.points import number_points
from fastimb._kernels.lanes import HAS_BYTE_DOT
from fastimb.neighbors import NearestNeighbors, _auto
from fastimb.neighbors._sparse import SparseIndex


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
    assert len(SparseIndex(number_points(pool))._pool.lines) <= pool.nnz + 1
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


def test_the_gap_before_a_code_for_missing_is_closed(indexed):
    X = normal(3000, 4)
    X[np.random.RandomState(1).rand(3000) < 0.1, 2] = -9_999_999
    gaps = indexed(X)[1].projection.gaps
    assert np.isfinite(gaps).any(axis=1).tolist() == [False, False, True, False]
