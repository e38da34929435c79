"""Estimators that releases 0.1 and 0.2 fitted and pickled still load, and give what they gave then.

Each release wrote its fixture: `PYTHONPATH=<its checkout> python <this file> <its commit>`.
"""

import gzip
import pickle
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastimb
from fastimb import ensemble
from fastimb.augment import AugmentingOverSampler
from fastimb.evaluation import PriorCorrectedClassifier
from fastimb.metrics.pairwise import ValueDifferenceMetric
from fastimb.neighbors import NearestNeighbors
from fastimb.pipeline import make_pipeline

RELEASES = ["9987aeb", "1e7897a"]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

_DRAWS = np.random.RandomState(0).randint(0, 1000, (120, 5), np.int64)
y = np.digitize(_DRAWS[:, 0], [550, 800])
X = np.column_stack([_DRAWS[:, 1:4] / 8 + 40 * y[:, None], _DRAWS[:, 4] % 3])
TABLE = pd.DataFrame(X[:, :3], columns=list("abc")).assign(town=np.where(X[:, 3], "Oslo", "Rome"))


def estimators(release):
    """Only the fixtures' writer calls this."""
    settings = {
        "SMOTENC": {"categorical_features": [3]},
        "KMeansSMOTE": {"cluster_balance_threshold": 0.1, "k_neighbors": 1},
        # Not a solver, whose last steps would order the rows differently on another processor.
        "InstanceHardnessThreshold": {"estimator": GaussianNB()},
    }
    for package in (fastimb.over_sampling, fastimb.under_sampling, fastimb.combine):
        for name in package.__all__:
            yield name, getattr(package, name)(**settings.get(name, {}))
    search = NearestNeighbors(n_neighbors=4)
    pipeline = make_pipeline(StandardScaler(), fastimb.SMOTEENN(), LogisticRegression())
    yield "SMOTE with a search", fastimb.SMOTE(k_neighbors=search)
    yield "FunctionSampler", fastimb.FunctionSampler()
    yield "AugmentingOverSampler", AugmentingOverSampler(np.flip)
    yield "NearestNeighbors", search
    yield "ValueDifferenceMetric", ValueDifferenceMetric()
    yield "Pipeline", pipeline
    yield "PriorCorrectedClassifier", PriorCorrectedClassifier(pipeline)
    yield "bagging", ensemble.BalancedBaggingClassifier(n_estimators=2)
    yield "bagged SMOTE", ensemble.BalancedBaggingClassifier(None, 2, sampler=fastimb.SMOTE())
    yield "easy", ensemble.EasyEnsembleClassifier(2, AdaBoostClassifier(n_estimators=2))
    yield "forest", ensemble.BalancedRandomForestClassifier(2)
    yield "boosting", ensemble.RUSBoostClassifier(n_estimators=2)
    if release != RELEASES[0]:
        step = fastimb.TableSampler(fastimb.SMOTE(), carry=["c"])
        encode = make_column_transformer((OneHotEncoder(), ["town"]), (StandardScaler(), ["a"]))
        yield "TableSampler", step
        yield "TableSampler in a Pipeline", make_pipeline(step, encode, GaussianNB())
        yield "self-paced", ensemble.SelfPacedEnsembleClassifier(n_estimators=2)


def rows_for(estimator):
    return TABLE if "TableSampler" in repr(estimator) else X


def fitted(estimator):
    X = rows_for(estimator)
    if hasattr(estimator, "fit_resample"):
        estimator.fit_resample(X, y)
        return estimator
    return estimator.fit(X // 50 if hasattr(estimator, "pairwise") else X, y)


def result(estimator):
    X = rows_for(estimator)
    if hasattr(estimator, "fit_resample"):
        rows, labels = estimator.fit_resample(X, y)
        return np.c_[rows.assign(town=rows["town"] == "Oslo") * 1.0 if X is TABLE else rows, labels]
    if hasattr(estimator, "pairwise"):
        return estimator.pairwise(X[:9] // 50)
    if hasattr(estimator, "kneighbors"):
        return np.hstack(estimator.kneighbors(X[:9] + 1))
    return estimator.predict_proba(X)


def fixture(release):
    return Path(__file__).with_name(f"pickles-{release}.pkl.gz")


@cache
def stored(release):
    return pickle.loads(gzip.decompress(fixture(release).read_bytes()))


@pytest.mark.parametrize(
    ("release", "name"),
    [(each, name) for each in RELEASES if __name__ != "__main__" for name in stored(each)["cases"]],
)
def test_a_pickle_loads_and_gives_its_result(release, name):
    pickled, expected = stored(release)["cases"][name]
    if name == "CondensedNearestNeighbour":  # whose rows were wrong
        expected = result(fastimb.CondensedNearestNeighbour(random_state=0))
    if b"sklearn." in pickled and sklearn.__version__.split(".")[:2] != stored(release)["sklearn"]:
        pytest.skip("scikit-learn's own fitted estimators load only in the version that wrote them")
    estimator = pickle.loads(pickled)
    np.testing.assert_allclose(result(estimator), expected, rtol=1e-9)
    # Parameters that are newer than the pickle take their defaults, so it can be fitted again.
    assert repr(clone(estimator)) == repr(estimator)
    np.testing.assert_allclose(result(fitted(clone(estimator))), expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    "module_and_name", ["_engine.targets\nBound", "regression._relevance\nRelevance"]
)
def test_what_a_parameter_may_hold_is_where_a_pickle_looks(module_and_name):
    assert isinstance(pickle.loads(f"cfastimb.{module_and_name}\n.".encode()), type)


@pytest.mark.parametrize("release", RELEASES)
def test_each_estimator_is_where_a_pickle_looks(release):
    packages = [name for name in fastimb._MODULES if name not in ("plans", "spark", "torch")]
    public = {n: p for p in map(fastimb.__getattr__, packages) for n in p.__all__}
    for module, name in stored(release)["homes"]:
        kind = getattr(public.get(name), name, None)
        if isinstance(kind, type) and (
            hasattr(kind, "fit") or module.startswith("fastimb.augment")
        ):
            assert getattr(import_module(module), name) is kind


if __name__ == "__main__":
    cases = {}
    for name, given in estimators(sys.argv[1]):
        seeds = {key: 0 for key in given.get_params() if key.endswith("random_state")}
        made = fitted(clone(given).set_params(**seeds))
        cases[name] = pickle.dumps(made), result(made)
    packages = [getattr(fastimb, name) for name in fastimb._MODULES]
    public = [getattr(package, name) for package in packages for name in package.__all__]
    homes = sorted({(each.__module__, each.__name__) for each in public if callable(each)})
    whole = {"sklearn": sklearn.__version__.split(".")[:2], "cases": cases, "homes": homes}
    fixture(sys.argv[1]).write_bytes(gzip.compress(pickle.dumps(whole), mtime=0))
