"""Vector primitives: all of the hand-written LLVM code.

A `Lanes` value holds LANES float32 or int32 numbers in a few registers. LANES is chosen so that
the scan's six accumulators, one panel row and one broadcast fit the target's register file.
"""

import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from .jit import target_features

Lanes = Any  # exists in compiled code only


def _lane_count() -> int:
    if "avx512f" in target_features():
        return 64  # 4 of 32 registers of 16
    if "avx" in target_features() or platform.machine().lower() in ("aarch64", "arm64"):
        return 16  # 2 of 16 registers of 8, or with NEON 4 of 32 registers of 4
    return 8


LANES = _lane_count()
HAS_BYTE_DOT = {"avx512f", "avx512vnni"} <= target_features()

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


def _shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_I32, len(picks))(picks))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Where `array[index]` starts, for an index that may leave out trailing axes."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    given = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    index += [context.get_constant(types.intp, 0)] * (array_type.ndim - len(index))
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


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

    def emit(builder: Any, scalar: Any) -> Any:
        first = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, _I32(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return _emits(_LanesType(value)(value), emit)


def _byte_dot(builder: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    register = ir.VectorType(_I32, 16)
    pieces = []
    for start in range(0, LANES, 16):
        picks = list(range(start, start + 16))
        operands = [_shuffle(builder, lanes, lanes, picks) for lanes in (total, unsigned, signed)]
        pieces.append(_call(builder, "llvm.x86.avx512.vpdpbusd.512", register, *operands))
    while len(pieces) > 1:
        picks = list(range(2 * pieces[0].type.count))
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [_shuffle(builder, low, high, picks) for low, high in pairs]
    return pieces[0]


@intrinsic
def multiply_add(_typing: Any, total: Any, left: Any, right: Any) -> Any:
    """`total + left * right`. An int32 lane is four bytes, unsigned on the left and signed on
    the right, whose products are summed; that needs HAS_BYTE_DOT."""

    def fused(builder: Any, total: Any, left: Any, right: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", total.type, left, right, total)

    return _emits(total(total, left, right), fused if total.dtype == types.float32 else _byte_dot)


@intrinsic
def subtract(_typing: Any, left: Any, right: Any) -> Any:
    """`left - right`, for floats."""
    return _emits(left(left, right), lambda builder, a, b: builder.fsub(a, b))


@intrinsic
def clamp(_typing: Any, value: Any, low: Any, high: Any) -> Any:
    """The nearest float from `low` to `high`."""

    def emit(builder: Any, value: Any, low: Any, high: Any) -> Any:
        raised = builder.select(builder.fcmp_ordered(">", value, low), value, low)
        return builder.select(builder.fcmp_ordered("<", raised, high), raised, high)

    return _emits(value(value, low, high), emit)


@intrinsic
def at_most(_typing: Any, left: Any, right: Any) -> Any:
    """A bit for each lane where `left <= right`; none where either is NaN."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        compare = builder.fcmp_ordered if left.dtype == types.float32 else builder.icmp_signed
        bits = builder.bitcast(compare("<=", a, b), ir.IntType(LANES))
        return builder.zext(bits, _I64) if LANES < 64 else bits

    return _emits(types.int64(left, right), emit)


@intrinsic
def lowest_bit(_typing: Any, mask: Any) -> Any:
    """Position of the lowest set bit."""
    return _emits(mask(mask), lambda builder, bits: builder.cttz(bits, cgutils.false_bit))


@intrinsic
def clear_lowest(_typing: Any, mask: Any) -> Any:
    """`mask & (mask - 1)`, which in Numba is undefined when only the top bit is set."""
    return _emits(mask(mask), lambda builder, bits: builder.and_(bits, builder.sub(bits, _I64(1))))
