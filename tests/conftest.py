import gc
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

# Read when the libraries load. Their idle threads would spin on the cores of other test processes.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

from fastimb._planning import editing
from fastimb.exceptions import ParameterError
from fastimb.neighbors._devices import require_device
from tests.spark.spark_cases import session

ROOT = Path(__file__).parents[1]
# Frequent collections slow imports and compilation.
SELDOM_COLLECT = "import gc; gc.set_threshold(100_000)\n"


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every library that the tests import


@pytest.fixture(scope="session")
def data_folder():
    if "FASTIMB_DATA" not in os.environ:
        pytest.skip("FASTIMB_DATA does not name a folder of real data")
    return Path(os.environ["FASTIMB_DATA"])


@pytest.fixture(scope="session")
def gpu():
    try:
        require_device("cuda")
    except (ModuleNotFoundError, ParameterError) as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """FASTIMB_SPARK may name another local master. By default a task is tried twice."""
    pytest.importorskip("pyspark", reason="The Spark tests need pyspark: pip install '.[spark]'")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("The Spark tests need Java 17 or later")
    # Short jobs never repay the JVM's slower compiler.
    quick = {"driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    master = os.environ.get("FASTIMB_SPARK", "local[2,2]")
    with session(master, tmp_path_factory.mktemp("spark"), **quick) as started:
        yield started


@pytest.fixture(scope="session")
def run_python():
    """Run a script in a new process, require success, and return what it did."""

    def run(script, root=ROOT, **variables):
        done = subprocess.run(
            [sys.executable, "-c", SELDOM_COLLECT + textwrap.dedent(script)],
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(root)} | variables,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture(params=[0, 1 << 62], ids=["shortcut", "plain vote"])
def either_editing(request, monkeypatch):
    """Have ENN treat a table of any size as a large one, and then as a small one."""
    monkeypatch.setattr(editing, "_FEWEST_SHORTCUT_BYTES", request.param)


@pytest.fixture
def small_blocks(monkeypatch):
    """Have jobs cut a small table as they would a large one. Each size that is given is forced.

    `least` lowers the bytes of the smallest block, and so the least budget. `stored` is the bytes
    of every block and split, whatever the budget. `search` is the rows of a pool and of a batch of
    queries. With `paged`, every array that is as long as the table goes to a scratch file.
    """
    from fastimb._jobs import budget, digest, estimate, first_pass, paging

    def force(least=None, stored=None, search=None, paged=False):
        monkeypatch.setattr(editing, "_FEWEST_SHORTCUT_BYTES", 0)
        if least:
            monkeypatch.setattr(budget, "_SMALLEST_BLOCK", least)
            monkeypatch.setattr(budget, "_SMALLEST_SHARED_BLOCK", least)
            monkeypatch.setattr(budget, "_SMALLEST_CHUNK", least // 10_000)
            monkeypatch.setattr(digest, "_BYTES_PER_THREAD", least // 100)
        if stored:
            monkeypatch.setattr(budget.Sizes, "stored_bytes", stored)
            monkeypatch.setattr(first_pass, "_SPLIT_BYTES", stored)
        if search:
            monkeypatch.setattr(budget.Sizes, "search_rows", lambda *_: search)
        if paged:
            monkeypatch.setattr(paging, "_SMALLEST_PAGED", 1)
            monkeypatch.setattr(estimate, "MAPPED_BYTES", 0)
            monkeypatch.setattr(estimate, "_UNPAGED_SHARE", 0)

    return force
