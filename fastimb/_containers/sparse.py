"""SciPy sparse matrices. Only small blocks of rows, on the columns they use, are ever dense."""

from functools import partial
from typing import Any

import numpy as np

from .._engine.plan import Piece, Plan, Recipe
from .._engine.rows import Columns, Rows
from .._engine.threads import Workers, rows_per_task, spans
from .arrays import find_unusable, refuse_type, refuse_value
from .recipes import float_for, move_numbers, side_by_side

_BLOCKS_PER_THREAD = 2


class SparseRows(Rows):
    def __init__(self, matrix: Any) -> None:
        if matrix.ndim != 2:
            raise ValueError(
                f"X has shape {matrix.shape}, but must be a table of rows and columns."
            )
        self._format = "csc" if matrix.format == "csc" else "csr"
        self._matrix = matrix.tocsr()
        if not self._matrix.has_canonical_format:
            self._matrix = self._matrix.copy()
            self._matrix.sum_duplicates()
        self.shape = matrix.shape
        self.row_bytes = 4 + (matrix.dtype.itemsize + 4) * matrix.nnz // max(len(self), 1)

    def require_numbers(self, workers: Workers, columns: Columns = None) -> None:
        matrix = self._matrix
        if matrix.dtype.kind not in "fiub":
            refuse_type(self.describe(0), f"{matrix.dtype} values")
        if found := find_unusable(matrix.data[:, None], workers):
            row = int(np.searchsorted(matrix.indptr, found[0], side="right")) - 1
            refuse_value(self.describe(matrix.indices[found[0]]), row, matrix.data[found[0]])

    def numbers(self, ids: np.ndarray | None = None, columns: Columns = None) -> Any:
        block = self._matrix if ids is None else self._matrix[ids]
        if columns is not None:
            block = block[:, columns]
        return block.astype(float_for(block.dtype), copy=False)

    def column(self, column: int) -> np.ndarray:
        return self._matrix[:, [column]].toarray()[:, 0]

    def after(self, plan: Plan, workers: Workers) -> Rows:
        return SparseRows(SparseRows.make(self, plan, slice(0, len(plan)), workers))

    def make(self, plan: Plan, span: slice, workers: Workers) -> Any:
        """Blocks are made a few at a time, and moved into room that is resident once written."""
        pieces = list(plan.pieces(span, rows_per_task(4 * self.row_bytes)))
        shape = (span.stop - span.start, self.shape[1])
        room = sum(self._most_cells(part.recipe(at)) for part, at, _ in pieces)
        index = np.int32 if max(room, *shape) < 2**31 else np.int64
        values = np.empty(room, self._matrix.dtype)
        columns = np.empty(room, index)
        starts: np.ndarray = np.zeros(shape[0] + 1, index)
        blocks: dict[int, Any] = {}

        def make_block(wave: list[Piece], at: slice) -> None:
            part, positions, _ = wave[at.start]
            blocks[at.start] = self._block(part.recipe(positions))

        def move_block(wave: list[Piece], at: slice) -> None:
            block = blocks.pop(at.start)
            start = starts[wave[at.start][2].start]
            cells = slice(start, start + block.nnz)
            values[cells] = block.data
            columns[cells] = block.indices

        with workers.thread_pool() as pooled, workers.showing("writing") as progress:
            for run in spans(len(pieces), _BLOCKS_PER_THREAD * workers.count):
                wave = pieces[run]
                pooled.each(partial(make_block, wave), len(wave), 1)
                for number, (_, _, to) in enumerate(wave):
                    starts[to.start : to.stop + 1] = starts[to.start] + blocks[number].indptr
                pooled.each(partial(move_block, wave), len(wave), 1)
                progress.reach(run.stop, len(pieces), "done")
        for held in (values, columns):
            held.resize(starts[-1], refcheck=False)
        return type(self._matrix)((values, columns, starts), shape).asformat(self._format)

    def plain(self) -> Any:
        return self._matrix.asformat(self._format)

    def _most_cells(self, recipe: Recipe) -> int:
        starts = self._matrix.indptr
        if recipe.moves and recipe.partner is None:
            return len(recipe.base) * self.shape[1]
        parents = side_by_side(recipe)[0]
        held = int((starts[parents + 1] - starts[parents]).sum(dtype=np.int64))
        return held + len(recipe.base) * len(recipe.donors or ())

    def _block(self, recipe: Recipe) -> Any:
        base = self._matrix[recipe.base]
        if recipe.moves and base.dtype.kind == "b":
            refuse_type(self.describe(0), "booleans, which have no values in between,")
        if recipe.partner is not None:
            base = self._interpolated(base, self._matrix[recipe.partner], recipe)
        elif recipe.moves:  # noise and centroids fill every column anyway
            dense = base.toarray()
            move_numbers(dense.copy(), side_by_side(recipe)[1], dense)
            base = type(base)(dense)
        return self._with_donors(base, recipe.donors) if recipe.donors else base

    @staticmethod
    def _interpolated(base: Any, partner: Any, recipe: Recipe) -> Any:
        """Each cell that either parent stores is interpolated as a row of one column."""
        base.eliminate_zeros()
        partner.eliminate_zeros()
        values = np.concatenate([np.zeros(1, base.dtype), base.data, partner.data])
        # Adding the parents' places in `values`, kept in different bits, pairs their cells.
        base.data = np.arange(1, 1 + base.nnz)
        partner.data = np.arange(1 + base.nnz, len(values)) << 32
        made = base + partner
        assert recipe.step is not None
        counts = np.diff(made.indptr)
        damping = None if recipe.damping is None else recipe.damping.repeat(counts)
        cells = Recipe(made.data & 0xFFFFFFFF, made.data >> 32, recipe.step.repeat(counts), damping)
        made.data = np.empty(made.nnz, values.dtype)
        move_numbers(values[:, None], cells, made.data[:, None])
        return made

    def _with_donors(self, block: Any, donors: dict[int, np.ndarray]) -> Any:
        """Clear the columns that have donors, and add the donors' cells."""
        block.data[np.isin(block.indices, list(donors))] = 0
        ids = np.concatenate(list(donors.values()))
        places, rows = np.divmod(np.arange(len(ids)), block.shape[0])
        columns = np.take(list(donors), places)
        values = np.ravel(self._matrix[ids, columns])
        return block + type(block)((values, (rows, columns)), block.shape)
