"""The true distance of every pair, a tile at a time. For small searches, where an index would
cost more than it saves, and for questions that no filter can answer."""

from collections.abc import Iterator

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
_TERMS_PER_TASK = 1 << 24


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


def tiles(
    left: Points, right: Points, first: int, size: int, workers: Workers
) -> Iterator[tuple[slice, np.ndarray]]:
    """Spans of the right points from `first` on, with their squared distances from the left."""
    for start in range(first, len(right), size):
        if not workers.stop[0]:
            yield (span := slice(start, start + size)), distances(left, right.only(span))


def mean_distance(points: Points, workers: Workers) -> float:
    """Between two different points. Fixed blocks are summed in order, whatever the threads."""
    count = len(points)
    sums = np.zeros(-(-count // _SUMMED_ROWS))

    def sum_span(span: slice) -> None:
        block = points.only(span)
        later = tiles(block, points, span.stop, _SUMMED_ROWS, workers)
        across = sum(np.sqrt(tile, out=tile).sum() for _, tile in later)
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
        for run, tile in tiles(asking, pool, span.stop * is_mutual, size, workers):
            offer_tile(span, tile, pool.members[run])
            if is_mutual:
                offer_tile(run, tile.T.copy(), asking.members)

    size = 2 * _TILE_ROWS if pool.is_sparse else _TILE_ROWS // 2
    is_slow = len(queries) * len(pool) * pool.n_columns > _TERMS_PER_TASK
    workers.each(search_span, len(queries), _TILE_ROWS, "searching", slow=is_slow)
    sort_lists(lists)
    return lists
