"""A Pipeline or ensemble scores no copies, transforms what it validates on, and pickles no rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE as PeerSMOTE
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline as make_stock_pipeline
from sklearn.preprocessing import StandardScaler

import fastimb
from fastimb import SMOTE, TableSampler, ensemble
from fastimb.evaluation import PriorCorrectedClassifier
from fastimb.pipeline import make_pipeline
from tests.cases import each

X, y = make_classification(200, 4, weights=[0.8], random_state=0)
TABLE = pd.DataFrame(X, columns=list("abcd"))
LINE = LogisticRegression()
SEARCH = GridSearchCV(LINE, {"C": [1, 2]}, cv=2)


def doubled(X, y):
    return np.r_[X, X], np.r_[y, y]


@pytest.mark.parametrize(
    "later",
    [
        [SEARCH],
        [StandardScaler(), TunedThresholdClassifierCV(LINE)],
        [CalibratedClassifierCV(LINE)],
        [RidgeClassifierCV()],
        [StackingClassifier([("line", LINE)])],
        [VotingClassifier([("inner", make_stock_pipeline(StandardScaler(), SEARCH))])],
        [RFECV(LINE), LINE],
    ],
    ids=lambda steps: "-".join(type(step).__name__ for step in steps),
)
def test_a_step_that_cross_validates_is_refused_after_an_over_sampler(later):
    with pytest.raises(ValueError, match=r"cross-validates after SMOTE.*Wrap the Pipeline"):
        make_pipeline(SMOTE(), *later).fit(X, y)


@pytest.mark.parametrize(
    "sampler",
    [
        fastimb.RandomOverSampler(),
        fastimb.SMOTEENN(sampling_strategy=0.3),
        fastimb.RandomUnderSampler(replacement=True),
        fastimb.FunctionSampler(func=doubled),
        TableSampler(),
        PeerSMOTE(),
    ],
    ids=lambda sampler: type(sampler).__name__,
)
def test_every_sampler_that_repeats_rows_counts(sampler):
    with pytest.raises(ValueError, match=r"GridSearchCV.*copies"):
        make_pipeline(sampler, fastimb.TomekLinks(), SEARCH).fit(TABLE, y)


def test_a_search_is_refused_as_a_member_of_over_sampled_bags():
    with pytest.raises(ValueError, match=r"GridSearchCV.*copies"):
        ensemble.BalancedBaggingClassifier(SEARCH, sampler=SMOTE()).fit(X, y)


def test_folds_that_hold_no_copies_are_allowed():
    for steps in [
        (fastimb.RandomUnderSampler(random_state=0), SEARCH),
        (TableSampler(fastimb.TomekLinks()), SEARCH),
        (fastimb.FunctionSampler(), SEARCH),
        (RFECV(LINE, cv=2), SMOTE(random_state=0), LINE),
        (SMOTE(random_state=0), FrozenEstimator(clone(SEARCH).fit(TABLE, y))),
    ]:
        assert clone(make_pipeline(*steps)).fit(TABLE, y).score(TABLE, y) > 0.8


class Validating(BaseEstimator):
    def fit(self, X, y, **given):
        self.given_ = given
        return self


@pytest.mark.parametrize("front", [[], [SMOTE()]], ids=["plain", "resampled"])
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("name", ["X_val", "eval_set", "validation_data"])
def test_a_validation_set_is_transformed_only_when_that_is_settled(name, is_nested, front):
    def seen(*steps, **keywords):
        last = Validating()
        model = make_pipeline(*steps, make_stock_pipeline(last) if is_nested else last, **keywords)
        key = "pipeline__" * is_nested + f"validating__{name}"
        model.fit(X, y, **{key: X if name == "X_val" else (X, y)})
        return last.given_[name] if name == "X_val" else last.given_[name][0]

    with pytest.raises(ValueError, match=rf"'standardscaler'.*transform_input=\['{name}'\]"):
        seen(StandardScaler(), *front)
    scaled = seen(StandardScaler(), *front, transform_input=[name])
    np.testing.assert_allclose(scaled, StandardScaler().fit_transform(X))
    assert seen(StandardScaler(), *front, transform_input=[]) is X
    assert seen(*front) is X


def holds_rows(stored, X):
    """Also as float32, which is how a forest reads them."""
    X = np.asarray(X)
    traces = [*X[:, 0].astype(float), *X[:, :2].astype(np.float32)]
    return any(trace.tobytes() in stored for trace in traces)


def test_rows_in_a_pickle_would_be_seen():
    sampler = SMOTE()
    sampler.fit_resample(X, y)
    assert holds_rows(pickle.dumps(sampler), X)
    assert holds_rows(pickle.dumps(X.astype(np.float32)), X)


def assert_pickled_without_rows(model, X, y):
    stored = pickle.dumps(model.fit(X, y))
    assert not holds_rows(stored, X)
    loaded = pickle.loads(stored)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.n_features_in_ == model.n_features_in_
    return stored, loaded


@pytest.mark.filterwarnings("ignore::UserWarning")
@each(lambda case: case.name != "SMOTEN")
def test_no_sampler_leaves_rows_in_a_pickle(case):
    model, rows = make_pipeline(case.make(), LogisticRegression()), case.smooth(rows=150)
    loaded = assert_pickled_without_rows(model, *rows)[1]
    assert loaded[0].sampling_strategy_ == model[0].sampling_strategy_
    np.testing.assert_array_equal(loaded.fit(*rows)[-1].coef_, model[-1].coef_)


@pytest.mark.parametrize("wrap", [clone, TableSampler])
def test_no_text_is_left_in_a_pickle(wrap):
    sampler = wrap(fastimb.SMOTENC(["mail"]))
    table = TABLE.assign(mail=[f"user{row % 50}@example.org" for row in range(len(y))])
    model = make_pipeline(sampler, make_column_transformer(("passthrough", ["a", "b"])), LINE)
    stored, loaded = assert_pickled_without_rows(clone(model), table, y)
    assert b"example.org" not in stored
    assert loaded.feature_names_in_.tolist() == list(table)


def test_ensembles_and_wrappers_pickle_no_rows_and_leave_the_sampler_fitted():
    smote = SMOTE(random_state=0)
    for model in [
        chain := make_pipeline(smote, LogisticRegression()),
        PriorCorrectedClassifier(chain),
        ensemble.BalancedBaggingClassifier(LINE, 2, sampler=smote),
        ensemble.EasyEnsembleClassifier(2, LINE),
        ensemble.RUSBoostClassifier(n_estimators=2),
        ensemble.BalancedRandomForestClassifier(2),
        ensemble.SelfPacedEnsembleClassifier(LINE, 2),
    ]:
        assert_pickled_without_rows(model, X, y)
    assert smote.nn_k_.kneighbors(X[:2])[1].shape == (2, 6)
