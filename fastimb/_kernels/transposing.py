"""Reading eight rows at once, eight columns at a time, as a float64 vector for each column.

Both functions need at least eight columns. The last block overlaps the one before it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .lanes import pointer, repeated, shuffle
from .numba_private import cgutils

BLOCK = 8

_I64 = ir.IntType(64)
_DOUBLES, _INDICES = ir.VectorType(ir.DoubleType(), BLOCK), ir.VectorType(_I64, BLOCK)


@intrinsic
def block_distances(
    _typing: Any, left: Any, left_rows: Any, right: Any, right_rows: Any, width: Any, out: Any
) -> Any:
    """For BLOCK pairs of rows, the sum of squared differences in column order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays, width = list(zip(signature.args, values, strict=True)), values[4]
        mine, theirs = (_row_starts(context, builder, *arrays[at : at + 2]) for at in (0, 2))
        total = cgutils.alloca_once_value(builder, _DOUBLES(None))
        with cgutils.for_range_slice(builder, _I64(0), width, _I64(BLOCK)) as (wanted, _):
            first = _first_column(builder, wanted, width)
            overlap = repeated(builder, builder.sub(wanted, first), BLOCK)
            is_new = builder.icmp_signed(">=", _INDICES(list(range(BLOCK))), overlap)
            sides = zip(_read(builder, mine, first), _read(builder, theirs, first), strict=True)
            gaps = [builder.fsub(*pair) for pair in sides]
            squares = [builder.select(is_new, builder.fmul(g, g), _DOUBLES(None)) for g in gaps]
            for terms in _transposed(builder, squares):
                builder.store(builder.fadd(builder.load(total), terms), total)
        _write(builder, builder.load(total), pointer(context, builder, *arrays[5], []))

    return types.none(left, left_rows, right, right_rows, types.int64, out), emit


@intrinsic
def transpose_rows(_typing: Any, table: Any, rows: Any, out: Any, lane: Any) -> Any:
    """`out[:, lane : lane + BLOCK] = table[rows[:BLOCK], : len(out)].T`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table, rows, out, _ = zip(signature.args, values, strict=True)
        starts = _row_starts(context, builder, table, rows)
        width = builder.extract_value(context.make_array(out[0])(context, builder, out[1]).shape, 0)
        with cgutils.for_range_slice(builder, _I64(0), width, _I64(BLOCK)) as (wanted, _):
            first = _first_column(builder, wanted, width)
            for step, line in enumerate(_transposed(builder, _read(builder, starts, first))):
                index = [builder.add(first, _I64(step)), values[3]]
                _write(builder, line, pointer(context, builder, *out, index))

    return types.none(table, rows, out, types.int64), emit


def _row_starts(context: Any, builder: Any, table: Any, rows: Any) -> list[Any]:
    ids = [
        builder.load(pointer(context, builder, rows[0], rows[1], [_I64(at)])) for at in range(BLOCK)
    ]
    return [pointer(context, builder, table[0], table[1], [row]) for row in ids]


def _first_column(builder: Any, wanted: Any, width: Any) -> Any:
    last = builder.sub(width, _I64(BLOCK))
    return builder.select(builder.icmp_signed("<", wanted, last), wanted, last)


def _read(builder: Any, starts: list[Any], column: Any) -> list[Any]:
    vector = ir.VectorType(starts[0].type.pointee, BLOCK)
    places = [builder.bitcast(builder.gep(at, [column]), vector.as_pointer()) for at in starts]
    return [builder.fpext(builder.load(place, align=4), _DOUBLES) for place in places]


def _write(builder: Any, line: Any, place: Any) -> None:
    builder.store(line, builder.bitcast(place, _DOUBLES.as_pointer()), align=8)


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
