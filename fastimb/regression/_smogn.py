from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.utils import check_random_state

from .._containers.recipes import Given
from .._engine.draws import Draws, Positions, Seed
from .._engine.parameters import Rule, number, one_of
from .._engine.plan import Copies
from .._engine.tags import ResamplingTags
from ..exceptions import ParameterError
from ..plans import (
    Classes,
    Dataset,
    Kept,
    Part,
    Plan,
    Recipe,
    Search,
    SearchingSampler,
    with_parameters,
)
from ._bins import Bin, bins_of, sizes_for
from ._relevance import EXTREMES, relevance
from ._target import NumericTarget, Paired


def smogn(
    data: Dataset,
    sizes: dict[int, int],
    search: Search,
    perturbation: float | None,
    generator: RandomState,
) -> Plan:
    """Bring each bin of the target to its size. With no `perturbation`, this is SMOTER."""
    usable = {c: search.usable_k(c) for c, size in sizes.items() if size > data.classes.counts[c]}
    is_kept, parts = np.ones(len(data), bool), list[Part]()
    for code, size in sizes.items():
        members = data.classes.members(code)
        if size <= len(members):
            is_kept[generator.permutation(members)[size:]] = False
        elif not usable[code]:
            parts.append(Copies(members[0], size - 1, code))
        else:
            parts += _grown(Bin(search, code), size, usable[code], perturbation, generator)
    return Plan([Kept(np.flatnonzero(is_kept)), *parts])


def _grown(
    rare: Bin, size: int, k: int, perturbation: float | None, generator: RandomState
) -> list[Part]:
    # 1. Every row seeds equally many, and distinct random rows the rest. Each picks a neighbour.
    members, (times, rest) = rare.members, divmod(size - len(rare), len(rare))
    extra = generator.permutation(len(rare))[:rest]
    seeds = np.repeat(np.arange(len(rare)), times + np.bincount(extra, minlength=len(rare)))
    squares, neighbors = rare.search.among(members).neighbors(members, k)
    cells = seeds * k + generator.randint(k, size=len(seeds))
    if perturbation is None:
        return [_between(rare, members[seeds], neighbors.take(cells), generator)]
    # 2. Move towards one that is nearer than half the seed's median distance to its bin.
    safe = rare.median_distances() / 2
    near = np.sqrt(squares.take(cells)) < safe[seeds]
    between = _between(rare, members[seeds[near]], neighbors.take(cells[near]), generator)
    # 3. Where it is not, add noise.
    shares = np.minimum(safe[seeds[~near]] / rare.extent, perturbation)
    return [between, _jittered(rare, members[seeds[~near]], shares, generator)]


def _between(rare: Bin, bases: np.ndarray, partners: np.ndarray, generator: RandomState) -> Part:
    """The target lies between the parents' as the row does, counting the categories it takes."""
    steps = shares = generator.rand(len(bases))
    if rare.categories:
        apart, unequal = rare.gaps(bases, partners)
        moved, whole = steps * apart + unequal * (steps > 0.5), apart + unequal
        shares = np.divide(moved, whole, out=np.full(len(steps), 0.5), where=whole > 0)
    rows, target = (Given(Recipe(bases, partners, each)) for each in (steps, shares))
    return Paired(rows, target, rare.code)


def _jittered(rare: Bin, bases: np.ndarray, shares: np.ndarray, generator: RandomState) -> Part:
    """The noise of each column, and of the target, is a share of its deviation in the bin."""
    rare.require_room_for_noise(len(bases))
    data = rare.search.data
    normals = data.normals(generator, len(bases), len(rare.deviations))
    noise = generator.standard_normal(len(bases)) * shares * data.classes.target[rare.members].std()
    donors = (
        bases if data.groups or not rare.categories else generator.choice(rare.members, len(bases))
    )
    rows = _Noisy(bases, normals, shares, rare.deviations, rare.categories, donors, rare.code)
    target, y = Recipe(bases, noise=noise[:, None]), data.classes.target
    if data.is_scaled:  # in a table it stays in range, as every column does
        target = Recipe(bases, values=np.clip(y[bases] + noise, y.min(), y.max())[:, None])
    return Paired(rows, Given(target), rare.code)


@dataclass
class _Noisy(Part):
    bases: np.ndarray
    normals: Draws
    shares: np.ndarray
    deviations: np.ndarray
    categories: list[int]
    donors: np.ndarray
    code: int

    def __len__(self) -> int:
        return len(self.bases)

    def parents(self) -> list[np.ndarray]:
        return [self.bases, self.donors]

    def recipe(self, at: Positions) -> Recipe:
        noise = self.normals[at] * self.deviations
        noise *= self.shares[at, None]
        donors = dict.fromkeys(self.categories, self.donors[at])
        return Recipe(self.bases[at], noise=noise, donors=donors)


