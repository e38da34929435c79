"""Votes among neighbours. `levels` holds a small integer for each voter, a list to a row."""

import numpy as np
from numpy.random import RandomState

from .._kernels.jit import frozen
from .._kernels.votes import find_winners
from .draws import permutation
from .threads import spans

_STEP = 1 << 17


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


def random_winners(levels: np.ndarray, lists: np.ndarray, generator: RandomState) -> np.ndarray:
    """For each of these `lists`, which are rows of `levels`, the slot of a commonest level.

    As in imbalanced-learn, all (list, winner) pairs are shuffled together and each takes its first.
    """
    slots, counts = winners(levels)
    cuts = list(spans(len(lists), _STEP))
    order = permutation(generator, sum(int(counts[lists[span]].sum()) for span in cuts))
    places = np.empty_like(order)
    for span in spans(len(order), _STEP):
        places[order[span]] = np.arange(span.start, span.stop, dtype=order.dtype)
    chosen, offset = np.empty(len(lists), np.min_scalar_type(levels.shape[1])), 0
    for span in cuts:
        sizes = counts[lists[span]]
        starts, total = np.cumsum(sizes) - sizes, int(sizes.sum())
        firsts = np.minimum.reduceat(places[offset : offset + total], starts)
        chosen[span] = slots[lists[span], order[firsts].astype(np.int64) - offset - starts]
        offset += total
    return chosen
