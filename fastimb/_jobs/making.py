"""A plan's output, block by block, from the rows of a store."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import itemgetter

import numpy as np
import pyarrow as pa

from .._containers.recipes import localized
from .._engine.classes import Classes
from .._engine.plan import Everything, Part, Plan, Recipe
from .._engine.threads import Workers, spans
from ..tables._encoder import Encoder
from ..tables._lineage import Added
from ..tables._rows import rows_from
from .contract import Handle
from .sieve import Sieve
from .store import Block, Store

_MOST_PASSES = 3  # over the store, past which a part's parents are first put side by side
_ADDED_BYTES = 64  # for a row's lineage or weight


@dataclass(frozen=True)
class Maker:
    store: Store | Sieve
    names: list[str]  # of the columns to make
    encoder: Handle  # None if the plan only copies rows
    block_rows: int
    block_bytes: int
    added: Added
    classes: Classes

    def blocks(self, plan: Plan) -> Iterator[tuple[int, Handle]]:
        """Each block of the output in order, after its number of rows."""
        for part in plan.parts:
            shared = self.store.runner.share(part)
            yield from (self._copied if isinstance(part, Everything) else self._made)(part, shared)

    def _copied(self, part: Part, shared: Handle) -> Iterator[tuple[int, Handle]]:
        store = self.store

        def pieces(block: Block) -> Iterable[tuple[Block, slice]]:
            cuts: Iterable[slice] = spans(block.n_rows, 2 * self.block_rows)
            if (
                block.n_bytes + _ADDED_BYTES * any(self.added) * block.n_rows
                <= 2 * self.block_bytes
            ):
                cuts = [slice(0, block.n_rows)]
            elif isinstance(store, Store):
                rows = partial(_moved, by=block.start)
                cuts = store.cuts(block.n_rows, 2 * self.block_rows, lambda at: [rows(at)])
            return ((block, cut) for cut in cuts)

        def copy(piece: tuple[Block, slice]) -> tuple[int, Handle]:
            block, cut = piece
            table = store.runner.call(_cut, block.handle, self.names, cut)
            return self._finished(table, shared, _moved(cut, block.start))

        return store.each(copy, chain.from_iterable(map(pieces, store.in_order())))

    def _made(self, part: Part, shared: Handle) -> Iterator[tuple[int, Handle]]:
        call = self.store.runner.call
        store, cuts, ranges = self._parents(part)

        def make(number: int) -> tuple[int, Handle]:
            local = call(_localized, shared, cuts[number])
            parents = store.take_between(call(itemgetter(0), local), *ranges[number], self.names)
            block = call(_rows, parents, local, self.encoder)
            return self._finished(block, shared, cuts[number])

        return store.each(make, range(len(cuts)))

    def _finished(self, block: Handle, part: Handle, at: slice) -> tuple[int, Handle]:
        if any(self.added):
            block = self.store.runner.call(_extended, block, part, at, *self.added)
        return at.stop - at.start, block

    def _parents(self, part: Part) -> tuple[Store, list[slice], list[tuple[int, int]]]:
        """Where to read the part's parents, its cuts, and the range of ids that each reads."""
        count = len(self.store)
        if isinstance(self.store, Sieve):
            held, ids = self.store.held, self.store.ids
            cuts = list(
                held.cuts(
                    len(part),
                    self.block_rows,
                    lambda at: [*map(ids.searchsorted, _read_by(part, at))],
                )
            )
            return held.renumbered(ids), cuts, [(ids[0], ids[-1])] * len(cuts)
        cuts = list(self.store.cuts(len(part), self.block_rows, partial(_read_by, part)))
        is_read, ranges = self.classes.marks(False), [(0, 0)] * len(cuts)
        if part.is_new and len(cuts) > _MOST_PASSES and (parents := part.parents()):
            for ids in parents:  # which spares drawing every recipe twice
                is_read[ids] = True
            if 2 * np.count_nonzero(is_read) <= count:
                known = self.classes.rows_where(is_read.__getitem__)
                narrowed = self.store.narrowed(known, self.names, self.block_rows)
                return narrowed, cuts, [(known[0], known[-1])] * len(cuts)
            is_read[:] = False

        def mark(one: slice) -> None:
            read = _read_by(part, cuts[one.start])
            for ids in read:
                is_read[ids] = True
            ranges[one] = [(min(ids.min() for ids in read), max(ids.max() for ids in read))]

        Workers(self.store.at_once).each(mark, len(cuts), 1)
        passes = sum(int(most - least) for least, most in ranges) / count
        if passes <= _MOST_PASSES or 2 * np.count_nonzero(is_read) > count:
            return self.store, cuts, ranges
        ids = self.classes.rows_where(is_read.__getitem__)
        return self.store.narrowed(ids, self.names, self.block_rows), cuts, ranges


def _read_by(part: Part, at: slice) -> list[np.ndarray]:
    return part.recipe(at).parents()


def _moved(span: slice, by: int) -> slice:
    return slice(span.start + by, span.stop + by)


def _cut(block: pa.Table, names: list[str], cut: slice) -> pa.Table:
    if cut.stop - cut.start == len(block):
        return block.select(names)
    # A copy, since the size of a slice would count all that it was cut from.
    return block.select(names).take(np.arange(cut.start, cut.stop))


def _localized(part: Part, at: slice) -> tuple[np.ndarray, Recipe]:
    return localized(part.recipe(at))


def _rows(parents: pa.Table, local: tuple[np.ndarray, Recipe], encoder: Encoder | None) -> pa.Table:
    made = rows_from(parents, local[1], encoder).values()
    return pa.table([column.native for column in made], schema=parents.schema)


def _extended(block: pa.Table, part: Part, at: slice, weights: bool, lineage: bool) -> pa.Table:
    return Added(weights, lineage).to(block, Plan([part]), at)
