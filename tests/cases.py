"""Every sampler, in each of its main forms, with its naive oracle; and data to try them on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import fastimb
from tests import naive

SEED = 7
CATEGORIES = [3, 1]


@dataclass(frozen=True)
class Case:
    name: str
    oracle: Callable | None
    parameters: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join([self.name, *(f"{value}" for value in self.parameters.values())])

    def make(self, kind=None, /, **extra):
        """fastimb's sampler, or one of another class with the same settings."""
        sampler = (kind or getattr(fastimb, self.name))(**self.parameters)
        seed = {"random_state": SEED} if "random_state" in sampler.get_params() else {}
        return sampler.set_params(**seed | extra)

    def has(self, parameter):
        return parameter in self.make().get_params()

    def smooth(self, dtype=np.float64, seed=1, rows=300):
        """Three overlapping classes, with no ties in distance."""
        X, y = make_classification(
            rows, 6, n_informative=4, n_classes=3, weights=[0.25, 0.12], random_state=seed
        )
        whole = {"SMOTENC": CATEGORIES, "SMOTEN": slice(None)}.get(self.name, [])
        X[:, whole] = np.rint(X[:, whole])
        return X.astype(dtype), y


def tied(seed=0, rows=500, levels=5):
    """Three classes on a small grid: most distances tie, and twins can differ in class."""
    generator = np.random.RandomState(seed)
    X = generator.randint(levels, size=(rows, 4)).astype(np.float64)
    score = X[:, 0] + X[:, 2] + generator.normal(size=rows)
    return X, np.array([2, 0, 1])[np.digitize(score, np.quantile(score, [0.6, 0.87]))]


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def assert_same(got, expected):
    np.testing.assert_array_equal(dense(got[0]), dense(expected[0]), strict=True)
    np.testing.assert_array_equal(got[1], expected[1])


def _seeded(oracle, **settings):
    return partial(oracle, seed=SEED, **settings)


def _passes(sizes, kind, **stops):
    return partial(naive.enn_passes, sizes=sizes, kind=kind, **stops)


CASES = [
    Case("RandomOverSampler", _seeded(naive.random_over)),
    Case("RandomOverSampler", None, {"shrinkage": 0.5}),
    Case("SMOTE", _seeded(naive.smote)),
    Case("ADASYN", _seeded(naive.adasyn)),
    Case("BorderlineSMOTE", _seeded(naive.borderline, kind=1)),
    Case("BorderlineSMOTE", _seeded(naive.borderline, kind=2), {"kind": "borderline-2"}),
    Case("SVMSMOTE", _seeded(naive.svm_smote)),
    Case(
        "KMeansSMOTE",
        _seeded(naive.kmeans_smote, threshold=0.1),
        {"cluster_balance_threshold": 0.1},
    ),
    Case(
        "SMOTENC",
        _seeded(naive.smotenc, categories=CATEGORIES),
        {"categorical_features": CATEGORIES},
    ),
    Case("SMOTEN", _seeded(naive.smoten)),
    Case("RandomUnderSampler", _seeded(naive.random_under)),
    Case("TomekLinks", naive.tomek),
    Case("EditedNearestNeighbours", naive.enn),
    Case(
        "EditedNearestNeighbours",
        partial(naive.enn, k=4, kind="mode"),
        {"n_neighbors": 4, "kind_sel": "mode"},
    ),
    Case("RepeatedEditedNearestNeighbours", _passes([3] * 100, "all", converge=True)),
    Case(
        "RepeatedEditedNearestNeighbours",
        _passes([3] * 100, "mode", converge=True),
        {"kind_sel": "mode"},
    ),
    Case("AllKNN", _passes([1, 2, 3], "all", converge=False)),
    Case(
        "AllKNN",
        _passes(range(1, 6), "mode", converge=False, size_stop=False),
        {"n_neighbors": 5, "kind_sel": "mode", "allow_minority": True},
    ),
    *(Case("NearMiss", partial(naive.near_miss, version=n), {"version": n}) for n in (1, 2, 3)),
    Case("CondensedNearestNeighbour", _seeded(naive.condensed)),
    Case(
        "CondensedNearestNeighbour",
        _seeded(naive.condensed, k=4, n_seeds=9),
        {"n_neighbors": 4, "n_seeds_S": 9},
    ),
    Case("OneSidedSelection", _seeded(naive.one_sided, n_seeds=30), {"n_seeds_S": 30}),
    Case("NeighbourhoodCleaningRule", naive.cleaning_rule),
    Case(
        "InstanceHardnessThreshold",
        _seeded(naive.hardness, estimator=LogisticRegression()),
        {"estimator": LogisticRegression()},
    ),
    Case("ClusterCentroids", None, {"voting": "soft"}),
    Case("ClusterCentroids", _seeded(naive.hard_centroids), {"voting": "hard"}),
    Case("SMOTEENN", _seeded(naive.combined, clean=naive.enn)),
    Case("SMOTETomek", _seeded(naive.combined, clean=naive.tomek)),
]


def each(keep=lambda case: True):
    """Run a test on each case that `keep` accepts."""
    return pytest.mark.parametrize("case", list(filter(keep, CASES)), ids=str)


def searches(case):
    return case.has("algorithm")
