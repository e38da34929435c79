"""Rows on the GPU, and the launching of `kernels.cu`, whose structs and constants these mirror."""

from functools import cache
from math import gcd
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np

from ..._containers.arrays import take_rows
from ..._engine.points import Points
from ..._engine.threads import Workers, rows_per_task, spans
from ..._kernels.ranking import NeighborLists
from .grid import Grid

GROUP = 1024
_TILE = 64
_STEP = 32
_WARP = 32
_MOST_STEPS = 2048  # keeps a score within int32; later columns only rank
_GROWTH = 4  # of the slots seen, in a round: each then passes about 3k rows for a query
_SCAN_WARPS = (4, 2)  # of a block, across queries and across the pool
_STEPS_PER_WARP = 32
_STAGED_BYTES = 1 << 25
_C_TYPES = {4: "float", 8: "double"}


class GpuRows(NamedTuple):
    """Some points on the GPU: a `Table` and its `Codes`."""

    numbers: Any
    categories: Any
    profiles: Any
    width: int
    penalty: float
    words: Any
    squares: Any
    errors: Any
    jump: int

    def table(self) -> np.ndarray:
        sizes = (*self.numbers.shape, self.width, self.categories.shape[1], self.profiles.shape[1])
        return _struct(self.numbers, self.categories, self.profiles, *sizes, float(self.penalty))

    def codes(self) -> np.ndarray:
        return _struct(self.words, self.squares, self.errors, self.words.shape[1], self.jump)

    @property
    def c_type(self) -> str:
        return _C_TYPES[self.numbers.itemsize]


class Passes(NamedTuple):
    masks: Any
    flags: Any

    @classmethod
    def cleared(cls, n_queries: int, n_groups: int) -> "Passes":
        masks = cupy.zeros((n_queries, n_groups, _WARP), np.uint32)
        return cls(masks, cupy.zeros((n_queries, n_groups), np.uint8))


def row_bytes(points: Points) -> int:
    """That one of the points takes on the GPU, with its row number."""
    table = points.table
    coded = _steps(points.n_columns) * _STEP + 20
    return points.n_columns * table.numbers.itemsize + 4 * table.codes.shape[1] + coded


def upload(points: Points, grid: Grid, workers: Workers, as_pool: bool) -> GpuRows:
    table = points.table
    numbers = _gathered(table.numbers, points.members, workers)
    categories = _gathered(table.codes, points.members, workers)
    uncoded = (numbers, categories, cupy.asarray(table.profiles), table.width, table.penalty)
    return _encoded(uncoded, grid, as_pool)


def as_queries(pool: GpuRows, span: slice, grid: Grid) -> GpuRows:
    """Some of a pool's own rows, which need not be sent again."""
    uncoded = (pool.numbers[span], pool.categories[span], pool.profiles, pool.width, pool.penalty)
    return _encoded(uncoded, grid, as_pool=False)


def offer_pool(
    queries: GpuRows,
    pool: GpuRows,
    members: Any,
    lists: NeighborLists,
    grid: Grid,
    passes: Passes | None,
) -> None:
    """Offer every row of the pool to sorted lists on the GPU, in rounds of growing length.

    A round is filtered by the bounds that the ones before it left. Without `passes`, nothing is
    filtered and the lists hold negated distances, so that the farthest rows come first.
    """
    count = len(queries.numbers)
    total = len(pool.numbers)
    limits = cupy.empty(count, np.int32)
    rank = _kernel(f"rank<{queries.c_type}, {pool.c_type}>")
    query_codes = queries.codes()
    pool_codes = pool.codes()
    rows = (queries.table(), query_codes, pool.table(), pool_codes, members)
    sign = -1.0 if passes is None else 1.0
    ranking = (sign, grid.scale, _struct(*lists, lists.rows.shape[1]), limits)

    first = total if passes is None else min(_TILE, total)
    rank(*_warp_each(count), (*rows, 0, first, _struct(0, 0, 0), *ranking))
    while passes is not None and first < total:
        n_groups = passes.flags.shape[1]
        stop = min(first * _GROWTH, first + n_groups * GROUP, total)
        passed = _struct(*passes, n_groups)
        tiles = range(first // _TILE, -(-stop // _TILE))
        run = -(-_STEPS_PER_WARP // pool.words.shape[1])  # tiles to a warp
        across, along = _SCAN_WARPS
        _kernel("scan")(
            (-(-len(tiles) // (run * along)), -(-count // (_TILE * across))),
            (_WARP, across, along),
            (query_codes, count, limits, pool_codes, tiles.start, tiles.stop, run, passed),
        )
        rank(*_warp_each(count), (*rows, first, stop, passed, *ranking))
        first = stop


def _steps(n_columns: int) -> int:
    return min(-(-n_columns // _STEP), _MOST_STEPS)


def _encoded(uncoded: tuple[Any, Any, Any, int, float], grid: Grid, as_pool: bool) -> GpuRows:
    count, n_columns = uncoded[0].shape
    tiles = -(-count // _TILE) + 1
    # Steps of the golden ratio spread most evenly.
    jump = int(0.618 * count) + 1 if as_pool else 1
    while gcd(jump, count) > 1:
        jump += 1
    rows = GpuRows(
        *uncoded,
        words=cupy.zeros((tiles, _steps(n_columns), _TILE * _STEP), np.int8),
        squares=cupy.zeros(tiles * _TILE, np.int32),
        errors=cupy.zeros(1 if as_pool else count, np.float64),
        jump=jump,
    )
    arguments = (rows.table(), cupy.asarray(grid.centre), grid.scale, int(as_pool), rows.codes())
    _kernel(f"encode<{rows.c_type}>")(*_warp_each(count), arguments)
    return rows


def _gathered(array: np.ndarray, members: np.ndarray, workers: Workers) -> Any:
    """`array[members]` on the GPU, through a small buffer. The members ascend."""
    out = cupy.empty((len(members), array.shape[1]), array.dtype)
    if not out.size:
        return out
    if members[-1] - members[0] < len(members):
        out.set(array[members[0] : members[-1] + 1])
        return out
    step = max(1, _STAGED_BYTES // array[0].nbytes)
    buffer = np.empty((min(step, len(members)), array.shape[1]), array.dtype)
    for span in spans(len(members), step):
        ids = members[span]

        def gather(part: slice, ids: np.ndarray = ids) -> None:
            take_rows(array, ids[part], buffer[part])

        workers.each(gather, len(ids), rows_per_task(2 * array[0].nbytes))
        out[span].set(buffer[: len(ids)])
    return out


def _warp_each(count: int) -> tuple[tuple[int], tuple[int]]:
    return (-(-count // 4),), (4 * _WARP,)


def _struct(*fields: Any) -> np.ndarray:
    """A struct of 8-byte fields, to be passed by value. An array stands for its address."""
    values = tuple(field.data.ptr if isinstance(field, cupy.ndarray) else field for field in fields)
    types = ",".join("f8" if isinstance(value, float) else "i8" for value in values)
    return np.array([values], types)


def _kernel(name: str) -> Any:
    return _module().get_function(name)


@cache
def _module() -> Any:
    """CuPy compiles it for each GPU on first use, and keeps the result on disk."""
    kinds = _C_TYPES.values()
    names = [f"encode<{kind}>" for kind in kinds]
    names += [f"rank<{query}, {pool}>" for query in kinds for pool in kinds]
    source = Path(__file__).with_name("kernels.cu").read_text("utf-8")
    options = ("--std=c++17", "--fmad=false")
    return cupy.RawModule(code=source, options=options, name_expressions=["scan", *names])
