"""From rows of a table to what the search and the estimators read, and back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from math import hypot
from typing import Any

import numpy as np

from .._containers.frames.column import Names, ascending, packed
from .._containers.frames.writing import Layout
from .._containers.recipes import recipe_columns
from .._engine.plan import Recipe
from .._engine.points import Points, mixed_points, number_points
from ._blocks import as_block, block_length
from ._findings import constrain
from ._roles import Roles
from ._rules import MOST_COLUMNS, Comparisons
from ._statistics import Statistics

_MOST_INDICATORS = 32  # of one category column; rarer levels have none
_UNSEEN = -1  # the code and the rank of a level that the table lacked


def encoder_of(
    roles: Roles,
    each_block: Callable[..., Iterator[Any]],
    require_room: Callable[[int, Any], None],
    n_jobs: int | None = None,
) -> "Encoder":
    """Make the encoder in one pass over a table, or two if new rows could break an order."""
    described = each_block(Statistics, roles, n_jobs)
    statistics = next(described)
    for following in described:
        if counts := {name: len(held) for name, held in statistics.merge(following).levels.items()}:
            require_room(sum(counts.values()), max(counts, key=counts.__getitem__))
    encoder = Encoder(statistics)
    encoder.found = constrain(encoder, statistics)
    names = roles.numbers
    may_break = {name for name in names if statistics.moments[name][0].count < statistics.count}
    may_break.update(encoder.together, encoder.whole)
    if 2 <= len(names) <= MOST_COLUMNS and may_break.intersection(names):
        compared = reduce(Comparisons.merge, each_block(Comparisons, names))
        encoder.ordered, encoder.orders = compared.orders()
    return encoder


class Encoder(Layout):
    """Turns a table into numbers. A null counts as the mean; unequal categories add `penalty`."""

    found: Sequence[str] = ()

    def __init__(self, statistics: Statistics) -> None:
        self.roles = roles = statistics.roles
        super().__init__(roles.searched, {}, roles.categories, roles.coordinates)
        means: list[float] = []
        units = []
        deviations = []
        for name in roles.numbers + roles.vectors:
            moments = statistics.moments[name]
            if name in roles.vectors:
                self.places[name] = slice(len(means), len(means) + len(moments))
            else:
                self.places[name] = len(means)
            # A vector has one unit, which keeps its angles and gives it one column's say.
            deviations.append(hypot(*(each.deviation for each in moments)))
            means += [each.mean for each in moments]
            units += [deviations[-1] or 1.0] * len(moments)
        self._means = np.array(means)
        self._units = np.array(units)
        self._dtype = np.dtype(float) if roles.scale or roles.vectors else statistics.float_type
        self.penalty = 1.0
        if not roles.scale and any(deviations):
            self.penalty = float(np.median([each for each in deviations if each])) ** 2

        self._codes = {}
        self._ranks = {}  # by code, each level's place in the whole table, commonest first
        self.level_counts: dict[Any, int] = {}  # null is a level, where there is one
        for name in roles.categories:
            counts = statistics.levels[name]
            levels = ascending(counts)
            self._codes[name] = {level: code for code, level in enumerate(levels)}
            sizes = [*map(counts.__getitem__, levels), statistics.count - counts.total()]
            order = np.argsort(-np.array(sizes), kind="stable")
            self._ranks[name] = np.append(np.argsort(order), _UNSEEN).astype(np.int32)
            self.level_counts[name] = int(np.count_nonzero(sizes))

    def numbers(self, table: Any, names: Names | None = None) -> np.ndarray:
        """Number columns and then vector columns, by default all, as the search sees them."""
        block = as_block(table)
        if names is None:
            names = list(self.places)

        def read(name: Any, rows: slice = slice(None)) -> np.ndarray:
            values = self.filled(name, block[name].floats(rows))
            place = self.places[name]
            if self.roles.scale:
                values -= self._means[place]
                values /= self._units[place]
            return values

        numbers = [name for name in names if name not in self.roles.vectors]
        vectors = [name for name in names if name in self.roles.vectors]
        matrix = packed(numbers, read, range(block_length(block)), self._dtype)
        return np.hstack([matrix, *map(read, vectors)]) if vectors else matrix

    def filled(self, name: Any, values: np.ndarray) -> np.ndarray:
        """A column's `floats`, with the missing ones at the mean."""
        return np.where(np.isnan(values), self._means[self.places[name]], values)

    def codes(self, table: Any, name: Any) -> np.ndarray:
        """A category column as the whole table's codes: ascending by value, missing last."""
        values, codes = as_block(table)[name].levels
        code_of = self._codes[name]
        known = [code_of.get(value, _UNSEEN) for value in values]
        return np.array([*known, len(code_of)], np.int32)[codes]

    def points(self, table: Any) -> Points:
        block = as_block(table)
        numbers = self.numbers(block)
        if not self._ranks:
            return number_points(numbers)
        ranks = np.column_stack([own[self.codes(block, name)] for name, own in self._ranks.items()])
        return mixed_points(numbers, ranks, self.penalty)

    def matrix(self, table: Any) -> np.ndarray:
        """The matrix that estimators get: the numbers, then an indicator for each common level."""
        block = as_block(table)
        parts = [self.numbers(block)]
        for name, rank_of in self._ranks.items():
            ranks = rank_of[self.codes(block, name)]
            held = ranks[:, None] == np.arange(min(len(rank_of) - 1, _MOST_INDICATORS))
            parts.append(held * self._dtype.type((self.penalty / 2) ** 0.5))
        return np.concatenate(parts, axis=1) if self._ranks else parts[0]

    def unscaled(self, recipe: Recipe) -> Recipe:
        if self.roles.scale:  # the indicators that follow the numbers are left out
            recipe = recipe_columns(recipe, slice(0, len(self._units)), self._units)
            if recipe.values is not None:
                return replace(recipe, values=recipe.values + self._means)
        return recipe
