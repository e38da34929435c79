import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from .._engine.draws import Seed
from .._engine.parameters import FLAG, NONE, Rule, check_parameters, one_of
from ..pipeline import make_pipeline
from ..under_sampling import RandomUnderSampler
from ._stock import fit_as

_WEIGHTED = Rule(
    "a classifier whose fit takes sample_weight",
    lambda model: hasattr(model, "predict") and has_fit_parameter(model, "sample_weight"),
)
_RULES = {
    "estimator": NONE | _WEIGHTED,
    "algorithm": one_of("deprecated", "SAMME", "SAMME.R"),
    "replacement": FLAG,
}


class RUSBoostClassifier(AdaBoostClassifier):
    """AdaBoost (SAMME) in which each round learns from a new random under-sample.

    Errors and weights are still those of all the rows. Other parameters and attributes are those
    of scikit-learn's `AdaBoostClassifier`.

    Parameters
    ----------
    estimator : classifier, optional
        It must take sample weights. By default, a tree of depth 1.
    algorithm : str
        Has no effect, and warns if it is set.
    sampling_strategy, replacement
        As for `RandomUnderSampler`.

    Attributes
    ----------
    base_sampler_ : RandomUnderSampler
    samplers_, pipelines_ : list
        For each of `estimators_`, its fitted sampler, and the two as a `Pipeline`.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        algorithm: str = "deprecated",
        sampling_strategy: Any = "auto",
        replacement: bool = False,
        random_state: Seed = None,
    ) -> None:
        super().__init__(
            estimator,
            n_estimators=n_estimators,
            learning_rate=learning_rate,
            random_state=random_state,
        )
        self.algorithm = algorithm
        self.sampling_strategy = sampling_strategy
        self.replacement = replacement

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
        fit_as(AdaBoostClassifier, self, _Round(clone(learner), sampler), X, y, sample_weight)
        rounds: list[_Round] = vars(self)["estimators_"]
        self.estimator_, self.base_sampler_ = learner, sampler
        self.estimators_ = [each.learner for each in rounds]
        self.samplers_ = [each.sampler for each in rounds]
        self.pipelines_ = [make_pipeline(each.sampler, each.learner) for each in rounds]
        return self


class _Round(ClassifierMixin, BaseEstimator):
    """Parameters are seeded in order of name: the learner's, then the sampler's."""

    def __init__(self, learner: Any, sampler: RandomUnderSampler) -> None:
        self.learner = learner
        self.sampler = sampler

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray) -> "_Round":
        self.classes_ = np.unique(y)
        X, y = self.sampler.fit_resample(X, y)
        self.learner.fit(X, y, sample_weight=sample_weight[self.sampler.sample_indices_])
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.learner.predict(X)
