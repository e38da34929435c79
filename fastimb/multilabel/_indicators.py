"""A matrix of labels in, and out again in the container that it came in."""

from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from .._containers.frames import as_frame
from .._containers.frames.column import Column, Kind
from .._containers.frames.rows import frame_rows
from .._containers.labels import Labels
from .._engine.classes import Classes
from .._engine.plan import Plan
from .._engine.tags import ResamplingTags
from .._engine.threads import Workers
from ..plans import Dataset, PlannedSampler


class Indicators(Labels):
    """`matrix` is boolean CSR, with a row for each row and a column for each of `names`."""

    def __init__(self, y: Any) -> None:
        if y is None:
            raise ValueError("Resampling requires y to be passed, but the target y is None.")
        if isinstance(y, Column):
            raise ValueError(
                "The target is one column, but this sampler needs one for each label. Give those "
                "columns as y to TableSampler(sampler).fit_resample."
            )
        self._y, self._frame = y, as_frame(y)
        cells = self._cells()
        if cells.ndim != 2 or cells.shape[1] < 2:
            _refuse(f"has shape {cells.shape}")
        self.names = list(range(cells.shape[1])) if self._frame is None else self._frame.names
        self.matrix, self._dtype = _as_booleans(cells), cells.dtype
        if not self.matrix.nnz:
            raise ValueError("No row of y has a label: it holds only zeros.")
        self.row_bytes = 8 if sparse.issparse(cells) else cells[0].nbytes

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def encode(self, workers: Workers) -> Classes:
        codes = np.zeros(len(self), np.uint8)
        return Classes(np.zeros(1), codes, np.array([len(self)]), target=self)

    def make(self, plan: Plan, span: slice, classes: Classes, workers: Workers) -> Any:
        blocks = [self.matrix[:0]]
        for part, at, _ in plan.pieces(span):
            own = getattr(part, "labels", None)
            blocks.append(own(at) if own else self.matrix[part.run(at) or part.base_rows(at)])
        made = sparse.vstack(blocks, "csr", self._dtype)
        if sparse.issparse(self._y):
            return type(self._y)(made)
        if self._frame is None:
            return made.toarray().tolist() if isinstance(self._y, list) else made.toarray()
        return frame_rows(self._frame).restore(made)

    def _cells(self) -> Any:
        if self._frame is None:
            try:
                return self._y if sparse.issparse(self._y) else np.asarray(self._y)
            except ValueError:
                _refuse("has rows of different lengths")
        for name, column in zip(self._frame.names, self._frame.columns, strict=True):
            if column.kind not in (Kind.NUMBER, Kind.FLAG):
                _refuse(f"holds {column.kind.value} in column {name!r}")
            if column.cells.missing() is not None:
                _refuse(f"holds a null in column {name!r}")
        return frame_rows(self._frame).plain()


def _as_booleans(cells: Any) -> sparse.csr_array:
    if cells.dtype.kind not in "biuf":
        _refuse(f"holds {cells.dtype} values")
    if sparse.issparse(cells):
        matrix = sparse.csr_array(cells, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    else:  # several times sooner than SciPy's conversion
        rows, columns = np.divmod(np.flatnonzero(cells != 0), cells.shape[1])
        starts = np.r_[0, np.bincount(rows, minlength=len(cells)).cumsum()]
        matrix = sparse.csr_array((cells[rows, columns], columns, starts), cells.shape)
    if len(odd := matrix.data[matrix.data != 1]):
        _refuse(f"holds {odd[0]}")
    return matrix.astype(bool)


def _refuse(fault: str) -> NoReturn:
    raise ValueError(
        f"y {fault}, but must be a matrix of 0 and 1 with a column for each of several labels. "
        "scikit-learn's MultiLabelBinarizer makes one from lists of labels. Where each row has one "
        "label, use a sampler from fastimb.over_sampling."
    ) from None


class MultiLabelSampler(PlannedSampler):
    """Its method finds the `Indicators` in `data.classes.target`."""

    _sampling_type = "bypass"

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = super().__sklearn_tags__()
        tags.sampler_tags.class_labels = False
        return tags

    def _read_target(self, y: Any) -> Indicators:
        return Indicators(y)

    def _targets(self, data: Dataset) -> dict[int, int]:
        self.sampling_strategy_ = self.sampling_strategy
        return {}
