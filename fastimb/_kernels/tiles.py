"""A pool packed for the scan: tiles of nearby rows, each a run of panels."""

from typing import NamedTuple

import numpy as np

from .jit import helper, kernel
from .lanes import LANES, clamp, load, multiply_add, splat, store, subtract
from .panels import POOL_OFFSET, Bytes, quantise, rounding_error
from .screens import RowCodes


class Tiles(NamedTuple):
    starts: np.ndarray  # each tile's first panel, and the end
    sizes: np.ndarray
    rows: np.ndarray  # of the table, by panel * LANES + lane
    origins: np.ndarray  # a point near each tile's rows, which keeps float32 sums small
    panels: np.ndarray  # origin - u
    biases: np.ndarray  # |origin - u|² / 2; NaN in a spare lane
    steps_per_unit: float
    byte_panels: np.ndarray  # POOL_OFFSET - code; no lines where bytes are not used
    byte_biases: np.ndarray  # |code|² // 2
    byte_errors: np.ndarray  # the greatest rounding error in each tile
    row_codes: RowCodes


@kernel
def distribute(cells: np.ndarray, values: np.ndarray, cursors: np.ndarray, out: np.ndarray) -> None:
    """Write each value at its cell's cursor, and advance it: a stable counting sort."""
    for i in range(len(cells)):
        out[cursors[cells[i]]] = values[i]
        cursors[cells[i]] += 1


@kernel
def pack(tiles: Tiles, first: int, stop: int, boxes: np.ndarray, scratch: Bytes) -> None:
    """Finish tiles whose panels hold u, and give each its box on the leading axes."""
    for tile in range(first, stop):
        start, end, size = tiles.starts[tile], tiles.starts[tile + 1], tiles.sizes[tile]
        for axis in range(boxes.shape[2]):
            low, high = _extent(tiles.panels, start, end, axis, scratch.errors)
            boxes[tile, 0, axis], boxes[tile, 1, axis] = low, high
        if size == 0:
            continue
        if tiles.byte_panels.shape[1]:
            _pack_bytes(tiles, tile, scratch)
        for axis in range(tiles.panels.shape[1]):
            # A median of three is seldom an outlier.
            a = tiles.panels[start, axis, 0]
            b = tiles.panels[start + size // 2 // LANES, axis, size // 2 % LANES]
            c = tiles.panels[end - 1, axis, (size - 1) % LANES]
            tiles.origins[tile, axis] = max(min(a, b), min(max(a, b), c))
        for p in range(start, end):
            total = splat(np.float32(0))
            for axis in range(tiles.panels.shape[1]):
                line = subtract(splat(tiles.origins[tile, axis]), load(tiles.panels, (p, axis)))
                store(tiles.panels, (p, axis), line)
                total = multiply_add(total, line, line)
            half = multiply_add(splat(np.float32(0)), total, splat(np.float32(0.5)))
            store(tiles.biases, (p,), half)
        for lane in range((size - 1) % LANES + 1, LANES):
            tiles.biases[end - 1, lane] = np.nan


@helper
def _extent(
    panels: np.ndarray, start: int, end: int, axis: int, line: np.ndarray
) -> tuple[float, float]:
    top, bottom = np.float32(np.inf), np.float32(-np.inf)
    lows, highs = splat(top), splat(bottom)
    for p in range(start, end):
        lows = clamp(load(panels, (p, axis)), splat(bottom), lows)
        highs = clamp(load(panels, (p, axis)), highs, splat(top))
    low, high = top, bottom
    store(line, (0,), lows)
    for lane in range(LANES):
        low = min(low, line[lane])
    store(line, (0,), highs)
    for lane in range(LANES):
        high = max(high, line[lane])
    return np.float64(low), np.float64(high)


@helper
def _pack_bytes(tiles: Tiles, tile: int, scratch: Bytes) -> None:
    worst = np.float32(0)
    for p in range(tiles.starts[tile], tiles.starts[tile + 1]):
        out = Bytes(tiles.byte_panels[p], scratch.squares, scratch.sums, scratch.errors)
        quantise(tiles.panels[p], tiles.steps_per_unit, -1, POOL_OFFSET, out)
        for lane in range(LANES):
            tiles.byte_biases[p, lane] = scratch.squares[lane] >> 1
            worst = max(worst, scratch.errors[lane])
    tiles.byte_errors[tile] = rounding_error(np.float64(worst))
