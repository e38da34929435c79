"""Which columns are ids, by their names or because they count the table's rows."""

import re
from typing import Any, NamedTuple

import numpy as np

from .._containers.frames.column import Column, Kind
from ._sample import is_whole, plain_values, present, sampled_rows

_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_][a-z]{2})"  # id, Account ID, id_cliente
    r"|[a-z\d]I[dD]$"  # userId
    r"|^(Unnamed: \d+|__index_level_\d+__|index)?$"  # what pandas makes of an index
)
_FEWEST_COUNTED = 20  # rows, or else a measurement may count them by chance
_SAMPLED_ROWS = 20_000


def is_named_like_id(name: Any) -> bool:
    return isinstance(name, str) and _NAME.search(name.strip()) is not None


def may_count_rows(column: Column, n_rows: int) -> bool:
    """Whether these few cells could be part of a permutation of 0..n-1 or of 1..n."""
    if n_rows < _FEWEST_COUNTED or not _is_within(column, n_rows):
        return False
    return len(np.unique(column.cells.values)) == len(column)


class IdEvidence(NamedTuple):
    """What one block shows of one column."""

    sample: np.ndarray
    total: int | None  # of its cells, if each is an integer from 0 to the table's length

    @classmethod
    def of(cls, column: Column, first_row: int, n_rows: int) -> "IdEvidence":
        rows = sampled_rows(n_rows, _SAMPLED_ROWS, first_row, len(column))
        total = (
            int(column.cells.values.sum(dtype=np.uint64)) if _is_within(column, n_rows) else None
        )
        return cls(plain_values(column.take(rows)), total)


def id_repeats(name: Any, blocks: list[IdEvidence], n_rows: int) -> bool | None:
    """None for a column that is no id. One that seldom repeats may pass for unique."""
    values = present(np.concatenate([block.sample for block in blocks]))
    repeats = len(np.unique(values)) < len(values)
    if is_named_like_id(name):
        return repeats if is_whole(values) else None
    totals = [block.total for block in blocks if block.total is not None]
    sums = (n_rows * (n_rows - 1) // 2, n_rows * (n_rows + 1) // 2)
    return False if len(totals) == len(blocks) and sum(totals) in sums and not repeats else None


def _is_within(column: Column, n_rows: int) -> bool:
    if column.kind is not Kind.NUMBER:
        return False
    values, null = column.cells
    is_integers = values.dtype.kind in "iu" and null is None
    return is_integers and values.min(initial=0) >= 0 and int(values.max(initial=0)) <= n_rows


def list_shapes(column: Column) -> set[tuple[int, bool]]:
    """Each length that its lists have, and whether they hold floats. Other values have length 0."""
    if column.lists is None:
        return {(0, False)}
    is_floats = column.lists.items.values.dtype.kind == "f"
    return {
        (length, is_floats) for length in np.unique(column.lists.lengths).tolist() if length >= 0
    }


def vector_width(shapes: set[tuple[int, bool]]) -> int:
    """0 unless the lists are equally long and hold floats. Lists of integers are often tokens."""
    lengths = {length for length, _ in shapes}
    return min(lengths) if len(lengths) == 1 and any(floats for _, floats in shapes) else 0
