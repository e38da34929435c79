"""Ways to divide space into numbered partitions, and to tell which of them a query can reach."""

from typing import Any, NamedTuple

import numpy as np

from ..._engine.points import Points
from ..._engine.threads import Workers
from ...neighbors import _approximate as approximate
from ...neighbors._auto import AutoIndex
from ...neighbors._direct import distances
from ...neighbors._index import Request, spread_out

_MOST_AXES = 16
_MOST_MEASURED = 1 << 16  # rows of the sample
_MARGIN = 1e-9
_UNDERFLOW = 1e-150  # gaps below this may have squares of 0
_ROWS_PER_PRODUCT = 1 << 10  # so few that BLAS starts no threads
_WANTED_CENTRES = 64  # with fewer, even a few partitions are a large share of the rows
_MOST_CENTRES_PER_BLOCK = 3  # with more, a visit costs more than its scan


class Located(NamedTuple):
    """Points, the own partition of each, and what their partitioner needs to find the others."""

    points: Points
    own: np.ndarray
    partitioner: Any = None
    coordinates: Any = None  # a column for each point
    slack: Any = None


class Boxes(NamedTuple):
    """The leaves of a kd-tree on a sample's principal axes.

    A projection onto orthonormal axes never lengthens a distance, and neither does a sketch of
    categories. So no row of a partition is nearer to a query than its box is, up to rounding. A
    coordinate is off by far less than `_MARGIN` times its point's distance from the centre, and a
    row that matters is no farther from the centre than the query is, plus their own distance.
    """

    centre: np.ndarray
    axes: np.ndarray  # axes x columns
    # In turn, each (old, new, axis, at) moves the rows from `at` up to the new partition.
    cuts: list[tuple[int, int, int, float]]
    lows: np.ndarray  # partitions x axes
    highs: np.ndarray

    def locate(self, points: Points, workers: Workers) -> Located:
        count = len(points)
        numbers = points.matrix()
        coordinates = np.empty((len(self.axes), count))
        slack = np.empty(count)

        def project(span: slice) -> None:
            centred = numbers[span] - self.centre
            coordinates[:, span] = self.axes @ centred.T
            slack[span] = _MARGIN * np.einsum("ij,ij->i", centred, centred) ** 0.5

        workers.each(project, count, _ROWS_PER_PRODUCT)
        own = np.zeros(count, np.int32)
        members = {0: np.arange(count)}
        for old, new, axis, at in self.cuts:
            is_below = coordinates[axis].take(rows := members[old]) < at
            members[old] = rows[is_below]
            members[new] = rows[~is_below]
            own[members[new]] = new
        return Located(points, own, self, coordinates, slack)

    def reaches(self, located: Located, partition: int, bounds: np.ndarray) -> np.ndarray:
        """Whether each point may have a row of the partition within its squared distance."""
        squares = np.zeros(len(bounds))
        sides = zip(located.coordinates, self.lows[partition], self.highs[partition], strict=True)
        for values, low, high in sides:
            if np.isfinite([low, high]).any():
                squares += np.square(values - values.clip(low, high))
        return np.sqrt(squares) <= np.sqrt(bounds) * (1 + _MARGIN) + located.slack + _UNDERFLOW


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


def boxes_of(sample: Points, n_partitions: int) -> Boxes:
    """With even shares of the sample. Where its rows repeat, some numbers stay unused."""
    step = max(1, len(sample) // max(_MOST_MEASURED, 256 * n_partitions))
    numbers = sample.matrix()[::step].astype(np.float64)
    centre = numbers.mean(axis=0)
    numbers -= centre
    units = numbers[:: 1 + len(numbers) // _MOST_MEASURED] / (np.abs(numbers).max() or 1.0)
    n_axes = min(_MOST_AXES, n_partitions.bit_length() + 2)  # narrower ones are seldom worth a cut
    axes = np.linalg.eigh(units.T @ units)[1].T[::-1][:n_axes].copy()
    highs = np.full((n_partitions, len(axes)), np.inf)
    lows = -highs
    cuts = []

    def divide(rows: np.ndarray, old: int, count: int) -> None:
        """Into the `count` partitions from `old` on, so that near numbers are near in space."""
        if count == 1:
            return
        values = np.sort(rows[axis := rows.var(axis=1).argmax()])
        if values[0] == values[-1]:
            return
        wanted = values[len(values) * (count // 2) // count]
        at = max(wanted, values[values.searchsorted(values[0], "right")])
        is_below = rows[axis] < at
        n_below = int(np.clip(round(count * is_below.mean()), 1, count - 1))
        new = old + n_below
        lows[new] = lows[old]
        highs[new] = highs[old]
        lows[new, axis] = highs[old, axis] = at
        cuts.append((old, new, axis, at))
        divide(rows[:, is_below], old, n_below)
        divide(rows[:, ~is_below], new, count - n_below)

    divide(axes @ numbers.T, 0, n_partitions)
    return Boxes(centre, axes, cuts, lows, highs)


def centres_of(sample: Points, n_partitions: int, workers: Workers) -> Centres:
    wanted = max(n_partitions, min(_WANTED_CENTRES, _MOST_CENTRES_PER_BLOCK * n_partitions))
    count = max(1, min(wanted, len(sample) // approximate.TRAINING_ROWS_PER_LIST))
    training = sample.only(spread_out(len(sample), 4 * approximate.TRAINING_ROWS_PER_LIST * count))
    return Centres(approximate.k_means(np.array(training.matrix()), count, workers))
