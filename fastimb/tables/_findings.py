"""What a table's values show: ids and vectors, and what real rows obey, so that new rows must."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .._containers.frames.column import Column, Kind, Names
from .._containers.frames.writing import Layout
from .._engine.notices import setting
from .._engine.tags import tags_of
from .._text import in_words
from ._blocks import Block, as_block, block_length
from ._roles import (
    CARRY,
    ID,
    NUMBER,
    NUMERALS,
    RULES,
    VECTOR,
    Keywords,
    Roles,
    assign_roles,
    category_role,
    is_named_like_id,
)
from ._rules import dependencies, one_hot_groups, without_implied
from ._sample import is_whole, plain_values, present, sampled_rows
from ._statistics import Statistics

HEAD_ROWS = 64  # which show most columns not to be ids

_FEWEST_COUNTED = 20  # rows, or else a measurement may count them by chance
_SAMPLED_FOR_IDS = 20_000
_NUMBER = re.compile(r"\s*[-+]?[$€£]?(\d+([,.' ]\d{3})*([.,]\d*)?|\.\d+)([eE][-+]?\d+)?\s?%?\s*")
_CODE = re.compile(r"0\d+|\d{17,}")  # padded, or longer than a measurement
_SHORTEST_CODE = 5  # digits, where all are equally long, as postcodes are
_FEWEST_NUMBERS = 10
_LEAST_NUMBERS = 0.9  # of the rows; the others may hold "n/a", "?" and the like


def find_roles(table: Any, target: Any, sampler: Any, keywords: Keywords) -> Roles:
    """Find the role of each column of a table that is in memory."""
    block = as_block(table)
    roles = assign_roles(block, target, sampler, keywords)

    def each_block(names: Names, function: Callable[..., Any], *more: Any) -> list[Any]:
        return [function(block, 0, *more)]

    return with_findings(roles, sampler, block_length(block), block, each_block)


def with_findings(
    roles: Roles, sampler: Any, n_rows: int, head: Block, each_block: Callable[..., Iterable[Any]]
) -> Roles:
    """Find the ids and the vectors. `head` holds the candidates for ids, from the first row on.

    `each_block(names, function, *more)` gives `function(block, its first row, *more)` for the
    blocks of those columns, in order.
    """
    ids = [
        name
        for name in roles.candidates(ID)
        if is_named_like_id(name) or _may_count_rows(head[name], n_rows)
    ]
    lists = roles.vectors + roles.candidates(VECTOR)
    blocks = list(each_block(ids + lists, _evidence, ids, lists, n_rows)) if ids or lists else []
    by_name = dict(roles.by_name)
    found = []
    coordinates = 0
    for name in ids:
        samples, totals = zip(*(block[name] for block in blocks), strict=True)
        values = present(np.concatenate(samples))
        repeats = len(np.unique(values)) < len(values)  # one that seldom does may pass for unique
        sums = n_rows * (n_rows - 1) // 2, n_rows * (n_rows + 1) // 2
        counts_rows = None not in totals and sum(totals) in sums and not repeats
        if is_whole(values) if is_named_like_id(name) else counts_rows:
            by_name[name] = category_role(tags_of(sampler)) if repeats else CARRY
            found.append(f"{name} is an id {'that repeats' if repeats else 'of rows'}")
    for name in lists:
        shapes = set().union(*(block[name] for block in blocks))
        if by_name[name] != VECTOR and (width := vector_width(shapes)):
            by_name[name] = VECTOR
            found.append(f"{name} holds vectors of {width:,} numbers")
        if by_name[name] == VECTOR:
            coordinates += max((length for length, _ in shapes), default=0)
    return replace(roles, by_name=by_name, found=found, n_rows=n_rows, coordinates=coordinates)


def _evidence(table: Any, first_row: int, ids: Names, lists: Names, n_rows: int) -> dict[Any, Any]:
    """From one block: a sample and the total of each of `ids`, and the shapes of `lists`."""
    block = as_block(table)
    rows = sampled_rows(n_rows, _SAMPLED_FOR_IDS, first_row, block_length(block))
    found: dict[Any, Any] = {name: list_shapes(block[name]) for name in lists}
    for name in ids:
        found[name] = plain_values(block[name].take(rows)), _total(block[name], n_rows)
    return found


def _may_count_rows(column: Column, n_rows: int) -> bool:
    """Whether its first few cells could be part of a permutation of 0..n-1 or of 1..n."""
    column = column.take(slice(0, HEAD_ROWS))
    if n_rows < _FEWEST_COUNTED or _total(column, n_rows) is None:
        return False
    return len(np.unique(column.cells.values)) == len(column)


def _total(column: Column, n_rows: int) -> int | None:
    """The column's sum, or None unless each cell is an integer from 0 to the table's length."""
    if column.kind is not Kind.NUMBER:
        return None
    values, null = column.cells
    if values.dtype.kind not in "iu" or null is not None:
        return None
    is_within = values.min(initial=0) >= 0 and int(values.max(initial=0)) <= n_rows
    return int(values.sum(dtype=np.uint64)) if is_within else None


def list_shapes(column: Column) -> set[tuple[int, bool]]:
    """Each length that its lists have, and whether they hold floats. Other values have length 0."""
    if column.lists is None:
        return {(0, False)}
    is_floats = column.lists.items.values.dtype.kind == "f"
    return {
        (length, is_floats) for length in np.unique(column.lists.lengths).tolist() if length >= 0
    }


def vector_width(shapes: set[tuple[int, bool]]) -> int:
    """The lists' common length if they hold floats, and else 0. Integers are often tokens."""
    lengths = {length for length, _ in shapes}
    return min(lengths) if len(lengths) == 1 and any(floats for _, floats in shapes) else 0


