"""Rows by position, from whatever container a user hands to scikit-learn."""

from typing import Any

import numpy as np
from scipy.sparse import issparse


def count_rows(container: Any) -> int:
    return container.shape[0] if issparse(container) else len(container)


def rows_at(container: Any, positions: np.ndarray) -> Any:
    if isinstance(container, list | tuple | range):
        return [container[position] for position in positions.tolist()]
    if issparse(container):
        return container.tocsr()[positions]
    if hasattr(container, "iloc"):
        return container.iloc[positions]
    if hasattr(container, "num_rows") or hasattr(container, "to_pylist"):  # Arrow
        return container.take(positions)
    return container[positions]
