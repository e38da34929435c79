"""Votes among neighbours, and the questions that they answer."""

import numpy as np
from numpy.random import RandomState

from .._engine.draws import permutation
from .._engine.threads import spans
from .._kernels.jit import frozen
from .._kernels.ranking import NeighborLists
from .._kernels.votes import find_winners
from .pool import Pool

_STEP = 1 << 17


def winners(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per row, a slot for each commonest level, in ascending order of level; and their number.

    `levels` holds a small integer for each voter, with one vote to a row.
    """
    slots = np.zeros(levels.shape, np.int32)
    counts = np.empty(len(levels), np.int64)
    tally = np.zeros(int(levels.max(initial=0)) + 1, np.int64)
    find_winners(frozen(levels, np.int32), tally, slots, counts)
    return slots, counts


def winning_voters(levels: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """Per row, one of the voters with the commonest level. The lowest level wins a tie."""
    slots, _ = winners(levels)
    return voters[np.arange(len(voters)), slots[:, 0]]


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
    chosen = np.empty(len(lists), np.min_scalar_type(levels.shape[1]))
    offset = 0
    for span in cuts:
        sizes = counts[lists[span]]
        starts = np.cumsum(sizes) - sizes
        total = int(sizes.sum())
        firsts = np.minimum.reduceat(places[offset : offset + total], starts)
        chosen[span] = slots[lists[span], order[firsts].astype(np.int64) - offset - starts]
        offset += total
    return chosen


def voters(pool: Pool, k: int, rows: np.ndarray) -> NeighborLists:
    """The k neighbours that judge each of a batch of rows.

    In a table, a tie in distance goes to the row's own class, so that sorting decides nothing.
    """
    search = pool.search
    classes = search.data.classes
    if not (search.data.is_scaled and search.is_native):
        return pool.neighbors(rows, k)
    distances, ids = pool.neighbors(rows, min(k + 1, len(pool.ids) - 1))
    own = classes.codes[rows]
    last = distances[:, -1]
    is_other = classes.codes[ids] != own[:, None]
    # Only where a tie reaches past the list can more rows of the class be as near.
    is_last = distances == last[:, None]
    is_open = is_last[:, k - 1] & (is_other & is_last).any(axis=1)
    for code in np.unique(own[is_open & (last < np.inf)]):
        at = np.flatnonzero(is_open & (own == code))
        marks = classes.marks(False)
        marks[classes.members(code)] = True
        mates = search.among(classes.marked(pool.ids, marks))
        if len(mates.ids) == 1:
            continue
        near = mates.neighbors(rows[at], min(ids.shape[1], len(mates.ids) - 1))
        others = np.where(is_other[at], distances[at], np.nan)
        both = np.hstack([near.distances, others])
        order = np.argsort(both, kind="stable")[:, : ids.shape[1]]
        distances[at] = np.take_along_axis(both, order, axis=1)
        ids[at] = np.take_along_axis(np.hstack([near.rows, ids[at]]), order, axis=1)
    order = np.lexsort((classes.codes[ids] != own[:, None], distances))[:, :k]
    return NeighborLists(distances[:, :k], np.take_along_axis(ids, order, axis=1))


def unlike_mutual_neighbors(pool: Pool, rows: np.ndarray) -> np.ndarray:
    """Marks on both ends of each pair of two classes that are each other's nearest neighbour, and
    of which one end is among these rows."""
    classes = pool.search.data.classes
    marks = classes.marks(False)
    for some in pool.search.batches(rows, pool):
        partners = voters(pool, 1, some).rows[:, 0]
        unlike = classes.codes[some] != classes.codes[partners]
        some = some[unlike]
        partners = partners[unlike]
        asked, answer_of = np.unique(partners, return_inverse=True)
        mutual = voters(pool, 1, asked).rows[answer_of, 0] == some
        marks[some[mutual]] = marks[partners[mutual]] = True
    return marks


def elected(pool: Pool, k: int, ids: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each column of `levels`, which are those of the ascending `ids`, and for each row of the
    pool, a row that holds the commonest level among itself and its k neighbours."""

    def elect(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        found = pool.nearest(rows, k + 1).rows
        places = np.searchsorted(ids, found.astype(ids.dtype, copy=False))
        return tuple(winning_voters(column[places], found) for column in levels.T)

    return pool.search.by_row(elect, pool.ids)
