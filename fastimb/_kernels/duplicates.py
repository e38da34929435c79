"""Grouping identical rows, and turning lists of groups back into lists of rows."""

import numpy as np

from .jit import helper, kernel
from .ranking import VACANT, NeighborLists, offer

_MIX = np.uint64(0x9E3779B97F4A7C15)


@kernel
def mix_rows(values: np.ndarray, rows: np.ndarray, hashes: np.ndarray) -> None:
    """Fold the rows' values into their hashes. Adding zero turns -0.0 into 0.0."""
    for i in range(len(rows)):
        mixed = hashes[i]
        for value in values[rows[i]]:
            bits = np.float64(value + 0.0).view(np.uint64)
            mixed = (mixed ^ bits ^ (bits >> np.uint64(32))) * _MIX
            mixed ^= mixed >> np.uint64(29)
        hashes[i] = mixed


@helper
def _same(values: np.ndarray, a: int, b: int) -> bool:
    differs = False
    for j in range(values.shape[1]):
        differs |= values[a, j] != values[b, j]
    return not differs


@kernel
def group_rows(
    numbers: np.ndarray,
    codes: np.ndarray,
    rows: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    groups: np.ndarray,
    firsts: np.ndarray,
) -> int:
    """Number the groups of equal rows by first appearance, and return how many there are.

    `slots` is a hash table of zeros, a power of two long, that comes to hold group + 1.
    """
    count = 0
    wrap = len(slots) - 1
    for i in range(len(rows)):
        slot = np.int64(hashes[i] >> np.uint64(1)) & wrap
        while slots[slot]:
            first = firsts[slots[slot] - 1]
            if (
                hashes[first] == hashes[i]
                and _same(numbers, rows[first], rows[i])
                and _same(codes, rows[first], rows[i])
            ):
                break
            slot = (slot + 1) & wrap
        if not slots[slot]:
            firsts[count] = i
            count += 1
            slots[slot] = count
        groups[i] = slots[slot] - 1
    return count


@kernel
def offer_groups(
    found: NeighborLists, starts: np.ndarray, members: np.ndarray, lists: NeighborLists
) -> None:
    """Offer the members of each group found, which ascend, until one is turned away."""
    for query in range(len(found.rows)):
        for j, group in enumerate(found.rows[query]):
            if group == VACANT:
                break
            for member in range(starts[group], starts[group + 1]):
                if not offer(lists, query, found.distances[query, j], members[member]):
                    break
