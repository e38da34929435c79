"""Space cut into cells along a sample's principal axes, and the cells that a query can reach.

A projection onto orthonormal axes never lengthens a distance, and neither does a sketch of
categories. So no row of a cell is nearer to a query than the cell's box is, up to rounding. A
coordinate is off by far less than `_MARGIN` times its point's distance from the centre, and a row
that matters is no farther from the centre than the query is, plus their own distance.
"""

from typing import NamedTuple, Protocol

import numpy as np

from ..._engine.points import Points
from ..._engine.threads import Workers, spans

MOST_COLUMNS = 256  # with more, finding the axes takes long and a few cuts rule out nothing
_MOST_AXES = 16
_MOST_MEASURED = 1 << 16  # rows of the sample
_MARGIN = 1e-9
_UNDERFLOW = 1e-150  # gaps below this may have squares of 0
_ROWS_PER_TASK = 1 << 16
_ROWS_PER_TEST = 1 << 13
_ROWS_PER_PRODUCT = 1 << 10  # so few that BLAS starts no threads


class Cut(NamedTuple):
    axis: int
    at: float
    below: "Cut | int"  # or a cell's number
    above: "Cut | int"


class Located(NamedTuple):
    coordinates: np.ndarray  # a column for each point
    slack: np.ndarray
    homes: np.ndarray


class Atlas(Protocol):
    """Space in numbered cells."""

    @property
    def n_cells(self) -> int: ...

    def homes(self, points: Points, workers: Workers) -> np.ndarray:
        """The cell of each, as int32."""

    def locate(self, points: Points, workers: Workers) -> Located: ...

    def reaching(self, located: Located, cell: int, bounds: np.ndarray) -> np.ndarray:
        """The points that may have a row of the cell within their squared distance, or at it."""


class Everywhere:
    n_cells = 1

    def homes(self, points: Points, workers: Workers) -> np.ndarray:
        return np.zeros(len(points), np.int32)

    def locate(self, points: Points, workers: Workers) -> Located:
        return Located(np.empty(0), np.empty(0), self.homes(points, workers))

    def reaching(self, located: Located, cell: int, bounds: np.ndarray) -> np.ndarray:
        return np.arange(len(bounds))


class Boxes(NamedTuple):
    centre: np.ndarray
    axes: np.ndarray  # axes x columns
    root: Cut | int
    lows: np.ndarray  # cells x axes
    highs: np.ndarray

    @property
    def n_cells(self) -> int:
        return len(self.lows)

    def homes(self, points: Points, workers: Workers) -> np.ndarray:
        return self.locate(points, workers).homes

    def locate(self, points: Points, workers: Workers) -> Located:
        count, numbers = len(points), points.matrix()
        found = Located(
            np.empty((len(self.axes), count)), np.empty(count), np.empty(count, np.int32)
        )

        def place(span: slice) -> None:
            for start in range(span.start, span.stop, _ROWS_PER_PRODUCT):
                run = slice(start, min(start + _ROWS_PER_PRODUCT, span.stop))
                centred = numbers[run] - self.centre
                found.coordinates[:, run] = self.axes @ centred.T
                found.slack[run] = _MARGIN * np.einsum("ij,ij->i", centred, centred) ** 0.5
            pending = [(self.root, np.arange(span.start, span.stop))]
            while pending:
                node, rows = pending.pop()
                if not isinstance(node, Cut):
                    found.homes[rows] = node
                elif len(rows):
                    is_below = found.coordinates[node.axis].take(rows) < node.at
                    pending += [(node.below, rows[is_below]), (node.above, rows[~is_below])]

        workers.each(place, count, _ROWS_PER_TASK)
        return found

    def reaching(self, located: Located, cell: int, bounds: np.ndarray) -> np.ndarray:
        lows, highs, found = self.lows[cell], self.highs[cell], []
        cut = np.flatnonzero(np.isfinite(lows) | np.isfinite(highs))
        for span in spans(len(bounds), _ROWS_PER_TEST):
            values = located.coordinates[cut, span]
            values -= values.clip(lows[cut, None], highs[cut, None])
            gaps = np.sqrt(np.einsum("ij,ij->j", values, values))
            reaches = np.sqrt(bounds[span]) * (1 + _MARGIN) + located.slack[span] + _UNDERFLOW
            found.append(span.start + np.flatnonzero(gaps <= reaches))
        return np.concatenate(found)


def boxes_of(sample: Points, n_cells: int) -> Boxes:
    """Cells with even shares of the sample. There are fewer where its rows repeat."""
    step = max(1, len(sample) // max(_MOST_MEASURED, 256 * n_cells))
    numbers = sample.matrix()[::step].astype(np.float64)
    numbers -= (centre := numbers.mean(axis=0))
    units = numbers[:: 1 + len(numbers) // _MOST_MEASURED] / (np.abs(numbers).max() or 1.0)
    n_axes = min(_MOST_AXES, n_cells.bit_length() + 2)  # narrower ones are seldom worth a cut
    axes = np.linalg.eigh(units.T @ units)[1].T[::-1][:n_axes].copy()
    boxes: list[np.ndarray] = []

    def divide(rows: np.ndarray, count: int, box: np.ndarray) -> Cut | int:
        spreads = np.ptp(rows, axis=1)
        if count == 1 or not spreads.any():
            boxes.append(box)
            return len(boxes) - 1
        variances = np.where(spreads > 0, (rows / spreads.max()).var(axis=1), -1)
        values = np.sort(rows[axis := int(variances.argmax())])
        wanted = values[len(values) * (count // 2) // count]
        at = max(wanted, values[values.searchsorted(values[0], "right")])
        is_below, below, above = rows[axis] < at, box.copy(), box.copy()
        below[1, axis] = above[0, axis] = at
        n_below = int(np.clip(round(count * is_below.mean()), 1, count - 1))
        sides = (rows[:, is_below], n_below, below), (rows[:, ~is_below], count - n_below, above)
        return Cut(axis, float(at), *(divide(*side) for side in sides))

    root = divide(axes @ numbers.T, n_cells, np.repeat([[-np.inf], [np.inf]], len(axes), axis=1))
    return Boxes(centre, axes, root, *np.swapaxes(boxes, 0, 1))
