"""Cells around k-means centres, for an approximate search of rows too wide for boxes to prune."""

from typing import NamedTuple

import numpy as np

from ..._engine.points import Points
from ..._engine.threads import Workers
from ...neighbors._approximate import (
    TRAINING_ROWS_PER_LIST,
    counted,
    k_means,
    probes_needed,
    sketched,
)
from ...neighbors._auto import AutoIndex
from ...neighbors._direct import distances
from ...neighbors._index import Request, spread_out
from .atlas import Located

_WANTED_CELLS = 64  # with fewer, even a few are a large share of the rows
_MOST_PER_BLOCK = 3  # with more, a visit costs more than its scan


class Centres(NamedTuple):
    """An `Atlas` in which a query meets the cells of its `probes` nearest centres."""

    centres: Points
    probes: int = 1

    @property
    def n_cells(self) -> int:
        return len(self.centres)

    def homes(self, points: Points, workers: Workers) -> np.ndarray:
        return self._replace(probes=1).locate(points, workers).homes

    def locate(self, points: Points, workers: Workers) -> Located:
        request = Request(sketched(points), self.probes)
        nearest = AutoIndex(self.centres).search(request, "auto", 1.0, workers)[0].rows
        cells = nearest.T.astype(np.int32, order="C")
        return Located(cells, np.empty(0), cells[0])

    def reaching(self, located: Located, cell: int, bounds: np.ndarray) -> np.ndarray:
        """A list that is still short goes on to any cell."""
        return np.flatnonzero((located.coordinates == cell).any(axis=0) | np.isinf(bounds))


def centres_of(sample: Points, n_cells: int, workers: Workers) -> Centres:
    wanted = max(n_cells, min(_WANTED_CELLS, _MOST_PER_BLOCK * n_cells))
    count = max(1, min(wanted, len(sample) // TRAINING_ROWS_PER_LIST))
    training = sample.only(spread_out(len(sample), 4 * TRAINING_ROWS_PER_LIST * count))
    return Centres(k_means(np.array(training.matrix()), count, workers))


def tuned(
    atlas: Centres, sample: Points, k: int, recall: float, threads: int, *classes: Points
) -> Centres:
    """With the probes that the worst class of queries needs to find its neighbours in the sample.

    Those in the pool are nearer, and so in fewer cells.
    """
    workers, index, probes = Workers(threads), AutoIndex(sketched(sample)), 1
    homes = atlas.homes(sample, workers)
    for queries in map(sketched, classes):
        truth = index.search(Request(queries, min(k, len(sample))), "auto", 1.0, workers)[0]
        to_centres = distances(queries, atlas.centres)
        probes = max(probes, probes_needed(to_centres, homes[truth.rows], counted(truth), recall))
    return atlas._replace(probes=probes)
