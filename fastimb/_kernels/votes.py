"""Counting the levels of a category, or the classes, among a row's neighbours."""

import numpy as np

from .jit import kernel


@kernel
def find_winners(
    levels: np.ndarray, tally: np.ndarray, slots: np.ndarray, counts: np.ndarray
) -> None:
    """For each row of `levels`, one slot that holds each commonest level, by ascending level.

    `tally` has a zero for every level, and is left so.
    """
    for row in range(len(levels)):
        votes, most, count = levels[row], 0, 0
        for slot in range(len(votes)):
            tally[votes[slot]] += 1
            most = max(most, tally[votes[slot]])
        for slot in range(len(votes)):
            if tally[votes[slot]] == most:
                place = count
                while place and votes[slots[row, place - 1]] > votes[slot]:
                    slots[row, place] = slots[row, place - 1]
                    place -= 1
                slots[row, place] = slot
                count += 1
            tally[votes[slot]] = 0
        counts[row] = count


@kernel
def condense(
    distances: np.ndarray,
    limits: np.ndarray,
    lacking: np.ndarray,
    positions: np.ndarray,
    ids: np.ndarray,
    skipped: np.ndarray,
    stored: np.ndarray,
) -> None:
    """Visit rows in turn, and store each that lacks stored rows nearer than its limit.

    Storing a row marks its id in `skipped`, which is read by position.
    """
    for i in range(len(ids)):
        stored[i] = lacking[i] > 0 and not skipped[positions[i]]
        if stored[i]:
            if ids[i] < len(skipped):
                skipped[ids[i]] = True
            for j in range(i + 1, len(ids)):
                lacking[j] -= distances[i, j] < limits[j]
