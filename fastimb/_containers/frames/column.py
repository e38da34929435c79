"""Columns and frames, behind the few operations that pandas, polars and Arrow each supply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._engine.classes import is_missing
from ..._engine.draws import Positions
from ..._engine.threads import spans
from ..recipes import float_for

# Below this, a decimal's digits go in an int64 with room to extrapolate.
_NARROW_DIGITS = 1 << 59
_GLANCE = slice(0, 64)  # rows, which spare most columns a full read
_ROWS_PER_TRANSPOSE = 4096


class Kind(Enum):
    """What a column holds, as a message should name it."""

    NUMBER = "numbers"
    DECIMAL = "decimals"
    TIME = "dates or times"
    FLAG = "booleans"
    CATEGORY = "categories"
    TEXT = "text"
    OTHER = "values with no distance"

    @property
    def interpolates(self) -> bool:
        return self in (Kind.NUMBER, Kind.DECIMAL, Kind.TIME)


PLAIN_KINDS = (Kind.NUMBER, Kind.FLAG)  # those that a NumPy array holds as they are
NUMERIC_KINDS = (*PLAIN_KINDS, Kind.DECIMAL)


class Cells(NamedTuple):
    """A column as it is stored: floats, integers, booleans, ticks of time or decimal digits.

    Equally long lists are the rows of a matrix.
    """

    values: np.ndarray  # arbitrary where null; Python integers for the longest decimals
    null: np.ndarray | None = None

    def missing(self) -> np.ndarray | None:
        """A mask of the values that are null or NaN, or None if there are none."""
        values, null = self
        if values.dtype.kind != "f" or not np.isnan(values.min(initial=0)):
            return null if null is not None and null.any() else None
        return np.isnan(values) if null is None else np.isnan(values) | null


class Levels(NamedTuple):
    values: list[Any]  # distinct and ascending
    codes: np.ndarray  # int32 by row; len(values) where missing

    def objects(self, ids: Positions = slice(None)) -> np.ndarray:
        """The values of these rows, None where missing."""
        return np.fromiter([*self.values, None], object)[self.codes[ids]]


class Lists(NamedTuple):
    """A column of lists of numbers."""

    items: Cells  # of all rows, end to end
    lengths: np.ndarray  # by row; -1 where null

    def matrix(self) -> Cells:
        """Equally long lists as rows. A null list becomes zeros, or one zero if all are null."""
        null = self.lengths < 0
        width = 1 if null.all() else self.lengths.max()
        rows = self.items.values.reshape(np.count_nonzero(~null), width)
        if not null.any():
            return Cells(rows)
        spread = np.zeros((len(null), width), rows.dtype)
        spread[~null] = rows
        return Cells(spread, null)


class Column(ABC):
    """One immutable column of one library."""

    native: Any
    kind: Kind
    places = 0  # a stored integer of 1 means 10 ** -places
    limits: tuple[int, int] | None = None  # of stored integers, where the column's type is narrower
    time_unit: Any = None  # as NumPy spells it
    # Whether output is better written to one array of `cells` than `joined` from chunks.
    fills_in_place = False

    def __len__(self) -> int:
        return len(self.native)

    @abstractmethod
    def take(self, ids: Positions) -> "Column": ...

    @abstractmethod
    def joined(self, columns: Sequence["Column"]) -> "Column":
        """Concatenate columns of this one's type. Writing to the result cannot change them."""

    @abstractmethod
    def holding(self, cells: Cells) -> "Column":
        """A new column of this type that holds these cells."""

    @abstractmethod
    def like(self, values: np.ndarray) -> "Column":
        """A new column of this type, converted from plain values."""

    @abstractmethod
    def tolist(self) -> list[Any]: ...

    @abstractmethod
    def _read(self) -> Cells:
        """Read the stored cells. Only booleans and the kinds that interpolate have any."""

    @abstractmethod
    def _groups(self) -> np.ndarray:
        """For each row, an index that only equal values share, or -1 for null."""

    @abstractmethod
    def without_zone(self) -> "Column":
        """Timestamps as the clocks in their time zone show them."""

    def holding_lists(self, rows: Cells) -> "Column":
        """A new column of this type of lists, with a list for each row of a matrix."""
        raise NotImplementedError

    @cached_property
    def lists(self) -> Lists | None:
        """None unless the column holds lists of numbers."""
        return None

    @cached_property
    def cells(self) -> Cells:
        if self.kind is Kind.CATEGORY and self.is_flag:
            values, codes = self.levels
            null = codes == len(values)
            return Cells(np.array([*values, 0], bool)[codes], null if null.any() else None)
        if self.kind is Kind.OTHER and self.lists is not None:
            return self.lists.matrix()
        return self._read()

    @cached_property
    def is_flag(self) -> bool:
        """Whether it holds booleans, or categories that are all 0 or 1 and so read as booleans."""
        if self.kind is not Kind.CATEGORY:
            return self.kind is Kind.FLAG
        return all(set(some.levels.values) <= {0, 1} for some in (self.take(_GLANCE), self))

    def floats(self, ids: Positions = slice(None)) -> np.ndarray:
        """These rows as a new float64 array, NaN where null."""
        stored, null = self.cells
        values = stored[ids].astype(np.float64)
        if self.places:
            values /= 10.0**self.places
        if null is not None:
            values[null[ids]] = np.nan
        return values

    def comparable(self, ids: Positions = slice(None)) -> np.ndarray:
        """The same as `floats`, except that times are in nanoseconds whatever their unit."""
        values = self.floats(ids)
        if self.kind is Kind.TIME:
            values *= np.timedelta64(1, self.time_unit) / np.timedelta64(1, "ns")
        return values

    @cached_property
    def levels(self) -> Levels:
        groups = self._groups()
        example = np.full(int(groups.max(initial=-1)) + 2, -1)
        example[groups] = np.arange(len(groups))
        used = np.flatnonzero(example[:-1] >= 0)
        found = self.take(example[used]).tolist()
        values = ascending({value for value in found if not is_missing(value)})
        code_of = {value: code for code, value in enumerate(values)}
        codes = np.full(len(example), len(values), np.int32)
        codes[used] = [code_of.get(value, len(values)) for value in found]
        return Levels(values, codes[groups])


