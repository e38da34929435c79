from typing import Any

import numpy as np
from sklearn.base import clone

from .._docs import OVER_SAMPLING, documented
from .._engine.draws import Seed
from .._engine.parameters import NONE, Rule
from .._engine.tags import ResamplingTags, tags_of
from .._engine.targets import CLEAN, OVER, Targets
from .._planning.needs import id_bytes
from .._planning.search import imposed_settings
from .._sampler import has_plan
from ..over_sampling import SMOTE
from ..plans import Dataset, Plan, SearchingSampler, Workload, with_parameters
from ..under_sampling import EditedNearestNeighbours, TomekLinks

_USUAL_CLEANERS = {"enn": EditedNearestNeighbours, "tomek": TomekLinks}

_COMBINED = """
smote : sampler, default=None
    An over-sampler to use instead of `SMOTE`. It keeps its own settings and seed.
sampling_strategy_ : str, float, dict or callable
    The parameter, as it was given.
smote_ : sampler
    The first step, fitted.
"""


def _step(kind: str) -> Rule:
    return NONE | Rule(
        f"one of fastimb's samplers for {kind} that give no weights (chain others in a Pipeline)",
        lambda sampler: has_plan(sampler) and sampler._sampling_type == kind and not sampler.weighs,
    )


@with_parameters
class _Combined(SearchingSampler):
    random_state: Seed = None
    smote: Any = None

    streams = True
    _cleaner = ""  # the parameter that may hold the second step
    _sampling_type = "bypass"  # each step resolves its own strategy
    _rules = {"smote": _step(OVER), "enn": _step(CLEAN), "tomek": _step(CLEAN)}

    def held_bytes(self, work: Workload) -> float:
        """Bytes for the enlarged table's codes and the ids kept. The steps count their own."""
        total = work.after.sum(dtype=float)
        return work.paged(total * (np.min_scalar_type(len(work.after)).itemsize + id_bytes(total)))

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        self.smote_, cleaner = steps = self._steps()
        setattr(self, f"{self._cleaner}_", cleaner)
        for step in steps:
            if hasattr(step, "device"):
                step.set_params(**imposed_settings(self.device, self.metric))
        grown = self._plan_of_step(self.smote_, data)
        enlarged = data.after(grown)
        kept = self._plan_of_step(cleaner, enlarged).base_rows(dtype=enlarged.classes.id_type)
        return grown.select(kept)

    def _steps(self) -> list[Any]:
        """Copies of the steps that were given. The usual SMOTE shares this sampler's generator."""
        smote, cleaner = clone([self.smote, getattr(self, self._cleaner)], safe=False)
        settings = self._search_settings()
        return [
            smote
            or SMOTE(
                sampling_strategy=self.sampling_strategy, random_state=self.random_state, **settings
            ),
            cleaner or _USUAL_CLEANERS[self._cleaner](sampling_strategy="all", **settings),
        ]

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = super().__sklearn_tags__()
        # The cleaner searches the categories of a table whose numbers alone were moved.
        if tags_of(self.smote).sampler_tags.columns == "categories":
            tags.sampler_tags.columns = "categories"
        return tags


@documented(OVER_SAMPLING, _COMBINED)
@with_parameters
class SMOTEENN(_Combined):
    """`SMOTE`, and then `EditedNearestNeighbours` on every class.

    Parameters
    ----------
    {sampling_strategy, random_state, smote}
    enn : sampler, default=None
        A cleaner to use instead. It keeps its own settings.
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, smote_, recall_}
    enn_ : sampler
        The second step, fitted.

    References
    ----------
    Batista, Prati and Monard (2004). A study of the behavior of several methods for balancing
    machine learning training data.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import SMOTEENN
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = SMOTEENN(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 617)
    """

    enn: Any = None

    _cleaner = "enn"


@documented(OVER_SAMPLING, _COMBINED)
@with_parameters
class SMOTETomek(_Combined):
    """`SMOTE`, and then `TomekLinks` on every class.

    Parameters
    ----------
    {sampling_strategy, random_state, smote}
    tomek : sampler, default=None
        A cleaner to use instead. It keeps its own settings.
    {algorithm, n_jobs, on_small_class, verbose, device, metric}

    Attributes
    ----------
    {sampling_strategy_, smote_, recall_}
    tomek_ : sampler
        The second step, fitted.

    References
    ----------
    Batista, Bazzan and Monard (2003). Balancing training data for automated annotation of keywords:
    a case study.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import SMOTETomek
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = SMOTETomek(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 698)
    """

    tomek: Any = None

    _cleaner = "tomek"
