"""The search as methods use it: row ids in, row ids out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from .._engine.groups import Groups
from .._engine.notices import warn
from .._engine.points import Points
from .._engine.rows import Dataset, checked_ids
from .._kernels.ranking import VACANT, NeighborLists
from ..exceptions import ParameterError
from ._blocked import BlockedPool, even_spans
from ._direct import distances, mean_distance
from ._estimator import ALGORITHM, EXACT_ALGORITHMS, NearestNeighbors
from ._foreign import ForeignIndex
from ._grouped import MOST_MEASURED, index_of, with_groups
from ._index import Request
from ._metrics import directions, lengths, square_of
from ._pool import Pool

__all__ = [
    "ALGORITHM",
    "VACANT",
    "NeighborLists",
    "PointsOf",
    "Pool",
    "Search",
    "neighbors_estimator",
]

# The table is either the whole source, with `members` the very ids given, or exactly those rows.
PointsOf = Callable[[np.ndarray], Points]


def neighbors_estimator(
    given: Any, counts_self: bool, algorithm: str, n_jobs: int | None, imposed: dict[str, str]
) -> Any:
    """An estimator keeps its own settings, but for those that the sampler imposes."""
    if isinstance(given, Integral):
        count = int(given) + counts_self
        given = NearestNeighbors(n_neighbors=count, algorithm=algorithm, n_jobs=n_jobs)
    estimator = clone(given)
    for name, value in imposed.items():
        if type(estimator) is not NearestNeighbors:
            raise ParameterError(
                f"{name}={value!r} cannot apply to {given!r}, which does its own search. Give a "
                "number of neighbours, or a fastimb.neighbors.NearestNeighbors."
            )
        setattr(estimator, name, value)
    if isinstance(estimator, NearestNeighbors):
        estimator._check_parameters()
    return estimator


@dataclass(frozen=True)
class Search:
    """The rows of a `Dataset`, searched with one sampler's settings.

    Attributes
    ----------
    k : int
        The number of neighbours, as the user set it.

    Methods
    -------
    among(ids)
        These rows as a `Pool`.
    usable_k(code)
        k, checked against the size of a class, or with None of the whole input. Where that is too
        small, `on_small_class` either raises an error, or warns and lowers it, to 0 for one row.
    batches(ids)
        Runs of these rows whose lists may be held at once. In memory there is only one.

    Examples
    --------
    >>> from fastimb import SMOTE
    >>> class Telling(SMOTE):
    ...     def make_plan(self, data, targets):
    ...         search, rare = self.make_search(data, "k_neighbors"), data.classes.members(1)
    ...         print(search.k, search.among(rare).ids)
    ...         return super().make_plan(data, targets)
    >>> _ = Telling(k_neighbors=1).fit_resample([[0], [1], [2], [3], [4]], list("ababa"))
    1 [1 3]
    """

    data: Dataset
    points: PointsOf
    estimator: Any
    k: int
    parameter: str  # that holds k
    shrinks: bool

    @property
    def is_native(self) -> bool:
        return type(self.estimator) is NearestNeighbors

    @property
    def is_exact(self) -> bool:
        """Only then may a method bound a search, or split one into several."""
        return self.is_native and self.estimator.algorithm in EXACT_ALGORITHMS

    @property
    def metric(self) -> str:
        """Another library's search gives the squares of its own distances, as Euclid's does."""
        return self.estimator.metric if self.is_native else "euclidean"

    def lengths(self, squares: np.ndarray) -> np.ndarray:
        """Distances by the metric, from those in lists."""
        return lengths(squares, self.metric)

    def square_of(self, length: float) -> float:
        return square_of(length, self.metric)

    def among(self, ids: np.ndarray) -> Pool:
        ids, blocking = checked_ids(ids, len(self.data), "ids"), self.data.rows.blocking
        return HeldPool(self, ids) if blocking is None else BlockedPool(self, ids, blocking)

    def usable_k(self, code: int | None, *, own: bool = True) -> int:
        classes, groups = self.data.classes, self.data.groups
        if code is None:
            k, rows = self.k_among("X", len(self.data), own), "rows"
        else:
            k = self.k_among(f"Class {classes.name(code)}", int(classes.counts[code]), own)
            rows = f"rows of class {classes.name(code)}"
        if groups:
            ids = classes.everyone() if code is None else classes.members(code)
            groups.require(ids, k, rows, self.parameter, self.shrinks)
        return k

    def placed(self, points: Any) -> Any:
        """Points, or a handle on them, where the metric puts them."""
        if self.metric != "cosine":
            return points
        return self.data.call(directions, points, self.data.threads)

    def grouped_points(self, ids: np.ndarray) -> Any:
        """`points`, placed, and with their groups if neighbours must share those."""
        points = self.placed(self.points(ids))
        if self.data.groups is None:
            return points
        if not self.is_native:
            raise ParameterError(
                f"{self.estimator!r} does its own search, which knows no groups. Give "
                f"{self.parameter} as a number, or leave within out."
            )
        return self.data.call(with_groups, points, self.data.groups.codes[ids])

    def k_among(self, holder: str, size: int, own: bool = True) -> int:
        """`usable_k` for any rows. If `own`, they look for neighbours among themselves."""
        if self.data.groups and not own:
            raise ParameterError(
                "This sampler measures rows against others that their group may lack, so it takes "
                "no within. The over-samplers, Tomek links and the editing methods do."
            )
        name, k, most = self.parameter, self.k, size - own
        if k <= most:
            return int(k)
        problem = f"{holder} has {size} row{'s' * (size != 1)}, but {name}={k} needs {k + own}"
        if self.shrinks:
            warn(f"{problem}. " + (f"Using {most} instead." if most else "That row is repeated."))
            return most
        lower = f"Set {name} to {most} or less, or pass" if most else "Add rows, or pass"
        raise ValueError(f"{problem}. {lower} on_small_class='shrink'.")

    def batches(self, ids: np.ndarray) -> Iterator[np.ndarray]:
        blocking = self.data.rows.blocking
        if blocking is None or len(runs := self._runs(len(ids))) <= 1:
            yield ids
            return
        yield from (ids[runs[number]] for number in blocking.passes(len(runs)))

    def nearby(self, ids: np.ndarray, pool: Pool | None = None) -> Iterator[np.ndarray]:
        """As `batches`, in any order, so that each batch can lie in one place and meet few cells.

        `pool` saves moving the rows twice, if it is of these very ids.
        """
        return self._by_place(ids, pool) or self.batches(ids)

    def _by_place(self, ids: np.ndarray, pool: Pool | None) -> Iterator[np.ndarray] | None:
        if len(self._runs(len(ids))) <= 1:
            return None
        pool = pool if pool is not None and pool.ids is ids else self.among(ids)
        assert isinstance(pool, BlockedPool)
        return pool.batches_by_place()

    def _runs(self, count: int) -> list[slice]:
        if (blocking := self.data.rows.blocking) is None:
            return [slice(count)]
        return even_spans(count, blocking.query_rows * blocking.runner.slots)

    def in_batches(
        self,
        reduce: Callable[[np.ndarray], Any],
        ids: np.ndarray,
        batches: Iterator[np.ndarray] | None = None,
    ) -> Any:
        """What `reduce` keeps of each batch's lists, end to end: an array or a tuple of them.

        Where there are several batches, int64 results are held in the type of `ids`.
        """
        if len(self._runs(len(ids))) <= 1:
            return reduce(ids)
        kept, join = [], self.data.classes.joined
        for batch in batches or self.batches(ids):
            found = reduce(batch)
            kept.append([join([a], _held_type(a, ids)) for a in _arrays(found)])
        joined = tuple(map(join, zip(*kept, strict=True)))
        return joined if isinstance(found, tuple) else joined[0]

    def by_row(
        self, reduce: Callable[[np.ndarray], Any], ids: np.ndarray, pool: Pool | None = None
    ) -> Any:
        """As `in_batches` of `nearby` rows, for a `reduce` with one result for each row."""
        if (batches := self._by_place(ids, pool)) is None:
            return self.in_batches(reduce, ids)
        zeros, kept = self.data.classes.zeros, list[np.ndarray]()
        for batch in batches:
            arrays, places = _arrays(found := reduce(batch)), ids.searchsorted(batch)
            kept = kept or [zeros((len(ids), *a.shape[1:]), _held_type(a, ids)) for a in arrays]
            for whole, some in zip(kept, arrays, strict=True):
                whole[places] = some
            is_single = not isinstance(found, tuple)
            del found, arrays, places, some
        return kept[0] if is_single else tuple(kept)

    def lists_of_small_classes(self, codes: list[int]) -> dict[int, np.ndarray]:
        """By code, the members' k neighbours in their class, for the classes that gain by sharing
        one search."""
        classes, k = self.data.classes, self.k
        small = [code for code in codes if k < classes.counts[code] <= MOST_MEASURED]
        if len(small) < 2 or not self.is_native or self.data.groups:
            return {}
        as_groups = Groups(classes.codes, [], [], np.zeros(len(classes.counts), bool))
        ids = np.concatenate([classes.members(code) for code in small])
        pool = replace(self, data=replace(self.data, groups=as_groups)).among(ids)
        lists = self.in_batches(lambda rows: pool.neighbors(rows, k).rows, ids)
        return dict(zip(small, np.split(lists, classes.counts[small].cumsum()[:-1]), strict=True))

    def publish_all(self) -> None:
        """Leave the estimator fitted on every row, if they are held."""
        if self.data.rows.blocking is None:
            self.among(np.arange(len(self.data))).publish()

    def pairwise(self, ids: np.ndarray) -> np.ndarray:
        """Squared distances between a few rows that are held."""
        points = self.placed(self.points(ids))
        return distances(points, points)

    def mean_distance(self, ids: np.ndarray) -> float:
        """Between two different rows of these, which are held."""
        return mean_distance(self.points(ids), self.data.workers)


def _arrays(found: Any) -> tuple[np.ndarray, ...]:
    return found if isinstance(found, tuple) else (found,)


def _held_type(array: np.ndarray, ids: np.ndarray) -> np.dtype:
    return ids.dtype if array.dtype == np.int64 else array.dtype


class HeldPool(Pool):
    """A pool whose points are in memory."""

    def __init__(self, search: Search, ids: np.ndarray) -> None:
        self.ids = ids
        self.search = search
        self._points = search.grouped_points(ids)
        self._index = index_of(self._points, search.estimator.device if search.is_native else "cpu")

    def _nearest(
        self, queries: np.ndarray | Points, k: int, within: np.ndarray | None, any_k: bool
    ) -> NeighborLists:
        search = self.search
        by_class = not (search.is_exact or isinstance(queries, Points))
        classes = search.data.classes.codes[queries] if by_class else None
        request = Request(self._points_of(queries), k, within, any_k, classes)
        if not len(request.queries):
            return request.vacant_lists()
        estimator, workers = search.estimator, search.data.workers
        if not search.is_native:
            return self._named(ForeignIndex(self._points, estimator).search(request, workers))
        lists, recall = self._index.search(request, estimator.algorithm, estimator.recall, workers)
        estimator.recall_ = recall
        search.data.recalls.append(recall)
        return self._named(lists)

    def farthest(self, queries: np.ndarray, k: int) -> np.ndarray:
        if not self.search.is_native:
            return self.nearest(queries, len(self.ids)).distances[:, -k:]
        request = Request(self._points_of(queries), k)
        lists = self._index.farthest(request, self.search.data.workers)
        return -lists.distances[:, ::-1]

    def publish(self) -> None:
        search = self.search
        if search.is_native and not self._points.has_categories:
            given = search.points(self.ids) if search.metric == "cosine" else self._points
            search.estimator._hold(given.matrix())

    def _points_of(self, queries: np.ndarray | Points) -> Points:
        if isinstance(queries, Points):
            return self.search.placed(queries)
        if queries is self.ids:
            return self._points
        return self.search.grouped_points(queries) if len(queries) else self._points.only(queries)

    def _named(self, lists: NeighborLists) -> NeighborLists:
        if self._points.members is self.ids:
            return lists
        return NeighborLists(
            lists.distances, np.append(self.ids, VACANT).take(lists.rows, mode="clip")
        )
