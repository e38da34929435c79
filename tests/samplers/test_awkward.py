"""Awkward input gets the right result, a warning, or an error that names the cause."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

import fastimb
from fastimb.exceptions import ResamplingWarning
from fastimb.over_sampling.base import BaseOverSampler
from tests.cases import assert_same

INTERPOLATORS = pytest.mark.parametrize(
    "sampler",
    [
        fastimb.SMOTE(random_state=0),
        fastimb.ADASYN(random_state=0, exact_counts=True),
        fastimb.BorderlineSMOTE(random_state=0),
        fastimb.BorderlineSMOTE(random_state=0, kind="borderline-2"),
    ],
    ids=repr,
)


def blobs(sizes=(150, 50), shift=0.5, width=3):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.RandomState(0).normal(size=(len(y), width)) + shift * y[:, None], y


@INTERPOLATORS
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        (np.uint8, 100, 130),
        (np.int8, -100, 100),
        (np.int64, -(2**63), 2**63 - 1),
        (np.float16, -60_000, 60_000),
        (np.float32, -3e38, 3e38),
    ],
)
def test_new_values_lie_between_their_parents(sampler, dtype, low, high):
    X, y = blobs(shift=0, width=12)
    X = np.array([low, high], dtype)[(X > 0).astype(int)]
    made = sampler.fit_resample(X, y)[0]
    assert len(made) == 300
    assert X.min() <= made.min() <= made.max() <= X.max()


def test_integers_round_to_nearest_at_any_size():
    X, y = blobs()
    X = np.rint(X * 20).astype(np.int64) * 1024
    exact = fastimb.SMOTE(random_state=0).fit_resample(X.astype(float), y)[0]
    made = fastimb.SMOTE(random_state=0).fit_resample(X + 2**60 + 1, y)[0]
    np.testing.assert_array_equal(made - 2**60 - 1, np.rint(exact))


@INTERPOLATORS
def test_booleans_point_to_smoten(sampler):
    X, y = blobs(width=12)
    with pytest.raises(ValueError, match="SMOTEN"):
        sampler.fit_resample(X > 0, y)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("SMOTE", 4, "'rare' has 4 rows, but k_neighbors=5 needs 6. Set k_neighbors to 3"),
        ("ADASYN", 1, "'rare' has 1 row, but n_neighbors=5"),
        ("BorderlineSMOTE", 1, "'rare' has 1 row"),
        ("SVMSMOTE", 4, "'rare' has 4 rows"),
        ("NearMiss", 1, "'rare' has 1 row, but n_neighbors=3 needs 3"),
    ],
)
def test_a_small_class_is_named(name, size, message):
    X, y = blobs((60, size))
    y = np.array(["common", "rare"])[y]
    with pytest.raises(ValueError, match=message):
        getattr(fastimb, name)().fit_resample(X, y)
    with pytest.warns(ResamplingWarning) as seen:
        getattr(fastimb, name)(on_small_class="shrink").fit_resample(
            X + 9 * (y == "rare")[:, None], y
        )
    assert "'rare' has" in str(seen[0].message)
    assert seen[0].filename == __file__


def test_shrinking_is_the_largest_usable_k():
    X, y = blobs((60, 4))
    with pytest.warns(ResamplingWarning, match="Using 3"):
        shrunk = fastimb.SMOTE(random_state=0, on_small_class="shrink").fit_resample(X, y)
    assert_same(shrunk, fastimb.SMOTE(random_state=0, k_neighbors=3).fit_resample(X, y))


def test_separated_classes():
    X, y = blobs(shift=50)
    with pytest.warns(ResamplingWarning, match="evenly"):
        assert np.bincount(fastimb.ADASYN().fit_resample(X, y)[1]).tolist() == [150, 150]
    with pytest.warns(ResamplingWarning, match="left class 1 with 50 rows.*150.*danger"):
        fastimb.BorderlineSMOTE().fit_resample(X, y)
    assert np.bincount(fastimb.SVMSMOTE().fit_resample(X, y)[1]).tolist() == [150, 150]
    order, repeated = np.random.RandomState(0).permutation(200), fastimb.AllKNN()
    made = repeated.fit_resample(X[order], y[order])
    assert_same(made, (X[order][repeated.sample_indices_], y[order][repeated.sample_indices_]))


def test_exact_counts():
    X, y = blobs((300, 200), 0.3)
    for wanted in (203, 290):
        for sampler in (fastimb.ADASYN(), fastimb.KMeansSMOTE(kmeans_estimator=KMeans(5))):
            sampler.set_params(sampling_strategy={1: wanted}, exact_counts=True)
            assert sampler.fit_resample(X, y)[1].sum() == wanted
    assert fastimb.ADASYN(sampling_strategy={1: 203}).fit_resample(X, y)[1].sum() == 203


def test_a_missed_size_or_an_emptied_class_warns():
    X, y = blobs(shift=3)
    with pytest.warns(ResamplingWarning, match="request was for 140.*n_neighbors_ver3"):
        fastimb.NearMiss(version=3, sampling_strategy={0: 140}).fit_resample(X, y)
    for cleaner in (fastimb.EditedNearestNeighbours(), fastimb.SMOTEENN()):
        with pytest.warns(ResamplingWarning, match="removed every row of class 0") as seen:
            cleaner.fit_resample(np.ones_like(X), y[::-1])
        assert len(seen) == 1


@pytest.mark.parametrize(
    ("strategy", "error", "message"),
    [
        ({1: 70.5}, ValueError, "whole number"),
        ({1: 10}, ValueError, "at least 50"),
        ({5: 99}, ValueError, "class 5"),
        ({1: 10**13}, MemoryError, "10,000,000,000,150 rows.*GB"),
        ({1: 10**30}, ValueError, "more than an array can hold"),
        (0.2, ValueError, "already met"),
        ("majority", ValueError, "cannot be"),
    ],
)
@pytest.mark.parametrize("name", ["RandomOverSampler", "SMOTE", "ADASYN", "SMOTEENN"])
def test_requests_that_cannot_be_met(name, strategy, error, message):
    with pytest.raises(error, match=message):
        getattr(fastimb, name)(sampling_strategy=strategy).fit_resample(*blobs())


def test_ratios_are_read_as_decimals():
    X, y = blobs((100, 5))
    for hundredths in range(6, 101):
        sampler = fastimb.RandomOverSampler(sampling_strategy=hundredths / 100).fit(X, y)
        assert sampler.sampling_strategy_ == {1: hundredths - 5}


def test_cleaners_take_a_callable():
    X, y = blobs()
    called = fastimb.TomekLinks(sampling_strategy=lambda y: [1]).fit_resample(X, y)
    assert_same(called, fastimb.TomekLinks(sampling_strategy=[1]).fit_resample(X, y))


@pytest.mark.parametrize("scale", [0, 1e-10, 1, 1e20])
def test_smotenc_categories_shape_the_distance_at_any_scale(scale):
    X, y = blobs()
    X[:, :2] = 0.1 + X[:, :2] * scale
    X[:, 2] = np.where(y, 7 + np.arange(200) % 2, 1)
    made = fastimb.SMOTENC([2], random_state=0).fit_resample(X, y)[0][200:, 2]
    assert set(made) == {7, 8}
    assert 0.3 < np.mean(made == 7) < 0.7


@pytest.mark.parametrize("levels", [["a", None, "한"], ["1", 1, 2.5]])
def test_text_missing_and_mixed_categories(levels):
    X, y = blobs()
    X = X.astype(object)
    X[:, 1] = np.array(levels, object)[np.arange(200) % 3]
    made = fastimb.SMOTENC([1], random_state=0).fit_resample(X, y)[0]
    assert set(made[200:, 1]) == set(levels)
    assert set(fastimb.SMOTEN(random_state=0).fit_resample(X[:, 1:2], y)[0][:, 0]) == set(X[:, 1])


def test_encoders_that_drop_or_pool_levels():
    X, y = blobs()
    X[:, 2] = np.arange(200) % 3
    plain = fastimb.SMOTENC([2], random_state=0).fit_resample(X, y)
    for encoder in (OneHotEncoder(), OneHotEncoder(drop="first"), OrdinalEncoder()):
        sampler = fastimb.SMOTENC([2], categorical_encoder=encoder, random_state=0)
        assert_same(sampler.fit_resample(X, y), plain)
    rare = X.copy()
    rare[X[:, 2] == 2, 2] = 10 + np.arange(66)
    pooling = OneHotEncoder(min_frequency=5)
    made = fastimb.SMOTENC([2], categorical_encoder=pooling, random_state=0).fit_resample(rare, y)
    np.testing.assert_array_equal(np.minimum(made[0][:, 2], 2), plain[0][:, 2])
    assert set(made[0][200:, 2]) <= set(rare[y == 1, 2])


@pytest.mark.parametrize(
    "sampler",
    [
        fastimb.SMOTE(),
        fastimb.ADASYN(exact_counts=True),
        fastimb.SMOTENC([0]),
        fastimb.SMOTEENN(),
        fastimb.NearMiss(version=2),
        fastimb.OneSidedSelection(),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_wide_sparse_rows_stay_sparse(sampler):
    generator, y = np.random.RandomState(0), np.arange(600) % 3 // 2
    cells = (np.repeat(np.arange(600), 9), generator.randint(40, size=5400) ** 3)
    X = sparse.csr_matrix((generator.uniform(size=5400), cells), (600, 64_000))
    sampler.fit_resample(X, y)
    tracemalloc.start()
    sampler.fit_resample(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * 64_000 * 8 / 20


def test_a_sampler_of_the_users_own():
    class Doubler(BaseOverSampler):
        def _fit_resample(self, X, y):
            grown = np.isin(y, list(self.sampling_strategy_))
            return np.r_[X, X[grown]], np.r_[y, y[grown]]

    class Rounding(fastimb.SMOTE):
        def _fit_resample(self, X, y):
            X, y = super()._fit_resample(X, y)
            return np.rint(X), y

    X, y = blobs()
    assert Doubler().fit_resample(X.tolist(), y.tolist())[1] == [*y, *[1] * 50]
    assert [len(part) for part, _ in Doubler().iter_resample(X, y, chunk_size=200)] == [200, 50]
    expected = np.rint(fastimb.SMOTE(random_state=0).fit_resample(X, y)[0])
    np.testing.assert_array_equal(Rounding(random_state=0).fit_resample(X, y)[0], expected)
    np.testing.assert_array_equal(next(Rounding(random_state=0).iter_resample(X, y))[0], expected)
    first = fastimb.FunctionSampler(func=lambda X, y, n: (X[:n], y[:n]), kw_args={"n": 9})
    assert_same(first.fit_resample(X, y), (X[:9], y[:9]))


def test_a_frame_of_small_integers_reaches_an_estimator_as_its_array_does():
    X, y = (
        np.random.RandomState(0).randint(30, size=(60, 2), dtype=np.uint8),
        np.arange(60) % 3 // 2,
    )
    sampler = fastimb.ClusterCentroids(random_state=0)
    for given in (X, pd.DataFrame(X)):
        sampler.fit_resample(given, y)
        assert sampler.estimator_.cluster_centers_.dtype == np.float64


def test_too_few_rows_for_the_folds():
    with pytest.raises(ValueError, match="3 rows, too few for cv=5"):
        fastimb.InstanceHardnessThreshold().fit_resample(np.eye(5), [0, 0, 0, 1, 1])
