"""Approximate search: the recall that any such search owes, and an inverted file.

The inverted file lists rows by their nearest k-means centre, and a query scans the lists of its
few nearest centres. Every step is an exact search or a sum in a fixed order, and nothing is random,
so the answer is the same on any CPU and with any number of threads.
"""

from collections.abc import Callable

import numpy as np

from .._engine.points import Points, number_points
from .._engine.threads import Workers
from .._kernels.ranking import VACANT, NeighborLists, place_lists
from ._direct import distances
from ._index import Request, spread_out
from ._projection import choose_space
from ._tree import TiledIndex, TreeIndex, counting_argsort

SAMPLE = 1024  # queries to tune on, and as many others to measure on
FEWEST_APPROXIMATED = 4 * SAMPLE  # of a class: measuring its recall is an exact search too
TRAINING_ROWS_PER_LIST = 24
_TRAINING_ROUNDS = 5
_STANDARD_ERRORS = 3  # by which the sample's recall must clear the target


def complete(
    found: NeighborLists,
    request: Request,
    approximated: list[np.ndarray],
    search_exactly: Callable[[Request], NeighborLists],
) -> tuple[NeighborLists, float]:
    """Fill the other classes' lists, and short ones, exactly. Measure the worst class's recall."""
    is_done = np.zeros(len(found.rows), bool)
    worst = 1.0
    for positions in approximated:
        is_done[positions] = found.rows[positions, -1] != VACANT
    if len(rest := np.flatnonzero(~is_done)):
        place_lists(search_exactly(request.only(rest)), rest, found)
    for positions in approximated:
        measured = positions[spread_out(len(positions), 2 * SAMPLE)[1::2]]
        truth = search_exactly(request.only(measured))
        hits = (truth.rows[:, :, None] == found.rows[measured, None]).any(axis=2)[counted(truth)]
        worst = min(worst, float(hits.mean()) if len(hits) else 1.0)
    return found, worst


def counted(truth: NeighborLists) -> np.ndarray:
    """The entries that recall is about. Finding the query itself would only flatter it."""
    return (truth.distances > 0) & (truth.rows != VACANT)


def list_count(n_rows: int) -> int:
    return max(1, int(2 * n_rows**0.5))


def probes_needed(
    to_centres: np.ndarray, lists: np.ndarray, mattering: np.ndarray, recall: float
) -> int:
    """From some queries' distances to the centres, and the lists of their true neighbours."""
    places = to_centres.argsort(kind="stable").argsort()
    needed = np.where(mattering, np.take_along_axis(places, lists, axis=1) + 1, 0)
    for probes in np.unique(needed[mattering]).tolist():
        missed = (needed > probes).sum(axis=1)
        doubt = _STANDARD_ERRORS * missed.std() * len(missed) ** 0.5
        # A sample with no miss shows only that misses are rarer than about three in it.
        if max(missed.sum() + doubt, 3) <= (1 - recall) * mattering.sum():
            return probes
    return to_centres.shape[1]


class InvertedIndex(TiledIndex):
    """Each list is one tile."""

    def __init__(self, pool: Points, workers: Workers) -> None:
        self.n_lists = list_count(len(pool))
        sample = pool.only(spread_out(len(pool), TRAINING_ROWS_PER_LIST * self.n_lists))
        self._centres = k_means(sample.matrix(), self.n_lists, workers)
        self._centre_index = _index_centres(self._centres, len(pool), workers)
        space = choose_space(pool, Request(pool, 1), len(pool) // 16, close_gaps=True)
        no_boxes = np.empty((self.n_lists, 2, 0), np.float32)
        super().__init__(pool, space, self._first_tiles(pool, workers), no_boxes, workers)

    def _first_tiles(self, points: Points, workers: Workers) -> np.ndarray:
        return self._centre_index.search(Request(sketched(points), 1), workers).rows[:, 0]

    def probes_for(
        self, request: Request, recall: float, search_exactly: Callable[[Request], NeighborLists]
    ) -> int:
        """How many lists a query must scan, judged by where a sample's true neighbours lie."""
        sample = request.only(spread_out(len(request.queries), 2 * SAMPLE)[::2])
        truth = search_exactly(sample)
        mattering = counted(truth)
        positions = np.searchsorted(self._pool.members, np.where(mattering, truth.rows, 0))
        to_centres = distances(sketched(sample.queries), self._centres)
        return probes_needed(to_centres, self._tile_of[positions], mattering, recall)

    def probe(self, request: Request, workers: Workers, probes: int) -> NeighborLists:
        """Scan each query's nearest lists."""

        def visits(queries: Points) -> tuple:
            nearest = self._centre_index.search(Request(sketched(queries), probes), Workers(1))
            lists = nearest.rows[:, 1:].ravel()
            order = counting_argsort(lists, self.n_lists)
            return lists[order], order // max(probes - 1, 1)

        return self.search(request, workers, visits)


def sketched(points: Points) -> Points:
    """Centres have no categories, so rows meet them by their sketches."""
    return number_points(points.table.numbers, points.members)


def _index_centres(centres: Points, n_queries: int, workers: Workers) -> TreeIndex:
    return TreeIndex(centres, choose_space(centres, None, n_queries), True, workers)


def k_means(sample: np.ndarray, count: int, workers: Workers) -> Points:
    """A few of Lloyd's rounds. A centre that loses all of its rows stays where it is."""
    rows = number_points(sample)
    centres = sample[spread_out(len(sample), count)]
    for _ in range(_TRAINING_ROUNDS):
        index = _index_centres(number_points(centres), len(sample), workers)
        labels = index.search(Request(rows, 1), workers).rows[:, 0]
        sizes = np.bincount(labels, minlength=count)
        starts = np.cumsum(sizes) - sizes
        used = sizes > 0
        order = counting_argsort(labels, count)
        sums = np.add.reduceat(sample[order], starts[used], dtype=np.float64)
        centres[used] = sums / sizes[used, None]
    return number_points(centres)
