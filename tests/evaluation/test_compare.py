import re
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, stats
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline as make_stock_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, label_binarize
from sklearn.tree import DecisionTreeClassifier

import fastimb
from fastimb import SMOTE, RandomOverSampler, RandomUnderSampler, compare
from fastimb.pipeline import make_pipeline

X, y = make_classification(300, 5, weights=[0.85], class_sep=0.7, random_state=0)
X3, Y3 = make_classification(
    400, 5, n_informative=3, n_classes=3, weights=[0.75, 0.17], class_sep=0.6, random_state=0
)


def shuffled(count, seed=0):
    return StratifiedKFold(count, shuffle=True, random_state=seed)


def fit_best_threshold(model, folds, X, y):
    chances = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    best = max(
        np.sort(chances), key=lambda cut: (y @ (chances >= cut)) / (y + (chances >= cut)).sum()
    )
    return FixedThresholdClassifier(model, threshold=best).fit(X, y)


def direct_scores(model, X_test, truth):
    guess, chances = model.predict(X_test), model.predict_proba(X_test)
    recalls = metrics.recall_score(truth, guess, average=None)
    is_binary = len(recalls) == 2
    shared = {"average": "binary" if is_binary else "macro", "zero_division": 0}
    hot = truth if is_binary else label_binarize(truth, classes=model.classes_)
    chances = chances[:, 1] if is_binary else chances
    return {
        "accuracy": metrics.accuracy_score(truth, guess),
        "precision": metrics.precision_score(truth, guess, **shared),
        "recall": metrics.recall_score(truth, guess, **shared),
        "f1": metrics.f1_score(truth, guess, **shared),
        "geometric_mean": recalls.prod() ** (1 / len(recalls)),
        "roc_auc": metrics.roc_auc_score(truth, chances, multi_class="ovr"),
        "average_precision": metrics.average_precision_score(hot, chances),
        "brier": metrics.brier_score_loss(truth, chances)
        if is_binary
        else sum(map(metrics.brier_score_loss, hot.T, chances.T)),
    }


def assert_scores(result, method, fit, X, y):
    for fold, (train, test) in enumerate(result.folds):
        for name, value in direct_scores(fit(X[train], y[train]), X[test], y[test]).items():
            assert result.scores[method][name][fold] == pytest.approx(value, abs=1e-12), name


def scaled(model):
    return make_stock_pipeline(StandardScaler(), model)


def fit_scaled_smote(X, y):
    scaler = StandardScaler().fit(X)
    rows = SMOTE(random_state=0).fit_resample(scaler.transform(X), y)
    return make_stock_pipeline(scaler, LogisticRegression().fit(*rows))


def mixed_table(count=240):
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(count) < 0.2, "bad", "fine")
    table = pd.DataFrame(
        {
            "id": np.arange(count),
            "amount": np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count)),
            "town": np.where(rng.random(count) < 0.85, labels == "bad", 2).astype(int).astype(str),
            "at": pd.date_range("2024-01-01", periods=count, tz="UTC")[rng.permutation(count)],
            "target": rng.random(count) < 0.5,
        }
    )
    table.loc[0, "town"], table.loc[1, "town"] = "seen once", None
    return table, labels


@pytest.mark.parametrize(("X", "y"), [(X, y), (X3, Y3)], ids=["binary", "multi-class"])
def test_every_figure_equals_scikit_learns(X, y):
    plain = scaled(LogisticRegression())
    result = compare(plain, X, y, [SMOTE(random_state=0)], cv=3)
    assert list(result.scores) == ["nothing", "class weights", "tuned threshold", "SMOTE"]
    for got, expected in zip(result.folds, shuffled(3).split(X, y), strict=True):
        np.testing.assert_array_equal(got[1], expected[1])
    assert not hasattr(plain[-1], "coef_")
    assert_scores(result, "nothing", clone(plain).fit, X, y)
    weighted = scaled(LogisticRegression(class_weight="balanced"))
    assert_scores(result, "class weights", weighted.fit, X, y)
    assert_scores(result, "SMOTE", fit_scaled_smote, X, y)
    if y.max() == 1:
        tuned = partial(fit_best_threshold, plain, shuffled(5))
        assert_scores(result, "tuned threshold", tuned, X, y)


@pytest.mark.parametrize(
    ("outer", "inner"), [(shuffled(2, 1), shuffled(5)), (StratifiedKFold(2), StratifiedKFold(5))]
)
def test_the_threshold_is_tuned_on_shuffled_folds_if_it_is_tested_on_such(outer, inner):
    result = compare(GaussianNB(), X, y, [], outer)
    assert_scores(result, "tuned threshold", partial(fit_best_threshold, GaussianNB(), inner), X, y)


