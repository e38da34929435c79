from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

from .._engine.draws import Seed
from .._engine.parameters import FLAG, Rule, instance
from ..under_sampling import RandomUnderSampler
from ..utils import check_target_type

_STRATEGY = Rule("a dict of class sizes", instance(Mapping).accepts) | Rule("a function", callable)


def make_imbalance(
    X: Any,
    y: Any,
    *,
    sampling_strategy: Any = None,
    random_state: Seed = None,
    verbose: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """Drop random rows until the classes have the sizes asked for.

    Parameters
    ----------
    X, y
        As for `RandomUnderSampler`.
    sampling_strategy : dict or callable
        Class sizes by label, or a function of y and `kwargs` that returns them. Classes that are
        not named stay whole.
    random_state : int or RandomState, optional
    verbose : bool
        Print the class sizes before and after.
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
