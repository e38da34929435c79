"""By default, a call takes no more threads or memory than its host allows."""

import joblib
import pytest
from threadpoolctl import threadpool_limits

from fastimb._engine import limits, threads
from fastimb._engine.limits import memory_limit
from fastimb._engine.threads import Workers


def default_count():
    return Workers().count


@pytest.fixture
def eight_cpus(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(threads.numba.config, "NUMBA_NUM_THREADS", 8)
    monkeypatch.setattr(threads, "cpu_limits", list)
    with threadpool_limits(8, "openmp"):
        yield


def test_threadpoolctl_limits_only_the_default(eight_cpus):
    assert default_count() == 8
    with threadpool_limits(3):
        assert [Workers(n).count for n in (None, -1, -2, 5)] == [3, 8, 7, 5]


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_variables(variable, run_python):
    script = "import fastimb.base as b, fastimb._engine.threads as t; print(t.Workers().count)"
    assert run_python(script, **{variable: "1"}).stdout == "1\n"


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_joblibs_workers_share_the_cpus(backend):
    count = max(2, joblib.cpu_count())
    tasks = [joblib.delayed(Workers().step)(100, 100)] * 2
    assert joblib.Parallel(count, backend)(tasks) == [Workers(1).step(100, 100)] * 2


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/jobs/ours",
            {
                "cpu.max": "max 100000",
                "jobs/cpu.max": "50000 100000",
                "jobs/memory.max": "max",
                "jobs/ours/memory.max": "123456789",
                "jobs/theirs/memory.max": "1",
            },
        ),
        (
            "4:memory:/jobs/ours\n2:cpu,cpuacct:/seen/only/by/the/host\n0::/",
            {
                "memory/jobs/ours/memory.limit_in_bytes": "123456789",
                "cpu/cpu.cfs_quota_us": "50000",
                "cpu/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_the_own_control_group_and_those_above_it(membership, files, tmp_path, monkeypatch):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "_ROOT", tmp_path)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(threads, "cpu_limits", limits.cpu_limits.__wrapped__)
    assert (default_count(), memory_limit()) == (1, 123456789)
