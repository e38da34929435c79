"""Making a plan's output from a frame. Each column keeps its type.

A new number is missing where its base row's is, and is the base's where only the partner's is.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._engine.plan import Piece, Plan, Recipe
from ..._engine.threads import Workers, spans
from ..arithmetic import move_numbers
from ..arrays import take_rows
from ..recipes import localized, nearer_parents, recipe_rows
from .column import Cells, Column

_ROWS_PER_PIECE = 1 << 20  # many, because each piece packs its parents afresh
_CELLS_PER_DENSE_PIECE = 1 << 22  # where a recipe has a float for every cell
_CELLS_PER_TASK = 1 << 19
_CELLS_IN_CACHE = 1 << 16


@dataclass(frozen=True)
class Layout:
    """How a new row gets each column that has no donors. Those not listed are its base row's."""

    numbers: Sequence[int]  # these move
    categories: Sequence[int]  # these are the nearer parent's
    # Puts a recipe's donors, noise and values in the frame's columns and units.
    translate: Callable[[Recipe], Recipe] = lambda recipe: recipe
    whole: Container[int] = ()  # floats that are rounded
    # The stored values at which noise stops, and so does a step beyond a parent.
    ranges: Mapping[int, tuple[Any, Any]] = field(default_factory=dict)


def write_columns(
    columns: Sequence[Column], layout: Layout, plan: Plan, span: slice, workers: Workers
) -> list[Column]:
    """A range of the plan's output."""
    count, most, moved = span.stop - span.start, _ROWS_PER_PIECE, set()
    for part, at, _ in plan.pieces(span, max(count, 1)):
        if part.is_new and (first := part.recipe(slice(at.start, at.start + 1))).moves:
            moved |= set(layout.numbers) - set(layout.translate(first).donors or ())
            if first.partner is None:
                most = max(1, _CELLS_PER_DENSE_PIECE // len(columns))
    writer = _Writer(columns, layout, sorted(moved), count, workers)
    for piece in plan.pieces(span, most):
        writer.add(piece)
    return writer.finish()


def float_type(columns: Sequence[Column]) -> np.dtype:
    """The type that the columns would have as one array, made float as any array is."""
    common = np.result_type(np.bool_, *{column.cells.values.dtype for column in columns})
    narrow = common.kind == "f" and common.itemsize <= 4
    return np.dtype(np.float32 if narrow else np.float64)


class _Writer:
    """A column is either filled in where it will stay, or joined from chunks at the end."""

    def __init__(
        self,
        columns: Sequence[Column],
        layout: Layout,
        moved: list[int],
        count: int,
        workers: Workers,
    ) -> None:
        self._columns, self._layout, self._moved, self._workers = columns, layout, moved, workers
        self._count = count
        self._chunks: list[list[Column]] = [[] for _ in columns]
        self._filled = _blanks({j: c for j, c in enumerate(columns) if c.fills_in_place}, count)

    def add(self, piece: Piece) -> None:
        if run := piece.part.run(piece.at):
            self._copy(lambda _: run, piece.to)
            return
        recipe = self._layout.translate(piece.recipe())
        sources = dict(recipe.donors or {})
        if recipe.partner is not None and self._layout.categories:
            sources = dict.fromkeys(self._layout.categories, nearer_parents(recipe)) | sources
        moving = {j for j in self._moved if j not in sources} if recipe.moves else set()
        self._copy(lambda j: None if j in moving else sources.get(j, recipe.base), piece.to)
        if moving:
            self._move(sorted(moving), replace(recipe, donors=None), piece.to)

    def finish(self) -> list[Column]:
        made = list(self._columns)

        def finish_column(j: int) -> None:
            column, chunks = self._columns[j], self._chunks[j]
            if j in self._filled:
                made[j] = column.holding(self._filled[j])
            else:
                made[j] = column.joined(chunks or [column.take(slice(0, 0))])
            chunks.clear()

        self._each_column(finish_column, range(len(made)), self._count)
        return made

    def _copy(self, rows_of: Callable[[int], np.ndarray | slice | None], to: slice) -> None:
        def copy_column(j: int) -> None:
            if (rows := rows_of(j)) is None:
                return
            if j not in self._filled:
                self._chunks[j].append(self._columns[j].take(rows))
                return
            for held, out in zip(self._columns[j].cells, self._filled[j].take(to), strict=True):
                if held is None or out is None:
                    continue
                if isinstance(rows, slice):
                    out[...] = held[rows]
                else:
                    take_rows(held, rows, out)

        self._each_column(copy_column, range(len(self._columns)), to.stop - to.start)

    def _move(self, moving: list[int], recipe: Recipe, to: slice) -> None:
        """Columns of one type move together, as rows of a small matrix of their parents."""
        columns, count = self._columns, len(recipe.base)
        ids, recipe = localized(recipe)
        # Floats widen as one matrix of them would, which is how imbalanced-learn rounds.
        wide = float_type([columns[j] for j in moving])
        outs = _blanks({j: columns[j] for j in moving if j not in self._filled}, count)
        outs |= {j: cells.take(to) for j, cells in self._filled.items()}
        groups = defaultdict(list)
        for j in moving:
            groups[columns[j].cells.values.dtype, columns[j].places, columns[j].largest].append(j)
        for (dtype, _, _), group in groups.items():
            parents = _Parents(
                [columns[j] for j in group], ids, wide if dtype.kind == "f" else dtype
            )
            self._each_column(parents.gather, range(len(group)), len(ids))
            parents.move(recipe, group, [outs[j] for j in group], self._layout, self._workers)
        for j in moving:
            if j not in self._filled:
                self._chunks[j].append(columns[j].holding(outs[j]))

    def _each_column(self, task: Callable[[int], object], columns: range, rows: int) -> None:
        step = max(1, _CELLS_PER_TASK // max(rows, 1))
        self._workers.each(lambda some: [task(j) for j in columns[some]], len(columns), step)


class _Parents:
    """Some rows of columns that share a type."""

    def __init__(self, columns: list[Column], ids: np.ndarray, dtype: np.dtype) -> None:
        self._columns, self._ids = columns, ids
        self._by_column = np.empty((len(columns), len(ids)), dtype)
        self._missing: dict[int, tuple[np.ndarray, np.ndarray | None]] = {}

    def gather(self, place: int) -> None:
        cells = self._columns[place].cells.take(self._ids)
        self._by_column[place] = cells.values
        if (missing := cells.missing()) is not None:
            self._missing[place] = missing, cells.null

    def move(
        self, recipe: Recipe, group: list[int], outs: list[Cells], layout: Layout, workers: Workers
    ) -> None:
        """Fill `outs`. `group` says which columns of the recipe's noise or values these are."""
        table, example = np.ascontiguousarray(self._by_column.T), self._columns[0]
        own, unit = example.cells.values.dtype, 10.0**example.places
        largest = float(np.finfo(own).max) if own.kind == "f" and own != table.dtype else None
        largest = largest or example.largest

        def move_block(block: slice) -> None:
            some = recipe_rows(recipe, block)
            if some.noise is not None:
                some = replace(some, noise=some.noise[:, group] * unit)
            if some.values is not None:
                some = replace(some, values=some.values[:, group] * unit)
            made = np.empty((len(some.base), len(group)), table.dtype)
            move_numbers(table, some, made)
            if largest and (made.dtype != np.int64 or largest < 2**63):
                np.clip(made, -largest, largest, out=made)
            for place, (missing, null) in self._missing.items():
                stays = missing[some.base]
                if some.partner is not None:
                    stays |= missing[some.partner]
                np.copyto(made[:, place], self._by_column[place, some.base], where=stays)
                if (out_null := outs[place].null) is not None and null is not None:
                    out_null[block] = null[some.base]
            is_free = _leaves_parents(some) if layout.ranges else False
            for j, out, values in zip(group, outs, made.T, strict=True):
                written = out.values[block]
                written[...] = np.rint(values) + 0 if j in layout.whole else values  # never -0.0
                if is_free is not False and j in layout.ranges:
                    least, most = layout.ranges[j]
                    if written.dtype == np.int64:  # another block's decimals may be longer
                        least, most = np.array([least, most], object).clip(-(2**63), 2**63 - 1)
                    np.clip(written, least, most, out=written, where=is_free)

        def move_span(span: slice) -> None:
            for cut in spans(span.stop - span.start, max(1024, _CELLS_IN_CACHE // len(group))):
                move_block(slice(span.start + cut.start, span.start + cut.stop))

        workers.each(move_span, len(recipe.base), max(1024, _CELLS_PER_TASK // len(group)))


def _leaves_parents(recipe: Recipe) -> np.ndarray | bool:
    """By row, or for all. Values that a method spells out are taken as they are."""
    if recipe.partner is None:
        return recipe.noise is not None
    is_beyond = (recipe.whole_step < 0) | (recipe.whole_step > 1)
    return is_beyond if is_beyond.any() else False


def _blanks(columns: dict[int, Column], count: int) -> dict[int, Cells]:
    """Cells to fill. Those of one type share an allocation, which large pages can then back."""
    sizes = Counter(column.cells.values.dtype for column in columns.values())
    arrays = {dtype: iter(np.empty((size, count), dtype)) for dtype, size in sizes.items()}
    return {
        j: Cells(
            next(arrays[column.cells.values.dtype]),
            None if column.cells.null is None else np.zeros(count, bool),
        )
        for j, column in columns.items()
    }
