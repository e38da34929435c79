"""Each sampler against its definition, on data where ties decide."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier

import fastimb
from tests import naive
from tests.cases import SEED, assert_same, each, searches, tied

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def expected_rows(case, X, y):
    made = case.oracle(X, y)
    return made if isinstance(made, tuple) else (X[made], y[made])


@each(lambda case: case.oracle)
@pytest.mark.parametrize(("seed", "levels"), [(0, 5), (1, 4), (2, 8)])
def test_tied_data(case, seed, levels):
    X, y = tied(seed, levels=levels)
    expected = expected_rows(case, X, y)
    for algorithm in ("auto", "brute", "tree") if searches(case) else [None]:
        sampler = case.make(**{"algorithm": algorithm} if algorithm else {})
        assert_same(sampler.fit_resample(X, y), expected)
        if hasattr(sampler, "sample_indices_") and len(expected[1]) < len(y):
            np.testing.assert_array_equal(sampler.sample_indices_, case.oracle(X, y))


@each(lambda case: case.oracle and any(part in case.name for part in ("Edited", "NN", "Rule")))
@pytest.mark.parametrize(("seed", "levels"), [(0, 5), (1, 4), (2, 8)])
def test_editing_with_and_without_its_shortcut(case, seed, levels, either_editing):
    X, y = tied(seed, levels=levels)
    for algorithm in ("auto", "brute", "tree"):
        assert_same(case.make(algorithm=algorithm).fit_resample(X, y), expected_rows(case, X, y))


def test_near_miss_with_a_cutoff_from_a_sample():
    X, y = tied(rows=12_000, levels=12)
    y = (np.arange(len(y)) % 60 == 0).astype(int)
    sampler = fastimb.NearMiss()
    sampler.fit_resample(X, y)
    np.testing.assert_array_equal(sampler.sample_indices_, naive.near_miss(X, y, 1))


def test_near_miss_when_its_sample_misleads():
    generator = np.random.RandomState(0)
    X, y = generator.normal(size=(10_600, 3)), np.repeat([0, 1], [10_240, 360])
    X[:10_240][np.arange(10_240) % 5 > 0] += 0.3  # the sample is every fifth row
    X[:10_240:5] = X[-1] + generator.normal(size=(2048, 3)) / 50
    sampler = fastimb.NearMiss()
    sampler.fit_resample(X, y)
    np.testing.assert_array_equal(sampler.sample_indices_, naive.near_miss(X, y, 1))


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("flip", [0, 1])
def test_condensing_across_many_halves(k, flip):
    X, y = tied(rows=1500, levels=7)
    y = (y == 1) ^ flip
    sampler = fastimb.CondensedNearestNeighbour(n_neighbors=k, random_state=SEED)
    sampler.fit_resample(X, y)
    np.testing.assert_array_equal(sampler.sample_indices_, naive.condensed(X, y, SEED, k))


@pytest.mark.parametrize("voter", [None, KNeighborsClassifier(1)], ids=["search", "supplied"])
@pytest.mark.parametrize(
    ("n_classes", "strategy", "spared"),
    [(2, "auto", [1]), (2, "all", []), (4, "auto", [3]), (4, [1, 2], [0, 3])],
)
def test_condensed_rows_classify_every_row(n_classes, strategy, spared, voter):
    generator = np.random.RandomState(0)
    y = generator.permutation(np.repeat(range(n_classes), [90, 50, 35, 20][:n_classes]))
    X = generator.normal(size=(len(y), 2)) + y[:, None]
    sampler = fastimb.CondensedNearestNeighbour(
        sampling_strategy=strategy, n_neighbors=voter, random_state=SEED
    )
    kept = sampler.fit_resample(X, y)
    assert len(kept[1]) < len(y)
    np.testing.assert_array_equal(KNeighborsClassifier(1).fit(*kept).predict(X), y)
    expected = naive.condensed(X, y, SEED, spared=spared)
    np.testing.assert_array_equal(sampler.sample_indices_, expected)


@pytest.mark.parametrize("kind", [fastimb.CondensedNearestNeighbour, fastimb.OneSidedSelection])
def test_a_supplied_classifier_votes_as_the_search_does(kind):
    X, y = np.random.RandomState(0).normal(size=(200, 3)), np.arange(200) % 5 // 4
    supplied = kind(n_neighbors=KNeighborsClassifier(3), random_state=0).fit_resample(X, y)
    assert_same(supplied, kind(n_neighbors=3, random_state=0).fit_resample(X, y))


def test_rose_noise():
    X, y = tied()
    y = (y == 1).astype(int)
    C, generator = np.flatnonzero(y), np.random.RandomState(SEED)
    picks = C[generator.randint(len(C), size=len(y) - 2 * len(C))]
    spread = 0.5 * (4 / (6 * len(y))) ** (1 / 8) * X[C].std(axis=0)
    made = fastimb.RandomOverSampler(shrinkage=0.5, random_state=SEED).fit_resample(X, y)[0]
    noise = generator.standard_normal((len(picks), 4))
    np.testing.assert_allclose(made[len(y) :], X[picks] + noise * spread, rtol=1e-13, atol=1e-13)


def test_soft_centroids():
    X, y = tied()
    made, labels = fastimb.ClusterCentroids(random_state=SEED).fit_resample(X, y)
    centres = KMeans(np.bincount(y).min(), random_state=SEED).fit(X[y == 2]).cluster_centers_
    np.testing.assert_allclose(made[labels == 2], centres, atol=1e-12)
