"""Cosine distance, as half the squared Euclidean distance between rows of unit length.

A row of zeros has no direction, so it gets an axis of its own: it is at distance 1 from any other
row, and at 0 from its like.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._engine.parameters import one_of
from .._engine.points import Points, sparse_table
from .._engine.threads import Workers, rows_per_task
from .._kernels.distance import scale_to_unit
from .._kernels.jit import frozen
from ..exceptions import ParameterError

METRIC = one_of("euclidean", "cosine")


def lengths(squares: np.ndarray, metric: str) -> np.ndarray:
    """The metric's distances, from those that lists hold."""
    return squares / 2 if metric == "cosine" else np.sqrt(squares)


def square_of(length: float, metric: str) -> float:
    return 2 * length if metric == "cosine" else length**2


def directions(points: Points, threads: int) -> Points:
    """The points on the unit sphere, in float64 and on a table of exactly these rows."""
    table = _sparse_units(points) if points.is_sparse else _dense_units(points, Workers(threads))
    members = np.arange(len(points))
    return replace(points, table=table, members=members, n_columns=points.n_columns + 1)


def _sparse_units(points: Points) -> tuple:
    matrix = points.matrix()
    is_zero = np.empty(len(points))
    starts = matrix.indptr.astype(np.int64)
    scale_to_unit(matrix.data, starts[:-1], starts[1:], is_zero)  # of a copy
    return sparse_table(sparse.hstack([matrix, sparse.csr_matrix(is_zero[:, None])], "csr"))


def _dense_units(points: Points, workers: Workers) -> tuple:
    """An unequal category counts as one number column does: the mean square of a unit row."""
    table = points.table
    width = table.width
    if not width:
        raise ParameterError(
            "metric='cosine' compares the directions of numbers, and only categories are searched "
            "here. Use metric='euclidean'."
        )
    numbers = np.empty((len(points), points.n_columns + 1))
    shrinking = (width * table.penalty) ** -0.5 if table.penalty else 0.0

    def fill(span: slice) -> None:
        rows = table.numbers[points.members[span]]
        out = numbers[span]
        out[:, :width] = rows[:, :width]
        out[:, width + 1 :] = rows[:, width:] * shrinking
        starts = np.arange(0, out.size, out.shape[1])
        is_zero = np.empty(len(out))
        scale_to_unit(out.ravel(), starts, starts + width, is_zero)
        out[:, width] = is_zero

    workers.each(fill, len(points), rows_per_task(32 * points.n_columns))
    codes = frozen(table.codes[points.members]) if points.has_categories else table.codes
    return table._replace(numbers=frozen(numbers), width=width + 1, codes=codes, penalty=1 / width)
