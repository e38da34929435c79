from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._engine.draws import Seed
from .._engine.parameters import NONE, having, number
from .._engine.targets import Targets
from .._planning.growth import interpolated
from ..plans import Dataset, Growth, Plan, SearchingSampler, Workload, with_parameters
from ._borderline import in_danger
from .base import BaseOverSampler

_SVC_CACHE_BYTES = 210 * 10**6


@with_parameters
class SVMSMOTE(SearchingSampler, BaseOverSampler):
    """SMOTE from support vectors: towards neighbours from those in danger, away from them for
    the safe ones. Support vectors among other classes alone are noise, and are not used.

    As in imbalanced-learn, and unlike the paper, the two groups share the new rows at random. If
    one is empty, the other makes them all.

    Parameters
    ----------
    {sampling_strategy, random_state, k_neighbors, m_neighbors}
    svm_estimator : estimator, default=None
        A classifier that sets `support_`. None is scikit-learn's `SVC`.
    out_step : float, default=0.5
        How far a safe row may step away, as a share of the distance to its neighbour.
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, nn_k_, nn_m_, recall_}
    svm_estimator_ : estimator
        Fitted on all rows.

    References
    ----------
    Nguyen, Cooper and Kamei (2009). Borderline over-sampling for imbalanced data classification.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import SVMSMOTE
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = SVMSMOTE(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 714)
    """

    random_state: Seed = None
    k_neighbors: Any = 5
    m_neighbors: Any = 10
    svm_estimator: Any = None
    out_step: float = 0.5

    _rules = {"svm_estimator": NONE | having("fit", "predict"), "out_step": number(0, 1)}

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        from sklearn.svm import SVC

        search = self.make_search(data, "k_neighbors")
        wide = self.make_search(data, "m_neighbors")
        self.nn_k_ = search.estimator
        self.nn_m_ = wide.estimator
        seed = self.random_state
        given = self.svm_estimator
        self.svm_estimator_ = SVC(random_state=seed) if given is None else clone(given)
        m = wide.usable_k(None)
        parts = []
        growth = Growth(data, targets, search)
        generator = check_random_state(seed)
        n_other = wide.count_others(dict.fromkeys(growth.ks, m))
        for code, members, k, count in growth:
            # 1. Sort the class's support vectors into those in danger, the safe, and noise.
            support = self._support(data, code)
            others = n_other[code][members.searchsorted(support)]
            danger = support[in_danger(others, m)]
            safe = support[2 * others < m]
            if not len(danger) + len(safe):
                raise ValueError(
                    f"Every support vector of class {data.classes.name(code)} is noise: all of its "
                    f"{m} neighbours are of other classes. Raise m_neighbors, or use SMOTE."
                )
            # 2. Step towards neighbours from the first, and away from them from the second.
            inward = int(generator.beta(10, 10) * (count + 1))
            inward = count if not len(safe) else inward if len(danger) else 0
            pool = search.among(members)
            for bases, share, scale in (danger, inward, 1), (safe, count - inward, -self.out_step):
                if share:
                    parts.append(interpolated(pool, bases, k, share, code, seed))
                    parts[-1].scale = scale
        return growth.plan(parts)

    def held_bytes(self, work: Workload) -> float:
        return _SVC_CACHE_BYTES

    def _support(self, data: Dataset, code: int) -> np.ndarray:
        svm = self.svm_estimator_
        # A fit draws from a generator, so only with an integer seed can one serve every class.
        if not (isinstance(self.random_state, Integral) and hasattr(svm, "support_")):
            svm.fit(data.rows.numbers(), data.classes.for_estimators())
        if not hasattr(svm, "support_"):
            raise RuntimeError(f"svm_estimator must set support_ when fitted, as SVC does: {svm}.")
        return svm.support_[data.classes.codes[svm.support_] == code].astype(np.intp)
