"""A Parquet file that is too hard for a budget is refused before the process has passed it."""

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastimb

BUDGET = 480 * 10**6
JOB = f"""
import fastimb
try:
    fastimb.resample_file("in.parquet", "out.parquet", "label", memory={BUDGET})
except MemoryError:
    print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("n_rows", "group_rows"), [(100_000, 100_000), (1600, 2)], ids=["wide", "many"]
)
def test_row_groups(n_rows, group_rows, here):
    values = np.random.default_rng(0).random(n_rows, np.float32)
    table = pa.table({f"x{j}": values for j in range(300)} | {"label": values < 0.1})
    pq.write_table(table, "in.parquet", row_group_size=group_rows)
    environment = os.environ | {"PYTHONPATH": os.path.dirname(fastimb.__path__[0])}
    peak = subprocess.check_output([sys.executable, "-c", JOB], env=environment)
    assert 1024 * int(peak) < BUDGET
