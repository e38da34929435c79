"""Moving a pool's points to their cells, where a runner keeps them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._engine.points import Points
from ..._engine.threads import Workers, spans
from ..contract import Handle
from .atlas import Atlas
from .parcels import as_table, parcel_of
from .visits import Blocking


class Part(NamedTuple):
    """Rows of one cell, in the pool's order. A crowded cell has several parts."""

    cell: int
    n_rows: int
    tables: list[Handle]


class _Piece(NamedTuple):
    block: int
    start: int
    stop: int


def moved(
    read: Callable[[slice], tuple[Handle, Handle]],
    blocks: list[slice],
    atlas: Handle,
    n_cells: int,
    rounds: int,
    threads: int,
    blocking: Blocking,
) -> list[Part]:
    """`read` gives a block's points and ranks. A round's blocks are kept twice while it lasts."""
    runner, call = blocking.runner, blocking.runner.call
    parts: list[Part] = []
    last: dict[int, int] = {}  # by cell, the place of the part that is being filled

    def sorted_blocks(numbers: range) -> Iterator[Handle]:
        for number in numbers:
            yield call(_by_cell, *read(blocks[number]), atlas, threads)
            blocking.progress.reach(number + 1, len(blocks), "blocks")

    def move(numbers: range) -> None:
        tables, added = runner.keep(sorted_blocks(numbers)), dict[int, list[_Piece]]()
        edges = np.array(list(runner.fetch(call(_edges, table, n_cells) for table in tables)))
        for cell, block in np.argwhere(np.diff(edges).T).tolist():
            start, stop = edges[block, cell : cell + 2].tolist()
            if cell not in last or parts[last[cell]].n_rows + stop - start > blocking.pool_rows:
                last[cell] = len(parts)
                parts.append(Part(cell, 0, []))
            at = last[cell]
            parts[at] = parts[at]._replace(n_rows=parts[at].n_rows + stop - start)
            added.setdefault(at, []).append(_Piece(block, start, stop))

        def joined(pieces: list[_Piece]) -> Handle:
            return call(_joined, *(call(_cut, tables[b], start, stop) for b, start, stop in pieces))

        kept = runner.keep(map(joined, added.values()))
        for at, table in zip(added, kept, strict=True):
            parts[at].tables.append(table)

    for some in spans(len(blocks), -(-len(blocks) // rounds)):
        move(range(some.start, some.stop))
    return sorted(parts, key=lambda part: part.cell)


def _by_cell(points: Points, ranks: np.ndarray, atlas: Atlas, threads: int) -> Any:
    homes = atlas.homes(points, Workers(threads))
    order = np.argsort(homes.astype(np.min_scalar_type(homes.max())), kind="stable")
    return as_table(parcel_of(points, order) | {"ranks": ranks[order], "homes": homes[order]})


def _edges(table: Any, n_cells: int) -> np.ndarray:
    return table["homes"].to_numpy().searchsorted(np.arange(n_cells + 1, dtype=np.int32))


def _cut(table: Any, start: int, stop: int) -> Any:
    """A copy, since a slice would travel with all that it was cut from."""
    import pyarrow as pa

    return pa.concat_batches(table.drop_columns("homes")[start:stop].to_batches())


def _joined(*pieces: Any) -> Any:
    import pyarrow as pa

    return pa.Table.from_batches(pieces).combine_chunks()
