"""Checks on what a loss is given."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..augment._containers import untensored
from ..exceptions import ParameterError


def widened(logits: Tensor) -> Tensor:
    """Logits in at least float32: the loss of half-precision logits may not fit their type."""
    if not isinstance(logits, Tensor) or not logits.is_floating_point():
        found = getattr(logits, "dtype", type(logits).__name__)
        raise TypeError(f"logits must be a tensor of floats, not {found}.")
    return logits.to(torch.promote_types(logits.dtype, torch.float32))


def target_shape(target: Tensor) -> tuple[int, ...]:
    if not isinstance(target, Tensor):
        raise TypeError(f"target must be a tensor of class numbers, not {type(target).__name__}.")
    return tuple(target.shape)


def class_indices(target: Tensor, n_classes: int) -> Tensor:
    """The target as int64, if every entry names a class."""
    if not target.numel():
        raise ValueError("The batch has no rows.")
    indices = target.long()
    wrong = (indices != target) | (indices < 0) | (indices >= n_classes)
    if wrong.any():
        raise ValueError(
            f"target holds {target[wrong][0].item()}, but the logits are for classes 0 to "
            f"{n_classes - 1}. Give class numbers, and leave out rows that should not count."
        )
    return indices


def per_class(name: str, values: Any) -> np.ndarray:
    """A parameter with a number for each class, as float64."""
    try:
        vector = np.array(untensored(values), np.float64)
    except (TypeError, ValueError):
        raise ParameterError(f"{name} must be a list of numbers, not {values!r}.") from None
    if vector.ndim != 1 or len(vector) < 2:
        raise ParameterError(
            f"{name} has shape {vector.shape}, but needs a number for each of 2 or more classes."
        )
    wrong = np.flatnonzero(~np.isfinite(vector) | (vector < 0))
    if len(wrong):
        raise ParameterError(
            f"{name} is {vector[wrong[0]]} for class {wrong[0]}, but must be finite and 0 or more."
        )
    return vector


def as_buffer(values: np.ndarray, given: Any) -> Tensor:
    """In float64 only if `given` is such a tensor, since not every device has that type."""
    if isinstance(given, Tensor):
        dtype = torch.promote_types(given.dtype, torch.float32)
        return torch.tensor(values, dtype=dtype, device=given.device)
    return torch.tensor(values, dtype=torch.get_default_dtype())
