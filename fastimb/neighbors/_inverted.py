"""Approximate search: an inverted file. Rows are listed by their nearest k-means centre, and a
query scans the lists of its few nearest centres.

Every step is an exact search or a sum in a fixed order, and nothing is random, so the answer is
the same on any processor and with any number of threads.
"""

from collections.abc import Callable

import numpy as np

from .._engine.points import Points, number_points
from .._engine.threads import Workers
from .._kernels.ranking import NeighborLists
from .._kernels.traversal import Route
from ._axes import choose_space, repays_rotation
from ._direct import distances
from ._index import Request
from ._recall import counted, samples
from ._sample import spread_out
from ._tiled import TiledPool, list_route, order_by_cell
from ._tree import TreeIndex

TRAINING_ROWS_PER_LIST = 24
_TRAINING_ROUNDS = 5
_STANDARD_ERRORS = 3  # by which the sample's recall must clear the target
_FIXED_PAIRS = 3000  # for each row: training, tuning and measuring cost as much as scanning these
_LEAST_REPAYMENT = 9
_MOST_PROBED_SHARE = 0.125  # of the lists; past it, the exact search is as quick


def list_count(n_rows: int) -> int:
    return max(1, int(2 * n_rows**0.5))


def repays_lists(n_queries: int, n_rows: int, exact_share: float) -> bool:
    """Whether listing the rows is cheap beside an exact search, for it may prove to be in vain."""
    listing = 2 * list_count(n_rows) + _FIXED_PAIRS
    return n_queries * exact_share > _LEAST_REPAYMENT * listing


def repays_probes(probed_share: float, exact_share: float) -> bool:
    return probed_share <= min(_MOST_PROBED_SHARE, exact_share / 2)


def probes_needed(
    to_centres: np.ndarray, cells: np.ndarray, mattering: np.ndarray, recall: float
) -> int:
    """From some queries' distances to the centres, and the cells of their true neighbours."""
    places = np.argsort(np.argsort(to_centres, axis=1, kind="stable"), axis=1)
    needed = np.where(mattering, np.take_along_axis(places, cells, axis=1) + 1, 0)
    for probes in np.unique(needed[mattering]).tolist():
        missed = (needed > probes).sum(axis=1)
        doubt = _STANDARD_ERRORS * missed.std() * len(missed) ** 0.5
        # A sample with no miss shows only that misses are rarer than about three in it.
        if max(missed.sum() + doubt, 3) <= (1 - recall) * mattering.sum():
            return probes
    return to_centres.shape[1]


class InvertedIndex:
    def __init__(self, pool: Points, workers: Workers) -> None:
        self._pool, self.n_lists = pool, list_count(len(pool))
        sample = pool.only(spread_out(len(pool), TRAINING_ROWS_PER_LIST * self.n_lists))
        self._centres = k_means(sample.matrix(), self.n_lists, workers)
        self._guide = _guide(self._centres, len(pool), workers)
        self._cells = self._nearest_lists(pool, 1, workers)[:, 0]
        space = choose_space(pool, Request(pool, 1), repays_rotation(len(pool) // 16, pool))
        no_boxes = np.empty((self.n_lists, 2, 0), np.float32)
        self._tiles = TiledPool(pool, space, self._cells, no_boxes, workers)

    def probes_for(
        self, request: Request, recall: float, search_exactly: Callable[[Request], NeighborLists]
    ) -> int:
        """How many lists a query must scan, judged by where a sample's true neighbours lie."""
        sample = request.only(samples(len(request.queries))[0])
        truth = search_exactly(sample)
        mattering = counted(truth)
        first_tiles = self._cells[
            np.searchsorted(self._pool.members, np.where(mattering, truth.rows, 0))
        ]
        to_centres = distances(sketched(sample.queries), self._centres)
        return probes_needed(to_centres, first_tiles, mattering, recall)

    def search(self, request: Request, workers: Workers, probes: int) -> NeighborLists:
        """Scan each query's nearest lists."""
        queries, inline = request.queries, Workers(1)
        own = queries is self._pool
        first_tiles = self._cells if own else self._nearest_lists(queries, 1, workers)[:, 0]

        def route_of(positions: np.ndarray) -> Route:
            lists = self._nearest_lists(queries.only(positions), probes, inline)[:, 1:].ravel()
            order = order_by_cell(lists, self.n_lists)
            return list_route(lists[order], order // max(probes - 1, 1))

        return self._tiles.search(request, first_tiles, route_of, workers)

    def _nearest_lists(self, points: Points, count: int, workers: Workers) -> np.ndarray:
        return self._guide.search(Request(sketched(points), count), workers).rows


def sketched(points: Points) -> Points:
    """Centres have no categories, so rows meet them by their sketches."""
    return number_points(points.table.numbers, points.members)


def _guide(centres: Points, n_queries: int, workers: Workers) -> TreeIndex:
    space = choose_space(centres, None, repays_rotation(n_queries, centres))
    return TreeIndex(centres, space, True, workers)


def k_means(sample: np.ndarray, count: int, workers: Workers) -> Points:
    """A few of Lloyd's rounds. A centre that loses all of its rows stays where it is."""
    rows, centres = number_points(sample), sample[spread_out(len(sample), count)]
    for _ in range(_TRAINING_ROUNDS):
        guide = _guide(number_points(centres), len(sample), workers)
        cells = guide.search(Request(rows, 1), workers).rows[:, 0]
        sizes = np.bincount(cells, minlength=count)
        starts, used = np.cumsum(sizes) - sizes, sizes > 0
        sums = np.add.reduceat(sample[order_by_cell(cells, count)], starts[used], dtype=np.float64)
        centres[used] = sums / sizes[used, None]
    return number_points(centres)
