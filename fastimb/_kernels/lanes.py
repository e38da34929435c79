"""Vector primitives. With `transposing` and `linking`, they are all of the hand-written LLVM code.

A `Lanes` value holds LANES numbers in a few registers. LANES is chosen so that
the scan's six accumulators, one panel row and one broadcast fit the target's register file.
"""

import platform
from collections.abc import Callable
from functools import reduce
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
LINE = 64  # numbers, on any CPU

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _emits(signature: Any, emit: Callable[..., Any]) -> Any:
    """The pair that `intrinsic` expects, for `emit(builder, *arguments)`."""
    return signature, lambda _context, builder, _signature, values: emit(builder, *values)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    prototype = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), values)


def shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_I32, len(picks))(picks))


def repeated(builder: Any, scalar: Any, count: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _I32(0))
    return shuffle(builder, first, first, [0] * count)


def pointer(context: Any, builder: Any, kind: Any, value: Any, index: list[Any]) -> Any:
    """Where `array[index]` starts, for an index that may leave out trailing axes."""
    array = context.make_array(kind)(context, builder, value)
    index = index + [_I64(0)] * (kind.ndim - len(index))
    checked = bool(context.enable_boundscheck)
    return cgutils.get_item_pointer(context, builder, kind, array, index, boundscheck=checked)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_type, index_type = signature.args[:2]
    given = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    return pointer(context, builder, array_type, values[0], index)


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    """The LANES numbers that start at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = _address(context, builder, signature, values)
        return builder.load(builder.bitcast(address, vector.as_pointer()), align=4)

    return _LanesType(array.dtype)(array, index), emit


@intrinsic
def store(_typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the lanes' bits from `array[index]` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=4)

    return types.none(array, index, lanes), emit


@intrinsic
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Start to fetch the cache line of `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.none(array, index), emit


@intrinsic
def splat(_typing: Any, value: Any) -> Any:
    """One number in every lane."""
    return _emits(_LanesType(value)(value), repeated)


def _byte_dot(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """BYTE_DOT, a register at a time."""
    size, pieces = BYTE_DOT.register_bytes, []
    register = ir.VectorType(total.type.element, size // WORD_BYTES)
    operand = ir.VectorType(ir.IntType(8), size)
    right = builder.bitcast(shuffle(builder, right, right, [0] * (size // 4)), operand)
    for start in range(0, LANES, register.count):
        picks = list(range(start, start + register.count))
        sums, words = (shuffle(builder, lanes, lanes, picks) for lanes in (total, left))
        pieces.append(_add_products(builder, sums, builder.bitcast(words, operand), right))
    while len(pieces) > 1:
        picks = list(range(2 * pieces[0].type.count))
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [shuffle(builder, low, high, picks) for low, high in pairs]
    return pieces[0]


def _add_products(builder: Any, sums: Any, *operands: Any) -> Any:
    if WORD_BYTES == 2:
        return builder.add(sums, _call(builder, BYTE_DOT.name, sums.type, *operands))
    if not HAS_SIGNED_DOT:
        operands = tuple(builder.bitcast(operand, sums.type) for operand in operands)
    return _call(builder, BYTE_DOT.name, sums.type, sums, *operands)


@intrinsic
def multiply_add(_typing: Any, total: Any, left: Any, right: Any) -> Any:
    """`total + left * right`. With HAS_BYTE_DOT, a lane may be a word: its bytes on the left are
    multiplied by signed bytes on the right, and summed.

    The right is then one int32 in every lane, filled with copies of a word, since only that
    width is broadcast by a plain load. The products of an int16 word must sum within its range.
    """

    def fused(builder: Any, total: Any, left: Any, right: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f{bits}", total.type, left, right, total)

    bits = total.dtype.bitwidth
    return _emits(
        total(total, left, right), _byte_dot if total.dtype in types.integer_domain else fused
    )


@intrinsic
def byte_distance(_typing: Any, left: Any, right: Any) -> Any:
    """The int32 sum of squared differences of two int8 rows, which hold whole BYTE_RUNs."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows, sums = list(zip(signature.args, values, strict=True)), BYTE_RUN // 2
        total = cgutils.alloca_once_value(builder, ir.VectorType(_I32, sums)(None))
        run, short, wide = (ir.VectorType(ir.IntType(bits), BYTE_RUN) for bits in (8, 16, 32))
        width = context.make_array(rows[0][0])(context, builder, values[0]).nitems
        with cgutils.for_range_slice(builder, _I64(0), width, _I64(BYTE_RUN)) as (at, _):
            places = (pointer(context, builder, kind, row, [at]) for kind, row in rows)
            runs = [builder.load(builder.bitcast(p, run.as_pointer()), align=1) for p in places]
            gaps = builder.sext(builder.sub(*(builder.sext(codes, short) for codes in runs)), wide)
            squares = builder.mul(gaps, gaps)  # summed in pairs, these are one instruction
            pairs = (shuffle(builder, squares, squares, [*range(i, BYTE_RUN, 2)]) for i in (0, 1))
            builder.store(builder.add(builder.load(total), builder.add(*pairs)), total)
        return _call(builder, f"llvm.vector.reduce.add.v{sums}i32", _I32, builder.load(total))

    return types.int32(left, right), emit


