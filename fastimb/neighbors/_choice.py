"""Which search answers a request, chosen from the shapes and from cheap samples."""

from functools import partial

from .._engine.points import Points
from .._engine.threads import Workers
from .._kernels.panels import MOST_COLUMNS
from .._kernels.ranking import Lists
from ._direct import DirectIndex
from ._duplicates import Groups, collapse, expand, find_groups
from ._frame import choose_layout
from ._index import Index, Request, part_of
from ._sparse import SparseIndex
from ._tree import TreeIndex

# Below this many terms, measuring every pair is done before an index could be set up.
_DIRECT_TERMS = 1 << 23
_FEWEST_TREE_QUERIES = 512  # to repay a second pass over it
_FEWEST_TREE_ROWS = 1024
_MOST_ROTATED_COLUMNS = 1024


class Chooser:
    """A pool, and whichever indexes its requests have been worth."""

    def __init__(self, pool: Points) -> None:
        self.pool = pool
        self._groups: list[Groups | None] = []  # looked for at most once
        self._indexes: dict[str, Index] = {}

    def search(
        self, request: Request, algorithm: str, recall: float, workers: Workers
    ) -> tuple[Lists, float]:
        """The lists, and their measured recall."""
        pool = self.pool
        exact = algorithm in ("auto", "brute", "tree")
        if pool.is_sparse and not exact:
            raise ValueError(f"algorithm={algorithm!r} needs dense rows. Use 'auto' for sparse X.")
        if pool.is_sparse:
            if "sparse" not in self._indexes:
                self._indexes["sparse"] = SparseIndex(pool)
            return self._indexes["sparse"].search(request, workers), 1.0
        small = algorithm not in ("brute", "tree") and _is_small(len(request.queries), pool)
        if small or pool.n_columns > MOST_COLUMNS:
            return DirectIndex(pool).search(request, workers), 1.0

        if not self._groups:
            self._groups.append(find_groups(pool, workers))
        (groups,) = self._groups
        twins = groups if request.queries is pool else find_groups(request.queries, workers)
        asked = (twins and collapse(request, twins)) or request
        distinct = groups.distinct if groups else pool
        search_exactly = partial(self._search_exactly, distinct, algorithm, workers)
        lists, measured = search_exactly(asked), 1.0
        if groups:
            lists = expand(lists, asked, pool, groups, workers)
        if twins and asked is not request:
            lists = part_of(lists, twins.of_point)
        return lists, measured

    def _search_exactly(
        self, pool: Points, algorithm: str, workers: Workers, request: Request
    ) -> Lists:
        count = len(request.queries)
        if algorithm not in ("brute", "tree"):
            algorithm = "tree" if "tree" in self._indexes or _repays_tree(count, pool) else "brute"
        if algorithm not in self._indexes:
            prune = algorithm == "tree"
            layout = choose_layout(pool, rotate=prune and _repays_rotation(count, pool))
            self._indexes[algorithm] = TreeIndex(pool, layout, prune, workers)
        return self._indexes[algorithm].search(request, workers)


def _is_small(n_queries: int, pool: Points) -> bool:
    return n_queries * len(pool) * (pool.n_columns + 4) < _DIRECT_TERMS


def _repays_tree(n_queries: int, pool: Points) -> bool:
    return n_queries >= _FEWEST_TREE_QUERIES and len(pool) >= _FEWEST_TREE_ROWS


def _repays_rotation(n_queries: int, pool: Points) -> bool:
    """Whether finding and applying the axes is cheap beside a scan of every pair."""
    width = pool.n_columns
    rotation = 8 * (len(pool) + n_queries) * width + 400 * width**2
    return 1 < width <= _MOST_ROTATED_COLUMNS and 4 * rotation < n_queries * len(pool)
