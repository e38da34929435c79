"""ClusterCentroids' own seeding gives the centres of scikit-learn's."""

import numpy as np
import pytest
from sklearn.cluster import KMeans, kmeans_plusplus

from fastimb import ClusterCentroids
from fastimb.under_sampling._seeding import seed_centres
from tests.hostile import hostile


@pytest.mark.parametrize("kind", ["normal", "twins", "offset", "clusters", "codes", "long tail"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 60])
def test_the_same_centres_and_draws(kind, dtype, count):
    X, ours, theirs = hostile(kind, 900, 12, dtype), *map(np.random.RandomState, [3, 3])
    X -= X.mean(axis=0)
    expected = kmeans_plusplus(X, count, random_state=theirs)[0]
    np.testing.assert_array_equal(seed_centres(X, count, ours), expected)
    assert ours.rand() == theirs.rand()


def test_equal_rows():
    assert not seed_centres(np.zeros((9, 2)), 3, np.random.RandomState(0)).any()


def test_the_fitted_clusterer_has_its_usual_parameters():
    X, y = hostile("normal", 300, 4, np.float64), np.arange(300) < 20
    default = ClusterCentroids(random_state=0)
    given = ClusterCentroids(estimator=KMeans(random_state=0))
    np.testing.assert_array_equal(default.fit_resample(X, y)[0], given.fit_resample(X, y)[0])
    assert default.estimator_.get_params() == given.estimator_.get_params()
