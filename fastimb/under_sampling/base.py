"""The base classes for under-samplers of your own."""

from .._docs import CLEANING, UNDER_SAMPLING, documented
from .._engine.targets import CLEAN, UNDER
from ..base import BaseSampler

__all__ = ["BaseCleaningSampler", "BaseUnderSampler"]


@documented(UNDER_SAMPLING)
class BaseUnderSampler(BaseSampler):
    """Write `_fit_resample(X, y)`; `sampling_strategy_` gives the rows to keep of each class.

    Parameters
    ----------
    {sampling_strategy}

    Examples
    --------
    >>> import numpy as np
    >>> from fastimb.under_sampling.base import BaseUnderSampler
    >>> class Earliest(BaseUnderSampler):
    ...     def _fit_resample(self, X, y):
    ...         sizes = self.sampling_strategy_
    ...         rows = np.hstack([np.flatnonzero(y == c)[: sizes.get(c)] for c in np.unique(y)])
    ...         return X[rows], y[rows]
    >>> Earliest().fit_resample([[1], [2], [3]], [0, 0, 1])
    ([[1], [3]], [0, 1])
    """

    _sampling_type = UNDER


@documented(CLEANING)
class BaseCleaningSampler(BaseSampler):
    """Write `_fit_resample(X, y)`; the keys of `sampling_strategy_` are the classes to clean.

    Parameters
    ----------
    {sampling_strategy}

    Examples
    --------
    >>> import numpy as np
    >>> from fastimb.under_sampling.base import BaseCleaningSampler
    >>> class NoNegatives(BaseCleaningSampler):
    ...     def _fit_resample(self, X, y):
    ...         drop = np.isin(y, list(self.sampling_strategy_)) & (X < 0).any(axis=1)
    ...         return X[~drop], y[~drop]
    >>> NoNegatives().fit_resample([[1], [-2], [-3]], [0, 0, 1])
    ([[1], [-3]], [0, 1])
    """

    _sampling_type = CLEAN
