"""Which search answers a request, chosen from the shapes and from cheap samples."""

from functools import partial
from typing import Any

from .._engine.points import Points
from .._engine.threads import Workers
from .._kernels.panels import MOST_COLUMNS
from .._kernels.ranking import NeighborLists
from ._approximate import (
    FEWEST_APPROXIMATED,
    InvertedIndex,
    complete,
    large_classes,
    listing_is_faster,
    probing_is_faster,
)
from ._descent import search_by_descent
from ._devices import require_device
from ._direct import search_directly
from ._duplicates import collapse, expand, find_duplicates
from ._index import Request, part_of
from ._projection import choose_space, exact_share, rotation_is_faster
from ._sparse import SparseIndex
from ._tree import TreeIndex

_FORCED = ("brute", "tree")
_EXACT = ("auto", *_FORCED)
# Below this many terms, measuring every pair is done before an index could be set up.
_DIRECT_TERMS = 1 << 23
_FEWEST_TREE_QUERIES = 512  # for a tree to be worth a second pass over the pool
_FEWEST_TREE_ROWS = 1024


class AutoIndex:
    """A pool, and whichever indexes its requests have been worth.

    Threads may share it: each part is stored whole, and one that is built twice is the same.
    """

    def __init__(self, pool: Points, device: str = "cpu") -> None:
        require_device(device)
        self.pool, self.device = pool, device
        self._built: dict[str, Any] = {}
        self._exact_share = 1.0
        self._terms_per_query = len(pool) * (pool.n_columns + 4)

    def search(
        self, request: Request, algorithm: str, recall: float, workers: Workers
    ) -> tuple[NeighborLists, float]:
        """The lists, and their measured recall."""
        pool, built, queries = self.pool, self._built, request.queries
        if pool.is_sparse:
            return self._search_sparse(request, algorithm, workers), 1.0
        is_small = len(queries) * self._terms_per_query < _DIRECT_TERMS
        is_too_wide = pool.n_columns > MOST_COLUMNS and self.device == "cpu"
        if is_too_wide or (is_small and algorithm not in _FORCED):
            return search_directly(pool, request, workers), 1.0

        with workers.thread_pool() as threads:
            if "duplicates" not in built:
                built["duplicates"] = find_duplicates(pool, threads)
            groups = built["duplicates"]
            twins = groups if queries is pool else find_duplicates(queries, threads)
            asked = (twins and collapse(request, twins)) or request
            distinct = groups.distinct if groups else pool
            answer = None
            if algorithm not in _EXACT:
                answer = self._approximate(distinct, asked, algorithm, recall, threads)
            if answer is None:
                answer = self._search_exactly(distinct, algorithm, threads, asked), 1.0
            lists, measured = answer
            if groups:
                lists = expand(lists, asked, pool, groups, threads)
        if twins and asked is not request:
            lists = part_of(lists, twins.of_point)
        return lists, measured

    def farthest(self, request: Request, workers: Workers) -> NeighborLists:
        """Lists of negated distances, so that the farthest rows come first."""
        self._require_dense_for_a_gpu()
        if self.device == "cpu" or len(request.queries) * self._terms_per_query < _DIRECT_TERMS:
            return search_directly(self.pool, request, workers, farthest=True)
        from ._cuda.index import CudaIndex

        return CudaIndex(self.pool).search(request, workers, farthest=True)

    def _require_dense_for_a_gpu(self) -> None:
        if self.device != "cpu" and self.pool.is_sparse:
            raise ValueError(
                f"device={self.device!r} needs dense rows. Use device='cpu' for sparse X."
            )

    def _search_sparse(self, request: Request, algorithm: str, workers: Workers) -> NeighborLists:
        if algorithm not in _EXACT:
            raise ValueError(f"algorithm={algorithm!r} needs dense rows. Use 'auto' for sparse X.")
        self._require_dense_for_a_gpu()
        if "sparse" not in self._built:
            self._built["sparse"] = SparseIndex(self.pool)
        return self._built["sparse"].search(request, workers)

    def _approximate(
        self, pool: Points, request: Request, algorithm: str, recall: float, workers: Workers
    ) -> tuple[NeighborLists, float] | None:
        """None where an exact search is the better way to the recall asked for."""
        classes = large_classes(request)
        if request.within is not None or len(pool) < FEWEST_APPROXIMATED or not classes:
            return None
        exactly = partial(self._search_exactly, pool, "auto", workers)
        if algorithm == "nndescent":
            found = search_by_descent(pool, request, workers)
            return found and complete(found, request, classes, exactly)
        if "inverted" not in self._built:
            self._exact_share = exact_share(pool, request.k, workers)
            if not listing_is_faster(sum(map(len, classes)), len(pool), self._exact_share):
                return None
            self._built["inverted"] = InvertedIndex(pool, workers)
        index, found, approximated = self._built["inverted"], request.vacant_lists(), []
        for positions in classes:
            asked = request if len(positions) == len(found.rows) else request.only(positions)
            probes = index.probes_for(asked, recall, exactly)
            if probing_is_faster(probes / index.n_lists, self._exact_share):
                found.distances[positions], found.rows[positions] = index.probe(
                    asked, workers, probes
                )
                approximated.append(positions)
        return complete(found, request, approximated, exactly) if approximated else None

    def _search_exactly(
        self, pool: Points, algorithm: str, workers: Workers, request: Request
    ) -> NeighborLists:
        built, count, is_free = self._built, len(request.queries), algorithm not in _FORCED
        if self.device == "cuda":
            from ._cuda.index import CudaIndex

            if "cuda" not in built:
                built["cuda"] = CudaIndex(pool)
            return built["cuda"].search(request, workers)
        if is_free:
            is_large = count >= _FEWEST_TREE_QUERIES and len(pool) >= _FEWEST_TREE_ROWS
            algorithm = "tree" if is_large or "tree" in built else "brute"
        if algorithm not in built:
            prune = algorithm == "tree"
            space = choose_space(pool, request, prune and rotation_is_faster(count, pool))
            prune = prune and (not is_free or space.prunes)
            built[algorithm] = TreeIndex(pool, space, prune, workers)
        return built[algorithm].search(request, workers)
