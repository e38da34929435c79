from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import dask.dataframe as dd

from .._docs import documented
from .._jobs.budget import parse_memory
from .._jobs.job import run
from .._jobs.request import Job
from .._sampler import weighs
from ..tables._lineage import Added
from ..tables._resample import TABLE_PARAMETERS
from ..tables._roles import Keywords, assign_roles
from ._frames import FrameSink, FrameSource
from ._runner import TASK_MEMORY, DaskRunner


@documented(TABLE_PARAMETERS)
def resample(
    ddf: dd.DataFrame,
    target: Any,
    sampler: Any = None,
    *,
    carry: Iterable[Any] | None = None,
    categorical: Iterable[Any] | None = None,
    together: Iterable[Iterable[Any]] | None = None,
    within: Iterable[Any] | None = None,
    vectors: Iterable[Any] | None = None,
    numbers: Iterable[Any] | None = None,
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
    job = Job(target=target, sampler=sampler, lineage=lineage, verbose=verbose, unattended=False)
    sampler, runner = job.sampler, DaskRunner(parse_memory(task_memory))
    job.require_streaming()
    # What names alone can show to be wrong is refused before anything is computed.
    early = assign_roles(ddf._meta, target, None, replace(keywords, numbers=None))
    (added := Added(weighs(sampler), lineage)).require_free(ddf.columns)

    with job.progress.stage("persist"):
        source = FrameSource(ddf, early, runner)
    job.roles = assign_roles(source.example(), target, sampler, keywords).renamed(
        source.schema.names
    )
    sink = FrameSink(source, added)
    run(job, lambda: source, sink, runner)
    return sink.frame
