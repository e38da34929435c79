"""The protocol of Chawla et al. (2002): a ROC curve traced by under-sampling ever harder."""

import numpy as np
from scipy.integrate import trapezoid
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

import fastimb
from benchmarks import publish
from benchmarks.workloads import peer_class

# The paper's Table 3, by the percentage of rows that SMOTE adds; 0 is under-sampling alone.
PUBLISHED = {
    "pima": {0: 0.7242, 100: 0.7307},
    "phoneme": {0: 0.8622, 100: 0.8644, 200: 0.8661},
    "oil": {0: 0.8524, 100: 0.8523, 200: 0.8368, 300: 0.8161, 400: 0.8339, 500: 0.8537},
    "mammography": {0: 0.9260, 100: 0.9250, 200: 0.9265, 300: 0.9311, 400: 0.9330, 500: 0.9304},
}
# Real minority rows for each 100 majority rows kept, so that SMOTE does not change what is kept.
RATES = (10, 15, 25, 50, 75, 100, 125, 150, 175, 200, 300, 400, 500, 600, 700, 800, 1000, 2000)
_SEEDS = range(3)


def _points(class_named, tree, train, test, amount, seed):
    """False and true positive rates: on the raw rows, then at each rate."""
    (majority, minority), grown = np.bincount(train[1]), train
    if amount:
        sizes = {1: minority + minority * amount // 100}
        grown = class_named("SMOTE")(sampling_strategy=sizes, random_state=seed).fit_resample(
            *train
        )
    samples = [train]
    for rate in RATES:
        sizes = {0: int(np.clip(minority * 100 // rate, 1, majority))}
        under = class_named("RandomUnderSampler")(sampling_strategy=sizes, random_state=seed)
        samples.append(under.fit_resample(*grown))
    guesses = np.array([clone(tree).fit(*rows).predict(test[0]) for rows in samples])
    return np.column_stack([guesses[:, test[1] == label].mean(axis=1) for label in (0, 1)])


def _area(class_named, tree, X, y, amount, seed):
    """As in the paper, the curve ends at (1, 1) but is not extended to (0, 0)."""
    folds = [
        _points(class_named, tree, (X[train], y[train]), (X[test], y[test]), amount, seed)
        for train, test in StratifiedKFold(10, shuffle=True, random_state=seed).split(X, y)
    ]
    false, true = np.transpose([*sorted(np.mean(folds, axis=0).tolist()), [1, 1]])
    return trapezoid(true, false)


def table(sets, tree):
    rows = []
    for name, published in PUBLISHED.items():
        for amount, area in published.items():
            rows.append([f"{name}, {f'SMOTE {amount}%' if amount else 'alone'}", f"{area:.4f}"])
            for class_named in (lambda kind: getattr(fastimb, kind), peer_class):
                areas = [_area(class_named, tree, *sets[name], amount, seed) for seed in _SEEDS]
                rows[-1].append(f"{np.mean(areas):.4f} ±{np.std(areas, ddof=1):.4f}")
    return publish.table(["Under-sampling", "Paper, C4.5", "fastimb", "imbalanced-learn"], rows)
