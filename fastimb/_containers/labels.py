"""y in, as one label per row, and out again in the form that it came in."""

from typing import Any

import numpy as np
from scipy import sparse

from .._engine.classes import Classes
from .._engine.plan import Plan
from .._engine.threads import Workers, rows_per_task
from .arrays import take_rows


class Labels:
    """A vector, list, single column or one-hot matrix of labels."""

    def __init__(self, y: Any) -> None:
        if y is None:
            raise ValueError("Resampling requires y to be passed, but the target y is None.")
        self._is_list = isinstance(y, list)
        given = y.toarray() if sparse.issparse(y) else np.asarray(y)
        if self._is_list and given.dtype.kind in "SU":
            given = np.array(y, object)  # so that NaN or 1 among strings is not taken for one
        if given.ndim == 2 and given.shape[1] == 1:
            given = given[:, 0]
        self._given = given
        self.values = given if given.ndim == 1 else _decode_one_hot(given)
        self.row_bytes = given[:1].nbytes

    @property
    def is_one_hot(self) -> bool:
        return self._given.ndim == 2

    def make(self, plan: Plan, span: slice, classes: Classes, workers: Workers) -> Any:
        """The labels of a range of the plan's output."""
        out = np.empty((span.stop - span.start, *self._given.shape[1:]), self._given.dtype)

        def fill(block: slice) -> None:
            for piece in plan.pieces(slice(span.start + block.start, span.start + block.stop)):
                to, code = out[block][piece.to], piece.part.code
                if run := piece.part.run(piece.at):
                    to[...] = self._given[run]
                elif code is None or self.is_one_hot:
                    take_rows(self._given, piece.recipe().base, to)
                else:
                    to[...] = classes.labels[code : code + 1]

        workers.each(fill, len(out), rows_per_task(self.row_bytes))
        return out.tolist() if self._is_list else out

    def restore(self, values: np.ndarray) -> Any:
        """Labels that a user's own sampler returned, in the form of the input."""
        if self.is_one_hot:
            values = np.eye(self._given.shape[1], dtype=self._given.dtype)[values]
        return values.tolist() if self._is_list else values


def as_labels(y: Any) -> Labels:
    return Labels(y)


def _decode_one_hot(y: np.ndarray) -> np.ndarray:
    if y.ndim != 2 or not ((y == 0) | (y == 1)).all() or ((y == 1).sum(axis=1) != 1).any():
        raise ValueError(
            f"y has shape {y.shape} and is not one-hot. Give exactly one label per row: "
            "multilabel and multi-output targets cannot be resampled."
        )
    return y.argmax(axis=1)
