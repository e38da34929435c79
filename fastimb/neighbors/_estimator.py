"""The search as a scikit-learn estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._containers import as_rows
from .._engine.parameters import JOBS, SHARE, check_parameters, one_of, whole
from .._engine.points import Points, number_points
from .._engine.threads import Workers
from ..exceptions import ParameterError
from ._auto import EXACT_ALGORITHMS, AutoIndex
from ._devices import DEVICE, require_device
from ._index import Request, without_own
from ._metrics import METRIC, directions, lengths

RECALL = 0.95

SEARCH_RULES = {
    "algorithm": one_of(*EXACT_ALGORITHMS, "approximate", "nndescent"),
    "n_jobs": JOBS,
    "device": DEVICE,
    "metric": METRIC,
}
_RULES = SEARCH_RULES | {
    "n_neighbors": whole(1),
    "recall": SHARE,
}


def check_settings(algorithm: str, device: str) -> None:
    if device != "cpu" and algorithm not in EXACT_ALGORITHMS:
        raise ParameterError(
            f"device={device!r} searches exactly, so it cannot take algorithm={algorithm!r}. Use "
            "algorithm='auto'."
        )


class RowIndex:
    """A matrix of numbers, ready for queries."""

    def __init__(self, numbers: Any, metric: str, device: str, workers: Workers) -> None:
        self.settings = metric, device
        self._numbers = numbers
        self._index = AutoIndex(self._points(numbers, workers), device)

    def kneighbors(
        self, queries: Any, k: int, algorithm: str, recall: float, workers: Workers
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Distances, row numbers and the recall. With no queries, each row asks without itself."""
        n_rows, width = self._numbers.shape
        own = queries is None
        if k + own > n_rows:
            raise ValueError(
                f"{k} neighbours need {k + own} rows, but there are {n_rows}. Use {n_rows - own} "
                "or fewer."
            )
        if not own and queries.shape[1] != width:
            raise ValueError(f"The queries have {queries.shape[1]} columns, but X has {width}.")
        points = self._index.pool if own else self._points(self._like_rows(queries), workers)
        lists, recall = self._index.search(Request(points, k + own), algorithm, recall, workers)
        lists = without_own(lists, points.members) if own else lists
        return lengths(lists.distances, self.settings[0]), lists.rows, recall

    def _points(self, numbers: Any, workers: Workers) -> Points:
        points = number_points(numbers)
        return directions(points, workers.count) if self.settings[0] == "cosine" else points

    def _like_rows(self, numbers: Any) -> Any:
        if sparse.issparse(self._numbers):
            return sparse.csr_matrix(numbers)
        numbers = numbers.toarray() if sparse.issparse(numbers) else numbers
        # The wider type spares a kernel for each pair of types.
        return numbers.astype(np.result_type(numbers, self._numbers), copy=False)


def checked_numbers(X: Any, workers: Workers) -> Any:
    (rows := as_rows(X)).require_numbers(workers)
    return rows.numbers()


@dataclass(kw_only=True, eq=False, repr=False)
class NearestNeighbors(BaseEstimator):
    """Nearest neighbours, ordered by float64 distance and then by row number.

    Pass one as a sampler's `k_neighbors` or `n_neighbors`, in fastimb or in imbalanced-learn.
    There its `n_neighbors` counts the row itself, so 6 stands for k = 5.

    Parameters
    ----------
    n_neighbors : int, default=5
        The length of each list.
    algorithm : {"auto", "brute", "tree", "approximate", "nndescent"}, default="auto"
        The first three are exact and give the same answer. "approximate" is an inverted file,
        and "nndescent" is pynndescent; both need dense rows.
    recall : float, default=0.95
        The share of true neighbours that "approximate" is to find. It searches exactly where that
        is likely to be as quick.
    n_jobs : int, default=None
        Threads. None is every CPU that the host allows, by OMP_NUM_THREADS or threadpoolctl too.
    device : {"cpu", "cuda"}, default="cpu"
        "cuda" searches on an NVIDIA GPU, with the same answer bit for bit. It needs the extra
        `cuda`, dense rows and an exact `algorithm`, and never falls back on the CPU.
    metric : {"euclidean", "cosine"}, default="euclidean"
        Cosine distance is 1 less the cosine of two rows' angle. A row of zeros is at distance 1
        from every row but its like. The search holds a float64 copy of the rows.

    Attributes
    ----------
    recall_ : float
        Measured against exact search on a sample of the latest queries; 1 for an exact search.
    n_samples_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastimb.neighbors import NearestNeighbors
    >>> NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]]).kneighbors([[4]])
    (array([[1., 3.]]), array([[2, 1]]))
    """

    n_neighbors: int = 5
    algorithm: str = "auto"
    recall: float = RECALL
    n_jobs: int | None = None
    device: str = "cpu"
    metric: str = "euclidean"

    _index = None

    def fit(self, X: Any, y: Any = None) -> "NearestNeighbors":
        """Remember the rows. The index is built by the first query that is worth one."""
        self._check_parameters()
        require_device(self.device)
        self._hold(self._numbers(X, reset=True))
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Distances and row numbers of each query's neighbours, nearest first.

        Without X the fitted rows are the queries, and none is its own neighbour.
        """
        check_is_fitted(self)
        self._check_parameters()
        whole(1).check("n_neighbors", k := self.n_neighbors if n_neighbors is None else n_neighbors)
        workers = Workers(self.n_jobs)
        index = self._index  # another thread may store its own
        if index is None or index.settings != (self.metric, self.device):
            index = self._index = RowIndex(self._fit_X, self.metric, self.device, workers)
        queries = None if X is None else self._numbers(X, reset=False)
        *found, self.recall_ = index.kneighbors(queries, k, self.algorithm, self.recall, workers)
        return tuple(found) if return_distance else found[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """The neighbours as a CSR matrix of ones ("connectivity") or of distances ("distance")."""
        one_of("connectivity", "distance").check("mode", mode)
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return sparse.csr_matrix((values, rows.ravel(), starts), (len(rows), self.n_samples_fit_))

    def __getstate__(self) -> dict[str, Any]:
        # An index is laid out for one processor and one release, and is quick to build again.
        state = super().__getstate__()
        return state | {"_index": None} if "_index" in state else state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        check_parameters(self, _RULES)
        check_settings(self.algorithm, self.device)

    def _hold(self, numbers: Any) -> None:
        self._fit_X = numbers
        self._index = None
        self.n_samples_fit_, self.n_features_in_ = numbers.shape

    def _numbers(self, X: Any, reset: bool) -> Any:
        numbers = checked_numbers(X, Workers(self.n_jobs))
        validate_data(self, X, reset=reset, skip_check_array=True)
        return numbers
