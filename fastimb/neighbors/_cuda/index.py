"""A pool on the GPU, or streamed through it in parts if it does not fit."""

from typing import Any

import cupy
import numpy as np

from ..._engine.points import Points
from ..._engine.threads import Workers, spans
from ..._kernels.ranking import NeighborLists
from .._index import Request, part_of
from .grid import choose_grid
from .launch import GROUP, GpuRows, Passes, as_queries, offer_pool, row_bytes, upload

# Of the GPU's free memory. The rest is left to other programs and threads.
_POOL_SHARE, _BATCH_SHARE = 0.5, 0.2
_MOST_PART_ROWS = 1 << 30
_MOST_BATCH_ROWS = 1 << 15
_MOST_GROUPS = 64  # in one round


class CudaIndex:
    """It uses CuPy's current GPU, and gives its memory back when it is deleted."""

    def __init__(self, pool: Points) -> None:
        self._pool = pool
        self._grid = choose_grid(pool)
        self._gpu = cupy.cuda.Device()
        self._memory = cupy.cuda.MemoryPool()
        self._held: tuple[GpuRows, Any] | None = None  # a pool of one part stays on the GPU

    def search(self, request: Request, workers: Workers, farthest: bool = False) -> NeighborLists:
        """With `farthest`, lists hold negated distances. The nearest k serve for `any_k` too."""
        with self._gpu, cupy.cuda.using_allocator(self._memory.malloc):
            try:
                return self._search(request, workers, farthest)
            except cupy.cuda.memory.OutOfMemoryError as error:
                raise MemoryError(
                    f"The GPU has too little free memory for this search: {error} Free some, or "
                    "use device='cpu'."
                ) from None
            finally:
                self._memory.free_all_blocks()

    def _search(self, request: Request, workers: Workers, farthest: bool) -> NeighborLists:
        pool = self._pool
        lists = request.vacant_lists()
        count = len(request.queries)
        free = self._gpu.mem_info[0]
        if limit := self._memory.get_limit():  # CUPY_GPU_MEMORY_LIMIT
            free = min(free, limit - self._memory.used_bytes())
        part_rows = int(np.clip(_POOL_SHARE * free // row_bytes(pool), GROUP, _MOST_PART_ROWS))
        n_parts = 1 if self._held else -(-len(pool) // part_rows)
        n_groups = min(-(-len(pool) // (n_parts * GROUP)), _MOST_GROUPS)
        query_bytes = row_bytes(request.queries) + 16 * request.k + n_groups * (GROUP // 8 + 1)
        batch = max(1, min(int(_BATCH_SHARE * free / query_bytes), count, _MOST_BATCH_ROWS))
        passes = None if farthest else Passes.cleared(batch, n_groups)

        def offer_part(number: int) -> None:
            # Every n-th row, so that the first part already gives each query a fair bound.
            rows, members = self._held or self._sent(slice(number, None, n_parts), workers)
            self._held = (rows, members) if n_parts == 1 else None
            for span in spans(count, batch):
                if request.queries is pool and self._held:
                    queries = as_queries(rows, span, self._grid)
                else:
                    queries = upload(request.queries.only(span), self._grid, workers, as_pool=False)
                found = NeighborLists(*map(_on_gpu, part_of(lists, span)))
                offer_pool(queries, rows, members, found, self._grid, passes)
                for on_gpu, on_host in zip(found, part_of(lists, span), strict=True):
                    cupy.asnumpy(on_gpu, out=on_host)
                del queries, found, on_gpu
                progress.reach(number * count + span.stop, n_parts * count, "done")

        with workers.showing("searching") as progress:
            for number in range(n_parts):
                offer_part(number)
        return lists

    def _sent(self, positions: slice, workers: Workers) -> tuple[GpuRows, Any]:
        part = self._pool.only(positions)
        members = _on_gpu(part.members.astype(np.int64, copy=False))
        return upload(part, self._grid, workers, as_pool=True), members


def _on_gpu(array: np.ndarray) -> Any:
    """`cupy.asarray` would go through pinned memory, which it keeps."""
    out = cupy.empty(array.shape, array.dtype)
    out.set(array)
    return out
