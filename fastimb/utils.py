"""The checks that imbalanced-learn offers to authors of samplers."""

from numbers import Integral
from typing import Any

from sklearn.base import clone

from ._containers.labels import as_labels, classes_of
from ._engine.parameters import having, one_of, whole
from ._engine.targets import CLEAN, OVER, UNDER, UNRESOLVED, by_label, resolve_targets
from .neighbors import NearestNeighbors

__all__ = ["check_neighbors_object", "check_sampling_strategy", "check_target_type"]


def check_sampling_strategy(
    sampling_strategy: Any, y: Any, sampling_type: str, **kwargs: Any
) -> Any:
    """Resolve a strategy to an ordered dict by label: rows to add, or rows to keep.

    Parameters
    ----------
    sampling_strategy : str, float, dict, list or callable
        What a sampler was given.
    y : array-like
        The labels.
    sampling_type : {"over-sampling", "under-sampling", "clean-sampling", "ensemble", "bypass"}
        For the last two, the strategy is returned as it is.
    **kwargs
        Keywords for a callable strategy.

    Examples
    --------
    >>> from fastimb.utils import check_sampling_strategy
    >>> dict(check_sampling_strategy("auto", ["a", "a", "a", "b"], "over-sampling"))
    {'b': 2}
    """
    one_of(OVER, UNDER, CLEAN, *UNRESOLVED).check("sampling_type", sampling_type)
    classes = classes_of(y)
    targets = resolve_targets(sampling_strategy, sampling_type, classes, **kwargs)
    return by_label(sampling_strategy, sampling_type, targets, classes)


def check_neighbors_object(nn_name: str, nn_object: Any, additional_neighbor: int = 0) -> Any:
    """A neighbours estimator, from a parameter that holds one or a number.

    Parameters
    ----------
    nn_name : str
        The parameter's name, for the error.
    nn_object : int or estimator
        An estimator is cloned.
    additional_neighbor : int, default=0
        Added to a number: 1 where a row will find itself.

    Examples
    --------
    >>> from fastimb.utils import check_neighbors_object
    >>> check_neighbors_object("k_neighbors", 3, additional_neighbor=1)
    NearestNeighbors(n_neighbors=4)
    """
    (whole(1) | having("fit", "kneighbors")).check(nn_name, nn_object)
    if isinstance(nn_object, Integral):
        return NearestNeighbors(n_neighbors=int(nn_object) + additional_neighbor)
    return clone(nn_object)


def check_target_type(y: Any, indicate_one_vs_all: bool = False) -> Any:
    """y as a vector of labels.

    Parameters
    ----------
    y : array-like
        A vector, a column or one-hot rows.
    indicate_one_vs_all : bool, default=False
        Also return whether y was one-hot.

    Examples
    --------
    >>> from fastimb.utils import check_target_type
    >>> check_target_type([[0, 1], [1, 0]], indicate_one_vs_all=True)
    (array([1, 0]), True)
    """
    labels = as_labels(y)
    return (labels.values, labels.is_one_hot) if indicate_one_vs_all else labels.values
