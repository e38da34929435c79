"""Searching each distinct row once. A group of n equal rows would otherwise cost n² ranks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._engine.points import Points
from .._engine.threads import Workers, rows_per_task
from .._kernels.duplicates import group_rows, mix_rows, offer_groups
from .._kernels.jit import frozen
from .._kernels.ranking import VACANT, NeighborLists, sort_lists
from ._index import Request, part_of, spread_out
from ._tree import counting_argsort

_TELLING_REPEATS = 3


class Duplicates(NamedTuple):
    """Points in groups of equal rows, numbered in the order of their first members."""

    of_point: np.ndarray
    firsts: np.ndarray  # positions among the points
    distinct: Points


def find_duplicates(points: Points, workers: Workers) -> Duplicates | None:
    """None where a sample shows few repeats.

    If a row has g - 1 twins on average, a sample of 4 sqrt(n) holds about 8 (g - 1) equal pairs.
    """
    count = len(points)
    table = points.table
    values = table.numbers, table.codes
    # Two rows per stratum, since twins often lie next to each other.
    positions = spread_out(count - 1, int(4 * count**0.5))
    sample = points.members[np.union1d(positions, positions[::16] + 1)]
    if len(sample) - len(np.unique(_hashes(values, sample))) < _TELLING_REPEATS:
        return None
    rows = frozen(points.members)
    hashes = np.empty(count, np.uint64)

    def hash_span(span: slice) -> None:
        hashes[span] = _hashes(values, rows[span])

    workers.each(hash_span, count, rows_per_task(16 * points.n_columns))
    slots = np.zeros(2 << count.bit_length(), np.int32 if count < 2**31 else np.int64)
    groups = np.empty(count, np.int64)
    firsts = np.empty(count, np.int64)
    firsts = firsts[: group_rows(*values, rows, hashes, slots, groups, firsts)]
    return Duplicates(groups, firsts, points.only(firsts))


def collapse(request: Request, groups: Duplicates) -> Request | None:
    """The request for one query of each group; None if a group's members differ in their bound."""
    asked = replace(request.only(groups.firsts), queries=groups.distinct)
    if asked.within is None or request.within is None:
        return replace(asked, any_k=False)
    return asked if np.array_equal(asked.within[groups.of_point], request.within) else None


def expand(
    found: NeighborLists, request: Request, pool: Points, groups: Duplicates, workers: Workers
) -> NeighborLists:
    """Lists of rows, from lists of the groups' first members.

    Every group ahead of a row's own puts a row ahead of it, so k groups hold the k nearest rows.
    """
    members = pool.members[counting_argsort(groups.of_point, len(groups.firsts))]
    starts = np.append(0, np.bincount(groups.of_point).cumsum())
    group_of_row = np.empty(pool.members[-1] + 2, np.int64)
    group_of_row[groups.distinct.members] = np.arange(len(groups.firsts))
    group_of_row[-1] = VACANT
    lists = request.vacant_lists()

    def expand_span(span: slice) -> None:
        named = NeighborLists(
            found.distances[span], group_of_row.take(found.rows[span], mode="clip")
        )
        offer_groups(named, starts, members, part_of(lists, span))
        sort_lists(part_of(lists, span))

    workers.each(expand_span, len(found.rows), rows_per_task(64 * request.k))
    return lists


def _hashes(values: tuple[np.ndarray, ...], rows: np.ndarray) -> np.ndarray:
    hashes = np.ones(len(rows), np.uint64)
    for columns in values:
        if columns.size:
            mix_rows(columns, frozen(rows), hashes)
    return hashes
