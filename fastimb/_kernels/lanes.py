"""Vector primitives. With `transposing` and `linking`, they are all of the hand-written LLVM code.

A `Lanes` value holds LANES numbers in a few registers. LANES is chosen so that
the scan's six accumulators, one panel row and one broadcast fit the target's register file.
"""

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce, wraps
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from .numba_private import cgutils, target_features

Lanes = Any  # exists in compiled code only


def _lane_count(features: frozenset[str]) -> int:
    if "avx512f" in features:
        return 64  # 4 of 32 registers of 16
    if "avx" in features or platform.machine().lower() in ("aarch64", "arm64"):
        return 16  # 2 of 16 registers of 8, or with NEON 4 of 32 registers of 4
    return 8


class ByteDot(NamedTuple):
    """An instruction that multiplies bytes, and sums them by words."""

    feature: str
    name: str
    register_bytes: int
    word: Any  # which wraps around


_BYTE_DOTS = [
    ByteDot("avx512vnni", "llvm.x86.avx512.vpdpbusd.512", 64, np.int32),
    ByteDot("avx512bw", "llvm.x86.avx512.pmaddubs.w.512", 64, np.int16),
    ByteDot("avxvnni", "llvm.x86.avx512.vpdpbusd.256", 32, np.int32),
    ByteDot("avx2", "llvm.x86.avx2.pmadd.ub.sw", 32, np.int16),
    ByteDot("dotprod", "llvm.aarch64.neon.sdot.v4i32.v16i8", 16, np.int32),
    ByteDot("", "", 0, np.int16),
]

LANES = _lane_count(target_features())
BYTE_DOT = next(dot for dot in _BYTE_DOTS if dot.feature in {*target_features(), ""})
HAS_BYTE_DOT = bool(BYTE_DOT.name)
HAS_SIGNED_DOT = BYTE_DOT.feature == "dotprod"  # x86 takes the left bytes as unsigned
Word = BYTE_DOT.word
WORD_BYTES = np.dtype(Word).itemsize
BYTE_RUN = 32
GROUP = 6  # rows multiplied against a panel at once
LINE = 128  # int16 numbers, on any CPU
FLOAT_LINE = 32

_I32 = ir.IntType(32)
_I64 = ir.IntType(64)


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


@dataclass
class Array:
    """An array, as an `instruction` is given it."""

    context: Any
    builder: Any
    kind: Any
    fields: Any  # data, shape, nitems and so on

    def at(self, *index: Any) -> Any:
        """Where `array[index]` starts, for an index that may leave out trailing axes."""
        index += (_I64(0),) * (self.kind.ndim - len(index))
        checked = bool(self.context.enable_boundscheck)
        return cgutils.get_item_pointer(
            self.context, self.builder, self.kind, self.fields, index, boundscheck=checked
        )


def _operand(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """An array becomes an `Array`, and a tuple a list. A tuple of integers is an index."""
    if isinstance(kind, types.Array):
        return Array(context, builder, kind, context.make_array(kind)(context, builder, value))
    if not isinstance(kind, types.BaseTuple):
        return value
    if isinstance(kind[0], types.Integer):
        value = context.cast(builder, value, kind, types.UniTuple(types.intp, len(kind)))
    return cgutils.unpack_tuple(builder, value)


def instruction(result: Any = lambda first: first) -> Callable[..., Any]:
    """Turn `emit(builder, *operands)` into a function that kernels call with the operands alone.

    `result` is the type that it returns, or a function that finds it from the first operand's.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        @wraps(emit)
        def typed(_typing: Any, *kinds: Any) -> Any:
            def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
                given = zip(kinds, values, strict=True)
                return emit(builder, *(_operand(context, builder, *each) for each in given))

            returned = result if isinstance(result, types.Type) else result(kinds[0])
            return returned(*kinds), generate

        return intrinsic(typed)

    return decorate


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    prototype = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), values)


def shuffle(builder: Any, left: Any, right: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_I32, len(picks))(list(picks)))


def repeated(builder: Any, scalar: Any, count: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _I32(0))
    return shuffle(builder, first, first, [0] * count)


def read(builder: Any, place: Any, count: int, align: int = 4) -> Any:
    vector = ir.VectorType(place.type.pointee, count)
    return builder.load(builder.bitcast(place, vector.as_pointer()), align=align)


def write(builder: Any, place: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(place, vector.type.as_pointer()), align=4)


def _holds_words(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


@instruction(lambda array: _LanesType(array.dtype))
def load(builder: Any, array: Array, index: Any) -> Any:
    """The LANES numbers that start at `array[index]`."""
    return read(builder, array.at(*index), LANES)


@instruction(types.none)
def store(builder: Any, array: Array, index: Any, lanes: Any) -> None:
    """Write the lanes' bits from `array[index]` on."""
    write(builder, array.at(*index), lanes)


@instruction(types.none)
def prefetch(builder: Any, array: Array, index: Any) -> None:
    """Start to fetch the cache line of `array[index]`."""
    address = builder.bitcast(array.at(*index), cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))


