"""What every real row obeys, so that new rows must: ranges, whole numbers, unit length, rules."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._containers.frames.column import Column
from .._engine.threads import Workers, rows_per_task
from ._blocks import as_block, block_length
from ._ids import is_named_like_id
from ._roles import NUMBER, VECTOR, Roles, in_words
from ._rules import Facet, dependencies, facets_of, one_hot_groups, without_implied
from ._sample import is_whole, present, sample_size, sampled_rows
from ._vectors import is_unit_length

_GLANCE = 64  # values, which show most floats not to be whole
_NUMBER = re.compile(r"\s*[-+]?[$€£]?(\d+([,.' ]\d{3})*([.,]\d*)?|\.\d+)([eE][-+]?\d+)?\s?%?\s*")
_CODE = re.compile(r"0\d+|\d{17,}")  # padded, or longer than a measurement
_SHORTEST_CODE = 5  # digits, where all are equally long, as postcodes are
_FEWEST_NUMBERS = 10
_LEAST_NUMBERS = 0.9  # of the rows; the others may hold "n/a", "?" and the like


class Constraints(NamedTuple):
    ranges: dict[Any, tuple[Any, Any]] = {}  # by column, its least and greatest stored value
    whole: list[Any] = []  # columns of floats
    unit: list[Any] = []  # columns of vectors
    together: list[Any] = []
    found: list[str] = []  # in words


@dataclass
class Observed:
    """What some consecutive rows show. Only `sample` says nothing of the others."""

    roles: Roles
    ranges: dict[Any, tuple[Any, Any]] = field(default_factory=dict)
    whole: set[Any] = field(default_factory=set)
    unit: set[Any] = field(default_factory=set)
    sample: dict[Facet, list[np.ndarray]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, table: Any, first_row: int, roles: Roles, workers: Workers | None = None
    ) -> "Observed":
        block, seen, candidates = as_block(table), cls(roles), roles.candidates
        names, count = candidates.bounded, block_length(block)

        def observe(some: slice) -> None:
            for name in names[some]:
                seen._add(name, block[name])

        (workers or Workers(1)).each(observe, len(names), rows_per_task(16 * count))
        sampled = dict.fromkeys(candidates.ruled + candidates.texts)
        rows = sampled_rows(roles.n_rows, sample_size(len(roles.by_name)), first_row, count)
        facets = facets_of({name: block[name].take(rows) for name in sampled})
        seen.sample = {facet: [values] for facet, values in facets.items()}
        return seen

    def _add(self, name: Any, column: Column) -> None:
        if self.roles.by_name[name] == VECTOR:
            self.unit.update([name] * is_unit_length(column))
        elif column.kind.interpolates or column.is_flag:
            values, missing = column.cells.values, column.cells.missing()
            values = values if missing is None else values[~missing]
            if len(values):
                self.ranges[name] = values.min(), values.max()
            if values.dtype.kind == "f" and is_whole(values[:_GLANCE]) and is_whole(values):
                self.whole.add(name)

    def merge(self, following: "Observed") -> "Observed":
        for name, (least, most) in following.ranges.items():
            known = self.ranges.get(name, (least, most))
            self.ranges[name] = min(known[0], least), max(known[1], most)
        self.whole &= following.whole
        self.unit &= following.unit
        for facet, values in self.sample.items():
            values += following.sample[facet]
        return self

    def constraints(self) -> Constraints:
        """Of the whole table. Numbers that are stored as text are refused."""
        roles, candidates = self.roles, self.roles.candidates
        sample = {facet: np.concatenate(values) for facet, values in self.sample.items()}
        for name in candidates.texts:
            if not is_named_like_id(name) and _are_numbers(present(sample[name, None])):
                raise ValueError(
                    f"Column {name!r} holds numbers stored as text, among which 9 is no nearer to "
                    f"10 than to 900. Convert it; or, if they are codes, pass "
                    f"categorical=[{name!r}] or carry=[{name!r}]."
                )
        ranges = {name: self.ranges[name] for name in roles.numbers if name in self.ranges}
        whole = [name for name in ranges if name in self.whole]
        unit = [name for name in roles.vectors if name in self.unit]
        found = [f"the floats in {in_words(whole)} are whole numbers"] if whole else []
        found += [f"the vectors in {name} have unit length" for name in unit]

        ruled = set(candidates.ruled)
        sample = {facet: values for facet, values in sample.items() if facet[0] in ruled}
        flags = {name: sample[name, None] for name in roles.searched if self._is_flag(name, sample)}
        groups = one_hot_groups(flags)
        found += [f"{in_words(group)} are one-hot" for group in groups]
        for rule in without_implied(dependencies(sample, roles), groups):
            groups.append(rule.columns)
            found.append(rule.text)
        together = list(dict.fromkeys(name for group in groups for name in group))
        return Constraints(ranges, whole, unit, together, found)

    def _is_flag(self, name: Any, sample: dict[Facet, np.ndarray]) -> bool:
        """Any two categories count, since a Dask frame's are seen only as ranks."""
        if (name, None) not in sample:
            return False
        is_zero_to_one = self.ranges.get(name) == (0, 1)
        if self.roles.by_name[name] == NUMBER:
            return is_zero_to_one and bool(np.isin(sample[name, None], (0, 1)).all())
        return 2 - is_zero_to_one <= len(np.unique(sample[name, None])) <= 2


def _are_numbers(texts: np.ndarray) -> bool:
    distinct, counts = np.unique(texts, return_counts=True)
    levels = [text.decode(errors="replace") for text in distinct.tolist()]
    is_number = np.array([_NUMBER.fullmatch(level) is not None for level in levels], bool)
    if is_number.sum() < _FEWEST_NUMBERS or counts[is_number].sum() < _LEAST_NUMBERS * len(texts):
        return False
    numbers = [level for level, passes in zip(levels, is_number, strict=True) if passes]
    lengths = {len(level) if level.isdigit() else 0 for level in numbers}
    is_fixed_width = len(lengths) == 1 and min(lengths) >= _SHORTEST_CODE
    return not (is_fixed_width or any(map(_CODE.fullmatch, numbers)))
