"""Reading eight rows at once, eight columns at a time, as a float64 vector for each column.

Both functions need at least eight columns. The last block overlaps the one before it.
"""

from typing import Any

from llvmlite import ir
from numba import types

from .lanes import Array, instruction, read, repeated, shuffle, write
from .numba_private import cgutils

BLOCK = 8

_I64 = ir.IntType(64)
_DOUBLES = ir.VectorType(ir.DoubleType(), BLOCK)
_INDICES = ir.VectorType(_I64, BLOCK)


@instruction(types.none)
def block_distances(
    builder: Any, left: Array, a: Array, right: Array, b: Array, width: Any, out: Array
) -> None:
    """The sum of squared differences in column order, for BLOCK pairs `left[a], right[b]`."""
    mine = _row_starts(builder, left, a)
    theirs = _row_starts(builder, right, b)
    total = cgutils.alloca_once_value(builder, _DOUBLES(None))
    with cgutils.for_range_slice(builder, _I64(0), width, _I64(BLOCK)) as (wanted, _):
        first = _first_column(builder, wanted, width)
        overlap = repeated(builder, builder.sub(wanted, first), BLOCK)
        is_new = builder.icmp_signed(">=", _INDICES(list(range(BLOCK))), overlap)
        gaps = map(builder.fsub, _read(builder, mine, first), _read(builder, theirs, first))
        squares = [builder.select(is_new, builder.fmul(g, g), _DOUBLES(None)) for g in gaps]
        for terms in _transposed(builder, squares):
            builder.store(builder.fadd(builder.load(total), terms), total)
    write(builder, out.at(), builder.load(total))


@instruction(types.none)
def transpose_rows(builder: Any, table: Array, rows: Array, out: Array, lane: Any) -> None:
    """`out[:, lane : lane + BLOCK] = table[rows[:BLOCK], : len(out)].T`."""
    starts = _row_starts(builder, table, rows)
    width = builder.extract_value(out.fields.shape, 0)
    with cgutils.for_range_slice(builder, _I64(0), width, _I64(BLOCK)) as (wanted, _):
        first = _first_column(builder, wanted, width)
        for step, line in enumerate(_transposed(builder, _read(builder, starts, first))):
            write(builder, out.at(builder.add(first, _I64(step)), lane), line)


def _row_starts(builder: Any, table: Array, rows: Array) -> list[Any]:
    return [table.at(builder.load(rows.at(_I64(i)))) for i in range(BLOCK)]


def _first_column(builder: Any, wanted: Any, width: Any) -> Any:
    last = builder.sub(width, _I64(BLOCK))
    return builder.select(builder.icmp_signed("<", wanted, last), wanted, last)


def _read(builder: Any, starts: list[Any], column: Any) -> list[Any]:
    runs = (read(builder, builder.gep(start, [column]), BLOCK) for start in starts)
    return [builder.fpext(run, _DOUBLES) for run in runs]


def _transposed(builder: Any, lines: list[Any]) -> list[Any]:
    """Each round swaps one bit of the row number with that bit of the column number."""
    for bit in (1, 2, 4):
        low = [BLOCK + (j ^ bit) if j & bit else j for j in range(BLOCK)]
        high = [pick | bit for pick in low]
        lines = [
            shuffle(builder, lines[i & ~bit], lines[i | bit], high if i & bit else low)
            for i in range(BLOCK)
        ]
    return lines
