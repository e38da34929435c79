"""The kernel cache can save time, but never fail a job or serve old code."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fastimb

# Prints the sorted rows, and how many times the kernel came from the disk.
SCRIPT = """
    import numpy as np
    from fastimb._kernels.ranking import NeighborLists, sort_lists
    lists = NeighborLists(np.array([[1.0, 1.0, 1.0]]), np.array([[9, 4, 6]], np.{dtype}))
    sort_lists(lists)
    print(*lists.rows[0], sum(sort_lists.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__", "compiled")
    return shutil.copytree(Path(fastimb.__file__).parent, tmp_path / "fastimb", ignore=ignored)


@pytest.fixture
def run(package, run_python):
    def run(dtype="int64", before="", **variables):
        variables = {"NUMBA_CACHE_DIR": ""} | variables
        done = run_python(before + SCRIPT.format(dtype=dtype), package.parent, **variables)
        assert done.stderr == ""
        return done.stdout.strip()

    return run


def test_a_truncated_entry_is_replaced(package, run):
    assert run() == "4 6 9 0"
    (entry,) = package.rglob("*.nbc")
    entry.write_bytes(entry.read_bytes()[:40])
    assert [run(), run()] == ["4 6 9 0", "4 6 9 1"]


def test_no_folder_can_be_written(package, run):
    # Files where folders should be stop even root.
    (blocked := package / "_kernels" / "__pycache__").touch()
    assert run(HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "4 6 9 0"
    assert not list(package.parent.rglob("*.nbc"))


def test_a_filled_cache_is_used_where_it_cannot_be_written(package, run, tmp_path):
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "image")}
    assert run(**variables) == "4 6 9 0"
    read_only = """
    import os
    os.access = lambda path, mode: "image" not in str(path)  # modes do not bind root
    """
    assert run(before=read_only, **variables) == "4 6 9 1"
    assert [run("int16", read_only, **variables) for _ in range(2)] == ["4 6 9 0", "4 6 9 1"]
    assert [len(list(place.rglob("*.nbc"))) for place in (tmp_path / "image", package)] == [1, 1]


def test_kernels_built_with_the_wheel_are_used(package, run, tmp_path):
    assert run(NUMBA_CACHE_DIR=str(tmp_path / "build")) == "4 6 9 0"
    (tmp_path / "build" / "fastimb").rename(package / "_kernels" / "compiled")
    assert [run(), run("int16")] == ["4 6 9 1", "4 6 9 0"]
    assert run(NUMBA_CPU_NAME="generic") == "4 6 9 0"


@pytest.mark.parametrize(
    "asking",
    ["sys.stderr.isatty = lambda: True", "fastimb._engine.progress.Progress(verbose=True)"],
)
def test_compilation_is_announced_once_and_only_when_it_happens(run_python, tmp_path, asking):
    before = f"\n    import sys, fastimb._engine.progress; {asking}"
    script = before + SCRIPT.format(dtype="int64") + SCRIPT.format(dtype="int16")
    said = [run_python(script, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2)]
    assert [text.count("compiling kernels") for text in said] == [1, 0]


def test_a_disabled_compiler_is_refused_by_name(run_python):
    with pytest.raises(AssertionError, match=r"ImportError: .* Unset NUMBA_DISABLE_JIT"):
        run_python("from fastimb import SMOTE", NUMBA_DISABLE_JIT="1")


def test_numbas_private_names_are_in_one_file():
    sources = Path(fastimb.__file__).parent.rglob("*.py")
    private = re.compile(r"numba\.(core|misc|np|cpython)|_nrt|dispatcher\._")
    assert [path.name for path in sources if private.search(path.read_text())] == [
        "numba_private.py"
    ]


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


def test_an_edit_is_not_missed_in_a_zipped_package(package, run_python, tmp_path):
    def run():
        archive = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "fastimb")
        variables = {"PYTHONPATH": archive, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        (tmp_path / "empty").mkdir(exist_ok=True)
        done = run_python(SCRIPT.format(dtype="int64"), tmp_path / "empty", **variables)
        return done.stdout.strip()

    assert [run(), run()] == ["4 6 9 0", "4 6 9 1"]
    with open(package / "_kernels" / "jit.py", "a") as source:
        source.write("# a later release\n")
    assert run() == "4 6 9 0"


def test_pynndescent_is_given_a_cache_where_it_has_none(run_python, tmp_path):
    """A stand-in with one cached function, since the library takes long to compile."""
    source = "import numba\none = numba.njit(cache=True)(lambda: 1)"
    (tmp_path / "pynndescent.py").write_text(source)
    (blocked := tmp_path / "__pycache__").touch()
    (temporary := tmp_path / "tmp").mkdir()
    script = f"""
    import sys
    from fastimb.neighbors import _descent
    sys.path.insert(0, {str(tmp_path)!r})
    _descent._import_pynndescent()
    assert sys.modules["pynndescent"].one() == 1
    """
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocked))
    run_python(script, NUMBA_CACHE_DIR="", TMPDIR=str(temporary), **homes)
    assert not list(temporary.iterdir())


def test_processes_that_compile_different_types_at_once(run):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, ["int64", "int16"])) == ["4 6 9 0"] * 2
        assert list(pool.map(run, ["int64", "int16"])) == ["4 6 9 1"] * 2
