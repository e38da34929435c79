"""Time and peak memory of `fastimb resample` on a large Parquet file, beside a copy of its output.

The table has 16 float32 columns built as scikit-learn's make_classification builds them, and 1% of
its rows are in the minority. 50M rows need about 25 GB of disk. Each job is a process of its own.
Comparing the rows with `fastimb.resample`'s takes about 300 bytes of memory for each.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import publish

GROUP_ROWS = 1 << 20

COPY = """
import sys, pyarrow.parquet as pq
source = pq.ParquetFile(sys.argv[1])
with pq.ParquetWriter(sys.argv[2], source.schema_arrow, use_dictionary=False) as writer:
    for group in range(source.num_row_groups):
        writer.write_table(source.read_row_group(group))
"""
COMPARE = """
import json, sys, time, fastimb, pyarrow.parquet as pq
from fastimb._jobs.methods import make_sampler
sampler, table = make_sampler(sys.argv[3], json.loads(sys.argv[4])), pq.read_table(sys.argv[1])
start = time.perf_counter()
expected = fastimb.resample(table, "label", sampler).data
print(time.perf_counter() - start)
del table
sys.exit(not pq.read_table(sys.argv[2]).equals(expected))
"""
MOST_COMPARED = {"smote": 50_000_000, "adasyn": 50_000_000, "enn": 10_000_000}  # in 20 GB
# A child's peak starts from its parent's size, so a small process stands between the two.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_table(path, n_rows, share=0.01, width=16):
    """8 informative columns in two clusters a class; of 16, 4 more are redundant and 4 noise."""
    generator = np.random.default_rng(0)
    centres = generator.choice([-1.0, 1.0], (4, 8))
    shapes, mixing = generator.uniform(-1, 1, (4, 8, 8)), generator.uniform(-1, 1, (8, 4))
    names = [f"x{j}" for j in range(width)]
    schema = pa.schema([*((name, pa.float32()) for name in names), ("label", pa.int64())])
    with pq.ParquetWriter(path, schema, use_dictionary=["label"]) as writer:
        for start in range(0, n_rows, GROUP_ROWS):
            count = min(GROUP_ROWS, n_rows - start)
            labels = (generator.random(count) < share).astype(np.int64)
            clusters = 2 * labels + generator.integers(2, size=count)
            X = generator.standard_normal((count, width), np.float32)
            for cluster in range(4):
                rows = clusters == cluster
                X[rows, :8] = X[rows, :8] @ shapes[cluster] + centres[cluster]
            X[:, 8:12] = X[:, :8] @ mixing[:, : width - 8]
            writer.write_table(pa.table([*np.ascontiguousarray(X.T), labels], schema=schema))


def measure(*arguments):
    """Seconds and peak resident bytes of `python ARGUMENTS`."""
    start = perf_counter()
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    peak = int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024)


def run_cases(source, n_rows, methods, memory):
    """A row of the table for each method. The yardstick is a copy of the first one's output."""
    made, copy, copying = source.with_name("out.parquet"), source.with_name("copy"), None
    for method in methods:
        settings = {} if method == "enn" else {"sampling_strategy": 0.25, "random_state": 0}
        options = ["--target", "label", "--method", method, "--memory", memory]
        options += [f"--set={name}={value}" for name, value in settings.items()]
        seconds, peak = measure("-m", "fastimb", "resample", source, made, *options)
        if copying is None:
            copying = measure("-c", COPY, made, copy)[0]
            copy.unlink()
        in_memory = ["", "not compared"]
        if n_rows <= MOST_COMPARED[method]:
            command = [sys.executable, "-c", COMPARE, source, made, method, json.dumps(settings)]
            in_memory = [publish.figure(float(subprocess.check_output(command))), "all"]
        made.unlink()
        times = map(publish.figure, (seconds, copying, seconds / copying))
        yield [f"{n_rows:,}", method, publish.megabytes(peak), *times, *in_memory]


def main():
    parser = publish.parser(__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[5_000_000, 50_000_000])
    parser.add_argument("--methods", nargs="+", choices=MOST_COMPARED, default=[*MOST_COMPARED])
    parser.add_argument("--memory", default="1GB")
    parser.add_argument("--folder", help="default: the temporary folder")
    given, rows = parser.parse_args(), []
    measure("-m", "fastimb", "warmup")
    for n_rows in given.rows:
        with tempfile.TemporaryDirectory(dir=given.folder) as folder:
            write_table(source := Path(folder, "in.parquet"), n_rows)
            for row in run_cases(source, n_rows, given.methods, given.memory):
                print(*row, sep=" | ", file=sys.stderr)
                rows.append(row)
    header = ["Rows", "Method", f"Peak of {given.memory}, MB", "Time, s", "Copy, s", "Copies"]
    header += ["In memory, s", "Same rows"]
    publish.publish_times("files", publish.table(header, rows), given.write)


if __name__ == "__main__":
    main()
