from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame

from .._docs import documented
from .._jobs.cluster import TASK_MEMORY, frame_job, run_lazily
from .._jobs.contract import is_nominal
from ..tables._blocks import as_block
from ..tables._resample import TABLE_PARAMETERS, ColumnNames
from ..tables._roles import Keywords, assign_roles, require_columns
from ._frames import as_lists, frame_of, ordered, pin
from ._runner import SparkRunner

_RUNNERS: WeakKeyDictionary[DataFrame, SparkRunner] = WeakKeyDictionary()  # by result


@documented(TABLE_PARAMETERS)
def resample(
    df: DataFrame,
    target: str,
    sampler: Any = None,
    *,
    carry: ColumnNames = None,
    categorical: ColumnNames = None,
    together: Iterable[Iterable[str]] | None = None,
    within: ColumnNames = None,
    vectors: ColumnNames = None,
    numbers: ColumnNames = None,
    scale: str | None = "standard",
    lineage: bool = False,
    order_by: ColumnNames = None,
    task_memory: int | str = TASK_MEMORY,
    verbose: bool = False,
) -> DataFrame:
    """Resample a Spark DataFrame. The rows are those of `fastimb.resample` on the same rows.

    This call pins the input, fits the sampler and raises any error. The rows are made when the
    frame that it returns is computed. A Spark ML vector column counts as one of `vectors`, unless
    it is carried.

    Parameters
    ----------
    df : Spark DataFrame
        The table, target included, of a classic session or of Spark Connect.
    {target}
    sampler : sampler or str, default=None
        A method that streams, or its name. None means "smote".
    {carry, categorical, together, within, vectors, numbers, scale, lineage}
    order_by : list of column names, default=None
        Sort by these first, so that a seed gives the same rows whatever the partitioning. None
        takes the rows in the order in which Spark yields them.
    task_memory : int or str, default="512MB"
        Roughly what one task may use, beside a partition of `df`.
    verbose : bool, default=False
        Show progress on standard error.

    Returns
    -------
    Spark DataFrame
        With the schema of `df`. Pass it to `release` when it has been used.

    Examples
    --------
    >>> from pyspark.sql import SparkSession
    >>> import fastimb
    >>> rows = SparkSession.builder.getOrCreate().range(40).selectExpr("id / 4 x", "id < 10 fraud")
    >>> fastimb.spark.resample(rows, "fraud", "random-over").where("fraud").count()
    30
    """
    if not isinstance(df, DataFrame):
        advice = "Call .to_spark() first." if hasattr(df, "to_spark") else "See fastimb.resample."
        raise TypeError(f"df must be a Spark DataFrame, not {type(df).__name__}. {advice}")
    if df.isStreaming:
        raise ValueError("A stream has no whole to search. Resample its batches, in foreachBatch.")
    keywords = Keywords(carry, categorical, together, within, vectors, numbers, scale)
    job, _ = frame_job(df.columns, target=target, sampler=sampler, lineage=lineage, verbose=verbose)
    fields = [field for field in df.schema if field.name not in keywords.carry]
    converted = [field.name for field in fields if isinstance(field.dataType, VectorUDT)]
    nominal = [field.name for field in fields if is_nominal(field.metadata)]
    keywords.vectors += converted
    keywords.categorical += [name for name in nominal if name not in (target, *keywords.numbers)]
    # Whatever the schema can show to be wrong is refused before anything is computed.
    example = as_lists(df, converted).limit(0).toArrow()
    job.roles = assign_roles(example, target, job.sampler, keywords)
    rows = df
    if order_by is not None:
        rows = ordered(df, require_columns(as_block(example), order_by, "order_by"))
    runner = SparkRunner(df.sparkSession, task_memory)
    try:
        with job.progress.stage("pin"):
            source = pin(as_lists(rows, converted), example.schema, runner)
        resampled = frame_of(run_lazily(job, source), source, df, converted)
    except BaseException:
        runner.release()
        raise
    runner.sweep()
    _RUNNERS[resampled] = runner
    return resampled


def release(resampled: DataFrame) -> None:
    """Free the executors' disks of the rows that `resample` pinned.

    Write or cache the result first. Computing it afterwards is slower, and never gives other rows.

    Parameters
    ----------
    resampled : Spark DataFrame
        The very frame that `resample` returned.

    Examples
    --------
    >>> from pyspark.sql import SparkSession
    >>> import fastimb
    >>> rows = SparkSession.builder.getOrCreate().range(40).selectExpr("id / 4 x", "id < 10 fraud")
    >>> fastimb.spark.release(fastimb.spark.resample(rows, "fraud", "random-under"))
    """
    if resampled not in _RUNNERS:
        raise ValueError("release takes the frame that resample returned, not one made from it.")
    _RUNNERS[resampled].release()
