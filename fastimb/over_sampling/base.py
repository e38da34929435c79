"""The base class for over-samplers of your own."""

from .._docs import OVER_SAMPLING, documented
from .._engine.targets import OVER
from ..base import BaseSampler

__all__ = ["BaseOverSampler"]


@documented(OVER_SAMPLING)
class BaseOverSampler(BaseSampler):
    """Write `_fit_resample(X, y)`; `sampling_strategy_` gives the rows to add to each class.

    Parameters
    ----------
    {sampling_strategy}

    Examples
    --------
    >>> from fastimb.over_sampling.base import BaseOverSampler
    >>> class RepeatFirst(BaseOverSampler):
    ...     def _fit_resample(self, X, y):
    ...         rows = list(range(len(y)))
    ...         for label, count in self.sampling_strategy_.items():
    ...             rows += [list(y).index(label)] * count
    ...         return X[rows], y[rows]
    >>> RepeatFirst().fit_resample([[1], [2], [3]], [0, 0, 1])
    ([[1], [2], [3], [3]], [0, 0, 1, 1])
    """

    _sampling_type = OVER