@instruction(types.boolean)
def swap_flag(builder: Any, flags: Array, index: Any, value: Any) -> Any:
    """Swap a flag atomically, and in order with this thread's other reads and writes."""
    place = flags.at(index)
    held = builder.atomic_rmw("xchg", place, builder.zext(value, place.type.pointee), "acq_rel")
    return cgutils.is_true(builder, held)


@instruction(lambda array: types.UniTuple(array.dtype, GROUP))
def take(builder: Any, array: Array, group: Any) -> Any:
    """The entries at GROUP places."""
    return cgutils.pack_array(builder, [builder.load(array.at(i)) for i in group])


@instruction(lambda array: types.UniTuple(_LanesType(array.dtype), GROUP))
def splats(builder: Any, array: Array, group: Any) -> Any:
    """The entries at GROUP places, each in every lane."""
    return cgutils.pack_array(
        builder, [repeated(builder, builder.load(array.at(i))) for i in group]
    )


@instruction(_LanesType)
def splat(builder: Any, value: Any) -> Any:
    """One number in every lane."""
    return repeated(builder, value)


def _byte_dot(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """BYTE_DOT, a register at a time."""
    size = BYTE_DOT.register_bytes
    pieces = []
    register = ir.VectorType(total.type.element, size // WORD_BYTES)
    operand = ir.VectorType(ir.IntType(8), size)
    right = builder.bitcast(shuffle(builder, right, right, [0] * (size // 4)), operand)
    for start in range(0, LANES, register.count):
        picks = range(start, start + register.count)
        sums, words = (shuffle(builder, lanes, lanes, picks) for lanes in (total, left))
        pieces.append(_add_products(builder, sums, builder.bitcast(words, operand), right))
    while len(pieces) > 1:
        picks = range(2 * pieces[0].type.count)
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [shuffle(builder, low, high, picks) for low, high in pairs]
    return pieces[0]


def _add_products(builder: Any, sums: Any, *operands: Any) -> Any:
    if WORD_BYTES == 2:
        return builder.add(sums, _call(builder, BYTE_DOT.name, sums.type, *operands))
    if not HAS_SIGNED_DOT:
        operands = tuple(builder.bitcast(operand, sums.type) for operand in operands)
    return _call(builder, BYTE_DOT.name, sums.type, sums, *operands)


def _multiply_add(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """`total + left * right`, for floats."""
    name = f"llvm.fmuladd.v{LANES}{total.type.element.intrinsic_name}"
    return _call(builder, name, total.type, left, right, total)


multiply_add = instruction()(_multiply_add)


@instruction(lambda start: types.UniTuple(start, GROUP))
def dots(builder: Any, start: Any, panel: Array, rows: Array, group: Any) -> Any:
    """`start + rows[i] @ panel` for each i of the group. The sums never leave their registers.

    With HAS_BYTE_DOT, a lane may be a word, whose bytes are multiplied by signed bytes and summed.
    The rows are then of int32, each filled with copies of a word, since only that width is
    broadcast by a plain load. The products of an int16 word must sum within its range.
    """
    step = _byte_dot if _holds_words(start) else _multiply_add
    totals = [cgutils.alloca_once_value(builder, start) for _ in group]
    with cgutils.for_range(builder, builder.extract_value(panel.fields.shape, 0)) as loop:
        line = read(builder, panel.at(loop.index), LANES)
        for total, row in zip(totals, group, strict=True):
            factor = repeated(builder, builder.load(rows.at(row, loop.index)))
            builder.store(step(builder, builder.load(total), line, factor), total)
    return cgutils.pack_array(builder, list(map(builder.load, totals)))


@instruction(types.int32)
def byte_distance(builder: Any, left: Array, right: Array) -> Any:
    """The int32 sum of squared differences of two int8 rows, which hold whole BYTE_RUNs."""
    total = cgutils.alloca_once_value(builder, ir.VectorType(_I32, BYTE_RUN // 2)(None))
    short = ir.VectorType(ir.IntType(16), BYTE_RUN)
    wide = ir.VectorType(_I32, BYTE_RUN)
    with cgutils.for_range_slice(builder, _I64(0), left.fields.nitems, _I64(BYTE_RUN)) as (at, _):
        runs = [read(builder, row.at(at), BYTE_RUN, align=1) for row in (left, right)]
        gaps = builder.sext(builder.sub(*(builder.sext(codes, short) for codes in runs)), wide)
        squares = builder.mul(gaps, gaps)  # summed in pairs, these are one instruction
        pairs = (shuffle(builder, squares, squares, range(i, BYTE_RUN, 2)) for i in (0, 1))
        builder.store(builder.add(builder.load(total), builder.add(*pairs)), total)
    return _call(builder, f"llvm.vector.reduce.add.v{BYTE_RUN // 2}i32", _I32, builder.load(total))


@instruction(types.int64)
def sum_lines(
    builder: Any, lines: Array, line_of: Array, columns: Array, weights: Array, out: Array
) -> Any:
    """`out[:] = weights @ lines[line_of[columns]]`, and how many of those lines are not line 0.

    A line has LINE int16 or FLOAT_LINE float32. Of a product of int16, only the high half is kept.
    """
    size = LINE if out.kind.dtype == types.int16 else FLOAT_LINE
    total = cgutils.alloca_once_value(builder, ir.VectorType(out.at().type.pointee, size)(None))
    count = cgutils.alloca_once_value(builder, _I64(0))
    with cgutils.for_range(builder, columns.fields.nitems) as loop:
        number = loop.index
        for table in columns, line_of:
            number = builder.zext(builder.load(table.at(number)), _I64)
        is_shared = builder.zext(cgutils.is_true(builder, number), _I64)
        builder.store(builder.add(builder.load(count), is_shared), count)
        line = read(builder, lines.at(number), size, align=64)
        weight = repeated(builder, builder.load(weights.at(loop.index)), size)
        if size == LINE:
            wide = ir.VectorType(_I32, LINE)
            products = builder.mul(builder.sext(line, wide), builder.sext(weight, wide))
            halves = builder.trunc(builder.lshr(products, wide([16] * LINE)), line.type)
            builder.store(builder.add(builder.load(total), halves), total)
        else:
            builder.store(builder.fadd(builder.load(total), builder.fmul(line, weight)), total)
    write(builder, out.at(), builder.load(total))
    return builder.load(count)


@instruction()
def add_words(builder: Any, left: Any, right: Any) -> Any:
    """`left[i] + right[i]` for each i, from two tuples of lanes of words."""
    return cgutils.pack_array(builder, list(map(builder.add, left, right)))


@instruction()
def raise_words(builder: Any, words: Any, floor: Any) -> Any:
    """Each of a tuple of lanes of words, where it is below `floor`, raised to that."""
    raised = [builder.select(builder.icmp_signed(">", each, floor), each, floor) for each in words]
    return cgutils.pack_array(builder, raised)


@instruction()
def add(builder: Any, left: Any, right: Any) -> Any:
    """`left + right`, for floats."""
    return builder.fadd(left, right)


@instruction()
def subtract(builder: Any, left: Any, right: Any) -> Any:
    """`left - right`, for floats."""
    return builder.fsub(left, right)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    """The lower float in each lane; `right` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


lesser = instruction()(_lesser)


@instruction()
def clamp(builder: Any, value: Any, low: Any, high: Any) -> Any:
    """The nearest float from `low` to `high`."""
    raised = builder.select(builder.fcmp_ordered(">", value, low), value, low)
    return _lesser(builder, raised, high)


@instruction(types.float32)
def least(builder: Any, values: Any) -> Any:
    """The lowest of float32 lanes that hold no NaN."""
    lowest = _call(builder, f"llvm.vector.reduce.fmin.v{LANES}f32", values.type.element, values)
    lowest.fastmath.add("nnan")
    return lowest


@instruction()
def only_above(builder: Any, values: Any, floor: Any) -> Any:
    """Infinity in place of each float that is not above the floor."""
    endless = values.type([np.inf] * LANES)
    return builder.select(builder.fcmp_ordered(">", values, floor), values, endless)


def _passing(builder: Any, scores: Any, limits: Any) -> Any:
    if _holds_words(scores):
        return builder.icmp_signed("<=", scores, limits)
    return builder.fcmp_ordered("<=", scores, limits)


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), _I64)


@instruction(types.int64)
def passes(builder: Any, scores: Any, limits: Any) -> Any:
    """A bit for each score at or below its limit. A limit of NaN passes nothing."""
    return _bits(builder, _passing(builder, scores, limits))


@instruction(types.int64)
def any_passes(builder: Any, scores: Any, limits: Any) -> Any:
    """`passes` for two tuples of lanes, with the results joined by `or`."""
    return _bits(builder, reduce(builder.or_, map(partial(_passing, builder), scores, limits)))


@instruction()
def lowest_bit(builder: Any, mask: Any) -> Any:
    """Position of the lowest set bit."""
    return builder.cttz(mask, cgutils.false_bit)


@instruction()
def clear_lowest(builder: Any, mask: Any) -> Any:
    """`mask & (mask - 1)`, which in Numba is undefined when only the top bit is set."""
    return builder.and_(mask, builder.sub(mask, _I64(1)))
