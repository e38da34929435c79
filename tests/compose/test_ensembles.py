import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from fastimb import SMOTE, RandomOverSampler, ensemble
from fastimb.ensemble import (
    BalancedBaggingClassifier,
    BalancedRandomForestClassifier,
    RUSBoostClassifier,
)

X, CODES = make_classification(
    400, 6, n_informative=4, n_classes=3, weights=[0.7, 0.2], random_state=0
)
y = np.array(["most", "some", "few"])[CODES]
WEIGHTS = np.linspace(0.5, 2, len(y))


class CountingTree(DecisionTreeClassifier):
    def fit(self, X, y, sample_weight=None):
        self.sizes_ = np.bincount(y).tolist()
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize(
    ("name", "settings", "fit_params"),
    [
        ("BalancedBaggingClassifier", {}, {}),
        ("BalancedBaggingClassifier", {"max_features": 0.5, "replacement": True}, {}),
        ("BalancedBaggingClassifier", {"sampling_strategy": {"most": 50}}, {}),
        ("EasyEnsembleClassifier", {"n_estimators": 2}, {}),
        ("RUSBoostClassifier", {}, {}),
        ("RUSBoostClassifier", {"learning_rate": 0.3}, {"sample_weight": WEIGHTS}),
        ("BalancedRandomForestClassifier", {}, {}),
        ("BalancedRandomForestClassifier", {"max_depth": 3}, {"sample_weight": WEIGHTS}),
        ("BalancedRandomForestClassifier", {"class_weight": "balanced", "max_depth": 3}, {}),
        ("BalancedRandomForestClassifier", {"sampling_strategy": {"most": 50}}, {}),
        ("BalancedRandomForestClassifier", {"bootstrap": True, "max_samples": 0.2}, {}),
        (
            "BalancedRandomForestClassifier",
            {"bootstrap": True, "class_weight": "balanced_subsample", "max_depth": 3},
            {},
        ),
    ],
)
def test_same_model_as_imbalanced_learn(name, settings, fit_params):
    peer = pytest.importorskip("imblearn.ensemble")
    settings = {"n_estimators": 6, "random_state": 0} | settings
    got, expected = (getattr(module, name)(**settings) for module in (ensemble, peer))
    assert got.get_params() == expected.get_params()
    np.testing.assert_allclose(
        got.fit(X, y, **fit_params).predict_proba(X),
        expected.fit(X, y, **fit_params).predict_proba(X),
    )


