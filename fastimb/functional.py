"""Arrays in, arrays out: the code that the estimators run, without an estimator."""

from typing import Any

import numpy as np

from ._containers import as_rows
from ._containers.labels import as_labels
from ._containers.recipes import move_numbers
from ._docs import CLEANING, OVER_SAMPLING, SAMPLING, documented
from ._engine.draws import Seed
from ._engine.parameters import whole
from ._engine.plan import Recipe
from ._engine.rows import checked_ids
from ._engine.targets import CLEAN, OVER, Targets, class_code, requested_sizes, resolve_targets
from ._engine.threads import Workers, rows_per_task
from ._planning.audit import warn_of_misses
from ._planning.dataset import Dataset, open_dataset
from ._planning.search import Search, open_search
from ._sampler import RULES, SearchingSampler
from .base import Xy
from .neighbors._devices import require_device
from .neighbors._estimator import RECALL, RowIndex, check_settings, checked_numbers
from .over_sampling._adasyn import plan_adasyn
from .over_sampling._smote import plan_smote
from .under_sampling._edited import plan_edited_nearest_neighbours

__all__ = [
    "adasyn",
    "adasyn_ratios",
    "edited_nearest_neighbours",
    "interpolate",
    "kneighbors",
    "smote",
]

_ARRAYS = """
X : array, sparse matrix or data frame
    A row of finite numbers for each sample.
y : array or series
    The class labels.
search : keywords
    Any of `algorithm`, `metric`, `device`, `on_small_class`, `n_jobs` and `verbose`, as the
    estimators take them.
"""


