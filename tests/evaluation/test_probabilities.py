import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import TunedThresholdClassifierCV, cross_validate, train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fastimb import SMOTE, RandomOverSampler, RandomUnderSampler
from fastimb.evaluation import PriorCorrectedClassifier, correct_prior
from fastimb.pipeline import make_pipeline

X, y = make_classification(8000, 5, weights=[0.92], class_sep=0.8, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)


def test_correction_is_bayes_rule():
    likelihoods = np.random.default_rng(0).random((20, 3))

    def posterior(sizes):
        return likelihoods * sizes / (likelihoods @ sizes)[:, None]

    got = correct_prior(posterior([40, 30, 30]), original=[0.9, 0.09, 0.01], resampled=[40, 30, 30])
    np.testing.assert_allclose(got, posterior([900, 90, 10]))
    got = correct_prior([0, 0.5, 1], original=[9, 1], resampled=[1, 1])
    np.testing.assert_allclose(got, [0, 0.1, 1])


@pytest.mark.parametrize(
    ("probabilities", "original", "message"),
    [
        ([1.5], [9, 1], "from 0 to 1"),
        ([np.nan], [9, 1], "from 0 to 1"),
        ([0.5], [9, 0], "original must list"),
        ([0.5], [9, 1, 1], "each of the 2 classes"),
        ([0.5], {0: 9, 1: 1}, "order of the columns"),
    ],
)
def test_correction_refuses_bad_input(probabilities, original, message):
    with pytest.raises(ValueError, match=message):
        correct_prior(probabilities, original=original, resampled=[1, 1])


@pytest.mark.parametrize("kind", [RandomUnderSampler, RandomOverSampler])
def test_corrected_pipeline_returns_to_the_base_rate(kind):
    biased = make_pipeline(kind(sampling_strategy=0.5, random_state=0), LogisticRegression())
    names = np.array(["usual", "rare"])[y_train]
    model = PriorCorrectedClassifier(biased).fit(X_train, names)
    assert model.classes_.tolist() == ["rare", "usual"]
    assert model.original_counts_.tolist() == np.bincount(y_train)[::-1].tolist()
    assert model.estimator_.predict_proba(X_test)[:, 0].mean() > 2 * y.mean()
    chances = model.predict_proba(X_test)[:, 0]
    assert chances.mean() == pytest.approx(y.mean(), rel=0.1)
    np.testing.assert_array_equal(model.predict(X_test) == "rare", chances > 0.5)


@config_context(enable_metadata_routing=True)
def test_corrected_pipeline_routes_weights():
    last = LogisticRegression().set_fit_request(sample_weight=True)
    biased, weights = make_pipeline(RandomUnderSampler(random_state=0), last), 1.0 + y
    found = cross_validate(
        PriorCorrectedClassifier(biased).set_score_request(sample_weight=False),
        X,
        y,
        cv=[(np.arange(4000), np.arange(4000, 8000))],
        params={"sample_weight": weights},
        return_estimator=True,
    )
    biased.fit(X[:4000], y[:4000], sample_weight=weights[:4000])
    np.testing.assert_array_equal(found["estimator"][0].estimator_[-1].coef_, last.coef_)


def test_correction_needs_a_pipeline_that_resamples():
    with pytest.raises(ValueError, match="Pipeline with a sampler"):
        PriorCorrectedClassifier(LogisticRegression()).fit(X, y)


def test_recalibration_around_a_pipeline_undoes_smote():
    biased = make_pipeline(SMOTE(random_state=0), LogisticRegression())
    assert biased.fit(X_train, y_train).predict_proba(X_test)[:, 1].mean() > 2 * y.mean()
    model = CalibratedClassifierCV(biased, cv=3).fit(X_train, y_train)
    assert model.predict_proba(X_test)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)


def test_threshold_tuned_around_a_pipeline_is_tuned_on_real_rows():
    biased = make_pipeline(SMOTE(random_state=0), LogisticRegression()).fit(X_train, y_train)
    model = TunedThresholdClassifierCV(biased, scoring="f1", cv=3, thresholds=20)
    model.fit(X_train, y_train)
    assert model.best_threshold_ > 0.6
    assert f1_score(y_test, model.predict(X_test)) > f1_score(y_test, biased.predict(X_test))


@pytest.mark.skipif("FASTIMB_DATA" not in os.environ, reason="needs the real data sets")
def test_corrected_mean_on_bank_marketing_is_the_base_rate():
    table = pd.read_parquet(Path(os.environ["FASTIMB_DATA"], "bank_marketing.parquet"))
    labels = table.pop("label")
    train, test, known, truth = train_test_split(table, labels, stratify=labels, random_state=0)
    encode = make_column_transformer(
        (StandardScaler(), table.select_dtypes("number").columns), remainder=OneHotEncoder()
    )
    biased = make_pipeline(
        encode, RandomUnderSampler(random_state=0), LogisticRegression(max_iter=500)
    )
    model = PriorCorrectedClassifier(biased).fit(train, known)
    assert model.estimator_.predict_proba(test)[:, 1].mean() > 2 * truth.mean()
    assert model.predict_proba(test)[:, 1].mean() == pytest.approx(truth.mean(), rel=0.1)
