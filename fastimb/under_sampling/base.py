"""The base classes for under-samplers of your own."""

from .._engine.targets import CLEAN, UNDER
from ..base import BaseSampler

__all__ = ["BaseCleaningSampler", "BaseUnderSampler"]


class BaseUnderSampler(BaseSampler):
    """Write `_fit_resample(X, y)`; `sampling_strategy_` gives the rows to keep of each class."""

    _sampling_type = UNDER


class BaseCleaningSampler(BaseSampler):
    """Write `_fit_resample(X, y)`; the keys of `sampling_strategy_` are the classes to clean."""

    _sampling_type = CLEAN
