"""The one table of workloads, for the benchmarks and the parity tests."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

import fastimb
from benchmarks import shapes
from fastimb._imblearn import peer_classes

ADULT_CATEGORIES = [1, 3, 5, 6, 7, 8, 9, 13]


def peer_class(name):
    return peer_classes()[getattr(fastimb, name)]


@dataclass(frozen=True)
class Workload:
    name: str
    sampler: str
    rows: int | None  # None for a real set
    source: Callable
    target: float  # the least ratio of imbalanced-learn's time to fastimb's
    parameters: dict = field(default_factory=dict)

    def __str__(self):
        return self.name

    @property
    def is_real(self):
        return self.rows is None

    def data(self, folder, scale=1.0, seed=0):
        """X and y, with about `scale` of the rows."""
        if self.is_real:
            X, y = self.source(folder)
            return X[:: round(1 / scale)].copy(), y[:: round(1 / scale)].copy()
        return self.source(max(round(self.rows * scale), min(self.rows, 800)), seed=seed)

    def make(self, kind, **extra):
        """A sampler of either library's class, free to use every core."""
        sampler = kind(**self.parameters)
        usual = {"random_state": 0, "n_jobs": -1}
        usual = {name: value for name, value in usual.items() if name in sampler.get_params()}
        return sampler.set_params(**usual | extra)


@lru_cache(1)
def synthetic(rows, width, share, seed=0):
    X, y = make_classification(
        rows,
        width,
        n_informative=width // 2,
        n_redundant=width // 4,
        weights=[1 - share],
        flip_y=0.01,
        random_state=seed,
    )
    return X.astype(np.float32), y


def noise(rows, width, share, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((rows, width), np.float32)
    return X, (generator.random(rows) < share).astype(np.int64)


def binned(rows, width, share, seed=0):
    X, y = synthetic(rows, width, share, seed)
    return np.rint(X).astype(np.int64), y


def real(name, folder, every=1):
    """As float64, with categories as codes."""
    table = pd.read_parquet(folder / f"{name}.parquet")[::every]
    y = table.pop("label").to_numpy()
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].astype("category").cat.codes
    return np.ascontiguousarray(table.to_numpy(np.float64)), y


def _made(name, sampler, rows, width, share, target, source=synthetic, **parameters):
    source = partial(source, width=width, share=share)
    return Workload(name, sampler, rows, source, target, parameters)


def _real(name, sampler, data, target, every=1, **parameters):
    return Workload(name, sampler, None, partial(real, data, every=every), target, parameters)


WORKLOADS = [
    _made("smote-1m", "SMOTE", 1_000_000, 32, 0.05, 35),
    _made("smote-10m", "SMOTE", 10_000_000, 16, 0.01, 55),
    _made("smote-wide", "SMOTE", 200_000, 256, 0.1, 14),
    _made("smote-small", "SMOTE", 2000, 10, 0.1, 3),
    _made("adasyn-1m", "ADASYN", 1_000_000, 32, 0.05, 100),
    _made("adasyn-narrow", "ADASYN", 1_000_000, 8, 0.05, 50),
    _made("adasyn-noise", "ADASYN", 200_000, 64, 0.1, 15, noise),
    _real("adasyn-covertype", "ADASYN", "covertype_4v2", 10),
    _made("random-over", "RandomOverSampler", 1_000_000, 32, 0.05, 5),
    _made("random-under", "RandomUnderSampler", 1_000_000, 32, 0.05, 8),
    _made("borderline", "BorderlineSMOTE", 200_000, 32, 0.05, 30),
    _real("smotenc-adult", "SMOTENC", "adult", 140, categorical_features=ADULT_CATEGORIES),
    _made("tomek", "TomekLinks", 100_000, 32, 0.05, 320),
    _made("enn", "EditedNearestNeighbours", 100_000, 32, 0.05, 130),
    _real("enn-covertype", "EditedNearestNeighbours", "covertype_4v2", 16),
    _real("enn-donors", "EditedNearestNeighbours", "donors", 240, every=10),
    _made("nearmiss", "NearMiss", 200_000, 32, 0.05, 30),
    _made("condensed", "CondensedNearestNeighbour", 10_000, 16, 0.05, 570),
    _made("smoteenn", "SMOTEENN", 50_000, 32, 0.05, 80),
    _made("borderline-2", "BorderlineSMOTE", 150_000, 32, 0.05, 3, kind="borderline-2"),
    _made("smoten", "SMOTEN", 60_000, 8, 0.1, 3, binned),
    _made("repeated-enn", "RepeatedEditedNearestNeighbours", 25_000, 32, 0.05, 3),
    _made("all-knn", "AllKNN", 30_000, 32, 0.05, 3),
    _made("nearmiss-2", "NearMiss", 30_000, 32, 0.05, 3, version=2),
    _made("nearmiss-3", "NearMiss", 200_000, 32, 0.05, 3, version=3),
    _made("one-sided", "OneSidedSelection", 50_000, 32, 0.05, 3),
    _made("cleaning-rule", "NeighbourhoodCleaningRule", 40_000, 32, 0.05, 3),
    _made("smotetomek", "SMOTETomek", 25_000, 32, 0.05, 3),
    # A scikit-learn fit takes nearly all of the time of these.
    _made("svm-smote", "SVMSMOTE", 20_000, 32, 0.05, 1),
    _made("kmeans-smote", "KMeansSMOTE", 200_000, 32, 0.1, 1, cluster_balance_threshold=0.05),
    _made("hardness", "InstanceHardnessThreshold", 5000, 32, 0.05, 1),
    _made("centroids", "ClusterCentroids", 20_000, 32, 0.05, 2),
]


def _grown_to_900(y):
    return {label: max(900, size) for label, size in enumerate(np.bincount(y))}


_ENN, _CLASSES = "EditedNearestNeighbours", shapes.many_classes
SHAPES = [
    Workload("smote-embeddings", "SMOTE", 120_000, shapes.embeddings, 8),
    Workload("enn-embeddings", _ENN, 25_000, shapes.embeddings, 11),
    Workload("adasyn-pixels", "ADASYN", 40_000, shapes.pixels, 20),
    Workload("smote-one-hot", "SMOTE", 150_000, shapes.one_hot, 13),
    Workload("smote-tfidf", "SMOTE", 60_000, shapes.tfidf, 10),
    Workload("enn-tfidf", _ENN, 15_000, shapes.tfidf, 13),
    Workload("smote-codes", "SMOTE", 200_000, shapes.missing_codes, 17),
    Workload("smote-k50", "SMOTE", 200_000, shapes.gaussian, 7, {"k_neighbors": 50}),
    Workload("smote-classes", "SMOTE", 100_000, partial(_CLASSES, classes=1000), 8),
    Workload(
        "adasyn-classes",
        "ADASYN",
        40_000,
        partial(_CLASSES, classes=200),
        12,
        {"sampling_strategy": _grown_to_900},
    ),
    Workload("adasyn-clusters", "ADASYN", 100_000, shapes.tight_clusters, 45),
    Workload("adasyn-tails", "ADASYN", 100_000, shapes.heavy_tails, 17),
]
