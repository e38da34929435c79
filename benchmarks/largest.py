"""Time, peak memory and scratch space of jobs on hundreds of millions of rows, with spot checks.

The table is that of `benchmarks.files`, less its redundant columns and its noise. 400M rows need
about 75 GB of disk. Each job writes lineage, by which its new rows are checked. It needs Linux.
"""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from sklearn.neighbors import NearestNeighbors

from benchmarks import publish
from benchmarks.files import measure, write_table

K, WIDTH = 5, 8
NEW_ROWS, RARE_ROWS = 3000, 64  # that are checked
NAMES = [f"x{j}" for j in range(WIDTH)]


def groups(path):
    file, start = pq.ParquetFile(path), 0
    for number in range(file.num_row_groups):
        group = file.read_row_group(number)
        yield start, np.array([group[name] for name in NAMES]), group["label"].to_numpy() == 1
        start += len(group)


class Rare:
    """The rare rows, and what scales any row as the search does."""

    def __init__(self, source):
        ids, rows, sums = [], [], np.zeros((2, WIDTH))
        for start, columns, is_rare in groups(source):
            ids.append(start + np.flatnonzero(is_rare))
            rows.append(columns.T[is_rare])
            sums += columns.sum(1, float), np.einsum("ij,ij->i", columns, columns, dtype=float)
        self.ids, self.rows = np.concatenate(ids), np.concatenate(rows)
        self.n_rows = start + len(is_rare)
        self.mean = sums[0] / self.n_rows
        self.deviation = np.sqrt(sums[1] / self.n_rows - self.mean**2)
        self.search = NearestNeighbors(algorithm="brute").fit(self.scaled(self.rows))

    def scaled(self, rows):
        return (rows - self.mean) / self.deviation

    def neighbors(self, places):
        found = self.search.kneighbors(self.scaled(self.rows[places]), K + 1)
        return (each[:, 1:] for each in found)


def new_groups(made):
    file = pq.ParquetFile(made)
    flag = file.schema_arrow.get_field_index("synthetic")
    for number in range(file.num_row_groups):
        if file.metadata.row_group(number).column(flag).statistics.max:
            group = file.read_row_group(number)
            yield group.filter(group["synthetic"])


def check_new_rows(made, rare):
    """Each lies between its base and one of that row's K nearest. Return the rows made of each."""
    drawn, counts = [], np.zeros(len(rare.ids), int)
    share = NEW_ROWS / (pq.read_metadata(made).num_rows - rare.n_rows)
    for group in new_groups(made):
        bases = rare.ids.searchsorted(np.sort(group["base_row"]))
        counts += np.bincount(bases, minlength=len(counts))
        chosen = np.linspace(0, len(group) - 1, int(share * len(group)) + 1).astype(int)
        drawn += group.take(chosen).to_pylist()
    bases, partners = (
        rare.ids.searchsorted([row[name] for row in drawn]) for name in ("base_row", "neighbor_row")
    )
    _, nearest = rare.neighbors(bases)
    assert (nearest == partners[:, None]).any(axis=1).all()
    steps = np.array([[row["step"]] for row in drawn])
    expected = rare.rows[bases] + steps * (rare.rows[partners] - rare.rows[bases])
    assert np.array_equal(expected.astype(np.float32), [[row[n] for n in NAMES] for row in drawn])
    return len(drawn), counts


def check_shares(source, rare, counts):
    """ADASYN makes rows in proportion to the outsiders among a row's K nearest of all."""
    places = np.linspace(0, len(counts) - 1, RARE_ROWS).astype(int)
    queries, (own, _) = rare.scaled(rare.rows[places]), rare.neighbors(places)
    bounds, others = own[:, -1] ** 2 - np.square(queries).sum(axis=1), [[] for _ in places]
    for _, columns, is_rare in groups(source):
        for rows in np.array_split(rare.scaled(columns.T[~is_rare]), 256):
            scores = -2 * queries @ rows.T + np.einsum("ij,ij->i", rows, rows)
            for query in np.flatnonzero(scores.min(axis=1) <= bounds):
                near = rows[scores[query] <= bounds[query]]
                others[query] += np.linalg.norm(near - queries[query], axis=1).tolist()
    outsiders = [
        (np.argsort([*mine, *theirs])[:K] >= K).sum()
        for mine, theirs in zip(own, others, strict=True)
    ]
    assert np.array_equal(np.rint(K * counts[places] / counts.max()), outsiders)


def scratch_bytes(folder):
    """Of the nameless files that any process has open there."""
    sizes = {}
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if os.readlink(link).startswith(f"{folder}/"):
                sizes[link.stat().st_ino] = 512 * link.stat().st_blocks
    return sum(sizes.values())


def run_case(source, made, method, memory):
    """Seconds, and the peaks of memory and of scratch space."""
    options = ["--target", "label", "--method", method, "--ratio", 0.25, "--seed", 0, "--lineage"]
    with tempfile.TemporaryDirectory(dir=made.parent) as scratch, ThreadPoolExecutor(1) as pool:
        options += ["--memory", memory, "--scratch", scratch]
        job, most = pool.submit(measure, "-m", "fastimb", "resample", source, made, *options), 0
        while wait([job], 1).not_done:
            most = max(most, scratch_bytes(scratch))
    return *job.result(), most


def main():
    parser = publish.parser(__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=400_000_000)
    parser.add_argument("--memory", default="2GB")
    parser.add_argument("--source", type=Path, help="where the table is kept for later runs")
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory(dir=given.source and given.source.parent) as folder:
        source, made = given.source or Path(folder, "in.parquet"), Path(folder, "out.parquet")
        if not source.exists():
            write_table(source, given.rows, width=WIDTH)
        rare = Rare(source)
        for method in ("smote", "adasyn"):
            seconds, *peaks = run_case(source, made, method, given.memory)
            print(method, seconds, *peaks, flush=True)
            checked, counts = check_new_rows(made, rare)
            made.unlink()
            if method == "adasyn":
                check_shares(source, rare, counts)
            figures = publish.figure(seconds), *map(publish.megabytes, peaks)
            rows.append([f"{rare.n_rows:,}", method, *figures, f"{checked:,}"])
    header = ["Rows", "Method", "Time, s", f"Peak of {given.memory}, MB", "Scratch, MB"]
    publish.publish_times("largest", publish.table([*header, "Rows checked"], rows), given.write)


if __name__ == "__main__":
    main()
