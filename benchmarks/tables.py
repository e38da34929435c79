"""Data frames beside arrays, and `fastimb.resample` on real tables."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import measure, publish
from benchmarks.workloads import synthetic
from fastimb import ADASYN, SMOTE, TomekLinks, resample
from fastimb.exceptions import ResamplingWarning

CARRY = {
    "flights": ["flight_id", "tailnum"],
    "adult": [],
    "bank_marketing": [],
    "kddcup99_10pct": [],
}


def frames():
    X, y = synthetic(1_000_000, 32, 0.05)
    columns = {f"x{j}": np.ascontiguousarray(values) for j, values in enumerate(X.T)}
    smote = SMOTE(random_state=0).fit_resample
    kinds = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "Arrow": pa.table}
    tables, expected = [kind(columns) for kind in kinds.values()], smote(X, y)[0]
    for table in tables:
        made = smote(table, y)[0]
        assert all(np.array_equal(made[c], expected[:, j]) for j, c in enumerate(columns))
    times = measure.best_in_turns(*(partial(smote, each, y) for each in (X, *tables)), rounds=10)
    rows = [
        [name, publish.figure(seconds), publish.figure(seconds / times[0])]
        for name, seconds in zip(("NumPy", *kinds), times, strict=True)
    ]
    return publish.table(["SMOTE on 1,000,000 x 32", "Time, s", "Over the array's"], rows)


def real_tables(folder):
    samplers, rows = (SMOTE(random_state=0), ADASYN(random_state=0), TomekLinks()), []
    for name, carry in CARRY.items():
        table = pq.read_table(folder / f"{name}.parquet")
        rows.append([name, "{:,} x {}".format(*table.shape)])
        for sampler in samplers:
            sampler.set_params(on_small_class="shrink")
            resample(table[::50], "label", sampler, carry=carry)  # loads the kernels
            call = partial(resample, table, "label", sampler, carry=carry)
            seconds, result = measure.best_time(call)
            is_kept = pc.invert(result.lineage["synthetic"])
            originals = table.take(result.lineage["base_row"].filter(is_kept))
            assert result.data.filter(is_kept) == originals
            rows[-1].append(publish.figure(seconds))
            del result, originals
    names = [f"{type(sampler).__name__}, s" for sampler in samplers]
    return publish.table(["`fastimb.resample` on Arrow", "Input", *names], rows)


def main():
    parser = publish.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of sets, as Parquet")
    given = parser.parse_args()
    warnings.simplefilter("ignore", ResamplingWarning)
    publish.publish_times("tables", f"{frames()}\n\n{real_tables(given.data)}", given.write)


if __name__ == "__main__":
    main()
