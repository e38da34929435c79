"""Quick sums over all columns of a wide pair, which drop false alarms before they are measured.

The first reads a byte for each column: v (see `panels`) clamped to a grid and rounded. A query's
reach bounds |v_q - v_r| too, clamping only shortens that, and each code is a known distance from
its point. So a row within reach has codes within reach + error(q) + error(r) of the query's.
"""

from typing import NamedTuple

import numpy as np

from .jit import estimate, helper
from .lanes import LANES, byte_distance

MOST_UNSCREENED = 48  # columns
MOST_CODED = 1 << 15  # columns: a sum of squares stays within int32
EDGE = 127
ROUNDOFF = 2.0**-24  # of float32


class RowCodes(NamedTuple):
    steps_per_unit: float
    codes: np.ndarray  # int8, by slot and column, padded with 0; none if the grid is too coarse
    errors: np.ndarray  # by slot, in steps


@helper
def encode_rows(centred: np.ndarray, out: RowCodes, first: int) -> None:
    """Fill LANES slots from a panel of v, which is spoilt."""
    errors = out.errors[first:]
    errors[:LANES] = 0
    for column in range(len(centred)):
        line = centred[column]
        for lane in range(len(line)):
            steps = min(max(line[lane] * out.steps_per_unit, -EDGE), EDGE)
            line[lane] = np.rint(steps)
            errors[lane] += (steps - line[lane]) * (steps - line[lane])
    for lane in range(LANES):
        errors[lane] = np.sqrt(errors[lane]) + 1e-6
        row = out.codes[first + lane]
        for column in range(len(centred)):
            row[column] = np.int8(centred[column, lane])


@helper
def codes_within(left: RowCodes, a: int, right: RowCodes, b: int, reach: float) -> bool:
    most = reach * left.steps_per_unit + left.errors[a] + right.errors[b]
    return byte_distance(left.codes[a], right.codes[b]) <= most * most


@estimate
def numbers_within(left: np.ndarray, right: np.ndarray, width: int, bound: float) -> bool:
    """By a sum in any order and in the rows' own type, which may underflow or overflow."""
    first = left[0] - right[0]
    total = first - first
    for column in range(width):
        gap = left[column] - right[column]
        total += gap * gap
    return not bound * (1 + 2 * (width + 4) * ROUNDOFF) + 1e-38 < total < np.inf
