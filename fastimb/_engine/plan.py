"""A plan describes a method's output. Any range of output rows can be made from it alone."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .classes import Classes
from .draws import Positions
from .threads import spans

_ROWS_PER_RECIPE = 1 << 18


@dataclass(frozen=True)
class Recipe:
    """How to make some rows: copy the `base` rows, then apply each field that is set.

    Set at most one of `partner`, `noise` and `values`. Numbers keep their type: integers round to
    the nearest, and nothing overflows. Each array has one entry or row for each row to make.

    Parameters
    ----------
    base : ndarray of ids
        The rows to start from. They give the label, and every column that is not searched.
    partner : ndarray of ids, default=None
        The rows to move towards. In a table, the nearer parent gives the categories.
    step : ndarray of float64, default=None
        The share of the way to the partner; negative to move away.
    damping : ndarray of float64, default=None
        A factor on the step, which floats round separately.
    noise : ndarray of float64, default=None
        Added to the numbers, in the columns and units of `Dataset.numbers`.
    values : ndarray of float64, default=None
        Replace the numbers, in those same columns and units.
    donors : dict, default=None
        By position among the searched columns, the ids of the rows to copy that column from.

    Examples
    --------
    >>> import numpy as np
    >>> from fastimb.plans import Recipe
    >>> midpoints = Recipe(np.array([0, 4]), partner=np.array([2, 3]), step=np.full(2, 0.5))
    """

    base: np.ndarray
    partner: np.ndarray | None = None
    step: np.ndarray | None = None
    damping: np.ndarray | None = None
    noise: np.ndarray | None = None
    values: np.ndarray | None = None
    donors: dict[int, np.ndarray] | None = None

    @property
    def moves(self) -> bool:
        """Whether numbers differ from the base row's."""
        return not (self.partner is None and self.noise is None and self.values is None)

    def parents(self) -> list[np.ndarray]:
        partners = [] if self.partner is None else [self.partner]
        return [self.base, *partners, *(self.donors or {}).values()]

    @property
    def whole_step(self) -> np.ndarray:
        assert self.step is not None
        return self.step if self.damping is None else self.step * self.damping


class Part(ABC):
    """Consecutive new rows that are made in one way. A subclass writes `__len__` and `recipe`.

    A part may be pickled and sent to other machines, so it holds arrays and draws, and never the
    `Dataset` or a search.

    Attributes
    ----------
    code : int or None
        The class of every row, if they share one.

    Methods
    -------
    recipe(at)
        The `Recipe` for these positions within the part: a slice or an array, never empty. A
        position must always give the same recipe.

    Examples
    --------
    >>> import numpy as np
    >>> from fastimb.plans import Part, Recipe
    >>> class Doubled(Part):
    ...     def __init__(self, ids, code):
    ...         self.ids, self.code = ids, code
    ...     def __len__(self):
    ...         return len(self.ids)
    ...     def recipe(self, at):
    ...         return Recipe(self.ids[at])
    >>> Doubled(np.array([3, 5, 8]), code=1).recipe(slice(1, 3)).base
    array([5, 8])
    """

    code: int | None
    is_new = True  # False for rows of the input that are kept
    weights: np.ndarray | None = None  # one for each row, unless all are 1

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "recipe" in vars(cls) and "parents" not in vars(cls):  # a base cannot vouch for it
            cls.parents = Part.parents  # type: ignore[method-assign]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def recipe(self, at: Positions) -> Recipe:
        """Return the recipe for one or more positions within this part."""

    def parents(self) -> list[np.ndarray] | None:
        """Arrays of ids, the base rows first, that hold every row that a recipe can name.

        A part that gives them is checked through them. Any other has each of its recipes checked.
        """
        return None

    def base_rows(self, at: Positions) -> np.ndarray:
        """The recipe's base rows, for a part that can give them more cheaply."""
        return self.recipe(at).base

    def follow(self, values: np.ndarray, at: Positions) -> np.ndarray:
        """Per-row floats, such as weights, for the rows made: between those of the parents."""
        recipe = self.recipe(at)
        base = values[recipe.base]
        if recipe.partner is None:
            return base
        return base + np.clip(recipe.whole_step, 0, 1) * (values[recipe.partner] - base)


@dataclass(frozen=True)
class Everything(Part):
    """The part that keeps the whole input, in order.

    Parameters
    ----------
    count : int
        The number of rows, `len(data)`.

    Examples
    --------
    >>> from fastimb.plans import Everything, Plan
    >>> Plan([Everything(3)]).base_rows()
    array([0, 1, 2])
    """

    count: int
    code = None
    is_new = False

    def __len__(self) -> int:
        return self.count

    def recipe(self, at: Positions) -> Recipe:
        return Recipe(np.arange(at.start, at.stop) if isinstance(at, slice) else at)

    def parents(self) -> list[np.ndarray]:
        return [np.array([0, self.count - 1])]  # the ends vouch for the rest


@dataclass(frozen=True)
class Kept(Part):
    """The part that keeps chosen rows of the input.

    Parameters
    ----------
    ids : ndarray of ids
        In the order of the output.
    code : int, default=None
        Their class, if they share one. Giving it saves looking each up.
    weights : ndarray of float64, default=None
        How many rows of the input each stands for, from a sampler that sets `weighs`.

    Examples
    --------
    >>> import numpy as np
    >>> from fastimb.plans import Kept, Plan
    >>> Plan([Kept(np.array([4, 1]))]).base_rows()
    array([4, 1])
    """

    ids: np.ndarray
    code: int | None = None
    weights: np.ndarray | None = None
    is_new = False

    def __len__(self) -> int:
        return len(self.ids)

    def recipe(self, at: Positions) -> Recipe:
        return Recipe(self.ids[at])

    def parents(self) -> list[np.ndarray]:
        return [self.ids]


