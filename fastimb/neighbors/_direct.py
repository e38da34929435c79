"""The true distance of every pair, a tile at a time. For small searches, where an index would
cost more than it saves, and for questions that no filter can answer."""

from collections.abc import Iterator

import numpy as np

from .._engine.points import Points
from .._engine.threads import Workers, spans
from .._kernels.distance import dense_distances, line_scratch, sparse_distances
from .._kernels.jit import frozen
from .._kernels.ranking import NeighborLists, offer_all, sort_lists
from ._index import Request, part_of

_TILE_ROWS = 256
_TERMS_PER_TASK = 1 << 24


def distances(left: Points, right: Points) -> np.ndarray:
    """Squared distances, left x right."""
    out = np.empty((len(left), len(right)))
    rows = frozen(left.members)
    columns = frozen(right.members)
    if left.is_sparse:
        sparse_distances(left.table, rows, right.table, columns, out)
    else:
        scratch = line_scratch(right.table, len(right))
        dense_distances(left.table, rows, right.table, columns, scratch, out)
    return out


def tiles(left: Points, right: Points, workers: Workers) -> Iterator[tuple[Points, np.ndarray]]:
    """Runs of the right points, each with its squared distances from the left ones."""
    for span in spans(len(right), _TILE_ROWS):
        if workers.stop[0]:
            return
        run = right.only(span)
        yield run, distances(left, run)


def mean_distance(points: Points, workers: Workers) -> float:
    """Between two different points. Fixed blocks are summed in order, whatever the threads."""
    count = len(points)
    sums = np.zeros(-(-count // _TILE_ROWS))

    def sum_span(span: slice) -> None:
        block = points.only(span)
        later = points.only(slice(span.stop, count))
        across = sum(np.sqrt(tile, out=tile).sum() for _, tile in tiles(block, later, workers))
        sums[span.start // _TILE_ROWS] = np.sqrt(distances(block, block)).sum() + 2 * across

    workers.each(sum_span, count, _TILE_ROWS)
    return float(sums.sum()) / (count * (count - 1))


def search_directly(
    pool: Points, request: Request, workers: Workers, farthest: bool = False
) -> NeighborLists:
    """With `farthest`, lists hold negated distances, so the farthest rows come first."""
    lists = request.vacant_lists()

    def search_span(span: slice) -> None:
        part = part_of(lists, span)
        for run, tile in tiles(request.queries.only(span), pool, workers):
            offer_all(part, -tile if farthest else tile, frozen(run.members))
        sort_lists(part)

    count = len(request.queries)
    terms = len(pool) * pool.n_columns
    step = min(max(_TERMS_PER_TASK // terms, 2 * _TILE_ROWS), 4 * _TILE_ROWS)
    workers.each(search_span, count, step, "searching", slow=count * terms > _TERMS_PER_TASK)
    return lists
