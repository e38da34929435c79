"""The true distance, which alone decides a rank.

It is the float64 sum of squared differences in column order, followed by one term for each
category column. Nothing here may reorder a sum or fuse a product.
"""

from typing import NamedTuple

import numpy as np

from .jit import aligned, helper, kernel
from .lanes import LANES, Lanes, add, lesser, load, multiply_add, splat, store, subtract
from .transposing import BLOCK, block_distances

_APART = 2.0**600  # codes times this differ by 0, or by a gap whose square is infinite
_FACTORS = np.array([0.0, 1.0])  # since LLVM turns a product with a boolean into a branch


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
    terms: np.ndarray  # those terms, codes x codes; or empty


class SparseTable(NamedTuple):
    """Compressed rows (or columns) with sorted, distinct indices."""

    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray


@helper
def add_categories(total: float, left: DenseTable, a: int, right: DenseTable, b: int) -> float:
    for column in range(left.codes.shape[1]):
        mine = left.codes[a, column]
        theirs = right.codes[b, column]
        if left.profiles.shape[1] == 0:
            total += left.penalty * (mine != theirs)
        elif len(left.terms):
            total += left.terms[mine, theirs]
        else:
            gap = 0.0
            for share in range(left.profiles.shape[1]):
                gap += abs(left.profiles[mine, share] - left.profiles[theirs, share])
            total += gap * gap
    return total


@helper
def dense_block(
    left: DenseTable, a: np.ndarray, right: DenseTable, b: np.ndarray, count: int, out: np.ndarray
) -> None:
    """The distances of `count` pairs. All BLOCK entries of `a` and `b` must be rows."""
    is_wide = left.width >= BLOCK
    if is_wide:
        block_distances(left.numbers, a, right.numbers, b, left.width, out)
    for i in range(count):
        total = out[i] if is_wide else 0.0
        for column in range(0 if is_wide else left.width):
            gap = np.float64(left.numbers[a[i], column]) - np.float64(right.numbers[b[i], column])
            total += gap * gap
        out[i] = add_categories(total, left, a[i], right, b[i])


@helper
def sparse_distance(left: SparseTable, a: int, right: SparseTable, b: int) -> float:
    """Equal to the dense distance bit for bit: the columns skipped would add zero."""
    i = left.starts[a]
    i_end = left.starts[a + 1]
    j = right.starts[b]
    j_end = right.starts[b + 1]
    total = 0.0
    while i < i_end and j < j_end:  # with no branch on the columns, which could not be predicted
        mine = int(left.indices[i] <= right.indices[j])
        theirs = int(right.indices[j] <= left.indices[i])
        gap = left.values[i] * _FACTORS[mine] - right.values[j] * _FACTORS[theirs]
        total += gap * gap
        i += mine
        j += theirs
    for value in left.values[i:i_end] if i < i_end else right.values[j:j_end]:
        total += value * value
    return total


def line_scratch(table: DenseTable, most_rows: int) -> np.ndarray:
    """Room for transposed rows, and a last line for their distances."""
    length = -(-most_rows // LANES) * LANES + 8  # so that lines fall in different cache sets
    scratch = aligned((table.width + table.codes.shape[1] + 1, length), np.float64)
    scratch[:] = 0
    return scratch


@helper
def transpose_members(table: DenseTable, rows: np.ndarray, transposed: np.ndarray) -> None:
    """A line for each column of numbers, and then for each of codes."""
    for j in range(len(rows)):
        for column in range(table.width):
            transposed[column, j] = table.numbers[rows[j], column]
        for column in range(table.codes.shape[1]):
            transposed[table.width + column, j] = table.codes[rows[j], column] * _APART


@helper
def measure_line(
    left: DenseTable, a: int, right: DenseTable, rows: np.ndarray, scratch: np.ndarray
) -> None:
    """From one row to those in `scratch`. Vectors run across pairs, so sums keep their order."""
    out = scratch[len(scratch) - 1]
    has_profiles = left.profiles.shape[1] > 0
    for start in range(0, len(rows), LANES):
        total = splat(0.0)
        for column in range(left.width):
            value = np.float64(left.numbers[a, column])
            total = add(total, _squared_gaps(value, load(scratch, (column, start))))
        for column in range(0 if has_profiles else left.codes.shape[1]):
            codes = load(scratch, (left.width + column, start))
            gaps = _squared_gaps(left.codes[a, column] * _APART, codes)
            total = add(total, lesser(gaps, splat(left.penalty)))
        store(out, (start,), total)
    for j in range(len(rows) if has_profiles else 0):
        out[j] = add_categories(out[j], left, a, right, rows[j])


@helper
def _squared_gaps(value: float, others: Lanes) -> Lanes:
    """Adding zero rounds the same, fused or not."""
    gaps = subtract(splat(value), others)
    return multiply_add(splat(0.0), gaps, gaps)


@kernel
def dense_distances(
    left: DenseTable,
    left_rows: np.ndarray,
    right: DenseTable,
    right_rows: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    transpose_members(right, right_rows, scratch)
    for i in range(len(left_rows)):
        measure_line(left, left_rows[i], right, right_rows, scratch)
        for j in range(len(right_rows)):
            out[i, j] = scratch[-1, j]


@kernel
def scale_to_unit(
    values: np.ndarray, starts: np.ndarray, ends: np.ndarray, is_zero: np.ndarray
) -> None:
    """Divide each run by its largest size, so that no square underflows, and then by its length."""
    for row in range(len(starts)):
        run = values[starts[row] : ends[row]]
        largest = total = 0.0
        for value in run:
            largest = max(largest, abs(value))
        is_zero[row] = largest == 0
        if largest:
            for at in range(len(run)):
                run[at] /= largest
                total += run[at] * run[at]
            factor = 1 / np.sqrt(total)
            for at in range(len(run)):
                run[at] *= factor
