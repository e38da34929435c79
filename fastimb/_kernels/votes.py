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
