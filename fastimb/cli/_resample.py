"""Resample a table in files, within a memory budget."""

import argparse
import sys
from contextlib import ExitStack, redirect_stdout

from ._options import LISTED, add_input, add_method, job_of, origin_of, record_of
from ._printing import print_counts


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
        "--partition-by", **LISTED, metavar="COL", help="write a folder for each value"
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
    from .._jobs import job as jobs
    from .._jobs.budget import parse_memory
    from ..files._job import Files
    from ..files._report import Report

    import pyarrow  # isort: skip

    to, cluster = record_of(Destination, arguments, path=arguments.output), None
    with Report(arguments.report, to, arguments.scratch) as reported:
        job = job_of(arguments, budget=parse_memory(arguments.memory), verbose=not arguments.quiet)
        pyarrow.set_cpu_count(min(pyarrow.cpu_count(), job.workers.count))
        origin = origin_of(arguments)
        with ExitStack() as stack:
            if arguments.scheduler is not None:
                from ..dask._runner import connected

                job.require_streaming()
                cluster = stack.enter_context(connected(arguments.scheduler))
            files = Files(stack, job, origin, to, reported, arguments.scratch, cluster)
            done = jobs.run(job, files.open, files.sink, files.runner, files.admit)
        report = files.succeeded(done)
    if job.verbose:
        with redirect_stdout(sys.stderr if "-" in (to.path, arguments.report) else sys.stdout):
            print_counts(report, "new" if job.only_new else "after")
            seed = "" if job.seed is None else f", seed {job.seed}"
            print(f"\nWrote {report['output']['path']} ({report['method']}{seed})")
            if job.realism:
                print("", *report["realism"]["verdict"], sep="\n")
