"""From rows of a table to what the search and the estimators read, and back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from math import hypot
from typing import Any

import numpy as np

from .._containers.frames.column import ascending
from .._containers.frames.rows import packed
from .._containers.recipes import nearer_parents
from .._engine.plan import Recipe
from .._engine.points import Points, mixed_points, number_points
from .._engine.threads import Workers
from ._blocks import Block, as_block, block_length
from ._constraints import Constraints, Observed
from ._orders import MOST_COLUMNS, Evidence, Order
from ._roles import Roles
from ._statistics import Statistics
from ._vectors import matrix_of

_MOST_INDICATORS = 32  # of one category column; rarer levels have none
_UNSEEN = -1  # the code and the rank of a level that the table lacked


def encoder_of(
    roles: Roles,
    each_block: Callable[..., Iterator[Any]],
    require_room: Callable[[int, Any], None],
    workers: Workers | None = None,
) -> "Encoder":
    """From one pass over a table. Only one whose orders could break is read again."""
    described = each_block(_described, roles, workers)
    statistics, observed = next(described)
    for following, seen in described:
        observed.merge(seen)
        if counts := {name: len(held) for name, held in statistics.merge(following).levels.items()}:
            require_room(sum(counts.values()), max(counts, key=counts.__getitem__))
    encoder, names = Encoder(statistics, roles.scale), roles.numbers
    encoder.constraints = constraints = observed.constraints()
    has_nulls = any(statistics.moments[name].count < statistics.count for name in names)
    is_tied = not set(names).isdisjoint(encoder.together)
    if 2 <= len(names) <= MOST_COLUMNS and (has_nulls or is_tied or constraints.whole):
        encoder.orders = reduce(Evidence.merge, each_block(Evidence.of, names)).orders()
    return encoder


def _described(
    block: Any, first_row: int, roles: Roles, workers: Workers | None
) -> tuple[Statistics, Observed]:
    statistics = Statistics.of(block, roles, first_row, workers)  # which refuses unusable values
    return statistics, Observed.of(block, first_row, roles, workers)


class Encoder:
    """A missing number stands at its column's mean. Unequal categories add `penalty`."""

    def __init__(self, statistics: Statistics, scale: str | None) -> None:
        self.roles = roles = statistics.roles
        self.orders: list[Order] = []  # that new rows could break
        self.constraints = Constraints()
        moments = [statistics.moments[name] for name in roles.numbers]
        self._means = {name: statistics.moments[name].mean for name in roles.numbers}
        deviations = [column.deviation for column in moments]
        self._units = None
        self.centres = {n: np.array([m.mean for m in ms]) for n, ms in statistics.vectors.items()}
        # All coordinates share a unit, which keeps a vector's angles and gives it one column's say.
        deviations += [hypot(*(m.deviation for m in statistics.vectors[n])) for n in roles.vectors]
        self._dtype, self.penalty = statistics.float_type, 1.0
        if scale is not None or roles.vectors:
            self._dtype = np.dtype(np.float64)
        if scale is not None:
            names = roles.numbers + roles.vectors
            self._units = {n: d or 1.0 for n, d in zip(names, deviations, strict=True)}
        elif any(deviations):
            self.penalty = float(np.median([d for d in deviations if d])) ** 2
        self._codes, self._ranks = {}, {}
        self.level_counts: dict[Any, int] = {}  # null is a level, where there is one
        for name in roles.categories:
            counts = statistics.levels[name]
            levels = ascending(counts)
            self._codes[name] = {level: code for code, level in enumerate(levels)}
            sizes = [*(counts[level] for level in levels), statistics.count - counts.total()]
            order = np.argsort(-np.array(sizes), kind="stable")
            self._ranks[name] = np.append(np.argsort(order), _UNSEEN).astype(np.int32)
            self.level_counts[name] = int(np.count_nonzero(sizes))

    @property
    def together(self) -> list[Any]:
        return self.roles.together + self.constraints.together

    def donors(self, recipe: Recipe) -> dict[Any, np.ndarray]:
        """By name, the rows that a recipe copies a column from, where that is not its base row."""
        searched = self.roles.searched if recipe.donors else []
        donors = {searched[j]: rows for j, rows in (recipe.donors or {}).items()}
        if self.together:
            donors |= dict.fromkeys(self.together, nearer_parents(recipe))
        return donors

    def numbers(self, table: Any, names: Sequence[Any] | None = None) -> np.ndarray:
        """Number columns and then vector columns, by default all, as the search sees them."""
        block = as_block(table)
        names = self.roles.numbers + self.roles.vectors if names is None else names
        chosen = [name for name in names if name not in self.centres]

        def read(j: int, rows: np.ndarray | slice) -> np.ndarray:
            values, mean = block[chosen[j]].floats(rows), self._means[chosen[j]]
            np.copyto(values, mean, where=np.isnan(values))
            if self._units is not None:
                values -= mean
                values /= self._units[chosen[j]]
            return values

        numbers = packed(read, (block_length(block), len(chosen)), None, self._dtype)
        vectors = [self._vector(block, name) for name in names if name in self.centres]
        return np.concatenate([numbers, *vectors], axis=1) if vectors else numbers

    def stored_vectors(self, block: Block, name: Any) -> np.ndarray:
        """As new floats in their own units, with a null one at the mean."""
        stored, null = matrix_of(block[name], len(self.centres[name]))
        values = stored.astype(np.float64)
        if null is not None:
            values[null] = self.centres[name]
        return values

    def _vector(self, block: Block, name: Any) -> np.ndarray:
        values = self.stored_vectors(block, name)
        if self._units is not None:
            values -= self.centres[name]
            values /= self._units[name]
        return values

    def coordinates(self, name: Any) -> slice:
        """Where a vector column lies among all `numbers`."""
        before = self.roles.vectors[: self.roles.vectors.index(name)]
        start = len(self._means) + sum(len(self.centres[other]) for other in before)
        return slice(start, start + len(self.centres[name]))

    def codes(self, table: Any, name: Any) -> np.ndarray:
        """A category column as the whole table's codes: ascending by value, missing last."""
        (values, codes), code_of = as_block(table)[name].levels, self._codes[name]
        known = [code_of.get(value, _UNSEEN) for value in values]
        return np.array([*known, len(code_of)], np.int32)[codes]

    def commonest(self, name: Any) -> np.ndarray:
        """The codes of a category's values, commonest first. Null is not one."""
        return np.argsort(self._ranks[name][:-2])

    def ranks(self, table: Any) -> np.ndarray:
        """Rows by category columns: each level's place in the whole table, commonest first."""
        block = as_block(table)
        ranks = np.empty((block_length(block), len(self._ranks)), np.int32)
        for j, (name, rank_of) in enumerate(self._ranks.items()):
            ranks[:, j] = rank_of[self.codes(block, name)]
        return ranks

    def points(self, table: Any) -> Points:
        block = as_block(table)
        return self.points_from(self.numbers(block), self.ranks(block))

    def points_from(self, numbers: np.ndarray, ranks: np.ndarray) -> Points:
        """For a caller that stores `numbers` and `ranks`, which are smaller than points."""
        if not self._ranks:
            return number_points(numbers)
        return mixed_points(numbers, ranks, self.penalty, ranked=True)

    def matrix(self, table: Any) -> np.ndarray:
        """For estimators: the numbers, then an indicator for each common level."""
        block = as_block(table)
        parts = [self.numbers(block)]
        for ranks, rank_of in zip(self.ranks(block).T, self._ranks.values(), strict=True):
            held = ranks[:, None] == np.arange(min(len(rank_of) - 1, _MOST_INDICATORS))
            parts.append(held * self._dtype.type((self.penalty / 2) ** 0.5))
        return np.concatenate(parts, axis=1) if self._ranks else parts[0]

    def unscaled(self, recipe: Recipe) -> Recipe:
        """A recipe's noise or values as the numbers and vectors alone, in their own units."""
        centres = [self.centres[name] for name in self.roles.vectors]
        means = np.concatenate([list(self._means.values()), *centres])
        widths = [1] * len(self._means) + list(map(len, centres))
        units = np.repeat(list(self._units.values()), widths) if self._units else 1.0
        if recipe.noise is not None:
            return replace(recipe, noise=recipe.noise[:, : len(means)] * units)
        assert recipe.values is not None
        values = recipe.values[:, : len(means)]
        return replace(recipe, values=values * units + means if self._units else values)
