"""A sample of a table's rows that is the same in any library, and however the rows are cut."""

from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from .._containers.frames.column import Column, Kind

NULL_TEXT = b"\xff"  # no UTF-8 text has this byte

_MOST_ROWS = 6000
_FEWEST_ROWS = 300
_CELLS = 1 << 18
_MOST_BYTES = 24  # of a text, so that a sample of documents stays small
_NULL_INTEGER = np.iinfo(np.int64).min


def sample_size(n_columns: int) -> int:
    return int(np.clip(_CELLS // max(n_columns, 1), _FEWEST_ROWS, _MOST_ROWS))


def sampled_rows(n_rows: int, size: int, first_row: int, count: int) -> np.ndarray:
    """The places in a block of the sample's rows. A table of at most `size` rows is taken whole."""
    ids = _drawn(n_rows, size)
    return ids[slice(*ids.searchsorted([first_row, first_row + count]))] - first_row


@lru_cache(8)
def _drawn(n_rows: int, size: int) -> np.ndarray:
    if n_rows <= size:
        return np.arange(n_rows)
    # The legacy stream is the one that NumPy promises never to change.
    return np.unique(np.random.RandomState(0).randint(n_rows, size=size, dtype=np.int64))


def plain_values(column: Column) -> np.ndarray:
    """Floats, integers or bytes that are equal where the cells are, nulls included."""
    if column.kind in (Kind.TEXT, Kind.CATEGORY, Kind.DECIMAL) and not column.places:
        levels, codes = column.levels
        return np.array([*map(_shortened, levels), NULL_TEXT])[codes]
    values, null = column.cells
    if values.dtype.kind == "f" or column.places:
        return column.floats()
    values = values.astype(np.int64)
    if null is not None:
        values[null] = _NULL_INTEGER
    return values


def present(values: np.ndarray) -> np.ndarray:
    """Those of `plain_values` that are not null."""
    if values.dtype.kind == "f":
        return values[~np.isnan(values)]
    return values[values != (NULL_TEXT if values.dtype.kind == "S" else _NULL_INTEGER)]


def is_whole(values: np.ndarray) -> bool:
    """Whether no value has a fraction. NaN has none."""
    return values.dtype.kind != "f" or not (np.floor(values) < values).any()


def _shortened(level: Any) -> bytes:
    text = level if isinstance(level, bytes) else str(level).encode(errors="replace")
    return text if len(text) <= _MOST_BYTES else blake2b(text, digest_size=_MOST_BYTES).digest()
