"""Imported before any kernel, this takes the path of the byte product that EMULATED_DOT names, on
any CPU. Only the one instruction is replaced, by its definition.

As a plugin, `-p tests.search.emulated_dot`, it does so for any tests.
"""

import os
import tempfile

cache = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = cache.name

from llvmlite import ir  # noqa: E402

from fastimb._kernels import numba_private  # noqa: E402

feature = os.environ["EMULATED_DOT"]
features = frozenset({feature, "avx512f" if "512" in feature else "avx"})
numba_private.target_features = lambda: features

from fastimb._kernels import lanes  # noqa: E402


def add_products(builder, sums, left, right):
    left = (builder.sext if feature == "dotprod" else builder.zext)(left, wide(sums, left))
    products = builder.mul(left, builder.sext(right, left.type))
    for byte in range(lanes.WORD_BYTES):
        picks = list(range(byte, left.type.count, lanes.WORD_BYTES))
        sums = builder.add(sums, lanes.shuffle(builder, products, products, picks))
    return sums


def wide(sums, operand):
    return ir.VectorType(sums.type.element, operand.type.count)


assert lanes.BYTE_DOT.feature == feature
lanes._add_products = add_products
