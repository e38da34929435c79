"""A pool packed for the scan: tiles of nearby rows, each a run of panels."""

from typing import NamedTuple

import numpy as np

from .jit import helper, kernel
from .lanes import LANES, least, lesser, load, multiply_add, splat, store, subtract
from .panels import POOL_OFFSET, Bytes, quantise, rounding_error
from .screens import RowCodes


class Tiles(NamedTuple):
    starts: np.ndarray  # each tile's first panel, and the end
    sizes: np.ndarray
    spares: np.ndarray  # the spare lanes of all earlier tiles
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
    for i, cell in enumerate(cells):
        out[cursors[cell]] = values[i]
        cursors[cell] += 1


@kernel
def pack(tiles: Tiles, first: int, stop: int, boxes: np.ndarray, scratch: Bytes) -> None:
    """Finish tiles whose panels hold u, and give each its box on the leading axes."""
    zero = splat(np.float32(0))
    for tile in range(first, stop):
        start = tiles.starts[tile]
        end = tiles.starts[tile + 1]
        size = tiles.sizes[tile]
        panels = tiles.panels[start:end]
        _fit_box(panels, boxes[tile])
        if size == 0:
            continue
        if tiles.byte_panels.shape[1]:
            _pack_bytes(tiles, tile, scratch)
        for axis in range(panels.shape[1]):
            # A median of three is seldom an outlier.
            a = panels[0, axis, 0]
            b = panels[size // 2 // LANES, axis, size // 2 % LANES]
            c = panels[-1, axis, (size - 1) % LANES]
            tiles.origins[tile, axis] = max(min(a, b), min(max(a, b), c))
        for p in range(start, end):
            total = zero
            for axis in range(panels.shape[1]):
                line = subtract(splat(tiles.origins[tile, axis]), load(tiles.panels, (p, axis)))
                store(tiles.panels, (p, axis), line)
                total = multiply_add(total, line, line)
            store(tiles.biases, (p,), multiply_add(zero, total, splat(np.float32(0.5))))
        tiles.biases[end - 1][(size - 1) % LANES + 1 :] = np.nan


@helper
def _fit_box(panels: np.ndarray, box: np.ndarray) -> None:
    for axis in range(box.shape[1]):
        lows = negated_highs = splat(np.float32(np.inf))
        for p in range(len(panels)):
            line = load(panels, (p, axis))
            lows = lesser(line, lows)
            negated_highs = lesser(subtract(splat(np.float32(0)), line), negated_highs)
        box[0, axis] = least(lows)
        box[1, axis] = -least(negated_highs)


@helper
def _pack_bytes(tiles: Tiles, tile: int, scratch: Bytes) -> None:
    worst = np.float32(0)
    for p in range(tiles.starts[tile], tiles.starts[tile + 1]):
        out = Bytes(tiles.byte_panels[p], scratch.errors, scratch.squares, scratch.sums)
        quantise(tiles.panels[p], tiles.steps_per_unit, -1, POOL_OFFSET, out)
        for lane in range(LANES):
            tiles.byte_biases[p, lane] = scratch.squares[lane] >> 1
            worst = max(worst, scratch.errors[lane])
    tiles.byte_errors[tile] = rounding_error(np.float64(worst))