Names = list[Any]  # of columns, which pandas allows to be any hashable value
Block = dict[Any, Column]  # some rows of a table, by column


class Frame(ABC):
    """A table of one library."""

    native: Any
    names: Names
    columns: list[Column]

    def __len__(self) -> int:
        return len(self.native)

    def as_matrix(self) -> Any:
        """The whole frame, if it is one dense or sparse matrix underneath."""
        return None

    @abstractmethod
    def build(self, columns: Sequence[Column]) -> Any:
        """A native table with this one's schema."""

    @abstractmethod
    def table_of(self, cells: dict[str, Cells]) -> Any:
        """A native table of new columns. Those with a null mask are nullable."""

    @abstractmethod
    def beside(self, other: Any) -> Any:
        """This table, followed by the columns of a native one that is as long."""


def float_type(columns: Iterable[Column]) -> np.dtype:
    """The type in which these columns are searched, if they are put in one array."""
    return float_for(np.result_type(np.bool_, *{column.cells.values.dtype for column in columns}))


def packed(
    columns: Sequence[Any], read: Callable[[Any, Any], np.ndarray], ids: Any, dtype: np.dtype
) -> np.ndarray:
    """A row-major matrix from `read(column, rows)`, turned over in blocks that fit the cache.

    `ids` are those of its rows, or a `range` of all.
    """
    out = np.empty((len(ids), len(columns)), dtype)
    by_column = np.empty((len(columns), min(len(ids), _ROWS_PER_TRANSPOSE) + 8), dtype)
    for span in spans(len(ids), _ROWS_PER_TRANSPOSE):
        block = by_column[:, : span.stop - span.start]
        rows = span if isinstance(ids, range) else ids[span]
        for j, column in enumerate(columns):
            block[j] = read(column, rows)
        out[span] = block.T
    return out


def limits_of_day(time_unit: Any) -> tuple[int, int]:
    """The first and last tick of a day, so that a step past midnight stops there."""
    return 0, int(np.timedelta64(1, "D") // np.timedelta64(1, time_unit)) - 1


def ascending(values: Iterable[Any]) -> list[Any]:
    """Values in order. Where types cannot be compared, numbers come before text."""
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=lambda v: (0, v) if isinstance(v, int | float) else (1, repr(v)))


def digits_of(decimals: Iterable[Any], places: int) -> np.ndarray:
    """Decimals as whole multiples of 10 ** -places; zero for None."""
    ratios = ((0, 1) if value is None else value.as_integer_ratio() for value in decimals)
    return fit_digits(np.array([top * 10**places // bottom for top, bottom in ratios], object))


def fit_digits(digits: np.ndarray) -> np.ndarray:
    narrow = digits.min(initial=0) > -_NARROW_DIGITS and digits.max(initial=0) < _NARROW_DIGITS
    return digits.astype(np.int64 if narrow else object, copy=False)


def decimals_of(cells: Cells, places: int) -> list[Decimal | None]:
    """Decimals are made from text, since arithmetic would round to the context's precision."""
    values, null = cells
    listed = (values if null is None else np.ma.array(values, mask=null)).tolist()
    return [None if digits is None else Decimal(f"{digits}E{-places}") for digits in listed]
