"""What only the GPU's search has to show. `test_exact.py` holds it to the naive search too."""

import gc
import importlib.util
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn.neighbors import NearestNeighbors as Foreign

import fastimb
from fastimb import cli
from fastimb._engine.points import number_points
from fastimb._engine.threads import Workers
from fastimb.exceptions import ParameterError
from fastimb.neighbors import NearestNeighbors, _auto
from fastimb.neighbors._index import Request
from tests import naive
from tests.batch.batch_cases import float_table, mixed_table
from tests.cases import assert_same, each, searches, tied
from tests.hostile import KINDS, hostile

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def card(gpu, monkeypatch):
    """The requests that reach the card, where even the smallest now go."""
    from fastimb.neighbors._cuda.index import CudaIndex

    requests, search = [], CudaIndex.search

    def recorded(index, request, *more, **keywords):
        requests.append(request)
        return search(index, request, *more, **keywords)

    monkeypatch.setattr(CudaIndex, "search", recorded)
    monkeypatch.setattr(_auto, "_DIRECT_TERMS", 0)
    return requests


def assert_as_on_the_cpu(X, k=5, queries=None):
    on_gpu, on_cpu = (
        NearestNeighbors(n_neighbors=k, device=device).fit(X).kneighbors(queries)
        for device in ("cuda", "cpu")
    )
    np.testing.assert_array_equal(on_gpu[1], on_cpu[1])
    np.testing.assert_array_equal(on_gpu[0], on_cpu[0])


@each(searches)
def test_samplers_make_the_cpus_rows(case, card):
    for X, y in (case.smooth(np.float32, rows=900), tied()):
        expected = case.make().fit_resample(X, y)
        assert_same(case.make(device="cuda").fit_resample(X, y), expected)
    assert card or case.parameters.get("voting") == "soft"


@pytest.mark.parametrize("method", ["SMOTE", "ADASYN", "EditedNearestNeighbours"])
def test_a_table_with_categories_and_nulls(method, card):
    sampler = getattr(fastimb, method)()
    sampler.set_params(**dict.fromkeys({"random_state"} & set(sampler.get_params()), 0))
    expected = fastimb.resample(mixed_table(), "label", sampler, carry=["id"]).data
    sampler.set_params(device="cuda")
    assert fastimb.resample(mixed_table(), "label", sampler, carry=["id"]).data.equals(expected)
    assert card


@pytest.mark.parametrize("kind", KINDS)
def test_rounding_errors_that_line_up(kind, card, monkeypatch):
    """Whatever the grid, even one that rounds every row by half a step or clamps them all."""
    from fastimb.neighbors._cuda import grid, index

    X = hostile(kind, 700, 9, np.float64)
    for centre, scale in [(0.5, 1.0), (0.4999, 1.0), (0.25, 2.0), (0, 1e-9), (3, 1e4), (0, 1e150)]:
        chosen = grid.Grid(np.full(9, float(centre)), scale)
        monkeypatch.setattr(index, "choose_grid", lambda _, chosen=chosen: chosen)
        rows = NearestNeighbors(device="cuda").fit(X).kneighbors(return_distance=False)
        np.testing.assert_array_equal(rows, naive.neighbors(X, 5))


def test_subnormal_floats_keep_their_distances(card):
    steps = np.random.RandomState(0).randint(-999, 999, (600, 8))
    assert_as_on_the_cpu((steps * 2.0**-149).astype(np.float32))


def test_scores_at_the_ends_of_their_range(card):
    """Every code is ±127, in more columns than the filter reads."""
    signs = np.random.RandomState(0).choice(np.float32([-1, 1]), (40, 70_000))
    X = np.concatenate([signs, -signs, np.ones_like(signs[:1]), np.zeros_like(signs)])
    assert_as_on_the_cpu(X, 100)


@pytest.mark.parametrize(("pool", "queries"), [(np.float32, np.float64), (np.float64, np.float32)])
def test_queries_of_another_type(pool, queries, card):
    assert_as_on_the_cpu(hostile("normal", 3000, 40, pool), 70, hostile("grid", 333, 40, queries))


@pytest.mark.parametrize("kind", ["normal", "grid", "clusters", "outliers"])
def test_many_batches_and_rounds(kind, card):
    X = hostile(kind, 150_000, 6, np.float32)
    assert_as_on_the_cpu(X[np.argsort(X[:, 0])])


