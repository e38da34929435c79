"""Which search answers a request, chosen from the shapes and from cheap samples."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._engine.points import Points
from .._engine.threads import Workers
from .._kernels.panels import MOST_COLUMNS
from .._kernels.ranking import VACANT, NeighborLists, place_lists
from ._approximate import (
    FEWEST_APPROXIMATED,
    InvertedIndex,
    complete,
    list_count,
    sketched,
)
from ._descent import search_by_descent
from ._devices import cuda_index
from ._direct import distances, search_directly
from ._duplicates import collapse, expand, find_duplicates
from ._index import Request, spread_out
from ._projection import choose_space, exact_share
from ._sparse import SparseIndex
from ._tree import TreeIndex

_FORCED = ("brute", "tree")
EXACT_ALGORITHMS = ("auto", *_FORCED)
# Below this many terms, measuring every pair is done before an index could be set up.
_DIRECT_TERMS = 1 << 23
_FEWEST_TREE_QUERIES = 512  # for a tree to be worth a second pass over the pool
_FEWEST_TREE_ROWS = 1024
_SAMPLED_K = 20  # from which a search of a sample is worth the bound that it gives
_PROBES = 16
_FIXED_PAIRS = 3000  # for each row: training, tuning and measuring cost as much as scanning these
_LEAST_GAIN = 9  # of an exact search's cost over that of listing the rows, which may be in vain
_MOST_PROBED_SHARE = 0.125  # of the lists; past it, the exact search is as quick
_TERMS_PER_PASS = 150  # that are measured directly in the time of one row that a filter passed


class AutoIndex:
    """A pool, and whichever indexes its requests have been worth.

    Threads may share it: each part is stored whole, and one that is built twice is the same.
    """

    def __init__(self, pool: Points, device: str = "cpu") -> None:
        if device != "cpu" and pool.is_sparse:
            raise ValueError(f"device={device!r} needs dense rows. Use device='cpu' for sparse X.")
        self.pool = pool
        self.device = device
        self._built: dict[Any, Any] = {}
        self._exact_share = 1.0
        self._terms_per_query = len(pool) * (pool.n_columns + 4)

    def search(
        self, request: Request, algorithm: str, recall: float, workers: Workers
    ) -> tuple[NeighborLists, float]:
        """The lists, and their measured recall."""
        pool = self.pool
        built = self._built
        queries = request.queries
        if pool.is_sparse:
            if algorithm not in EXACT_ALGORITHMS:
                raise ValueError(
                    f"algorithm={algorithm!r} needs dense rows. Use 'auto' for sparse X."
                )
            if "sparse" not in built:
                built["sparse"] = SparseIndex(pool)
            return built["sparse"].search(request, workers), 1.0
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
            if algorithm not in EXACT_ALGORITHMS:
                answer = self._approximate(distinct, asked, algorithm, recall, threads)
            if answer is None:
                answer = self._search_exactly(distinct, algorithm, threads, asked), 1.0
            lists, measured = answer
            if groups:
                lists = expand(lists, asked, pool, groups, threads)
        if twins and asked is not request:
            lists = NeighborLists(*(side.take(twins.of_point, axis=0) for side in lists))
        return lists, measured

    def farthest(self, request: Request, workers: Workers) -> NeighborLists:
        """Lists of negated distances, so that the farthest rows come first."""
        if self.device == "cpu" or len(request.queries) * self._terms_per_query < _DIRECT_TERMS:
            return search_directly(self.pool, request, workers, farthest=True)
        return cuda_index(self.pool).search(request, workers, farthest=True)

    def _approximate(
        self, pool: Points, request: Request, algorithm: str, recall: float, workers: Workers
    ) -> tuple[NeighborLists, float] | None:
        """None where an exact search is the better way to the recall asked for."""
        codes = np.zeros(len(request.queries), bool) if request.classes is None else request.classes
        large = np.flatnonzero(np.bincount(codes) >= FEWEST_APPROXIMATED)
        classes = [np.flatnonzero(codes == code) for code in large]
        if request.within is not None or len(pool) < FEWEST_APPROXIMATED or not classes:
            return None
        exactly = partial(self._search_exactly, pool, "auto", workers)
        if algorithm == "nndescent":
            found = search_by_descent(pool, request, workers)
            return found and complete(found, request, classes, exactly)
        if "inverted" not in self._built:
            self._exact_share = exact_share(pool, request.k, workers)
            listing = 2 * list_count(len(pool)) + _FIXED_PAIRS
            if sum(map(len, classes)) * self._exact_share <= _LEAST_GAIN * listing:
                return None
            self._built["inverted"] = InvertedIndex(pool, workers)
        index = self._built["inverted"]
        found = request.vacant_lists()
        approximated = []
        for positions in classes:
            asked = request if len(positions) == len(found.rows) else request.only(positions)
            probes = index.probes_for(asked, recall, exactly)
            if probes / index.n_lists <= min(_MOST_PROBED_SHARE, self._exact_share / 2):
                place_lists(index.probe(asked, workers, probes), positions, found)
                approximated.append(positions)
        return complete(found, request, approximated, exactly) if approximated else None

    def _search_exactly(
        self, pool: Points, algorithm: str, workers: Workers, request: Request
    ) -> NeighborLists:
        """First within a guessed bound, and then in full for the lists that it leaves short."""
        if self.device == "cuda":
            if "cuda" not in self._built:
                self._built["cuda"] = cuda_index(pool)
            return self._built["cuda"].search(request, workers)
        may_be_loose = pool.has_categories and algorithm not in _FORCED and not request.any_k
        if may_be_loose and _sketch_is_loose(pool, request, workers):
            return search_directly(pool, request, workers)
        index = self._tiled(pool, algorithm, workers, request, close_gaps=True)
        guess = index.space.gap_square
        limit = np.inf if request.within is None else request.within
        if _SAMPLED_K <= request.k < len(pool) // _SAMPLED_K and not index.space.prunes:
            # A long list would otherwise be entered by many rows that later ones push out.
            sample = pool.only(spread_out(len(pool), 3 * len(pool) // (2 * request.k)))
            nearest = AutoIndex(sample).search(Request(request.queries, 4), "auto", 1, workers)[0]
            guess = np.minimum(guess, nearest.distances[:, -1])
        if shared := index.mutual_bound(request, workers):
            guess = np.minimum(guess, shared)  # or an outlier would pass with every row
        elif not np.any(guess < limit):
            return index.search(request, workers)
        within = np.full(len(request.queries), np.minimum(guess, limit))
        found = index.search(replace(request, within=within), workers, None, shared > 0)
        if len(short := np.flatnonzero((found.rows[:, -1] == VACANT) & (within < limit))):
            if index.space.gap_square < np.inf:
                index = self._tiled(pool, algorithm, workers, request.only(short), close_gaps=False)
            place_lists(index.search(request.only(short), workers), short, found)
        return found

    def _tiled(
        self, pool: Points, algorithm: str, workers: Workers, request: Request, close_gaps: bool
    ) -> TreeIndex:
        built = self._built
        count = len(request.queries)
        is_free = algorithm not in _FORCED
        if is_free:
            is_large = count >= _FEWEST_TREE_QUERIES and len(pool) >= _FEWEST_TREE_ROWS
            algorithm = "tree" if is_large or ("tree", close_gaps) in built else "brute"
        if (algorithm, close_gaps) not in built:
            prune = algorithm == "tree"
            space = choose_space(pool, request, count * prune, close_gaps)
            prune = prune and (not is_free or space.prunes)
            built[algorithm, close_gaps] = TreeIndex(pool, space, prune, workers)
        return built[algorithm, close_gaps]


def _sketch_is_loose(pool: Points, request: Request, workers: Workers) -> bool:
    """Whether so many rows would pass the filters, as with many levels, that none is faster."""
    probes = request.only(spread_out(len(request.queries), _PROBES))
    reaches = search_directly(pool, probes, workers).distances[:, -1:]
    sample = sketched(pool.only(spread_out(len(pool), 1024)))
    passing = np.mean(distances(sketched(probes.queries), sample) <= reaches)
    return bool(passing * _TERMS_PER_PASS > pool.table.width + pool.table.codes.shape[1] + 4)
