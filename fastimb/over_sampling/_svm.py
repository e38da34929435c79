from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._engine.parameters import NONE, having, number
from .._engine.plan import Part, Plan
from .._engine.rows import Dataset
from .._engine.targets import Targets
from .._sampler import with_parameters
from ._border import count_outsiders, in_danger
from ._interpolation import NeighborOverSampler, interpolate


@with_parameters
class SVMSMOTE(NeighborOverSampler):
    """SMOTE from support vectors: towards neighbours from those in danger, away from them for
    the safe ones. Support vectors among outsiders alone are noise, and are not used.

    As in imbalanced-learn, and unlike Nguyen et al. (2009), the two groups share the new rows at
    random. If one is empty, the other makes them all.

    Parameters
    ----------
    sampling_strategy, random_state, k_neighbors, algorithm, n_jobs, on_small_class, verbose
        As for `SMOTE`.
    m_neighbors : int or estimator
        As for `BorderlineSMOTE`.
    svm_estimator : estimator, optional
        A classifier that sets `support_`; by default, scikit-learn's `SVC`.
    out_step : float
        How far a safe row may step away, as a share of the distance to its neighbour.

    Attributes
    ----------
    sampling_strategy_, recall_
        As for `SMOTE`.
    nn_k_, nn_m_, svm_estimator_ : estimator
    """

    k_neighbors: Any = 5
    m_neighbors: Any = 10
    svm_estimator: Any = None
    out_step: float = 0.5

    _rules = {"svm_estimator": NONE | having("fit", "predict"), "out_step": number(0, 1)}

    def _plan(self, data: Dataset, targets: Targets) -> Plan:
        from sklearn.svm import SVC

        search, wide = self._search(data, self.k_neighbors), self._search(data, self.m_neighbors)
        self.nn_k_, self.nn_m_ = search.estimator, wide.estimator
        seed, classes, given = self.random_state, data.classes, self.svm_estimator
        self.svm_estimator_ = SVC(random_state=seed) if given is None else clone(given)
        m = self._usable_k("m_neighbors", wide.k, "X", len(data.rows))
        generator = check_random_state(seed)

        def grow(code: int, members: np.ndarray, k: int, count: int) -> list[Part]:
            support = self._support(data)
            support = support[classes.codes[support] == code]
            outsiders = count_outsiders(wide, classes, code, support, m)
            danger, safe = support[in_danger(outsiders, m)], support[2 * outsiders < m]
            if not len(danger) + len(safe):
                raise ValueError(
                    f"Every support vector of class {classes.name(code)} is noise: all of its "
                    f"{m} neighbours are of other classes. Raise m_neighbors, or use SMOTE."
                )
            inward = int(generator.beta(10, 10) * (count + 1))
            inward = count if not len(safe) else inward if len(danger) else 0
            pool, parts = search.among(members), list[Part]()
            for bases, n, scale in ((danger, inward, 1.0), (safe, count - inward, -self.out_step)):
                if n:
                    part = interpolate(pool, bases, k, n, code, seed, data.workers)
                    part.scale = scale
                    parts.append(part)
            pool.publish()
            return parts

        return self._grow(data, targets, "k_neighbors", search.k, grow)

    def _support(self, data: Dataset) -> np.ndarray:
        svm = self.svm_estimator_
        # A fit draws from a generator, so only with an integer seed can one serve every class.
        if not (isinstance(self.random_state, Integral) and hasattr(svm, "support_")):
            svm.fit(data.rows.numbers(), data.classes.for_estimators())
        if not hasattr(svm, "support_"):
            raise RuntimeError(f"svm_estimator must set support_ when fitted, as SVC does: {svm}.")
        return svm.support_.astype(np.intp)
