"""A plan's output, block by block, from the rows of a store."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np
import pyarrow as pa

from .._containers.frames.column import Names
from .._containers.recipes import localized
from .._engine.classes import Classes
from .._engine.plan import Everything, Part, Plan, Recipe
from ..tables._encoder import Encoder
from ..tables._lineage import Added
from ..tables._rows import rows_from
from .contract import Handle
from .store import Block, GrowingCache, Store

Made = tuple[int, Handle]  # a block of output, after its number of rows
Cut = tuple[slice, tuple[int, int]]  # of a part, and the least and greatest id that it reads

_MOST_PASSES = 3  # over the store, past which a part's parents are first put side by side
_ADDED_BYTES = 64  # for a row's lineage or weight


@dataclass(frozen=True)
class Maker:
    store: Store
    classes: Classes
    names: Names  # of the columns to make
    added: Added
    encoder: Handle  # None will do if the plan only copies

    def blocks(self, plan: Plan) -> Iterator[Made]:
        runner = self.store.runner
        at_once = self.store.sizes.at_once()
        for part in plan.parts:
            shared = runner.share(part)
            if isinstance(part, Everything):
                yield from runner.each(partial(self._copy, shared), self._pieces(), at_once)
            else:
                parents, cuts = self._parents(part)
                yield from runner.each(partial(self._make, shared, parents), cuts, at_once)
        self.store.finish()

    def _pieces(self) -> Iterator[tuple[Block, slice]]:
        """The store's own blocks, unless they are too large."""
        more = _ADDED_BYTES * any(self.added)
        for block in self.store.in_order():
            if block.n_bytes + more * block.n_rows <= 2 * self.store.sizes.stored_bytes:
                yield block, slice(0, block.n_rows)
            else:
                for cut in self.store.cuts(block.n_rows, partial(_rows_of, block)):
                    yield block, cut

    def _copy(self, part: Handle, piece: tuple[Block, slice]) -> Made:
        block, cut = piece
        table = self.store.runner.call(_cut, block.handle, self.names, cut)
        return self._finished(table, part, slice(block.start + cut.start, block.start + cut.stop))

    def _parents(self, part: Part) -> tuple[Store, list[Cut]]:
        """Where to read a part's parents, and how to cut it."""
        store = self.store
        n_rows = len(self.classes.codes)
        cuts = list(store.cuts(len(part), lambda at: part.recipe(at).parents()))
        # New rows' parents are scattered, so drawing each recipe would not narrow its range.
        known = list(filter(len, part.parents() or ())) if part.is_new else []
        if isinstance(store, GrowingCache) and known and not any(map(store.lacks, known)):
            return store, [(cut, (store.ids[0], store.ids[-1])) for cut in cuts]
        is_read = self.classes.marks(False)
        ranges = []
        for read in [known] if known else (part.recipe(cut).parents() for cut in cuts):
            for ids in read:
                is_read[ids] = True
            ranges.append((min(map(np.min, read)), max(map(np.max, read))))
        if known:
            ranges *= len(cuts)
        passes = np.diff(ranges).sum() / n_rows
        is_faster = passes > _MOST_PASSES and 2 * np.count_nonzero(is_read) <= n_rows
        if is_faster or isinstance(store, GrowingCache):
            store = store.narrowed(self.classes.rows_where(is_read.__getitem__), self.names)
        return store, list(zip(cuts, ranges, strict=True))

    def _make(self, part: Handle, parents: Store, cut: Cut) -> Made:
        call = parents.runner.call
        at, (least, most) = cut
        local = call(_localized, part, at)
        read = parents.take_between(call(itemgetter(0), local), least, most, self.names)
        return self._finished(call(_rows, read, local, self.encoder), part, at)

    def _finished(self, block: Handle, part: Handle, at: slice) -> Made:
        if any(self.added):
            block = self.store.runner.call(_extended, block, part, at, self.added)
        return at.stop - at.start, block


def _rows_of(block: Block, at: slice) -> list[np.ndarray]:
    return [block.start + np.arange(at.start, at.stop)]


def _cut(block: pa.Table, names: Names, cut: slice) -> pa.Table:
    if cut.stop - cut.start == len(block):
        return block.select(names)
    # A copy, since the size of a slice would count all that it was cut from.
    return block.select(names).take(np.arange(cut.start, cut.stop))


def _localized(part: Part, at: slice) -> tuple[np.ndarray, Recipe]:
    return localized(part.recipe(at))


def _rows(parents: pa.Table, local: tuple[np.ndarray, Recipe], encoder: Encoder | None) -> pa.Table:
    made = rows_from(parents, local[1], encoder).values()
    return pa.table([column.native for column in made], schema=parents.schema)


def _extended(block: pa.Table, part: Part, at: slice, added: Added) -> pa.Table:
    return added.to(block, Plan([part]), at)
