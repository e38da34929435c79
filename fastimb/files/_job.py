"""A job whose source and sink are files."""

import shutil
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from .._engine.notices import collected, setting
from .._engine.progress import Progress
from .._formats.opening import Input, Origin
from .._formats.output import Destination, FileSink
from .._formats.places import STANDARD_STREAM, Place, StrPath
from .._jobs import job, report
from .._jobs.budget import format_size, parse_memory
from .._jobs.contract import Runner, Source
from .._jobs.folders import clear_abandoned, own_folder
from .._jobs.paging import Pager
from .._jobs.request import configured, require_devices, threads_of
from .._jobs.scratch import ScratchRunner
from .._jobs.survey import Survey, Task
from ._report import Report

_WRITING = ("format", "compression", "partition_by")


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What a job may use, and how it tells of its work. See `resample_file`."""

    memory: int | str | None = None
    scratch: StrPath | None = None
    report: StrPath | None = None
    verbose: bool = False


def run(task: Task, origin: Origin, to: Destination, use: Setting) -> dict[str, Any]:
    """Do the job in this process, and return its report."""
    with Report(use.report, to, use.scratch) as reported:
        return reported.succeeded(execute(task, origin, to, use, reported))


def execute(
    task: Task,
    origin: Origin,
    to: Destination,
    use: Setting,
    reported: Report,
    cluster: Runner | None = None,
) -> dict[str, Any]:
    """Do the job, here or on a cluster, and return the entries of its report."""

    def check_paths(inputs: list[Place]) -> None:
        reported.check_paths(inputs)
        sink.check_paths(inputs)

    def admit(survey: Survey) -> None:
        written = survey.needs.counts - survey.classes.counts * task.only_new
        sink.check_size(lambda: survey.bytes_of(written))
        if cluster is None:
            outputs = task.shuffle + bool(to.partition_by)
            _require_scratch(survey, survey.scratch_rows(outputs * (not task.only_new)), scratch)

    def open_source() -> Source:
        opening = given.opened(scratch, bool(cluster), threads_of(sampler), budget)
        source = stack.enter_context(opening)
        check_paths(given.files)
        return source

    clock, progress, given = perf_counter(), Progress(use.verbose), _input(task, origin)
    scratch = use.scratch or tempfile.gettempdir()
    if not Path(scratch).is_dir():
        raise FileNotFoundError(f"The scratch folder {scratch} does not exist.")
    clear_abandoned(scratch)
    with collected() as warnings, ExitStack() as stack:
        # Only these jobs give their scratch files names. Others leave nothing, even if killed.
        if cluster or given.shown == STANDARD_STREAM or "://" in str(to.path):
            scratch = stack.enter_context(own_folder(scratch))
        sink, budget = FileSink(to, scratch, bool(cluster)), parse_memory(use.memory)
        check_paths(given.places)
        sampler = configured(task.sampler, task.ratio, task.seed)[0]
        if cluster is None:
            require_devices(sampler)
        runner = cluster or stack.enter_context(closing(ScratchRunner(scratch)))
        pager = None if cluster else stack.enter_context(closing(Pager(scratch)))
        outcome = job.run(task, open_source, sink, runner, budget, progress, admit, pager)
    described = given.described()
    described["options"] |= {name: getattr(to, name) for name in _WRITING}
    done = report.of_outcome(task, outcome, described, str(sink.place or STANDARD_STREAM), budget)
    seconds = progress.seconds | {"total": round(perf_counter() - clock, 3)}
    return done | {"warnings": list(dict.fromkeys(warnings)), "seconds": seconds}


def preview(task: Task, origin: Origin) -> dict[str, Any]:
    given = _input(task, origin)
    with collected() as warnings, closing(ScratchRunner()) as runner, given.opened() as source:
        survey = Survey(task, lambda: source, runner, Progress(), pager=Pager())
        found = report.of_survey(task, survey, given.described())
    return found | {"warnings": warnings}


def _input(task: Task, origin: Origin) -> Input:
    given = task.keywords
    return Input(origin, task.target, given.carry, given.categorical, given.used)


def _require_scratch(survey: Survey, rows: np.ndarray, folder: StrPath) -> None:
    """Text is measured only if the rough size, which is that of the widest rows, does not fit."""
    free = shutil.disk_usage(folder).free
    rough = survey.source.row_bytes * rows.sum() + survey.paged_bytes
    if rough > free and (needed := survey.bytes_of(rows) + survey.paged_bytes) > free:
        raise OSError(
            f"This job needs about {format_size(needed)} in the scratch folder {folder}, which has "
            f"{format_size(free)} free. Free some space, or name another with "
            f"{setting(scratch=...)}"
        )
