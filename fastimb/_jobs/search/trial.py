"""Choosing how to cut a pool into cells, and whether that pays, from a sample and a few queries."""

from typing import NamedTuple

import numpy as np

from ..._engine.points import Points
from ..._engine.threads import Workers
from ...neighbors._grouped import index_of
from ...neighbors._index import Request
from .atlas import MOST_COLUMNS, Atlas, Everywhere, boxes_of
from .centres import centres_of
from .parcels import parcel_of, points_like
from .steps import Question

PROBES = 256

_MOST_VISITED = 0.7  # of the rows, by the mean query
_MOST_VISITED_EXACTLY = 0.25  # where the search may be approximate
_RANK_BYTES = 8


class Trial(NamedTuple):
    atlas: Atlas
    pays: bool
    example: Points  # of no rows
    row_bytes: int  # in a cell


def tried(
    sample: Points,
    probes: Points,
    within: np.ndarray | None,
    n_rows: int,
    n_cells: int,
    question: Question,
    is_exact: bool,
) -> Trial:
    workers, met = Workers(question.threads), 1.0
    atlas: Atlas = Everywhere()
    if n_cells > 1 and sample.n_columns <= MOST_COLUMNS:
        atlas = boxes_of(sample, n_cells)
        # Its k-th distance in the pool is about that of this rank in the sample.
        request = Request(probes, int(np.ceil(question.k * len(sample) / n_rows)), within)
        index = index_of(sample, question.device)
        bounds = index.search(request, question.algorithm, 1.0, workers)[0].distances[:, -1]
        located, sizes = atlas.locate(probes, workers), np.bincount(atlas.homes(sample, workers))
        visits = [len(atlas.reaching(located, cell, bounds)) for cell in range(len(sizes))]
        met = int(sizes @ visits) / (len(sample) * len(probes))
    if n_cells > 1 and not is_exact and met > _MOST_VISITED_EXACTLY:
        atlas, met = centres_of(sample, n_cells, workers), 0
    row_bytes = sum(cells[:1].nbytes for cells in parcel_of(probes).values()) + _RANK_BYTES
    example = points_like(probes, parcel_of(probes, np.arange(0)))
    return Trial(atlas, met <= _MOST_VISITED, example, row_bytes)
