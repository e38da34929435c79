"""A Dask frame as the source of a job, and another as its output."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate, compress
from operator import attrgetter
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from .._docs import documented
from .._jobs.cluster import TASK_MEMORY, KeptSource, frame_job, run_lazily
from ..tables._resample import TABLE_PARAMETERS, ColumnNames
from ..tables._roles import Keywords, Roles, assign_roles
from ._columns import Codec, as_arrow, as_pandas, codec_of, described, empty_frame
from ._runner import DaskRunner


@documented(TABLE_PARAMETERS)
def resample(
    ddf: dd.DataFrame,
    target: Any,
    sampler: Any = None,
    *,
    carry: ColumnNames = None,
    categorical: ColumnNames = None,
    together: Iterable[Iterable[Any]] | None = None,
    within: ColumnNames = None,
    vectors: ColumnNames = None,
    numbers: ColumnNames = None,
    scale: str | None = "standard",
    lineage: bool = False,
    task_memory: int | str = TASK_MEMORY,
    verbose: bool = False,
) -> dd.DataFrame:
    """Resample a Dask frame. The rows are those of `fastimb.resample`, for any partitioning.

    This call persists the input, fits the sampler and raises any error. The rows are made only
    when the frame that it returns is computed.

    Parameters
    ----------
    ddf : Dask frame
        The table, target included.
    {target}
    sampler : sampler or str, default=None
        A method that streams, or its name. None means "smote".
    {carry, categorical, together, within, vectors, numbers, scale, lineage}
    task_memory : int or str, default="512MB"
        Roughly what one task may use, beside the partitions that it reads.
    verbose : bool, default=False
        Show progress on standard error.

    Returns
    -------
    Dask frame
        With the columns and types that the input has once computed, and an index from 0.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import fastimb
    >>> rows = {"amount": [n / 4 for n in range(40)], "fraud": [n < 10 for n in range(40)]}
    >>> lazy = fastimb.dask.resample(dd.from_dict(rows, npartitions=2), "fraud")
    >>> lazy["fraud"].value_counts().compute().tolist()
    [30, 30]
    """
    if not isinstance(ddf, dd.DataFrame):
        raise TypeError(
            f"ddf must be a Dask frame, not {type(ddf).__name__}. See fastimb.resample."
        )
    keywords = Keywords(carry, categorical, together, within, vectors, numbers, scale)
    job, added = frame_job(
        ddf.columns, target=target, sampler=sampler, lineage=lineage, verbose=verbose
    )
    runner = DaskRunner(task_memory)
    # What names alone can show to be wrong is refused before anything is computed.
    early = assign_roles(ddf._meta, target, None, replace(keywords, numbers=None))
    with job.progress.stage("persist"):
        source, codecs = _persisted(ddf, early, runner)
    example = empty_frame(map(Codec.seen_as, codecs, source.schema.types), ddf.columns)
    job.roles = assign_roles(example, target, job.sampler, keywords).renamed(source.schema.names)
    blocks = run_lazily(job, source).blocks
    meta = added.to(empty_frame([codec.dtype for codec in codecs], ddf.columns))
    codecs += map(Codec, meta.dtypes.iloc[len(codecs) :])
    return _lazy_frame(blocks, meta, runner.share(codecs), runner)


def _persisted(
    ddf: dd.DataFrame, roles: Roles, runner: DaskRunner
) -> tuple[KeptSource, list[Codec]]:
    """The partitions as Arrow tables. Their own types count, and not `meta`."""
    call = runner.call
    frames = runner.keep(ddf.to_delayed())
    found = list(runner.fetch(call(described, frame, ddf.columns) for frame in frames))
    if not (partitions := list(filter(None, found))):
        raise ValueError("The table has no rows.")
    codecs = {name: codec_of(name, partitions, roles) for name in roles.by_name}
    shared = runner.share(codecs)
    tables = runner.keep(call(as_arrow, frame, shared) for frame in compress(frames, found))
    measured = (call(attrgetter("schema", "num_rows", "nbytes"), table) for table in tables)
    schemas, counts, sizes = zip(*runner.fetch(measured), strict=True)
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"The partitions differ in the type of a column: {error}") from None
    tables = runner.keep(call(pa.Table.cast, table, schema) for table in tables)
    row_bytes = max(1.0, sum(sizes) / sum(counts))
    return KeptSource(runner, tables, schema, sum(counts), row_bytes), list(codecs.values())


def _lazy_frame(
    blocks: list[tuple[int, Any]], meta: pd.DataFrame, codecs: Any, runner: DaskRunner
) -> dd.DataFrame:
    *starts, n_rows = accumulate((count for count, _ in blocks), initial=0)
    parts = [
        runner.call(as_pandas, block, codecs, meta.columns, start)
        for (_, block), start in zip(blocks, starts, strict=True)
    ]
    with dask.config.set({"dataframe.convert-string": False}):  # or any object becomes text
        if not parts:
            return dd.from_pandas(meta, npartitions=1)
        return dd.from_delayed(parts, meta, (*starts, n_rows - 1), verify_meta=False)
