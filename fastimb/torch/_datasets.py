"""Data sets whose new rows are made when they are read, and change with the epoch."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state
from torch.utils.data import Dataset

from .._containers.labels import classes_of
from .._docs import OVER_SAMPLING, SAMPLING, documented
from .._engine.draws import Draws, Positions, Seed
from .._engine.parameters import SEED, whole
from .._engine.plan import Plan
from .._engine.targets import OVER, resolve_targets
from .._engine.threads import Workers
from ..augment._containers import is_tensor, untensored
from ..augment._sampler import AUGMENTER, AUGMENTING, Schedule
from ..exceptions import ParameterError
from ..over_sampling import ADASYN, SMOTE
from ..plans import Interpolated
from ._labels import dataset_size, row_labels


class _EpochDataset(Dataset[Any]):
    """The epoch lies in shared memory, where persistent DataLoader workers see it change."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._epoch = torch.zeros((), dtype=torch.int64, device="cpu").share_memory_()

    def __len__(self) -> int:
        return self._size

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A spawned worker is handed the same memory. A plain copy needs memory of its own.
        if not self._epoch.is_shared():
            self._epoch.share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch's new rows. Call it before each pass over the DataLoader."""
        whole(0).check("epoch", epoch)
        self._epoch.fill_(int(epoch))

    def _position(self, index: Any) -> int:
        position = operator.index(index)
        if not -self._size <= position < self._size:
            raise IndexError(f"There is no row {position:,} in a data set of {self._size:,} rows.")
        return position % self._size


@documented(SAMPLING, OVER_SAMPLING, AUGMENTING)
class AugmentedDataset(_EpochDataset):
    """A data set's rows, then altered copies from its rare classes, each made when it is read.

    Call `set_epoch` before each pass for fresh copies, and shuffle in the DataLoader. Epoch 0
    holds the rows of `fastimb.augment.AugmentingOverSampler` with the same arguments.

    Parameters
    ----------
    dataset : Dataset
        Each row is a tuple, whose first entry is the one to alter, or else is altered whole.
    {augmenter}
    labels : array-like, default=None
        One for each row. None finds them in `get_labels()`, `targets` or a `TensorDataset`, also
        through a `Subset` or `ConcatDataset`.
    {sampling_strategy, random_state}

    Examples
    --------
    >>> from fastimb.torch import AugmentedDataset
    >>> rows = [("thank you", 0), ("see you soon", 0), ("win a prize", 1)]
    >>> AugmentedDataset(rows, str.upper, labels=[0, 0, 1])[3]
    ('WIN A PRIZE', 1)
    """

    def __init__(
        self,
        dataset: Any,
        augmenter: Callable[..., Any] | None = None,
        *,
        labels: Any = None,
        sampling_strategy: Any = "auto",
        random_state: Seed = None,
    ) -> None:
        AUGMENTER.check("AugmentedDataset's augmenter", augmenter)
        SEED.check("AugmentedDataset's random_state", random_state)
        dataset_size(dataset)
        self._dataset = dataset
        self._classes = classes_of(row_labels(dataset, labels))
        targets = resolve_targets(sampling_strategy, OVER, self._classes)
        self._schedule = Schedule(self._classes, targets, augmenter, random_state)
        super().__init__(len(self._schedule))

    def get_labels(self) -> np.ndarray:
        """The class of each row, which is the same in every epoch."""
        return self._classes.labels[self._schedule.codes(self._classes)]

    def __getitem__(self, index: int) -> Any:
        if (position := self._position(index)) < len(self._classes.codes):
            return self._dataset[position]
        epoch = int(self._epoch)
        row = self._dataset[self._schedule.original(position, epoch)]
        if not isinstance(row, tuple | list):
            return self._schedule.altered(row, position, epoch)
        rebuild = getattr(row, "_make", type(row))  # a named tuple stays one
        return rebuild([self._schedule.altered(row[0], position, epoch), *row[1:]])


class OverSampledDataset(_EpochDataset):
    """The rows of X and y, then SMOTE or ADASYN rows that are made when read and never stored.

    Neighbours are searched once. Call `set_epoch` before each pass for fresh rows, and shuffle
    in the DataLoader. A row depends only on `random_state`, the epoch and its index. The rows
    have the same distribution as those of `fit_resample`, but are not the same rows.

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
        table = _as_table(X)
        self._labels = np.asarray(untensored(y))
        if self._labels.dtype.kind not in "iufb":
            raise TypeError(
                f"y holds {self._labels.dtype} values, but a tensor needs numbers. Encode the "
                "labels, for example with sklearn.preprocessing.LabelEncoder."
            )
        self._row_shape = tuple(np.shape(X)[1:])
        data = sampler._open(table, self._labels)
        plan = sampler._fit_plan(data)
        # From here on, work is a batch at a time: no threads in workers, and no progress bars.
        self._data = replace(data, workers=Workers(1))
        self._entropy = int(check_random_state(sampler.random_state).randint(2**63, dtype=np.int64))
        self._current = (-1, plan)  # an epoch and its plan; the first read draws epoch 0's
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
        made_for, plan = self._current
        epoch = int(self._epoch)
        if made_for != epoch:
            plan = self._redrawn(plan, epoch)
            self._current = (epoch, plan)
        return plan

    def _redrawn(self, plan: Plan, epoch: int) -> Plan:
        """The same neighbours, with this epoch's random draws."""
        sequence = np.random.SeedSequence(self._entropy, spawn_key=[epoch])
        parts = []
        keys = sequence.generate_state(2 * len(plan.parts), np.uint64).reshape(-1, 2)
        for part, (pick_key, step_key) in zip(plan.parts, keys, strict=True):
            if isinstance(part, Interpolated):  # and not the originals, or copies of a lone row
                # ADASYN fixes each base row's share, and picks only the neighbour.
                bound = part.neighbors.size if part.counts is None else part.neighbors.shape[1]
                picks = _HashedDraws(pick_key, len(part), bound)
                part = replace(part, picks=picks, steps=_HashedDraws(step_key, len(part)))
            parts.append(part)
        return Plan(parts)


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


@dataclass
class _HashedDraws(Draws):
    """Integers below `bound`, or without one floats in [0, 1), from the SplitMix64 generator.

    A shuffled batch reads a few draws from anywhere in the epoch. So each is a hash of its
    position, where the samplers' own stream would have to be held, or replayed by blocks.
    """

    key: np.uint64
    count: int
    bound: int | None = None

    def __getitem__(self, at: Positions) -> np.ndarray:
        """They are read only through `Plan.select`, which never gives a slice."""
        bits = self.key + np.asarray(at, np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
        bits ^= bits >> 31
        if self.bound is None:
            return (bits >> 11) * 2.0**-53
        return (bits % np.uint64(self.bound)).astype(np.int64)
