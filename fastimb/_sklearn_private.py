"""Every private name of scikit-learn that fastimb relies on."""

from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils.validation import _check_sample_weight

checked_weights = _check_sample_weight


def store_requests(estimator: Any, requests: Any) -> None:
    """Keep metadata requests where `get_metadata_routing` and `clone` look for them."""
    estimator._metadata_request = requests


def fit_as(stock_class: type, owner: Any, member: Any, *data: Any) -> None:
    """Fit one of scikit-learn's ensembles in a subclass's place.

    Its hooks for changing the members are private. So a stock ensemble is fitted around members
    that resample, and the subclass takes over its state, private attributes included, on which
    the inherited methods work.
    """
    names = signature(stock_class).parameters.keys() - {"estimator", "algorithm"}
    stock = stock_class(member, **{name: getattr(owner, name) for name in names})
    settings = {*vars(stock), *owner.get_params(deep=False)}
    old = {name: value for name, value in vars(owner).items() if name not in settings}
    vars(stock).update(old)  # for a warm start
    # With routing, bagging would turn its draws into weights, which a sampler cannot count.
    with config_context(enable_metadata_routing=False):
        stock.fit(*data)
    for name in old:
        delattr(owner, name)
    vars(owner).update({name: value for name, value in vars(stock).items() if name not in settings})


def seeding_cumsum(values: np.ndarray) -> np.ndarray:
    """The running sum in k-means++, which older releases take in float64."""
    from sklearn.cluster import _kmeans

    return getattr(_kmeans, "stable_cumsum", np.cumsum)(values)
