"""Users' containers in, and the same kinds out."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._engine.rows import Rows
from .arrays import ArrayRows, ListRows
from .frames import as_frame
from .frames.rows import frame_rows
from .indexing import WholeRows, has_whole_rows
from .sparse import SparseRows


def as_rows(X: Any, takes_whole: bool = False) -> Rows:
    if isinstance(X, Rows):
        rows = X
    elif takes_whole and has_whole_rows(X):
        rows = WholeRows(X)
    elif type(X) is np.ndarray:
        rows = ArrayRows(X)
    elif (frame := as_frame(X)) is not None:
        rows = frame_rows(frame)
    elif issparse(X):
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