def constrain(layout: Layout, statistics: Statistics) -> list[str]:
    """Tell the layout what a whole table's statistics show, and return that in words.

    Numbers that are stored as text are refused.
    """
    roles = statistics.roles
    for name in roles.candidates(NUMERALS):
        if _are_numbers(present(np.concatenate(statistics.sample[name, None]))):
            raise ValueError(
                f"Column {name!r} holds numbers stored as text, among which 9 is no nearer to "
                f"10 than to 900. Convert it; or, if they are codes, pass "
                f"{setting(categorical=[name])} or {setting(carry=[name])}."
            )
    layout.ranges = statistics.ranges
    layout.unit_length = statistics.unit_length
    whole = [name for name in roles.numbers if name in statistics.whole and name in layout.ranges]
    layout.whole = set(whole)
    found = [f"the floats in {in_words(whole)} are whole numbers"] if whole else []
    for name in roles.vectors:
        if name in layout.unit_length:
            found.append(f"the vectors in {name} have unit length")

    ruled = set(roles.candidates(RULES))
    searched = set(roles.searched)
    sample = {}
    flags = {}
    for (name, part), blocks in statistics.sample.items():
        if name in ruled:
            sample[name, part] = values = np.concatenate(blocks)
            if name in searched and not part and _is_flag(name, values, statistics):
                flags[name] = values
    groups = one_hot_groups(flags)
    found += [f"{in_words(group)} are one-hot" for group in groups]
    for rule in without_implied(dependencies(sample, roles), groups):
        groups.append(rule.columns)
        found.append(rule.text)
    layout.groups = [roles.together, *groups] if roles.together else groups
    return found


def _is_flag(name: Any, sample: np.ndarray, statistics: Statistics) -> bool:
    """Whether the column has two values. Any categories count, since Dask's are seen as ranks."""
    is_zero_to_one = statistics.ranges.get(name) == (0, 1)
    if statistics.roles.by_name[name] == NUMBER:
        return is_zero_to_one and bool(np.isin(sample, (0, 1)).all())
    return 2 - is_zero_to_one <= len(np.unique(sample)) <= 2


def _are_numbers(texts: np.ndarray) -> bool:
    cells = (text.decode(errors="replace") for text in texts.tolist())
    numbers = list(filter(_NUMBER.fullmatch, cells))
    if len(set(numbers)) < _FEWEST_NUMBERS or len(numbers) < _LEAST_NUMBERS * len(texts):
        return False
    lengths = {len(cell) if cell.isdigit() else 0 for cell in numbers}
    is_fixed_width = len(lengths) == 1 and min(lengths) >= _SHORTEST_CODE
    return not (is_fixed_width or any(map(_CODE.fullmatch, numbers)))
