"""The checks that imbalanced-learn offers to authors of samplers."""

from collections import OrderedDict
from numbers import Integral
from typing import Any

from sklearn.base import clone

from ._containers.labels import as_labels
from ._engine.classes import encode_labels
from ._engine.parameters import having, one_of, whole
from ._engine.targets import CLEAN, OVER, UNDER, require_two_classes, resolve_targets
from ._engine.threads import Workers
from .neighbors import NearestNeighbors

__all__ = ["check_neighbors_object", "check_sampling_strategy", "check_target_type"]


def check_sampling_strategy(
    sampling_strategy: Any, y: Any, sampling_type: str, **kwargs: Any
) -> Any:
    """Resolve a strategy to an ordered dict by label: rows to add, or rows to keep.

    `sampling_type` is "over-sampling", "under-sampling" or "clean-sampling"; for "ensemble" and
    "bypass" the strategy is returned as it is. `kwargs` go to a callable strategy.
    """
    one_of(OVER, UNDER, CLEAN, "ensemble", "bypass").check("sampling_type", sampling_type)
    classes = encode_labels(as_labels(y).values, Workers())
    if sampling_type in ("ensemble", "bypass"):
        require_two_classes(classes)
        return sampling_strategy
    targets = resolve_targets(sampling_strategy, sampling_type, classes, **kwargs)
    return OrderedDict((classes.labels[code], count) for code, count in targets.items())


def check_neighbors_object(nn_name: str, nn_object: Any, additional_neighbor: int = 0) -> Any:
    """A clone of a neighbours estimator, or a new one for `nn_object + additional_neighbor`."""
    (whole(1) | having("fit", "kneighbors")).check(nn_name, nn_object)
    if isinstance(nn_object, Integral):
        return NearestNeighbors(n_neighbors=int(nn_object) + additional_neighbor)
    return clone(nn_object)


def check_target_type(y: Any, indicate_one_vs_all: bool = False) -> Any:
    """y as a vector of labels; with `indicate_one_vs_all`, also whether it was one-hot."""
    labels = as_labels(y)
    return (labels.values, labels.is_one_hot) if indicate_one_vs_all else labels.values
