"""Resample a table in files, within a memory budget."""

import argparse
import sys
from contextlib import redirect_stdout
from dataclasses import replace

from ._options import add_input, add_method, origin_of, task_of
from ._printing import notices_on_stderr, print_counts

_TASK_FLAGS = ("only_new", "shuffle", "strict", "realism")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    parser.add_argument(
        "output",
        metavar="OUT",
        help="a .parquet, .csv, .csv.gz, .tsv or .arrow file, a folder/ of parts, a URI of either, "
        "or - for standard output",
    )
    add_method(parser)
    out = parser.add_argument_group("the output")
    out.add_argument("--only-new", action="store_true", help="write the new rows alone")
    out.add_argument("--shuffle", action="store_true", help="mix all rows, as the seed decides")
    out.add_argument(
        "--partition-by",
        nargs="+",
        action="extend",
        default=[],
        metavar="COL",
        help="write a folder for each value",
    )
    out.add_argument(
        "--format",
        choices=["parquet", "csv", "tsv", "arrow", "arrows", "delta"],
        help="default: by OUT's name; parquet for a folder, csv for standard output",
    )
    out.add_argument("--compression", metavar="NAME", help="such as zstd, gzip or none")
    out.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")
    out.add_argument(
        "--escape-formulas",
        action="store_true",
        help="in CSV output, put ' before text that a spreadsheet would run",
    )
    job = parser.add_argument_group("the job")
    job.add_argument("--memory", metavar="SIZE", help="such as 1GB (default: half of the limit)")
    job.add_argument("--scratch", metavar="FOLDER", help="default: the temporary folder")
    job.add_argument("--scheduler", metavar="ADDRESS", help="do the work on this Dask cluster")
    job.add_argument("--report", metavar="FILE", help="write a JSON report; - prints it")
    job.add_argument("--realism", action="store_true", help="judge if new rows could be real")
    job.add_argument("--strict", action="store_true", help="fail at any notice, with no OUT")
    job.add_argument("--quiet", action="store_true", help="print only notices and errors")


def run(arguments: argparse.Namespace) -> None:
    from .._formats.output import Destination
    from .._jobs.request import require_streaming, threads_of
    from ..files import _job
    from ..files._report import Report

    import pyarrow  # isort: skip

    to = Destination(
        path=arguments.output,
        format=arguments.format,
        compression=arguments.compression,
        partition_by=arguments.partition_by,
        escape_formulas=arguments.escape_formulas,
        overwrite=arguments.overwrite,
    )
    setting = _job.Setting(
        memory=arguments.memory,
        scratch=arguments.scratch,
        report=arguments.report,
        verbose=not arguments.quiet,
    )
    flags = {name: getattr(arguments, name) for name in _TASK_FLAGS}
    with Report(setting.report, to, setting.scratch) as reported, notices_on_stderr():
        task, origin = replace(task_of(arguments), **flags), origin_of(arguments)
        pyarrow.set_cpu_count(min(pyarrow.cpu_count(), threads_of(task.sampler)))
        if arguments.scheduler is None:
            done = _job.execute(task, origin, to, setting, reported)
        else:
            from ..dask._cluster import connected

            require_streaming(task.sampler)
            with connected(arguments.scheduler) as cluster:
                done = _job.execute(task, origin, to, setting, reported, cluster)
        report = reported.succeeded(done)
    if not arguments.quiet:
        with redirect_stdout(sys.stderr if "-" in (to.path, setting.report) else sys.stdout):
            print_counts(report, "new" if task.only_new else "after")
            seed = "" if report["seed"] is None else f", seed {report['seed']}"
            print(f"\nWrote {report['output']['path']} ({report['method']}{seed})")
            if task.realism:
                print("", *report["realism"]["verdict"], sep="\n")
