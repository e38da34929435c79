"""The questions that methods ask: row ids in, row ids out. The tricks lie behind them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from .._engine.classes import Groups, split_by_code
from .._engine.notices import warn
from .._engine.parameters import having, whole
from .._engine.points import Points
from .._engine.rows import checked_ids
from .._engine.targets import Targets
from .._engine.threads import Workers
from ..exceptions import ParameterError
from ..neighbors._devices import require_device
from ..neighbors._estimator import EXACT_ALGORITHMS, RECALL, NearestNeighbors, check_settings
from ..neighbors._grouped import MOST_MEASURED, with_groups
from ..neighbors._metrics import directions
from .editing import Editor
from .pool import Pool, others_among_nearest, partners

if TYPE_CHECKING:
    from .dataset import Dataset
    from .growth import Growth

NEIGHBORS = whole(1) | having("fit", "kneighbors")

_WORTH_A_THREAD = 1 << 16  # new rows, whose draws are then made beside the search
_FEWEST_BOUNDED = 4096  # rows of one class among several, to repay its own index of the others


@dataclass(frozen=True)
class ClassNeighbors:
    """A class that grows, and its rows' neighbours within it.

    Attributes
    ----------
    code : int
        The class.
    rows : ndarray
        The ids of its rows.
    k : int
        How many neighbours each has.
    n_new : int
        The rows to add.
    n_other : ndarray or None
        For each row, how many of its k nearest of all rows are of another class.
    neighbors : ndarray
        For each row, the ids of its k nearest in the class. Make your draws before you read this,
        since a long search goes on meanwhile.

    Examples
    --------
    >>> from fastimb import SMOTE
    >>> from fastimb.plans import Growth, dataset
    >>> data = dataset([[0], [1], [2], [3], [4]], list("ababa"))
    >>> search = SMOTE().make_search(data)
    >>> for c in search.class_neighbors(Growth(data, {1: 10}, search), count_others=True):
    ...     print(c.rows, c.neighbors.tolist(), c.n_other)
    [1 3] [[3], [1]] [1 1]
    """

    code: int
    rows: np.ndarray
    k: int
    n_new: int
    n_other: Any
    _found: np.ndarray | Callable[[], np.ndarray] = field(repr=False)

    @property
    def neighbors(self) -> np.ndarray:
        return self._found() if callable(self._found) else self._found


@dataclass(frozen=True)
class Search:
    """The rows of a `Dataset`, searched with one sampler's settings.

    The last three methods answer whole questions, in bounded memory wherever the rows are.

    Attributes
    ----------
    k : int
        The number of neighbours, as the user set it.
    estimator : estimator
        The search as an estimator, for an attribute such as `nn_`.

    Methods
    -------
    among(ids)
        These rows as a `Pool`.
    usable_k(code)
        k, checked against the size of a class, or with None of the whole input. Where that is too
        small, `on_small_class` either raises an error, or warns and lowers it, to 0 for one row.
    batches(ids)
        Runs of these rows whose lists may be held at once. In memory there is only one.
    class_neighbors(growth, count_others)
        The `ClassNeighbors` of each class of a `Growth`. `count_others` asks for their `n_other`.
    count_others(ks)
        Given a k for each of some class codes, by code how many of each row's k nearest are of
        another class.
    agreeing_rows(targets, unanimous)
        By class code, the ids of the rows whose k neighbours vote for their class: all of them, or
        else most. A class that is not among the `targets` keeps every row.

    Examples
    --------
    >>> from fastimb import SMOTE
    >>> from fastimb.plans import dataset
    >>> data = dataset([[0], [1], [7], [8], [10]], list("aaabb"))
    >>> search = SMOTE(k_neighbors=1).make_search(data, "k_neighbors")
    >>> search.k, search.count_others({0: 1})
    (1, {0: array([0, 0, 1])})
    """

    data: "Dataset"
    # Its table is either the whole source, with `members` the ids given, or exactly those rows.
    points: Callable[[np.ndarray], Any]
    k: int
    parameter: str  # that holds k
    shrinks: bool
    algorithm: str
    device: str
    metric: str  # another library's search gives the squares of its distances, as Euclid's does
    recall: float = RECALL
    estimator: Any = None
    is_native: bool = True  # or else the estimator does the searching
    report: Callable[[float], object] = float  # is told the recall of each approximate search

    @property
    def is_exact(self) -> bool:
        """Only then may a search be bounded, or split into several."""
        return self.is_native and self.algorithm in EXACT_ALGORITHMS

    def among(self, ids: np.ndarray) -> Pool:
        return Pool(self, checked_ids(ids, len(self.data), "ids"))

    def usable_k(self, code: int | None, *, own: bool = True) -> int:
        classes = self.data.classes
        groups = self.data.groups
        size = len(self.data) if code is None else int(classes.counts[code])
        if self.k < size and not groups:
            return self.k
        if code is None:
            k = self.k_among("X", size, own)
            rows = "rows"
        else:
            k = self.k_among(f"Class {classes.name(code)}", size, own)
            rows = f"rows of class {classes.name(code)}"
        if groups:
            ids = classes.everyone() if code is None else classes.members(code)
            groups.require(ids, k, rows, self.parameter, self.shrinks)
        return k

    def k_among(self, holder: str, size: int, own: bool = True) -> int:
        """`usable_k` for any rows. If `own`, they look for neighbours among themselves."""
        if self.data.groups and not own:
            raise ParameterError(
                "This sampler measures rows against others that their group may lack, so it takes "
                "no within. The over-samplers, Tomek links and the editing methods do."
            )
        name = self.parameter
        k = self.k
        most = size - own
        if k <= most:
            return k
        problem = f"{holder} has {size} row{'s' * (size != 1)}, but {name}={k} needs {k + own}"
        if self.shrinks:
            warn(f"{problem}. " + (f"Using {most} instead." if most else "That row is repeated."))
            return most
        lower = f"Set {name} to {most} or less, or pass" if most else "Add rows, or pass"
        raise ValueError(f"{problem}. {lower} on_small_class='shrink'.")

    def class_neighbors(
        self, growth: "Growth", count_others: bool = False
    ) -> Iterator[ClassNeighbors]:
        classes = self.data.classes
        ks = growth.ks
        n_other = {}
        bounded = set()
        known = self._neighbors_of_small_classes(ks) if len(ks) > 2 else {}
        if count_others:
            if self.is_exact and not self.data.groups:
                fewest = _FEWEST_BOUNDED * (len(ks) > 1)
                bounded = {code for code in ks if classes.counts[code] >= fewest}
            n_other = self.count_others({code: ks[code] for code in ks.keys() - bounded})
        for code, rows, k, n_new in growth:
            if code in bounded:
                others = self.among(classes.outsiders(code))
                known[code], n_other[code] = partners(self.among(rows), k, rows, others)
                del others
            answer = partial(ClassNeighbors, code, rows, k, n_new, n_other.get(code))
            if code in known:
                yield answer(known[code])
            elif n_new > _WORTH_A_THREAD and self.can_run_beside:
                with self.data.workers.beside(partial(self._partners_on, rows, k)) as found:
                    yield answer(found)
            else:
                yield answer(partners(self.among(rows), k, rows))

    def count_others(self, ks: dict[int, int]) -> dict[int, np.ndarray]:
        if not ks:
            return {}
        classes = self.data.classes
        counts = {}
        k_of = np.array([ks.get(code, 0) for code in range(len(classes.labels))])
        ask = partial(others_among_nearest, self.among(classes.everyone()), k_of)
        # Only an exact answer is the same whichever rows ask with it, and for whatever k.
        for codes in [list(ks)] if self.is_exact else [[code] for code in ks]:
            rows = classes.members_of(codes)
            counts.update(split_by_code(classes.codes[rows], self.by_row(ask, rows), codes))
        return counts

    def agreeing_rows(self, targets: Targets, unanimous: bool) -> dict[int, np.ndarray]:
        editor = Editor(self, unanimous, k := self.usable_k(None), again=False)
        editor.edit(targets, k)
        self.among(self.data.classes.everyone()).fit_estimator()
        return editor.rows

    # A stored table's search writes these three anew.

    def batches(self, ids: np.ndarray, pool: Pool | None = None) -> Iterator[np.ndarray]:
        """With a `pool`, they may come in any order that keeps each batch in one place."""
        yield ids

    def by_row(self, ask: Callable[[np.ndarray], Any], ids: np.ndarray, pool: Any = None) -> Any:
        """What `ask` gives for ascending ids: an array by row, or a tuple of such arrays."""
        return ask(ids)

    @property
    def can_run_beside(self) -> bool:
        """On another thread, where Ctrl-C must still stop it. A thread has its own current GPU."""
        return self.is_exact and self.device == "cpu" and self.data.workers.count > 1

    def placed_points(self, ids: np.ndarray) -> Any:
        points = self.points(ids)
        groups = self.data.groups.codes[ids] if self.data.groups else None
        if self.metric != "cosine" and groups is None:
            return points
        return self._placed(points, groups)

    def _placed(self, points: Any, groups: np.ndarray | None) -> Any:
        return placed(points, self.metric, groups, self.data.workers.count)

    def _partners_on(self, rows: np.ndarray, k: int, workers: Workers) -> np.ndarray:
        search = replace(self, data=replace(self.data, workers=workers))
        return partners(search.among(rows), k, rows)

    def _neighbors_of_small_classes(self, ks: dict[int, int]) -> dict[int, np.ndarray]:
        """Classes that are too small for an index each share one search, as groups do."""
        classes = self.data.classes
        k = self.k
        # The last is left out, since the estimator is to be fitted on it.
        small = [code for code in list(ks)[:-1] if k < classes.counts[code] <= MOST_MEASURED]
        if len(small) < 2 or not self.is_native or self.data.groups:
            return {}
        groups = Groups(classes.codes, [], [], np.zeros(len(classes.counts), bool))
        search = replace(self, data=replace(self.data, groups=groups), estimator=None)
        rows = classes.members_of(small)
        rows = rows[np.argsort(classes.codes[rows], kind="stable")]  # each class is read together
        pool = search.among(rows)
        found = classes.zeros((len(rows), k), rows.dtype)
        start = 0
        for some in search.batches(rows):
            found[start : start + len(some)] = partners(pool, k, some)
            start += len(some)
        return split_by_code(classes.codes[rows], found, small)


def open_search(
    data: "Dataset",
    given: Any,
    parameter: str,
    counts_self: bool = True,
    on_small_class: str = "error",
    algorithm: str = "auto",
    device: str = "cpu",
    metric: str = "euclidean",
) -> Search:
    """For a number of neighbours, or for an estimator."""
    NEIGHBORS.check(parameter, given)
    k = given
    estimator = None
    recall = RECALL
    is_native = True
    if not isinstance(given, Integral):
        estimator = clone(given)
        is_native = type(given) is NearestNeighbors
        imposed = imposed_settings(device, metric)
        if is_native:
            estimator.set_params(**imposed)._check_parameters()
            algorithm = estimator.algorithm
            recall = estimator.recall
            device = estimator.device
            metric = estimator.metric
        elif imposed or data.groups:
            setting = "{}={!r}".format(*imposed.popitem()) if imposed else "within"
            raise ParameterError(
                f"{setting} cannot apply to {given!r}, which does its own search. Give "
                f"{parameter} as a number, or as a fastimb.neighbors.NearestNeighbors."
            )
        if (k := estimator.n_neighbors - counts_self) < 1:
            raise ValueError(
                f"{given!r} counts the row itself, so it needs n_neighbors of 2 or more."
            )
    if device != "cpu":
        check_settings(algorithm, device)
        if data.is_in_memory:  # otherwise the GPU may be a worker's
            require_device(device)
    settings = on_small_class == "shrink", algorithm, device, metric, recall, estimator, is_native
    return data.search_type(data, data.rows.points, int(k), parameter, *settings)


def imposed_settings(device: str, metric: str) -> dict[str, str]:
    """Those that hold even for an estimator or a step that was given with settings of its own."""
    imposed = {} if device == "cpu" else {"device": device}
    return imposed if metric == "euclidean" else imposed | {"metric": metric}


def placed(points: Points, metric: str, groups: np.ndarray | None, threads: int) -> Points:
    """Where the metric puts them, and with their groups if neighbours must share those."""
    points = directions(points, threads) if metric == "cosine" else points
    return points if groups is None else with_groups(points, groups)
