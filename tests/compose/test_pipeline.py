import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline as make_stock_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, TargetTags

from fastimb import SMOTE, FunctionSampler, RandomOverSampler, RandomUnderSampler
from fastimb.base import BaseSampler
from fastimb.pipeline import Pipeline, make_pipeline

X, y = make_classification(200, 4, weights=[0.8], random_state=0)
WEIGHTS = np.linspace(0.5, 3, len(y))


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None, groups=None, X_val=None, rounds=None):
        self.X_, self.y_, self.classes_ = X, y, np.unique(y)
        self.weights_, self.groups_, self.X_val_, self.rounds_ = (
            sample_weight,
            groups,
            X_val,
            rounds,
        )
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


class Counting(BaseSampler):
    _sampling_type = "bypass"
    calls = 0

    def _fit_resample(self, X, y, costs=None):
        Counting.calls += 1
        self.costs_ = costs
        return X[::2], y[::2]


def by_hand(X_train, y_train):
    scaler = StandardScaler().fit(X_train)
    rows = SMOTE(random_state=0).fit_resample(scaler.transform(X_train), y_train)
    return make_stock_pipeline(scaler, LogisticRegression().fit(*rows))


def chain(**settings):
    return make_pipeline(StandardScaler(), SMOTE(random_state=0), LogisticRegression(), **settings)


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_log_proba", "decision_function"]
)
def test_resamples_in_fit_only(method):
    model = pickle.loads(pickle.dumps(chain().fit(X, y)))
    np.testing.assert_array_equal(getattr(model, method)(X), getattr(by_hand(X, y), method)(X))


def test_cross_validation_and_grid_search_score_real_rows():
    folds = list(StratifiedKFold(3).split(X, y))
    expected = [by_hand(X[train], y[train]).score(X[test], y[test]) for train, test in folds]
    assert cross_val_score(chain(), X, y, cv=folds).tolist() == expected
    grid = {"smote": [SMOTE(random_state=0), "passthrough", RandomUnderSampler(random_state=0)]}
    scores = GridSearchCV(chain(), grid, cv=folds).fit(X, y).cv_results_["mean_test_score"]
    assert scores[0] == pytest.approx(np.mean(expected))
    assert len(set(scores)) == 3


def test_each_kind_of_fit_returns_resampled_rows():
    sampler = RandomUnderSampler(random_state=0)
    X_kept, y_kept = sampler.fit_resample(X, y)
    reduced = make_pipeline(sampler, PCA(2))
    np.testing.assert_allclose(reduced.fit_transform(X, y), PCA(2).fit_transform(X_kept))
    assert reduced.transform(X).shape == (len(X), 2)
    assert reduced.inverse_transform(reduced.transform(X)).shape == X.shape
    clusters = KMeans(2, random_state=0)
    got = make_pipeline(sampler, clusters).fit_predict(X, y)
    np.testing.assert_array_equal(got, clone(clusters).fit_predict(X_kept))
    for steps in [(sampler,), (sampler, "passthrough"), (None, sampler)]:
        got = make_pipeline(*steps).fit_resample(X, y)
        np.testing.assert_array_equal(np.c_[got], np.c_[X_kept, y_kept])


def test_methods_are_those_of_the_last_step():
    model = chain()
    for name in ["transform", "fit_transform", "fit_resample", "fit_predict", "score_samples"]:
        assert not hasattr(model, name)
    with pytest.raises((NotFittedError, FutureWarning)):
        model.predict(X)
    front = model.fit(X, y)[:-1]
    np.testing.assert_array_equal(front.transform(X), StandardScaler().fit_transform(X))
    assert front.get_feature_names_out().tolist() == ["x0", "x1", "x2", "x3"]


def test_set_output_reaches_transformers():
    model = make_pipeline(SMOTE(), StandardScaler(), Recorder()).set_output(transform="pandas")
    assert isinstance(model.fit(X, y)[-1].X_, pd.DataFrame)


def test_weights_lie_between_parents():
    # A weight that is linear in X must stay so, through any chain of interpolation and copying.
    model = make_pipeline(
        SMOTE(sampling_strategy=0.5, random_state=0), RandomUnderSampler(random_state=0), Recorder()
    )
    seen = model.fit(X, y, recorder__sample_weight=(10 + X[:, 0]).tolist())[-1]
    assert len(seen.X_) != len(X)
    np.testing.assert_allclose(seen.weights_, 10 + seen.X_[:, 0])


@pytest.mark.parametrize("container", [np.array, list, lambda v: pd.Series(v, v[::-1])])
def test_other_parameters_follow_base_rows(container):
    names = [f"row {row}" for row in range(len(y))]
    model = make_pipeline(RandomOverSampler(random_state=0), Recorder())
    model.fit(X, y, recorder__groups=container(names), recorder__rounds=7, recorder__X_val=X)
    assert list(model[-1].groups_) == [names[row] for row in model[0].sample_indices_]
    assert model[-1].rounds_ == 7
    assert model[-1].X_val_ is X


def test_weights_before_a_sampler_are_left_alone():
    model = make_pipeline(StandardScaler(), FunctionSampler(), Recorder())
    model.fit(X, y, standardscaler__sample_weight=WEIGHTS)
    np.testing.assert_allclose(model[0].mean_, np.average(X, axis=0, weights=WEIGHTS))


