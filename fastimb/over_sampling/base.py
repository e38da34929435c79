"""The base class for over-samplers of your own."""

from .._engine.targets import OVER
from ..base import BaseSampler

__all__ = ["BaseOverSampler"]


class BaseOverSampler(BaseSampler):
    """Write `_fit_resample(X, y)`; `sampling_strategy_` gives the rows to add to each class."""

    _sampling_type = OVER