def test_a_number_of_folds_shuffles_by_the_seed_so_a_sorted_table_scores_as_well():
    order = np.argsort(X[:, np.abs(LogisticRegression().fit(X, y).coef_).argmax()])
    model = DecisionTreeClassifier(max_depth=2, random_state=0)
    result = compare(model, X[order], y[order], [], 3, random_state=7)
    expected = cross_val_score(model, X[order], y[order], cv=shuffled(3, 7), scoring="roc_auc")
    np.testing.assert_allclose(result.scores["nothing"]["roc_auc"], expected)
    assert (
        expected.min()
        > 0.7
        > cross_val_score(model, X[order], y[order], cv=3, scoring="roc_auc").min()
    )
    assert "in 3 folds by shuffling, with seed 7." in " ".join(str(result).split())


@pytest.mark.parametrize("spell", [pd.to_datetime, lambda days: days.astype(str)])
def test_time_makes_the_folds_and_reaches_no_model(spell):
    days = np.datetime64("2024-01-01") + np.random.default_rng(0).permutation(300) // 5
    table = pd.DataFrame(X).add_prefix("x").assign(day=spell(days))
    result = compare(LogisticRegression(), table, y, [], 3, time="day")
    for train, test in result.folds:
        assert sorted(train) == np.flatnonzero(days < days[test].min()).tolist()
    assert result.split == "time along 'day', with seed 0"
    # Neither the column nor the order of the days matters to a refit, even to its threshold.
    order = days.argsort(kind="stable")
    ordered = compare(LogisticRegression(), table.iloc[order], y[order], [], 3, time="day")
    first, second = (each.refit("tuned threshold") for each in (result, ordered))
    assert first[-1].threshold == second[-1].threshold
    np.testing.assert_array_equal(first.predict(table.drop(columns="day")), second.predict(table))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": "dya"}, "Did you mean 'day'"),
        ({"time": "town"}, "numbers or times"),
        ({"time": "amount"}, "is null in"),
        ({"cv": shuffled(2)}, "time makes the folds"),
        ({"groups": np.arange(240)}, "time makes the folds"),
    ],
)
def test_mistakes_about_time_are_named(change, message):
    table, labels = mixed_table()
    with pytest.raises(ValueError, match=message):
        compare(
            GaussianNB(), table.rename(columns={"at": "day"}), labels, **{"time": "day"} | change
        )


def test_progress_tells_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr("fastimb._engine.progress._SECONDS_BETWEEN_LINES", 0)
    compare(GaussianNB(), X, y, [], 2)
    assert not capsys.readouterr().err
    compare(GaussianNB(), X, y, [], 2, verbose=True)
    lines = capsys.readouterr().err.splitlines()
    assert re.search(r"compare: 450 of 900 rows, \d+ s left$", lines[3])
    assert "done in" in lines[-1]


def test_many_class_threshold_is_the_best_tilt_on_inner_folds():
    train, test = np.arange(300), np.arange(300, 400)
    result = compare(LogisticRegression(), X3, Y3, [], [(train, test)])
    shares = np.bincount(Y3[train]) / 300
    inner = cross_val_predict(LogisticRegression(), X3[train], Y3[train], method="predict_proba")

    def f1(strength, chances=inner, truth=Y3[train]):
        return metrics.f1_score(truth, (chances / shares**strength).argmax(1), average="macro")

    best = max(np.linspace(0, 2, 21), key=f1)
    outer = LogisticRegression().fit(X3[train], Y3[train]).predict_proba(X3[test])
    assert best > 0
    assert result.scores["tuned threshold"]["f1"][0] == pytest.approx(f1(best, outer, Y3[test]))


def test_noise_scores_as_chance_unless_resampling_leaks():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(1500, 5)), (rng.random(1500) < 0.1).astype(int)
    model = KNeighborsClassifier()
    # Three standard errors of an AUC between two samples of one distribution.
    chance = 3 * np.sqrt((1 / labels.sum() + 1 / (1500 - labels.sum())) / 12)
    result = compare(model, noise, labels)
    assert len(result.scores) == 7
    for method, scores in result.scores.items():
        assert abs(scores["roc_auc"].mean() - 0.5) < chance, method
    assert f"{result.difference('SMOTE', 'brier').mean:+.3f} *" in str(result)
    leaked = SMOTE(random_state=0).fit_resample(noise, labels)
    assert cross_val_score(model, *leaked, scoring="roc_auc").mean() > 0.5 + 3 * chance