@documented(SAMPLING, _ARRAYS)
def kneighbors(
    X: Any,
    k: int,
    *,
    queries: Any = None,
    algorithm: str = "auto",
    metric: str = "euclidean",
    device: str = "cpu",
    n_jobs: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the k nearest rows of X for each query. A tie in distance goes to the earlier row.

    Parameters
    ----------
    {X}
    k : int
        The number of neighbours.
    queries : array, sparse matrix or data frame, default=None
        The rows to search for. With None they are those of X, and none is its own neighbour.
    {algorithm, metric, device, n_jobs}

    Returns
    -------
    distances, indices : ndarray
        Each has a row for each query, with the nearest first.

    Examples
    --------
    >>> from fastimb.functional import kneighbors
    >>> distances, indices = kneighbors([[0], [1], [5]], 1)
    >>> distances.tolist(), indices.tolist()
    ([[1.0], [1.0], [4.0]], [[1], [0], [1]])
    """
    whole(1).check("k", k)
    _check(algorithm=algorithm, metric=metric, device=device, n_jobs=n_jobs)
    check_settings(algorithm, device)
    require_device(device)
    if queries is not None:
        ours = as_rows(X).names
        theirs = as_rows(queries).names
        if ours is not None and theirs is not None and list(ours) != list(theirs):
            raise ValueError("The queries must have the columns of X, in the same order.")
    workers = Workers(n_jobs)
    index = RowIndex(checked_numbers(X, workers), metric, device, workers)
    queries = None if queries is None else checked_numbers(queries, workers)
    return index.kneighbors(queries, int(k), algorithm, RECALL, workers)[:2]


@documented(SAMPLING)
def interpolate(
    X: Any, base: Any, neighbor: Any, step: Any, *, out: Any = None, n_jobs: int | None = None
) -> np.ndarray:
    """Make the rows `X[base] + step * (X[neighbor] - X[base])`, in parallel chunks.

    They have the type of X. Floats round as SMOTE's do, and integers to the nearest.

    Parameters
    ----------
    X : array
        A dense matrix of finite numbers.
    base, neighbor : array of integers
        For each new row, the positions in X of its two parents.
    step : array of floats
        For each new row, the share of the way from its base to its neighbour.
    out : ndarray, default=None
        Where to write the rows. It has their shape and type, and shares no memory with X.
    {n_jobs}

    Examples
    --------
    >>> from fastimb.functional import interpolate
    >>> interpolate([[0.0, 10.0], [4.0, 30.0]], [0, 1], [1, 0], [0.25, 0.5]).tolist()
    [[1.0, 15.0], [2.0, 20.0]]
    """
    _check(n_jobs=n_jobs)
    X = np.asanyarray(X)
    workers = Workers(n_jobs)
    step = np.asarray(step, np.float64)
    if X.dtype.kind not in "fiu":
        raise ValueError(f"X must be a dense matrix of floats or integers, not of {X.dtype}.")
    as_rows(X).require_numbers(workers)
    X = np.asarray(X)  # only now, since it drops a mask
    base = checked_ids(base, len(X), "base")
    neighbor = checked_ids(neighbor, len(X), "neighbor")
    if not base.shape == neighbor.shape == step.shape or not np.isfinite(step).all():
        raise ValueError("base, neighbor and step must be equally long, and each step finite.")
    shape = (len(base), X.shape[1])
    out = np.empty(shape, X.dtype) if out is None else out
    is_fit = isinstance(out, np.ndarray) and (out.shape, out.dtype) == (shape, X.dtype)
    if not (is_fit and out.flags.writeable) or np.may_share_memory(out, X):
        raise ValueError(f"out must be a writable {X.dtype} array of shape {shape}, apart from X.")

    def fill(span: slice) -> None:
        move_numbers(X, Recipe(base[span], neighbor[span], step[span]), out[span])

    workers.each(fill, len(out), rows_per_task(X[0].nbytes))
    return out


@documented(_ARRAYS)
def adasyn_ratios(X: Any, y: Any, label: Any, k: int = 5, **search: Any) -> np.ndarray:
    """For each row of a class, the share of its k nearest of all rows that are of another class.

    Parameters
    ----------
    {X, y}
    label : label
        The class.
    k : int, default=5
        The number of neighbours.
    {search}

    Examples
    --------
    >>> from fastimb.functional import adasyn_ratios
    >>> adasyn_ratios([[0], [1], [7], [8], [10]], list("aaabb"), "a", k=1).tolist()
    [0.0, 0.0, 1.0]
    """
    found = _search(X, y, k, "k", search)
    code = class_code(label, found.data.classes, "label")
    k = found.usable_k(None)
    return found.count_others({code: k})[code] / k


@documented(SAMPLING, OVER_SAMPLING, _ARRAYS)
def smote(
    X: Any,
    y: Any,
    *,
    sampling_strategy: Any = "auto",
    random_state: Seed = None,
    k_neighbors: Any = 5,
    **search: Any,
) -> Xy:
    """Return the X and y that `fastimb.SMOTE` gives.

    Parameters
    ----------
    {X, y, sampling_strategy, random_state, k_neighbors, search}

    Examples
    --------
    >>> from fastimb.functional import smote
    >>> smote([[0], [4], [7], [8], [9]], list("aabbb"), k_neighbors=1, random_state=0)
    ([[0], [4], [7], [8], [9], [2]], ['a', 'a', 'b', 'b', 'b', 'a'])
    """
    _check(random_state=random_state)
    found = _search(X, y, k_neighbors, "k_neighbors", search)
    targets, _ = _to_add(found.data, sampling_strategy)
    return found.data.make(plan_smote(found.data, targets, found, random_state))


@documented(SAMPLING, OVER_SAMPLING, _ARRAYS)
def adasyn(
    X: Any,
    y: Any,
    *,
    sampling_strategy: Any = "auto",
    random_state: Seed = None,
    n_neighbors: Any = 5,
    exact_counts: bool = False,
    **search: Any,
) -> Xy:
    """Return the X and y that `fastimb.ADASYN` gives.

    Parameters
    ----------
    {X, y, sampling_strategy, random_state}
    n_neighbors : int or estimator, default=5
        The number of neighbours that decide how many new rows start from a row, and among which the
        second parent of each is drawn.
    {exact_counts, search}

    Examples
    --------
    >>> from fastimb.functional import adasyn
    >>> adasyn([[0], [6], [7], [8], [9]], list("aabbb"), n_neighbors=1, random_state=0)[1]
    ['a', 'a', 'b', 'b', 'b', 'a']
    """
    _check(random_state=random_state, exact_counts=exact_counts)
    found = _search(X, y, n_neighbors, "n_neighbors", search)
    targets, sizes = _to_add(found.data, sampling_strategy)
    plan = plan_adasyn(found.data, targets, found, random_state, exact_counts)
    warn_of_misses(plan, found.data, "ADASYN", OVER, sizes)
    return found.data.make(plan)


@documented(CLEANING, _ARRAYS)
def edited_nearest_neighbours(
    X: Any,
    y: Any,
    *,
    sampling_strategy: Any = "auto",
    n_neighbors: Any = 3,
    kind_sel: str = "all",
    **search: Any,
) -> np.ndarray:
    """Return the positions of the rows that `fastimb.EditedNearestNeighbours` keeps, by class.

    Parameters
    ----------
    {X, y, sampling_strategy, n_neighbors, kind_sel, search}

    Examples
    --------
    >>> from fastimb.functional import edited_nearest_neighbours
    >>> edited_nearest_neighbours([[0], [1], [7], [8], [10]], list("aaabb"), n_neighbors=1)
    array([0, 1, 3, 4])
    """
    _check(kind_sel=kind_sel)
    found = _search(X, y, n_neighbors, "n_neighbors", search)
    targets = resolve_targets(sampling_strategy, CLEAN, found.data.classes)
    plan = plan_edited_nearest_neighbours(targets, found, kind_sel)
    warn_of_misses(plan, found.data, "Editing", CLEAN, found.data.classes.counts.tolist())
    return plan.base_rows()


def _check(**keywords: Any) -> None:
    for name, value in keywords.items():
        RULES[name].check(name, value)


def _search(X: Any, y: Any, k: Any, parameter: str, settings: dict[str, Any]) -> Search:
    if unknown := settings.keys() - SearchingSampler.__annotations__:
        raise TypeError(f"There is no keyword {min(unknown)!r}.")
    _check(**settings)
    workers = Workers(settings.pop("n_jobs", None), settings.pop("verbose", False))
    data = open_dataset(X, as_labels(y), workers)
    data.rows.require_numbers(workers)
    return open_search(data, k, parameter, **settings)


def _to_add(data: Dataset, sampling_strategy: Any) -> tuple[Targets, list[int]]:
    """The rows to add, and the sizes that they lead to."""
    targets = resolve_targets(sampling_strategy, OVER, data.classes)
    sizes = requested_sizes(targets, OVER, data.classes)
    data.require_memory(sum(sizes), data.rows.row_bytes + data.labels.row_bytes, "Ask for fewer.")
    return targets, sizes
