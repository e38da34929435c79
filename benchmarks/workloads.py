"""The one table of workloads, for the benchmarks and the parity tests."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

ADULT_CATEGORIES = [1, 3, 5, 6, 7, 8, 9, 13]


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
    _made("smote-1m", "SMOTE", 1_000_000, 32, 0.05, 20),
    _made("smote-10m", "SMOTE", 10_000_000, 16, 0.01, 25),
    _made("smote-wide", "SMOTE", 200_000, 256, 0.1, 6),
    _made("smote-small", "SMOTE", 2000, 10, 0.1, 1),
    _made("adasyn-1m", "ADASYN", 1_000_000, 32, 0.05, 30),
    _made("adasyn-narrow", "ADASYN", 1_000_000, 8, 0.05, 15),
    _made("adasyn-noise", "ADASYN", 200_000, 64, 0.1, 15, noise),
    _real("adasyn-covertype", "ADASYN", "covertype_4v2", 4),
    _made("random-over", "RandomOverSampler", 1_000_000, 32, 0.05, 3),
    _made("random-under", "RandomUnderSampler", 1_000_000, 32, 0.05, 3),
    _made("borderline", "BorderlineSMOTE", 200_000, 32, 0.05, 20),
    _real("smotenc-adult", "SMOTENC", "adult", 50, categorical_features=ADULT_CATEGORIES),
    _made("tomek", "TomekLinks", 100_000, 32, 0.05, 100),
    _made("enn", "EditedNearestNeighbours", 100_000, 32, 0.05, 50),
    _real("enn-covertype", "EditedNearestNeighbours", "covertype_4v2", 8),
    _real("enn-donors", "EditedNearestNeighbours", "donors", 50, every=10),
    _made("nearmiss", "NearMiss", 200_000, 32, 0.05, 15),
    _made("condensed", "CondensedNearestNeighbour", 10_000, 16, 0.05, 100),
    _made("smoteenn", "SMOTEENN", 50_000, 32, 0.05, 20),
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
    _made("centroids", "ClusterCentroids", 20_000, 32, 0.05, 1),
]
