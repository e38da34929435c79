"""Resample a table in files, which may be larger than memory."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from ._options import LISTED, add_input, add_method, add_reading, job_of, origin_of, record_of
from ._printing import print_counts


def add_arguments(parser: ArgumentParser) -> None:
    add_input(parser)
    add_method(parser)
    parser.usage = "%(prog)s IN OUT --target COL [options]"
    add = parser.add_argument
    add(
        "path",
        metavar="OUT",
        help="where to write: a .parquet, .csv, .csv.gz, .tsv or .arrow file, a folder/ of parts, "
        "a URI of either, or - for standard output",
    )
    add(
        "--memory",
        metavar="SIZE",
        help="the most memory to use, such as 1GB (default: half of what the machine or container "
        "allows)",
    )
    add("--overwrite", action="store_true", help="replace OUT if it exists")

    add = parser.add_argument_group("writing the output").add_argument
    add("--shuffle", action="store_true", help="mix the new rows in with the original ones")
    add("--only-new", action="store_true", help="write only the new rows")
    add("--partition-by", **LISTED, metavar="COL", help="write a folder for each of its values")
    add(
        "--format",
        choices=["parquet", "csv", "tsv", "arrow", "arrows", "delta"],
        help="the format of OUT (default: the one that its name shows, parquet for a folder, and "
        "csv for standard output)",
    )
    add("--compression", metavar="NAME", help="how to compress OUT, such as zstd, gzip or none")
    add(
        "--escape-formulas",
        action="store_true",
        help="in CSV output, put ' before any text that a spreadsheet would run as a formula",
    )

    add = parser.add_argument_group("running the job").add_argument
    add("--report", metavar="FILE", help="write a JSON report to FILE, or print it if FILE is -")
    add("--realism", action="store_true", help="check whether the new rows look like real ones")
    add("--strict", action="store_true", help="treat any notice as an error, and write no output")
    add("--quiet", action="store_true", help="print only notices and errors")
    add(
        "--scratch", metavar="FOLDER", help="where to keep working files (default: the temp folder)"
    )
    add("--scheduler", metavar="ADDRESS", help="do the work on this Dask cluster")
    add_reading(parser)


def run(arguments: Namespace) -> None:
    from .._formats.output import Destination
    from .._jobs.budget import parse_memory
    from ..files._job import run_on_files
    from ..files._report import Report

    import pyarrow  # isort: skip

    to = record_of(Destination, arguments)
    connection = None
    with Report(arguments.report, to, arguments.scratch) as reported:
        job = job_of(arguments, budget=parse_memory(arguments.memory), verbose=not arguments.quiet)
        pyarrow.set_cpu_count(min(pyarrow.cpu_count(), job.workers.count))
        origin = origin_of(arguments)
        if arguments.scheduler is not None:
            from ..dask._runner import connected

            job.require_streaming()
            connection = connected(arguments.scheduler)
        report = run_on_files(job, origin, to, reported, arguments.scratch, connection)
    if job.verbose:
        with redirect_stdout(sys.stderr if "-" in (to.path, arguments.report) else sys.stdout):
            print_counts(report, "new" if job.only_new else "after")
            seed = "" if job.seed is None else f", seed {job.seed}"
            print(f"\nWrote {report['output']['path']} ({report['method']}{seed})")
            if job.realism:
                print("", *report["realism"]["verdict"], sep="\n")
