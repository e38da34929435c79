"""What must be known of whole columns, gathered a block at a time."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np

from .._containers.arrays import LARGEST_SEARCHED, find_unusable
from .._containers.frames.column import Column, Kind, Names, float_type
from .._engine.notices import setting
from .._engine.threads import Workers, rows_per_task, spans
from .._kernels.jit import frozen
from .._kernels.moments import (
    DIGIT_BITS,
    EXPONENTS,
    MOST_VALUES,
    SQUARE_DIGITS,
    SUM_DIGITS,
    add_by_exponent,
)
from ._blocks import as_block, block_length
from ._roles import CATEGORY, LIMITS, NUMBER, NUMERALS, RULES, VECTOR, Roles
from ._rules import facets_of
from ._sample import is_whole, sample_size, sampled_rows

_RUN = min(1 << 18, MOST_VALUES)  # values converted at a time, within the cache
_POINT = 1074  # a sum counts units of 2 ** -_POINT, the least float64
_GLANCE = 64  # values, which show most floats not to be whole
_UNIT_TOLERANCE = 1e-3  # which half-precision floats meet


@dataclass
class Moments:
    """Exact sums, so that no order of adding can change the mean or the deviation."""

    count: int = 0
    total: int = 0
    squares: int = 0

    def add(self, values: np.ndarray) -> None:
        """Add finite numbers."""
        dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
        for run in spans(len(values), _RUN):
            sums = np.zeros((EXPONENTS, SUM_DIGITS + SQUARE_DIGITS), np.int64)
            add_by_exponent(frozen(values[run], dtype), sums)
            if len(used := np.flatnonzero(sums[:, -1] | sums[:, -3] | sums[:, -5])):  # by squares
                self.total += _joined(sums[used, :SUM_DIGITS], used)
                self.squares += _joined(sums[used, SUM_DIGITS:], 2 * used)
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


def _joined(digits: np.ndarray, exponents: np.ndarray) -> int:
    """The sum of numbers, each given as a line of digits and a power of 2, lowest first."""
    shifts = exponents[:, None] - exponents[0] + DIGIT_BITS * np.arange(digits.shape[1])
    return (digits.astype(object) << shifts.astype(object)).sum() << int(exponents[0])


class Statistics:
    """Of a block that starts at `first_row`, and then of those that are merged into it.

    The `measured` columns, by default those searched, get moments or levels.
    """

    def __init__(
        self,
        table: Any,
        first_row: int,
        roles: Roles,
        n_jobs: int | None = 1,
        measured: Names | None = None,
    ) -> None:
        block = as_block(table)
        self.roles = roles
        self.count = block_length(block)
        self.moments: dict[Any, list[Moments]] = {}  # of a number, or of a vector's coordinates
        self.levels: dict[Any, Counter[Any]] = {}  # which grow with the distinct values
        self.ranges: dict[Any, tuple[Any, Any]] = {}  # of stored values
        self.whole: set[Any] = set()
        self.unit_length: set[Any] = set()
        names = roles.searched if measured is None else measured
        tasks = [(self._measure, name) for name in names]
        tasks += [(self._bound, name) for name in roles.candidates(LIMITS)]

        def describe(some: slice) -> None:
            for task, name in tasks[some]:
                task(name, block[name])

        self._first_row = first_row
        Workers(n_jobs).each(describe, len(tasks), rows_per_task(16 * self.count))
        self.float_type = float_type(map(block.__getitem__, self.moments.keys() - roles.vectors))
        rows = sampled_rows(roles.n_rows, sample_size(len(roles.by_name)), first_row, self.count)
        self.sample = defaultdict(list)
        for name in roles.candidates(RULES, NUMERALS):
            for facet, values in facets_of(name, block[name].take(rows)).items():
                self.sample[facet].append(values)

    def merge(self, following: "Statistics") -> "Statistics":
        """Add, in place, the rows that come next. Return these statistics."""
        for name, later in following.moments.items():
            known = self.moments[name] = self.moments[name] or [Moments() for _ in later]
            if later and len(later) != len(known):
                raise _unequal_lengths(name, len(known), len(later), f"rows from {self.count} on")
            for moments, more in zip(known, later, strict=False):
                moments.merge(more)
        for name, counts in following.levels.items():
            self.levels[name].update(counts)
        for name, ends in following.ranges.items():
            ends += self.ranges.get(name, ())
            self.ranges[name] = min(ends), max(ends)
        for facet, values in following.sample.items():
            self.sample[facet] += values
        self.whole &= following.whole
        self.unit_length &= following.unit_length
        self.count += following.count
        return self

    def _measure(self, name: Any, column: Column) -> None:
        if (role := self.roles.by_name[name]) == CATEGORY:
            values, codes = column.levels
            self.levels[name] = Counter(
                dict(zip(values, np.bincount(codes).tolist(), strict=False))
            )
            return
        read = _numbers if role == NUMBER else _vectors
        self.moments[name] = []
        for coordinate in read(name, column, self._first_row).T:
            self.moments[name].append(moments := Moments())
            moments.add(coordinate)

    def _bound(self, name: Any, column: Column) -> None:
        if self.roles.by_name[name] == VECTOR:
            if _is_unit_length(column):
                self.unit_length.add(name)
        elif column.kind.interpolates or column.is_flag:
            values = column.cells.values
            if (missing := column.cells.missing()) is not None:
                values = values[~missing]
            if len(values):
                self.ranges[name] = values.min(), values.max()
            if values.dtype.kind == "f" and is_whole(values[:_GLANCE]) and is_whole(values):
                self.whole.add(name)


def _numbers(name: Any, column: Column, first_row: int) -> np.ndarray:
    """Those that are not missing, as a matrix of one column, once they are seen to be finite."""
    values = column.floats() if column.kind is Kind.DECIMAL else column.cells.values
    missing = column.cells.missing()
    present = (values if missing is None else values[~missing])[:, None]
    if fault := find_unusable(present, Workers(1)):
        row = fault[0] if missing is None else np.flatnonzero(~missing)[fault[0]]
        raise ValueError(
            f"Column {name!r} holds {values[row]} in row {first_row + row}, and no distance "
            f"can be taken past ±{LARGEST_SEARCHED}. Make it null, or carry the column."
        )
    return present


def _vectors(name: Any, column: Column, first_row: int) -> np.ndarray:
    """Those that are not null, as a matrix, once they are seen to be equally long and finite."""
    if column.lists is None:
        raise ValueError(f"vectors names {name!r}, which does not hold lists of numbers.")
    (items, null), lengths = column.lists
    rows = np.flatnonzero(lengths >= 0)
    width = int(lengths[rows[0]]) if len(rows) else 0
    if len(odd := rows[lengths[rows] != width]):
        raise _unequal_lengths(name, width, lengths[odd[0]], f"row {first_row + odd[0]}")
    fault = (np.argmax(null),) if null is not None else find_unusable(items[:, None], Workers(1))
    if fault:
        raise ValueError(
            f"Column {name!r} has a missing or infinite number in row "
            f"{first_row + rows[fault[0] // width]}. Make that whole vector null, or pass "
            f"{setting(carry=[name])}."
        )
    return items.reshape(len(rows), width)


def _is_unit_length(column: Column) -> bool:
    """Whether every vector is. Lists of unequal lengths are refused when they are measured."""
    assert column.lists is not None
    items = column.lists.items.values
    width = column.lists.lengths.max(initial=1)
    if items.dtype.kind != "f" or len(items) % width:
        return not len(items)
    rows = items.reshape(-1, width)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return bool((abs(lengths - 1) <= _UNIT_TOLERANCE).all())


def _unequal_lengths(name: Any, width: int, other: int, where: str) -> ValueError:
    return ValueError(
        f"Column {name!r} has vectors of {width} numbers, but of {other} in {where}. Make them "
        "equally long, or carry the column."
    )
