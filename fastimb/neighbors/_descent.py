"""Approximate search by pynndescent, which only proposes candidates: the true distance ranks them.

Its kernels use Numba's own threads, which abort the process if two threads enter them at once, or
if a forked child enters them after its parent did under GNU OpenMP.
"""

import os
import tempfile
import threading
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module

import numba
import numpy as np

from .._engine.notices import warn
from .._engine.points import Points
from .._engine.threads import Workers, rows_per_task
from .._kernels.candidates import offer_runs
from .._kernels.distance import line_scratch
from .._kernels.jit import frozen
from .._kernels.ranking import NeighborLists, sort_lists
from ._index import Request, part_of
from ._projection import choose_space

_NARROWEST_GRAPH = 30  # a graph as narrow as k misses a third of the neighbours

_turn = threading.Lock()
_inherited_openmp = False


def _after_fork() -> None:
    global _turn, _inherited_openmp
    _turn = threading.Lock()
    with suppress(ValueError):  # no threads were started
        _inherited_openmp = numba.threading_layer() == "omp"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def search_by_descent(pool: Points, request: Request, workers: Workers) -> NeighborLists | None:
    """Lists may be short, where pynndescent found too few. None if it cannot run."""
    if _inherited_openmp:
        warn("pynndescent cannot run in this forked process, so the search is exact.")
        return None
    return rank_candidates(pool, request, _candidates(pool, request, workers), workers)


def rank_candidates(
    pool: Points, request: Request, candidates: np.ndarray, workers: Workers
) -> NeighborLists:
    lists = request.vacant_lists()
    queries = request.queries
    asking = frozen(queries.members)

    def rank(span: slice) -> None:
        proposed = np.sort(candidates[span], axis=1)
        is_new = np.diff(proposed, prepend=-1) > 0  # neither a repeat nor -1
        rows = frozen(pool.members[proposed[is_new]])
        sizes = is_new.sum(axis=1)
        runs = np.column_stack([sizes.cumsum() - sizes, sizes.cumsum()])
        scratch = line_scratch(pool.table, candidates.shape[1])
        part = part_of(lists, span)
        offer_runs(queries.table, asking[span], pool.table, rows, runs, scratch, part)
        sort_lists(part)

    workers.each(rank, len(queries), rows_per_task(candidates.shape[1] * pool.n_columns))
    return lists


@cache
def _import_pynndescent() -> tempfile.TemporaryDirectory[str] | None:
    """It needs a cache that can be written. A temporary one is returned, and so kept until exit."""
    with suppress(RuntimeError):
        import_module("pynndescent")
        return None
    folder = tempfile.TemporaryDirectory(prefix="fastimb-")
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = folder.name
    try:
        import_module("pynndescent")
    finally:
        numba.config.CACHE_DIR = chosen
    return folder


def _candidates(pool: Points, request: Request, workers: Workers) -> np.ndarray:
    """Positions in the pool, or -1."""
    space = choose_space(pool, None, 0)  # centred and scaled, since it works in float32
    width = min(max(_NARROWEST_GRAPH, 2 * request.k), len(pool) - 1)
    threads = min(workers.count, numba.config.NUMBA_NUM_THREADS)
    with _turn, warnings.catch_warnings(action="ignore"):  # of short lists, which are repaired
        _import_pynndescent()
        from pynndescent import NNDescent

        rows = space.coordinates(pool, space.depth, workers)
        graph = NNDescent(rows, n_neighbors=width, random_state=0, n_jobs=threads)
        if request.queries is pool:
            return graph.neighbor_graph[0]
        return graph.query(space.coordinates(request.queries, space.depth, workers), k=width)[0]
