"""The kernel cache can save time, but never fail a job or serve old code."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fastimb

# Prints the sorted rows, and how many times the kernel came from the disk.
SCRIPT = """
    import numpy as np
    from fastimb._kernels.ranking import Lists, sort_lists
    lists = Lists(np.array([[1.0, 1.0, 1.0]]), np.array([[9, 4, 6]], np.{dtype}))
    sort_lists(lists)
    print(*lists.rows[0], sum(sort_lists.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(fastimb.__file__).parent, tmp_path / "fastimb", ignore=ignored)


@pytest.fixture
def run(package, run_python):
    def run(dtype="int64", before="", **variables):
        variables = {"NUMBA_CACHE_DIR": ""} | variables
        done = run_python(before + SCRIPT.format(dtype=dtype), package.parent, **variables)
        assert done.stderr == ""
        return done.stdout.strip()

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_entry_is_replaced(package, run, suffix):
    assert run() == "4 6 9 0"
    (entry,) = package.rglob(f"*.{suffix}")
    entry.write_bytes(entry.read_bytes()[:40])
    assert [run(), run()] == ["4 6 9 0", "4 6 9 1"]


def test_no_folder_can_be_written(package, run):
    # Files where folders should be stop even root.
    (blocked := package / "_kernels" / "__pycache__").touch()
    assert run(HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "4 6 9 0"
    assert not list(package.parent.rglob("*.nbi"))


def test_a_write_fails(run):
    full_disk = """
    import resource, signal
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    """
    pytest.importorskip("resource")
    assert [run(before=full_disk, PYTHONDONTWRITEBYTECODE="1"), run()] == ["4 6 9 0"] * 2


def test_an_edit_in_another_file_is_not_missed(package, run):
    assert [run(), run()] == ["4 6 9 0", "4 6 9 1"]
    options = package / "_kernels" / "jit.py"
    options.write_text(options.read_text().replace('"numpy"', '"python"'))
    assert run() == "4 6 9 0"


def test_processes_that_compile_different_types_at_once(run):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, ["int64", "int16"])) == ["4 6 9 0"] * 2
        assert list(pool.map(run, ["int64", "int16"])) == ["4 6 9 1"] * 2
