"""y in, as one label per row, and out again in the form that it came in."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from .._engine.classes import Classes, encode_labels, refuse_missing_labels
from .._engine.plan import Part, Plan
from .._engine.threads import Workers
from .arrays import filled, take_rows
from .frames import as_column, as_frame
from .frames.column import PLAIN_KINDS, Cells, Column, Kind
from .frames.rows import FrameRows


class Labels:
    """A vector, list, single column or one-hot matrix of labels.

    `wrap` turns an array of output labels into the caller's kind of container.
    """

    is_one_hot = False

    def __init__(self, y: Any, wrap: Any = np.asarray) -> None:
        if sparse.issparse(y):
            if y.shape[1:] > (1,) and y.count_nonzero() != y.shape[0]:
                _refuse_shape(y.shape)  # before it is made dense
            y = y.toarray()
        given = np.asarray(y)
        if isinstance(y, list) and given.dtype.kind in "SU":
            given = np.array(y, object)  # so that NaN or 1 among strings is not taken for one
        if given.ndim == 2 and given.shape[1] == 1:
            given = given[:, 0]
        self._given = given
        self._wrap: Any = np.ndarray.tolist if isinstance(y, list) else wrap
        self.values = given
        if given.ndim != 1:
            if (
                given.ndim != 2
                or not np.isin(given, (0, 1)).all()
                or (given.sum(axis=1) != 1).any()
            ):
                _refuse_shape(given.shape)
            self.values = given.argmax(axis=1)
        self.count = len(given)
        self.is_one_hot = given.ndim == 2
        self.row_bytes = given[:1].nbytes

    def encode(self, workers: Workers) -> Classes:
        return encode_labels(self.values, workers)

    def make(self, plan: Plan, span: slice, classes: Classes, workers: Workers) -> Any:
        """The labels of a range of the plan's output."""

        def fill(part: Part, at: slice, out: np.ndarray) -> None:
            if (code := part.code) is None or self.is_one_hot:
                take_rows(self._given, part.base_rows(at), out)
            else:
                out[...] = classes.labels[code : code + 1]

        return self._wrap(filled(self._given, self._given.dtype, fill, plan, span, workers))

    def restore(self, values: np.ndarray) -> Any:
        """Labels that a user's own sampler returned, in the form of the input."""
        if self.is_one_hot:
            values = np.eye(self._given.shape[1], dtype=self._given.dtype)[values]
        return self._wrap(values)


class ColumnLabels(Labels):
    """Labels in a series, an Arrow array or a frame's column. Text is held as codes."""

    def __init__(self, column: Column, wrap: Callable[[Column], Any]) -> None:
        self._column = column
        self._contain = wrap
        self._is_coded = column.kind not in PLAIN_KINDS
        if column.kind is Kind.OTHER and len(column):
            raise ValueError("The labels must be numbers, booleans, text or categories.")
        if self._is_coded:
            levels, self._given = column.levels
            missing = self._given == len(levels)
        else:
            self._given = column.cells.values
            missing = column.cells.missing()
        if missing is not None:
            refuse_missing_labels(missing)
        self.count = len(column)
        self.row_bytes = self._given.itemsize

    @cached_property
    def values(self) -> np.ndarray:  # type: ignore[override]
        return self._levels[self._given] if self._is_coded else self._given

    @cached_property
    def _levels(self) -> np.ndarray:
        levels = self._column.levels.values
        plain = all(isinstance(level, int | float) for level in levels)
        return np.array(levels) if plain else np.fromiter(levels, object)

    def encode(self, workers: Workers) -> Classes:
        if not self._is_coded:
            return super().encode(workers)
        distinct = encode_labels(self._levels, workers)
        return distinct.recoded(distinct.codes[self._given])

    def make(self, plan: Plan, span: slice, classes: Classes, workers: Workers) -> Any:
        if self._is_coded:
            classes = replace(classes, labels=np.arange(len(classes.labels)))
        return super().make(plan, span, classes, workers)

    def restore(self, values: np.ndarray) -> Any:
        return self._contain(self._column.like(values.reshape(len(values))))

    def _wrap(self, made: np.ndarray) -> Any:
        column = self._examples.take(made) if self._is_coded else self._column.holding(Cells(made))
        return self._contain(column)

    @cached_property
    def _examples(self) -> Column:
        """One row of each class, from which the output's labels are taken."""
        rows = np.empty(len(self._levels), np.intp)
        rows[self._given] = np.arange(self.count)
        return self._column.take(rows)


def require_target(y: Any) -> None:
    if y is None:
        raise ValueError("Resampling requires y to be passed, but the target y is None.")


def as_labels(y: Any) -> Labels:
    if isinstance(y, np.ndarray):
        return Labels(y)
    require_target(y)
    if found := single_column(y):
        return ColumnLabels(*found)
    if (frame := as_frame(y)) is None or not frame.names:
        return Labels(y)
    for name, column in zip(frame.names, frame.columns, strict=True):
        if column.kind not in PLAIN_KINDS or column.cells.missing() is not None:
            raise ValueError(
                f"y has several columns, but {name!r} is not all 0 or 1. Give one column of "
                "labels, or a one-hot frame."
            )
    rows = FrameRows(frame)
    return Labels(rows.plain(), rows.restore)


def classes_of(y: Any) -> Classes:
    """The classes of labels in any container."""
    return as_labels(y).encode(Workers(1))


def single_column(y: Any) -> tuple[Column, Callable[[Column], Any]] | None:
    """Wrap a series or a table's only column, with a function that unwraps it."""
    if isinstance(y, Column):
        return y, lambda made: made
    if (frame := as_frame(y)) is not None and len(frame.names) == 1:
        return frame.columns[0], lambda made: frame.build([made])
    return as_column(y)


def _refuse_shape(shape: tuple[int, ...]) -> NoReturn:
    raise ValueError(
        f"y has shape {shape} and is not one-hot. Give exactly one label per row. For multilabel "
        "targets, use MultiLabelOverSampler or MLSMOTE from fastimb.multilabel; multi-output "
        "targets cannot be resampled."
    )
