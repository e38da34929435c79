from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import RandomState
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.sparsefuncs import min_max_axis

from .._containers.recipes import Given
from .._engine.draws import Draws, Positions, Seed
from .._engine.limits import require_memory
from .._engine.parameters import Rule, number, one_of
from .._engine.plan import Copies
from .._engine.rows import deviations_of
from .._engine.targets import Targets
from ..exceptions import ParameterError
from ..neighbors._direct import distances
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
from ._relevance import EXTREMES, relevance
from ._target import NumericTarget, bins_of

_MOST_MEASURED = 256  # rows of a bin that a median distance is taken over
_ROWS_PER_TASK = 1024
_SPARSE_CELL_BYTES = 24  # a value and its column, made in blocks and then joined


def smogn(
    data: Dataset,
    sizes: Targets,
    search: Search,
    perturbation: float | None,
    generator: RandomState,
) -> Plan:
    """Bring each bin of the target to its size. With no `perturbation`, this is SMOTER."""
    usable = {c: search.usable_k(c) for c, size in sizes.items() if size > data.classes.counts[c]}
    is_kept = np.ones(len(data), bool)
    parts = list[Part]()
    for code, size in sizes.items():
        members = data.classes.members(code)
        if size <= len(members):
            is_kept[generator.permutation(members)[size:]] = False
        elif not usable[code]:
            parts.append(Copies(members[0], size - 1, code))
        else:
            parts += _grown(_Bin(search, code), size, usable[code], perturbation, generator)
    return Plan([Kept(np.flatnonzero(is_kept)), *parts])


def _grown(
    rare: "_Bin", size: int, k: int, perturbation: float | None, generator: RandomState
) -> list[Part]:
    # 1. Every row seeds equally many, and distinct random rows the rest. Each picks a neighbour.
    members = rare.members
    count = len(members)
    times, rest = divmod(size - count, count)
    extra = generator.permutation(count)[:rest]
    seeds = np.repeat(np.arange(count), times + np.bincount(extra, minlength=count))
    squares, neighbors = rare.search.among(members).neighbors(members, k)
    picks = seeds * k + generator.randint(k, size=len(seeds))
    bases = members[seeds]
    partners = neighbors.take(picks)
    if perturbation is None:
        return [rare.between(bases, partners, generator)]
    # 2. Move towards one that is nearer than half the seed's median distance to its bin.
    safe = rare.median_distances()[seeds] / 2
    near = np.sqrt(squares.take(picks)) < safe
    between = rare.between(bases[near], partners[near], generator)
    # 3. Where it is not, add noise.
    shares = np.minimum(safe[~near] / rare.extent(), perturbation)
    return [between, rare.jittered(bases[~near], shares, generator)]


