"""Small classes share one search, and get the rows that each would alone."""

import numpy as np
import pytest
from scipy import sparse

import fastimb
from fastimb._planning import search
from tests.cases import assert_same


@pytest.mark.parametrize("kind", [fastimb.SMOTE, fastimb.ADASYN])
@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("seed", [int, np.random.RandomState])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sharing_saves_pools_and_changes_nothing(kind, container, seed, monkeypatch):
    generator = np.random.RandomState(0)
    y = generator.permutation(np.repeat(np.arange(40), [700, 1, 3, 600, *range(6, 42)]))
    X = container(np.rint(generator.normal(size=(len(y), 5)) + y[:, None] % 4))  # so many ties
    pools, pool = [], search.Pool
    monkeypatch.setattr(search, "Pool", lambda *given: pools.append(given) or pool(*given))

    def resampled():
        pools.clear()
        return kind(random_state=seed(3), on_small_class="shrink").fit_resample(X, y)

    shared = resampled()
    assert len(pools) <= 5
    monkeypatch.setattr(search, "MOST_MEASURED", 0)
    assert_same(shared, resampled())
    assert len(pools) >= 38


def test_a_large_class_bounds_its_search_of_the_others_and_changes_nothing(monkeypatch):
    generator = np.random.RandomState(0)
    y = generator.permutation(np.repeat(np.arange(3), [900, 300, 100]))
    X = np.rint(generator.normal(size=(len(y), 3)) + y[:, None])  # so many ties
    sampler, asked = fastimb.ADASYN(random_state=0, exact_counts=True), []
    unbounded, bounded = sampler.fit_resample(X, y), search.partners
    monkeypatch.setattr(search, "_FEWEST_BOUNDED", 200)
    monkeypatch.setattr(search, "partners", lambda *a: asked.append(a) or bounded(*a))
    assert_same(sampler.fit_resample(X, y), unbounded)
    assert [len(own.ids) for own, _, _, *others in asked if others] == [300]
