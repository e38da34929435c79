"""Moving probabilities from one set of class sizes to another, by Bayes' rule."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from .._containers.labels import classes_of
from .._engine.parameters import Rule
from .._sampler import weighs
from ..exceptions import ParameterError
from ..pipeline import Pipeline
from ..pipeline._steps import chained

_LEAST_PROBABILITY = np.finfo(np.float32).tiny  # since scikit-learn refuses the logarithm of 0
_RESAMPLING_MODEL = Rule(
    "a fastimb Pipeline with a sampler and predict_proba",
    lambda given: (
        isinstance(given, Pipeline) and given._has_samplers() and hasattr(given, "predict_proba")
    ),
)


def correct_prior(probabilities: Any, *, original: Any, resampled: Any) -> np.ndarray:
    """Probabilities of a model fitted on resampled rows, at the original class sizes.

    Each class's probability is multiplied by `original / resampled`, and each row is scaled to
    sum to 1. In principle this is exact for random over- and under-sampling only. SMOTE, ADASYN
    and the cleaners also change where a class's rows lie: recalibrate after those.

    Parameters
    ----------
    probabilities : array
        Rows by classes, or for two classes a vector for the second. The result has this shape.
    original, resampled : array
        The size or share of each class, in the order of the columns.

    References
    ----------
    Saerens, Latinne and Decaestecker, "Adjusting the Outputs of a Classifier to New a Priori
    Probabilities: A Simple Procedure", Neural Computation 14, 2002.

    Examples
    --------
    >>> from fastimb.evaluation import correct_prior
    >>> correct_prior([0.5, 0.9], original=[90, 10], resampled=[90, 90]).round(2)
    array([0.1, 0.5])
    """
    given = np.asarray(probabilities, float)
    table = np.column_stack([1 - given, given]) if given.ndim == 1 else given
    if table.ndim != 2 or not ((table >= 0) & (table <= 1)).all() or not table.any(axis=1).all():
        raise ValueError("probabilities must be rows by classes, from 0 to 1, and no row all 0.")
    for name, sizes in [("original", original), ("resampled", resampled)]:
        if np.shape(sizes) != table.shape[1:] or not all(0 < size < np.inf for size in sizes):
            raise ValueError(
                f"{name} must list a positive size for each of the {table.shape[1]} classes, in "
                f"the order of the columns, not {sizes!r}."
            )
    scaled = table * (np.asarray(original, float) / np.asarray(resampled, float))
    scaled /= scaled.sum(axis=1, keepdims=True)
    return scaled[:, 1] if given.ndim == 1 else scaled


def reweighted(model: Any, factors: np.ndarray) -> Any:
    """A fitted model with each class's probability multiplied by a factor, in scikit-learn's terms.

    A linear model that is set by hand adds the logarithms, and its softmax scales each row to sum
    to 1. Scores that are not probabilities are treated as their logarithms, and stay scores.
    """
    if hasattr(model, "predict_proba"):
        logs = [model.predict_proba, partial(np.maximum, _LEAST_PROBABILITY), np.log]
        line = LogisticRegression()
    else:
        logs = [model.decision_function]
        line = LinearSVC()
    slopes = np.eye(len(factors))
    offsets = np.log(factors)
    if len(factors) == 2:  # a linear model of two classes has one score, their difference
        slopes = np.diff(slopes, axis=0)
        offsets = np.diff(offsets)
    line.coef_ = slopes
    line.intercept_ = offsets
    line.classes_ = model.classes_
    return chained(*logs, line)


@dataclass(eq=False, repr=False)
class PriorCorrectedClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """A resampling `Pipeline` whose probabilities are put through `correct_prior`.

    `predict` follows the corrected probabilities, so it favours the large class again.

    Parameters
    ----------
    estimator : fastimb.pipeline.Pipeline
        A clone of it is fitted.

    Attributes
    ----------
    estimator_ : Pipeline
        The fitted clone.
    original_counts_, resampled_counts_ : ndarray
        For each of `classes_`, its rows before the samplers and after them.

    References
    ----------
    Saerens, Latinne and Decaestecker, "Adjusting the Outputs of a Classifier to New a Priori
    Probabilities: A Simple Procedure", Neural Computation 14, 2002.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fastimb import RandomOverSampler
    >>> from fastimb.evaluation import PriorCorrectedClassifier
    >>> from fastimb.pipeline import make_pipeline
    >>> X, y = make_classification(200, weights=[0.8], flip_y=0, random_state=0)
    >>> pipeline = make_pipeline(RandomOverSampler(random_state=0), LogisticRegression())
    >>> model = PriorCorrectedClassifier(pipeline).fit(X, y)
    >>> model.original_counts_, model.resampled_counts_
    (array([161,  39]), array([161, 161]))
    """

    estimator: Pipeline

    def fit(self, X: Any, y: Any, **params: Any) -> "PriorCorrectedClassifier":
        """Fit the pipeline with `params`, and count the classes on both sides of its samplers."""
        _RESAMPLING_MODEL.check("PriorCorrectedClassifier's estimator", self.estimator)
        if any(weighs(step) for _, step in self.estimator.steps):
            raise ParameterError(
                "This Pipeline's sampler gives weights, which already correct the probabilities. "
                "Fit it without PriorCorrectedClassifier."
            )
        self.estimator_ = clone(self.estimator)
        learnt = self.estimator_._fit_all("fit", X, y, params)[1]
        before = classes_of(y)
        after = classes_of(learnt)
        self.classes_ = after.labels
        self.original_counts_ = before.counts[[before.code_of[label] for label in after.labels]]
        self.resampled_counts_ = after.counts
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the pipeline was fitted on."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of those columns, if they have names."""
        return self.estimator_.feature_names_in_

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities at the class sizes that `fit` was given."""
        check_is_fitted(self)
        return correct_prior(
            self.estimator_.predict_proba(X),
            original=self.original_counts_,
            resampled=self.resampled_counts_,
        )

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class, after correction."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def for_serving(self) -> Any:
        """A copy as scikit-learn's own `Pipeline`, with the correction and without the samplers.

        It predicts the same but for rounding, and loads where fastimb is not installed.
        """
        check_is_fitted(self)
        factors = self.original_counts_ / self.resampled_counts_
        return reweighted(self.estimator_.for_serving(), factors)

    def get_metadata_routing(self) -> MetadataRouter:
        """Whatever the pipeline requests for `fit` goes to it."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
