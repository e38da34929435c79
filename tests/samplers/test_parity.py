"""The same rows as imbalanced-learn, bit for bit, where no tie decides."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE as PeerSMOTE
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors as SklearnNeighbors

import fastimb
from benchmarks.workloads import WORKLOADS, peer_class
from fastimb.neighbors import NearestNeighbors
from tests import naive
from tests.cases import CASES, Case, assert_same, each
from tests.parity import agree_on_a_sample

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Categories alone always tie, and so does a centre midway between two rows.
# The peer's condensing departs from Hart's rule.
APART = ("SMOTEN", "CondensedNearestNeighbour")
TIE_FREE = each(lambda case: case.name not in APART and case.parameters.get("voting") != "hard")


def assert_same_as_peer(case, X, y, settings=dict):
    ours, theirs = case.make(**settings()), case.make(peer_class(case.name), **settings())
    rows, labels = theirs.fit_resample(X, y)
    assert_same(ours.fit_resample(X, y), (rows.astype(X.dtype), labels))
    assert ours.sampling_strategy_ == theirs.sampling_strategy_
    fitted = {name for name in vars(theirs) if name.endswith("_")}
    assert fitted <= set(vars(ours))
    if "sample_indices_" in fitted:
        np.testing.assert_array_equal(ours.sample_indices_, theirs.sample_indices_)


@TIE_FREE
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_default_strategy(case, dtype):
    assert_same_as_peer(case, *case.smooth(dtype))


@each(lambda case: case.has("random_state") and case.name not in (*APART, "ClusterCentroids"))
def test_a_generator_is_consumed_in_the_same_order(case):
    assert_same_as_peer(case, *case.smooth(), lambda: {"random_state": np.random.RandomState(3)})


@TIE_FREE
def test_other_strategies(case):
    X, y = case.smooth()
    kind = case.make(peer_class(case.name))._sampling_type
    strategies = {
        "over-sampling": ["minority", "all", "not minority", {1: 90}, lambda y: {0: 99, 1: 80}],
        "under-sampling": ["majority", "not majority", {2: 50}, lambda y: {0: 40, 2: 60}],
        "clean-sampling": ["majority", "all", "not majority", [0]],
    }
    for strategy in strategies[kind]:
        assert_same_as_peer(case, X, y, lambda given=strategy: {"sampling_strategy": given})
    if kind != "clean-sampling":
        assert_same_as_peer(case, X, (y == 1).astype(int), lambda: {"sampling_strategy": 0.5})


def test_smoten_given_the_same_order_of_ties():
    case = Case("SMOTEN", None)
    X, y = case.smooth()
    theirs = case.make(peer_class("SMOTEN"), k_neighbors=naive.Neighbors(6))
    assert_same(case.make().fit_resample(X, y), theirs.fit_resample(X, y))


@each(lambda case: case.name == "CondensedNearestNeighbour")
def test_condensing_of_two_classes_with_the_majority_first(case):
    """There a row's place in its class, by which the peer skips rows, is its number."""
    X, y = case.smooth()
    order = np.argsort(y == 1, kind="stable")
    X, y = X[order], (y[order] == 1).astype(int)
    assert_same_as_peer(case, X, y, lambda: {"random_state": np.random.RandomState(3)})


def test_the_default_forest_of_instance_hardness():
    case = Case("InstanceHardnessThreshold", None, {"cv": 2})
    assert_same_as_peer(case, *case.smooth())


def test_draws_too_many_to_hold_are_resumed():
    X, y = CASES[0].smooth(np.float32)
    for name in ("SMOTE", "ADASYN", "RandomOverSampler"):
        assert_same_as_peer(Case(name, None, {"sampling_strategy": {1: 2_200_000}}), X[:, :2], y)


@pytest.mark.parametrize("bits", [np.random.MT19937, np.random.PCG64])
def test_resumed_noise_follows_any_bit_generator(bits):
    # Three columns make blocks of an odd size, which end between a pair of normal draws.
    X, y = CASES[0].smooth()
    case = Case("RandomOverSampler", None, {"sampling_strategy": {1: 800_000}, "shrinkage": 1})
    assert_same_as_peer(case, X[:, :3], y, lambda: {"random_state": np.random.RandomState(bits(0))})


@each(lambda case: case.has("k_neighbors") and case.name != "SMOTEN")
def test_a_foreign_search_with_its_own_metric(case):
    search = SklearnNeighbors(n_neighbors=3, metric="manhattan")
    assert_same_as_peer(case, *case.smooth(), lambda: {"k_neighbors": search})


def test_a_foreign_search_whose_fit_takes_no_labels():
    class Unsupervised(naive.Neighbors):
        def fit(self, X):
            return super().fit(X)

    X, y = CASES[0].smooth()
    made = fastimb.SMOTE(k_neighbors=Unsupervised(6), random_state=0).fit_resample(X, y)
    assert_same(made, fastimb.SMOTE(random_state=0).fit_resample(X, y))


def test_each_library_works_inside_the_other():
    X, y = CASES[0].smooth()
    expected = PeerSMOTE(random_state=0).fit_resample(X, y)
    borrowing = PeerSMOTE(random_state=0, k_neighbors=NearestNeighbors(n_neighbors=6))
    assert_same(borrowing.fit_resample(X, y), expected)
    model = make_pipeline(fastimb.SMOTE(random_state=0), LogisticRegression()).fit(X, y)
    np.testing.assert_array_equal(model[-1].coef_, LogisticRegression().fit(*expected).coef_)


@pytest.mark.parametrize("workload", [w for w in WORKLOADS if not w.is_real], ids=str)
def test_benchmark_workloads(workload):
    assert agree_on_a_sample(workload, *workload.data(None, 800 / workload.rows))


@pytest.mark.parametrize("workload", [w for w in WORKLOADS if w.is_real], ids=str)
def test_benchmark_workloads_on_real_data(workload, data_folder):
    assert agree_on_a_sample(workload, *workload.data(data_folder, 1))


@pytest.mark.parametrize("name", ["SMOTE", "ADASYN", "BorderlineSMOTE", "EditedNearestNeighbours"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("data", ["pima", "oil", "abalone_18v9"])
def test_real_sets_without_ties(name, dtype, data, data_folder):
    table = pd.read_parquet(data_folder / f"{data}.parquet")
    y = table.pop("label").to_numpy()
    X = table.to_numpy(np.float64)
    X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-9)
    assert_same_as_peer(Case(name, None), X.astype(dtype), y)


@pytest.mark.parametrize("name", ["SMOTE", "RandomUnderSampler"])
def test_a_dask_frame_comes_back_as_the_peers_pandas_frame(name):
    frame = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])
    lazy = dd.from_pandas(frame.assign(y=np.arange(60) % 5 // 4), npartitions=3)
    X, y = getattr(fastimb, name)(random_state=0).fit_resample(lazy[["a", "b"]], lazy["y"])
    rows, labels = peer_class(name)(random_state=0).fit_resample(frame, lazy["y"].compute())
    pd.testing.assert_frame_equal(X, rows)
    pd.testing.assert_series_equal(y, labels)
