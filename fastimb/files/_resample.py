from collections.abc import Iterable
from typing import Any

from .._docs import documented
from .._engine.targets import Bound
from .._formats.csv import CsvOptions
from .._formats.opening import Origin
from .._formats.output import Destination
from .._formats.places import StrPath
from .._jobs.budget import parse_memory
from .._jobs.request import Job
from ..tables._resample import TABLE_PARAMETERS
from ..tables._roles import Keywords, listed
from ._job import preview, run_on_files
from ._report import Report

Names = Iterable[str] | None  # of columns

_FILE_PARAMETERS = """
source : path, list of paths or table
    Parquet, CSV, Arrow IPC or ORC: files, folders (hive partitions included) and globs, on a disk
    or at a URI; a Delta or Iceberg table; "-" for standard input; or anything that streams Arrow,
    such as a polars LazyFrame, a DuckDB relation, or a pyarrow Dataset or RecordBatchReader.
columns : list of str, default=None
    Read only these, the target, and those that other parameters name. None means all.
drop : list of str, default=None
    Columns to leave out.
where : str or list of str, default=None
    Read only the rows that pass, such as "day >= 2024-01-01 and town in (Oslo, Lima)".
version : int, default=None
    The version of a Delta table to read, or the snapshot of an Iceberg table. None is the current.
sampler : str or sampler, default=None
    A sampler, or a method's name such as "random-under". None means "smote". A method given
    by name has `on_small_class="shrink"`.
ratio : float, `at_least(...)` or `at_most(...)`, default=None
    A float is the minority's size over the majority's, afterwards; of several classes, the least
    that any has. One already met is a warning.
csv : CsvOptions, default=None
    How a CSV source is written.
"""


@documented(TABLE_PARAMETERS, _FILE_PARAMETERS)
def resample_file(
    source: Any,
    destination: StrPath,
    target: str,
    sampler: Any = None,
    *,
    ratio: float | Bound | None = None,
    seed: int | None = None,
    carry: Names = None,
    categorical: Names = None,
    together: Iterable[Iterable[str]] | None = None,
    within: Names = None,
    vectors: Names = None,
    numbers: Names = None,
    scale: str | None = "standard",
    lineage: bool = False,
    realism: bool = False,
    memory: int | str | None = None,
    scratch: StrPath | None = None,
    csv: CsvOptions | None = None,
    escape_formulas: bool = False,
    report: StrPath | None = None,
    overwrite: bool = False,
    verbose: bool = False,
    columns: Names = None,
    drop: Names = None,
    where: str | Iterable[str] | None = None,
    version: int | None = None,
    format: str | None = None,
    compression: str | None = None,
    partition_by: Names = None,
    only_new: bool = False,
    shuffle: bool = False,
    strict: bool = False,
) -> dict[str, Any]:
    """Resample a file within a memory budget. The rows are those of `fastimb.resample`.

    Parameters
    ----------
    {source}
    destination : path
        On a disk or at a URI. A file ends in .parquet, .csv, .tsv, .csv.gz or .arrow, and a folder
        of parts in a slash. It appears whole or not at all. "-" is standard output.
    {target, sampler, ratio}
    seed : int, default=None
        Replaces the sampler's `random_state`. Where there is neither, one is drawn and reported.
    {carry, categorical, together, within, vectors, numbers, scale, lineage}
    realism : bool, default=False
        Judge on a sample whether the new rows could be real, and add that to the report. See
        `fastimb.tables.Realism`.
    memory : int or str, default=None
        Such as "1GB": a bound on the resident memory of a process that does nothing else. None
        means half of what the process may use.
    scratch : path, default=None
        A folder with room for the unpacked table. None means the system's temporary folder.
    {csv}
    escape_formulas : bool, default=False
        In CSV output, put an apostrophe before text that a spreadsheet would run.
    report : path, default=None
        Also write the report there, as JSON.
    overwrite : bool, default=False
        Replace an existing file, or a folder that holds only an earlier output, or write the next
        version of a Delta table. The source is never replaced.
    verbose : bool, default=False
        Show progress on standard error.
    {columns, drop, where, version}
    format : {"parquet", "csv", "tsv", "arrow", "arrows", "delta"}, default=None
        None means that of the file's name, Parquet for a folder, Delta for a Delta table that
        exists, and CSV for standard output.
    compression : str, default=None
        Such as "zstd", "gzip" or "none". None means Snappy for Parquet, or what the name says.
    partition_by : list of str, default=None
        Write a folder, with a level of folders such as day=2024-01-31 for each of these columns.
    only_new : bool, default=False
        Write the new rows alone, to append to a table.
    shuffle : bool, default=False
        Mix all the rows, in an order that the seed decides.
    strict : bool, default=False
        Make any warning a ValueError, with no output.

    Returns
    -------
    dict
        The report: versions, parameters, seed, counts, warnings, timings and a digest of the rows.

    Raises
    ------
    MemoryError
        Before work starts, if the budget is too small. It names the amount needed.

    Notes
    -----
    Input. Paths are read in the order given, and a folder's files in natural order. A file that is
    named twice is read once, and a column that only some files have is null in the others. CSV may
    be compressed with gzip, bzip2, zstd or LZ4. Links are followed. A broken link, a folder that
    cannot be listed and a file that changes during the job are errors. Hudi tables, Spark's
    streaming output and Iceberg's equality deletes are refused. For an Iceberg folder the newest
    metadata file is read, and no catalog is asked; if that is in doubt, name the metadata file. A
    table may have 10,000 columns and 10,000 classes.

    Types. The program that wrote the source reads the same types from the output, or the column is
    refused before work starts. Lists, structs and maps are carried. Parquet types that Arrow lacks,
    such as INTERVAL and VARIANT, can be written to Parquet only. A column is refused if it holds
    decimals in some files and floats in others, or dates before 1900 in both of Spark's calendars.

    Parquet output. An over-sampler's output starts with the source's own row groups, copied without
    page indexes or Bloom filters, if they are in local files that pyarrow, Spark or DuckDB wrote
    with the output's columns and compression. A filter, a shuffle, partitions or very small row
    groups rule that out. A copied row group is never cut, so it can make a larger part.

    Folders. Each part holds 256 MB before compression, and a finished folder has an empty
    `_SUCCESS`. On an object store the folder holds `_UNFINISHED` while its parts change, so other
    readers should wait for `_SUCCESS`. There may be 10,000 partitions. A folder's name has no type,
    so tell other readers if a key such as 007 is text. What they would misread is refused: an empty
    key, a column name that starts with `_` or `.` or holds a slash, a backslash, `=`, `%` or `?`,
    and keys that differ only in case on a disk that ignores it. A local output keeps the mode and
    group of the one that it replaces.

    Delta output is one commit. A new table has the partitions of a Delta source, unless
    `partition_by` is given. An existing one must have the output's columns, types and partitions,
    and no constraints, column mapping, or generated or identity columns. Unsigned integers and
    float16 are widened, and times are kept in microseconds; a value that would change is refused.

    Object stores. A URI is one that `pyarrow.fs.FileSystem.from_uri` takes; put `fsspec+` before a
    scheme of fsspec's. `AWS_ENDPOINT_URL` names another S3 server. Credentials in a URI appear in
    no message or report, and a Delta table takes its own from the environment or from a
    `DeltaTable`. A single S3 object can have about 105 GB, so write a folder if the output may be
    larger.

    The report has these entries. Later releases may add more, and a change of meaning gets a new
    `format_version`.

    - `format`, `format_version`, `status`, `destination`, and the `versions` of the main libraries.
    - `method`, `parameters`, `options` and `seed`: what was asked, which is enough to repeat the
      run.
    - `target`, `columns` and `found`: each column's type and role, and what its values showed.
    - `input` and `output`: the `path`, `rows` and `counts` by label. `input` has the number of
      `files` and a table's `version`. `output` has a `digest`, the SHA-256 of the columns' names,
      nulls and values, which is the same in any format.
    - `memory`: the `budget`, the least that was `needed`, and whether the method `streams`.
    - `warnings`, the time `started` in UTC, and `seconds` by stage.

    A report whose `status` is "failed" or "running" has only `started`, `destination`, any `error`,
    and as `previous` the report of the last run that succeeded. An earlier report of the same
    destination is replaced without asking, and any other file only with `overwrite`.

    Examples
    --------
    >>> from pathlib import Path
    >>> import fastimb
    >>> lines = [f"{n / 4},{n < 10}\\n" for n in range(40)]
    >>> _ = Path("orders.csv").write_text("amount,fraud\\n" + "".join(lines))
    >>> report = fastimb.resample_file("orders.csv", "balanced.parquet", "fraud", seed=0)
    >>> report["output"]["counts"]
    {'False': 30, 'True': 30}
    """
    origin = Origin(source, csv, listed(columns), listed(drop), listed(where), version)
    to = Destination(
        destination, format, compression, listed(partition_by), escape_formulas, overwrite
    )
    with Report(report, to, scratch) as reported:
        job = Job(
            target=target,
            sampler=sampler,
            ratio=ratio,
            seed=seed,
            keywords=Keywords(carry, categorical, together, within, vectors, numbers, scale),
            realism=realism,
            lineage=lineage,
            only_new=only_new,
            shuffle=shuffle,
            strict=strict,
            budget=parse_memory(memory),
            verbose=verbose,
        )
        return run_on_files(job, origin, to, reported, scratch)


