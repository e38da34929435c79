"""Finding a data set's labels, if possible without loading its rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Dataset, IterableDataset, Subset, TensorDataset

from .._containers.labels import as_labels, classes_of
from ..augment._containers import is_tensor, untensored

_ADVICE = "Pass labels=, with one label for each row."
_PROBES = 32


def dataset_size(dataset: Any) -> int:
    if isinstance(dataset, IterableDataset) or not hasattr(dataset, "__len__"):
        raise TypeError(
            f"The data set, a {type(dataset).__name__}, must have a length and numbered rows."
        )
    if not len(dataset):
        raise ValueError("The data set has no rows.")
    return len(dataset)


def label_vector(labels: Any) -> np.ndarray:
    """One label per row, from a vector, a column or one-hot rows."""
    if isinstance(labels, list | tuple) and labels and is_tensor(labels[0]):
        labels = np.array([untensored(label) for label in labels])
    return as_labels(untensored(labels)).values


def row_labels(dataset: Any, labels: Any = None) -> np.ndarray:
    """The labels given, or else the data set's own, checked against its length."""
    vector = label_vector(_own_labels(dataset) if labels is None else labels)
    if len(vector) != len(dataset):
        raise ValueError(
            f"The {type(dataset).__name__} has {len(dataset):,} rows, but there are "
            f"{len(vector):,} labels. {_ADVICE}"
        )
    return vector


def row_numbers(indices: Any, size: int) -> np.ndarray:
    """Indices into `size` rows, as a new array with none negative."""
    rows = np.asarray(untensored(indices))
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
        raise ValueError(
            f"indices must be a list of row numbers, not {rows.dtype} values of shape "
            f"{rows.shape}. For a mask, use numpy.flatnonzero(mask)."
        )
    outside = rows[(rows < -size) | (rows >= size)]
    if len(outside):
        raise ValueError(f"indices holds {outside[0]}, but the data set has {size:,} rows.")
    return rows.astype(np.int64) % size


def _own_labels(dataset: Any) -> Any:
    # Asked of the type first: a Subset that forwards attributes would give its parent's labels.
    if hasattr(type(dataset), "get_labels"):
        return dataset.get_labels()
    stored = _stored_labels(dataset)
    maps = getattr(dataset, "target_transform", None) is not None
    if not (maps or _reads_otherwise(type(dataset))) or len(stored) != len(dataset):
        return stored
    # A few rows of each class show what becomes of the labels. Only if they belie it are all read.
    stored = label_vector(stored)
    codes = classes_of(stored).codes
    firsts = np.unique(codes, return_index=True)[1]
    probes = np.r_[firsts, np.linspace(0, len(stored) - 1, _PROBES, dtype=int)]
    with torch.random.fork_rng(devices=[]):  # a random transform must not move the sampler's seed
        try:
            items = [dataset[row] for row in probes.tolist()]
            read = _labels_in(items)
            expected = read[codes] if maps else stored
            # In anything but a pair, the second entry is the label only if it is the stored one.
            is_pair = isinstance(items[0], tuple | list) and len(items[0]) == 2
            if not (is_pair or np.array_equal(read, stored[probes])):
                raise TypeError
            if np.array_equal(read, expected[probes]):
                return expected
            return _labels_in(map(dataset.__getitem__, range(len(stored))))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The {type(dataset).__name__}'s {'target_transform' if maps else '__getitem__'} "
                f"may change its stored labels, and its items are not (row, class). {_ADVICE}"
            ) from error


def _reads_otherwise(kind: type) -> bool:
    """Whether it replaces the `__getitem__` of another package's data set."""
    readers = [base for base in kind.__mro__ if "__getitem__" in vars(base) and base is not Dataset]
    return len({base.__module__.partition(".")[0] for base in readers}) > 1


def _labels_in(items: Iterable[Any]) -> np.ndarray:
    return label_vector([label for _, label, *_ in items])


def _stored_labels(dataset: Any) -> Any:
    name = type(dataset).__name__
    if isinstance(dataset, Subset):
        return row_labels(dataset.dataset)[
            row_numbers(dataset.indices, dataset_size(dataset.dataset))
        ]
    if isinstance(dataset, ConcatDataset):
        return np.concatenate([row_labels(part) for part in dataset.datasets])
    if hasattr(dataset, "get_labels"):
        return dataset.get_labels()
    if getattr(dataset, "targets", None) is not None:
        return dataset.targets
    if isinstance(dataset, TensorDataset):
        if len(dataset.tensors) != 2:
            raise ValueError(
                f"The {name} holds {len(dataset.tensors)} tensors, not rows and labels, so which "
                f"is the label is unknown. {_ADVICE}"
            )
        return dataset.tensors[1]
    raise TypeError(f"The {name} has neither targets nor get_labels(). {_ADVICE}")
