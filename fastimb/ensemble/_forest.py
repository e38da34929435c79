import warnings
from collections.abc import Mapping
from dataclasses import field
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score
from sklearn.preprocessing import normalize
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import validate_data

from .._containers.labels import as_labels
from .._docs import UNDER_SAMPLING, documented
from .._engine.draws import Seed
from .._engine.parameters import (
    FLAG,
    FUNCTION,
    JOBS,
    NONE,
    SEED,
    SHARE,
    check_parameters,
    instance,
    one_of,
    whole,
)
from .._engine.threads import Workers
from .._planning.dataset import Dataset, open_dataset
from .._sampler import with_parameters
from .._sklearn_private import checked_weights
from ..pipeline import make_pipeline
from ..under_sampling import RandomUnderSampler
from ._bagging import ENSEMBLE

_SEEDS = np.iinfo(np.int32).max
_RULES = {
    "n_estimators": whole(1),
    "bootstrap": FLAG,
    "oob_score": FLAG | FUNCTION,
    "replacement": FLAG,
    "n_jobs": JOBS,
    "random_state": SEED,
    "verbose": whole(0),
    "warm_start": FLAG,
    "class_weight": NONE | one_of("balanced", "balanced_subsample") | instance(Mapping),
    "max_samples": NONE | whole(1) | SHARE,
}


