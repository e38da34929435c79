"""New rows between a base row and one of its neighbours: the step that the SMOTE family shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._engine import draws
from .._engine.draws import Draws, Positions, Seed
from .._engine.plan import Everything, Part, Plan, Recipe
from .._engine.rows import Dataset
from .._engine.targets import Targets
from .._engine.threads import Workers
from .._sampler import NEIGHBORS, SearchingSampler, with_parameters
from ..neighbors._search import Pool
from .base import BaseOverSampler

_WORTH_A_THREAD = 1 << 16  # draws


@dataclass
class Interpolated(Part):
    """Each pick names a cell of `neighbors`, and so a base row and its partner."""

    bases: np.ndarray
    neighbors: np.ndarray
    picks: Draws
    steps: Draws
    code: int
    scale: float = 1.0
    damping: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.picks)

    def cells(self, at: Positions) -> np.ndarray:
        return self.picks[at]

    def recipe(self, at: Positions) -> Recipe:
        cells, steps = self.cells(at), self.steps[at]
        return Recipe(
            base=self.bases.take(cells // self.neighbors.shape[1]),
            partner=self.neighbors.take(cells),
            step=steps if self.scale == 1 else self.scale * steps,
            damping=None if self.damping is None else self.damping[at],
        )


@dataclass
class _Copies(Part):
    """What a class of one row grows by."""

    row: int
    count: int
    code: int

    def __len__(self) -> int:
        return self.count

    def recipe(self, at: Positions) -> Recipe:
        return Recipe(np.full(at.stop - at.start if isinstance(at, slice) else len(at), self.row))


def interpolate(
    pool: Pool, bases: np.ndarray, k: int, count: int, code: int, seed: Seed, workers: Workers
) -> Interpolated:
    """`count` rows from random bases towards one of their k neighbours in the pool.

    An integer seed starts afresh on each call, as in imbalanced-learn.
    """
    picks, steps = draws.integers(len(bases) * k, count), draws.uniforms(count)

    def draw() -> None:
        generator = check_random_state(seed)
        picks.consume(generator, workers)
        steps.consume(generator, workers)

    def search() -> np.ndarray:
        return pool.search.in_batches(lambda rows: pool.neighbors(rows, k).rows, bases)

    neighbors = workers.together(search, draw, overlap=count > _WORTH_A_THREAD)
    return Interpolated(bases, neighbors, picks, steps, code)


@with_parameters
class NeighborOverSampler(SearchingSampler, BaseOverSampler):
    """An over-sampler that grows each class from the neighbours within it."""

    random_state: Seed = None

    _rules = {"k_neighbors": NEIGHBORS, "m_neighbors": NEIGHBORS, "n_neighbors": NEIGHBORS}

    def _grow(
        self,
        data: Dataset,
        targets: Targets,
        parameter: str,
        k: int,
        grow_class: Callable[[int, np.ndarray, int, int], Any],
        within_class: bool = True,
    ) -> Plan:
        """The input, then the parts from `grow_class(code, members, k, count)` for each class.

        Every class is checked against k before the first is searched.
        """
        classes = data.classes
        usable = {
            code: self._usable_k(parameter, k, f"Class {classes.name(code)}", classes.counts[code])
            if within_class
            else self._usable_k(parameter, k, "X", len(data.rows))
            for code, count in targets.items()
            if count
        }
        parts: list[Part] = [Everything(len(data.rows))]
        for code, class_k in usable.items():
            members, count = classes.members(code), targets[code]
            if class_k:
                parts += grow_class(code, members, int(class_k), count)
            else:
                parts.append(_Copies(int(members[0]), count, code))
        return Plan(parts)