def test_sampler_without_a_plan_refuses_weights():
    model = make_pipeline(FunctionSampler(func=lambda X, y: (X[::-1], y[::-1])), Recorder())
    with pytest.raises(ValueError, match=r"sample_weight cannot follow .* 'functionsampler'"):
        model.fit(X, y, recorder__sample_weight=WEIGHTS)


@config_context(enable_metadata_routing=True)
def test_routed_weights_follow_under_an_alias():
    model = make_pipeline(
        RandomUnderSampler(random_state=0),
        StandardScaler().set_fit_request(sample_weight="cost"),
        Recorder().set_fit_request(sample_weight="cost"),
    )
    model.fit(X, y, cost=WEIGHTS)
    kept = model[0].sample_indices_
    np.testing.assert_array_equal(model[-1].weights_, WEIGHTS[kept])
    np.testing.assert_allclose(model[1].mean_, np.average(X[kept], 0, WEIGHTS[kept]))
    search = GridSearchCV(model, {"randomundersampler__random_state": [0]}, cv=2, scoring="f1")
    best = search.fit(X, y, cost=WEIGHTS).best_estimator_
    np.testing.assert_array_equal(best[-1].weights_, WEIGHTS[kept])


@config_context(enable_metadata_routing=True)
def test_sampler_requests_metadata_and_keeps_the_request_when_cloned():
    model = clone(make_pipeline(Counting().set_fit_resample_request(costs=True), Recorder()))
    assert model.fit(X, y, costs=WEIGHTS)[0].costs_ is WEIGHTS
    with pytest.raises(TypeError, match="not routed"):
        model.fit(X, y, prices=WEIGHTS)


@config_context(enable_metadata_routing=True)
def test_transform_input_is_transformed_and_not_resampled():
    last = Recorder().set_fit_request(X_val=True)
    model = make_pipeline(StandardScaler(), SMOTE(), PCA(2), last, transform_input=["X_val"])
    model.fit(X, y, X_val=X)
    np.testing.assert_allclose(last.X_val_, model[:-1].transform(X))


def test_cache_spares_the_sampler_and_leaves_it_unfitted(tmp_path):
    sampler, Counting.calls = Counting(), 0
    for strength in (1, 2):
        make_pipeline(sampler, LogisticRegression(C=strength), memory=str(tmp_path)).fit(X, y)
    assert Counting.calls == 1
    assert not hasattr(sampler, "costs_")


def test_cache_tells_weights_apart(tmp_path):
    for weights in (WEIGHTS, WEIGHTS[::-1], WEIGHTS):
        model = make_pipeline(RandomUnderSampler(random_state=0), Recorder(), memory=str(tmp_path))
        model.fit(X, y, recorder__sample_weight=weights)
        np.testing.assert_array_equal(model[-1].weights_, weights[model[0].sample_indices_])


def test_prints_only_if_verbose(capsys):
    chain().fit(X, y)
    assert not capsys.readouterr().out
    chain(verbose=True).fit(X, y)
    assert "(step 2 of 3) Processing smote" in capsys.readouterr().out.splitlines()[1]


def test_nested_pipeline_may_transform_but_not_resample():
    inner = make_stock_pipeline(StandardScaler())
    got = make_pipeline(inner, SMOTE(random_state=0), LogisticRegression()).fit(X, y)
    np.testing.assert_array_equal(got.predict_proba(X), by_hand(X, y).predict_proba(X))
    with pytest.raises(TypeError, match="pipeline that resamples"):
        make_pipeline(make_pipeline(SMOTE(), PCA()), LogisticRegression()).fit(X, y)


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        (Pipeline([("a", SMOTE), ("b", Recorder())]), {}, "Pass an instance"),
        (Pipeline([("a", SMOTE()), ("a", Recorder())]), {}, "not unique"),
        (make_pipeline(SMOTE(), Recorder(), Recorder()), {}, "'recorder-1' .* needs fit and"),
        (make_pipeline(SMOTE(), object()), {}, "no fit method"),
        (chain(memory=3), {}, "memory"),
        (chain(transform_input="X_val"), {}, "'transform_input' parameter .* must be"),
        (chain(transform_input=["evalset"]), {}, "names 'evalset', which no step is given"),
        (chain(), {"sample_weight": WEIGHTS}, "logisticregression__sample_weight"),
        (chain(), {"typo__sample_weight": WEIGHTS}, "one of the steps"),
    ],
)
def test_mistakes_are_named(model, params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(X, y, **params)


def test_weights_follow_a_subclass_that_returns_plain_tags():
    class Plain(SMOTE):
        def __sklearn_tags__(self):
            return Tags("sampler", TargetTags(required=True))

    X, y = np.random.RandomState(0).normal(size=(60, 2)), np.arange(60) % 4 == 0
    models = [
        Pipeline([("sampler", kind(random_state=0)), ("model", LogisticRegression())]).fit(
            X, y, model__sample_weight=np.arange(60.0)
        )[-1]
        for kind in (SMOTE, Plain)
    ]
    assert np.array_equal(models[0].coef_, models[1].coef_)