@pytest.mark.parametrize("name", ensemble.__all__)
def test_containers_cloning_and_pickling_change_nothing(name):
    model = getattr(ensemble, name)(n_estimators=2, random_state=0)
    before = model.get_params()
    expected = model.fit(X, y).predict_proba(X)
    assert model.get_params() == before
    assert model.classes_.tolist() == ["few", "most", "some"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    np.testing.assert_array_equal(model.fit(frame, pd.Series(y)).predict_proba(frame), expected)
    assert model.feature_names_in_.tolist() == list("abcdef")
    model.fit(sparse.csr_matrix(X), y.tolist())
    assert not hasattr(model, "feature_names_in_")
    np.testing.assert_allclose(model.predict_proba(X), expected)
    np.testing.assert_array_equal(clone(model).fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize("name", [n for n in ensemble.__all__ if not n.startswith(("RUS", "Self"))])
def test_warm_start_equals_one_fit(name):
    model = getattr(ensemble, name)(n_estimators=2, warm_start=True, random_state=0).fit(X, y)
    first = model.estimators_[0]
    model.set_params(n_estimators=4).fit(X, y)
    assert model.estimators_[0] is first
    np.testing.assert_array_equal(model.predict_proba(X), clone(model).fit(X, y).predict_proba(X))
    with pytest.raises(ValueError, match="n_estimators=3"):
        model.set_params(n_estimators=3).fit(X, y)


@pytest.mark.parametrize(
    "settings",
    [
        {"sampler": RandomOverSampler(sampling_strategy={"few": 120})},
        {"sampler": SMOTE(), "sampling_strategy": {"few": 120}},
        {"sampler": SMOTE(sampling_strategy=lambda y: {min(Counter(y)): 120})},
    ],
)
def test_bagging_gives_the_class_size_asked_for(settings):
    model = BalancedBaggingClassifier(CountingTree(), 2, bootstrap=False, **settings).fit(X, y)
    expected = [120, np.sum(y == "most"), np.sum(y == "some")]
    assert [member[-1].sizes_ for member in model] == [expected] * 2


def test_bagging_draws_rows_even_if_the_member_requests_weights():
    expected = BalancedBaggingClassifier(n_estimators=2, random_state=0).fit(X, y).predict_proba(X)
    with config_context(enable_metadata_routing=True):
        tree = DecisionTreeClassifier().set_fit_request(sample_weight=True)
        model = BalancedBaggingClassifier(tree, 2, random_state=0).fit(X, y)
        np.testing.assert_array_equal(model.predict_proba(X), expected)


def test_forest_scores_rows_only_with_trees_that_never_saw_them():
    model = BalancedRandomForestClassifier(30, bootstrap=True, oob_score=True, random_state=0)
    model.fit(X, y)
    for row in range(0, 400, 40):
        pairs = zip(model.estimators_, model.estimators_samples_, strict=True)
        votes = [tree.predict_proba(X[[row]])[0] for tree, seen in pairs if row not in seen]
        np.testing.assert_allclose(model.oob_decision_function_[row], np.mean(votes, axis=0))
    noise = np.random.default_rng(0).integers(2, size=400)
    assert abs(model.fit(X, noise).oob_score_ - 0.5) < 0.08


def test_forest_is_the_same_on_any_number_of_threads():
    one, two = (BalancedRandomForestClassifier(8, n_jobs=n, random_state=0) for n in (1, 2))
    np.testing.assert_array_equal(one.fit(X, y).apply(X), two.fit(X, y).apply(X))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BalancedBaggingClassifier(sampling_strategy={"none": 5}), "names class 'none'"),
        (BalancedBaggingClassifier(sampler="smote"), "sampler must be"),
        (BalancedRandomForestClassifier(sampling_strategy={"few": 0}), "no rows of class 'few'"),
        (BalancedRandomForestClassifier(oob_score=True), "needs bootstrap"),
        (BalancedRandomForestClassifier(0), "n_estimators"),
        (RUSBoostClassifier(KNeighborsClassifier()), "sample_weight"),
    ],
)
def test_mistakes_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB", "ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("sizes", "settings"),
    [
        ([197, 3], {}),
        ([197, 3], {"estimator": LogisticRegression(), "max_features": 0.5, "oob_score": True}),
        ([197, 3], {"sampler": SMOTE(on_small_class="shrink")}),
        ([150, 47, 3], {"oob_score": True}),
        ([150, 47, 3], {"sampling_strategy": {2: 1}}),
    ],
)
@pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning")
def test_a_bag_with_no_rare_row_gives_way_to_one_that_has_some(sizes, settings):
    labels = np.repeat(range(len(sizes)), sizes)
    rows = np.random.RandomState(0).normal(size=(200, 4)) + 20 * labels[:, None]
    model = BalancedBaggingClassifier(n_estimators=20, max_samples=0.15, random_state=0, **settings)
    np.testing.assert_array_equal(model.fit(rows, labels).predict(rows), labels)
    assert len(model.estimators_) == 20
    assert all(labels[drawn].max() == labels.max() for drawn in model.estimators_samples_)
    assert len({drawn.tobytes() for drawn in model.estimators_samples_}) < 20


def test_other_ensembles_and_warm_starts_need_only_one_rare_row():
    labels = np.arange(len(X)) == 7
    bagging = BalancedBaggingClassifier(max_samples=0.3, warm_start=True, random_state=0)
    for model in [
        bagging.fit(X, labels).set_params(n_estimators=12),
        BalancedRandomForestClassifier(9, bootstrap=True, max_samples=1, random_state=0),
        RUSBoostClassifier(n_estimators=1, random_state=0),
        ensemble.EasyEnsembleClassifier(2, random_state=0),
        ensemble.SelfPacedEnsembleClassifier(n_estimators=3, random_state=0),
    ]:
        assert model.fit(X, labels).predict_proba(X)[7, 1] > 0
    with pytest.raises(ValueError, match="raise max_samples"):
        BalancedBaggingClassifier(max_samples=1).fit(X, labels)
