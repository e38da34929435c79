"""Rebalancing for PyTorch: per batch, per epoch and in the loss. Needs the extra `torch`."""

from .._extras import require as _require

_require("torch", "torch", "fastimb.torch")

from ._datasets import AugmentedDataset, OverSampledDataset  # noqa: E402
from ._focal import FocalLoss  # noqa: E402
from ._lade import LADELoss, PostCompensation  # noqa: E402
from ._sampler import ImbalancedDatasetSampler  # noqa: E402

__all__ = [
    "AugmentedDataset",
    "FocalLoss",
    "ImbalancedDatasetSampler",
    "LADELoss",
    "OverSampledDataset",
    "PostCompensation",
]
