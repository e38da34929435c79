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
from .budget import LIBRARY_BYTES, footer_bytes, smallest_working
from .first_pass import FirstPass
from .paging import MAPPED_BYTES
from .plain import varies_in_width
from .request import why_in_memory, with_estimators

_INDICATORS = 32  # that a category column may have in an estimator's matrix
_LIST_BYTES = 512  # of a row, in a search of the whole table, beside what its sampler states
_REALISM_BYTES = 100 * 10**6  # its samples, and the model
_GROUP_ROW_BYTES = 8  # a code, and the copy of it that a pool takes
_UNPAGED_SHARE = 1 / 8  # of a budget, less the libraries; the search makes better use of the rest
_MOST_STRAYS, _LEAST_GROWTH = 5, 10  # rows of a class, and the factor, that raise a doubt


class _Way(NamedTuple):
    """In order of preference: in memory, with a cache of the growing classes, or with all rows."""

    streams: bool
    stores_all: bool
    fixed_bytes: float  # beside blocks
    paged_bytes: float = 0  # of long arrays that may go to scratch files, and are not counted
    spare_bytes: float = 0  # of `fixed_bytes`, those that are never held during a search


class Estimate:
    """From the class counts, and what the sampler states of itself."""

    def __init__(self, table: FirstPass) -> None:
        self.table, job, source, sampler = table, table.job, table.source, table.sampler
        self.stated = _stated(table, pages=False)
        self.counts = self.stated.counts  # of the output, by class; a guess unless it `is_exact`
        self.growing = np.flatnonzero(self.counts > table.classes.counts)
        if job.unattended and not hasattr(sampler, "on_small_class"):  # or it tells of them itself
            self._warn_of_strays()

        n_made, row_bytes = self.counts.sum(dtype=float), source.row_bytes + table.added.row_bytes
        self._base = LIBRARY_BYTES + source.held_bytes
        for values in table.dictionaries.values():
            self._base += 4 * values.nbytes
        self._footer = footer_bytes(n_made, row_bytes, len(table.schema))
        self._more = self._footer + _REALISM_BYTES * job.realism
        self._more += _GROUP_ROW_BYTES * (source.n_rows + n_made) * bool(table.roles.within)
        self._more += source.n_rows * any(map(varies_in_width, source.schema.types))  # their widths

        self.why_in_memory = why_in_memory(sampler)
        self.approximates = any(
            getattr(part, "algorithm", None) == "approximate" for part in with_estimators(sampler)
        )
        ways = [] if self.why_in_memory else list(self._streaming())
        if self.why_in_memory or (job.budget and self.approximates):
            ways.append(self._in_memory())
        self._choose(ways, smallest_working(len(table.schema), row_bytes))

    def _choose(self, ways: list[_Way], working: int) -> None:
        """The first that fits. It is paged only if that leaves more room for blocks."""
        budget, ranked = self.table.job.budget or inf, []
        for way in ways:
            spare = budget - way.fixed_bytes - working
            unpaged = min(spare, _UNPAGED_SHARE * (budget - LIBRARY_BYTES))
            taken = way.fixed_bytes + (unpaged if way.paged_bytes else 0)
            ranked.append((spare < 0, way.streams, way.stores_all, taken, way))
        *_, taken, way = min(ranked)
        self.needed_bytes = int(min(each.fixed_bytes for each in ways)) + working
        self.free_bytes = None if budget == inf else budget - int(taken)  # for blocks
        self.allowance = taken - way.fixed_bytes if way.paged_bytes else inf  # see `Pager.allow`
        self.streams, self.stores_all = way.streams, way.stores_all
        self.paged_bytes, self.spare_bytes = way.paged_bytes, int(way.spare_bytes)

    def _streaming(self) -> Iterator[_Way]:
        table, source, classes = self.table, self.table.source, self.table.classes
        n_rows, codes, more = source.n_rows, classes.codes.nbytes, self._more
        # Writing marks and lists the rows that a part of the plan reads. A cache has its ids.
        cleans = getattr(table.sampler, "_sampling_type", CLEAN) == CLEAN
        marks = n_rows if cleans else n_rows * (1 + id_bytes(n_rows) / 2)
        n_growing = int(classes.counts[self.growing].sum())
        ids = id_bytes(n_rows) * n_growing
        can_cache = self.stated.reads_only_growing and 0 < 2 * n_growing <= n_rows
        can_cache &= source.rereads and not table.job.realism
        if callable(getattr(table.sampler, "sampling_strategy", None)):  # it is given every label
            more, can_cache = more + n_rows * classes.labels.itemsize, False

        # Loading is over before a method holds anything but the codes. A cache reads while it
        # writes, and its threads' allocators keep as much again.
        reader, held = source.reader_bytes, self.stated.held_bytes + codes
        base, spare = self._base, self._footer
        yield _Way(True, True, base + max(reader + codes, more + held + marks), 0, spare + marks)
        if can_cache:
            yield _Way(True, False, base + 2 * reader + more + held + ids, 0, spare)
        if table.runner.pager:
            base, least = base + MAPPED_BYTES, _stated(table, pages=True).held_bytes
            yield _Way(True, True, base + max(reader, more + least), held + marks - least, spare)
            if can_cache:
                yield _Way(True, False, base + 2 * reader + more + least, held + ids - least, spare)

    def _in_memory(self) -> _Way:
        """The table and the output, the estimator's matrix and its copies, and the search."""
        table, roles = self.table, self.table.roles
        n_rows = max(table.source.n_rows, self.counts.sum(dtype=float))
        width = roles.n_numbers + _INDICATORS * len(roles.categories)
        held = self._more + self.stated.held_bytes + n_rows * (32 * width + _LIST_BYTES)
        held += table.classes.codes.nbytes + 2 * table.bytes_of(table.classes.counts + self.counts)
        return _Way(False, True, self._base + table.source.reader_bytes + held)

    def scratch_rows(self, outputs: int = 0) -> np.ndarray:
        """By class, for a job in one process that also keeps its output this many times."""
        counts = self.table.classes.counts
        kept = counts * (self.streams if self.stores_all else self.counts > counts)
        is_enlarged = self.streams and len(steps_of(self.table.sampler)) > 1
        return kept + self.counts * (outputs + is_enlarged)

    def partition_bytes(self) -> int:
        """The scratch space that partitioning the rows can use: twice their points and ranks."""
        roles, searches = self.table.roles, isinstance(self.table.sampler, SearchingSampler)
        words = roles.n_numbers + len(roles.categories) + 2  # with a rank and a group
        return 2 * 8 * words * int(self.scratch_rows().sum()) * searches

    def _warn_of_strays(self) -> None:
        classes = self.table.classes
        before, after = classes.counts, self.counts
        for code in np.flatnonzero((before <= _MOST_STRAYS) & (after > _LEAST_GROWTH * before))[:1]:
            warn(
                f"Class {classes.name(code)} grows from {before[code]} to {after[code]:,} rows. If "
                "its label is mistyped, mend it."
            )


def _stated(table: FirstPass, pages: bool) -> Needs:
    """Of the sampler and its steps together. If it `pages`, long arrays are not counted."""
    counts, roles, held = table.classes.counts, table.roles, 0.0
    if table.sampler is None:
        return Needs(0, counts, is_exact=True)
    whole = Workload(counts, counts, roles.n_numbers, len(roles.categories), (), pages)
    for step in (steps := steps_of(table.sampler)):
        classes = replace(table.classes, counts=counts)
        kind, targets = getattr(step, "_sampling_type", ""), {}
        if kind in (OVER, UNDER) or (kind == CLEAN and not callable(step.sampling_strategy)):
            targets = resolve_targets(step.sampling_strategy, kind, classes)
        after = np.array(requested_sizes(targets, kind, classes))
        work = replace(whole, before=counts, after=after, targets=tuple(targets))
        needs = step.needs(work) if isinstance(step, PlannedSampler) else Needs(0, after)
        counts, held = needs.counts, held + needs.held_bytes
    if len(steps) > 1:
        needs = table.sampler.needs(replace(whole, after=counts))
        held += needs.held_bytes
    return needs._replace(held_bytes=held, counts=counts)
