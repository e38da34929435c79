"""The true distance of every pair, a tile at a time. For small searches, where an index would
cost more than it saves, and for questions and ties that no filter can settle."""

import numpy as np

from .._engine.points import Points
from .._engine.threads import Workers
from .._kernels.distance import dense_distances, line_scratch
from .._kernels.jit import frozen
from .._kernels.ranking import NeighborLists, offer_all, sort_lists
from .._kernels.sparse_sweep import Postings, sweep
from ._index import Request, part_of

_SUMMED_ROWS = 256
_TILE_ROWS = 504  # no power of two, at which a tile's lines would share sets of the cache
_QUICK_TERMS = 1 << 24  # which are done before Ctrl-C would be missed


def distances(left: Points, right: Points) -> np.ndarray:
    """Squared distances, left x right."""
    out = np.empty((len(left), len(right)))
    rows = frozen(left.members)
    if left.is_sparse:
        starts, entries = right.entries()
        _, columns, values = right.table
        holders = np.repeat(np.arange(len(right), dtype=np.uint32), np.diff(starts))
        entries = entries[order := np.argsort(columns[entries])]
        postings = Postings(columns[entries], holders[order], values[entries])
        sweep(postings, left.table, rows, np.empty(len(right)), out)
    else:
        scratch = line_scratch(right.table, len(right))
        dense_distances(left.table, rows, right.table, frozen(right.members), scratch, out)
    return out


def mean_distance(points: Points, workers: Workers) -> float:
    """Between two different points. Fixed blocks are summed in order, whatever the threads."""
    count = len(points)
    sums = np.zeros(-(-count // _SUMMED_ROWS))

    def sum_span(span: slice) -> None:
        block = points.only(span)
        across = 0.0
        for start in range(span.stop, count, _SUMMED_ROWS):
            if workers.stop[0]:
                return
            later = points.only(slice(start, start + _SUMMED_ROWS))
            across += np.sqrt(distances(block, later)).sum()
        sums[span.start // _SUMMED_ROWS] = np.sqrt(distances(block, block)).sum() + 2 * across

    workers.each(sum_span, count, _SUMMED_ROWS)
    return float(sums.sum()) / (count * (count - 1))


def search_directly(
    pool: Points, request: Request, workers: Workers, farthest: bool = False
) -> NeighborLists:
    """With `farthest`, lists hold negated distances, so the farthest rows come first."""
    queries = request.queries
    lists = request.vacant_lists()
    locks = np.zeros(len(queries), bool)
    is_mutual = queries is pool  # then a pair from two spans is measured once, for both

    def offer_tile(span: slice, tile: np.ndarray, rows: np.ndarray) -> None:
        offer_all(part_of(lists, span), locks[span], -tile if farthest else tile, frozen(rows))

    def search_span(span: slice) -> None:
        asking = queries.only(span)
        if is_mutual:
            offer_tile(span, distances(asking, asking), asking.members)
        for start in range(span.stop * is_mutual, len(pool), size):
            if workers.stop[0]:
                return
            run = slice(start, start + size)
            tile = distances(asking, pool.only(run))
            offer_tile(span, tile, pool.members[run])
            if is_mutual:
                offer_tile(run, tile.T.copy(), asking.members)

    size = 2 * _TILE_ROWS if pool.is_sparse else _TILE_ROWS // 2
    is_slow = len(queries) * len(pool) * pool.n_columns > _QUICK_TERMS
    workers.each(
        search_span, len(queries), _TILE_ROWS * (1 if is_slow else 2), "searching", slow=is_slow
    )
    sort_lists(lists)
    return lists
