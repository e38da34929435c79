from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._docs import documented
from .._engine import draws
from .._engine.draws import Draws, Positions, Seed
from .._engine.workload import list_length
from .._glossary import OVER_SAMPLING, SAMPLING
from ..plans import (
    Dataset,
    Growth,
    Part,
    Plan,
    Pool,
    Recipe,
    Search,
    SearchingSampler,
    Workload,
    with_parameters,
)
from .base import BaseOverSampler

_WORTH_A_THREAD = 1 << 16  # draws


def smote(data: Dataset, targets: dict[int, int], search: Search, seed: Seed) -> Plan:
    growth, parts, restarted = Growth(data, targets, search), [], draws.restarter(seed)
    # The last class is searched alone, since the estimator is left fitted on it.
    known = search.lists_of_small_classes([code for code, count in targets.items() if count][:-1])
    for code, members, k, count in growth:
        if code in known:
            picks = data.integers(generator := restarted(), len(members) * k, count)
            steps = data.uniforms(generator, count)
            parts.append(Interpolated(members, known[code], picks, steps, code))
        else:
            parts.append(interpolate(search.among(members), members, k, count, code, restarted()))
    return growth.plan(parts)


def interpolate(
    pool: Pool, bases: np.ndarray, k: int, count: int, code: int, seed: Seed
) -> "Interpolated":
    """`count` rows, each a random step from a random base to one of its k neighbours in the pool.

    An integer seed starts afresh on each call, as in imbalanced-learn.
    """
    picks, steps = draws.integers(len(bases) * k, count), draws.uniforms(count)
    workers = pool.search.data.workers

    def draw() -> None:
        generator = check_random_state(seed)
        picks.consume(generator, workers)
        steps.consume(generator, workers)

    def search() -> np.ndarray:
        return pool.search.by_row(lambda rows: pool.neighbors(rows, k).rows, bases, pool)

    neighbors = workers.together(search, draw, overlap=count > _WORTH_A_THREAD)
    pool.publish()
    parents = bases if bases is pool.ids else None
    return Interpolated(bases, neighbors, picks, steps, code, _parents=parents)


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
    _parents: np.ndarray | None = None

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


@documented(SAMPLING, OVER_SAMPLING)
@with_parameters
class SMOTE(SearchingSampler, BaseOverSampler):
    """Add rows at random points between a row and one of its neighbours in the same class.

    As in imbalanced-learn, and unlike the paper, base rows are drawn with replacement and one
    step serves all columns. An integer seed restarts for each class.

    Parameters
    ----------
    {sampling_strategy, random_state, k_neighbors}
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, nn_k_, recall_}

    References
    ----------
    Chawla, Bowyer, Hall and Kegelmeyer (2002). SMOTE: synthetic minority over-sampling technique.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import SMOTE
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = SMOTE(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 714)
    """

    random_state: Seed = None
    k_neighbors: Any = 5

    streams = True
    _reads_only_growing = True
    _meets_sizes = True

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search = self.make_search(data, "k_neighbors")
        self.nn_k_ = search.estimator
        return smote(data, targets, search, self.random_state)

    def held_bytes(self, work: Workload) -> float:
        return work.growth_bytes(list_length(self.k_neighbors))
