"""The loop over the classes that an over-sampler grows, and the parts that it adds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import RandomState
from sklearn.utils import check_random_state

from .._engine.draws import Draws, Positions, Seed
from .._engine.plan import Copies, Everything, Part, Plan, Recipe
from .._engine.targets import Targets
from .._engine.threads import rows_per_task, spans
from .dataset import Dataset
from .pool import Pool, partners
from .search import Search


class Growth:
    """The classes that an over-sampler grows from neighbours, and the plan of the result.

    Iterating gives `(code, members, k, count)` for each class that gains `count` rows. Every
    class is checked against k at once, and `on_small_class` may lower it. A class of one row is
    left out, and `plan` repeats that row.

    Parameters
    ----------
    data : Dataset
        What `make_plan` was given.
    targets : dict
        What `make_plan` was given.
    search : Search
        Its k is the one to check.
    within_class : bool, default=True
        Whether the neighbours are found among the members, or else among all rows.

    Methods
    -------
    plan(parts)
        The whole input, and then these parts in ascending order of class. `advice=` is `Plan`'s.

    Examples
    --------
    >>> from fastimb import SMOTE
    >>> from fastimb.plans import Growth, dataset
    >>> data = dataset([[0], [1], [2], [3], [4]], list("ababa"))
    >>> list(Growth(data, {1: 10}, SMOTE().make_search(data)))
    [(1, array([1, 3]), 1, 10)]
    """

    def __init__(
        self, data: Dataset, targets: Targets, search: Search, *, within_class: bool = True
    ) -> None:
        self._classes = data.classes
        self._targets = targets
        self.ks: dict[int, int] = {}
        self._copies: list[Part] = []
        for code, count in targets.items():
            if count and (k := search.usable_k(code if within_class else None)):
                self.ks[code] = k
            elif count:
                self._copies.append(Copies(int(data.classes.members(code)[0]), count, code))

    def __iter__(self) -> Iterator[tuple[int, np.ndarray, int, int]]:
        for code, k in self.ks.items():
            yield code, self._classes.members(code), k, self._targets[code]

    def plan(self, parts: Iterable[Part], advice: str = "") -> Plan:
        new = [*parts, *self._copies]
        if len(new) > 1:
            new.sort(key=lambda part: getattr(part, "code", None) or 0)
        return Plan([Everything(len(self._classes.codes)), *new], advice)


@dataclass
class Interpolated(Part):
    """New rows that each step from a base row towards one of its neighbours.

    Parameters
    ----------
    bases : ndarray of ids
        The rows that may be stepped from.
    neighbors : ndarray of ids
        A row of k for each base.
    picks : draws of integers
        For each new row, an entry of `neighbors`, counted row by row. It names both parents.
    steps : draws of floats
        For each new row, the share of the way.
    code : int
        The class of the bases.
    counts : ndarray, default=None
        How many new rows each base gets, in turn. A pick then names only the neighbour, from 0 to
        k - 1.

    Examples
    --------
    >>> import numpy as np
    >>> from fastimb.plans import Interpolated
    >>> bases, neighbors = np.array([3, 5]), np.array([[5, 8], [3, 8]])
    >>> part = Interpolated(bases, neighbors, np.array([3]), np.array([0.5]), code=1)
    >>> recipe = part.recipe(slice(0, 1))
    >>> recipe.base, recipe.partner
    (array([5]), array([8]))
    """

    bases: np.ndarray
    neighbors: np.ndarray
    picks: Draws
    steps: Draws
    code: int
    counts: np.ndarray | None = None
    scale: float = field(default=1.0, init=False)  # of every step
    damping: np.ndarray | None = field(default=None, init=False)

    def __len__(self) -> int:
        return len(self.picks)

    def parents(self) -> list[np.ndarray] | None:
        # Arrays may hold anything, so each recipe that is made from them is checked.
        is_drawn = isinstance(self.picks, Draws) and isinstance(self.steps, Draws)
        return [self.bases, self.neighbors] if is_drawn and len(self.steps) == len(self) else None

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.cumsum(self.counts)  # type: ignore[arg-type]

    def pairs(self, at: Positions) -> np.ndarray:
        """The entries of `neighbors` that these new rows step towards, counted row by row."""
        if self.counts is None:
            return self.picks[at]
        ends = self._ends
        if isinstance(at, slice):
            first, last = np.searchsorted(ends, [at.start, at.stop - 1], side="right")
            turns = np.diff(np.minimum(ends[first : last + 1], at.stop), prepend=at.start)
            owners = np.repeat(np.arange(first, last + 1), turns)
        else:
            owners = np.searchsorted(ends, at, side="right")
        return owners * self.neighbors.shape[1] + self.picks[at]

    def recipe(self, at: Positions) -> Recipe:
        pairs = self.pairs(at)
        steps = self.steps[at]
        return Recipe(
            base=self.bases.take(pairs // self.neighbors.shape[1]),
            partner=self.neighbors.take(pairs),
            step=steps if self.scale == 1 else self.scale * steps,
            damping=None if self.damping is None else self.damping[at],
        )

    def base_places(self) -> np.ndarray:
        """For each new row, its base's place among the `bases`."""
        places = np.empty(len(self), self.bases.dtype)
        for span in spans(len(self), rows_per_task(0)):
            places[span] = self.pairs(span) // self.neighbors.shape[1]
        return places

    def damp(self, is_damped: np.ndarray, generator: RandomState) -> None:
        """Shorten each step towards a marked entry of `neighbors`, to under half at random."""
        self.damping = np.ones(len(self))
        for span in spans(len(self), rows_per_task(0)):
            damped = is_damped.take(self.pairs(span))
            self.damping[span][damped] = generator.random_sample(np.count_nonzero(damped)) / 2


def interpolated(
    pool: Pool, bases: np.ndarray, k: int, count: int, code: int, seed: Seed
) -> Interpolated:
    """SMOTE's rows from some of a pool's, for the methods that choose their bases.

    An integer seed starts afresh on each call, as in imbalanced-learn.
    """
    data = pool.search.data
    generator = check_random_state(seed)
    picks = data.integers(generator, len(bases) * k, count)
    steps = data.uniforms(generator, count)
    return Interpolated(bases, partners(pool, k, bases), picks, steps, code)
