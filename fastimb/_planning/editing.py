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
_FEWEST_SHORTCUT_BYTES = 1 << 23  # of a table as float64: a plain vote is quicker on less

Challenged = tuple[np.ndarray, ...]  # rows not yet safe, and how far another class is


class Editor:
    """The rows that remain. Later passes see them class by class, which decides their ties."""

    def __init__(self, search: "Search", unanimous: bool, most_k: int, again: bool) -> None:
        """`most_k` is the largest k of any pass, and `again` says whether there may be several."""
        self._classes = classes = search.data.classes
        self._search = search
        self._unanimous = unanimous
        self.rows = {code: classes.members(code) for code in classes.present()}
        self._is_first_pass = True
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
        search = self._search
        classes = self._classes
        stays = classes.joined([self._remains])
        doubtful = classes.marks(False)
        row_bytes = max(search.data.rows.row_bytes, 8 * search.data.rows.shape[1])
        is_worth_it = search.is_exact and len(self) * row_bytes >= _FEWEST_SHORTCUT_BYTES
        for code in targets:
            rows = self._unsettled(self.rows[code], k)
            if is_worth_it and _MOST_SHORTCUT_CLASSES * len(rows) >= len(self):
                for lost, undecided in self._judge_class(code, rows, k):
                    stays[lost] = False
                    doubtful[undecided] = True
            else:
                doubtful[rows] = True
        if doubtful.any():
            everyone = search.among(self._voters_in_order())
            for rows in search.batches(classes.rows_where(doubtful.__getitem__), everyone):
                stays[self._judge_by_vote(everyone, rows, k)] = False
            del everyone, rows
        self._remains = stays
        self.rows = {code: classes.marked(ids, stays) for code, ids in self.rows.items()}
        self._is_first_pass = False

    def _voters_in_order(self) -> np.ndarray:
        """In a table, the order of the rows must not decide a tie between two other classes."""
        by_class = self._search.data.is_scaled and not self._unanimous and len(self.rows) > 2
        if self._is_first_pass and not by_class:
            return self._classes.everyone()
        return self._classes.joined(list(self.rows.values()))

    def _needed(self, k: int) -> int:
        return k if self._unanimous else k // 2 + 1

    def _unsettled(self, rows: np.ndarray, k: int) -> np.ndarray:
        if self._nearer is None or self._is_first_pass:
            return rows
        is_lacking = self._classes.marks(False)
        for some in self._search.batches(rows):
            present = self._remains.take(self._nearer[some], mode="clip").sum(axis=1)
            is_lacking[some] = present <= self._needed(k)
        return self._classes.marked(rows, is_lacking)

    def _judge_class(
        self, code: int, rows: np.ndarray, k: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        search = self._search
        codes = self._classes.codes
        other_ids = self._classes.rows_where(lambda at: self._remains[at] & (codes[at] != code))
        own = search.among(self.rows[code])
        others = search.among(other_ids)
        # Few rows of a batch are challenged, and each visit to a partition should serve many.
        waiting: list[Challenged] = []
        most = 0
        for some in search.batches(rows, own):
            most = max(most, len(some))
            # One batch of several is at hand, and its rows settle most of one another's verdicts.
            latest = self._challenge(own if some is rows else search.among(some), others, some)
            if some is not rows:
                unsafe = np.concatenate(self._judge_by_own_class(search.among(some), [latest], k))
                latest = tuple(side[np.isin(latest[0], unsafe)] for side in latest)
            if waiting and sum(len(ids) for ids, _ in [*waiting, latest]) > most:
                yield self._judge_by_own_class(own, waiting, k)
                waiting = []
            waiting.append(latest)
        yield self._judge_by_own_class(own, waiting, k)

    def _challenge(self, own: Pool, others: Pool, rows: np.ndarray) -> Challenged:
        # Any few rows of the class will do, if no other class is as near as they are.
        found = own.find(rows, self._width, any_k=True)
        rival = others.find(rows, 1, within=found.distances[:, -1])
        self._remember(rows, found.rows)
        challenged = rival.rows[:, 0] != VACANT
        return rows[challenged], rival.distances[challenged, 0]

    def _judge_by_own_class(
        self, own: Pool, challenged: list[Challenged], k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that must go, and those that only a vote can decide."""
        rows, limit = map(np.concatenate, zip(*challenged, strict=True))
        order = np.argsort(rows, kind="stable")
        rows = rows[order]
        limit = limit[order]
        found = own.find(rows, self._width, within=limit, any_k=True)
        is_found = found.rows != VACANT
        nearer = is_found & (found.distances < limit[:, None])
        self._remember(rows, np.where(nearer, found.rows, VACANT))
        lost = self._unanimous & (is_found.sum(axis=1) <= k)
        return rows[lost], rows[~lost & (nearer.sum(axis=1) <= self._needed(k))]

    def _judge_by_vote(self, everyone: Pool, rows: np.ndarray, k: int) -> np.ndarray:
        remember = self._nearer is not None and self._search.is_exact
        length = min(max(k, self._width), len(self) - 1) if remember else k
        distances, ids = voters(everyone, length, rows)
        labels = self._classes.codes[ids]
        own = self._classes.codes[rows]
        is_other = labels != own[:, None]
        if remember:
            # A row of another class that is not listed is no nearer than the last row that is.
            limit = np.where(is_other, distances, distances[:, -1:]).min(axis=1, keepdims=True)
            self._remember(rows, np.column_stack([rows, np.where(distances < limit, ids, VACANT)]))
        if self._unanimous:
            return rows[is_other[:, :k].any(axis=1)]
        return rows[modes(labels[:, :k]) != own]

    def _remember(self, rows: np.ndarray, nearer: np.ndarray) -> None:
        if self._nearer is not None:
            self._nearer[rows] = VACANT
            self._nearer[rows, : nearer.shape[1]] = nearer[:, : self._width]
