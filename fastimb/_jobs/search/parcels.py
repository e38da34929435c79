"""Points that travel, or are kept by a runner, each with a rank that orders it in its pool."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._engine.points import Points
from ..._kernels.jit import frozen
from ...neighbors._grouped import GroupedPoints, with_groups

Parcel = dict[str, np.ndarray]  # "numbers", and any of "codes", "groups" and "ranks"; by row


def parcel_of(points: Points, positions: np.ndarray | None = None) -> Parcel:
    """Of points on a table of exactly their rows. Without positions, nothing is copied."""
    parcel = {"numbers": points.table.numbers}
    if points.has_categories:
        parcel["codes"] = points.table.codes
    if isinstance(points, GroupedPoints):
        parcel["groups"] = points.groups
    return parcel if positions is None else taken(parcel, positions)


def ranked(points: Points, ranks: np.ndarray) -> Parcel:
    return parcel_of(points) | {"ranks": ranks}


def taken(parcel: Parcel, positions: np.ndarray) -> Parcel:
    return {name: array.take(positions, axis=0) for name, array in parcel.items()}


def points_like(example: Points, parcel: Parcel) -> Points:
    """Other rows, under the same rule of distance."""
    held = {name: frozen(parcel[name]) for name in parcel.keys() & {"numbers", "codes"}}
    members = np.arange(len(parcel["numbers"]))
    points = replace(example, table=example.table._replace(**held), members=members)
    return with_groups(points, parcel["groups"]) if "groups" in parcel else points


def some_of(points: Points, positions: np.ndarray) -> Points:
    """On a table of their own, so that they travel without the others."""
    if len(positions) == len(points) and (positions[1:] > positions[:-1]).all():
        return points
    return points_like(points, parcel_of(points, positions))


def as_table(parcel: Parcel) -> Any:
    import pyarrow as pa

    listed = pa.FixedSizeListArray.from_arrays
    return pa.table(
        {n: a if a.ndim == 1 else listed(a.ravel(), a.shape[1]) for n, a in parcel.items()}
    )


def from_tables(*tables: Any) -> Parcel:
    import pyarrow as pa

    table, parcel = pa.concat_tables(tables).combine_chunks(), {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        (cells,) = column.chunks
        is_listed = cells.type.num_fields
        parcel[name] = (
            cells.flatten().to_numpy().reshape(len(cells), -1) if is_listed else cells.to_numpy()
        )
    return parcel
