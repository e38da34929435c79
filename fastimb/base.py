"""Base classes for samplers of your own, and `FunctionSampler`."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from narwhals.dependencies import get_dask_dataframe
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin

from ._containers.labels import as_labels
from ._engine.parameters import (
    FLAG,
    FUNCTION,
    NONE,
    Rule,
    check_parameters,
    instance,
    refuse_old_keywords,
    whole,
)
from ._engine.tags import ResamplingTags, tags_of
from ._engine.targets import Targets, by_label, resolve_targets
from ._engine.threads import Workers, spans
from ._planning.dataset import Dataset, Xy, open_dataset
from ._sklearn_private import store_requests

__all__ = ["BaseSampler", "FunctionSampler", "SamplerMixin", "is_sampler"]

_DEFAULT_CHUNK = 65_536


class SamplerMixin(metaclass=ABCMeta):
    """The sampler interface, built on the one method that a subclass writes: `_fit_resample`.

    Examples
    --------
    >>> from fastimb.base import SamplerMixin
    >>> class Reversed(SamplerMixin):
    ...     _sampling_type, sampling_strategy = "bypass", "auto"
    ...     def _fit_resample(self, X, y):
    ...         return X[::-1], y[::-1]
    >>> Reversed().fit_resample([[1], [2], [3]], [0, 0, 1])
    ([[3], [2], [1]], [1, 0, 0])
    """

    _estimator_type = "sampler"
    _sampling_type: str
    _rules: dict[str, Rule] = {}  # by parameter; a subclass's are added to its bases'
    _read_target: Any = staticmethod(as_labels)  # unless y holds something other than classes
    sampling_strategy: Any

    def fit(self, X: Any, y: Any, **params: Any) -> Any:
        """Check the input and resolve `sampling_strategy`, without resampling."""
        self._resolve(self._open(X, y))
        return self

    def fit_resample(self, X: Any, y: Any, **params: Any) -> Xy:
        """Return the resampled X and y, in the kinds of container that they came in."""
        if params:
            refuse_old_keywords(f"{type(self).__name__}.fit_resample", params, self._fit_resample)
        self._resolve(data := self._open(X, y))
        made = self._fit_resample(data.rows.plain(), data.labels.values, **params)
        return (*data.restore(made[0], made[1]), *made[2:])

    def iter_resample(self, X: Any, y: Any, *, chunk_size: int = _DEFAULT_CHUNK) -> Iterator[Xy]:
        """Yield the rows of `fit_resample`, in order, as (X, y) chunks of `chunk_size` rows.

        The sampler is fitted, and errors are raised, by this call. fastimb's own samplers then
        make each chunk as it is asked for, so X must not change until the last one. A sampler
        written with `_fit_resample` makes its whole output first.
        """
        whole(1).check("chunk_size", chunk_size)
        return self._chunks(X, y, chunk_size)

    @abstractmethod
    def _fit_resample(self, X: Any, y: np.ndarray) -> Any:
        """Return new X and y, from a checked array or sparse matrix and a vector of labels."""

    def _chunks(self, X: Any, y: Any, size: int) -> Iterator[Any]:
        X, y = self.fit_resample(X, y)[:2]
        return ((_rows_of(X, span), _rows_of(y, span)) for span in spans(len(y), size))

    def _checked_workers(self) -> Workers:
        """Check the parameters, and return the threads that they allow."""
        rules: dict[str, Rule] = {}
        for base in reversed(type(self).__mro__):
            rules |= vars(base).get("_rules", {})
        check_parameters(self, rules)
        return Workers(getattr(self, "n_jobs", None), getattr(self, "verbose", False))

    def _open(self, X: Any, y: Any) -> Dataset:
        workers = self._checked_workers()
        tags = tags_of(self)
        if dask := get_dask_dataframe():  # pandas comes back, as in imbalanced-learn
            lazy = dask.DataFrame | dask.Series
            X, y = (given.compute() if isinstance(given, lazy) else given for given in (X, y))
        labels = self._read_target(y)
        return open_dataset(
            X, labels, workers, tags.input_tags.three_d_array, tags.sampler_tags.keeps_index
        )

    def _resolve(self, data: Dataset) -> Targets:
        """Check the rows, and set the attributes that every sampler has."""
        targets = self._targets(data)
        self._check_rows(data)
        record_features(self, data.rows.shape[1], data.rows.names)
        return targets

    def _targets(self, data: Dataset) -> Targets:
        asked = self.sampling_strategy, self._sampling_type
        targets = resolve_targets(*asked, data.classes)
        self.sampling_strategy_ = by_label(*asked, targets, data.classes)
        return targets

    def _check_rows(self, data: Dataset) -> None:
        if not tags_of(self).input_tags.allow_nan:
            data.rows.require_numbers(data.workers)


class BaseSampler(SamplerMixin, OneToOneFeatureMixin, BaseEstimator):
    """A scikit-learn estimator that resamples.

    A subclass sets `_sampling_type` to "over-sampling", "under-sampling", "clean-sampling" or
    "bypass", and writes `_fit_resample(X, y)`, where it can read `sampling_strategy_`.

    Parameters
    ----------
    sampling_strategy : str, float, dict, list or callable, default="auto"
        Which classes change, and to what size. `sampling_strategy_` holds the result, by label.

    Examples
    --------
    >>> from fastimb.base import BaseSampler
    >>> class EveryOther(BaseSampler):
    ...     _sampling_type = "bypass"
    ...     def _fit_resample(self, X, y):
    ...         return X[::2], y[::2]
    >>> EveryOther().fit_resample([[1], [2], [3]], [0, 0, 1])
    ([[1], [3]], [0, 1])
    """

    def __init__(self, sampling_strategy: Any = "auto") -> None:
        self.sampling_strategy = sampling_strategy

    if not TYPE_CHECKING:  # which would then accept any attribute

        def __getattr__(self, name: str) -> Any:
            if name in ("fit_sample", "sample"):  # which older tutorials call
                raise AttributeError(
                    f"{type(self).__name__} has no {name}. Call fit_resample(X, y) instead."
                )
            return object.__getattribute__(self, name)

    def set_fit_resample_request(self, **requests: bool | str | None) -> Any:
        """Ask a `Pipeline` for metadata, as `set_fit_request` does for other estimators."""
        routing = self.get_metadata_routing()
        for name, alias in requests.items():
            routing.fit.add_request(param=name, alias=alias)
        store_requests(self, routing)
        return self

    def __sklearn_tags__(self) -> ResamplingTags:
        return ResamplingTags()


@dataclass(kw_only=True, eq=False, repr=False)
class FunctionSampler(BaseSampler):
    """Resample with a function of your own.

    Parameters
    ----------
    func : callable, default=None
        Takes X, y and `kw_args`, and returns new X and y. With None they pass unchanged.
    accept_sparse : bool, default=True
        Whether a sparse X is allowed.
    kw_args : dict, default=None
        Keywords for `func`.
    validate : bool, default=True
        Check for finite numbers and class labels, and hand `func` arrays. Turn it off to pass
        X and y as they are: text, images or a regression target.

    Examples
    --------
    >>> from fastimb import FunctionSampler
    >>> def below(X, y, limit):
    ...     return X[X[:, 0] < limit], y[X[:, 0] < limit]
    >>> sampler = FunctionSampler(func=below, kw_args={"limit": 50})
    >>> sampler.fit_resample([[1], [99], [3]], [0, 0, 1])
    ([[1], [3]], [0, 1])
    """

    func: Callable[..., Any] | None = None
    accept_sparse: bool = True
    kw_args: dict[str, Any] | None = None
    validate: bool = True

    sampling_strategy = "auto"
    _sampling_type = "bypass"
    _rules = {
        "func": NONE | FUNCTION,
        "accept_sparse": FLAG,
        "kw_args": NONE | instance(dict),
        "validate": FLAG,
    }

    def fit(self, X: Any, y: Any, **params: Any) -> Any:
        """Check the input, if `validate` is set."""
        if self.validate:
            return super().fit(X, y)
        self._checked_workers()
        self.sampling_strategy_ = self.sampling_strategy
        return self

    def fit_resample(self, X: Any, y: Any, **params: Any) -> Xy:
        """Return what `func` makes of X and y."""
        if self.validate:
            return super().fit_resample(X, y, **params)
        return self.fit(X, y)._fit_resample(X, y, **params)

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = not self.validate
        return tags

    def _open(self, X: Any, y: Any) -> Dataset:
        if sparse.issparse(X) and not self.accept_sparse:
            raise TypeError("X is sparse, but accept_sparse is False. Use X.toarray().")
        return super()._open(X, y)

    def _fit_resample(self, X: Any, y: Any) -> Any:
        return (X, y) if self.func is None else self.func(X, y, **(self.kw_args or {}))


def is_sampler(estimator: Any) -> bool:
    """Whether the estimator resamples.

    Parameters
    ----------
    estimator : object
        Of any library. It resamples if it has `fit_resample`.

    Examples
    --------
    >>> from sklearn.preprocessing import StandardScaler
    >>> from fastimb import SMOTE
    >>> from fastimb.base import is_sampler
    >>> is_sampler(SMOTE()), is_sampler(StandardScaler())
    (True, False)
    """
    return hasattr(estimator, "fit_resample")


def record_features(estimator: Any, count: int, names: Any) -> None:
    """Set `n_features_in_`, and `feature_names_in_` if every column is named by a string."""
    estimator.n_features_in_ = count
    vars(estimator).pop("feature_names_in_", None)
    if names is not None and all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, object)


def _rows_of(container: Any, span: slice) -> Any:
    return container.iloc[span] if hasattr(container, "iloc") else container[span]
