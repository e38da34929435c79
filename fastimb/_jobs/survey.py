"""All that is known of a job before work starts: roles, classes, and the memory that it needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import clone

from .._containers.frames.writing import Layout
from .._engine.progress import Progress
from .._engine.targets import Bound
from .._sampler import SearchingSampler, steps_of, weighs
from ..tables._blocks import Block, as_block
from ..tables._findings import HEAD_ROWS, constrain, with_findings
from ..tables._labels import refuse_strays
from ..tables._lineage import Added
from ..tables._roles import ID, LIMITS, NUMERALS, RULES, Keywords, Roles, adapted, assign_roles
from ..tables._statistics import Statistics
from .budget import LIBRARY_BYTES, footer_bytes, require_budget, smallest_working
from .contract import Runner, Source, Split
from .footprint import Footprint, best_of, footprints
from .labels import BlockLabels, block_labels, classes_of, codes_of
from .needs import Estimate, approximates, needs_of, why_in_memory
from .paging import MAPPED_BYTES, Pager
from .plain import Dictionaries, plain_table, require_movable
from .request import configured, fitted_to, require_new_rows, threads_of, warn_of_growth
from .widths import fixed_bytes, varies_in_width, varying_bytes

_LABEL_BLOCK_BYTES = 1 << 23  # of whole rows, of which only the labels are read
_LABEL_SPLIT_BYTES = 1 << 25
_REALISM_BYTES = 100 * 10**6  # its samples, and the model
_GROUP_ROW_BYTES = 8  # a code, and the copy of it that a pool takes


@dataclass(frozen=True, kw_only=True)
class Task:
    """What to make, wherever it is made. See `resample_file`."""

    target: Any
    sampler: Any = None
    ratio: float | Bound | None = None
    seed: int | None = None
    keywords: Keywords = field(default_factory=Keywords)
    lineage: bool = False
    realism: bool = False
    only_new: bool = False
    shuffle: bool = False
    strict: bool = False
    roles: Roles | None = None  # where the source's Arrow types do not tell them
    unattended: bool = True  # then classes may be named as text, and a ratio already met is excused


class Survey:
    """It reads the labels, the dictionaries, and what may be ids or vectors, within `budget`."""

    def __init__(
        self,
        task: Task,
        open_source: Callable[[], Source],
        runner: Runner,
        progress: Progress,
        budget: int | None = None,
        pager: Pager | None = None,
    ) -> None:
        self.asked, self.seed = configured(task.sampler, task.ratio, task.seed, task.shuffle)
        if task.only_new:
            require_new_rows(self.asked)
        self.threads = threads_of(self.asked)
        self.source = source = open_source()
        require_movable(source.schema)
        self.roles = roles = task.roles or _roles_of(source, task, self.asked)
        self.added = Added(weighs(self.asked), task.lineage)
        self.added.require_free(source.schema.names)
        most = self.threads
        if budget is not None:
            counting = 2 * source.n_rows
            if pager and 2 * counting > budget - LIBRARY_BYTES:
                pager.allow(0 if counting > MAPPED_BYTES else counting)
                counting = min(counting, MAPPED_BYTES)
            if counting > budget:
                require_budget(budget, LIBRARY_BYTES + counting, " to count its classes")
            free = budget - LIBRARY_BYTES - counting
            most = max(1, min(most, free // (source.reader_bytes + _LABEL_SPLIT_BYTES)))

        self._runner, self._at_once = runner, most
        self.dictionaries = Dictionaries(source.schema)
        zeros = pager.zeros if pager else np.zeros
        self._split_rows: list[int] = []
        self.classes, self.spellings = classes_of(self._labels(progress), roles.target, zeros)
        refuse_strays(self.asked, self.classes)
        # If reading the columns would itself pass the budget, `free_bytes` refuses the job.
        if budget is None or source.reader_bytes <= max(budget - LIBRARY_BYTES, _LABEL_SPLIT_BYTES):
            head = self._head()
            self.roles = with_findings(roles, self.asked, source.n_rows, head, self._each_block)
        self.schema = self.dictionaries.widened(source.schema)
        if any(self.added):
            self.schema = self.added.to(self.schema.empty_table()).schema
        self.unadapted = self.asked
        if task.unattended:
            self.unadapted = fitted_to(clone(self.asked), self.classes)
        self.sampler = adapted(self.unadapted, self.roles)

        row_bytes = source.row_bytes + self.added.row_bytes
        working, ways = smallest_working(len(self.schema), row_bytes), list[Footprint]()
        streams = self.sampler is None or not why_in_memory(self.sampler)
        if streams:
            ways += self._footprints(task, row_bytes, True, pager is not None)
        if not streams or (budget is not None and approximates(self.sampler)):
            ways += self._footprints(task, row_bytes, False, False)
        self.needed_bytes = min(way.fixed_bytes for way in ways) + working
        self._way = best_of(ways, budget, working)
        self.needs, self.sieved = self._way.needs, self._way.sieved
        self.paged_bytes = self._way.paged_bytes
        if task.unattended:
            warn_of_growth(self.sampler, self.classes, self.needs.counts)
        if pager and budget is not None:
            pager.allow(self._way.allowance)  # the codes have the first claim on it
            self.classes = replace(self.classes, codes=self.classes.joined([self.classes.codes]))

    def _footprints(
        self, task: Task, row_bytes: float, streams: bool, can_page: bool
    ) -> Iterator[Footprint]:
        source, needs = self.source, partial(needs_of, self.sampler, self.classes, self.roles)
        after, mean = needs(row_bytes, streams).counts, row_bytes
        if not streams:  # it holds the input and the output whole
            counts = self.classes.counts + after
            mean = self.bytes_of(counts) / counts.sum(dtype=float)
        more = _GROUP_ROW_BYTES * (source.n_rows + int(after.sum())) * bool(self.roles.within)
        more += _REALISM_BYTES * task.realism
        more += source.n_rows * any(map(varies_in_width, source.schema.types))  # their widths

        def needs_if(pages: bool) -> Estimate:
            stated = needs(mean, streams, pages)
            return stated._replace(held_bytes=stated.held_bytes + more)

        base = LIBRARY_BYTES + source.held_bytes + 4 * self.dictionaries.nbytes
        footer = footer_bytes(after.sum(dtype=float), row_bytes, len(self.schema))
        can_sieve = source.rereads and not task.realism
        return footprints(needs_if, source, self.classes.counts, base, footer, can_sieve, can_page)

    def free_bytes(self, budget: int | None) -> int | None:
        """What a budget leaves for blocks. One that is too small is refused."""
        if budget is None:
            return None
        reason = "" if self.needs.streams else f", because {why_in_memory(self.sampler)}"
        require_budget(budget, self.needed_bytes, reason)
        return budget - self._way.fixed_bytes

    def scratch_rows(self, outputs: int = 0) -> np.ndarray:
        """By class, for a job in one process that also keeps its output this many times."""
        kept = self.classes.counts * self.needs.streams
        if self.sieved is not None:
            kept = kept * np.isin(np.arange(len(kept)), self.sieved)
        enlarged = self.needs.streams and len(steps_of(self.sampler)) > 1
        return kept + self.needs.counts * (outputs + enlarged)

    def cell_bytes(self) -> int:
        """The scratch space that moving rows to cells can use: twice their points and ranks."""
        if not (self.needs.streams and isinstance(self.sampler, SearchingSampler)):
            return 0
        words = self.roles.n_numbers + len(self.roles.categories) + 2  # with a rank and a group
        return 2 * 8 * words * int(self.scratch_rows().sum())

    def found(self) -> list[str]:
        """All that the job would find about the columns, for which this reads the whole table."""
        roles = self.roles
        if names := roles.candidates(NUMERALS, LIMITS, RULES):
            described = self._each_block(names, Statistics, roles, 1, [])
            return [*roles.found, *constrain(Layout(), reduce(Statistics.merge, described))]
        return list(roles.found)

    def bytes_of(self, counts: np.ndarray) -> int:
        """Of so many rows of each class, unpacked. Text and lists are read to measure them."""
        return int(counts @ (self._class_bytes + self.added.row_bytes))

    @cached_property
    def _class_bytes(self) -> np.ndarray:
        schema, totals = self.source.schema, np.zeros(len(self.classes.counts))
        if varying := [field.name for field in schema if varies_in_width(field.type)]:
            for blocks in self._each_split(_bytes_by_label, self.roles.target, varying):
                for distinct, sums in blocks:
                    np.add.at(totals, codes_of(distinct, self.classes), sums)
        return fixed_bytes(schema) + totals / self.classes.counts

    def _each_split(self, function: Callable[..., Any], *more: Any) -> Iterator[Any]:
        runner, splits = self._runner, self.source.splits(_LABEL_SPLIT_BYTES)
        step = partial(runner.call, function)
        return runner.fetch(runner.each(lambda split: step(split, *more), splits, self._at_once))

    def _each_block(self, names: list[str], *step: Any) -> Iterator[Any]:
        runner, starts = self._runner, accumulate(self._split_rows, initial=0)
        splits = zip(self.source.splits(_LABEL_SPLIT_BYTES), starts, strict=False)
        found = runner.each(
            lambda at: runner.call(_mapped, *at, names, *step), splits, self._at_once
        )
        return chain.from_iterable(runner.fetch(found))

    def _head(self) -> Block:
        if not (names := self.roles.candidates(ID)):
            return {}
        splits = zip(self.source.splits(_LABEL_SPLIT_BYTES), self._split_rows, strict=False)
        first = next(split for split, n_rows in splits if n_rows)
        return as_block(*self._runner.fetch([self._runner.call(_first_rows, first, names)]))

    def _labels(self, progress: Progress) -> Iterator[BlockLabels]:
        source, done = self.source, 0
        coded = pa.schema(map(source.schema.field, self.dictionaries.names))
        for blocks, dictionaries in self._each_split(_labels_of, self.roles.target, coded):
            self.dictionaries.merge(dictionaries)
            yield from blocks
            self._split_rows.append(sum(len(block.places) for block in blocks))
            progress.reach(done := done + self._split_rows[-1], source.n_rows)


def _roles_of(source: Source, task: Task, sampler: Any) -> Roles:
    """What the file's writer declared counts, unless the caller says otherwise."""
    given = task.keywords
    settled = [task.target, *given.carry, *given.numbers]
    index = [name for name in source.index_columns if name not in (*settled, *given.categorical)]
    categorical = [*given.categorical, *source.declared(*settled)]
    keywords = replace(given, carry=[*given.carry, *index], categorical=categorical)
    return assign_roles(source.schema.empty_table(), task.target, sampler, keywords)


