"""Questions whose answer is a vote of each row's neighbours."""

import numpy as np

from .._engine.votes import winning_voters
from .._kernels.ranking import NeighborLists
from .pool import Pool


def voters(pool: Pool, k: int, rows: np.ndarray) -> NeighborLists:
    """The k neighbours that judge each of a batch of rows.

    In a table, a tie in distance goes to the row's own class, so that sorting decides nothing.
    """
    search, classes = pool.search, pool.search.data.classes
    if not (search.data.is_scaled and search.is_native):
        return pool.neighbors(rows, k)
    distances, ids = pool.neighbors(rows, min(k + 1, len(pool.ids) - 1))
    own, last = classes.codes[rows], distances[:, -1:]
    is_other = classes.codes[ids] != own[:, None]
    # Only where a tie reaches past the list can more rows of the class be as near.
    is_open = (distances[:, k - 1] == last[:, 0]) & (is_other & (distances == last)).any(axis=1)
    for code in np.unique(own[is_open & (last[:, 0] < np.inf)]):
        at, marks = np.flatnonzero(is_open & (own == code)), classes.marks(False)
        marks[classes.members(code)] = True
        mates = search.among(classes.marked(pool.ids, marks))
        if len(mates.ids) == 1:
            continue
        near = mates.neighbors(rows[at], min(ids.shape[1], len(mates.ids) - 1))
        others = np.where(is_other[at], distances[at], np.nan)
        order = np.argsort(both := np.hstack([near.distances, others]), kind="stable")
        order = order[:, : ids.shape[1]]
        distances[at] = np.take_along_axis(both, order, axis=1)
        ids[at] = np.take_along_axis(np.hstack([near.rows, ids[at]]), order, axis=1)
    order = np.lexsort((classes.codes[ids] != own[:, None], distances))[:, :k]
    return NeighborLists(distances[:, :k], np.take_along_axis(ids, order, axis=1))


def voter_ids(pool: Pool, k: int, rows: np.ndarray) -> np.ndarray:
    """The ids of the `voters` of any number of rows."""
    return pool.search.by_row(lambda some: voters(pool, k, some).rows, rows)


def unlike_mutual_neighbors(pool: Pool, rows: np.ndarray) -> np.ndarray:
    """Marks on both ends of each pair of two classes that are each other's nearest neighbour, and
    of which one end is among these rows."""
    search, classes = pool.search, pool.search.data.classes
    marks = classes.marks(False)
    for some in search.batches(rows, pool):
        partners = voters(pool, 1, some).rows[:, 0]
        unlike = classes.codes[some] != classes.codes[partners]
        some, partners = some[unlike], partners[unlike]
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
