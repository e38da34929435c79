"""Data frames against arrays, and `fastimb.resample` on real tables.

python -m benchmarks.tables [--data FOLDER] [--rows 1000000]
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import imblearn.over_sampling
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.datasets import make_classification

from fastimb import ADASYN, SMOTE, TomekLinks, resample
from fastimb.exceptions import ResamplingWarning

CARRY = {
    "flights": ["flight_id", "tailnum"],
    "adult": [],
    "bank_marketing": [],
    "kddcup99_10pct": [],
}


def best_of(repeats, call):
    times = []
    for _ in range(repeats):
        result = None  # free the last output first
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def frames(rows):
    X, y = make_classification(
        rows, 32, n_informative=16, n_redundant=8, weights=[0.95], flip_y=0.01, random_state=0
    )
    X = X.astype(np.float32)
    columns = {f"x{j}": np.ascontiguousarray(values) for j, values in enumerate(X.T)}
    inputs = {
        "pandas": pd.DataFrame(columns),
        "polars": pl.DataFrame(columns),
        "Arrow": pa.table(columns),
    }
    peer = imblearn.over_sampling.SMOTE(random_state=0)
    peer_time, (peer_rows, _) = best_of(1, partial(peer.fit_resample, inputs["pandas"], y))
    array_time, (expected, _) = best_of(5, partial(SMOTE(random_state=0).fit_resample, X, y))
    same = (peer_rows.to_numpy() == expected).all(axis=1).mean()
    print(f"SMOTE on {rows:,} x 32 float32. The array takes {array_time:.3f} s.")
    print(f"imbalanced-learn takes {peer_time:.2f} s on pandas; {same:.3%} of rows are the same.\n")
    print("| Frame | Time, s | Over the array's (target 1.5) | Peer's over it | The array's rows |")
    print("|---|---|---|---|---|")
    for name, table in inputs.items():
        seconds, (made, _) = best_of(5, partial(SMOTE(random_state=0).fit_resample, table, y))
        equal = all(np.array_equal(made[c], expected[:, j]) for j, c in enumerate(columns))
        ratios = f"{seconds / array_time:.2f} | {peer_time / seconds:.1f}"
        print(f"| {name} | {seconds:.3f} | {ratios} | {equal} |")


def real_tables(folder):
    print("\n`fastimb.resample` on Arrow tables. SMOTE on flights should take under a second.\n")
    print("| Table | Sampler | Rows in | Rows out | Time, s | Schema and originals kept |")
    print("|---|---|---|---|---|---|")
    for name, carry in CARRY.items():
        table = pq.read_table(folder / f"{name}.parquet")
        for sampler in SMOTE(random_state=0), ADASYN(random_state=0), TomekLinks():
            sampler.set_params(on_small_class="shrink")
            call = partial(resample, table, "label", sampler, carry=carry)
            seconds, result = best_of(2, call)
            is_kept = pc.invert(result.lineage["synthetic"])
            kept = result.data.filter(is_kept) == table.take(
                result.lineage["base_row"].filter(is_kept)
            )
            sizes = f"{len(table):,} | {len(result.data):,}"
            print(f"| {name} | {type(sampler).__name__} | {sizes} | {seconds:.2f} | {kept} |")
            del result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real tables, as Parquet")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the float frame")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ResamplingWarning)
    frames(arguments.rows)
    if arguments.data:
        real_tables(arguments.data)
