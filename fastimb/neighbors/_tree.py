"""Exact search of dense rows: a pool packed into tiles, under a kd-tree or for brute force none."""

from collections.abc import Callable

import numpy as np

from .._engine.points import Points
from .._engine.threads import Workers
from .._kernels.first_tile import FOLD
from .._kernels.jit import aligned, frozen
from .._kernels.lanes import GROUP, LANES, WORD_BYTES, Word
from .._kernels.panels import Bytes
from .._kernels.ranking import NeighborLists, place_lists, sort_lists
from .._kernels.scan import BATCH, STRETCH, Bounds, Queries, Scan, Scratch
from .._kernels.screens import RowCodes
from .._kernels.tiles import Tiles, distribute, pack
from .._kernels.transposing import BLOCK
from .._kernels.traversal import Route, search_tiles
from .._kernels.tree import MOST_DEPTH, Tree, descend, split_nodes
from ._index import Request, empty_lists, part_of, spread_out
from ._projection import MOST_TILE_ROWS, FilterSpace, rows_per_projection

_MOST_BOX_AXES = 16
_SAMPLE_PER_TILE = 24
_SAMPLE_PER_TASK = 1 << 15
_COORDINATES_PER_TASK = 1 << 15  # of the queries: narrow ones are quick beside a task's set-up
_MOST_MASKS = (BATCH + GROUP) * STRETCH // LANES
_OPENING_SAVINGS = 2048  # rows' worth of savings that bytes may lose before a query gives them up
_QUICK_TERMS = 1 << 26  # which are done before Ctrl-C would be missed
_PROBES = 128
_WORDS_PER_ENTRY = 30_000  # that a query scans for each entry of its list, to repay sharing lists
_NO_VISITS = np.empty((2, 0), np.int64)

Visits = Callable[[Points], tuple] | None


