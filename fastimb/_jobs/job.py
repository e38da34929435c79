"""A job from start to end: survey, read, plan and write."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._engine.notices import collected, setting, warn
from .._engine.plan import Everything, Plan
from .._engine.progress import Progress
from .._engine.tags import tags_of
from ..tables._blocks import open_table
from ..tables._fitting import fit_rows
from ..tables._realism import Realism, realism_of
from ..tables._resample import Resampled
from .budget import Sizes
from .contract import Handle, Runner, Sink, Source, unchanging
from .dataset import StoredDataset
from .labels import block_labels, require_same, respelled
from .needs import approximates
from .output import Output
from .paging import Pager
from .plain import cast_table, evened, roomy_table
from .rows import StoredRows
from .sieve import Sieve
from .store import Store
from .survey import Survey, Task


class _Made(NamedTuple):
    counts: np.ndarray  # of rows, by class
    blocks: Iterator[tuple[int, Handle]]  # plain ones
    judge: Callable[[], Realism]
    found: list[str]


class Outcome(NamedTuple):
    survey: Survey
    counts: np.ndarray  # of the output, by class
    output: Output
    realism: Realism | None
    found: list[str]  # about the columns


def run(
    task: Task,
    open_source: Callable[[], Source],
    sink: Sink,
    runner: Runner,
    budget: int | None,
    progress: Progress,
    admit: Callable[[Survey], None] = lambda survey: None,
    pager: Pager | None = None,
) -> Outcome:
    """`budget` bounds this process. A job whose rows never come here needs none.

    `admit` may refuse the job before work starts.
    """
    with collected() as notices:
        check = partial(_require_none, notices if task.strict else [])
        with progress.stage("survey"):
            survey = Survey(task, open_source, runner, progress, budget, pager)
        sink.check(survey.schema)
        sizes = runner.sizes(survey.free_bytes(budget), survey.needs, survey.threads)
        if survey.needs.streams and approximates(survey.sampler):
            warn(
                "The table is not held in memory, so the approximate search goes by partitions, "
                "and its rows depend on the memory allowed. An exact search's never do."
            )
        admit(survey)
        check()
        make = _streamed if survey.needs.streams else _in_memory
        counts, blocks, judge, found = make(task, survey, runner, sizes, progress)
        realism = None
        if task.realism:
            with progress.stage("judge"):
                realism = judge()
        check()
        output = Output(
            schema=survey.schema,
            n_rows=int(counts.sum()),
            plain=blocks,
            dictionaries=survey.dictionaries,
            runner=runner,
            at_once=sizes.at_once(len(survey.schema)),
            block_bytes=sizes.stored_bytes(len(survey.schema)),
            progress=progress,
            shuffle_seed=survey.seed if task.shuffle else None,
            check=check,
        )
        with progress.stage("write"):
            sink.write(output)
    return Outcome(survey, counts, output, realism, found)


def _require_none(notices: list[str]) -> None:
    if notices:
        raise ValueError(f"{notices[0]} With {setting(strict=True)} that is an error.")


def _streamed(
    task: Task, survey: Survey, runner: Runner, sizes: Sizes, progress: Progress
) -> _Made:
    source, roles, classes = survey.source, survey.roles, survey.classes
    width = len(source.schema)
    store: Store | Sieve

    def report(done: int) -> None:
        progress.reach(done, source.n_rows)

    with progress.stage("read"), unchanging(source):
        if survey.sieved is None:
            store = Store(runner, runner.load(source, sizes), sizes.at_once(width), report)
            labels = store.each(lambda b: runner.call(block_labels, b, roles.target), store.blocks)
            require_same(runner.fetch(labels), classes)
        else:
            blocks_of = sizes.at_once(width), sizes.stored_bytes(width)
            store = Sieve(runner, source, roles.target, classes, survey.sieved, *blocks_of, report)
        reads_values = not tags_of(survey.sampler).input_tags.allow_nan
        rows = StoredRows(store, roles, sizes, progress, reads_values=reads_values)
    with progress.stage("plan"):
        plan = Plan([Everything(len(rows))])  # a sampler of None leaves the table as it is
        if (sampler := survey.sampler) is not None:
            plan = fit_rows(sampler, rows, classes, sampler._workers(), StoredDataset)
        judge = partial(realism_of, rows, plan, classes)
        if task.only_new:
            plan = Plan(part for part in plan.parts if part.is_new)
        blocks = rows.blocks(plan, classes, source.schema.names, survey.added)
        if spellings := survey.spellings:
            blocks = ((n, runner.call(respelled, b, roles.target, spellings)) for n, b in blocks)
        return _Made(plan.counts(classes), blocks, judge, rows.found)


def _in_memory(
    task: Task, survey: Survey, runner: Runner, sizes: Sizes, progress: Progress
) -> _Made:
    source, roles, blocks, done = survey.source, survey.roles, [], 0
    n_bytes = sizes.stored_bytes(len(source.schema))
    with progress.stage("read"), unchanging(source):
        for block in source.blocks(n_bytes):
            blocks.append(roomy_table(block))
            progress.reach(done := done + len(block), source.n_rows)
        schema = roomy_table(survey.dictionaries.widened(source.schema).empty_table()).schema
        table = cast_table(pa.concat_tables(blocks), schema)
        labels = (block_labels(block, roles.target) for block in blocks if len(block))
        require_same(labels, survey.classes)
    with progress.stage("plan"):
        result = Resampled(open_table(table), roles, survey.unadapted, task.lineage)
    data, counts = result.data, np.array(list(result.counts_after.values()))
    if task.only_new:
        data = data.filter(result.lineage["synthetic"])
        new = Counter(data[roles.target].to_pylist())
        counts = np.array([new[label] for label in result.counts_after])
    made = ((len(block), block) for block in evened([data], n_bytes))
    return _Made(counts, made, result.realism, result.found)
