"""Filter coordinates, stored as panels: LANES rows transposed, one line of lanes per axis.

A row x becomes v = clamp(scale * (x - centre)), with any wide gaps in a column closed, and then
u = axes @ v, in float32. Closing gaps, clamping and dropping axes only shorten distances, the axes
lengthen them by at most their spectral norm, and u is within error * |v| of its exact value. A row
r within distance p of a query q (after scaling) has |v_r| <= |v_q| + p, so

    |u_q - u_r| <= (norm + error) * p + 2 * error * |v_q|.

That is the query's reach. It involves nothing of r, so an outlier loosens no other row's filter.
"""

from typing import NamedTuple

import numpy as np

from .jit import helper, kernel
from .lanes import (
    GROUP,
    HAS_SIGNED_DOT,
    LANES,
    WORD_BYTES,
    Word,
    dots,
    load,
    multiply_add,
    splat,
    store,
)
from .screens import RowCodes, encode_rows
from .synthesis import fetch_row
from .transposing import BLOCK, transpose_rows

LARGEST = 2.0**50  # of a coordinate: sums of squares stay finite in float32
MOST_COLUMNS = 1 << 16
MOST_BYTE_AXES = 1 << 12  # sums of byte products stay below 2**30
MOST_CODE = 127 if WORD_BYTES == 4 else 90  # two products of 180 * 90 fit in an int16
POOL_OFFSET = 0 if HAS_SIGNED_DOT else MOST_CODE  # which makes the bytes of a pool unsigned


class Projection(NamedTuple):
    columns: np.ndarray  # of the table, that serve as the axes where there are none
    centre: np.ndarray
    gaps: np.ndarray  # by column, the ends of a gap below the centre and one above; or infinities
    scale: float  # a power of two
    axes: np.ndarray  # float32, one to a row; empty to use the columns as they are
    lipschitz: float  # norm + error, rounded up
    error: float  # relative to |v|


class Bytes(NamedTuple):
    """One panel rounded to a grid, with sums for each lane."""

    words: np.ndarray  # a byte for each axis
    errors: np.ndarray  # squared distance to the grid point, in steps
    squares: np.ndarray
    sums: np.ndarray


@helper
def group_from(first: int, last: int) -> tuple[int, ...]:
    """GROUP numbers from `first` on, with `last` repeated if they run out."""
    return (
        first,
        min(first + 1, last),
        min(first + 2, last),
        min(first + 3, last),
        min(first + 4, last),
        min(first + 5, last),
    )


@helper
def transpose(numbers: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """`numbers[rows].T`, for rows and `out` in whole blocks. Further rows are only fetched."""
    for lane in range(0, out.shape[1], BLOCK):
        for ahead in range(lane + 2 * BLOCK, min(lane + 3 * BLOCK, len(rows))):
            fetch_row(numbers, rows[ahead])
        if len(out) >= BLOCK:
            transpose_rows(numbers, rows[lane:], out, lane)
        else:
            for column in range(len(out)):
                for at in range(lane, lane + BLOCK):
                    out[column, at] = numbers[rows[at], column]


@helper
def _centre(raw: np.ndarray, projection: Projection, centred: np.ndarray) -> None:
    """The three terms about gaps have one sign, so their rounding is small beside their sum."""
    for j in range(len(raw)):
        centre = projection.centre[j]
        gaps = projection.gaps[j]
        lowest, low, high, highest = gaps[0], gaps[1], gaps[2], gaps[3]
        if low > -np.inf or high < np.inf:
            for lane in range(raw.shape[1]):
                x = raw[j, lane]
                beyond = min(x - lowest, 0.0) + max(x - highest, 0.0)
                raw[j, lane] = (min(max(x, low), high) - centre) + beyond
            centre = 0.0
        for lane in range(raw.shape[1]):  # LLVM would unroll a constant count, and not vectorise
            value = (raw[j, lane] - centre) * projection.scale
            centred[j, lane] = min(max(value, -LARGEST), LARGEST)


@kernel
def project(
    numbers: np.ndarray,
    rows: np.ndarray,
    projection: Projection,
    raw: np.ndarray,
    centred: np.ndarray,
    panels: np.ndarray,
    squares: np.ndarray,
    row_codes: RowCodes,
) -> None:
    """Fill panels with the rows' leading coordinates u, and `squares` with |v|²."""
    zero = splat(np.float32(0))
    depth = panels.shape[1]
    for p in range(len(panels)):
        transpose(numbers, rows[p * LANES :], raw)
        _centre(raw, projection, centred)
        total = zero
        for j in range(len(centred)):
            line = load(centred, (j,))
            total = multiply_add(total, line, line)
        store(squares, (p * LANES,), total)
        if len(projection.axes) == 0:
            for axis in range(depth):
                store(panels, (p, axis), load(centred, (projection.columns[axis],)))
        for axis in range(0, depth if len(projection.axes) else 0, GROUP):
            at = group_from(axis, depth - 1)
            for i, coordinates in enumerate(dots(zero, centred, projection.axes, at)):
                store(panels, (p, at[i]), coordinates)
        if row_codes.codes.shape[1]:
            encode_rows(centred, row_codes, p * LANES)


@helper
def quantise(panel: np.ndarray, steps_per_unit: float, sign: int, offset: int, out: Bytes) -> None:
    """Round the leading axes to codes within ±MOST_CODE, stored as bytes `offset + sign * code`.

    Values beyond the grid are clamped first, which only shortens distances, so is no error.
    """
    edge = np.float32(MOST_CODE)
    per_unit = np.float32(steps_per_unit)
    out.squares[:] = out.sums[:] = out.errors[:] = 0
    for word in range(len(out.words)):
        store(out.words, (word,), splat(Word(0)))
        for axis in range(WORD_BYTES * word, min(WORD_BYTES * (word + 1), len(panel))):
            shift = np.int32(8 * (axis - WORD_BYTES * word))
            for lane in range(panel.shape[1]):
                steps = min(max(panel[axis, lane] * per_unit, -edge), edge)
                nearest = np.rint(steps)
                code = np.int32(nearest)
                out.words[word, lane] |= Word(((offset + sign * code) & 255) << shift)
                out.squares[lane] += code * code
                out.sums[lane] += code
                out.errors[lane] += (steps - nearest) * (steps - nearest)


@helper
def rounding_error(squared_steps: float) -> float:
    """An upper bound on a distance to the grid, given its square as `quantise` summed it."""
    return 1.001 * np.sqrt(squared_steps) + 0.001
