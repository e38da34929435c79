"""The true distance, which alone decides a rank.

It is the float64 sum of squared differences in column order, followed by one term for each
category column. Nothing here may reorder a sum or fuse a product.
"""

from typing import NamedTuple

import numpy as np

from .jit import helper, kernel


class DenseTable(NamedTuple):
    """Rows to measure between, and the rule for their categories.

    Columns of `numbers` past `width` are a sketch of the categories that only filters read: two
    rows' sketches are never further apart than their categories are.
    """

    numbers: np.ndarray  # rows x columns, float32 or float64
    width: int
    codes: np.ndarray  # rows x category columns, int32
    penalty: float  # the term for unequal codes, where there are no profiles
    profiles: np.ndarray  # codes x classes; the term is the squared L1 distance of two profiles


class SparseTable(NamedTuple):
    """Compressed rows (or columns) with sorted, distinct indices."""

    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray


@helper
def add_categories(total: float, left: DenseTable, a: int, right: DenseTable, b: int) -> float:
    for column in range(left.codes.shape[1]):
        mine, theirs = left.codes[a, column], right.codes[b, column]
        if left.profiles.shape[1] == 0:
            total += left.penalty * (mine != theirs)
        else:
            gap = 0.0
            for share in range(left.profiles.shape[1]):
                gap += abs(left.profiles[mine, share] - left.profiles[theirs, share])
            total += gap * gap
    return total


@helper
def dense_distance(left: DenseTable, a: int, right: DenseTable, b: int) -> float:
    total = 0.0
    for column in range(left.width):
        gap = np.float64(left.numbers[a, column]) - np.float64(right.numbers[b, column])
        total += gap * gap
    return add_categories(total, left, a, right, b)


@helper
def sparse_distance(left: SparseTable, a: int, right: SparseTable, b: int) -> float:
    """Equal to the dense distance bit for bit: the columns skipped would add zero."""
    i, i_end = left.starts[a], left.starts[a + 1]
    j, j_end = right.starts[b], right.starts[b + 1]
    total = 0.0
    while i < i_end or j < j_end:
        mine = j == j_end or (i < i_end and left.indices[i] <= right.indices[j])
        theirs = i == i_end or (j < j_end and right.indices[j] <= left.indices[i])
        gap = (left.values[i] if mine else 0.0) - (right.values[j] if theirs else 0.0)
        total += gap * gap
        i += mine
        j += theirs
    return total


@kernel
def dense_distances(
    left: DenseTable,
    left_rows: np.ndarray,
    right: DenseTable,
    right_rows: np.ndarray,
    transposed: np.ndarray,
    out: np.ndarray,
) -> None:
    """All pairs. Vectors run across pairs, so each sum keeps its order."""
    count = len(right_rows)
    for j in range(count):
        for column in range(right.width):
            transposed[column, j] = right.numbers[right_rows[j], column]
    for i in range(len(left_rows)):
        for j in range(count):
            out[i, j] = 0.0
        for column in range(left.width):
            value = np.float64(left.numbers[left_rows[i], column])
            for j in range(count):
                gap = value - transposed[column, j]
                out[i, j] += gap * gap
        if left.codes.shape[1]:
            for j in range(count):
                out[i, j] = add_categories(out[i, j], left, left_rows[i], right, right_rows[j])


@kernel
def sparse_distances(
    left: SparseTable,
    left_rows: np.ndarray,
    right: SparseTable,
    right_rows: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(left_rows)):
        for j in range(len(right_rows)):
            out[i, j] = sparse_distance(left, left_rows[i], right, right_rows[j])
