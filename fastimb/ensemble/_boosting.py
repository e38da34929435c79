import warnings
from dataclasses import field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from .._docs import UNDER_SAMPLING, documented
from .._engine.draws import Seed
from .._engine.parameters import FLAG, NONE, Rule, check_parameters, one_of
from .._sampler import with_parameters
from .._sklearn_private import fit_as
from ..pipeline import make_pipeline
from ..under_sampling import RandomUnderSampler
from ._bagging import ENSEMBLE

_WEIGHTED = Rule(
    "a classifier whose fit takes sample_weight",
    lambda model: hasattr(model, "predict") and has_fit_parameter(model, "sample_weight"),
)
_RULES = {
    "estimator": NONE | _WEIGHTED,
    "algorithm": one_of("deprecated", "SAMME", "SAMME.R"),
    "replacement": FLAG,
}


@with_parameters
@documented(UNDER_SAMPLING, ENSEMBLE)
class RUSBoostClassifier(AdaBoostClassifier):
    """AdaBoost (SAMME) in which each round learns from a new random under-sample.

    Errors and weights are still those of all the rows. It is a scikit-learn `AdaBoostClassifier`,
    with that class's methods and attributes.

    Parameters
    ----------
    estimator : classifier, default=None
        It must take sample weights. None is a tree of depth 1.
    n_estimators : int, default=50
        The largest number of rounds. Boosting stops early if a member makes no errors.
    learning_rate : float, default=1.0
        A factor on the weight of each member's vote.
    algorithm : str, default="deprecated"
        Has no effect, and warns if it is set.
    {sampling_strategy, replacement, random_state}

    Attributes
    ----------
    {classes_, base_sampler_, samplers_, pipelines_}

    References
    ----------
    Seiffert, Khoshgoftaar, Van Hulse and Napolitano (2010). RUSBoost: a hybrid approach to
    alleviating class imbalance.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb.ensemble import RUSBoostClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = RUSBoostClassifier(n_estimators=10, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = 50
    learning_rate: float = 1.0
    algorithm: str = "deprecated"
    sampling_strategy: Any = "auto"
    replacement: bool = False
    random_state: Seed = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "RUSBoostClassifier":
        """Boost, from these starting weights."""
        check_parameters(self, _RULES)
        if self.algorithm != "deprecated":
            message = "RUSBoostClassifier's algorithm has no effect: it is always SAMME."
            warnings.warn(message, FutureWarning, stacklevel=2)
        learner = DecisionTreeClassifier(max_depth=1) if self.estimator is None else self.estimator
        sampler = RandomUnderSampler(
            sampling_strategy=self.sampling_strategy, replacement=self.replacement
        )
        member = _Round(learner=clone(learner), sampler=sampler)
        fit_as(AdaBoostClassifier, self, member, X, y, sample_weight)
        rounds: list[_Round] = vars(self)["estimators_"]
        self.estimator_ = learner
        self.base_sampler_ = sampler
        self.estimators_ = [each.learner for each in rounds]
        self.samplers_ = [each.sampler for each in rounds]
        self.pipelines_ = list(map(make_pipeline, self.samplers_, self.estimators_))
        return self


@with_parameters
class _Round(ClassifierMixin, BaseEstimator):
    """Parameters are seeded in order of name: the learner's, then the sampler's."""

    learner: Any
    sampler: RandomUnderSampler

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray) -> "_Round":
        self.classes_ = np.unique(y)
        X, y = self.sampler.fit_resample(X, y)
        self.learner.fit(X, y, sample_weight=sample_weight[self.sampler.sample_indices_])
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.learner.predict(X)
