"""The ways in which a job could run, the memory that each takes, and the best for a budget."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._planning.needs import id_bytes
from .budget import LIBRARY_BYTES
from .contract import Source
from .needs import Estimate
from .paging import MAPPED_BYTES

_UNPAGED_SHARE = 1 / 8  # of a budget, less the libraries; the search makes better use of the rest


class Footprint(NamedTuple):
    needs: Estimate
    fixed_bytes: int  # beside blocks
    sieved: np.ndarray | None = None  # the codes of the only classes that are kept
    paged_bytes: int = 0  # at most
    allowance: float = float("inf")  # of the arrays that could be paged, and are not


def footprints(
    needs_if: Callable[[bool], Estimate],
    source: Source,
    counts: np.ndarray,
    base_bytes: int,
    footer_bytes: int,
    can_sieve: bool,
    can_page: bool,
) -> Iterator[Footprint]:
    """`needs_if` is told whether long arrays are paged. A writer holds `footer_bytes`."""
    unpaged = needs_if(False)
    for pages in (False, True)[: 1 + (can_page and unpaged.streams)]:
        needs = needs_if(pages)
        base, holding = base_bytes + MAPPED_BYTES * pages, needs.held_bytes + footer_bytes
        paged = unpaged.held_bytes - needs.held_bytes
        # Reading is over before a method holds anything but the class codes.
        reading = source.reader_bytes + needs.code_bytes
        fixed = base + (max(reading, holding) if needs.streams else reading + holding)
        spare = needs.writing_bytes + footer_bytes
        yield Footprint(needs._replace(writing_bytes=spare), fixed, None, paged)
        # A sieve reads while it writes, but has no marks to set on the rows that a plan reads.
        if can_sieve and (sieved := needs.read_classes) is not None:
            ids = id_bytes(source.n_rows) * int(counts[sieved].sum())
            reader = 2 * source.reader_bytes  # with what its threads' allocators keep
            fixed = base + reader + holding - needs.writing_bytes + ids * (not pages)
            paged = (paged + ids - unpaged.writing_bytes) * pages
            yield Footprint(needs._replace(writing_bytes=footer_bytes), fixed, sieved, paged)


def best_of(ways: list[Footprint], budget: int | None, working_bytes: int) -> Footprint:
    """In memory if that fits, else with a sieve, and then with the most room for blocks."""
    if budget is None:
        return next((way for way in ways if way.sieved is not None), ways[0])
    fitting = []
    for way in ways:
        if (spare := budget - way.fixed_bytes - working_bytes) >= 0:
            if way.paged_bytes:
                allowance = min(spare, int(_UNPAGED_SHARE * (budget - LIBRARY_BYTES)))
                way = way._replace(fixed_bytes=way.fixed_bytes + allowance, allowance=allowance)
            fitting.append(way)
    return min(
        fitting,
        key=lambda way: (way.needs.streams, way.sieved is None, way.fixed_bytes),
        default=ways[0],
    )
