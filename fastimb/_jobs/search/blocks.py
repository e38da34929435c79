"""Points as Arrow tables, which a runner can keep, and moving them to their partitions.

The column "place" holds each row's position in its pool, which decides its ties.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..._engine.points import Points
from ..._kernels.jit import frozen
from ...neighbors._grouped import GroupedPoints, with_groups
from ..contract import Handle, Runner
from .partitioners import Partitioner, locate


class Stretch(NamedTuple):
    """The rows of a kept table that lie in one partition."""

    partition: int
    n_rows: int
    table: Handle


def as_table(points: Points, first: np.integer) -> pa.Table:
    """Of points on a table of exactly their rows, from this place on. Nothing is copied."""
    columns = {"numbers": _listed(points.table.numbers)}
    if points.has_categories:
        columns["codes"] = _listed(points.table.codes)
    if isinstance(points, GroupedPoints):
        columns["groups"] = points.groups
    return pa.table(columns | {"place": np.arange(first, first + len(points), dtype=first.dtype)})


def as_points(table: pa.Table, example: Points) -> Points:
    """Under the example's rule of distance."""
    matrices = {}
    for name in {"numbers", "codes"}.intersection(table.column_names):
        (lists,) = table[name].chunks
        matrices[name] = frozen(lists.flatten().to_numpy().reshape(len(table), -1))
    points = Points(example.table._replace(**matrices), np.arange(len(table)), example.n_columns)
    is_grouped = isinstance(example, GroupedPoints)
    return with_groups(points, table["groups"].to_numpy()) if is_grouped else points


def some_of(points: Points, positions: np.ndarray) -> Points:
    """On a table of their own, so that they travel without the others."""
    if np.array_equal(positions, points.members):
        return points
    table = points.table._replace(numbers=frozen(points.table.numbers.take(positions, axis=0)))
    if points.has_categories:
        table = table._replace(codes=frozen(table.codes.take(positions, axis=0)))
    return replace(points.only(positions), table=table, members=np.arange(len(positions)))


def joined(*tables: pa.Table) -> pa.Table:
    return pa.concat_tables(tables).combine_chunks()


def moved(
    blocks: Iterable[tuple[Handle, np.integer]],
    partitioner: Handle,
    most_rows: int,
    threads: int,
    runner: Runner,
) -> list[Stretch]:
    """Keep blocks of points, each given with its first place, by partition. It takes two copies."""
    call, stretches = runner.call, []
    tables = runner.keep(call(_sorted, *block, partitioner, threads) for block in blocks)
    for table, counts in zip(tables, runner.fetch(call(_counts, t) for t in tables), strict=True):
        stretches += [Stretch(number, n, table) for number, n in enumerate(counts.tolist()) if n]
    groups = by_partition(stretches, most_rows)
    kept = runner.keep(
        call(joined, *(call(_cut, each.table, each.partition) for each in group))
        for group in groups
    )
    return [
        Stretch(group[0].partition, sum(each.n_rows for each in group), table)
        for group, table in zip(groups, kept, strict=True)
    ]


def by_partition(stretches: list[Stretch], most_rows: int) -> list[list[Stretch]]:
    """A group for each partition, or several for a crowded one. Rows keep their order."""
    ordered = sorted(stretches, key=lambda each: each.partition)
    alike = groupby(ordered, key=lambda each: each.partition)
    return [group for _, some in alike for group in packed(some, most_rows)]


def packed(stretches: Iterable[Stretch], most_rows: int) -> Iterator[list[Stretch]]:
    """In order, in groups of at most so many rows. A longer stretch goes alone."""
    group, n_rows = list[Stretch](), 0
    for each in stretches:
        if group and n_rows + each.n_rows > most_rows:
            yield group
            group, n_rows = [], 0
        group.append(each)
        n_rows += each.n_rows
    yield group


def _listed(matrix: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def _sorted(points: Points, first: np.integer, partitioner: Partitioner, threads: int) -> pa.Table:
    own = locate(points, partitioner, threads).own
    own = own.astype(np.min_scalar_type(own.max()))  # narrow integers sort in linear time
    table = as_table(points, first).append_column("partition", [own])
    return table.take(np.argsort(own, kind="stable"))


def _counts(table: pa.Table) -> np.ndarray:
    return np.bincount(table["partition"])


def _cut(table: pa.Table, partition: int) -> pa.Table:
    """A copy, since a slice would travel with all that it was cut from."""
    own = table["partition"].to_numpy()
    number = own.dtype.type(partition)  # with a wider type, NumPy would convert the column
    rows = table.drop_columns("partition")[
        own.searchsorted(number) : own.searchsorted(number, "right")
    ]
    return pa.table(pa.concat_batches(rows.to_batches()))