def test_differences_are_paired_and_reach_the_frame():
    result = compare(LogisticRegression(), X, y, {"under": RandomUnderSampler(random_state=0)}, 4)
    gaps = result.scores["under"]["brier"] - result.scores["nothing"]["brier"]
    error = gaps.std(ddof=1) * np.sqrt(1 / 4 + 1 / 3)
    expected = [gaps.mean(), gaps.std(ddof=1), *stats.t.interval(0.95, 3, gaps.mean(), error)]
    np.testing.assert_allclose(result.difference("under", "brier"), expected)
    row = result.to_frame().set_index("method").loc["under"]
    np.testing.assert_allclose(row.filter(like="brier_diff"), expected)
    assert row["f1_std"] == result.scores["under"]["f1"].std(ddof=1)
    assert expected[2] < 0 < expected[3]
    assert f"{gaps.mean():+.3f}   " in str(result)
    recall = result.difference("under", "recall")
    assert (f"{recall.mean:+.3f} *" in str(result)) == (recall.low > 0)
    by_fold = result.to_frame(by_fold=True, backend="polars")
    assert by_fold["recall"][-4:].to_list() == result.scores["under"]["recall"].tolist()


class Spy(ClassifierMixin, BaseEstimator):
    """Column 0 is a group. It fails if asked about a group that it was fitted on."""

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), X[:, 0]
        return self

    def predict_proba(self, X):
        assert not np.isin(X[:, 0], self.seen_).any()
        chances = 1 / (1 + np.exp(-X[:, 1]))
        return np.c_[1 - chances, chances]

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def test_groups_stay_whole_also_while_tuning():
    groups = np.arange(300) % 20
    result = compare(Spy(), np.c_[groups, X], y, RandomOverSampler(), 3, groups=groups)
    assert sorted(np.concatenate([test for _, test in result.folds])) == list(range(300))


def test_time_series_fold_without_positives_is_left_out_and_said_so():
    labels = np.where(np.arange(300) < 225, y, 0)
    result = compare(LogisticRegression(), X, labels, SMOTE(random_state=0), TimeSeriesSplit(3))
    aucs = result.scores["SMOTE"]["roc_auc"]
    assert np.isnan(aucs).tolist() == [False, False, True]
    assert result.to_frame()["roc_auc"].iloc[-1] == aucs[:2].mean()
    assert "In 1 of 3 folds" in str(result)


def test_positive_class_is_the_smaller_whatever_its_name():
    arguments = (SMOTE(random_state=0), 2)
    expected = compare(LogisticRegression(), X, y, *arguments).to_frame(by_fold=True)
    names = pd.Series(np.where(y, "a", "b"), dtype="category")
    got = compare(LogisticRegression(), sparse.csr_array(X), names, *arguments)
    assert got.pos_label == "a"
    pd.testing.assert_frame_equal(
        got.to_frame(by_fold=True).iloc[:, :-1], expected.iloc[:, :-1], atol=1e-3
    )
    other = compare(LogisticRegression(), X, y, [], StratifiedKFold(2), pos_label=0)
    assert other.scores["nothing"]["recall"].min() > 0.9


def test_class_weights_for_estimators_without_the_parameter():
    result = compare(scaled(GaussianNB()), X, y, [], 2)
    assert_scores(result, "class weights", scaled(GaussianNB(priors=[0.5, 0.5])).fit, X, y)
    result = compare(KNeighborsClassifier(), X, y, [], [(np.arange(200), np.arange(200, 300))])
    odds = KNeighborsClassifier().fit(X[:200], y[:200]).predict_proba(X[200:]) / np.bincount(
        y[:200]
    )
    expected = odds[:, 1] / odds.sum(axis=1)
    np.testing.assert_allclose(result.held_out["class weights"], expected, atol=1e-30)


@pytest.mark.parametrize(("X", "y"), [(X, y), (X3, Y3)], ids=["binary", "multi-class"])
def test_estimator_without_probabilities_has_no_brier_score(X, y):
    result = compare(RidgeClassifier(), X, y, SMOTE(random_state=0), 2)
    assert result.scores["nothing"]["roc_auc"].min() > 0.6
    assert np.isnan(result.scores["tuned threshold"]["brier"]).all()
    assert "no Brier score" in str(result)


