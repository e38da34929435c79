"""A digest of rows that does not depend on how they were cut into plain blocks."""

from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._engine.threads import Workers, spans

_BYTES_PER_THREAD = 1 << 19  # fewer are hashed sooner than a thread wakes
_CELLS_AT_ONCE = 256  # as Python objects, which take many times their bytes


class Digest:
    """SHA-256 over each column's name, nulls, lengths and values."""

    def __init__(self, schema: pa.Schema, threads: int = 1) -> None:
        self._streams = [[sha256(name.encode()) for _ in range(3)] for name in schema.names]
        self._n_rows = 0
        self._threads = threads

    def update(self, block: pa.Table) -> pa.Table:
        """Columns are hashed apart, so threads share them out."""
        count = min(self._threads, 1 + block.get_total_buffer_size() // _BYTES_PER_THREAD)
        n_columns = block.num_columns
        Workers(count).each(partial(self._add, block), n_columns, -(-n_columns // count))
        self._n_rows += len(block)
        return block

    def _add(self, block: pa.Table, columns: slice) -> None:
        for j in range(columns.start, columns.stop):
            nulls, lengths, values = self._streams[j]
            start = self._n_rows
            for chunk in block[j].chunks:
                cells = _plain(chunk)
                if cells.null_count:
                    missing = cells.is_null().to_numpy(zero_copy_only=False)
                    nulls.update((start + np.flatnonzero(missing)).astype("<i8").tobytes())
                    cells = cells.drop_null()
                if len(cells):
                    sizes, content = _bytes_of(cells)
                    lengths.update(sizes)
                    values.update(content)
                start += len(chunk)

    def hashes(self) -> bytes:
        """Those of consecutive columns may be put end to end."""
        return b"".join(stream.digest() for column in self._streams for stream in column)


def _plain(cells: pa.Array) -> pa.Array:
    if isinstance(cells, pa.ExtensionArray):
        return _plain(cells.storage)
    if pa.types.is_boolean(cells.type):
        return cells.cast(pa.uint8())
    if cells.type.num_fields:
        texts = (None if cell is None else repr(cell) for cell in _values(cells))
        return pa.array(texts, pa.large_binary())
    is_text = "string" in str(cells.type) or "binary" in str(cells.type)
    return cells.cast(pa.large_binary()) if is_text else cells


def _values(cells: pa.Array) -> Iterator[Any]:
    for span in spans(len(cells), _CELLS_AT_ONCE):
        try:
            yield from cells[span].to_pylist()
        except (OverflowError, ValueError):
            yield from map(_value, cells[span])


def _value(cell: Any) -> Any:
    """A time that Python cannot hold, such as one past the year 9999, is its stored number."""
    try:
        return cell.as_py()
    except (OverflowError, ValueError):
        if isinstance(cell, pa.StructScalar):
            return list(map(_value, cell.values()))
        if isinstance(cell, pa.ListScalar):
            return list(map(_value, cell.values))
        return _value(cell.value) if isinstance(cell.value, pa.Scalar) else cell.value


def _bytes_of(cells: pa.Array) -> tuple[bytes, pa.Buffer]:
    """The lengths, where they vary, and the values of cells with no nulls."""
    if cells.type == pa.large_binary():
        sizes = pc.binary_length(cells).to_numpy()
        first = np.frombuffer(cells.buffers()[1], np.int64)[cells.offset]
        return sizes.astype("<i8").tobytes(), cells.buffers()[2].slice(first, sizes.sum())
    width = cells.type.byte_width
    return b"", cells.buffers()[1].slice(cells.offset * width, len(cells) * width)
