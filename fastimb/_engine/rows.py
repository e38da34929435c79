"""A source of numbered rows, whatever holds them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._text import name_advice
from .classes import is_missing
from .plan import Kept, Plan
from .points import Points, mixed_points, number_points
from .threads import Workers

Columns = Sequence[int] | None  # None for all


class Rows(ABC):
    """A source of numbered rows. It never changes what it wraps."""

    shape: tuple[int, int]
    row_bytes: int  # of an output row, roughly
    names: Sequence[Any] | None = None

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def require_numbers(self, workers: Workers, columns: Columns = None) -> None:
        """Raise a ValueError that names the first column with anything but finite numbers."""

    @abstractmethod
    def numbers(self, ids: np.ndarray | None = None, columns: Columns = None) -> Any:
        """Rows (all by default) as float32 or float64, dense or CSR. Possibly not a copy."""

    @abstractmethod
    def column(self, column: int) -> np.ndarray:
        """One column's own values, of any type."""

    def make(self, plan: Plan, span: slice, workers: Workers) -> Any:
        """A range of the plan's output, in the kind of container that the input came in."""
        raise NotImplementedError

    def after(self, plan: Plan, workers: Workers) -> "Rows":
        """The plan's output, as a source for another method."""
        raise NotImplementedError

    def points(self, ids: np.ndarray) -> Points:
        """These rows, in this order, for the search.

        The table is either the whole source or exactly these rows; see `Search.points`.
        """
        return number_points(self.numbers(ids))

    def mixed_points(
        self, ids: np.ndarray, columns: list[int], ranks: np.ndarray, penalty: float
    ) -> Points:
        """These number columns, beside categories that the caller has ranked."""
        return mixed_points(self.numbers(ids, columns), ranks, penalty)

    def deviations(
        self, ids: np.ndarray, columns: Columns = None, dtype: Any = None, shifted: bool = False
    ) -> np.ndarray:
        """Standard deviations in these rows. With `shifted`, that of a constant is exactly 0."""
        return deviations_of(self.numbers(ids, columns), dtype, shifted)

    def require_room(self, count: int, name: Any) -> None:  # noqa: B027
        """Refuse to hold this many distinct values of a column, if there is a limit."""

    def refuse_ties(self, share: float) -> None:  # noqa: B027
        """Refuse, if need be, when this share of rows has neighbours that all tie."""

    def codes_in_blocks(self, column: int, ids: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Yield the `category_codes` of these rows, or of all, in runs that fit memory."""
        known = vars(self).setdefault("_known_codes", {})  # each class that grows asks again
        if column not in known:
            known[column] = self.category_codes(column)
        yield known[column] if ids is None else known[column][ids]

    def for_estimator(self, ids: np.ndarray, workers: Workers) -> Any:
        return self.make(Plan([Kept(ids)]), slice(0, len(ids)), workers)

    def floats_in_blocks(self, column: Any) -> Iterator[np.ndarray]:
        """The column with this name or position, in its own units. A null is NaN."""
        names = range(self.shape[1]) if self.names is None else self.names
        place = place_among(list(names), column)
        try:
            yield self.column(place).astype(np.float64)
        except (TypeError, ValueError):
            raise ValueError(f"X's {self.describe(place)} must hold numbers.") from None

    def plain(self) -> Any:
        """The array or sparse matrix that a user's own resampling function is given."""
        return self.numbers()

    def restore(self, made: Any) -> Any:
        """Put what that function returned in the kind of container that the input came in."""
        return made

    def category_codes(self, column: int) -> np.ndarray:
        """A column as int32 codes, in ascending order of value. Missing values come last."""
        values = self.column(column)
        if values.dtype.kind not in "OT":
            return np.unique(values, return_inverse=True)[1].astype(np.int32)
        cells = values.tolist()
        levels = [level for level in set(cells) if not is_missing(level)]
        levels.sort(key=lambda level: (isinstance(level, str), level))
        code_of = {level: code for code, level in enumerate(levels)}
        return np.array([code_of.get(cell, len(levels)) for cell in cells], np.int32)

    def declared_categories(self) -> list[int] | None:
        """Columns whose type says that they are categories; None if columns have no types."""
        return None

    def describe(self, column: int) -> str:
        return f"column {column if self.names is None else repr(self.names[column])}"


def deviations_of(numbers: Any, dtype: Any, shifted: bool) -> np.ndarray:
    if sparse.issparse(numbers):
        return np.sqrt(mean_variance_axis(numbers.astype(dtype or numbers.dtype), axis=0)[1])
    numbers = np.subtract(numbers, numbers[0], dtype=dtype) if shifted else numbers
    return numbers.std(axis=0, dtype=dtype)


def checked_ids(given: Any, n_rows: int, name: str) -> np.ndarray:
    """Rows are read without bounds checks, so a mask or a stray id would give wrong ones."""
    ids = np.asarray(given)
    if ids.ndim != 1 or ids.dtype not in (np.int32, np.int64):
        raise ValueError(
            f"{name} must be a vector of row ids, int32 or int64, not {ids.dtype} values of shape "
            f"{ids.shape}. For a mask, use numpy.flatnonzero(mask)."
        )
    # `argmin` has a third of the overhead of `min`, and each of a thousand classes comes here.
    if len(ids) and (ids[ids.argmin()] < 0 or ids[ids.argmax()] >= n_rows):
        raise ValueError(f"{name} runs from {ids.min()} to {ids.max()}, but X has {n_rows} rows.")
    return ids


def place_among(names: list[Any], column: Any) -> int:
    """The position of a column that is given by its name or its position."""
    if column in names:
        return names.index(column)
    if isinstance(column, str) or not -len(names) <= column < len(names):
        raise ValueError(f"There is no column {column!r}. {name_advice(column, names)}")
    return int(column) % len(names)
