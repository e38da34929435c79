"""Standard deviations of columns, to the same bits however the rows are cut into blocks."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from .rows import Columns, Rows

Blocks = Callable[[], Iterator[Any]]


def rereadable(rows: Rows, ids: np.ndarray, columns: Columns = None) -> Blocks:
    """These rows' numbers, to be passed over several times. In memory they are read once."""
    if rows.blocking is None:
        return [rows.numbers(ids, columns)].__iter__
    return lambda: rows.numbers_in_blocks(ids, columns)


def deviations(blocks: Blocks, dtype: Any = None) -> np.ndarray:
    """`np.concatenate(blocks()).std(axis=0, dtype=dtype)`, holding two blocks at a time.

    NumPy adds the rows of a matrix in order, so a sum can be carried from block to block.
    """
    first, *others = islice(blocks(), 2)
    if not others:
        return first.std(axis=0, dtype=dtype)
    if first.shape[1] == 1:  # a lone column it adds pairwise instead
        return np.concatenate([*blocks()]).std(axis=0, dtype=dtype)
    dtype = dtype or first.dtype
    mean = _mean(blocks(), dtype)
    return np.sqrt(_mean((np.square(block - mean) for block in blocks()), dtype))


def _mean(blocks: Iterable[np.ndarray], dtype: Any) -> np.ndarray:
    carried: list[np.ndarray] = []
    count = 0
    for block in blocks:
        carried = [np.concatenate([*carried, block], dtype=dtype).sum(axis=0, keepdims=True)]
        count += len(block)
    return (carried[0][0] / np.intp(count)).astype(dtype)