class TiledIndex:
    """Row i of the pool goes to tile `tile_of[i]`. `boxes` receives a box for each tile.

    A query scans its first tile, and then those that the tree or a list of visits leads it to.
    """

    _tree = Tree(np.empty(0, np.int64), np.empty(0, np.float32), np.empty((0, 2, 0), np.float32))

    def __init__(
        self,
        pool: Points,
        space: FilterSpace,
        tile_of: np.ndarray,
        boxes: np.ndarray,
        workers: Workers,
    ) -> None:
        self._pool = pool
        self._tile_of = tile_of
        self.space = space
        count = len(boxes)
        sizes = np.bincount(tile_of, minlength=count)
        starts = np.append(0, np.cumsum(-(-sizes // LANES)))
        total = starts[-1]
        self._tiles = tiles = Tiles(
            starts=starts,
            sizes=sizes,
            spares=starts * LANES - np.append(0, sizes.cumsum()),
            rows=np.empty(total * LANES, np.int64),
            origins=np.empty((count, space.depth), np.float32),
            panels=aligned((total, space.depth, LANES), np.float32),
            biases=aligned((total, LANES), np.float32),
            steps_per_unit=space.steps_per_unit,
            byte_panels=aligned((total, space.words, LANES), Word),
            byte_biases=aligned((total, LANES), Word),
            byte_errors=np.zeros(count),
            row_codes=space.row_codes(total * LANES),
        )
        distribute(frozen(tile_of), frozen(pool.members), starts[:-1] * LANES, tiles.rows)
        # Spare lanes repeat a row of their own tile, so that they widen no box.
        by_panel = tiles.rows.reshape(-1, LANES)
        last = starts[1:][sizes > 0] - 1
        is_spare = np.arange(LANES) > (sizes[sizes > 0, None] - 1) % LANES
        by_panel[last] = np.where(is_spare, by_panel[last, :1], by_panel[last])

        def pack_span(span: slice) -> None:
            first = starts[span.start]
            stop = starts[span.stop]
            slots = slice(first * LANES, stop * LANES)
            steps, codes, errors = tiles.row_codes
            points = Points(pool.table, tiles.rows[slots], pool.n_columns)
            row_codes = RowCodes(steps, codes[slots], errors[slots])
            space.project(points, space.depth, row_codes, tiles.panels[first:stop])
            pack(tiles, span.start, span.stop, boxes, _bytes(0))

        step = max(1, rows_per_projection(pool, workers) * count // len(pool))
        workers.each(pack_span, count, step, "indexing")

    def _first_tiles(self, points: Points, workers: Workers) -> np.ndarray:
        raise NotImplementedError

    def search(
        self, request: Request, workers: Workers, visits: Visits = None, is_mutual: bool = False
    ) -> NeighborLists:
        """`visits` gives the further tiles of some queries, ascending, and the query of each.

        `is_mutual` needs the pool itself as the queries, a space with bytes, and no `any_k`.
        """
        own = request.queries is self._pool
        first_tiles = self._tile_of if own else self._first_tiles(request.queries, workers)
        order = counting_argsort(first_tiles, len(self._tiles.sizes))
        found = empty_lists(len(order), request.k)
        mates = _bounds(request.only(order), True) if is_mutual else None

        def search_span(span: slice) -> None:
            positions = order[span]
            batch = request.only(positions)
            if mates:
                bounds = Bounds(part_of(mates.lists, span), *(each[span] for each in mates[1:]))
                self._scan(batch, first_tiles[positions], bounds, workers, mates=mates)
            else:
                self._scan(batch, first_tiles[positions], bounds := _bounds(batch), workers, visits)
                sort_lists(bounds.lists)
                place_lists(bounds.lists, positions, found)

        step = workers.step(len(order), _COORDINATES_PER_TASK // (self.space.depth + 4) + 1, BATCH)
        is_slow = len(order) * len(self._pool) * self._pool.n_columns > _QUICK_TERMS
        workers.each(search_span, len(order), step, "searching", slow=is_slow)
        if mates:
            sort_lists(mates.lists)
            place_lists(mates.lists, order, found)
        return found

    def mutual_bound(self, request: Request, workers: Workers) -> float:
        """The squared distance up to which a mutual search is the quicker, or 0.

        It is so if nearly all of some probes scan much of the pool by bytes, and in a long time
        beside that of keeping their lists.
        """
        count = len(self._pool)
        is_long = count * self.space.words >= _WORDS_PER_ENTRY * request.k
        if request.queries is not self._pool or request.any_k or not is_long:
            return 0
        probes = request.only(positions := spread_out(count, _PROBES))
        own = _bounds(probes)
        saved = self._scan(probes, self._tile_of[positions], own, workers)
        is_suited = saved > _OPENING_SAVINGS + count // 3
        return own.lists.distances[is_suited, 0].max() if is_suited.mean() > 0.9 else 0

    def _scan(
        self,
        request: Request,
        first_tiles: np.ndarray,
        own: Bounds,
        workers: Workers,
        visits: Visits = None,
        mates: Bounds | None = None,
    ) -> np.ndarray:
        """Fill the lists, and return how many rows' worth of savings bytes left each query."""
        space = self.space
        points = request.queries
        count = len(first_tiles)
        row_codes = space.row_codes(-(-count // LANES) * LANES)
        saving = (space.depth - space.words * WORD_BYTES // 4) / 16  # four bytes cost one axis
        panels, squares = space.project(points, space.depth, row_codes)
        queries = Queries(
            table=points.table,
            rows=frozen(points.members),
            first_tiles=first_tiles,
            panels=panels,
            coordinates=np.empty((count, space.depth), np.float32),
            box_limits=np.empty(len(squares), np.float32),
            words=np.empty((count, space.words), np.int32),
            byte_shifts=np.empty(count, np.int64),
            byte_errors=np.empty(count),
            byte_savings=np.full(count, int(_OPENING_SAVINGS * saving)),
            row_codes=row_codes,
            pair_saving=saving,
            alarm_cycles=space.false_positive_cycles,
            any_k=request.any_k,
        )
        scratch = Scratch(
            active=np.empty(BATCH + 1, np.int64),
            coarse=np.empty(BATCH, np.int64),
            shifted=np.zeros((GROUP, space.depth), np.float32),
            limits=np.empty(GROUP, np.float32),
            byte_limits=np.empty(count, Word),
            byte_shifts=np.empty(count, Word),
            mate_limits=np.empty(STRETCH, Word),
            masks=np.empty(_MOST_MASKS, np.int64),
            mask_keys=np.empty(_MOST_MASKS, np.int64),
            hit_queries=np.empty(BATCH * STRETCH + 1, np.int64),
            hit_slots=np.empty(BATCH * STRETCH + 1, np.int64),
            block=np.zeros((4, BLOCK), np.int64),
            distances=np.empty(BLOCK),
            squares=np.empty(GROUP),
            scores=aligned((GROUP, STRETCH), np.float32),
            folded=aligned((FOLD,), np.float32),
        )
        scan = Scan(
            self._pool.table, space.projection, self._tiles, queries, own, mates or own, scratch
        )
        tree = self._tree
        if mates:  # a box beyond a query's reach may hold a row that reaches the query
            tree = tree._replace(boxes=tree.boxes[..., :0])
        further = visits(points) if visits else _NO_VISITS
        route = Route(tree, np.empty((MOST_DEPTH, 2), np.int64), *further)
        search_tiles(scan, squares, _bytes(space.words), route, workers.stop)
        return queries.byte_savings / saving


class TreeIndex(TiledIndex):
    """Without `prune` the boxes have no axes, and every query scans every tile."""

    def __init__(self, pool: Points, space: FilterSpace, prune: bool, workers: Workers) -> None:
        self.space = space
        self._box_axes = min(space.depth, _MOST_BOX_AXES) if prune else 0
        # Few axes prune well and scan quickly, so they are worth smaller tiles.
        tile_rows = min(max(24 * space.depth, 160), MOST_TILE_ROWS) if prune else STRETCH
        count = -(-len(pool) // tile_rows)
        sample = np.empty((0, 0))
        if prune:
            sampled = pool.only(spread_out(len(pool), _SAMPLE_PER_TILE * count))
            sample = space.coordinates(sampled, self._box_axes, workers)
        self._tree, levels = grown_tree(sample, count, workers)
        boxes = self._tree.boxes
        tile_of = self._first_tiles(pool, workers) if prune else np.arange(len(pool)) // tile_rows
        super().__init__(pool, space, tile_of, boxes[:count], workers)
        if levels:  # a node's box joins those of its tiles
            nodes = np.concatenate(levels)
            places = count + nodes.sum(axis=1) // 2
            for side, extreme in enumerate([np.minimum, np.maximum]):
                boxes[places, side] = extreme.reduceat(boxes[:, side], nodes.ravel())[::2]

    def _first_tiles(self, points: Points, workers: Workers) -> np.ndarray:
        first_tiles = np.zeros(-(-len(points) // LANES) * LANES, np.int64)

        def descend_span(span: slice) -> None:
            panels, _ = self.space.project(points.only(span), self._box_axes)
            descend(panels, self._tree, np.empty(LANES, np.int64), first_tiles[span.start :])

        if self._box_axes:
            workers.each(descend_span, len(points), rows_per_projection(points, workers))
        return first_tiles[: len(points)]


def grown_tree(sample: np.ndarray, count: int, workers: Workers) -> tuple[Tree, list[np.ndarray]]:
    """A tree whose leaves share these coordinates evenly. No box is filled.

    With it come the (a, b) ranges of the nodes that split, level by level from the root.
    """
    n_rows, n_axes = sample.shape
    boxes = np.empty((2 * count, 2, n_axes), np.float32)
    tree = Tree(np.zeros(count, np.int64), np.full(count, np.inf, np.float32), boxes)
    order = np.arange(n_rows)
    keys = np.empty(n_rows, np.float32)

    def split_span(span: slice) -> None:
        split_nodes(sample, nodes[span], order, keys, np.empty(n_axes, np.float32), tree)

    levels = []
    nodes = np.array([[0, count]])
    while n_axes and len(nodes := nodes[nodes[:, 1] - nodes[:, 0] > 1]):
        workers.each(split_span, len(nodes), max(1, len(nodes) * _SAMPLE_PER_TASK // n_rows))
        levels.append(nodes)
        middles = nodes.sum(axis=1) // 2
        nodes = np.column_stack([nodes[:, 0], middles, middles, nodes[:, 1]]).reshape(-1, 2)
    return tree, levels


def counting_argsort(keys: np.ndarray, n_keys: int) -> np.ndarray:
    """A stable argsort of small integers."""
    sizes = np.bincount(keys, minlength=n_keys)
    order = np.empty(len(keys), np.int64)
    distribute(frozen(keys), frozen(np.arange(len(keys))), np.cumsum(sizes) - sizes, order)
    return order


def _bounds(request: Request, is_mutual: bool = False) -> Bounds:
    slacks, reaches = np.full((2, len(request.queries)), np.inf)
    return Bounds(request.vacant_lists(), np.zeros(len(slacks) * is_mutual, bool), slacks, reaches)


def _bytes(words: int) -> Bytes:
    return Bytes(
        np.empty((words, LANES), Word), np.empty(LANES, np.float32), *np.empty((2, LANES), np.int32)
    )
