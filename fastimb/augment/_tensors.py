"""Recognising and converting tensors without importing PyTorch."""

import sys
from typing import Any

import numpy as np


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
