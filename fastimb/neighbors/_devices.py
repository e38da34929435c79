"""Where a search runs. Asking for a GPU gets one, or an error."""

from typing import Any

from .._engine.parameters import one_of
from .._engine.points import Points
from .._extras import require
from ..exceptions import ParameterError

DEVICE = one_of("cpu", "cuda")
_LEAST_CAPABILITY = 80  # for the kernel's product of bytes


def cuda_index(pool: Points) -> Any:
    require_device("cuda")
    from ._cuda.index import CudaIndex

    return CudaIndex(pool)


def require_device(device: str) -> None:
    if device == "cpu":
        return
    cupy = require("cupy", "cuda", "device='cuda'")
    try:
        capability = cupy.cuda.Device().compute_capability
    except RuntimeError as error:
        raise ParameterError(
            f"device='cuda' needs an NVIDIA GPU and its driver, and CUDA says: {error}. "
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use device='cpu'."
        ) from None
    if int(capability) < _LEAST_CAPABILITY:
        raise ParameterError(
            "device='cuda' needs a GPU of compute capability 8.0 (Ampere) or later, and this one "
            f"has {int(capability) / 10}. Use device='cpu'."
        )
