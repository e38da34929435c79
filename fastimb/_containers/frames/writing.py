"""Making a plan's output from the columns of a frame. Each column keeps its type.

A new number is missing where its base row's is, and is the base's where only the partner's is.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from ..._engine.draws import Positions
from ..._engine.plan import Everything, Plan, Recipe
from ..._engine.threads import Workers
from ..arrays import take_rows
from ..recipes import (
    first_recipes,
    fitted,
    is_beyond_parents,
    localized,
    move_numbers,
    nearer_parents,
    recipe_columns,
    recipe_rows,
)
from .column import Block, Cells, Column, Kind, Names, float_type, packed
from .orders import mend

_ROWS_PER_PIECE = 1 << 20  # many, because each piece packs its parents afresh
_CELLS_PER_DENSE_PIECE = 1 << 22  # where a float is held for every cell
_CELLS_PER_TASK = 1 << 19
_CELLS_IN_CACHE = 1 << 17


@dataclass
class Layout:
    """How a new row gets each column. One that is not listed is its base row's."""

    searched: Sequence[Any] = ()  # the columns that a recipe's donors count
    # The numbers and the vectors, which move, and their places in a recipe's noise or values.
    places: dict[Any, int | slice] = field(default_factory=dict)
    categories: Sequence[Any] = ()  # the nearer parent's, unless they have donors
    coordinates: int = 0  # of all vectors
    groups: Sequence[Names] = ()  # of columns that are always the nearer parent's
    whole: Collection[Any] = ()  # floats that are rounded
    unit_length: Collection[Any] = ()
    # The stored values at which noise stops, and so does a step beyond a parent.
    ranges: dict[Any, tuple[Any, Any]] = field(default_factory=dict)
    ordered: Sequence[Any] = ()  # the columns that keep some order
    orders: Any = None  # between those: see `mend`

    @property
    def together(self) -> Names:
        return list(chain(*self.groups))

    def unscaled(self, recipe: Recipe) -> Recipe:
        """The recipe with its noise or values in the columns' own units."""
        return recipe

    def donors(self, recipe: Recipe) -> dict[Any, np.ndarray]:
        """The rows to copy each column from, for those that come from another row than the base."""
        nearer = nearer_parents(recipe) if self.categories or self.groups else recipe.base
        donors = dict.fromkeys(self.categories, nearer)
        for place, rows in (recipe.donors or {}).items():
            donors[self.searched[place]] = rows
        return donors | dict.fromkeys(self.together, nearer)


