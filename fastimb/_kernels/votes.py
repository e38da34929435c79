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
        votes = levels[row]
        most = count = 0
        for vote in votes:
            tally[vote] += 1
            most = max(most, tally[vote])
        for slot, vote in enumerate(votes):
            if tally[vote] == most:
                place = count
                while place and votes[slots[row, place - 1]] > vote:
                    slots[row, place] = slots[row, place - 1]
                    place -= 1
                slots[row, place] = slot
                count += 1
            tally[vote] = 0
        counts[row] = count
