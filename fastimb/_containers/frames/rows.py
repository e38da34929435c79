"""A data frame as a source of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..._engine.draws import Positions
from ..._engine.plan import Plan
from ..._engine.rows import Columns, Rows
from ..._engine.threads import Workers
from ..arrays import ArrayRows, refuse_type, refuse_value, require_finite
from ..recipes import first_recipes, fitted
from ..sparse import SparseRows
from . import as_frame
from .column import (
    NUMERIC_KINDS,
    PLAIN_KINDS,
    Cells,
    Column,
    Frame,
    Kind,
    fit_digits,
    float_type,
    packed,
)
from .writing import Layout, write_columns


def frame_rows(frame: Frame) -> Rows:
    matrix = frame.as_matrix()
    if matrix is None:
        return FrameRows(frame)
    return (_SparseFrameRows if sparse.issparse(matrix) else _ArrayFrameRows)(frame, matrix)


class FrameRows(Rows):
    def __init__(self, frame: Frame, columns: Sequence[Column] | None = None) -> None:
        self._frame = frame
        self.names = frame.names
        self._columns = frame.columns if columns is None else columns
        self.shape = (len(self._columns[0] if self._columns else frame), len(self._columns))
        self.row_bytes = sum(
            column.take(slice(0, 1)).cells.values.itemsize if column.kind is Kind.NUMBER else 8
            for column in self._columns
        )

    def require_numbers(self, workers: Workers, columns: Columns = None) -> None:
        chosen = range(self.shape[1]) if columns is None else columns
        for j in chosen:
            if (column := self._columns[j]).kind not in NUMERIC_KINDS and not column.is_flag:
                refuse_type(self.describe(j), column.kind.value)
        for j in chosen:
            values, null = self._columns[j].cells
            if null is not None:
                refuse_value(self.describe(j), int(null.argmax()), "a null")
            require_finite(values, self.describe(j), workers)

    def numbers(self, ids: np.ndarray | None = None, columns: Columns = None) -> np.ndarray:
        chosen = self._columns if columns is None else [self._columns[j] for j in columns]
        return self._matrix(chosen, ids, float_type(chosen))

    def column(self, column: int) -> np.ndarray:
        held = self._columns[column]
        if held.kind in PLAIN_KINDS and held.cells.null is None:
            return held.cells.values
        return held.levels.objects()

    def category_codes(self, column: int) -> np.ndarray:
        try:
            return self._columns[column].levels.codes
        except (TypeError, NotImplementedError) as error:  # each library's word for unhashable
            raise ValueError(
                f"X holds nested values in {self.describe(column)}, which cannot be categories. "
                "Use fastimb.resample, which copies such columns."
            ) from error

    def declared_categories(self) -> list[int]:
        kinds = (Kind.CATEGORY, Kind.TEXT)
        return [j for j, column in enumerate(self._columns) if column.kind in kinds]

    def make(self, plan: Plan, span: slice, workers: Workers) -> Any:
        return self._frame.build(self._write(plan, span, workers))

    def after(self, plan: Plan, workers: Workers) -> Rows:
        return FrameRows(self._frame, self._write(plan, slice(0, len(plan)), workers))

    def plain(self) -> np.ndarray:
        self.require_numbers(Workers(1))
        dtype = np.result_type(*{column.cells.values.dtype for column in self._columns})
        if dtype.kind in "iub" and all(c.kind is not Kind.DECIMAL for c in self._columns):
            return self._matrix(self._columns, None, dtype)
        for j, column in enumerate(self._columns):
            if column.cells.values.dtype.kind != "f" and abs(column.floats()).max() > 2**53:
                raise ValueError(
                    f"This sampler takes one matrix of floats, which would round the integers in "
                    f"{self.describe(j)}. Use fastimb.resample, which keeps them exact."
                )
        return self.numbers()

    def restore(self, made: Any) -> Any:
        return _restored(self._frame, made)

    def _matrix(self, chosen: Sequence[Column], ids: np.ndarray | None, dtype: Any) -> np.ndarray:
        def read(column: Column, rows: Positions) -> np.ndarray:
            return column.floats(rows) if column.places else column.cells.values[rows]

        return packed(chosen, read, range(len(self)) if ids is None else ids, dtype)

    def _write(self, plan: Plan, span: slice, workers: Workers) -> list[Column]:
        block = dict(enumerate(self._columns))
        flags = [j for j in block if block[j].is_flag]
        if len(flags) == len(block) and any(recipe.moves for recipe in first_recipes(plan, span)):
            refuse_type(self.describe(0), "booleans, which have no values in between,")
        layout = Layout(list(block), {j: j for j in block if block[j].kind.interpolates}, flags)
        return list(write_columns(block, layout, plan, span, workers).values())


class _MatrixFrameRows(Rows):
    """A pandas frame that is one matrix underneath, and is best left as one."""

    def __init__(self, frame: Any, matrix: Any) -> None:
        super().__init__(matrix)  # type: ignore[call-arg]
        self._frame = frame
        self.names = frame.names

    def make(self, plan: Plan, span: slice, workers: Workers) -> Any:
        return self._frame.from_matrix(super().make(plan, span, workers))

    def declared_categories(self) -> list[int]:
        return []

    def restore(self, made: Any) -> Any:
        return _restored(self._frame, made)


class _ArrayFrameRows(_MatrixFrameRows, ArrayRows):
    pass


class _SparseFrameRows(_MatrixFrameRows, SparseRows):
    pass


def _restored(frame: Frame, made: Any) -> Any:
    """A matrix as a table of the frame's schema. Integers round to nearest."""
    if as_frame(made) is not None:
        return made
    matrix: Any = made.tocsc() if sparse.issparse(made) else np.asarray(made)
    if matrix.ndim != 2 or matrix.shape[1] != len(frame.names):
        raise ValueError(
            f"The sampler returned X of shape {matrix.shape}, which does not fit the input's "
            f"{len(frame.names)} columns. Return a data frame if the columns change."
        )
    columns = []
    for j, column in enumerate(frame.columns):
        values = matrix[:, j : j + 1].toarray()[:, 0] if sparse.issparse(made) else matrix[:, j]
        dtype = column.cells.values.dtype
        is_rounded = values.dtype.kind == "f" and dtype.kind != "f"
        if is_rounded and not np.isfinite(values).all():
            raise ValueError(
                f"The sampler returned NaN or infinity for column {frame.names[j]!r}, whose type "
                "cannot hold them. Convert the column to floats."
            )
        if column.kind is Kind.DECIMAL:
            values = fit_digits(fitted(values * 10.0**column.places, np.dtype(object)))
        elif column.is_flag:
            values = values >= 0.5
        elif is_rounded:
            values = fitted(values, dtype)
        else:
            values = values.astype(dtype)
        if column.kind is Kind.CATEGORY:  # of 0 and 1, so its first level or its last
            columns.append(column.like(np.array(column.levels.values)[-values.astype(int)]))
        else:
            columns.append(column.holding(Cells(values)))
    return frame.build(columns)
