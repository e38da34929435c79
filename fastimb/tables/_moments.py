"""The mean and the deviation from exact sums, so that no order of adding can change them."""

from dataclasses import dataclass
from math import frexp, isqrt

import numpy as np

from .._engine.threads import spans

# Products of two digits, summed over a run, stay within the 53 bits that float64 holds exactly.
_DIGIT_BITS = 19
_RUN = 1 << 15
_POINT = 1000  # the sum counts units of 2 ** -_POINT; anything finer is rounded away


@dataclass
class Moments:
    count: int = 0
    total: int = 0
    squares: int = 0

    def add(self, values: np.ndarray) -> None:
        """Add finite numbers."""
        for run in spans(len(values), _RUN):
            digits = _digits(values[run].astype(np.float64))
            for i, (digit, shift) in enumerate(digits):
                self.total += int(digit.sum()) << shift
                for j, (other, other_shift) in enumerate(digits[: i + 1]):
                    product = int(np.einsum("i,i", digit, other))
                    self.squares += product << (shift + other_shift + (i != j))
        self.count += len(values)

    def merge(self, other: "Moments") -> None:
        self.count += other.count
        self.total += other.total
        self.squares += other.squares

    @property
    def mean(self) -> float:
        return self.total / (max(self.count, 1) << _POINT)

    @property
    def deviation(self) -> float:
        return isqrt(self.count * self.squares - self.total**2) / (max(self.count, 1) << _POINT)


def _digits(rest: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Split floats, which are used up, into arrays of small whole numbers and their shifts."""
    digits = []
    exponent = 0
    while exponent > -_POINT and (largest := max(rest.max(), -rest.min())):
        exponent = max(frexp(largest)[1] - _DIGIT_BITS, -_POINT)
        digit = rest * 2.0**-exponent
        np.rint(digit, out=digit)
        rest -= digit * 2.0**exponent
        digits.append((digit, exponent + _POINT))
    return digits
