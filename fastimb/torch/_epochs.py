"""The base of data sets whose rows change with the epoch."""

import operator
from typing import Any

import torch
from torch.utils.data import Dataset

from .._engine.parameters import whole


class EpochDataset(Dataset[Any]):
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
