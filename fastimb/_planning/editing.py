"""Applying Wilson's rule, in one pass or several, with as few searches as give the same rows.

A row's verdict is settled, without knowing its true neighbours, by enough rows of its own class
(itself included) that are strictly nearer to it than any row of another. Removing rows moves no
other class nearer, so those nearer rows that remain still count in later passes.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .._engine.targets import Targets
from .._kernels.ranking import VACANT
from .pool import Pool
from .votes import modes, voters

if TYPE_CHECKING:
    from .search import Search

# The shortcut costs two indexes for each class, so it is faster only for a large share of the rows.
_MOST_SHORTCUT_CLASSES = 4


class Editor:
    """The rows that remain. Later passes see them class by class, which decides their ties."""

    def __init__(self, search: "Search", unanimous: bool, most_k: int, again: bool) -> None:
        """`most_k` is the largest k of any pass, and `again` says whether there may be several."""
        self._classes = classes = search.data.classes
        self._search, self._unanimous = search, unanimous
        self.rows = {code: classes.members(code) for code in classes.present()}
        self._order: np.ndarray | None = None
        self._width = self._needed(most_k) + 1
        self._remains = classes.marks(True)
        self._nearer = None  # by row, those nearer rows of its class, if there is a later pass
        if again:
            self._nearer = classes.zeros((len(classes.codes), self._width), np.int64)
            self._nearer[:] = VACANT

    def __len__(self) -> int:
        return sum(map(len, self.rows.values()))

    def edit(self, targets: Targets, k: int) -> None:
        """Remove the rows of these classes that their k neighbours outvote."""
        search, classes = self._search, self._classes
        stays, doubtful = classes.joined([self._remains]), classes.marks(False)
        for code in targets:
            rows = self._unsettled(self.rows[code], k)
            if search.is_exact and _MOST_SHORTCUT_CLASSES * len(rows) >= len(self):
                for lost, undecided in self._judge_class(code, rows, k):
                    stays[lost], doubtful[undecided] = False, True
            else:
                doubtful[rows] = True
        if doubtful.any():
            everyone = search.among(self._voters_in_order())
            for rows in search.batches(classes.rows_where(doubtful.__getitem__), everyone):
                stays[self._judge_by_vote(everyone, rows, k)] = False
            del everyone, rows
        self._remains = stays
        self.rows = {code: classes.marked(ids, stays) for code, ids in self.rows.items()}
        if self._nearer is not None:
            self._order = classes.joined(list(self.rows.values()))

    def _voters_in_order(self) -> np.ndarray:
        """In a table, the order of the rows must not decide a tie between two other classes."""
        by_class = self._search.data.is_scaled and not self._unanimous and len(self.rows) > 2
        if self._order is None and by_class:
            return self._classes.joined(list(self.rows.values()))
        return self._classes.everyone() if self._order is None else self._order

    def _needed(self, k: int) -> int:
        return k if self._unanimous else k // 2 + 1

    def _unsettled(self, rows: np.ndarray, k: int) -> np.ndarray:
        if self._nearer is None or self._order is None:
            return rows
        is_lacking = self._classes.marks(False)
        for some in self._search.batches(rows):
            present = self._remains.take(self._nearer[some], mode="clip").sum(axis=1)
            is_lacking[some] = present <= self._needed(k)
        return self._classes.marked(rows, is_lacking)

    def _judge_class(
        self, code: int, rows: np.ndarray, k: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        search, codes, remains = self._search, self._classes.codes, self._remains
        other_ids = self._classes.rows_where(lambda span: remains[span] & (codes[span] != code))
        own, others = search.among(self.rows[code]), search.among(other_ids)
        challenged = (self._challenge(own, others, some) for some in search.batches(rows, own))
        for some, limit in _regrouped(challenged):
            yield self._judge_by_own_class(own, some, limit, k)

    def _challenge(
        self, own: Pool, others: Pool, rows: np.ndarray
    ) -> tuple[int, np.ndarray, np.ndarray]:
        """How many rows were tried; those that are not yet safe, and how far another class is."""
        # Any few rows of the class will do, if no other class is as near as they are.
        found = own.find(rows, self._width, any_k=True)
        rival = others.find(rows, 1, within=found.distances[:, -1])
        self._remember(rows, found.rows)
        challenged = rival.rows[:, 0] != VACANT
        return len(rows), rows[challenged], rival.distances[challenged, 0]

    def _judge_by_own_class(
        self, own: Pool, rows: np.ndarray, limit: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that must go, and those that only a vote can decide."""
        found = own.find(rows, self._width, within=limit, any_k=True)
        nearer = (found.rows != VACANT) & (found.distances < limit[:, None])
        self._remember(rows, np.where(nearer, found.rows, VACANT))
        lost = self._unanimous & ((found.rows != VACANT).sum(axis=1) <= k)
        return rows[lost], rows[~lost & (nearer.sum(axis=1) <= self._needed(k))]

    def _judge_by_vote(self, everyone: Pool, rows: np.ndarray, k: int) -> np.ndarray:
        remember = self._nearer is not None and self._search.is_exact
        found = voters(everyone, min(max(k, self._width), len(self) - 1) if remember else k, rows)
        labels, own = self._classes.codes[found.rows], self._classes.codes[rows]
        if remember:
            # A row of another class that is not listed is no nearer than the last row that is.
            limit = np.where(labels != own[:, None], found.distances, found.distances[:, -1:])
            nearer = np.where(found.distances < limit.min(axis=1)[:, None], found.rows, VACANT)
            self._remember(rows, np.column_stack([rows, nearer]))
        if self._unanimous:
            return rows[(labels[:, :k] != own[:, None]).any(axis=1)]
        return rows[modes(labels[:, :k]) != own]

    def _remember(self, rows: np.ndarray, nearer: np.ndarray) -> None:
        if self._nearer is not None:
            self._nearer[rows] = VACANT
            self._nearer[rows, : nearer.shape[1]] = nearer[:, : self._width]


def _regrouped(
    challenges: Iterator[tuple[int, np.ndarray, np.ndarray]],
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Few rows of a batch are challenged, and each visit to a partition should serve many."""
    held, most = list[list[np.ndarray]](), 0
    for count, *arrays in challenges:
        most = max(most, count)
        if held and sum(len(rows) for rows, _ in [*held, arrays]) > most:
            yield _by_id(held)
            held = []
        held.append(arrays)
    yield _by_id(held)


def _by_id(held: list[list[np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    rows, limits = map(np.concatenate, zip(*held, strict=True))
    order = np.argsort(rows, kind="stable")
    return rows[order], limits[order]
