from dataclasses import field
from math import pi, tan
from typing import Any

import numpy as np
from numpy.random import RandomState
from scipy.sparse import issparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.ensemble import VotingClassifier
from sklearn.preprocessing import LabelEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._containers.frames import as_frame, has_index
from .._containers.indexing import count_rows, rows_at
from .._containers.labels import classes_of
from .._docs import documented
from .._engine.draws import Seed, reseed
from .._engine.parameters import NONE, SEED, check_parameters, having, whole
from .._engine.targets import require_two_classes
from .._sampler import with_parameters
from ..pipeline._steps import served
from ._bagging import ENSEMBLE

_RULES = {
    "estimator": NONE | having("fit", "predict", "get_params"),
    "n_estimators": whole(1),
    "n_bins": whole(1),
    "random_state": SEED,
}


def self_paced(
    hardness: np.ndarray, count: int, alpha: float, n_bins: int, generator: RandomState
) -> np.ndarray:
    """Draw `count` positions in `hardness`, with replacement."""
    least = hardness.min()
    most = hardness.max()
    if least == most:
        return generator.randint(len(hardness), size=count)
    # 1. Cut the range of hardness into bins of equal width.
    bins = np.minimum((hardness - least) / (most - least) * n_bins, n_bins - 1).astype(np.intp)
    sizes = np.bincount(bins)
    sums = np.bincount(bins, hardness)
    filled = np.flatnonzero(sizes)
    # 2. Share the draws out. While alpha is small, easy bins get most; later all get as many.
    weights = 1 / (sums[filled] / sizes[filled] + alpha)
    quotas = (count * (weights / weights.sum())).astype(np.intp)
    quotas[np.argsort(-sizes[filled], kind="stable")[: count - quotas.sum()]] += 1
    # 3. Draw evenly within each bin.
    return np.concatenate(
        [
            generator.choice(np.flatnonzero(bins == b), n)
            for b, n in zip(filled, quotas, strict=True)
        ]
    )


@with_parameters
@documented(ENSEMBLE)
class SelfPacedEnsembleClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Members that each learn from the rare rows and as many others, chosen by their hardness.

    A row's hardness is how wrong the earlier members are about it. Later members see more of the
    hard rows, and never only those. Members are fitted in turn, and each scores the data once.
    The probabilities rank rows well, but are not calibrated.

    Parameters
    ----------
    estimator : classifier, default=None
        None is an unpruned decision tree. It is given rows in the container that X came in. One
        with no `predict_proba` is read through the softmax of its `decision_function`, or else by
        its votes.
    n_estimators : int, default=50
        The number of members.
    n_bins : int, default=5
        The number of bins into which a class's rows are sorted by hardness. Each member draws rows
        from every bin.
    {random_state}

    Attributes
    ----------
    {classes_}
    estimators_ : list of classifiers
        The fitted members.
    estimators_samples_ : list of ndarray
        For each member, the input rows that it learnt from, as often as they were drawn.

    References
    ----------
    Liu, Cao, Gao, Bian, Chen, Chang and Liu (2020). Self-paced ensemble for highly imbalanced
    massive data classification.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb.ensemble import SelfPacedEnsembleClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = SelfPacedEnsembleClassifier(n_estimators=10, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = field(default=50, kw_only=False)
    n_bins: int = 5
    random_state: Seed = None

    def fit(self, X: Any, y: Any) -> "SelfPacedEnsembleClassifier":
        """Fit the members in turn."""
        check_parameters(self, _RULES)
        X, y = validate_data(self, _indexable(X), y, skip_check_array=True)
        if count_rows(X) != len(y := column_or_1d(y, warn=True)) or not len(y):
            raise ValueError(f"X has {count_rows(X):,} rows, and y has {len(y):,} labels.")
        classes = classes_of(y)
        require_two_classes(classes)
        self.classes_ = classes.labels
        generator = check_random_state(self.random_state)
        self.estimators_ = []
        self.estimators_samples_ = []
        fewest = classes.counts.min()
        by_class = list(map(classes.members, classes.present()))
        errors = np.zeros(len(y))
        for turn in range(self.n_estimators):
            alpha = tan(pi / 2 * turn / max(self.n_estimators - 1, 1))
            drawn = []
            for rows in by_class:
                if len(rows) > fewest:
                    hardness = errors[rows] / max(turn, 1)
                    rows = rows[self_paced(hardness, fewest, alpha, self.n_bins, generator)]
                drawn.append(rows)
            rows = np.concatenate(drawn)
            member = reseed(clone(self._member()), generator)
            member.fit(rows_at(X, rows), classes.for_estimators(rows))
            self.estimators_.append(member)
            self.estimators_samples_.append(rows)
            if turn + 1 < self.n_estimators:
                errors += 1 - self._chances(member, X)[classes.everyone(), classes.codes]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The mean of the members' probabilities, with a column for each of `classes_`."""
        check_is_fitted(self)
        X = _indexable(X)
        if np.ndim(X) != 1:  # texts, or a mistake that a member will name
            validate_data(self, X, reset=False, skip_check_array=True)
        total: Any = sum(self._chances(member, X) for member in self.estimators_)
        return total / len(self.estimators_)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def for_serving(self) -> VotingClassifier:
        """A copy as scikit-learn's soft vote, which predicts the same and loads without fastimb."""
        check_is_fitted(self)
        having("predict_proba").check("To be served, the estimator", self._member())
        vote = VotingClassifier([], voting="soft")
        vote.estimators_ = [served("estimator", member) for member in self.estimators_]
        vote.classes_ = self.classes_
        vote.le_ = LabelEncoder().fit(self.classes_)
        return vote

    def _member(self) -> Any:
        return DecisionTreeClassifier() if self.estimator is None else self.estimator

    def _chances(self, member: Any, X: Any) -> np.ndarray:
        if hasattr(member, "predict_proba"):
            return np.asarray(member.predict_proba(X), np.float64)
        if not hasattr(member, "decision_function"):
            return (np.asarray(member.predict(X))[:, None] == self.classes_).astype(np.float64)
        scores = np.asarray(member.decision_function(X), np.float64)
        return softmax(np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores, 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        member = get_tags(self._member()).input_tags
        tags.input_tags.sparse = member.sparse
        tags.input_tags.allow_nan = member.allow_nan
        return tags


def _indexable(X: Any) -> Any:
    if issparse(X):
        return X.tocsr()
    if isinstance(X, list):
        return X if X and isinstance(X[0], str) else np.asarray(X)
    return X if has_index(X) or as_frame(X) is not None else np.asarray(X)
