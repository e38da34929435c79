from collections.abc import Iterable
from dataclasses import field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin

from .._docs import documented
from .._engine.plan import Plan
from .._engine.tags import ResamplingTags
from .._engine.threads import Workers
from .._sampler import weighs, with_parameters
from ..base import Xy, record_features
from ._blocks import indexed_like, open_table
from ._findings import find_roles
from ._fitting import checked_sampler, fit_table
from ._resample import TABLE_PARAMETERS, ColumnNames
from ._roles import NO_TARGET, Keywords


@documented(TABLE_PARAMETERS)
@with_parameters
class TableSampler(OneToOneFeatureMixin, BaseEstimator):
    """`fastimb.resample` as a step of a `fastimb.pipeline.Pipeline`.

    Put it before the steps that encode the table. Like any sampler it is skipped when the pipeline
    predicts, so it drops no column: leave carried ones out in a later step.

    Parameters
    ----------
    sampler : sampler, default=None
        Any sampler. None means `SMOTE()`. A search sets its parameters as `sampler__name`.
    {carry, categorical, together, within, vectors, numbers, scale}

    Attributes
    ----------
    sampler_ : estimator
        A fitted clone of `sampler`.
    roles_ : dict
        By column: "number", "vector", "category", "within" or "carry".
    found_ : list of str
        What was found about the columns, as `Resampled.found` tells it.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastimb import SMOTE, TableSampler
    >>> X = pd.DataFrame({"id": range(40), "amount": [n / 4 for n in range(40)], "shop": "web"})
    >>> step = TableSampler(SMOTE(random_state=0))
    >>> X_new, y_new = step.set_params(sampler__k_neighbors=3).fit_resample(X, X["id"] < 10)
    >>> X_new.shape, int(y_new.sum())
    ((60, 3), 30)
    """

    sampler: Any = field(default=None, kw_only=False)
    carry: ColumnNames = None
    categorical: ColumnNames = None
    together: Iterable[Iterable[Any]] | None = None
    within: ColumnNames = None
    vectors: ColumnNames = None
    numbers: ColumnNames = None
    scale: str | None = "standard"

    @property
    def weighs(self) -> bool:
        """Whether the sampler gives weights, which a `Pipeline` hands to its model."""
        return weighs(self.sampler)

    @property
    def sample_weight_(self) -> np.ndarray:
        """The weights that the sampler gave, one for each output row."""
        return self.sampler_.sample_weight_

    def fit(self, X: Any, y: Any) -> "TableSampler":
        """Resample, and keep only the fitted attributes."""
        self._resample(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> Xy:
        """Return the resampled table and labels, in the kinds of container that they came in."""
        return self._resample(X, y)[:2]

    def _resample(self, X: Any, y: Any) -> tuple[Any, Any, Plan]:
        sampler = checked_sampler(self.sampler)
        source = open_table(X)
        keywords = Keywords(**{name: getattr(self, name) for name in Keywords.__annotations__})
        roles = find_roles(source, NO_TARGET, sampler, keywords)
        self.sampler_, plan, classes, rows, made, labels = fit_table(source, y, roles, sampler)
        self.roles_ = dict(roles.by_name)
        self.found_ = rows.found
        record_features(self, len(source.names), source.names)
        y = labels.make(plan, slice(0, len(plan)), classes, Workers(1))
        return made.native, indexed_like(made, y), plan

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = ResamplingTags()
        tags.sampler_tags.lineage = True
        tags.input_tags.string = tags.input_tags.allow_nan = tags.input_tags.categorical = True
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        return tags
