"""pandas, polars and Arrow tables, column by column and each in its own type.

No table is converted to another library's, so none of the three needs another installed.
"""

from collections.abc import Callable
from typing import Any

from narwhals import dependencies as loaded

from .column import Column, Frame


def as_frame(table: Any) -> Frame | None:
    """Wrap a pandas, polars or Arrow table. Anything else gives None."""
    if loaded.is_pandas_dataframe(table):
        from ._pandas import PandasFrame

        return PandasFrame(table)
    if loaded.is_polars_dataframe(table):
        from ._polars import PolarsFrame

        return PolarsFrame(table)
    if (arrow := loaded.get_pyarrow()) and isinstance(table, arrow.Table | arrow.RecordBatch):
        from ._arrow import ArrowFrame

        return ArrowFrame(table)
    if loaded.is_polars_lazyframe(table):
        raise TypeError("A polars LazyFrame has no rows yet. Call .collect() on it first.")
    if loaded.is_dask_dataframe(table):
        raise TypeError("For a Dask frame, use fastimb.dask.resample, or call .compute() first.")
    if type(table).__module__.startswith("pyspark.") and hasattr(type(table), "columns"):
        raise TypeError("For a Spark frame, use fastimb.spark.resample, or call .toArrow() first.")
    return None


def as_column(series: Any) -> tuple[Column, Callable[[Column], Any]] | None:
    """Wrap a series or an Arrow array, with a function that unwraps it.

    Anything else gives None.
    """
    if loaded.is_pandas_series(series):
        from ._pandas import as_series, pandas_column

        return pandas_column(series), lambda made: as_series(made, series.name)
    if loaded.is_polars_series(series):
        from ._polars import PolarsColumn

        return PolarsColumn(series), lambda made: made.native
    if (arrow := loaded.get_pyarrow()) and isinstance(series, arrow.Array | arrow.ChunkedArray):
        from ._arrow import ArrowColumn

        whole = isinstance(series, arrow.Array)
        return ArrowColumn(series), lambda m: m.native.combine_chunks() if whole else m.native
    return None


def has_index(container: Any) -> bool:
    return loaded.is_pandas_dataframe(container) or loaded.is_pandas_series(container)
