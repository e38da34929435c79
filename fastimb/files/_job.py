"""A job on files: its source, its sink, its runner and its scratch folder."""

import shutil
import tempfile
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from time import perf_counter
from typing import Any

from .._engine.notices import collected, setting
from .._formats.opening import Input, Origin
from .._formats.output import Destination, FileSink
from .._formats.places import STANDARD_STREAM, Place
from .._jobs.budget import format_size
from .._jobs.contract import Runner, Source
from .._jobs.estimate import Estimate
from .._jobs.first_pass import FirstPass
from .._jobs.job import run
from .._jobs.local import LocalRunner
from .._jobs.request import Job
from .._jobs.scratch import Folder, clear_abandoned, own_folder
from .._sampler import SearchingSampler
from ..neighbors._devices import require_device
from ..neighbors._estimator import NearestNeighbors
from ._report import Report, described, outcome


def run_on_files(
    job: Job,
    origin: Origin,
    to: Destination,
    report: Report,
    scratch: Folder,
    connection: AbstractContextManager[Runner] | None = None,
) -> dict[str, Any]:
    """Run a job, here or on a cluster, and write its report once all that it opened is closed."""

    def check_paths(inputs: list[Place]) -> None:
        report.check_paths(inputs)
        sink.check_paths(inputs)

    def open_source() -> Source:
        source = stack.enter_context(
            given.opened(scratch, on_cluster, job.workers.count, job.budget)
        )
        check_paths(given.files)
        return source

    def admit(estimate: Estimate) -> None:
        sink.check(estimate)
        if not on_cluster:
            _require_room(estimate, to, scratch)

    on_cluster = connection is not None
    with ExitStack() as stack:
        cluster = stack.enter_context(connection) if connection else None
        clock = perf_counter()
        given = Input(origin, job.target, job.keywords)
        scratch = scratch or tempfile.gettempdir()
        if not Path(scratch).is_dir():
            raise FileNotFoundError(f"The scratch folder {scratch} does not exist.")
        clear_abandoned(scratch)
        # Only these jobs give their scratch files names. Others leave nothing, even if killed.
        if on_cluster or given.shown == STANDARD_STREAM or "://" in str(to.path):
            scratch = stack.enter_context(own_folder(scratch))
        sink = FileSink(to, scratch, on_cluster)
        check_paths(given.places)
        for part in (job.sampler, *job.sampler.get_params().values()):
            if not on_cluster and isinstance(part, SearchingSampler | NearestNeighbors):
                require_device(part.device)
        runner = cluster or stack.enter_context(LocalRunner(scratch))
        done = run(job, open_source, sink, runner, admit)
    entries = outcome(done, given, to, sink.place)
    seconds = job.progress.seconds | {"total": round(perf_counter() - clock, 3)}
    return report.write("succeeded", **entries, seconds=seconds)


def _require_room(estimate: Estimate, to: Destination, scratch: Any) -> None:
    """Refuse now a scratch folder that is too small."""
    table = estimate.table
    job = table.job
    outputs = 0 if job.only_new else job.shuffle + bool(to.partition_by)
    rows = estimate.scratch_rows(outputs)
    free = shutil.disk_usage(scratch).free
    # Text is measured only if the rough size, which is that of the widest rows, does not fit.
    if table.source.row_bytes * rows.sum() + estimate.paged_bytes <= free:
        return
    if (needed := table.bytes_of(rows) + estimate.paged_bytes) > free:
        raise OSError(
            f"This job needs about {format_size(needed)} in the scratch folder {scratch}, which "
            f"has {format_size(free)} free. Free some space, or name another with "
            f"{setting(scratch=...)}"
        )


def preview(job: Job, origin: Origin) -> dict[str, Any]:
    given = Input(origin, job.target, job.keywords)
    with collected() as warnings, given.opened() as source, LocalRunner() as runner:
        estimate = Estimate(table := FirstPass(job, source, runner))
        entries = described(estimate, given, estimate.counts)
        entries["parameters"].pop("random_state", None)
        n_bytes = table.bytes_of(estimate.counts)
        entries["output"] |= {"exact": estimate.stated.is_exact, "bytes": n_bytes}
        kept = source.spilled_bytes + table.bytes_of(estimate.scratch_rows())
        scratch = {"needed": kept, "cells": estimate.partition_bytes()}
        return entries | {"found": table.found(), "scratch": scratch, "warnings": warnings}
