"""Votes among neighbours. `levels` holds a small integer for each voter, a list to a row."""

import numpy as np

from .._kernels.jit import frozen
from .._kernels.votes import find_winners


def winners(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per row, a slot for each commonest level, in ascending order of level; and their number."""
    slots, counts = np.zeros(levels.shape, np.int32), np.empty(len(levels), np.int64)
    tally = np.zeros(int(levels.max(initial=0)) + 1, np.int64)
    find_winners(frozen(levels.astype(np.int32, copy=False)), tally, slots, counts)
    return slots, counts


def winning_voters(levels: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """Per row, one of the voters with the commonest level. The lowest level wins a tie."""
    return np.take_along_axis(voters, winners(levels)[0][:, :1], axis=1)[:, 0]


def modes(levels: np.ndarray) -> np.ndarray:
    return winning_voters(levels, levels)