@documented(TABLE_PARAMETERS, _FILE_PARAMETERS)
def inspect(
    source: Any,
    target: str,
    sampler: Any = None,
    *,
    ratio: float | Bound | None = None,
    carry: Names = None,
    categorical: Names = None,
    together: Iterable[Iterable[str]] | None = None,
    within: Names = None,
    vectors: Names = None,
    numbers: Names = None,
    lineage: bool = False,
    csv: CsvOptions | None = None,
    columns: Names = None,
    drop: Names = None,
    where: str | Iterable[str] | None = None,
    version: int | None = None,
) -> dict[str, Any]:
    """What `resample_file` would do with these arguments, without doing it.

    Parameters
    ----------
    {source, target, sampler, ratio, carry, categorical, together, within, vectors, numbers}
    {lineage, csv, columns, drop, where, version}

    Returns
    -------
    dict
        As the report, with class counts, column roles and what was `found`. `output` has the
        planned counts, whether they are `exact`, and the `bytes` of the rows unpacked. `memory` has
        the least budget. `scratch` has the bytes `needed` there, and the most that a search's
        `cells` add.

    Examples
    --------
    >>> from pathlib import Path
    >>> from fastimb.files import inspect
    >>> lines = [f"{n / 4},{n < 10}\\n" for n in range(40)]
    >>> _ = Path("orders.csv").write_text("amount,fraud\\n" + "".join(lines))
    >>> found = inspect("orders.csv", "fraud", ratio=0.5)
    >>> found["output"]["counts"], found["memory"]["streams"]
    ({'False': 30, 'True': 15}, True)
    """
    keywords = Keywords(carry, categorical, together, within, vectors, numbers)
    job = Job(target=target, sampler=sampler, ratio=ratio, keywords=keywords, lineage=lineage)
    return preview(job, Origin(source, csv, listed(columns), listed(drop), listed(where), version))
