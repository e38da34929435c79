from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

from .._docs import SAMPLING, documented
from .._engine.draws import Seed
from .._engine.parameters import FLAG, FUNCTION, Rule, instance
from ..base import Xy
from ..under_sampling import RandomUnderSampler
from ..utils import check_target_type

_STRATEGY = Rule("a dict of class sizes", instance(Mapping).accepts) | FUNCTION


@documented(SAMPLING)
def make_imbalance(
    X: Any,
    y: Any,
    *,
    sampling_strategy: Any = None,
    random_state: Seed = None,
    verbose: bool = False,
    **kwargs: Any,
) -> Xy:
    """Drop random rows until the classes have the sizes asked for.

    Parameters
    ----------
    X : array, sparse matrix, data frame or list
        The rows, of any type. They come back in the same kind of container.
    y : array-like
        The labels.
    sampling_strategy : dict or callable, default=None
        Class sizes by label, or a function of y and `kwargs` that returns them. It must be given.
        Classes that are not named stay whole.
    {random_state}
    verbose : bool, default=False
        Print the class sizes before and after.
    **kwargs
        Keywords for a callable `sampling_strategy`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from fastimb.datasets import make_imbalance
    >>> X, y = make_imbalance(*load_iris(return_X_y=True), sampling_strategy={0: 10, 1: 20})
    >>> np.bincount(y)
    array([10, 20, 50])
    """
    _STRATEGY.check("sampling_strategy", sampling_strategy)
    FLAG.check("verbose", verbose)
    if callable(sampling_strategy):
        sampling_strategy = partial(sampling_strategy, **kwargs)
    elif kwargs:
        raise TypeError(f"{', '.join(kwargs)} would go to a callable sampling_strategy only.")
    sampler = RandomUnderSampler(sampling_strategy=sampling_strategy, random_state=random_state)
    X_kept, y_kept = sampler.fit_resample(X, y)
    if verbose:
        for when, labels in [("before", y), ("after", y_kept)]:
            print(f"Class sizes {when}: {dict(Counter(check_target_type(labels).tolist()))}")
    return X_kept, y_kept
