from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._engine.draws import Seed, reseed
from .._engine.parameters import NONE, having, whole
from .._engine.plan import by_class
from .._engine.targets import Targets
from ..plans import Dataset, Plan, PlannedSampler, Workload, with_parameters
from .base import BaseUnderSampler

_FOREST_ROW_BYTES = 8000  # a hundred full trees, grown on noisy labels


@with_parameters
class InstanceHardnessThreshold(PlannedSampler, BaseUnderSampler):
    """Keep the rows whose class a cross-validated classifier is surest of. Rows that tie at the
    threshold are all kept, so a class can stay larger than requested.

    Parameters
    ----------
    estimator : classifier, default=None
        It needs `predict_proba`. None is a random forest of 100 trees.
    {sampling_strategy, random_state}
    cv : int, default=5
        The number of folds.
    {n_jobs}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_}
    estimator_ : classifier
        The classifier that is cloned for each fold. It is not fitted itself.

    References
    ----------
    Smith, Martinez and Giraud-Carrier (2014). An instance level analysis of data complexity.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    >>> from fastimb import InstanceHardnessThreshold
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> sampler = InstanceHardnessThreshold(estimator=LinearDiscriminantAnalysis(), random_state=0)
    >>> X_new, y_new = sampler.fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 424)
    """

    estimator: Any = None
    random_state: Seed = None
    cv: int = 5
    n_jobs: int | None = None

    _rules = {"estimator": NONE | having("fit", "predict_proba"), "cv": whole(2)}

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        if (most := data.classes.counts.max()) < self.cv:
            raise ValueError(
                f"The largest class has {most} rows, too few for cv={self.cv} folds. Lower cv."
            )
        sureness = self._own_class_probabilities(data)
        chosen = {}
        for code, count in targets.items():
            members = data.classes.members(code)
            threshold = np.percentile(sureness[members], (1 - count / len(members)) * 100)
            chosen[code] = members[sureness[members] >= threshold] if count else members[:0]
        advice = "Rows that tie at the threshold are all kept: try a smoother estimator."
        return by_class(data.classes, chosen, advice)

    def held_bytes(self, work: Workload) -> float:
        return _FOREST_ROW_BYTES * work.n_rows

    def _own_class_probabilities(self, data: Dataset) -> np.ndarray:
        """For each row, from a model that never saw it."""
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.model_selection import StratifiedKFold, cross_val_predict

        class Forest(RandomForestClassifier):
            def predict_proba(self, X: Any) -> np.ndarray:
                self.n_jobs = 1  # threads would add the trees up in any order
                return super().predict_proba(X)

        generator = check_random_state(self.random_state)
        n_jobs = self.n_jobs
        if self.estimator is None:
            self.estimator_ = RandomForestClassifier(random_state=self.random_state, n_jobs=n_jobs)
            model = Forest(random_state=self.random_state, n_jobs=data.workers.count)
            n_jobs = None
        else:
            self.estimator_ = model = reseed(clone(self.estimator), generator)
        columns = np.searchsorted(data.classes.present(), data.classes.codes)
        folds = StratifiedKFold(self.cv, shuffle=True, random_state=generator)
        probabilities = cross_val_predict(
            model, data.rows.numbers(), columns, cv=folds, n_jobs=n_jobs, method="predict_proba"
        )
        return probabilities[np.arange(len(columns)), columns]
