from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._engine.draws import Seed, reseed
from .._engine.parameters import NONE, having, whole
from .._engine.plan import Plan
from .._engine.rows import Dataset
from .._engine.targets import Targets
from .._sampler import PlannedSampler, with_parameters
from ._selection import by_class
from .base import BaseUnderSampler


@with_parameters
class InstanceHardnessThreshold(PlannedSampler, BaseUnderSampler):
    """Keep the rows whose class a cross-validated classifier is surest of. Rows that tie at the
    threshold are all kept, so a class can stay larger than requested.

    Parameters
    ----------
    estimator : classifier, optional
        It needs `predict_proba`; by default, a random forest of 100 trees.
    sampling_strategy, random_state, n_jobs
        As for `RandomUnderSampler`.
    cv : int
        The number of folds.

    Attributes
    ----------
    sampling_strategy_, sample_indices_
        As for `RandomUnderSampler`.
    estimator_ : classifier
        What each fold clones; it is not fitted.
    """

    estimator: Any = None
    random_state: Seed = None
    cv: int = 5
    n_jobs: int | None = None

    _rules = {"estimator": NONE | having("fit", "predict_proba"), "cv": whole(2)}
    _lists_indices = True
    _miss_advice = "Rows that tie at the threshold are all kept: try a smoother estimator."

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        if (most := data.classes.counts.max()) < self.cv:
            raise ValueError(
                f"The largest class has {most} rows, too few for cv={self.cv} folds. Lower cv."
            )
        sureness = self._own_class_probabilities(data)

        def select(code: int, members: np.ndarray) -> np.ndarray:
            if not targets[code]:
                return members[:0]
            threshold = np.percentile(sureness[members], (1 - targets[code] / len(members)) * 100)
            return members[sureness[members] >= threshold]

        return by_class(data.classes, targets, select)

    def _own_class_probabilities(self, data: Dataset) -> np.ndarray:
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.model_selection import StratifiedKFold, cross_val_predict

        class Forest(RandomForestClassifier):
            def predict_proba(self, X: Any) -> np.ndarray:
                self.n_jobs = 1  # threads would add the trees up in any order
                return super().predict_proba(X)

        generator, n_jobs = check_random_state(self.random_state), self.n_jobs
        if self.estimator is None:
            self.estimator_ = RandomForestClassifier(random_state=self.random_state, n_jobs=n_jobs)
            model, n_jobs = Forest(random_state=self.random_state, n_jobs=data.workers.count), None
        else:
            self.estimator_ = model = reseed(clone(self.estimator), generator)
        columns = np.searchsorted(data.classes.present(), data.classes.codes)
        folds = StratifiedKFold(self.cv, shuffle=True, random_state=generator)
        probabilities = cross_val_predict(
            model, data.rows.numbers(), columns, cv=folds, n_jobs=n_jobs, method="predict_proba"
        )
        return probabilities[np.arange(len(columns)), columns]
