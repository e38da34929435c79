"""Samplers by name, with parameters given as plain values."""

from collections.abc import Mapping
from difflib import get_close_matches
from inspect import signature
from pkgutil import resolve_name
from typing import Any

from ..base import is_sampler
from ..exceptions import ParameterError

METHODS = {
    "random-over": "RandomOverSampler",
    "smote": "SMOTE",
    "borderline-smote": "BorderlineSMOTE",
    "smote-nc": "SMOTENC",
    "smote-n": "SMOTEN",
    "svm-smote": "SVMSMOTE",
    "kmeans-smote": "KMeansSMOTE",
    "adasyn": "ADASYN",
    "random-under": "RandomUnderSampler",
    "negative": "NegativeSampler",
    "near-miss": "NearMiss",
    "tomek": "TomekLinks",
    "enn": "EditedNearestNeighbours",
    "repeated-enn": "RepeatedEditedNearestNeighbours",
    "all-knn": "AllKNN",
    "neighbourhood-cleaning-rule": "NeighbourhoodCleaningRule",
    "condensed-nearest-neighbour": "CondensedNearestNeighbour",
    "one-sided-selection": "OneSidedSelection",
    "cluster-centroids": "ClusterCentroids",
    "instance-hardness-threshold": "InstanceHardnessThreshold",
    "smote-enn": "SMOTEENN",
    "smote-tomek": "SMOTETomek",
}
_DEFAULTS = {"on_small_class": "shrink", "categorical_features": "auto"}


def sampler_class(method: str) -> type:
    """A class's own name works too: case, hyphens and underscores do not matter."""
    if ":" in method:
        return _users_class(method)
    for pair in METHODS.items():
        if _bare(method) in map(_bare, pair):
            return resolve_name(f"fastimb:{pair[1]}")
    near = get_close_matches(method.lower(), METHODS) or METHODS
    raise ParameterError(
        f"There is no method {method!r}. Try {', '.join(near)}, or package.module:Class for "
        "a sampler of your own."
    )


def make_sampler(method: str, parameters: Mapping[str, Any] | None = None) -> Any:
    """A class smaller than k is a notice here, unless `on_small_class` says otherwise."""
    kind = sampler_class(method)
    known = signature(kind).parameters
    given = {name: value for name, value in _DEFAULTS.items() if name in known}
    for key, value in (parameters or {}).items():
        if (name := key.replace("-", "_")) not in known:
            raise ParameterError(f"{method} has no parameter {name!r}. It has {', '.join(known)}.")
        given[name] = value
    try:
        return kind(**given)
    except TypeError as error:  # a user's class may have a parameter with no default
        raise ParameterError(f"Cannot make {method}: {error}.") from None


def _users_class(method: str) -> type:
    try:
        kind = resolve_name(method)
    except (ImportError, AttributeError, ValueError) as error:
        raise ParameterError(
            f"Cannot load {method}: {error}. Name a class as package.module:Class, and install "
            "its package or put its folder on PYTHONPATH."
        ) from None
    if not (isinstance(kind, type) and is_sampler(kind) and hasattr(kind, "get_params")):
        raise ParameterError(f"{method} is not a class with fit_resample and get_params.")
    return kind


def _bare(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
