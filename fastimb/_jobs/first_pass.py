"""The first pass, which reads the labels, the dictionaries, and what may be ids or vectors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from .._containers.frames.column import Names
from .._containers.frames.writing import Layout
from .._engine.notices import setting
from .._sampler import weighs
from ..tables._blocks import Block, as_block
from ..tables._findings import HEAD_ROWS, constrain, with_findings
from ..tables._labels import refuse_strays
from ..tables._lineage import Added
from ..tables._roles import ID, LIMITS, NUMERALS, RULES, Roles, adapted, assign_roles
from ..tables._statistics import Statistics
from .budget import LIBRARY_BYTES, Sizes, require_budget
from .contract import Runner, Source, Split, unchanging
from .digest import Digest
from .labels import BlockLabels, Codebook, block_labels, read_classes, require_same
from .paging import MAPPED_BYTES
from .plain import (
    Dictionaries,
    evened,
    fixed_bytes,
    plain_column,
    plain_table,
    varying_bytes,
    varying_names,
)
from .request import Job, fitted_to

_BLOCK_BYTES = 1 << 23  # of whole rows, of which only a few columns are read
_SPLIT_BYTES = 1 << 25
_NARROW = ("float", "halffloat", "int8", "uint8", "int16", "uint16", "bool")  # float32 holds them


class FirstPass:
    """All that is known of a job's table before work starts. It keeps within the job's budget."""

    def __init__(self, job: Job, source: Source, runner: Runner) -> None:
        self.job = job
        self.source = source
        self.runner = runner
        self.splices = False  # whether the sink can copy the input's rows as they are stored
        self.digest: Digest | None = None  # of those rows, which then need no decoding to write
        _require_movable(source.schema)
        self.roles = job.roles or _roles_of(source, job)
        self.added = Added(weighs(job.sampler), job.lineage)
        self.added.require_free(source.schema.names)

        self._at_once = self._splits_at_once()
        self._starts = [0]  # the first row of each split
        self.dictionaries = Dictionaries()
        zeros = runner.pager.zeros if runner.pager else np.zeros
        self.classes, self.codebook = read_classes(self._labels(), self.roles.target, zeros)
        refuse_strays(job.sampler, self.classes)
        # If reading the columns would itself pass the budget, the estimate refuses the job.
        if not job.budget or source.reader_bytes <= max(job.budget - LIBRARY_BYTES, _SPLIT_BYTES):
            self.roles = with_findings(
                self.roles, job.sampler, source.n_rows, self._head(), self._each_block
            )

        searched = self.roles.searched
        is_narrow = all(str(source.schema.field(name).type) in _NARROW for name in searched)
        self.is_narrow = is_narrow and searched == self.roles.numbers and bool(self.roles.scale)
        self.schema = self.dictionaries.widened(source.schema)  # of the output
        if any(self.added):
            self.schema = self.added.to(self.schema.empty_table()).schema
        sampler = fitted_to(job.sampler, self.classes) if job.unattended else job.sampler
        self.sampler = adapted(sampler, self.roles)  # None leaves the table as it is

    def read(self, sizes: Sizes, names: Names | None = None) -> Iterator[pa.Table]:
        """Another pass in this process, over plain blocks. It finds out if the source changed."""
        codes = self.classes.codes
        n_bytes = sizes.stored_bytes
        digest = Digest(self.schema, sizes.at_once())
        with unchanging(self.source):
            for block in evened(self.source.blocks(n_bytes * 4 // 5, names), n_bytes):
                require_same([self.codebook.encode(block)], codes[: len(block)])
                codes = codes[len(block) :]
                yield digest.update(block) if self.splices and not self.digest else block
            require_same([], codes)
        self.digest = self.digest or digest

    def found(self) -> list[str]:
        """All that the job would find about the columns, for which this reads the whole table."""
        found = list(self.roles.found)
        if names := self.roles.candidates(NUMERALS, LIMITS, RULES):
            described = self._each_block(names, Statistics, self.roles, 1, [])
            found += constrain(Layout(), reduce(Statistics.merge, described))
        return found

    def bytes_of(self, counts: np.ndarray) -> int:
        """Of so many rows of each class, unpacked. Text and lists are read to measure them."""
        return int(counts @ self._row_bytes)

    @cached_property
    def _row_bytes(self) -> np.ndarray:
        totals = 0
        if varying := varying_names(self.source.schema):
            names = list({*varying, self.roles.target})
            totals = sum(self._each_block(names, _bytes_by_class, self.codebook))
        return fixed_bytes(self.source.schema) + self.added.row_bytes + totals / self.classes.counts

    def _splits_at_once(self) -> int:
        """Beside the labels, which go to scratch files if they would take half of the room."""
        budget = self.job.budget
        threads = self.job.workers.count
        counting = 2 * self.source.n_rows
        if budget is None:
            return threads
        if self.runner.pager and 2 * counting > budget - LIBRARY_BYTES:
            self.runner.pager.allow(0 if counting > MAPPED_BYTES else counting)
            counting = min(counting, MAPPED_BYTES)
        if counting > budget:
            require_budget(budget, LIBRARY_BYTES + counting, " to count its classes")
        free = budget - LIBRARY_BYTES - counting
        return max(1, min(threads, free // (self.source.reader_bytes + _SPLIT_BYTES)))

    def _labels(self) -> Iterator[BlockLabels]:
        coded = [field.name for field in self.source.schema if pa.types.is_dictionary(field.type)]
        splits = zip(self.source.splits(_SPLIT_BYTES))
        done = 0
        found = self.runner.fetch_each(self._at_once, _labels_of, splits, self.roles.target, coded)
        for blocks, dictionaries in found:
            for name, values in dictionaries.items():
                self.dictionaries.add(name, values)
            for distinct, places in blocks:
                yield distinct, places
                done += len(places)
            self._starts.append(done)
            self.job.progress.reach(done, self.source.n_rows)

    def _each_block(self, names: Names, *step: Any) -> Iterator[Any]:
        splits = zip(self.source.splits(_SPLIT_BYTES), self._starts, strict=False)
        return chain.from_iterable(
            self.runner.fetch_each(self._at_once, map_blocks, splits, names, *step)
        )

    def _head(self) -> Block:
        if not (names := self.roles.candidates(ID)):
            return {}
        empty = self._starts.count(0) - 1  # splits, before the first row
        first = next(islice(self.source.splits(_SPLIT_BYTES), empty, None))
        return as_block(self.runner.evaluate(_first_rows, first, names))


def _require_movable(schema: pa.Schema) -> None:
    for field in schema:
        try:
            if field.type.num_fields:
                plain_column(pa.chunked_array([pa.nulls(1, field.type)])).take([0])
        except pa.ArrowException:
            raise ValueError(
                f"Column {field.name!r} is {field.type}, whose rows pyarrow cannot move. Cast it, "
                f"or pass {setting(drop=[field.name])}."
            ) from None


def _roles_of(source: Source, job: Job) -> Roles:
    """What the file's writer declared counts, unless the caller says otherwise."""
    given = job.keywords
    settled = [job.target, *given.carry, *given.numbers]
    index = set(source.index_columns) - {*settled, *given.categorical}
    keywords = replace(
        given,
        carry=[*given.carry, *index],
        categorical=given.categorical + source.declared(*settled),
    )
    return assign_roles(source.schema.empty_table(), job.target, job.sampler, keywords)


def _labels_of(split: Split, target: str, coded: Names) -> tuple[list[BlockLabels], Dictionaries]:
    found = []
    dictionaries = Dictionaries()
    for block in split.blocks(_BLOCK_BYTES, list(dict.fromkeys([target, *coded]))):
        for name in coded:
            for chunk in block[name].chunks:
                dictionaries.add(name, chunk.dictionary)
        if len(block):
            found.append(block_labels(block, target))
    return found, dictionaries


def _first_rows(split: Split, names: Names) -> pa.Table:
    block = next(filter(len, split.blocks(_BLOCK_BYTES, names)))
    return block.take(np.arange(min(len(block), HEAD_ROWS)))


def map_blocks(
    split: Split, first_row: int, names: Names, function: Callable[..., Any], *more: Any
) -> list[Any]:
    found = []
    for block in filter(len, split.blocks(_BLOCK_BYTES, names)):
        found.append(function(plain_table(block), first_row, *more))
        first_row += len(block)
    return found


def _bytes_by_class(block: pa.Table, first_row: int, codebook: Codebook) -> np.ndarray:
    n_classes = int(codebook.codes[-1])
    return np.bincount(codebook.encode(block), varying_bytes(block), n_classes)[:n_classes]
