"""What the search must know of whole columns, gathered a block at a time."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._containers.frames.column import Column, Kind
from .._containers.frames.writing import float_type
from .._containers.validation import LARGEST_SEARCHED, find_unusable
from .._engine.threads import Workers, rows_per_task
from ._blocks import as_block, block_length
from ._moments import Moments
from ._roles import NUMBER, VECTOR, Roles
from ._vectors import coordinate_moments, unequal_lengths


@dataclass
class Statistics:
    roles: Roles
    count: int  # of rows
    float_type: np.dtype  # of the numbers, unscaled
    moments: dict[Any, Moments]  # by number column, of the values that are not missing
    levels: dict[Any, Counter[Any]]  # by category column; it grows with the distinct values
    vectors: dict[Any, list[Moments]]  # by vector column, for each coordinate; empty if all null

    @classmethod
    def of(
        cls, table: Any, roles: Roles, first_row: int = 0, workers: Workers | None = None
    ) -> "Statistics":
        """Of one block. `first_row` is its place in the table, for messages."""
        block, names = as_block(table), roles.searched
        count = block_length(block)
        dtype = float_type([block[name] for name in roles.numbers])
        found = cls(roles, count, dtype, {}, {}, {})

        def describe(some: slice) -> None:
            for name in names[some]:
                if roles.by_name[name] == NUMBER:
                    found._add_numbers(name, block[name], first_row)
                elif roles.by_name[name] == VECTOR:
                    found.vectors[name] = coordinate_moments(name, block[name], first_row)
                else:
                    values, codes = block[name].levels
                    counts = np.bincount(codes).tolist()
                    found.levels[name] = Counter(dict(zip(values, counts, strict=False)))

        (workers or Workers(1)).each(describe, len(names), rows_per_task(16 * count))
        return found

    def merge(self, following: "Statistics") -> "Statistics":
        """Add, in place, the rows that come next. Return these statistics."""
        for name, later in following.vectors.items():
            known = self.vectors[name] = self.vectors[name] or [Moments() for _ in later]
            if later and len(later) != len(known):
                raise unequal_lengths(name, len(known), len(later), f"rows from {self.count} on")
            for moments, more in zip(known, later, strict=False):
                moments.merge(more)
        self.count += following.count
        for name, moments in self.moments.items():
            moments.merge(following.moments[name])
        for name, counts in self.levels.items():
            counts.update(following.levels[name])
        return self

    def _add_numbers(self, name: Any, column: Column, first_row: int) -> None:
        values = column.floats() if column.kind is Kind.DECIMAL else column.cells.values
        missing = column.cells.missing()
        present = values if missing is None else values[~missing]
        if fault := find_unusable(present[:, None], Workers(1)):
            row = fault[0] if missing is None else np.flatnonzero(~missing)[fault[0]]
            raise ValueError(
                f"Column {name!r} holds {values[row]} in row {first_row + row}, and no distance "
                f"can be taken past ±{LARGEST_SEARCHED}. Make it null, or carry the column."
            )
        self.moments[name] = Moments()
        self.moments[name].add(present)
