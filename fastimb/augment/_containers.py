"""Collections of images or texts in, and the same kind out. Tensors need no import of PyTorch."""

import sys
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_series

from .._containers.indexing import WholeRows
from .._engine.threads import Workers


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def untensored(value: Any) -> Any:
    """A tensor as an array, which may share its memory; anything else as it is."""
    if not is_tensor(value):
        return value
    is_foreign = value.dtype == sys.modules["torch"].bfloat16  # NumPy has no such type
    return (value.float() if is_foreign else value).numpy(force=True)


def like(array: Any, model: Any) -> Any:
    """The array as a tensor of the model's type and device, if the model is a tensor."""
    if not is_tensor(model):
        return array
    return sys.modules["torch"].from_numpy(np.ascontiguousarray(array)).to(model)


class Items(WholeRows):
    """The rows to augment: an array or tensor whose first axis is the rows, or a list or series."""

    def __init__(self, X: Any) -> None:
        self._series = nw.from_native(X, series_only=True) if is_into_series(X) else None
        self.rows = X if self._series is None else self._series.to_list()
        is_stacked = (isinstance(X, np.ndarray) or is_tensor(X)) and X.ndim > 0
        if not (is_stacked or isinstance(self.rows, list | tuple)):
            raise TypeError(
                f"X must be an array, tensor, list or series of images or texts, not a "
                f"{type(X).__name__}. Of a data frame, pass the one column to augment; make a "
                "sparse matrix dense."
            )
        if np.ma.is_masked(X):
            raise ValueError("X has masked values. Fill them, or drop their rows.")
        if not len(X):
            raise ValueError("X has no rows. It needs at least one of each of two classes.")
        super().__init__(X)
        self._first = untensored(X[:1]) if is_stacked else None

    def plain(self) -> Any:
        return self._X

    def make(self, plan: Any, span: slice, workers: Workers) -> Any:
        """A range of a `Schedule`'s output: some of the originals, and then some new rows."""
        originals = self.rows[span]
        positions = range(max(span.start, len(self)), span.stop)
        new = plan.new_rows(self.rows, positions)
        if self._first is None:
            rows = [*originals, *new]
            return type(originals)(rows) if self._series is None else _as_series(rows, self._series)
        is_text = self._first.dtype.kind in "SU"  # of fixed width, which would cut new text short
        shape = (len(originals) + len(positions), *self._first.shape[1:])
        out = np.empty(shape, object if is_text else self._first.dtype)
        out[: len(originals)] = untensored(originals)
        for position, row in enumerate(new, len(originals)):
            out[position] = row if out.dtype.kind in "OT" and out.ndim == 1 else _fitting(row, out)
        return out.astype(self._first.dtype.kind) if is_text else like(out, self.rows)


def _as_series(rows: list[Any], model: Any) -> Any:
    """A categorical type is dropped, since it would turn new text into nulls."""
    if model.implementation.is_pandas_like():
        native = model.to_native()
        dtype = object if native.dtype == "category" else native.dtype
        return type(native)(rows, name=native.name, dtype=dtype)
    dtype = None if model.dtype in (nw.Categorical, nw.Enum) else model.dtype
    return nw.new_series(model.name, rows, dtype, backend=model.implementation).to_native()


def _fitting(row: Any, out: np.ndarray) -> np.ndarray:
    """Check that storing the row would neither broadcast it nor change what its values mean."""
    made = np.asarray(untensored(row))
    if made.shape != out.shape[1:]:
        raise ValueError(
            f"The augmenter turned a row of shape {out.shape[1:]} into one of shape {made.shape}. "
            "Make it keep the shape, or pass X as a list."
        )
    if out.dtype.kind in "iub":
        fits = made.dtype.kind in "iub" and np.array_equal(made.astype(out.dtype), made)
    else:
        fits = out.dtype.kind in ("O", made.dtype.kind)
    if not fits:
        raise TypeError(
            f"The augmenter returned {made.dtype} values that do not suit X, which holds "
            f"{out.dtype}. Make it keep the type, or convert X first."
        )
    return made
