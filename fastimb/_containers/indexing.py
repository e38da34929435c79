"""Rows by position, from whatever container a user hands to scikit-learn."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from .frames import as_column, as_frame, has_index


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
