from unittest.mock import Mock

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification

import fastimb
from fastimb.neighbors import NearestNeighbors, _auto, _descent
from tests import naive
from tests.cases import CATEGORIES, assert_same, each, searches

APPROXIMATE = pytest.mark.parametrize("algorithm", ["approximate", "nndescent"])


@pytest.fixture(autouse=True)
def as_if_no_tree_could_prune(monkeypatch, request):
    """Tables as small and as flat as these are searched exactly, since that is quicker."""
    if "exactly" not in request.node.name:
        monkeypatch.setattr(_auto, "exact_share", lambda *_: 1.0)
        monkeypatch.setattr(_auto, "_LEAST_GAIN", 0)


@pytest.fixture(scope="module")
def X():
    return make_classification(16_000, 12, n_informative=5, n_redundant=7, random_state=0)[0]


def recall_of(rows, X, queries=None):
    truth = NearestNeighbors().fit(X).kneighbors(queries)[1]
    return (truth[:, :, None] == rows[:, None]).any(axis=2).mean()


@pytest.mark.parametrize("target", [0.6, 0.9, 0.98])
def test_the_target_is_met_and_measured(X, target):
    search = NearestNeighbors(algorithm="approximate", recall=target).fit(X)
    recall = recall_of(search.kneighbors()[1], X)
    assert target <= recall < 1
    assert search.recall_ == pytest.approx(recall, abs=0.02)


def test_a_target_of_one_is_exact(X):
    assert (
        recall_of(NearestNeighbors(algorithm="approximate", recall=1).fit(X).kneighbors()[1], X)
        == 1
    )


@APPROXIMATE
@pytest.mark.parametrize("own", [True, False])
def test_lists_are_full_sorted_and_true_despite_an_offset_and_outliers(
    X, algorithm, own, monkeypatch
):
    monkeypatch.setattr(_auto, "complete", measure := Mock(wraps=_auto.complete))
    X = X[:6000] + 1e8
    X[:3] *= [[1e3], [-1e9], [1e30]]
    queries = None if own else X[::-1] + 0.01
    distances, rows = NearestNeighbors(algorithm=algorithm).fit(X).kneighbors(queries)
    assert measure.called  # so the search was approximate
    assert recall_of(rows, X, queries) >= 0.95
    assert np.diff(np.sort(rows, axis=1)).all()
    assert (np.diff(distances) >= 0).all()
    table = naive.squares((X if own else queries)[:200], X)
    np.testing.assert_array_equal(
        distances[:200], np.sqrt(np.take_along_axis(table, rows[:200], 1))
    )


def test_lists_longer_than_the_rows_probed_are_filled(X):
    search = NearestNeighbors(n_neighbors=60, algorithm="approximate", recall=0.05).fit(X[:6000])
    rows = search.kneighbors(return_distance=False)
    assert search.recall_ < 1
    assert rows.max() < 6000
    assert np.diff(np.sort(rows, axis=1)).all()


def test_vacancies_from_pynndescent_are_repaired(X, monkeypatch):
    vacant = Mock(return_value=np.full((len(X), 30), -1))
    monkeypatch.setattr(_descent, "_candidates", vacant)
    assert recall_of(NearestNeighbors(algorithm="nndescent").fit(X).kneighbors()[1], X) == 1
    assert vacant.called


def test_threads_change_nothing(X):
    y = np.arange(len(X)) % 5 // 3
    samplers = [fastimb.SMOTE(algorithm="approximate", random_state=0, n_jobs=n) for n in (1, 4)]
    assert_same(*(sampler.fit_resample(X, y) for sampler in samplers))
    assert 0.94 < samplers[0].recall_ < 1


def test_what_a_tree_prunes_well_is_searched_exactly(X, monkeypatch):
    monkeypatch.setattr(_auto, "InvertedIndex", None)
    search = NearestNeighbors(algorithm="approximate").fit(X)
    assert recall_of(search.kneighbors()[1], X) == search.recall_ == 1


@APPROXIMATE
@pytest.mark.parametrize("rare", [300, 4500])
def test_recall_holds_for_each_class_and_the_worst_is_told(algorithm, rare):
    """The rare class fills all columns, and the common one lies near a plane."""
    generator, rows = np.random.RandomState(0), np.arange(16_000)
    X, y = generator.normal(size=(len(rows), 4)) @ generator.normal(size=(4, 24)), rows < rare
    X[y] = 2 * generator.normal(size=(rare, 24))
    sampler = fastimb.EditedNearestNeighbours(n_neighbors=5, algorithm=algorithm)
    data = fastimb.plans.dataset(X, y)
    found = sampler.make_search(data, "n_neighbors").among(rows).neighbors(rows, 5).rows
    truth = NearestNeighbors().fit(X).kneighbors()[1]
    hits = (truth[:, :, None] == found[:, None]).any(axis=2)
    worst = min(hits[y].mean(), hits[~y].mean())
    assert algorithm == "nndescent" or 0.95 <= worst < 1
    assert sampler.recall_ == pytest.approx(worst, abs=0.015)


def changes(sampler, X, y):
    """The rows added or removed. Where one changed share moves all later draws, their bases."""
    rows, _, plan = sampler._resample(X, y)
    if isinstance(sampler, fastimb.ADASYN | fastimb.BorderlineSMOTE):
        return set(plan.base_rows()[len(X) :].tolist())
    return {row.tobytes() for row in rows} ^ {row.tobytes() for row in X}


def approximates(case):
    """The others search only small pools, or for the farthest rows, and so stay exact."""
    fits_first = case.name in ("SVMSMOTE", "KMeansSMOTE", "ClusterCentroids")
    return searches(case) and not fits_first and case.parameters.get("version") != 2


@APPROXIMATE
@each(approximates)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_sampler_comes_near_its_exact_result(case, algorithm, monkeypatch):
    rows = 20_000 if algorithm == "approximate" else 9000
    X, y = make_classification(
        rows, 12, n_informative=5, n_redundant=7, weights=[0.53], random_state=0
    )
    whole = {"SMOTENC": CATEGORIES, "SMOTEN": slice(None)}.get(case.name, [])
    X[:, whole] = np.rint(X[:, whole] * 2)
    passes = {"max_iter": 2} if case.has("max_iter") else {}  # each adds errors of its own
    descend = Mock(wraps=_descent.search_by_descent)
    monkeypatch.setattr(_auto, "search_by_descent", descend)
    sampler = case.make(algorithm=algorithm, **passes)
    made, exact = changes(sampler, X, y), changes(case.make(**passes), X, y)
    assert descend.called if algorithm == "nndescent" else sampler.recall_ < 1
    assert sampler.recall_ > 0.93
    assert len(made & exact) > 0.7 * len(made | exact) > 0


@APPROXIMATE
def test_sparse_rows_are_refused(X, algorithm):
    with pytest.raises(ValueError, match="needs dense rows"):
        NearestNeighbors(algorithm=algorithm).fit(sparse.csr_matrix(X)).kneighbors()