@with_parameters
@documented(UNDER_SAMPLING, ENSEMBLE)
class BalancedRandomForestClassifier(RandomForestClassifier):
    """A random forest in which each tree grows on its own balanced sample.

    It is a scikit-learn `RandomForestClassifier`, with that class's methods and attributes.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that a split lowers.
    max_depth : int, default=None
        None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows of a node that is split, as a number or a share.
    min_samples_leaf : int or float, default=1
        The fewest rows of a leaf, as a number or a share.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the weight in a leaf.
    max_features : {"sqrt", "log2", None}, int or float, default="sqrt"
        The columns tried at each split.
    max_leaf_nodes : int, default=None
        Grow the best splits first, up to this many leaves.
    min_impurity_decrease : float, default=0.0
        The least that a split must gain.
    bootstrap : bool, default=False
        Draw again, with replacement, from each tree's balanced sample.
    oob_score : bool or callable, default=False
        Score each row with the trees that never saw it, in `oob_score_`. It needs `bootstrap`.
    sampling_strategy : str, float, dict or callable, default="all"
        For each tree's `RandomUnderSampler`. "all" draws every class to the size of the smallest,
        a float is the ratio of two classes afterwards, and a dict gives sizes by label.
    replacement : bool, default=True
        Whether that sampler may draw a row more than once.
    {n_jobs, random_state, verbose, warm_start}
    class_weight : {"balanced", "balanced_subsample"} or dict, default=None
        Weights by label. "balanced" is inverse to the class sizes in y; "balanced_subsample", with
        `bootstrap`, to those in each tree's draw.
    ccp_alpha : float, default=0.0
        How hard each tree is pruned by cost and complexity.
    max_samples : int or float, default=None
        With `bootstrap`, the most rows drawn, as a number or a share of all the rows.
    monotonic_cst : array-like, default=None
        By column, 1 or -1 for a probability that may only rise or fall with it, or else 0.

    Attributes
    ----------
    {classes_, base_sampler_, samplers_, pipelines_}

    References
    ----------
    Chen, Liaw and Breiman (2004). Using random forest to learn imbalanced data.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb.ensemble import BalancedRandomForestClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = BalancedRandomForestClassifier(n_estimators=10, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    n_estimators: int = field(default=100, kw_only=False)
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: Any = "sqrt"
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    bootstrap: bool = False
    oob_score: Any = False
    sampling_strategy: Any = "all"
    replacement: bool = True
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: int = 0
    warm_start: bool = False
    class_weight: Any = None
    ccp_alpha: float = 0.0
    max_samples: float | None = None
    monotonic_cst: Any = None

    # The inherited methods read these two.
    estimator = DecisionTreeClassifier()
    estimator_params = RandomForestClassifier().estimator_params

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "BalancedRandomForestClassifier":
        """Grow the trees. With `bootstrap`, weights are the chances of being drawn."""
        check_parameters(self, _RULES)
        if self.oob_score and not self.bootstrap:
            raise ValueError("oob_score needs bootstrap=True.")
        X, y = validate_data(
            self, X, y, accept_sparse="csr", dtype=np.float32, ensure_all_finite="allow-nan"
        )
        data = open_dataset(X, as_labels(y), Workers(1))
        weights = self._row_weights(y, sample_weight)
        self.classes_ = data.classes.labels
        self.n_classes_ = len(self.classes_)
        self.n_outputs_ = 1
        self.estimator_ = DecisionTreeClassifier()
        self.base_sampler_ = RandomUnderSampler(
            sampling_strategy=self.sampling_strategy, replacement=self.replacement
        )
        if not (self.warm_start and hasattr(self, "estimators_")):
            self.estimators_: list[DecisionTreeClassifier] = []
            self.samplers_: list[RandomUnderSampler] = []
            self._rows_drawn: list[np.ndarray] = []

        grown = Parallel(n_jobs=self.n_jobs, verbose=self.verbose, prefer="threads")(
            delayed(self._grow)(X, data, weights, *seeds) for seeds in self._new_seeds()
        )
        for tree, sampler, rows in grown:
            self.estimators_.append(tree)
            self.samplers_.append(sampler)
            self._rows_drawn.append(rows)
        self.pipelines_ = list(map(make_pipeline, self.samplers_, self.estimators_))
        if self.oob_score:
            self._score_out_of_bag(X, data.classes.codes)
        return self

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """For each tree, the input rows that it learnt from, as often as they were drawn."""
        return self._rows_drawn

    def _row_weights(self, y: np.ndarray, given: Any) -> np.ndarray | None:
        weights = None if given is None else checked_weights(given, y)
        if self.class_weight is None or self._balances_each_draw():
            return weights
        by_class = "balanced" if isinstance(self.class_weight, str) else self.class_weight
        return compute_sample_weight(by_class, y) * (1 if weights is None else weights)

    def _balances_each_draw(self) -> bool:
        return self.bootstrap and self.class_weight == "balanced_subsample"

    def _new_seeds(self) -> list[list[int]]:
        """For each tree still to grow, its own seed and its sampler's."""
        held = len(self.estimators_)
        if held > self.n_estimators:
            raise ValueError(
                f"A warm start cannot go from {held} trees to n_estimators={self.n_estimators}."
            )
        if held == self.n_estimators:
            warnings.warn("A warm start grows no trees unless n_estimators rises.", stacklevel=3)
        seeds = check_random_state(self.random_state).randint(_SEEDS, size=(self.n_estimators, 2))
        return seeds[held:].tolist()

    def _grow(
        self, X: Any, data: Dataset, weights: np.ndarray | None, seed: int, sampler_seed: int
    ) -> tuple[DecisionTreeClassifier, RandomUnderSampler, np.ndarray]:
        sampler = clone(self.base_sampler_).set_params(random_state=sampler_seed)
        counts = sampler._fit_plan(data).counts(data.classes)
        if not counts.all():
            name = data.classes.name(int(counts.argmin()))
            raise ValueError(f"sampling_strategy leaves no rows of class {name}. Keep at least 1.")
        rows = drawn = sampler.sample_indices_
        codes = data.classes.codes[rows]
        weights = None if weights is None else weights[rows]
        if self.bootstrap:
            picks = self._bootstrap(seed, len(rows), X.shape[0], weights)
            drawn = rows[picks]
            weights = np.bincount(picks, minlength=len(rows))
            if self._balances_each_draw():
                weights = weights * compute_sample_weight("balanced", codes, indices=picks)
        settings = {name: getattr(self, name) for name in self.estimator_params}
        tree = DecisionTreeClassifier(**settings | {"random_state": seed})
        return tree.fit(X[rows], codes.astype(float), sample_weight=weights), sampler, drawn

    def _bootstrap(self, seed: int, pool: int, total: int, weights: Any) -> np.ndarray:
        """As in imbalanced-learn, a share in `max_samples` is one of all the rows."""
        most = self.max_samples or total
        size = min(pool, most if isinstance(most, Integral) else max(1, int(most * total)))
        generator = np.random.RandomState(seed)
        if weights is None:
            return generator.randint(0, pool, size)
        return generator.choice(pool, size, p=weights / weights.sum())

    def _score_out_of_bag(self, X: Any, codes: np.ndarray) -> None:
        votes = np.zeros((len(codes), self.n_classes_))
        for tree, rows in zip(self.estimators_, self._rows_drawn, strict=True):
            unseen = np.bincount(rows, minlength=len(codes)) == 0
            if unseen.any():
                votes[unseen] += tree.predict_proba(X[unseen])
        scored = votes.any(axis=1)
        if not scored.all():
            warnings.warn(
                f"Some inputs do not have OOB scores: every tree saw {np.sum(~scored):,} of the "
                "rows, which oob_score_ leaves out. Grow more trees.",
                stacklevel=3,
            )
        score = self.oob_score if callable(self.oob_score) else accuracy_score
        self.oob_decision_function_ = votes = normalize(votes, "l1")
        self.oob_score_ = score(codes[scored], votes[scored].argmax(axis=1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = False
        return tags
