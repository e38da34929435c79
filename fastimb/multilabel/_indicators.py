"""A matrix of labels: reading it, measuring its imbalance, and giving it back in its container."""

from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from .._containers.frames import as_frame
from .._containers.frames.column import PLAIN_KINDS, Column
from .._containers.frames.rows import frame_rows
from .._containers.labels import Labels, require_target
from .._engine.classes import Classes
from .._engine.plan import Everything, Plan
from .._engine.targets import Targets
from .._engine.threads import Workers
from ..plans import Dataset, PlannedSampler


class Indicators(Labels):
    """`matrix` is boolean CSR, with a row for each row and a column for each of `names`.

    `counts` and `ratios` are by label, and the `rare` labels are those above the mean ratio.
    """

    def __init__(self, y: Any) -> None:
        require_target(y)
        if isinstance(y, Column):
            raise ValueError(
                "The target is one column, but this sampler needs one for each label. Give those "
                "columns as y to TableSampler(sampler).fit_resample."
            )
        self._y = y
        self._frame = as_frame(y)
        cells = self._cells()
        if cells.ndim != 2 or cells.shape[1] < 2:
            _refuse(f"has shape {cells.shape}")
        self.names = list(range(cells.shape[1])) if self._frame is None else self._frame.names
        self.matrix = _as_booleans(cells)
        self.count = cells.shape[0]
        self._dtype = cells.dtype
        self._is_sparse = sparse.issparse(cells)
        if not self.matrix.nnz:
            raise ValueError("No row of y has a label: it holds only zeros.")
        self.row_bytes = 8 if self._is_sparse else cells[0].nbytes
        self.counts = np.bincount(self.matrix.indices, minlength=cells.shape[1])
        self.ratios = self.counts.max() / np.where(self.counts, self.counts, np.nan)
        self.rare = np.flatnonzero(self.ratios > np.nanmean(self.ratios)).tolist()

    def rows_of(self, labels: list[int]) -> dict[int, np.ndarray]:
        """By label, the ascending ids of its rows."""
        chosen = self.matrix[:, labels].tocsc()
        rows = np.split(chosen.indices.astype(np.intp), chosen.indptr[1:-1])
        return dict(zip(labels, rows, strict=False))

    def encode(self, workers: Workers) -> Classes:
        codes = np.zeros(self.count, np.uint8)
        return Classes(np.zeros(1), codes, np.array([self.count]), target=self)

    def make(self, plan: Plan, span: slice, classes: Classes, workers: Workers) -> Any:
        blocks = [self.matrix[:0]]
        for part, at, _ in plan.pieces(span):
            if (voted := getattr(part, "target", None)) is not None:
                # A slice is a copy, and there may be thousands of parts.
                blocks.append(voted if at == slice(0, len(part)) else voted[at])
            else:
                rows = at if isinstance(part, Everything) else part.base_rows(at)
                blocks.append(self.matrix[rows])
        made = sparse.vstack(blocks, "csr", self._dtype)
        if sparse.issparse(self._y):
            return type(self._y)(made)
        if self._frame is None:
            return made.toarray().tolist() if isinstance(self._y, list) else made.toarray()
        if self._is_sparse:
            return self._frame.from_matrix(made)  # type: ignore[attr-defined]
        return frame_rows(self._frame).restore(made.toarray("F"))

    def _cells(self) -> Any:
        if np.ma.is_masked(self._y):
            _refuse("has masked values")
        if self._frame is None:
            try:
                return self._y if sparse.issparse(self._y) else np.asarray(self._y)
            except ValueError:
                _refuse("has rows of different lengths")
        for name, column in zip(self._frame.names, self._frame.columns, strict=True):
            if column.kind not in PLAIN_KINDS:
                _refuse(f"holds {column.kind.value} in column {name!r}")
            if column.cells.missing() is not None:
                _refuse(f"holds a null in column {name!r}")
        return frame_rows(self._frame).plain()


def _as_booleans(cells: Any) -> sparse.csr_array:
    if cells.dtype.kind not in "biuf":
        _refuse(f"holds {cells.dtype} values")
    matrix = sparse.csr_array(cells, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if len(odd := matrix.data[matrix.data != 1]):
        _refuse(f"holds {odd[0]:g}")
    return matrix.astype(bool)


def _refuse(fault: str) -> NoReturn:
    raise ValueError(
        f"y {fault}, but must be a matrix of 0 and 1 with a column for each of several labels. "
        "scikit-learn's MultiLabelBinarizer makes one from lists of labels. Where each row has one "
        "label, use a sampler from fastimb.over_sampling."
    ) from None


class MultiLabelSampler(PlannedSampler):
    """A sampler whose method finds the `Indicators` in `data.classes.target`."""

    _sampling_type = "bypass"
    _read_target = Indicators

    def _targets(self, data: Dataset) -> Targets:
        self.sampling_strategy_ = self.sampling_strategy
        return {}


def imbalance_ratios(y: Any) -> np.ndarray:
    """For each label, the commonest label's count over its own (IRLbl); NaN if no row has it.

    Parameters
    ----------
    y : array, sparse matrix or table
        Of 0 and 1, with a column for each label.

    References
    ----------
    Charte, Rivera, del Jesus and Herrera (2015). Addressing imbalance in multilabel
    classification: measures and random resampling algorithms.

    Examples
    --------
    >>> from fastimb.multilabel import imbalance_ratios
    >>> imbalance_ratios([[1, 1, 0], [1, 0, 0], [1, 0, 0]])
    array([ 1.,  3., nan])
    """
    return Indicators(y).ratios


def mean_imbalance_ratio(y: Any) -> float:
    """The mean of `imbalance_ratios` over the labels that occur (MeanIR). Rare ones are above it.

    Parameters
    ----------
    y : array, sparse matrix or table
        Of 0 and 1, with a column for each label.

    References
    ----------
    Charte, Rivera, del Jesus and Herrera (2015). Addressing imbalance in multilabel
    classification: measures and random resampling algorithms.

    Examples
    --------
    >>> from fastimb.multilabel import mean_imbalance_ratio
    >>> mean_imbalance_ratio([[1, 1, 0], [1, 0, 0], [1, 0, 0]])
    2.0
    """
    return float(np.nanmean(imbalance_ratios(y)))


def scumble(y: Any, *, per_row: bool = False) -> float | np.ndarray:
    """From 0 to 1, how much rare and common labels share rows. Where they do, a new row for a rare
    label adds to the common ones too, and resampling changes the balance less.

    A row's score is 1 minus the geometric over the arithmetic mean of its labels'
    `imbalance_ratios`, and 0 if it has none.

    Parameters
    ----------
    y : array, sparse matrix or table
        Of 0 and 1, with a column for each label.
    per_row : bool, default=False
        Return each row's score, and not their mean.

    References
    ----------
    Charte, Rivera, del Jesus and Herrera (2014). Concurrence among imbalanced labels and its
    influence on multilabel resampling algorithms.

    Examples
    --------
    >>> from fastimb.multilabel import scumble
    >>> scumble([[1, 1], [1, 0], [1, 0], [1, 0]], per_row=True).round(2)
    array([0.2, 0. , 0. , 0. ])
    """
    y = Indicators(y)
    sizes = np.maximum(y.matrix.sum(axis=1), 1)
    geometric = np.exp(y.matrix @ np.log(y.ratios) / sizes)
    arithmetic = np.maximum(y.matrix @ y.ratios / sizes, 1)  # so a row with no label scores 0
    scores = 1 - geometric / arithmetic
    scores[scores < 1e-12] = 0  # equal ratios leave only rounding
    return scores if per_row else float(scores.mean())
