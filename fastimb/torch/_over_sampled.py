from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._engine.plan import Plan
from .._engine.threads import Workers
from ..augment._tensors import is_tensor, untensored
from ..exceptions import ParameterError
from ..over_sampling import ADASYN, SMOTE
from ._epochs import EpochDataset
from ._redrawing import redrawn


class OverSampledDataset(EpochDataset):
    """The rows of X and y, then SMOTE or ADASYN rows that are made when read and never stored.

    Neighbours are searched once. Call `set_epoch` before each pass for fresh rows, and shuffle
    in the DataLoader. A row depends only on `random_state`, the epoch and its index. The rows
    follow the same law as those of `fit_resample`, but are not the same rows.

    Parameters
    ----------
    X : tensor, array, data frame or sparse matrix
        Numbers, with the rows on the first axis. Rows keep their shape and type, and are dense.
        X is not copied, so it must not change.
    y : tensor or array
        Numeric labels, as a vector, a column or one-hot rows. They keep their shape and type.
    sampler : SMOTE or ADASYN, default=None
        None is `SMOTE()`. It is cloned.

    Examples
    --------
    >>> import torch
    >>> from fastimb.torch import OverSampledDataset
    >>> dataset = OverSampledDataset(torch.rand(100, 4), (torch.arange(100) < 10).long())
    >>> row, label = dataset[-1]
    >>> len(dataset), row.shape, label
    (180, torch.Size([4]), tensor(1))
    """

    def __init__(self, X: Any, y: Any, sampler: SMOTE | ADASYN | None = None) -> None:
        if sampler is not None and type(sampler) not in (SMOTE, ADASYN):
            raise ParameterError(
                f"OverSampledDataset's sampler must be fastimb's SMOTE or ADASYN, not {sampler!r}. "
                "For other samplers, put the result of fit_resample in a TensorDataset."
            )
        sampler = SMOTE() if sampler is None else clone(sampler)
        self._dtype = X.dtype if is_tensor(X) else None
        table, self._labels = _as_table(X), np.asarray(untensored(y))
        if self._labels.dtype.kind not in "iufb":
            raise TypeError(
                f"y holds {self._labels.dtype} values, but a tensor needs numbers. Encode the "
                "labels, for example with sklearn.preprocessing.LabelEncoder."
            )
        self._row_shape = tuple(np.shape(X)[1:])
        plan = sampler._fit_plan(data := sampler._open(table, self._labels))
        # From here on, work is a batch at a time: no threads in workers, and no progress bars.
        self._data = replace(data, workers=Workers(1))
        self._entropy = int(check_random_state(sampler.random_state).randint(2**63, dtype=np.int64))
        self._current = (0, redrawn(plan, self._entropy, 0))
        super().__init__(len(plan))
        self[-1]  # raises any error now, and compiles once instead of in every forked worker

    def get_labels(self) -> np.ndarray:
        """The class of each row, which is the same in every epoch."""
        classes = self._data.classes
        return classes.labels[self._plan().codes(classes)]

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """A whole batch at once, which is how a DataLoader asks."""
        positions = np.array([self._position(index) for index in indices], np.int64)
        # In order, each class's rows are one part of the plan.
        ascending, places = np.unique(positions, return_inverse=True)
        X, y = self._data.make(self._plan().select(ascending))
        X = (X.toarray() if sparse.issparse(X) else X)[places].reshape(-1, *self._row_shape)
        y = y[places].reshape(-1, *self._labels.shape[1:])
        return list(zip(torch.as_tensor(X, dtype=self._dtype), torch.as_tensor(y), strict=True))

    def _plan(self) -> Plan:
        (made_for, plan), epoch = self._current, int(self._epoch)
        if made_for != epoch:
            plan = redrawn(plan, self._entropy, epoch)
            self._current = (epoch, plan)
        return plan


def _as_table(X: Any) -> Any:
    if sparse.issparse(X):
        return X
    array = np.asanyarray(untensored(X))
    if array.dtype.kind not in "iuf" or array.ndim < 2:
        raise ValueError(
            f"X has shape {array.shape} and holds {array.dtype} values, but must be rows of "
            "numbers of one type. Convert it, for example to float32 of shape (rows, columns)."
        )
    return array.reshape(len(array), prod(array.shape[1:]))