def _first_rows(split: Split, names: list[str]) -> pa.Table:
    block = next(filter(len, split.blocks(_LABEL_BLOCK_BYTES, names)))
    return block.take(np.arange(min(len(block), HEAD_ROWS)))


def _mapped(
    split: Split, first_row: int, names: list[str], function: Callable[..., Any], *more: Any
) -> list[Any]:
    found = []
    for block in filter(len, split.blocks(_LABEL_BLOCK_BYTES, names)):
        found.append(function(plain_table(block), first_row, *more))
        first_row += len(block)
    return found


def _bytes_by_label(split: Split, target: str, names: list[str]) -> list[tuple[pa.Array, Any]]:
    found = []
    for block in split.blocks(_LABEL_BLOCK_BYTES, list(dict.fromkeys([target, *names]))):
        labels = block_labels(block, target)
        if len(labels.distinct):
            found.append((labels.distinct, np.bincount(labels.places, varying_bytes(block))))
    return found


def _labels_of(
    split: Split, target: str, coded: pa.Schema
) -> tuple[list[BlockLabels], Dictionaries]:
    dictionaries = Dictionaries(coded)
    blocks = split.blocks(_LABEL_BLOCK_BYTES, list(dict.fromkeys([target, *coded.names])))
    return [block_labels(dictionaries.observe(block), target) for block in blocks], dictionaries