def test_constant_scores_are_tuned_to_the_better_of_all_rows_and_none():
    result = compare(DummyClassifier(), X, y, [], 2)
    assert result.scores["tuned threshold"]["roc_auc"].tolist() == [0.5, 0.5]
    assert result.scores["tuned threshold"]["recall"].tolist() == [1, 1]
    result = compare(DummyClassifier(), X, y, [], 2, costs=[[0, 1], [1, 0]])
    assert result.scores["tuned threshold"]["recall"].tolist() == [0, 0]


def test_chains_and_twins_get_names():
    chain = make_pipeline(SMOTE(sampling_strategy=0.5), RandomUnderSampler())
    result = compare(GaussianNB(), X, y, [chain, SMOTE(), SMOTE(k_neighbors=2)], 2)
    expected = ["SMOTE + RandomUnderSampler", "SMOTE()", "SMOTE(k_neighbors=2)"]
    assert list(result.scores)[3:] == expected


def test_mixed_table_is_resampled_before_the_users_own_encoding():
    table, labels = mixed_table()
    encode = make_column_transformer(
        (SimpleImputer(), ["amount"]), (OneHotEncoder(handle_unknown="ignore"), ["town"])
    )
    model = make_stock_pipeline(encode, LogisticRegression())
    result = compare(model, table, labels, SMOTE(random_state=0), 2, carry=["id"])
    for fold, (train, test) in enumerate(result.folds):
        rows = table.iloc[train].assign(label=labels[train])
        made = fastimb.resample(rows, "label", SMOTE(random_state=0), carry=["id"]).data
        chances = model.fit(made[table.columns], made["label"]).predict_proba(table.iloc[test])
        expected = metrics.brier_score_loss(labels[test] == "bad", chances[:, 0])
        assert result.scores["SMOTE"]["brier"][fold] == pytest.approx(expected)


def test_mixed_tables_of_any_kind_are_encoded_for_a_bare_estimator():
    table, labels = mixed_table()
    sampler = SMOTE(sampling_strategy={"bad": 80}, random_state=0)
    results = [
        compare(LogisticRegression(), convert(table), pa.array(labels), sampler, 2, carry=["id"])
        for convert in (pd.DataFrame, pl.from_pandas, pa.Table.from_pandas)
    ]
    assert results[0].scores["SMOTE"]["roc_auc"].min() > 0.9
    for other in results[1:]:
        np.testing.assert_allclose(other.held_out["SMOTE"], results[0].held_out["SMOTE"])


def test_carried_columns_do_not_reach_a_bare_estimator():
    table = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=300), "answer": y})
    result = compare(DecisionTreeClassifier(random_state=0), table, y, [], 2, carry=["answer"])
    assert result.scores["nothing"]["roc_auc"].max() < 0.65


def test_estimator_that_reads_categories_and_nulls_gets_them():
    table, labels = mixed_table()
    table = table[["amount", "town"]].astype({"town": "category"})
    model = HistGradientBoostingClassifier(max_iter=3, categorical_features="from_dtype")
    result = compare(model, table, labels, SMOTE(random_state=0), 2)
    expected = cross_val_predict(model, table, labels, cv=shuffled(2), method="predict_proba")
    tested = np.concatenate([test for _, test in result.folds])
    np.testing.assert_array_equal(result.held_out["nothing"], expected[tested, 0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": LinearRegression()}, "must be a classifier"),
        ({"estimator": make_pipeline(SMOTE(), GaussianNB())}, "already resamples"),
        ({"samplers": [SMOTE]}, "must be a sampler"),
        ({"samplers": {"nothing": SMOTE()}}, "Two methods are named 'nothing'"),
        ({"samplers": SMOTE(k_neighbors=99)}, "SMOTE, fold 1: Class 1 has"),
        ({"y": y[1:]}, "y has 299"),
        ({"y": y * 0}, "one class only"),
        ({"y": np.where(y, np.nan, 1)}, "label is missing"),
        ({"groups": [1, 2]}, "groups has 2"),
        ({"pos_label": "yes"}, "labels are 0, 1"),
        ({"cv": 1}, "cv must be"),
        ({"cv": [(np.arange(200), np.arange(100, 300))]}, "among its training rows"),
        ({"cv": [(np.flatnonzero(y), np.flatnonzero(y == 0))]}, "fewer than two classes"),
        ({"carry": ["id"]}, "must be a data frame"),
        ({"time": "placed"}, "such as time and carry name columns, so X must be a data frame"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"estimator": GaussianNB(), "X": X, "y": y} | change)
