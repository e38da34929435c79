"""Living inside someone else's process. Each test runs in a real one."""

import os
import sys
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_info, threadpool_limits

import fastimb
from fastimb._engine.threads import Workers, serially
from fastimb.neighbors import NearestNeighbors, _auto

SET_UP = """
    import numpy as np, fastimb
    X = np.random.RandomState(0).normal(size=(20_000, 16)).astype(np.float32)
    y = np.arange(len(X)) % 5 // 4
    def job(_=None):
        return fastimb.ADASYN(random_state=0, n_jobs=2).fit_resample(X, y)[0].tobytes()
"""
DESCENT = """
    import numpy as np
    from fastimb.neighbors import NearestNeighbors
    X = np.random.RandomState(0).normal(size=(5000, 4))
    def job(_=None):
        search = NearestNeighbors(algorithm="nndescent").fit(X)
        return search.kneighbors()[1].shape == (5000, 5) and search.recall_ > 0.95
"""
FORK = """
    import multiprocessing
    expected = job()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(job, range(2)).get(300) == [expected] * 2
"""
TWO_THREADS = """
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(job, range(3))) == [job()] * 3
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")


@needs_fork
def test_a_forked_child_can_resample(run_python):
    run_python(SET_UP + FORK)


def test_threads_can_call_at_once_from_the_start(run_python):
    done = run_python(SET_UP + TWO_THREADS, NUMBA_THREADING_LAYER="workqueue")
    assert (done.stdout, done.stderr) == ("", "")


@pytest.mark.parametrize("algorithm", ["auto", "tree", "approximate"])
def test_threads_share_a_fitted_search_from_its_first_query(algorithm, monkeypatch):
    X = np.random.default_rng(0).integers(0, 4, (20_000, 8)).astype(float)
    queries, barrier, find_duplicates = X[:64] + 0.1, threading.Barrier(4), _auto.find_duplicates
    expected = NearestNeighbors(algorithm=algorithm).fit(X).kneighbors(queries)[1]

    def all_at_once(points, workers):
        barrier.wait(60)
        return find_duplicates(points, workers)

    search = NearestNeighbors(algorithm=algorithm).fit(X)
    monkeypatch.setattr(_auto, "find_duplicates", all_at_once)
    with ThreadPoolExecutor(4) as pool:
        for _, rows in pool.map(search.kneighbors, [queries] * 4):
            assert np.array_equal(rows, expected)


@needs_fork
@pytest.mark.parametrize("layer", ["workqueue", "default"])
def test_pynndescent_survives_threads_and_forks(run_python, layer):
    run_python(DESCENT + TWO_THREADS + FORK, NUMBA_THREADING_LAYER=layer)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("queries", ["None", "noise"], ids=["mutual", "plain"])
def test_ctrl_c_stops_a_search_after_the_tasks_in_flight(run_python, queries):
    script = f"""
    import os, signal, threading
    from fastimb.neighbors import NearestNeighbors, _tree
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    expected = job()
    noise = np.random.default_rng(0).standard_normal((2_000_000, 16), np.float32)
    search_tiles, tasks = _tree.search_tiles, []
    def interrupting(*arguments):
        if threading.current_thread() is not threading.main_thread():  # probes are no tasks
            tasks.append(task := object())
            if task is tasks[0]:
                os.kill(os.getpid(), signal.SIGINT)
        search_tiles(*arguments)
    _tree.search_tiles = interrupting
    try:
        NearestNeighbors(algorithm="brute", n_jobs=2).fit(noise).kneighbors({queries})
    except KeyboardInterrupt:
        print(len(tasks) <= 4, threading.active_count(), job() == expected)
    """
    assert run_python(SET_UP + script).stdout.split() == ["True", "1", "True"]


def test_ctrl_c_during_the_draws_stops_the_search_beside_them(monkeypatch):
    searching, stopped = threading.Event(), []

    def search(index, request, algorithm, recall, workers):
        searching.set()
        with suppress(CancelledError):
            for _ in range(3000):
                workers.each(lambda span: time.sleep(0.01), 1, 1)
        stopped.append(workers.stop[0])

    def interrupt(*_):
        searching.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(_auto.AutoIndex, "search", search)
    monkeypatch.setattr(fastimb.plans.Dataset, "uniforms", interrupt)
    sampler = fastimb.SMOTE(sampling_strategy={1: 10**5}, n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        sampler.fit_resample(np.arange(20.0)[:, None], np.arange(20) % 2)
    assert stopped == [1]


def test_a_stage_that_was_stopped_is_not_taken_for_finished():
    workers = Workers(2)
    with pytest.raises(CancelledError):
        workers.each(lambda span: workers.stop.fill(1), 100, 1)


def test_the_default_thread_count_follows_the_limits_of_the_process(run_python):
    script = "from fastimb._engine.threads import Workers; print(Workers().count)"
    for limit in ("NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT"):
        assert run_python(script, **{limit: "1"}).stdout == "1\n"


@pytest.mark.parametrize("name", ["ClusterCentroids", "KMeansSMOTE"])
def test_clusters_do_not_depend_on_the_threads(name, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")  # or scikit-learn takes no more than the cores
    X = np.random.RandomState(0).normal(size=(3000, 6)).astype(np.float32)
    y, made = X[:, 0] > 2, set()
    settings = {"kmeans_estimator": KMeans(random_state=0), "cluster_balance_threshold": 0.01}
    for count in (1, 2, 4):
        sampler = getattr(fastimb, name)(random_state=0, **settings if "SMOTE" in name else {})
        with threadpool_limits(count):
            rows = sampler.fit_resample(X, y)[0]
        clusterer = getattr(sampler, "estimator_", None) or sampler.kmeans_estimator_
        made.add(rows.tobytes() + clusterer.cluster_centers_.tobytes())
    assert len(made) == 1


def test_overlapping_callers_leave_the_hosts_blas_threads_as_they_were():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = serially(), serially()
    with threadpool_limits(2):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == {2}


def test_importing_compiles_nothing_and_loads_no_extra(run_python):
    run_python("""
    import sys, fastimb
    assert not {"numba", "sklearn"} & set(sys.modules)
    from numba.core import event
    with event.install_recorder("numba:compile") as recorder:
        from fastimb import *
    assert not recorder.buffer
    unwanted = {"pynndescent", "torch", "matplotlib", "dask", "imblearn"} & set(sys.modules)
    assert not unwanted, unwanted
    """)