@with_parameters
class SMOGN(SearchingSampler):
    """Add rows with rare values of a numeric target, and drop rows with common ones.

    The target's range is cut into bins wherever its relevance crosses `threshold`. A large bin is
    drawn from, and a small one grows: towards a neighbour where that is near, and otherwise by
    noise. Kept rows come first, in their order, and y keeps its type.

    For a table with categories or nulls, use it through `fastimb.resample`. Unlike in the paper, a
    new row takes all its categories from one row, so that it holds no new combination: from the
    nearer parent, or with noise from a random row of the bin.

    Parameters
    ----------
    sampling_strategy : {"balance", "extreme"}, default="balance"
        "balance" makes the bins equally large, and "extreme" turns their sizes round, so that the
        smallest becomes the largest. The output has about as many rows as the input.
    {random_state}
    relevance : {"both", "high", "low"} or callable, default="both"
        The side of a box plot whose outliers matter; or a `Relevance`, or any function from values
        of y to numbers from 0 to 1.
    threshold : float, default=0.5
        The least relevance of a rare value.
    kind : {"smogn", "smoter"}, default="smogn"
        "smoter" always moves towards the neighbour, and so keeps sparse rows sparse.
    k_neighbors : int or estimator, default=5
        How many neighbours a partner is drawn from. An estimator counts the row itself too.
    perturbation : float, default=0.01
        The most noise, as a share of each column's standard deviation in the bin.
    on_small_class : {"error", "shrink"}, default="shrink"
        For a bin with too few rows, "shrink" takes fewer neighbours and warns.
    {algorithm, n_jobs, verbose, device, metric}

    Attributes
    ----------
    relevance_ : callable
        The relevance function that was used.
    sampling_strategy_ : dict
        Rows afterwards, by bin: "0.5 to 3.25" names its least and greatest value in the input.
    {recall_}

    References
    ----------
    Torgo, Ribeiro, Pfahringer and Branco (2013). SMOTE for regression.

    Branco, Torgo and Ribeiro (2017). SMOGN: a pre-processing approach for imbalanced regression.

    Examples
    --------
    >>> import numpy as np
    >>> from fastimb.regression import SMOGN
    >>> X = np.random.RandomState(0).normal(size=(1000, 3))
    >>> y = np.exp(X[:, 0])
    >>> X_new, y_new = SMOGN(random_state=0).fit_resample(X, y)
    >>> int((y > 3).sum()), int((y_new > 3).sum()), len(y_new)
    (116, 377, 1000)
    """

    sampling_strategy: Any = "balance"
    random_state: Seed = None
    relevance: Any = "both"
    threshold: float = 0.5
    kind: str = "smogn"
    k_neighbors: Any = 5
    perturbation: float = 0.01
    on_small_class: str = "shrink"

    _sampling_type = "bypass"
    _rules = {
        "sampling_strategy": one_of("balance", "extreme"),
        "relevance": EXTREMES | Rule("a function, such as a Relevance", callable),
        "threshold": number(0, 1),
        "kind": one_of("smogn", "smoter"),
        "perturbation": number(0),
    }

    def make_plan(self, data: Dataset, targets: dict[int, int]) -> Plan:
        search = self.make_search(data, "k_neighbors")
        if self.kind == "smogn" and not search.is_native:
            raise ParameterError(
                f"SMOGN measures each row against its bin, which {self.k_neighbors!r} cannot do. "
                "Give k_neighbors as a number, or pass kind='smoter'."
            )
        perturbation = self.perturbation if self.kind == "smogn" else None
        return smogn(data, targets, search, perturbation, check_random_state(self.random_state))

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = super().__sklearn_tags__()
        tags.sampler_tags.class_labels = False
        return tags

    def _read_target(self, y: Any) -> NumericTarget:
        return NumericTarget(y, self._binned)

    def _binned(self, y: np.ndarray) -> Classes:
        given = self.relevance
        self.relevance_ = given if callable(given) else relevance(y, given)
        return bins_of(y, self.relevance_, self.threshold)

    def _targets(self, data: Dataset) -> dict[int, int]:
        sizes = sizes_for(data.classes.counts, self.sampling_strategy)
        self.sampling_strategy_ = dict(zip(data.classes.labels.tolist(), sizes, strict=True))
        return dict(enumerate(sizes))
