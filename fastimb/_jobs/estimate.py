"""The memory estimate: what a job will make and hold, and how it runs best within its budget."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from .._engine.notices import warn
from .._engine.targets import CLEAN, OVER, UNDER, requested_sizes, resolve_targets
from .._planning.needs import Needs, Workload, id_bytes
from .._sampler import PlannedSampler, SearchingSampler, steps_of
from .budget import LIBRARY_BYTES, smallest_sizes
from .first_pass import FirstPass
from .paging import MAPPED_BYTES
from .plain import varying_names
from .request import approximates, kind_of, why_in_memory

_INDICATORS = 32  # that a category column may have in an estimator's matrix
_LIST_BYTES = 512  # of a row, in a search of the whole table, beside what its sampler states
_CHUNK_RECORD_BYTES = 1200  # that a Parquet writer holds for each column of each block
_REALISM_BYTES = 100 * 10**6  # its samples, and the model
_GROUP_ROW_BYTES = 8  # a code, and the copy of it that a pool takes
_UNPAGED_SHARE = 1 / 8  # of a budget, less the libraries; the search makes better use of the rest
_MOST_STRAYS = 5  # rows of a class whose label may be mistyped
_LEAST_GROWTH = 10  # the factor by which it must grow to be warned of


class _Way(NamedTuple):
    streams: bool
    stores_all: bool  # or only the classes that grow
    paged_bytes: float  # that it holds beside blocks, if long arrays go to scratch files
    unpaged_bytes: float


class Estimate:
    """From the class counts, and what the sampler states of itself."""

    def __init__(self, table: FirstPass) -> None:
        self.table = table
        source = table.source
        sampler = table.sampler
        self.stated = _stated(table, pages=False)
        self.counts = self.stated.counts  # of the output, by class; a guess unless it `is_exact`
        self.grows = self.counts > table.classes.counts
        if table.job.unattended and not hasattr(sampler, "on_small_class"):  # or it warns itself
            before = table.classes.counts
            is_stray = (before <= _MOST_STRAYS) & (self.counts > _LEAST_GROWTH * before)
            for code in np.flatnonzero(is_stray)[:1]:
                warn(
                    f"Class {table.classes.name(code)} grows from {before[code]} to "
                    f"{self.counts[code]:,} rows. If its label is mistyped, mend it."
                )
        self.why_in_memory = why_in_memory(sampler)
        self.approximates = approximates(sampler)

        n_made = self.counts.sum(dtype=float)
        row_bytes = source.row_bytes + table.added.row_bytes
        smallest = smallest_sizes(len(table.schema), row_bytes)
        footer = n_made / smallest.block_rows(row_bytes) * smallest.n_columns * _CHUNK_RECORD_BYTES
        more = footer + _REALISM_BYTES * table.job.realism
        more += _GROUP_ROW_BYTES * (source.n_rows + n_made) * bool(table.roles.within)
        more += source.n_rows * bool(varying_names(source.schema))  # their widths
        # Writing marks and lists the rows that a part of the plan reads.
        cleans = getattr(sampler, "_sampling_type", CLEAN) == CLEAN
        marks = source.n_rows * (1 if cleans else 1 + id_bytes(source.n_rows) / 2)
        ways = []  # the best first
        if self.why_in_memory or (table.job.budget and self.approximates):
            ways.append(self._in_memory(more))
        if not self.why_in_memory:
            ways += self._streaming(more, marks)
        self._choose(ways, smallest.working)
        # A search may take what only writing holds.
        spare = marks * (not self.paged_bytes) if self.stores_all else source.reader_bytes
        self.spare_bytes = int(footer + spare)

    def _choose(self, ways: list[_Way], working: int) -> None:
        """The first way that fits. It is paged only if that leaves more room for blocks."""
        budget = self.table.job.budget
        base = LIBRARY_BYTES + self.table.source.held_bytes + working
        for values in self.table.dictionaries.values():
            base += 4 * values.nbytes
        least = base + np.ceil([min(way.paged_bytes, way.unpaged_bytes) for way in ways])
        self.needed_bytes = int(least.min())
        self.streams, self.stores_all, paged, taken = ways[np.argmax(least <= (budget or inf))]
        self.free_bytes = None
        self.paged_bytes = 0.0
        self.allowance = inf  # see `Pager.allow`
        if budget is not None:
            allowance = min(budget - base - paged, _UNPAGED_SHARE * (budget - LIBRARY_BYTES))
            if 0 <= allowance < taken - paged:
                self.paged_bytes = taken - paged + MAPPED_BYTES
                self.allowance = allowance
                taken = paged + allowance
            self.free_bytes = budget - int(base + taken) + working  # for blocks

    def _streaming(self, more: float, marks: float) -> Iterator[_Way]:
        table = self.table
        source = table.source
        classes = table.classes
        n_growing = classes.counts[self.grows].sum()
        reader = source.reader_bytes
        # A search meets the other rows in order, so the source will do. Categories are counted a
        # column at a time, which would take a pass for each.
        searches = isinstance(table.sampler, SearchingSampler) and not table.roles.categories
        is_enough = self.stated.reads_only_growing or (searches and kind_of(table.sampler) == OVER)
        can_cache = is_enough and 0 < 2 * n_growing <= source.n_rows
        if callable(getattr(table.sampler, "sampling_strategy", None)):  # it is given every label
            more += source.n_rows * classes.labels.itemsize
            can_cache = False
        codes = classes.codes.nbytes
        held = more + self.stated.held_bytes + codes
        least = more + _stated(table, pages=True).held_bytes if table.runner.pager else inf
        if can_cache and source.rereads and not table.job.realism:
            # It reads while it writes, and its threads' allocators keep as much again.
            ids = id_bytes(source.n_rows) * n_growing + marks * (not self.stated.reads_only_growing)
            yield _Way(True, False, MAPPED_BYTES + 2 * reader + least, 2 * reader + held + ids)
        # Loading is over before a method holds anything but the codes.
        yield _Way(True, True, MAPPED_BYTES + max(reader, least), max(reader + codes, held + marks))

    def _in_memory(self, more: float) -> _Way:
        """The table and the output, the estimator's matrix and its copies, and the search."""
        table = self.table
        n_rows = max(table.source.n_rows, self.counts.sum(dtype=float))
        width = table.roles.n_numbers + _INDICATORS * len(table.roles.categories)
        held = more + self.stated.held_bytes + n_rows * (32 * width + _LIST_BYTES)
        held += table.classes.codes.nbytes + 2 * table.bytes_of(table.classes.counts + self.counts)
        return _Way(False, True, inf, table.source.reader_bytes + held)

    def scratch_rows(self, outputs: int = 0) -> np.ndarray:
        """By class, for a job in one process that also keeps its output this many times."""
        kept = self.table.classes.counts * (self.streams if self.stores_all else self.grows)
        is_enlarged = self.streams and len(steps_of(self.table.sampler)) > 1
        return kept + self.counts * (outputs + is_enlarged)

    def partition_bytes(self) -> int:
        """The scratch space that partitioning the rows can use: twice their points and places."""
        table = self.table
        words = table.roles.n_numbers / (1 + table.is_narrow) + len(table.roles.categories)
        n_rows = self.scratch_rows().sum()
        if not self.stated.reads_only_growing:
            n_rows = max(n_rows, table.source.n_rows)
        return int(2 * 8 * (words + 2) * n_rows) * isinstance(table.sampler, SearchingSampler)


def _stated(table: FirstPass, pages: bool) -> Needs:
    """Of the sampler and its steps together. If it `pages`, long arrays are not counted."""
    counts = table.classes.counts
    if table.sampler is None:
        return Needs(0, counts, is_exact=True)
    whole = Workload(counts, counts, table.roles.n_numbers, len(table.roles.categories), (), pages)
    held = 0.0
    for step in (steps := steps_of(table.sampler)):
        classes = replace(table.classes, counts=counts)
        kind = kind_of(step)
        targets = {}
        if kind in (OVER, UNDER) or (kind == CLEAN and not callable(step.sampling_strategy)):
            targets = resolve_targets(step.sampling_strategy, kind, classes)
        after = np.array(requested_sizes(targets, kind, classes))
        work = replace(whole, before=counts, after=after, targets=tuple(targets))
        needs = step.needs(work) if isinstance(step, PlannedSampler) else Needs(0, after)
        counts = needs.counts
        held += needs.held_bytes
    if len(steps) > 1:
        needs = table.sampler.needs(replace(whole, after=counts))
        held += needs.held_bytes
    return needs._replace(held_bytes=held, counts=counts)
