"""Ways to divide space into numbered partitions, and to tell which of them a query can reach."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..._engine.points import Points
from ..._engine.threads import Workers
from ..._kernels.lanes import LANES
from ..._kernels.tree import Tree, descend
from ...neighbors import _approximate as approximate
from ...neighbors._auto import AutoIndex
from ...neighbors._direct import distances
from ...neighbors._index import Request, spread_out
from ...neighbors._projection import FilterSpace, choose_space
from ...neighbors._tree import grown_tree

_WANTED_CENTRES = 64  # with fewer, even a few partitions are a large share of the rows
_MOST_CENTRES_PER_BLOCK = 3  # with more, a visit costs more than its scan


class Located(NamedTuple):
    """Points, the own partition of each, and what their partitioner needs to find the others."""

    points: Points
    own: np.ndarray
    partitioner: Any = None
    coordinates: Any = None
    slack: Any = None


class Boxes(NamedTuple):
    """The leaves of a kd-tree on the coordinates that the search's filters use.

    A row within a query's distance has coordinates within its reach, which `panels` derives.
    """

    space: FilterSpace
    tree: Tree  # a leaf's box is all the space between its cuts

    def locate(self, points: Points, workers: Workers) -> Located:
        panels, squares = self.space.project(points, self.tree.boxes.shape[2])
        own = np.empty(len(squares), np.int64)
        descend(panels, self.tree, np.empty(LANES, np.int64), own)
        slack = 2.02 * self.space.projection.error * np.sqrt(squares[: len(points)]) + 2.0**-45
        return Located(points, own[: len(points)].astype(np.int32), self, panels, slack)

    def reaches(self, located: Located, partition: int, bounds: np.ndarray) -> np.ndarray:
        """Whether each point may have a row of the partition within its squared distance."""
        projection = self.space.projection
        gaps = located.coordinates.clip(*self.tree.boxes[partition, :, :, None])
        gaps -= located.coordinates
        squares = np.einsum("pal,pal->pl", gaps, gaps).ravel()[: len(bounds)]
        reach = projection.lipschitz * projection.scale * np.sqrt(bounds + 1e-300) + located.slack
        return np.sqrt(squares) <= 1.0001 * reach


class Centres(NamedTuple):
    """For an approximate search: a query meets the partitions of its `probes` nearest centres."""

    centres: Points
    probes: int = 1

    def locate(self, points: Points, workers: Workers) -> Located:
        request = Request(approximate.sketched(points), self.probes)
        nearest = AutoIndex(self.centres).search(request, "auto", 1.0, workers)[0].rows
        partitions = nearest.T.astype(np.int32, order="C")
        return Located(points, partitions[0], self, partitions)

    def reaches(self, located: Located, partition: int, bounds: np.ndarray) -> np.ndarray:
        """A list that is still short goes on to any partition."""
        return (located.coordinates == partition).any(axis=0) | np.isinf(bounds)

    def tuned(
        self, sample: Points, k: int, recall: float, threads: int, *classes: Points
    ) -> "Centres":
        """With the probes that the worst class of queries needs for its neighbours in the sample.

        Those in the pool are nearer, and so in fewer partitions.
        """
        workers = Workers(threads)
        index = AutoIndex(approximate.sketched(sample))
        own = self.locate(sample, workers).own
        probes = 1
        for queries in map(approximate.sketched, classes):
            truth = index.search(Request(queries, min(k, len(sample))), "auto", 1.0, workers)[0]
            found = distances(queries, self.centres), own[truth.rows], approximate.counted(truth)
            probes = max(probes, approximate.probes_needed(*found, recall))
        return self._replace(probes=probes)


Partitioner = Boxes | Centres | None  # with None, all rows are in partition 0


def locate(points: Points, partitioner: Partitioner, threads: int) -> Located:
    if partitioner is None:
        return Located(points, np.zeros(len(points), np.int32))
    return partitioner.locate(points, Workers(threads))


def boxes_of(sample: Points, n_partitions: int, workers: Workers) -> Boxes:
    """With even shares of the sample, and near numbers for near boxes. Some may stay empty."""
    space = choose_space(sample, None, len(sample))
    depth = min(space.depth, n_partitions.bit_length() + 2)  # narrower axes are seldom worth a cut
    count = min(n_partitions, len(sample))
    tree, levels = grown_tree(space.coordinates(sample, depth, workers), count, workers)
    tree.boxes[:] = [[-np.inf], [np.inf]]
    for a, b in chain(*levels):
        m = (a + b) // 2
        tree.boxes[a:m, 1, tree.axes[m]] = tree.boxes[m:b, 0, tree.axes[m]] = tree.cuts[m]
    return Boxes(space, tree)


def centres_of(sample: Points, n_partitions: int, workers: Workers) -> Centres:
    wanted = max(n_partitions, min(_WANTED_CENTRES, _MOST_CENTRES_PER_BLOCK * n_partitions))
    count = max(1, min(wanted, len(sample) // approximate.TRAINING_ROWS_PER_LIST))
    training = sample.only(spread_out(len(sample), 4 * approximate.TRAINING_ROWS_PER_LIST * count))
    return Centres(approximate.k_means(np.array(training.matrix()), count, workers))
