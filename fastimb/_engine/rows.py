"""What a method may ask of its input, whatever holds it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import RandomState
from scipy import sparse

from . import draws
from .blocking import Blocking, Handle
from .classes import Classes, is_missing
from .draws import Draws
from .groups import Groups
from .plan import Kept, Plan
from .points import Points, number_points
from .threads import Workers

Columns = Sequence[int] | None  # None for all


class Rows(ABC):
    """A source of numbered rows. It never changes what it wraps."""

    shape: tuple[int, int]
    row_bytes: int  # of an output row, roughly
    names: Sequence[Any] | None = None
    blocking: Blocking | None = None  # set if the rows are not in memory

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

    @abstractmethod
    def make(self, plan: Plan, span: slice, workers: Workers) -> Any:
        """A range of the plan's output, in the kind of container that the input came in."""

    @abstractmethod
    def after(self, plan: Plan, workers: Workers) -> "Rows":
        """The plan's output, as a source for another method."""

    def points(self, ids: np.ndarray) -> Points:
        """These rows, in this order, for the search.

        The table is either the whole source or exactly these rows; see `PointsOf`.
        """
        return number_points(self.numbers(ids))

    def derive(self, function: Callable[..., Any], ids: np.ndarray, *more: Any) -> Handle:
        """`function(rows, ids, *more)`, run where the rows are and on a source that holds them."""
        return function(self, ids, *more)

    def numbers_in_blocks(self, ids: np.ndarray, columns: Columns = None) -> Iterator[Any]:
        """As `numbers`, in as many runs of rows as memory requires."""
        yield self.numbers(ids, columns)

    def codes_in_blocks(self, column: int, ids: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """As `category_codes`, of these rows or all, in as many runs as memory requires."""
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
        """What that function returned, in the kind of container that the input came in."""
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


@dataclass(frozen=True)
class Dataset:
    """All that a method is given, whatever holds the rows. `len` counts them.

    A row's id is its position in the input. The draws can be indexed as arrays are, by a slice or
    by an array of positions, but a long run is drawn again when it is read and takes no memory.

    Attributes
    ----------
    classes : Classes
        The labels.

    Methods
    -------
    numbers(ids)
        These rows as a dense float64 matrix. Of a table, the scaled number columns come first,
        with each null at its column's mean, and then an indicator for each common category.
    for_estimator(ids)
        These rows for a model: in the container that X came in, or of a table as `numbers`.
    integers(generator, bound, count)
        Draws from 0 to `bound` - 1. They advance the generator, a NumPy `RandomState`.
    uniforms(generator, count)
        Draws from [0, 1).
    normals(generator, count, width)
        Rows of standard normal draws.

    Examples
    --------
    >>> from fastimb import SMOTE
    >>> class Telling(SMOTE):
    ...     def make_plan(self, data, targets):
    ...         print(len(data), data.numbers(data.classes.members(1)).tolist())
    ...         return super().make_plan(data, targets)
    >>> _ = Telling(k_neighbors=1).fit_resample([[0], [1], [2], [3], [4]], list("ababa"))
    5 [[1.0], [3.0]]
    """

    rows: Rows
    classes: Classes
    workers: Workers
    recalls: list[float] = field(default_factory=list)  # of every search so far
    groups: Groups | None = None
    ties: list[tuple[int, int]] | None = None  # if set, by search: lists of hubs, and lists
    is_scaled: bool = False  # a table at the default scale, which owes imbalanced-learn no rows

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def threads(self) -> int:
        """That a step may use where the rows are."""
        return (self.rows.blocking and self.rows.blocking.runner.threads) or self.workers.count

    def call(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        """Where the rows are."""
        blocking = self.rows.blocking
        return blocking.runner.call(function, *arguments) if blocking else function(*arguments)

    def numbers(self, ids: np.ndarray) -> np.ndarray:
        ids = checked_ids(ids, len(self), "ids")
        blocks = self.rows.numbers_in_blocks(ids if len(ids) else np.arange(1))
        dense = [block.toarray() if sparse.issparse(block) else block for block in blocks]
        return np.concatenate(dense, dtype=np.float64)[: len(ids)]

    def for_estimator(self, ids: np.ndarray) -> Any:
        return self.rows.for_estimator(checked_ids(ids, len(self), "ids"), self.workers)

    def integers(self, generator: RandomState, bound: int, count: int) -> Draws:
        return draws.integers(bound, count).consume(generator, self.workers)

    def uniforms(self, generator: RandomState, count: int) -> Draws:
        return draws.uniforms(count).consume(generator, self.workers)

    def normals(self, generator: RandomState, count: int, width: int) -> Draws:
        return draws.normals(count, width).consume(generator, self.workers)

    def picks(self, generator: RandomState, bound: int, count: int) -> Draws | np.ndarray:
        """As `integers`, for rows that `sample_indices_` will list: there, they are drawn once."""
        if self.rows.blocking:
            return self.integers(generator, bound, count)
        return draws.held_integers(generator, bound, count)

    def after(self, plan: Plan) -> "Dataset":
        classes = self.classes.recoded(plan.codes(self.classes))
        groups = self.groups and self.groups.at(plan.base_rows(dtype=self.classes.id_type))
        return replace(
            self, rows=self.rows.after(plan, self.workers), classes=classes, groups=groups
        )


def checked_ids(given: Any, n_rows: int, name: str) -> np.ndarray:
    """Rows are read without bounds checks, so a mask or a stray id would give wrong ones."""
    ids = np.asarray(given)
    if ids.ndim != 1 or ids.dtype not in (np.int32, np.int64):
        raise ValueError(
            f"{name} must be a vector of row ids, int32 or int64, not {ids.dtype} values of shape "
            f"{ids.shape}. For a mask, use numpy.flatnonzero(mask)."
        )
    if len(ids) and not 0 <= ids.min() <= ids.max() < n_rows:
        raise ValueError(f"{name} runs from {ids.min()} to {ids.max()}, but X has {n_rows} rows.")
    return ids


def place_among(names: list[Any], column: Any) -> int:
    """Of a column that is given by its name or its position."""
    if column in names:
        return names.index(column)
    if isinstance(column, str) or not -len(names) <= column < len(names):
        raise ValueError(f"There is no column {column!r} among these {len(names)}: {names[:20]}.")
    return int(column) % len(names)
