"""compare judges the model that it was given, by what it was asked, and says what it found."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import fastimb
from fastimb import SMOTE, TableSampler, compare, plot
from fastimb.augment import AugmentingOverSampler, TextAugmenter
from fastimb.ensemble import BalancedRandomForestClassifier
from fastimb.pipeline import make_pipeline

X, y = make_classification(400, 5, weights=[0.85], class_sep=0.7, random_state=0)
FOLD = [(np.arange(280), np.arange(280, 400))]
HALVES = StratifiedKFold(2, shuffle=True, random_state=0)  # as cv=2 makes them
RNG = np.random.default_rng(0)
WEIGHTS = RNG.integers(1, 5, 400) * 1.0
TEXTS = [" ".join(f"w{n}" for n in RNG.integers(0, 30, 6) + 6 * label) for label in y]
smote = SMOTE(random_state=0)


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def held_out(model, X):
    return cross_val_predict(model, X, y, cv=HALVES, method="predict_proba")[:, 1]


def in_rows(result, method):
    chances = np.empty(len(y))
    chances[np.concatenate([test for _, test in result.folds])] = result.held_out[method]
    return chances


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=3),
        LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1, min_data_per_group=3, cat_smooth=1),
        XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1),
    ],
    ids=["scikit-learn", "lightgbm", "xgboost"],
)
def test_native_categories_stay_native_beside_carried_columns(model):
    shop = (np.arange(400) % 15 + 15 * (y ^ (np.arange(400) % 7 == 0))).astype(str)
    table = pd.DataFrame({"x": X[:, 0], "shop": shop, "answer": y})
    typed = table.astype({"shop": "category"})
    expected = held_out(model, typed[["x", "shop"]])
    result = compare(model, typed, y, [], 2, carry=["answer"])
    np.testing.assert_array_equal(in_rows(result, "nothing"), expected)
    # Text becomes the categories of the training rows, so any other value is null.
    seen = np.isin(shop, np.intersect1d(*(shop[rows] for rows in result.folds[0])))
    for given in (table, pl.from_pandas(table)):
        result = compare(model, given, y, [], 2, carry=["answer"])
        np.testing.assert_allclose(in_rows(result, "nothing")[seen], expected[seen], rtol=1e-6)


def test_carried_columns_reach_no_pipeline_and_no_rival():
    table = pd.DataFrame(X, columns=list("abcde")).assign(answer=y)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    rival = make_pipeline(TableSampler(smote, carry=["answer"]), *model)
    result = compare(model, table, y, smote, 2, carry=["answer"], rivals={"rival": rival})
    np.testing.assert_allclose(in_rows(result, "nothing"), held_out(model, X))
    np.testing.assert_allclose(result.held_out["rival"], result.held_out["SMOTE"])
    assert result.scores["SMOTE"]["roc_auc"].max() < 0.99
    dropping = make_column_transformer(("drop", ["answer"]), remainder=StandardScaler())
    own = compare(make_pipeline(dropping, LogisticRegression()), table, y, [], 2, carry=["answer"])
    np.testing.assert_allclose(own.held_out["nothing"], result.held_out["nothing"])
    reading = make_pipeline(make_column_transformer(("passthrough", ["answer"])), model[-1])
    with pytest.raises(ValueError, match="'answer' is carried"):
        compare(reading, table, y, carry=["answer"])


def test_each_sampler_goes_on_its_side_of_a_vectoriser():
    augmenter, last = AugmentingOverSampler(TextAugmenter(), random_state=0), LogisticRegression()
    result = compare(make_pipeline(TfidfVectorizer(), last), TEXTS, y, [augmenter, smote], 2)
    before = held_out(make_pipeline(augmenter, TfidfVectorizer(), last), TEXTS)
    after = held_out(make_pipeline(TfidfVectorizer(), smote, last), TEXTS)
    np.testing.assert_allclose(in_rows(result, "AugmentingOverSampler"), before)
    np.testing.assert_allclose(in_rows(result, "SMOTE"), after)
    model = make_pipeline(make_column_transformer((TfidfVectorizer(), "text")), last)
    result = compare(model, pd.DataFrame({"text": TEXTS, "id": y}), y, smote, 2, carry=["id"])
    np.testing.assert_allclose(in_rows(result, "SMOTE"), after, atol=1e-6)


def test_vectors_reach_the_model():
    result = compare(LogisticRegression(), pd.DataFrame({"v": list(X)}), y, smote, 2, vectors=["v"])
    alone = cross_val_score(LogisticRegression(), X, y, cv=HALVES, scoring="roc_auc")
    np.testing.assert_allclose(result.scores["nothing"]["roc_auc"], alone, atol=0.02)


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()], ids=str)
def test_scoring_is_scikit_learns_for_the_positive_class(model):
    names = np.where(y, "bad", "fine")
    f2 = metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="bad")
    scoring = {"overlap": "jaccard", "area": "average_precision", "f2": f2}
    result = compare(model, X, names, [], 2, scoring=scoring, costs=[[0, 3], [1, 0]])
    for name, scorer in scoring.items():
        expected = cross_val_score(
            model, X, names if callable(scorer) else y, cv=HALVES, scoring=scorer
        )
        np.testing.assert_allclose(result.scores["nothing"][name], expected)
    assert result.scores["tuned threshold"]["f2"].min() > 0
    assert result.metric == "overlap"
    assert "overlap" in result.verdict()


def test_weights_are_used_to_fit_and_to_score():
    result = compare(
        LogisticRegression(), X, y, smote, FOLD, sample_weight=WEIGHTS, scoring="neg_log_loss"
    )
    models = {
        "nothing": make_pipeline(LogisticRegression()),
        "class weights": make_pipeline(LogisticRegression(class_weight="balanced")),
        "SMOTE": make_pipeline(smote, LogisticRegression()),
    }
    for name, model in models.items():
        model.fit(X[:280], y[:280], logisticregression__sample_weight=WEIGHTS[:280])
        chances, guess = model.predict_proba(X[280:])[:, 1], model.predict(X[280:])
        for metric, score, given in [
            ("average_precision", metrics.average_precision_score, chances),
            ("brier", metrics.brier_score_loss, chances),
            ("neg_log_loss", metrics.log_loss, chances),
            ("f1", metrics.f1_score, guess),
        ]:
            expected = score(y[280:], given, sample_weight=WEIGHTS[280:])
            assert abs(result.scores[name][metric][0]) == pytest.approx(expected)


@pytest.mark.parametrize("miss", [1, 12, None])
def test_the_threshold_is_the_best_on_inner_folds(miss):
    costs = miss and {"false_positive": 2, "false_negative": miss}
    result = compare(LogisticRegression(), X, y, [], FOLD, costs=costs, sample_weight=WEIGHTS)
    fit = {"sample_weight": WEIGHTS[:280]}
    inner = cross_val_predict(
        LogisticRegression(), X[:280], y[:280], params=fit, method="predict_proba"
    )

    def loss(called, rows):
        if miss is None:
            return -metrics.f1_score(y[rows], called, sample_weight=WEIGHTS[rows])
        return np.average(np.where(y[rows], miss * ~called, 2 * called), weights=WEIGHTS[rows])

    best = min(np.r_[np.sort(inner[:, 1]), 2], key=lambda t: loss(inner[:, 1] >= t, slice(280)))
    expected = loss(result.held_out["nothing"] >= best, slice(280, None))
    assert result.scores["tuned threshold"]["cost" if miss else "f1"][0] == pytest.approx(
        abs(expected)
    )


def test_a_cost_matrix_for_three_classes():
    labels = np.where(X[:, 0] > np.quantile(X[:, 0], 0.9), 2, y)
    costs = np.array([[0, 1, 1], [9, 0, 2], [3, 4, 0]])
    result = compare(LogisticRegression(), X, labels, [], FOLD, costs=costs)
    guess = LogisticRegression().fit(X[:280], labels[:280]).predict(X[280:])
    assert result.scores["nothing"]["cost"][0] == costs[labels[280:], guess].mean()
    assert result.scores["tuned threshold"]["cost"][0] < result.scores["nothing"]["cost"][0]


def test_a_rival_is_fitted_as_it_is():
    forest = BalancedRandomForestClassifier(5, random_state=0)
    result = compare(RidgeClassifier(), X, y, [], 2, rivals=[forest])
    np.testing.assert_allclose(in_rows(result, type(forest).__name__), held_out(forest, X))
    assert 'alt="Calibration"' in result.to_html()


@pytest.fixture(scope="module")
def fitted():
    return compare(LogisticRegression(), X, y, smote, 4)


@pytest.mark.parametrize(
    ("metric", "gains", "opening"),
    [
        (
            "average_precision",
            {"SMOTE": [0.1, -0.1, 0.2, 0]},
            "The data cannot tell",
        ),
        ("average_precision", {"SMOTE": [0.01, -0.01, 0, 0]}, "Do not resample: no method"),
        ("brier", {"SMOTE": [0.1, -0.1, 0.2, 0]}, "The data cannot tell"),
        ("average_precision", {"SMOTE": [-0.1, -0.11, -0.1, -0.1]}, "Do not resample"),
        (
            "average_precision",
            {"SMOTE": [0.1, 0.11, 0.1, 0.1]},
            "Use SMOTE: average precision goes",
        ),
        ("brier", {"SMOTE": [0.1, 0.11, 0.1, 0.1]}, "Do not resample"),
        (
            "brier",
            {"SMOTE": [-0.1, -0.11, -0.1, -0.1]},
            "Use SMOTE: Brier score goes from 0.500 to",
        ),
        (
            "f1",
            {"SMOTE": [0.1, 0.13, 0.1, 0.1], "tuned threshold": [0.11, 0.1, 0.1, 0.1]},
            "Use a tuned threshold",
        ),
        ("f1", {"SMOTE": [0.1, np.nan, np.nan, np.nan]}, "One fold cannot tell"),
    ],
)
def test_the_verdict_follows_the_intervals(fitted, metric, gains, opening):
    fitted.metric = metric
    for name, scores in fitted.scores.items():
        scores[metric] = 0.5 + np.array(gains.get(name, [0.0] * 4))
    assert fitted.verdict().startswith(opening)
    assert str(fitted).startswith(opening)
    assert ("SMOTE is ahead of it" in fitted.verdict()) == (opening == "Use a tuned threshold")
    if "SMOTE" not in opening:
        assert fitted.winner != "SMOTE"
    if opening.startswith("Use"):
        assert fitted.winner in opening


def test_the_rows_that_the_verdict_asks_for_would_settle_it():
    result = compare(LogisticRegression(), X, y, smote, 4)
    noise = np.array([0.1, -0.1, 0.15, -0.15])

    def verdict(gain, times, f1_gain=0):
        for name, scores in result.scores.items():
            scores["average_precision"] = 0.5 + (name == "SMOTE") * (gain + noise / times**0.5)
            scores["f1"] = np.full(4, 0.3 + f1_gain * (name == "tuned threshold"))
        return result.verdict()

    for gain, settled in [(0.05, "Use SMOTE"), (-0.02, "Do not resample")]:
        times = int(re.search(r"about (\d+) times as many rows", verdict(gain, 1))[1])
        assert verdict(gain, times - 1).startswith("The data cannot tell")
        assert result.winner == "nothing"
        assert verdict(gain, times).startswith(settled)
    assert "For decisions, tune the threshold" in verdict(0, 1, f1_gain=0.1)
    assert result.winner == "tuned threshold"


def test_the_page_shows_the_split_the_seed_and_the_threshold():
    result = compare(LogisticRegression(), X, y, [], StratifiedKFold(3), random_state=4)
    page = result.to_html()
    assert "by StratifiedKFold(n_splits=3, random_state=None, shuffle=False), with seed 4" in page
    assert f"The tuned threshold is {result.thresholds.mean():.3f} ±" in page
    called = result.held_out["nothing"][: len(result.folds[0][1])] >= result.thresholds[0]
    recall = metrics.recall_score(y[result.folds[0][1]], called)
    assert result.scores["tuned threshold"]["recall"][0] == recall


def test_the_page_opens_with_the_verdict_then_the_differences_then_the_ranking():
    result = compare(LogisticRegression(), X, y, smote, 3)
    marks = [result.verdict(), 'alt="Differences', "avg precision", "<details>", ">accuracy"]
    places = list(map(result.to_html().index, marks))
    assert places == sorted(places)
    change, ax = result.difference("SMOTE", "brier"), Figure().add_subplot()
    interval, mark = plot.differences(result, "brier", ax=ax).lines[4:6]
    assert [*interval.get_xdata(), *mark.get_xdata()] == [change.low, change.high, change.mean]


def test_precision_axis_fits_low_curves():
    rare = np.arange(4000) % 40 == 0
    result = compare(
        LogisticRegression(), np.random.default_rng(0).normal(size=(4000, 2)), rare, [], 2
    )
    ax = plot.precision_recall(result, ax=Figure().add_subplot())
    recall, precision = ax.lines[0].get_data()
    assert precision[recall >= 0.02].max() < ax.get_ylim()[1] < 0.2


def test_scatter_takes_a_result():
    table = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(id=np.arange(400), town="x", label=y)
    result = fastimb.resample(table, "label", smote, carry=["id"], lineage=True)
    ax = plot.scatter(result, ax=Figure().add_subplot())
    (new,) = (line for line in ax.lines if "synthetic" in line.get_label())
    assert {*map(tuple, new.get_xydata())} == {*map(tuple, result.data[["a", "b"]][400:].values)}
    with pytest.raises(TypeError, match="only a result"):
        plot.scatter(X, y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scoring": "f3"}, "get_scorer_names"),
        ({"scoring": {"f1": "recall"}}, "own scores"),
        ({"costs": {"false_positive": 1}}, "'false_negative'"),
        ({"costs": {"false_positive": 1, "false_negative": -1}}, "at least 0"),
        ({"sample_weight": -WEIGHTS}, "none negative"),
        ({"sample_weight": WEIGHTS[1:]}, "sample_weight has 399"),
        ({"sample_weight": WEIGHTS, "estimator": KNeighborsClassifier()}, "takes no sample_weight"),
        ({"samplers": [BalancedRandomForestClassifier()]}, "goes in rivals"),
        ({"rivals": [smote]}, "rivals must be a classifier"),
        ({"within": ["shop"]}, "must be a data frame"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"estimator": LogisticRegression(), "X": X, "y": y} | change)
