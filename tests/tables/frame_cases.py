"""Small tables of many types, in each library."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

LIBRARIES = ["arrow", "pandas", "pandas-arrow", "polars"]
_NULLABLE = {pa.int32(): pd.Int32Dtype(), pa.bool_(): pd.BooleanDtype()}


def convert(table, library):
    if library == "pandas":
        return table.to_pandas(types_mapper=_NULLABLE.get)
    if library == "pandas-arrow":
        return table.to_pandas(types_mapper=pd.ArrowDtype)
    return pl.from_arrow(table) if library == "polars" else table


def schema_of(table):
    return list(table.dtypes.items()) if isinstance(table, pd.DataFrame) else table.schema


def values_of(table):
    """Python values by column, with None for null and NaN."""
    if isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table, preserve_index=False)
    columns = (
        table.to_dict(as_series=False) if isinstance(table, pl.DataFrame) else table.to_pydict()
    )
    return {name: [v if v == v else None for v in values] for name, values in columns.items()}


def labels(n=200):
    return (np.arange(n) % 5 == 2).astype(np.int8)


def number_table(n=200, seed=0):
    rng = np.random.RandomState(seed)
    return pa.table(
        {
            "f64": rng.normal(size=n) + labels(n),
            "f32": rng.normal(size=n).astype(np.float32),
            "u8": rng.randint(100, 131, n).astype(np.uint8),
            "i32": rng.randint(-9, 9, n).astype(np.int32),
            "price": pa.array(
                [Decimal(int(v)).scaleb(-2) for v in rng.randint(-999, 999, n)], pa.decimal128(9, 2)
            ),
            "flag": rng.rand(n) < 0.5,
        }
    )


def mixed_table(n=200, seed=0):
    """Every role, with nulls, and the target in the middle."""
    rng = np.random.RandomState(seed)

    def gaps(values, dtype=None, share=0.2):
        return pa.array([None if rng.rand() < share else v for v in values], dtype)

    days = [dt.date(2020, 1, 1) + dt.timedelta(int(v)) for v in rng.randint(0, 900, n)]
    ticks = (1_600_000_000 * 10**6 + rng.randint(0, 10**13, n)).tolist()
    long_digits = [Decimal(f"{v}{v}{v}.125") for v in rng.randint(10**8, 10**9, n)]
    return pa.table(
        {
            "key": 2**60 + 1 + 2 * np.arange(n),
            "x": rng.normal(size=n) + labels(n),
            "gust": gaps(100 * rng.normal(size=n), share=0.5),
            "seats": gaps(rng.randint(0, 300, n).tolist(), pa.int32()),
            "label": labels(n),
            "at": gaps(ticks, pa.timestamp("us", "America/New_York")),
            "day": gaps(days),
            "wait": gaps(rng.randint(0, 10**9, n).tolist(), pa.duration("us")),
            "price": gaps(number_table(n, seed)["price"].to_pylist(), pa.decimal128(9, 2)),
            "debt": gaps(long_digits, pa.decimal128(38, 3)),
            "flag": gaps((rng.rand(n) < 0.5).tolist()),
            "town": gaps(rng.choice(["Oslo", "Lima", "Pune"], n).tolist()).dictionary_encode(),
            "code": gaps(rng.choice(list("abcdefg"), n).tolist()),
            "tags": [[int(v)] * (v % 3) for v in rng.randint(0, 9, n)],
        }
    )
