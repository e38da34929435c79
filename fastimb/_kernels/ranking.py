"""Lists of the k best (distance, row) pairs. That order is total, so ties have one answer."""

from typing import NamedTuple

import numpy as np

from .jit import helper, kernel
from .lanes import swap_flag

VACANT = np.iinfo(np.int64).max
_RUN = 64  # distances that are compared with a bound at once


class NeighborLists(NamedTuple):
    """One max-heap per query. A vacant entry holds the bound, and loses a tie to any row."""

    distances: np.ndarray
    rows: np.ndarray


@helper
def _before(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@helper
def _sink(lists: NeighborLists, query: int, size: int, distance: float, row: int) -> None:
    """Replace the worst of the first `size` entries."""
    distances = lists.distances[query]
    rows = lists.rows[query]
    hole = 0
    while 2 * hole + 1 < size:
        left = 2 * hole + 1
        right = min(left + 1, size - 1)
        child = left + (distances[left] < distances[right])
        if distances[left] == distances[right]:  # seldom, so a branch keeps it out of the chain
            child = right if rows[left] < rows[right] else left
        if not _before(distance, row, distances[child], rows[child]):
            break
        distances[hole] = distances[child]
        rows[hole] = rows[child]
        hole = child
    distances[hole] = distance
    rows[hole] = row


@helper
def offer(lists: NeighborLists, query: int, distance: float, row: int) -> bool:
    """Enter the row if it beats the worst entry. No row may be offered to a query twice."""
    if not _before(distance, row, lists.distances[query, 0], lists.rows[query, 0]):
        return False
    _sink(lists, query, lists.rows.shape[1], distance, row)
    return True


@helper
def _lock(locks: np.ndarray, query: int, is_held: bool) -> None:
    """Take or free a list. There are no locks where no other thread offers rows to these lists."""
    while len(locks) and swap_flag(locks, query, is_held) and is_held:
        pass


@helper
def offer_shared(
    lists: NeighborLists, locks: np.ndarray, query: int, distance: float, row: int
) -> bool:
    """`offer`, under the list's lock. A bound only falls, so it may be read without."""
    if distance > lists.distances[query, 0]:
        return False
    _lock(locks, query, True)
    entered = offer(lists, query, distance, row)
    _lock(locks, query, False)
    return entered


@helper
def offer_line(lists: NeighborLists, query: int, distances: np.ndarray, rows: np.ndarray) -> None:
    """Offer ascending rows, of which few will enter."""
    for start in range(0, len(rows), _RUN):
        run = distances[start : min(start + _RUN, len(rows))]
        worst = lists.distances[query, 0]
        wins_ties = rows[start] < lists.rows[query, 0]
        n_better = 0
        for j in range(len(run)):
            n_better += run[j] <= worst if wins_ties else run[j] < worst
        for j in range(len(run) if n_better else 0):
            if run[j] <= lists.distances[query, 0]:
                offer(lists, query, run[j], rows[start + j])


@kernel
def offer_all(
    lists: NeighborLists, locks: np.ndarray, distances: np.ndarray, rows: np.ndarray
) -> None:
    """`offer_line` for a queries x rows table of distances."""
    for query in range(len(distances)):
        _lock(locks, query, True)
        offer_line(lists, query, distances[query], rows)
        _lock(locks, query, False)


@kernel
def sort_lists(lists: NeighborLists) -> None:
    """Turn each heap into a list, best first."""
    distances, rows = lists
    for query in range(len(rows)):
        for last in range(rows.shape[1] - 1, 0, -1):
            distance = distances[query, last]
            row = rows[query, last]
            distances[query, last] = distances[query, 0]
            rows[query, last] = rows[query, 0]
            _sink(lists, query, last, distance, row)


@kernel
def place_lists(lists: NeighborLists, places: np.ndarray, out: NeighborLists) -> None:
    """`out[places] = lists`, which in NumPy is slow for short rows and holds the GIL."""
    for query, place in enumerate(places):
        for j in range(lists.rows.shape[1]):
            out.distances[place, j] = lists.distances[query, j]
            out.rows[place, j] = lists.rows[query, j]


@kernel
def drop_own(lists: NeighborLists, own: np.ndarray, out: NeighborLists) -> None:
    """Copy sorted lists without each query's own row, or else without their last entry."""
    for query in range(len(own)):
        passed = False
        for j in range(out.rows.shape[1]):
            passed |= lists.rows[query, j] == own[query]
            out.distances[query, j] = lists.distances[query, j + passed]
            out.rows[query, j] = lists.rows[query, j + passed]