@dataclass(frozen=True)
class Copies(Part):
    """Copies of one row, which is how a class of a single row grows."""

    row: int
    count: int
    code: int

    def __len__(self) -> int:
        return self.count

    def recipe(self, at: Positions) -> Recipe:
        return Recipe(np.broadcast_to(self.row, self.count)[at].copy())


class Chosen(Part):
    """Chosen rows of another part, which has no weights. The positions may be draws."""

    def __init__(self, part: Part, positions: Any) -> None:
        self._part = part
        self._positions = positions
        self.code = part.code
        self.is_new = part.is_new

    def __len__(self) -> int:
        return len(self._positions)

    def recipe(self, at: Positions) -> Recipe:
        return self._part.recipe(self._positions[at])

    def parents(self) -> list[np.ndarray] | None:
        return self._part.parents()


# Some positions in a part, and the rows of the range asked for that they become.
Piece = tuple[Part, slice, slice]


class Plan:
    """A description of a method's output, from which any range of it can be made.

    Parameters
    ----------
    parts : iterable of Part
        In the order of the output.
    advice : str, default=""
        A sentence to add to the warning that is given if a class misses its size by more than 5%.

    Methods
    -------
    base_rows()
        For each output row, the id of the input row that it starts from.

    Examples
    --------
    >>> import numpy as np
    >>> from fastimb.plans import Kept, Plan
    >>> plan = Plan([Kept(np.array([4, 1])), Kept(np.array([0]))])
    >>> len(plan), plan.base_rows()
    (3, array([4, 1, 0]))
    """

    tolerance = 0.05  # the share of a size that may be missed without a warning

    def __init__(self, parts: Iterable[Part], advice: str = "") -> None:
        self.parts = list(filter(len, parts))
        self.advice = advice
        self._starts = [0, *accumulate(map(len, self.parts))]  # and last, the end

    def __len__(self) -> int:
        return self._starts[-1]

    def pieces(self, span: slice | None = None, most: int = _ROWS_PER_RECIPE) -> Iterator[Piece]:
        """Cover a range of output rows, by default all, with pieces of at most `most` rows."""
        first, last = (0, len(self)) if span is None else (span.start, span.stop)
        starts = self._starts
        n_begun = bisect_left(starts, last, hi=len(self.parts))
        for number in range(bisect_right(starts, first) - 1, n_begun):
            offset = starts[number]
            end = min(starts[number + 1], last)
            for start in range(max(first, offset), end, most):
                stop = min(start + most, end)
                at = slice(start - offset, stop - offset)
                yield self.parts[number], at, slice(start - first, stop - first)

    def select(self, positions: np.ndarray) -> "Plan":
        """The plan of only these output rows. It has a part for each run within one part."""
        cuts = []
        owners = [-1]
        for span in spans(len(positions), _ROWS_PER_RECIPE):
            found = np.searchsorted(self._starts, positions[span], side="right") - 1
            changes = np.flatnonzero(np.diff(found, prepend=owners[-1]))
            cuts += (changes + span.start).tolist()
            owners += found[changes].tolist()
        runs = zip(owners[1:], pairwise([*cuts, len(positions)]), strict=True)
        return Plan(
            Chosen(self.parts[owner], positions[start:stop] - self._starts[owner])
            for owner, (start, stop) in runs
        )

    def base_rows(self, span: slice | None = None, dtype: type = np.intp) -> np.ndarray:
        """For each output row, the input row that it starts from."""
        out: np.ndarray = np.empty(len(self) if span is None else span.stop - span.start, dtype)
        for part, at, to in self.pieces(span):
            out[to] = part.base_rows(at)
        return out

    def follow(self, values: np.ndarray) -> np.ndarray:
        """Per-row floats, such as weights, carried to the output rows."""
        followed = [part.follow(values, at) for part, at, _ in self.pieces()]
        return np.concatenate([values[:0], *followed])

    def weights(self, span: slice | None = None) -> np.ndarray:
        """For each output row, how many input rows it stands for."""
        out = np.empty(len(self) if span is None else span.stop - span.start)
        for part, at, to in self.pieces(span):
            out[to] = 1 if part.weights is None else part.weights[at]
        return out

    def codes(self, classes: Classes) -> np.ndarray:
        """The class code of each output row."""
        out = classes.zeros(len(self), classes.codes.dtype)
        for part, at, to in self.pieces():
            out[to] = classes.codes[part.base_rows(at)] if part.code is None else part.code
        return out

    def counts(self, classes: Classes) -> np.ndarray:
        """The output size of each class."""
        counts = np.zeros_like(classes.counts)
        for part in self.parts:
            if part.code is not None:
                counts[part.code] += len(part)
            elif isinstance(part, Everything):
                counts += classes.counts
            else:
                counts += classes.recoded(Plan([part]).codes(classes)).counts
        return counts


def by_class(classes: Classes, chosen: Mapping[int, np.ndarray | Part], advice: str = "") -> Plan:
    """A plan with the classes in order: the rows `chosen` of some, and all of the rest."""
    parts = {c: chosen[c] if c in chosen else classes.members(c) for c in classes.present()}
    kept = (part if isinstance(part, Part) else Kept(part, c) for c, part in parts.items())
    return Plan(kept, advice)