@pytest.mark.parametrize("kind", ["normal", "near ties"])
def test_a_pool_larger_than_the_card_streams_through_it(kind, card, monkeypatch):
    X = hostile(kind, 40_000, 48, np.float32)
    monkeypatch.setenv("CUPY_GPU_MEMORY_LIMIT", str(X.nbytes // 3))
    assert_as_on_the_cpu(X)
    request = Request(number_points(X[:500]), 3)
    on_gpu, on_cpu = (
        _auto.AutoIndex(number_points(X), device).farthest(request, Workers())
        for device in ("cuda", "cpu")
    )
    np.testing.assert_array_equal(on_gpu, on_cpu)
    monkeypatch.setenv("CUPY_GPU_MEMORY_LIMIT", "1000")
    with pytest.raises(MemoryError, match="GPU has too little free memory"):
        assert_as_on_the_cpu(X)


def test_a_fitted_search_is_reused_pickled_and_freed(card):
    X = hostile("normal", 5000, 16, np.float32)
    search, expected = NearestNeighbors(device="cuda").fit(X), naive.neighbors(X, 5)
    with ThreadPoolExecutor(4) as threads:
        for _, rows in threads.map(search.kneighbors, [None] * 8):
            np.testing.assert_array_equal(rows, expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).kneighbors()[1], expected)
    memory = search._index._indexes["cuda"]._memory
    assert X.nbytes < memory.used_bytes() < 2 * X.nbytes
    gc.disable()
    try:
        del search
        assert memory.used_bytes() == 0
    finally:
        gc.enable()


@pytest.mark.parametrize("method", ["adasyn", "enn"])
def test_the_command(method, card, tmp_path):
    pq.write_table(float_table(20_000, width=12), source := tmp_path / "in.parquet")
    for device in ("cpu", "cuda"):
        assert not card
        options = f"--target label --method {method} --seed 0 --quiet --device {device}".split()
        assert not cli.main(["resample", str(source), f"{tmp_path / device}.parquet", *options])
    assert card
    assert pq.read_table(tmp_path / "cuda.parquet") == pq.read_table(tmp_path / "cpu.parquet")


def test_sparse_rows_are_refused(gpu):
    X, y = tied()
    with pytest.raises(ValueError, match="needs dense rows"):
        fastimb.SMOTE(device="cuda").fit_resample(sparse.csr_matrix(X), y)


def test_what_cannot_run_on_a_gpu_is_refused(monkeypatch):
    monkeypatch.setattr("fastimb._planning.search.require_device", lambda _: None)
    X, y = tied()
    for sampler, message in [
        (fastimb.SMOTE(device="gpu"), "must be 'cpu' or 'cuda'"),
        (fastimb.SMOTE(device="cuda", algorithm="approximate"), "searches exactly"),
        (fastimb.SMOTE(device="cuda", k_neighbors=Foreign()), "does its own search"),
        (fastimb.SMOTEENN(device="cuda", smote=fastimb.SMOTE(k_neighbors=Foreign())), "its own"),
    ]:
        with pytest.raises(ParameterError, match=message):
            sampler.fit_resample(X, y)


def test_asking_for_a_gpu_that_is_not_there_is_an_error(run_python, tmp_path):
    pq.write_table(float_table(), source := tmp_path / "in.parquet")
    script = f"""
    import numpy as np, fastimb, fastimb.cli
    X, y = np.eye(20), np.arange(20) % 2
    for asking in (fastimb.SMOTE, fastimb.neighbors.NearestNeighbors):
        estimator = asking(device="cuda")
        try:
            getattr(estimator, "fit_resample", estimator.fit)(X, y)
        except (ImportError, ValueError) as error:
            print(error)
    files = [{str(source)!r}, {str(tmp_path / "out.parquet")!r}]
    assert fastimb.cli.main(["resample", *files, "--target", "label", "--device", "cuda"]) == 2
    """
    done = run_python(script, CUDA_VISIBLE_DEVICES="")
    cause = "an NVIDIA GPU" if importlib.util.find_spec("cupy") else 'pip install ".[cuda]"'
    assert (done.stdout.count(cause), done.stderr.count(cause)) == (2, 1)
    assert not (tmp_path / "out.parquet").exists()
