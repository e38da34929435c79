"""The time of the multi-label and regression samplers, and what they do to a model's scores."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import average_precision_score, f1_score, root_mean_squared_error
from sklearn.model_selection import KFold
from sklearn.multioutput import MultiOutputClassifier

import fastimb
from benchmarks import measure, publish
from benchmarks.large_data import as_numbers
from benchmarks.workloads import WORKLOADS
from fastimb.multilabel import MLSMOTE, MultiLabelOverSampler, imbalance_ratios
from fastimb.pipeline import make_pipeline
from fastimb.regression import SMOGN, relevance

SEED = {"random_state": 0}
FOLDS = KFold(shuffle=True, **SEED)


def speed_table():
    """On the rows of the workload smote-1m. SMOTE is given a class as large as the rare rows."""
    X = next(each for each in WORKLOADS if each.name == "smote-1m").data(None, 1)[0]
    scores = X @ np.random.default_rng(0).normal(size=(X.shape[1], 20)).astype(X.dtype)
    y = np.exp(scores[:, 0] / scores[:, 0].std())
    shares = np.r_[np.geomspace(0.5, 0.1, 10), np.geomspace(0.02, 0.01, 10)]
    Y = scores > [np.quantile(column, 1 - n) for column, n in zip(scores.T, shares, strict=True)]
    ratios = imbalance_ratios(Y)
    rare_values, rare_labels = relevance(y)(y) >= 0.5, Y[:, ratios > ratios.mean()].any(axis=1)
    rows = []
    for name, sampler, target, is_rare in [
        ("SMOGN", SMOGN(**SEED), y, rare_values),
        ("SMOTER", SMOGN(kind="smoter", **SEED), y, rare_values),
        ("MLSMOTE", MLSMOTE(**SEED), Y, rare_labels),
        ("ML-ROS", MultiLabelOverSampler(**SEED), Y, rare_labels),
    ]:
        smote = fastimb.SMOTE(**SEED).fit_resample
        calls = partial(sampler.fit_resample, X, target), partial(smote, X, is_rare)
        ours, usual = measure.best_in_turns(*calls, rounds=3)
        figures = map(publish.figure, (ours, usual, ours / usual))
        rows.append([name, f"{is_rare.sum():,}", *figures])
    header = ["{:,} x {}".format(*X.shape), "Rare rows", "Seconds", "SMOTE, s", "Times SMOTE's"]
    return publish.table(header, rows)


def regression_table(folder):
    """Each target has outliers, and depends on the other columns."""
    bank = pd.read_parquet(folder / "bank_marketing.parquet")
    forest = pd.read_parquet(folder / "covertype_4v2.parquet").sample(50_000, **SEED)
    tasks = {"bank_marketing": (bank, "duration"), "covertype_4v2": (forest, forest.columns[4])}
    models = {"ridge": Ridge(), "boosting": HistGradientBoostingRegressor(early_stopping=False)}
    rows = []
    for name, (table, target) in tasks.items():
        X, y = as_numbers(table.drop(columns=target)), table[target].to_numpy(float)
        for kind, model in models.items():
            found = []
            for train, test in FOLDS.split(X):
                heights, learnt = relevance(y[train])(y), (X[train], y[train])
                is_rare = heights >= 0.5
                weights = np.where(is_rare, 1 / is_rare[train].mean(), 1 / np.mean(~is_rare[train]))
                fitted = [
                    clone(model).fit(*learnt),
                    clone(model).fit(*learnt, sample_weight=weights[train] / 2),
                    make_pipeline(SMOGN(**SEED), clone(model)).fit(*learnt),
                    make_pipeline(SMOGN(kind="smoter", **SEED), clone(model)).fit(*learnt),
                ]
                parts = test, test[is_rare[test]]
                found.append(
                    [
                        [root_mean_squared_error(y[at], m.predict(X[at])) for at in parts]
                        for m in fitted
                    ]
                )
            cells = ("{:.3g} / {:.3g}".format(*pair) for pair in np.mean(found, axis=0))
            rows.append([f"{name}, {kind}", *cells])
    return publish.table(["RMSE, all / rare rows", "Nothing", "Weights", "SMOGN", "SMOTER"], rows)


def multilabel_table(folder):
    """The levels of three of the census's columns, from the others."""
    table = pd.read_parquet(folder / "adult.parquet").sample(20_000, **SEED)
    told = [name for name in table if name.startswith(("marital", "occupation", "workclass"))]
    Y = pd.get_dummies(table[told]).to_numpy()
    X, Y = as_numbers(table.drop(columns=told)), Y[:, Y.sum(axis=0) >= 50]
    models = {
        "logistic": MultiOutputClassifier(LogisticRegression(max_iter=1000)),
        "forest": RandomForestClassifier(50, min_samples_leaf=3, **SEED),
    }
    rows = []
    for kind, model in models.items():
        cells = []
        for sampler in ("passthrough", MultiLabelOverSampler(**SEED), MLSMOTE(**SEED)):
            found = []
            for train, test in FOLDS.split(X):
                fitted = make_pipeline(sampler, clone(model)).fit(X[train], Y[train])
                made = np.array(fitted.predict_proba(X[test]))[:, :, 1].T
                f1 = f1_score(Y[test], made > 0.5, average="macro", zero_division=0)
                found.append([average_precision_score(Y[test], made), f1])
            cells.append("{:.3f} / {:.3f}".format(*np.mean(found, axis=0)))
        rows.append([f"adult, {Y.shape[1]} labels, {kind}", *cells])
    return publish.table(["Macro average precision / F1", "Nothing", "ML-ROS", "MLSMOTE"], rows)


def main():
    measure.restart_with_plain_blas()
    parser = publish.parser(__doc__)
    parser.add_argument("--data", type=Path, help="a folder of sets; without it, the times")
    given = parser.parse_args()
    if given.data is None:
        publish.publish_times("speed", speed_table(), given.write)
    else:
        publish.publish("regression", regression_table(given.data), given.write)
        publish.publish("multilabel", multilabel_table(given.data), given.write)


if __name__ == "__main__":
    main()
