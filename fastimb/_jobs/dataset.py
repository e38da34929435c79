"""A stored table as a method sees it: the same questions, answered a batch at a time."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .._engine.limits import require_memory
from .._engine.plan import Plan
from .._engine.rows import checked_ids
from .._planning.dataset import Dataset
from .._planning.search import Search, placed
from .contract import Handle
from .rows import StoredRows
from .search.blocks import some_of
from .search.pool import StoredPool, even_spans
from .search.visits import Limits, Question


class StoredSearch(Search):
    """Its `points` are handles on exactly the rows asked for."""

    data: "StoredDataset"

    can_run_beside = False

    @cached_property
    def limits(self) -> Limits:
        store = self.data.rows.store
        counts = store.sizes.search_rows(store.widest_bytes, store.table.roles, self.k)
        return Limits(store.runner, *counts, store.table.job.progress)

    @cached_property
    def at_hand(self) -> list[tuple[np.ndarray, Handle]]:
        """The ids and points of the batch being asked about, if it was read from partitions."""
        return []

    @cached_property
    def question(self) -> Question:
        """Each step searches exactly: an approximate search only visits fewer partitions."""
        threads = self.limits.runner.threads or self.data.workers.count
        return Question(self.k, self.algorithm if self.is_exact else "auto", self.device, threads)

    @property
    def is_narrow(self) -> bool:
        """Whether its points are nothing but scaled float32 columns."""
        is_plain = self.points == self.data.rows.points and self.metric != "cosine"
        return is_plain and self.data.rows.store.table.is_narrow and not self.data.groups

    def among(self, ids: np.ndarray) -> StoredPool:
        return StoredPool(self, checked_ids(ids, len(self.data), "ids"))

    def batches(self, ids: np.ndarray, pool: Any = None) -> Iterator[np.ndarray]:
        runs = even_spans(len(ids), self.limits.batch_rows)
        if len(runs) <= 1:
            return iter([ids])
        if pool is not None:  # a pool of these very ids saves moving the rows twice
            own = pool if pool.ids is ids else self.among(ids)
            if own.has_partitions():
                return own.batches()
        return (ids[runs[number]] for number in self.limits.progress.passes(len(runs)))

    def by_row(self, ask: Callable[[np.ndarray], Any], ids: np.ndarray, pool: Any = None) -> Any:
        """Where there are several batches, int64 results are held in the type of `ids`."""
        zeros = self.data.classes.zeros
        kept: list[np.ndarray] = []
        for batch in self.batches(ids, pool or self.among(ids)):
            found = ask(batch)
            if batch is ids:
                return found
            arrays = (found,) if (is_single := isinstance(found, np.ndarray)) else found
            kept = kept or [
                zeros((len(ids), *a.shape[1:]), ids.dtype if a.dtype == np.int64 else a.dtype)
                for a in arrays
            ]
            places = ids.searchsorted(batch)
            for whole, some in zip(kept, arrays, strict=True):
                whole[places] = some
            del found, arrays, places, some  # room for the next batch's
        return kept[0] if is_single else tuple(kept)

    def placed_points(self, ids: np.ndarray) -> Handle:
        for known, points in self.at_hand:
            places = known.searchsorted(ids).clip(max=len(known) - 1)
            if np.array_equal(known[places], ids):
                return self.limits.runner.call(some_of, points, places)
        return super().placed_points(ids)

    def _placed(self, points: Handle, groups: np.ndarray | None) -> Handle:
        return self.limits.runner.call(placed, points, self.metric, groups, self.question.threads)


class StoredDataset(Dataset):
    rows: StoredRows

    search_type = StoredSearch
    is_in_memory = False
    picks = Dataset.integers

    @staticmethod
    def require_memory(n_rows: int, row_bytes: float, advice: str) -> None:
        require_memory(n_rows, 0.1, "Ask for fewer.")  # a little is kept for every block of draws

    def _rows_after(self, plan: Plan) -> StoredRows:
        return self.rows.made(plan, self.classes)
