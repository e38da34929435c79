"""Users' containers in, and the same kinds out."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._engine.classes import encode_labels
from .._engine.plan import Plan
from .._engine.rows import Dataset, Rows
from .._engine.threads import Workers
from .arrays import ArrayRows, ListRows
from .labels import as_labels
from .sparse import SparseRows


def as_rows(X: Any) -> Rows:
    rows: Rows
    if issparse(X):
        rows = SparseRows(X)
    elif isinstance(X, list):
        rows = ListRows(X)
    elif np.ma.is_masked(X):
        raise ValueError("X has masked values. Fill them, or drop their rows.")
    else:
        rows = ArrayRows(np.asarray(X))
    if 0 in rows.shape:
        raise ValueError(f"X has shape {rows.shape}. It needs at least one row and one column.")
    return rows


class Source:
    """X and y as a `Dataset`, and the way back to their containers."""

    def __init__(self, X: Any, y: Any, workers: Workers) -> None:
        self.labels = as_labels(y)
        rows, values = as_rows(X), self.labels.values
        if len(rows) != len(values):
            raise ValueError(f"X has {len(rows):,} rows, but y has {len(values):,} labels.")
        self.data = Dataset(rows, encode_labels(values, workers), workers)

    def make(self, plan: Plan, span: slice, keep_index: bool = False) -> tuple[Any, Any]:
        """X and y for a range of the plan's output. `keep_index` concerns pandas frames."""
        data = self.data
        X = data.rows.make(plan, span, data.workers)
        return X, self.labels.make(plan, span, data.classes, data.workers)

    def restore(self, X: Any, y: Any) -> tuple[Any, Any]:
        """What a user's own resampling function returned, in the containers of the input."""
        return self.data.rows.restore(X), self.labels.restore(np.asarray(y))
