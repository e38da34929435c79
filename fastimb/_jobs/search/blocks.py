"""Points as Arrow tables, which a runner can keep, and moving them to their partitions.

The column "place" holds each row's position in its pool, which decides its ties. Scaling makes
float32 columns twice as large, so they are kept as they were read and scaled for each use.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._containers.frames import column
from ..._engine.points import Points, number_points
from ..._engine.threads import Workers, rows_per_task
from ..._kernels.jit import frozen
from ..._kernels.moments import standardize
from ...neighbors._grouped import GroupedPoints, with_groups
from ...tables._blocks import as_block
from ...tables._encoder import Encoder
from ..contract import Handle, Runner
from ..plain import joined
from .partitioners import Partitioner, locate


class Stretch(NamedTuple):
    """The rows of a kept table that lie in one partition."""

    partition: int
    n_rows: int
    table: Handle


def as_table(points: Points, first: int = 0, dtype: Any = np.int32) -> pa.Table:
    """Of points on a table of exactly their rows, from this place on. Nothing is copied."""
    columns = {"numbers": _listed(points.table.numbers)}
    if points.has_categories:
        columns["codes"] = _listed(points.table.codes)
    if isinstance(points, GroupedPoints):
        columns["groups"] = points.groups
    return pa.table(columns | {"place": np.arange(first, first + len(points), dtype=dtype)})


def as_narrow_table(encoder: Encoder, rows: pa.Table, *placing: Any) -> pa.Table:
    """As `as_table` of the encoder's points, for rows of numbers that float32 holds."""
    columns = list(as_block(rows).values())
    numbers = column.packed(columns, column.Column.floats, range(len(rows)), np.dtype(np.float32))
    scale = {"scale": np.append(encoder._means, encoder._units).tobytes()}
    return as_table(number_points(numbers), *placing).replace_schema_metadata(scale)


def as_points(table: pa.Table, example: Points, threads: int = 1) -> Points:
    """Under the example's rule of distance."""
    matrices = {}
    for name in {"numbers", "codes"}.intersection(table.column_names):
        if table.schema.metadata:  # which only a narrow one has
            matrix = _scaled(table, threads)
        else:
            matrix = _unlisted(joined(table.select([name]))[0].chunk(0))
        matrices[name] = frozen(matrix)
    points = Points(example.table._replace(**matrices), np.arange(len(table)), example.n_columns)
    if isinstance(example, GroupedPoints):
        return with_groups(points, table["groups"].to_numpy())
    return points


def some_of(points: Points, positions: np.ndarray) -> Points:
    """On a table of their own, so that they travel without the others."""
    if np.array_equal(positions, points.members):
        return points
    table = points.table._replace(numbers=frozen(points.table.numbers.take(positions, axis=0)))
    if points.has_categories:
        table = table._replace(codes=frozen(table.codes.take(positions, axis=0)))
    return replace(points.only(positions), table=table, members=np.arange(len(positions)))


def sorted_by_partition(
    table: pa.Table, partitioner: Partitioner, example: Points, threads: int
) -> pa.Table:
    own = locate(as_points(table, example, threads), partitioner, threads).own
    own = own.astype(np.min_scalar_type(own.max()))  # narrow integers sort in linear time
    return table.append_column("partition", [own]).take(np.argsort(own, kind="stable"))


def moved(sorted_tables: Iterable[Handle], most_rows: int, runner: Runner) -> list[Stretch]:
    """Their rows, kept in a table for each partition, or in several for a crowded one."""
    call = runner.call
    tables = runner.keep(sorted_tables)
    stretches = []
    for table, counts in zip(tables, runner.fetch(call(_counts, t) for t in tables), strict=True):
        stretches += [Stretch(number, n, table) for number, n in enumerate(counts.tolist()) if n]
    groups = packed(stretches, most_rows)
    kept = runner.keep(
        call(joined, *(call(_cut, each.table, each.partition) for each in group))
        for group in groups
    )
    return [
        Stretch(group[0].partition, sum(each.n_rows for each in group), table)
        for group, table in zip(groups, kept, strict=True)
    ]


def packed(stretches: list[Stretch], most_rows: int, mixed: bool = False) -> list[list[Stretch]]:
    """In groups of at most so many rows, each of one partition unless they may be `mixed`.

    The stretches of a partition keep their order, and one that is too long goes alone.
    """
    groups: list[list[Stretch]] = []
    room = 0
    for each in sorted(stretches, key=lambda each: each.partition):
        if each.n_rows > room or not (mixed or each.partition == groups[-1][0].partition):
            groups.append([])
            room = most_rows
        groups[-1].append(each)
        room -= each.n_rows
    return groups


def _scaled(table: pa.Table, threads: int) -> np.ndarray:
    scale = np.frombuffer(table.schema.metadata[b"scale"]).reshape(2, -1)
    out = np.empty((len(table), scale.shape[1]))

    def scale_span(span: slice) -> None:
        start = span.start
        for lists in table["numbers"][span].chunks:
            standardize(_unlisted(lists), scale, out[start:])
            start += len(lists)

    Workers(threads).each(scale_span, len(out), rows_per_task(out[0].nbytes))
    return out


def _unlisted(lists: pa.Array) -> np.ndarray:
    return lists.flatten().to_numpy().reshape(-1, lists.type.list_size)


def _listed(matrix: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def _counts(table: pa.Table) -> np.ndarray:
    return np.bincount(table["partition"])


def _cut(table: pa.Table, partition: int) -> pa.Table:
    """A copy, since a slice would travel with all that it was cut from."""
    own = table["partition"].to_numpy()
    rows = table[bisect_left(own, partition) : bisect_right(own, partition)]
    return pa.table(pa.concat_batches(rows.drop_columns("partition").to_batches()))
