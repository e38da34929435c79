"""From a mixed table to a served model, with the real libraries."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline as StockPipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import fastimb as f
from fastimb.ensemble import BalancedBaggingClassifier, BalancedRandomForestClassifier
from fastimb.pipeline import Pipeline, make_pipeline
from tests.tables.frame_cases import LIBRARIES, convert, labels, mixed_table, values_of

SMOTE = f.SMOTE(random_state=0)
y = labels(300)
X = 50 + 10 * (np.random.default_rng(0).normal(size=(300, 3)) + y[:, None])
TABLE = pd.DataFrame(X, columns=list("abc")).assign(town=["north", "south", None] * 100)


def encoded(*last):
    return make_column_transformer((StandardScaler(), list("abc"))), *last


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_step_gives_the_rows_of_resample(library):
    whole, options = (
        mixed_table(),
        {"carry": ["key"], "together": [["key", "x"]], "within": ["flag"]},
    )
    sampler = f.SMOTE(k_neighbors=2, random_state=0)
    expected = f.resample(whole, "label", sampler, **options).data.to_pydict()
    given = convert(whole.drop_columns("label"), library)
    made, made_labels = f.TableSampler(sampler, **options).fit_resample(given, labels())
    assert type(made) is type(given)
    assert values_of(made) | {"label": made_labels.tolist()} == expected


def test_the_step_keeps_an_index_in_line_with_its_labels():
    table = TABLE.set_axis(np.arange(300)[::-1])
    for sampler in (SMOTE, f.RandomUnderSampler()):
        step = f.TableSampler(sampler)
        made, target = step.fit_resample(table, pd.Series(y, table.index))
        assert made.index.equals(target.index)
    assert made.index.equals(table.index[step.sampler_.sample_indices_])


def test_a_search_sets_nested_parameters_and_weights_follow():
    model = make_pipeline(f.TableSampler(SMOTE), *encoded(LogisticRegression()))
    grid = {"tablesampler__sampler__k_neighbors": [1, 9]}
    search = GridSearchCV(model, grid, scoring="neg_log_loss", cv=2).fit(TABLE, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.best_estimator_[0].sampler_.k_neighbors == next(
        iter(search.best_params_.values())
    )
    model.fit(TABLE, y, logisticregression__sample_weight=1.0 + y)
    rows, target = f.TableSampler(SMOTE).fit_resample(TABLE, y)
    by_hand = LogisticRegression().fit(model[1].transform(rows), target, 1.0 + target)
    np.testing.assert_allclose(model[-1].coef_, by_hand.coef_)


def test_a_served_model_loads_without_fastimb_and_holds_no_rows(tmp_path, run_python):
    model = make_pipeline(StandardScaler(), SMOTE, "passthrough", LogisticRegression()).fit(X, y)
    served = model.for_serving()
    assert type(served) is StockPipeline
    row = model[0].transform(X)[y == 1][0].tobytes()
    assert row in pickle.dumps(model[1])
    assert row not in pickle.dumps(served)
    (tmp_path / "model").write_bytes(pickle.dumps((served, X, model.predict_proba(X))))
    run_python(f"""
        import pickle, sys
        sys.modules["fastimb"] = None
        model, X, expected = pickle.load(open({str(tmp_path / "model")!r}, "rb"))
        assert (model.predict_proba(X) == expected).all()
    """)


def test_what_cannot_be_served_is_named():
    with pytest.raises(NotFittedError):
        make_pipeline(SMOTE, LogisticRegression()).for_serving()
    search = GridSearchCV(make_pipeline(SMOTE, LogisticRegression()), {}, cv=2)
    for last in (BalancedRandomForestClassifier(2), search):
        with pytest.raises(TypeError, match=f"'{type(last).__name__.lower()}' .* without fastimb"):
            make_pipeline(StandardScaler(), last).fit(X, y).for_serving()


@pytest.mark.filterwarnings("ignore:.*(eval_set.*deprecated|valid feature names)")
@pytest.mark.parametrize("routing", [False, True], ids=["prefixed", "routed"])
@pytest.mark.parametrize("sampler", [SMOTE, "passthrough"], ids=["smote", "none"])
@pytest.mark.parametrize(
    "booster",
    [LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1), XGBClassifier(n_estimators=3, n_jobs=1)],
    ids=["lightgbm", "xgboost"],
)
def test_eval_set_is_transformed_and_not_resampled(booster, sampler, routing):
    steps = [("scale", StandardScaler()), ("sample", sampler), ("model", booster := clone(booster))]
    model, held = Pipeline(steps, transform_input=["eval_set"]), [(X[150:], y[150:])]
    with config_context(enable_metadata_routing=routing):
        if routing:
            booster.set_fit_request(eval_set=True)
        model.fit(X[:150], y[:150], **{"eval_set" if routing else "model__eval_set": held})
    (losses,) = (values for each in booster.evals_result_.values() for values in each.values())
    assert losses[-1] == pytest.approx(log_loss(y[150:], model.predict_proba(X[150:])), rel=1e-5)


@pytest.mark.parametrize(
    ("sampler", "strategy", "expected"),
    [
        (f.SMOTE, f.at_least(30), [100, 40, 30, 30]),
        (f.RandomOverSampler, f.at_least(0.285), [100, 40, 29, 29]),
        (f.RandomOverSampler, f.at_least(0.29), [100, 40, 29, 29]),
        (f.RandomOverSampler, f.at_least(1.0), [100] * 4),
        (f.SMOTE, f.at_least(1), [100, 40, 20, 7]),
        (f.RandomUnderSampler, f.at_most(np.int64(25)), [25, 25, 20, 7]),
        (f.NearMiss, f.at_most(0.29), [29, 29, 20, 7]),
        (f.RandomUnderSampler, f.at_most(0.001), [1] * 4),
    ],
    ids=str,
)
def test_bounds_on_any_number_of_classes(sampler, strategy, expected):
    target = np.repeat(list("abcd"), [100, 40, 20, 7])
    made = pickle.loads(pickle.dumps(clone(sampler(sampling_strategy=strategy))))
    counts = Counter(made.fit_resample(X[:167], target)[1])
    assert [counts[label] for label in "abcd"] == expected


def test_ensembles_take_a_bound():
    forest = BalancedRandomForestClassifier(1, sampling_strategy=f.at_most(70)).fit(X, y)
    assert np.bincount(y[forest.samplers_[0].sample_indices_]).tolist() == [70, 60]
    bagging = BalancedBaggingClassifier(n_estimators=1, sampling_strategy=f.at_most(70)).fit(X, y)
    assert bagging.estimators_[0][0].sampling_strategy_[0] == 70


def test_mistaken_bounds_are_named():
    for size in (0, -1, 1.5, 200.0, True, "5", float("nan")):
        with pytest.raises(ValueError, match="whole number of rows, or a float"):
            f.at_least(size)
    with pytest.raises(ValueError, match="For over-sampling, use at_least"):
        f.SMOTE(sampling_strategy=f.at_most(5)).fit_resample(X, y)
    with pytest.raises(ValueError, match="less than one whole row"):
        f.SMOTE(sampling_strategy=0.252).fit_resample(X, y)