class _Bin:
    """The rows of a bin that grows, and the two ways to make new ones from them."""

    def __init__(self, search: Search, code: int) -> None:
        self.search = search
        self._code = code
        self._rows = search.data.rows
        self.members = search.data.classes.members(code)
        self._categories = self._rows.declared_categories() or []

    def between(self, bases: np.ndarray, partners: np.ndarray, generator: RandomState) -> Part:
        """Interpolate rows. Each target moves as far as its row does, counting its categories."""
        steps = shares = generator.rand(len(bases))
        if self._categories:
            columns = map(self._rows.category_codes, self._categories)
            unequal = sum(codes[bases] != codes[partners] for codes in columns)
            left, right = self.members.searchsorted([bases, partners])
            apart = sum(
                abs(values[left] - values[right]) / (span or 1)
                for values, span in zip(self._numbers.T, self._ranges, strict=True)
            )
            moved = steps * apart + unequal * (steps > 0.5)
            whole = apart + unequal
            shares = np.divide(moved, whole, out=np.full(len(steps), 0.5), where=whole > 0)
        return Given(
            Recipe(bases, partners, steps), self._code, Given(Recipe(bases, partners, shares))
        )

    def jittered(self, bases: np.ndarray, shares: np.ndarray, generator: RandomState) -> Part:
        """Add noise to rows and their targets, as a share of each column's deviation in the bin."""
        data = self.search.data
        count = len(bases)
        if sparse.issparse(self._numbers):
            advice = "Noise fills a sparse X: pass kind='smoter'."
            require_memory(count, _SPARSE_CELL_BYTES * (self._ranges > 0).sum(), advice)
        deviations = deviations_of(self._numbers, float, shifted=False)
        normals = data.normals(generator, count, len(deviations))
        y = data.classes.target
        noise = generator.standard_normal(count) * shares * y[self.members].std()
        target = Recipe(bases, noise=noise[:, None])
        if data.is_scaled:  # in a table it stays in range, as every column does
            target = Recipe(bases, values=np.clip(y[bases] + noise, y.min(), y.max())[:, None])
        mixes = self._categories and not data.groups
        donors = generator.choice(self.members, count) if mixes else bases
        copied = Recipe(bases, donors=dict.fromkeys(self._categories, donors))
        return _Noisy(
            copied, self._code, Given(target), normals=normals, shares=shares, deviations=deviations
        )

    def extent(self) -> float:
        """A typical column's range. The paper's distances, being range-scaled, are in this unit."""
        ranges = self._ranges[self._ranges > 0]
        return np.sqrt(np.mean(ranges**2)) if len(ranges) and self.search.metric != "cosine" else 1

    def median_distances(self) -> np.ndarray:
        """Each row's median distance to its bin, or to an even sample of a large bin."""
        points = self.search.placed_points(self.members)
        count = len(self.members)
        medians = np.empty(count)
        size = min(count, _MOST_MEASURED)
        sample = points.only(np.arange(size) * count // size)

        def measure(span: slice) -> None:
            squares = np.sort(distances(points.only(span), sample))
            medians[span] = np.sqrt(squares[:, [(size - 1) // 2, size // 2]]).mean(axis=1)

        self.search.data.workers.each(measure, count, _ROWS_PER_TASK)
        return medians

    @cached_property
    def _numbers(self) -> Any:
        columns = [j for j in range(self._rows.shape[1]) if j not in self._categories]
        if not columns:
            return np.zeros((len(self.members), 1))
        return self._rows.numbers(self.members, columns if self._categories else None)

    @cached_property
    def _ranges(self) -> np.ndarray:
        if sparse.issparse(numbers := self._numbers):
            least, most = min_max_axis(numbers, axis=0)
        else:
            least = numbers.min(axis=0)
            most = numbers.max(axis=0)
        return most.astype(float) - least


@dataclass(frozen=True, kw_only=True)
class _Noisy(Given):
    """The noise is as large as the new rows, so it is made only for those that are asked for."""

    normals: Draws
    shares: np.ndarray
    deviations: np.ndarray

    parents = Given.parents  # noise names no other rows

    def recipe(self, at: Positions) -> Recipe:
        noise = self.normals[at] * self.deviations
        noise *= self.shares[at, None]
        return replace(super().recipe(at), noise=noise)

    def base_rows(self, at: Positions) -> np.ndarray:
        return self.whole.base[at]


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
        The number of nearest neighbours among which a new row's second parent is drawn. If you pass
        an estimator, its `n_neighbors` counts the row itself too.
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

    Notes
    -----
    A row gets noise if its neighbour is beyond half of its median distance to its bin. In a bin of
    over 256 rows, that median is taken over 256 evenly spaced ones. Distances are not scaled as in
    the paper, so scale an array's columns first. Noise can pass the target's range, and fills a
    sparse X. A target with no outliers, or with mostly one value, needs a `Relevance`.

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

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        search = self.make_search(data, "k_neighbors")
        if self.kind == "smogn" and not search.is_native:
            raise ParameterError(
                f"SMOGN measures each row against its bin, which {self.k_neighbors!r} cannot do. "
                "Give k_neighbors as a number, or pass kind='smoter'."
            )
        perturbation = self.perturbation if self.kind == "smogn" else None
        return smogn(data, targets, search, perturbation, check_random_state(self.random_state))

    def _read_target(self, y: Any) -> NumericTarget:
        return NumericTarget(y, self._binned)

    def _binned(self, y: np.ndarray) -> Classes:
        given = self.relevance
        self.relevance_ = given if callable(given) else relevance(y, given)
        return bins_of(y, self.relevance_, self.threshold)

    def _targets(self, data: Dataset) -> Targets:
        counts = data.classes.counts
        weights = np.ones(len(counts)) if self.sampling_strategy == "balance" else 1 / counts
        sizes = np.rint(counts.sum() * weights / weights.sum()).clip(1).astype(int).tolist()
        self.sampling_strategy_ = dict(zip(data.classes.labels.tolist(), sizes, strict=True))
        return dict(enumerate(sizes))
