"""Rows by position, from whatever container a user hands to scikit-learn."""

from numbers import Number
from typing import Any, NoReturn

import numpy as np
from scipy.sparse import issparse

from .._engine.plan import Plan
from .._engine.rows import Rows
from .._engine.threads import Workers
from .frames import as_column, as_frame, has_index

_POINTER_BYTES = 8


def count_rows(container: Any) -> int:
    return container.shape[0] if issparse(container) else len(container)


def rows_at(container: Any, positions: np.ndarray) -> Any:
    if isinstance(container, list | tuple | range):
        return [container[position] for position in positions.tolist()]
    if issparse(container):
        return container.tocsr()[positions]
    if has_index(container):
        return container.iloc[positions]
    if (frame := as_frame(container)) is not None:
        return frame.build([column.take(positions) for column in frame.columns])
    if (series := as_column(container)) is not None:
        return series[1](series[0].take(positions))
    return container[positions]


def has_whole_rows(X: Any) -> bool:
    """Whether X holds images, texts or the like. A vector of numbers is more often a mistake."""
    if isinstance(X, list | tuple):
        if not X or isinstance(X[0], Number):
            return False
        is_row = all(isinstance(row, list | tuple) or hasattr(row, "shape") for row in X)
        return not is_row or np.ndim(X[0]) != 1 or len({len(row) for row in X}) > 1
    if isinstance(X, np.ndarray) and X.ndim == 1:
        return X.dtype.kind in "OSUT"
    return as_column(X) is not None or getattr(X, "ndim", 0) > 2


class WholeRows(Rows):
    """Images, series and texts, for samplers that only choose rows and never look inside one."""

    def __init__(self, X: Any) -> None:
        self._X = X
        self.shape = (len(X), 1)
        self.row_bytes = getattr(X, "nbytes", _POINTER_BYTES * len(X)) // max(len(X), 1)

    def make(self, plan: Plan, span: slice, workers: Workers) -> Any:
        return rows_at(self._X, plan.base_rows(span))

    def require_numbers(self, *_: Any) -> NoReturn:
        raise ValueError("X must be a table of rows and columns for this sampler to read it.")

    numbers = column = require_numbers  # type: ignore[assignment]
