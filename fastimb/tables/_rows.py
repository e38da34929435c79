"""A table as a sampler sees it: its searched columns, scaled and without nulls."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._containers.frames.column import NUMERIC_KINDS, Names
from .._containers.frames.writing import Layout, write_columns
from .._containers.recipes import Given, first_recipes
from .._engine.notices import setting
from .._engine.plan import Plan, Recipe
from .._engine.points import Points
from .._engine.rows import Columns, Rows
from .._engine.threads import Workers
from ._blocks import Block, as_block, block_length
from ._encoder import Encoder, encoder_of
from ._roles import Roles

_CELL_BYTES = 8  # roughly


class EncodedRows(Rows):
    """The encoder takes a pass over the rows, so it is made only if something reads values."""

    names: Names
    n_jobs: int | None = None  # that a function given to `each_block` may use

    def __init__(self, count: int, roles: Roles, encoder: Encoder | None) -> None:
        self.roles = roles
        self._encoder = encoder
        self.names = roles.searched
        self.shape = (count, len(self.names))
        self.row_bytes = _CELL_BYTES * (len(roles.by_name) + roles.coordinates // 2)  # float32

    @abstractmethod
    def gather(self, ids: np.ndarray | None, names: Names) -> Any:
        """A block of these rows (None for all), in this order, with at least these columns."""

    @abstractmethod
    def each_block(self, function: Callable[..., Any], *more: Any) -> Iterator[Any]:
        """`function(block, its first row, *more)` for every row in order, run where they are."""

    @property
    def found(self) -> list[str]:
        return [*self.roles.found, *(self._encoder.found if self._encoder else ())]

    def encoder(self) -> Encoder:
        if self._encoder is None:
            self._encoder = encoder_of(self.roles, self.each_block, self.require_room, self.n_jobs)
        return self._encoder

    def refuse_ties(self, share: float) -> None:
        levels = self.encoder().level_counts
        name = max(levels, key=levels.__getitem__, default=None)
        cause = f"Column {name!r} has {levels[name]:,} categories. " if levels else ""
        raise ValueError(
            f"For {share:.0%} of the rows, all neighbours tie in distance, so new rows would come "
            f"from the table's first few. {cause}Add columns that tell rows apart, or repeat rows "
            "with RandomOverSampler."
        )

    def layout_for(self, plan: Plan) -> Layout:
        reads_values = any(recipe.moves or recipe.donors for recipe in first_recipes(plan))
        return self.encoder() if reads_values else Layout()

    def require_numbers(self, workers: Workers, columns: Columns = None) -> None:
        if not self.names:
            raise ValueError(
                "No column is left for the sampler to read: each is the target, is carried, "
                "has a type with no distance, or is an id. To search an id, pass "
                f"{setting(numbers=...)}."
            )
        self.encoder()

    def numbers(self, ids: np.ndarray | None = None, columns: Columns = None) -> np.ndarray:
        """Without `columns`, categories follow the numbers as indicators: see `Encoder.matrix`."""
        if columns is None:
            return self.encoder().matrix(self.gather(ids, self.names))
        names = [self.names[j] for j in columns]
        return self.encoder().numbers(self.gather(ids, names), names)

    def points(self, ids: np.ndarray) -> Points:
        return self.encoder().points(self.gather(ids, self.names))

    def for_estimator(self, ids: np.ndarray, workers: Workers) -> np.ndarray:
        self.require_numbers(workers)
        return self.numbers(ids)

    def floats_in_blocks(self, column: Any) -> Iterator[np.ndarray]:
        return self.each_block(_floats, self.roles.feature(column))

    def category_codes(self, column: int) -> np.ndarray:
        name = self.names[column]
        return self.encoder().codes(self.gather(None, [name]), name)

    column = category_codes  # only categories are asked for, and their codes stand in for them

    def declared_categories(self) -> list[int]:
        return self.roles.category_places


class TableRows(EncodedRows):
    """The rows of a table that is in memory."""

    def __init__(self, block: Block, roles: Roles, encoder: Encoder | None = None) -> None:
        super().__init__(block_length(block), roles, encoder)
        self._block = block

    def gather(self, ids: np.ndarray | None, names: Names) -> Block:
        if ids is None or (len(ids) == len(self) and (ids[1:] > ids[:-1]).all()):
            return self._block
        return {name: self._block[name].take(ids) for name in names}

    def each_block(self, function: Callable[..., Any], *more: Any) -> Iterator[Any]:
        yield function(self._block, 0, *more)

    def points(self, ids: np.ndarray) -> Points:
        # Most of the table is asked for once for each class, so it is encoded only once.
        if 2 * len(ids) > len(self) and (ids[1:] > ids[:-1]).all():
            return replace(self._all_points, members=ids)
        return super().points(ids)

    @cached_property
    def _all_points(self) -> Points:
        return self.encoder().points(self._block)

    def make(self, plan: Plan, span: slice, workers: Workers) -> Block:
        return write_columns(self._block, self.layout_for(plan), plan, span, workers)

    def after(self, plan: Plan, workers: Workers) -> Rows:
        searched = {name: self._block[name] for name in self.names}
        made = write_columns(searched, self.encoder(), plan, slice(0, len(plan)), workers)
        return TableRows(made, self.roles, self._encoder)


def rows_from(parents: Any, recipe: Recipe, layout: Layout | None) -> Block:
    """The rows of a `localized` recipe. One that only copies needs no layout."""
    assert layout or not recipe.moves
    plan = Plan([Given(recipe)])
    span = slice(0, len(recipe.base))
    return write_columns(as_block(parents), layout or Layout(), plan, span, Workers(1))


def _floats(table: Any, first_row: int, name: Any) -> np.ndarray:
    if (column := as_block(table)[name]).kind not in NUMERIC_KINDS:
        raise ValueError(f"Column {name!r} must hold numbers, not {column.kind.value}.")
    return column.floats()
