"""Standardizing columns: exact sums of floats and of their squares, and the scaling itself."""

import numpy as np

from .jit import kernel

EXPONENTS = 1 << 11
DIGIT_BITS = 18  # three digits hold a float64's 53 bits
MOST_VALUES = 1 << 24  # three products of digits for each still sum within an int64
SUM_DIGITS = 3
SQUARE_DIGITS = 5

_DIGIT = (1 << DIGIT_BITS) - 1


@kernel
def add_by_exponent(values: np.ndarray, sums: np.ndarray) -> None:
    """Add finite float32 or float64 values. Line e of `sums` counts units of 2 ** (e - 1074).

    It holds the digits of the sum and then those of the squares, lowest first, with no carries.
    """
    for i in range(len(values)):
        bits = np.float64(values[i]).view(np.int64)
        exponent = (bits >> 52) & (EXPONENTS - 1)
        sign = 1 | (bits >> 63)
        is_normal = np.int64(exponent > 0)
        whole = (bits & (2**52 - 1)) | (is_normal << 52)
        line = sums[np.uint64(exponent - is_normal)]
        if values.itemsize == 4:  # the lowest 29 bits are 0, so the square fits in one word
            square = (whole >> 27) * (whole >> 27)
            line[1] += sign * whole >> DIGIT_BITS
            line[6] += square & _DIGIT
            line[7] += square >> DIGIT_BITS
            continue
        a = whole & _DIGIT
        b = (whole >> DIGIT_BITS) & _DIGIT
        c = whole >> 2 * DIGIT_BITS
        line[0] += sign * a
        line[1] += sign * b
        line[2] += sign * c
        line[3] += a * a
        line[4] += 2 * a * b
        line[5] += 2 * a * c + b * b
        line[6] += 2 * b * c
        line[7] += c * c


@kernel
def standardize(rows: np.ndarray, scale: np.ndarray, out: np.ndarray) -> None:
    """To the bits of `Encoder.numbers`. `scale` has a line of means, and a line of units."""
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            value = (rows[i, j] - scale[0, j]) / scale[1, j]
            out[i, j] = value if value == value else 0.0