@intrinsic
def sum_lines(_typing: Any, lines: Any, which: Any, weights: Any, count: Any, out: Any) -> Any:
    """`out[:] = weights[:count] @ lines[which[:count]]`, for lines of LINE numbers.

    Of each product of two int16, only the high half is kept.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def place(argument: int, *index: Any) -> Any:
            return pointer(context, builder, signature.args[argument], values[argument], [*index])

        line = ir.VectorType(context.get_value_type(lines.dtype), LINE)
        total, wide = cgutils.alloca_once_value(builder, line(None)), ir.VectorType(_I32, LINE)
        with cgutils.for_range(builder, values[3]) as loop:
            start = place(0, builder.zext(builder.load(place(1, loop.index)), _I64))
            factors = [
                builder.load(builder.bitcast(start, line.as_pointer()), align=64),
                repeated(builder, builder.load(place(2, loop.index)), LINE),
            ]
            if lines.dtype == types.int16:
                products = builder.mul(*(builder.sext(factor, wide) for factor in factors))
                halves = builder.trunc(builder.lshr(products, wide([16] * LINE)), line)
                builder.store(builder.add(builder.load(total), halves), total)
            else:
                builder.store(builder.fadd(builder.load(total), builder.fmul(*factors)), total)
        builder.store(builder.load(total), builder.bitcast(place(4), line.as_pointer()), align=64)

    return types.none(lines, which, weights, types.int64, out), emit


@intrinsic
def as_floats(_typing: Any, words: Any) -> Any:
    """The nearest float32 to each word."""
    floats = ir.VectorType(ir.FloatType(), LANES)
    return _emits(_LanesType(types.float32)(words), lambda builder, x: builder.sitofp(x, floats))


@intrinsic
def add(_typing: Any, left: Any, right: Any) -> Any:
    is_word = left.dtype in types.integer_domain
    return _emits(left(left, right), ir.IRBuilder.add if is_word else ir.IRBuilder.fadd)


@intrinsic
def subtract(_typing: Any, left: Any, right: Any) -> Any:
    """`left - right`, for floats."""
    return _emits(left(left, right), ir.IRBuilder.fsub)


@intrinsic
def clamp(_typing: Any, value: Any, low: Any, high: Any) -> Any:
    """The nearest float from `low` to `high`."""

    def emit(builder: Any, value: Any, low: Any, high: Any) -> Any:
        raised = builder.select(builder.fcmp_ordered(">", value, low), value, low)
        return _lesser(builder, raised, high)

    return _emits(value(value, low, high), emit)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@intrinsic
def lesser(_typing: Any, left: Any, right: Any) -> Any:
    """The lower float in each lane; `right` where either is NaN."""
    return _emits(left(left, right), _lesser)


@intrinsic
def least(_typing: Any, lanes: Any) -> Any:
    """The lowest of floats that hold no NaN."""

    def emit(builder: Any, values: Any) -> Any:
        while (half := values.type.count // 2) > 0:
            halves = (list(range(start, start + half)) for start in (0, half))
            values = _lesser(builder, *(shuffle(builder, values, values, at) for at in halves))
        return builder.extract_element(values, _I32(0))

    return _emits(lanes.dtype(lanes), emit)


@intrinsic
def only_above(_typing: Any, values: Any, floor: Any) -> Any:
    """Infinity in place of each float that is not above the floor."""

    def emit(builder: Any, values: Any, floor: Any) -> Any:
        endless = values.type([float("inf")] * LANES)
        return builder.select(builder.fcmp_ordered(">", values, floor), values, endless)

    return _emits(values(values, floor), emit)


def _passing(builder: Any, scores: Any, limits: Any) -> Any:
    if isinstance(scores.type.element, ir.IntType):
        return builder.icmp_signed("<", scores, limits)
    return builder.fcmp_ordered("<=", scores, limits)


def _bits(builder: Any, flags: Any) -> Any:
    bits = builder.bitcast(flags, ir.IntType(LANES))
    return builder.zext(bits, _I64) if LANES < 64 else bits


@intrinsic
def passes(_typing: Any, scores: Any, limits: Any) -> Any:
    """A bit for each float at or below its limit, or word below it.

    So a limit of NaN, or of the lowest word, passes nothing.
    """

    def emit(builder: Any, scores: Any, limits: Any) -> Any:
        return _bits(builder, _passing(builder, scores, limits))

    return _emits(types.int64(scores, limits), emit)


@intrinsic
def any_passes(_typing: Any, scores: Any, limits: Any) -> Any:
    """`passes` for two tuples of lanes, with the results joined by `or`."""

    def emit(builder: Any, *tuples: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, lanes) for lanes in tuples), strict=True)
        return _bits(builder, reduce(builder.or_, (_passing(builder, *pair) for pair in pairs)))

    return _emits(types.int64(scores, limits), emit)


@intrinsic
def lowest_bit(_typing: Any, mask: Any) -> Any:
    """Position of the lowest set bit."""
    return _emits(mask(mask), lambda builder, bits: builder.cttz(bits, cgutils.false_bit))


@intrinsic
def clear_lowest(_typing: Any, mask: Any) -> Any:
    """`mask & (mask - 1)`, which in Numba is undefined when only the top bit is set."""
    return _emits(mask(mask), lambda builder, bits: builder.and_(bits, builder.sub(bits, _I64(1))))