def write_columns(block: Block, layout: Layout, plan: Plan, span: slice, workers: Workers) -> Block:
    """Make a range of the plan's output."""
    is_dense = bool(layout.ordered or layout.coordinates)
    for recipe in first_recipes(plan, span):
        is_dense |= recipe.moves and recipe.partner is None
    width = len(block) + layout.coordinates
    most = max(1, _CELLS_PER_DENSE_PIECE // width) if is_dense else _ROWS_PER_PIECE
    output = _NewColumns(block, layout, span.stop - span.start, workers)
    for part, at, to in plan.pieces(span, most):
        if isinstance(part, Everything):
            output.copy(dict.fromkeys(block, at), to)
        else:
            output.make(layout.unscaled(part.recipe(at)), to)
    return output.finish()


class _NewColumns:
    """A column is either filled in the array where it will stay, or joined from chunks."""

    def __init__(self, block: Block, layout: Layout, count: int, workers: Workers) -> None:
        self._block = block
        self._layout = layout
        self._count = count
        self._workers = workers
        self._chunks: dict[Any, list[Column]] = defaultdict(list)
        self._arrays: dict[Any, np.ndarray] = {}
        by_type = defaultdict(list)
        for name, column in block.items():
            if column.fills_in_place and column.cells.null is None and name not in layout.ordered:
                by_type[column.cells.values.dtype].append(name)
        for dtype, names in by_type.items():  # one allocation, which large pages can back
            self._arrays.update(zip(names, np.empty((len(names), count), dtype), strict=True))

    def copy(self, sources: Mapping[Any, Positions], to: slice) -> None:
        def copy_column(name: Any) -> None:
            column = self._block[name]
            if name in self._arrays:
                take_rows(column.cells.values, sources[name], self._arrays[name][to])
            else:
                self._chunks[name].append(column.take(sources[name]))

        self._each_column(copy_column, list(sources), to.stop - to.start)

    def make(self, recipe: Recipe, to: slice) -> None:
        layout = self._layout
        donors = layout.donors(recipe)
        sources = {}
        numbers = {}
        for name, column in self._block.items():
            if not recipe.moves or name not in layout.places or name in donors:
                sources[name] = donors.get(name, recipe.base)
            elif column.kind is Kind.OTHER:
                self._chunks[name].append(_moved_vectors(name, column, recipe, layout))
            else:
                numbers[name] = column
        self.copy(sources, to)
        if numbers:
            self._move(numbers, replace(recipe, donors=None), to)
        if layout.ordered and recipe.partner is not None:
            made = {name: self._chunks[name].pop() for name in layout.ordered}
            mend(made, self._block, recipe, layout.orders, layout.together, self._workers)
            for name, chunk in made.items():
                self._chunks[name].append(chunk)

    def finish(self) -> Block:
        made = dict(self._block)

        def finish_column(name: Any) -> None:
            column = made[name]
            if name in self._arrays:
                made[name] = column.holding(Cells(self._arrays[name]))
            else:
                made[name] = column.joined(self._chunks.pop(name, [column.take(slice(0, 0))]))

        self._each_column(finish_column, list(made), self._count)
        return made

    def _move(self, numbers: Block, recipe: Recipe, to: slice) -> None:
        # Floats widen as one matrix of them would, which is how imbalanced-learn rounds.
        wide = float_type(numbers.values())
        outs = {}
        groups: dict[np.dtype, Block] = defaultdict(dict)
        for name, column in numbers.items():
            dtype = column.cells.values.dtype
            groups[wide if dtype.kind == "f" else dtype][name] = column
            is_filled = name in self._arrays
            outs[name] = self._arrays[name][to] if is_filled else np.empty(len(recipe.base), dtype)
        ids, local = localized(recipe)
        for dtype, group in groups.items():
            _move_numbers(group, dtype, ids, local, self._layout, outs, self._workers)
        for name, column in numbers.items():
            if name not in self._arrays:
                null = column.cells.null
                cells = Cells(outs[name], None if null is None else null[recipe.base])
                self._chunks[name].append(column.holding(cells))

    def _each_column(self, task: Callable[[Any], None], names: Names, n_rows: int) -> None:
        step = max(1, _CELLS_PER_TASK // max(n_rows, 1))
        self._workers.each(lambda some: list(map(task, names[some])), len(names), step)


def _move_numbers(
    group: Block,
    dtype: np.dtype,
    ids: np.ndarray,
    recipe: Recipe,
    layout: Layout,
    outs: dict[Any, np.ndarray],
    workers: Workers,
) -> None:
    """Move columns of one type as one matrix. The recipe's ids are positions within `ids`."""
    columns = list(group.values())
    read = range(len(ids)) if len(ids) == len(columns[0]) else ids
    parents = packed(columns, lambda column, rows: column.cells.values[rows], read, dtype)
    missing = parents != parents  # true of NaN, whatever the type
    for j, column in enumerate(columns):
        if column.cells.null is not None:
            missing[:, j] |= column.cells.null[ids]
    has_gaps = missing.any()
    if recipe.partner is None:
        digits = 10.0 ** np.array([column.places for column in columns])
        recipe = recipe_columns(recipe, [layout.places[name] for name in group], digits)

    def move(rows: slice) -> None:
        some = recipe_rows(recipe, rows)
        made = np.empty((len(some.base), len(group)), dtype)
        move_numbers(parents, some, made)
        if has_gaps:
            stays = missing.take(some.base, 0)
            if some.partner is not None:
                stays |= missing.take(some.partner, 0)
            np.copyto(made, parents.take(some.base, 0), where=stays)
        is_beyond = is_beyond_parents(some)
        ranges = layout.ranges if is_beyond.any() else {}
        for (name, column), values in zip(group.items(), made.T, strict=True):
            if name in layout.whole:
                values = np.rint(values) + 0  # never -0.0
            if name in ranges:
                values = np.where(is_beyond, _clipped(values, ranges[name]), values)
            if outs[name].dtype != dtype:
                values = fitted(values, outs[name].dtype)
            outs[name][rows] = _clipped(values, column.limits) if column.limits else values

    workers.each(move, len(recipe.base), max(1024, _CELLS_IN_CACHE // len(group)))


def _moved_vectors(name: Any, column: Column, recipe: Recipe, layout: Layout) -> Column:
    parents, null = column.cells
    if not parents.size or (null is not None and null.all()):
        return column.take(recipe.base)
    if null is not None and recipe.partner is not None:
        partner = np.where(null[recipe.partner], recipe.base, recipe.partner)
        recipe = replace(recipe, partner=partner)
    made = np.empty((len(recipe.base), parents.shape[1]), parents.dtype)
    move_numbers(parents, recipe_columns(recipe, layout.places[name]), made)
    if name in layout.unit_length:
        lengths = np.linalg.norm(made.astype(np.float64), axis=1, keepdims=True)
        # Opposite parents can cancel, and then the base row's direction is kept.
        made = np.divide(made, lengths, out=parents[recipe.base], where=lengths > 0)
    return column.holding_lists(Cells(made, None if null is None else null[recipe.base]))


def _clipped(values: np.ndarray, ends: tuple[Any, Any]) -> np.ndarray:
    if values.dtype == np.int64:  # the ends of decimals may be longer
        return values.clip(*np.array(ends, object).clip(-(2**63), 2**63 - 1))
    return values.clip(*ends)
