"""Which search answers a request, chosen from the shapes and from cheap samples."""

from functools import partial
from typing import TYPE_CHECKING

from .._engine.notices import warn
from .._engine.points import Points
from .._engine.threads import Workers
from .._kernels.panels import MOST_COLUMNS
from .._kernels.ranking import NeighborLists
from . import _descent
from ._axes import choose_space, exact_share, repays_rotation
from ._devices import require_device
from ._direct import DirectIndex
from ._duplicates import Groups, collapse, expand, find_groups
from ._index import Index, Request, part_of
from ._inverted import InvertedIndex, repays_lists, repays_probes
from ._recall import FEWEST_APPROXIMATED, complete, large_classes
from ._sparse import SparseIndex
from ._tree import TreeIndex

if TYPE_CHECKING:
    from ._cuda import CudaIndex

_EXACT = ("auto", "brute", "tree")
# Below this many terms, measuring every pair is done before an index could be set up.
_DIRECT_TERMS = 1 << 23
_FEWEST_TREE_QUERIES = 512  # to repay a second pass over it
_FEWEST_TREE_ROWS = 1024


class AutoIndex:
    """A pool, and whichever indexes its requests have been worth.

    Threads may share it: each part is stored whole, and one that is built twice is the same.
    """

    def __init__(self, pool: Points, device: str = "cpu") -> None:
        require_device(device)
        self.pool, self.device = pool, device
        self._groups: list[Groups | None] = []  # empty until they are looked for
        self._indexes: dict[str, Index] = {}
        self._inverted: InvertedIndex | None = None
        self._exact_share = 1.0

    def search(
        self, request: Request, algorithm: str, recall: float, workers: Workers
    ) -> tuple[NeighborLists, float]:
        """The lists, and their measured recall."""
        pool = self.pool
        if pool.is_sparse and algorithm not in _EXACT:
            raise ValueError(f"algorithm={algorithm!r} needs dense rows. Use 'auto' for sparse X.")
        self._require_dense_for_a_gpu()
        if pool.is_sparse:
            if "sparse" not in self._indexes:
                self._indexes["sparse"] = SparseIndex(pool)
            return self._indexes["sparse"].search(request, workers), 1.0
        small = algorithm not in ("brute", "tree") and _is_small(len(request.queries), pool)
        if small or (pool.n_columns > MOST_COLUMNS and self.device == "cpu"):
            return DirectIndex(pool).search(request, workers), 1.0
        with workers.crew() as crew:
            return self._search_distinct(request, algorithm, recall, crew)

    def _search_distinct(
        self, request: Request, algorithm: str, recall: float, workers: Workers
    ) -> tuple[NeighborLists, float]:
        pool, exact = self.pool, algorithm in _EXACT
        if not self._groups:
            self._groups = [find_groups(pool, workers)]
        (groups,) = self._groups
        twins = groups if request.queries is pool else find_groups(request.queries, workers)
        asked = (twins and collapse(request, twins)) or request
        distinct = groups.distinct if groups else pool
        answer = None if exact else self._approximate(distinct, asked, algorithm, recall, workers)
        lists, measured = answer or (self._search_exactly(distinct, algorithm, workers, asked), 1.0)
        if groups:
            lists = expand(lists, asked, pool, groups, workers)
        if twins and asked is not request:
            lists = part_of(lists, twins.of_point)
        return lists, measured

    def farthest(self, request: Request, workers: Workers) -> NeighborLists:
        """Lists of negated distances, so that the farthest rows come first."""
        self._require_dense_for_a_gpu()
        if self.device == "cpu" or _is_small(len(request.queries), self.pool):
            return DirectIndex(self.pool, farthest=True).search(request, workers)
        return _on_gpu(self.pool).search(request, workers, farthest=True)

    def _require_dense_for_a_gpu(self) -> None:
        if self.device != "cpu" and self.pool.is_sparse:
            raise ValueError(
                f"device={self.device!r} needs dense rows. Use device='cpu' for sparse X."
            )

    def _approximate(
        self, pool: Points, request: Request, algorithm: str, recall: float, workers: Workers
    ) -> tuple[NeighborLists, float] | None:
        """None where an exact search is the better way to the recall asked for."""
        classes = large_classes(request)
        if request.within is not None or len(pool) < FEWEST_APPROXIMATED or not classes:
            return None
        exactly = partial(self._search_exactly, pool, "auto", workers)
        if algorithm == "nndescent":
            if not _descent.is_usable():
                warn("pynndescent cannot run in this forked process, so the search is exact.")
                return None
            found = _descent.search_by_descent(pool, request, workers)
            return complete(found, request, classes, exactly)
        if self._inverted is None:
            self._exact_share = exact_share(pool, request.k)
            if not repays_lists(sum(map(len, classes)), len(pool), self._exact_share):
                return None
            self._inverted = InvertedIndex(pool, workers)
        index, found, approximated = self._inverted, request.vacant_lists(), []
        for positions in classes:
            asked = request if len(positions) == len(found.rows) else request.only(positions)
            probes = index.probes_for(asked, recall, exactly)
            if repays_probes(probes / index.n_lists, self._exact_share):
                found.distances[positions], found.rows[positions] = index.search(
                    asked, workers, probes
                )
                approximated.append(positions)
        return complete(found, request, approximated, exactly) if approximated else None

    def _search_exactly(
        self, pool: Points, algorithm: str, workers: Workers, request: Request
    ) -> NeighborLists:
        if self.device == "cuda":
            if "cuda" not in self._indexes:
                self._indexes["cuda"] = _on_gpu(pool)
            return self._indexes["cuda"].search(request, workers)
        count, is_free = len(request.queries), algorithm not in ("brute", "tree")
        if is_free:
            algorithm = "tree" if "tree" in self._indexes or _repays_tree(count, pool) else "brute"
        if algorithm not in self._indexes:
            prune = algorithm == "tree"
            space = choose_space(pool, request, prune and repays_rotation(count, pool))
            prune = prune and (not is_free or space.prunes)
            self._indexes[algorithm] = TreeIndex(pool, space, prune, workers)
        return self._indexes[algorithm].search(request, workers)


def _on_gpu(pool: Points) -> "CudaIndex":
    from ._cuda import CudaIndex

    return CudaIndex(pool)


def _is_small(n_queries: int, pool: Points) -> bool:
    return n_queries * len(pool) * (pool.n_columns + 4) < _DIRECT_TERMS


def _repays_tree(n_queries: int, pool: Points) -> bool:
    return n_queries >= _FEWEST_TREE_QUERIES and len(pool) >= _FEWEST_TREE_ROWS
