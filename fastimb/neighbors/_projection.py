"""The coordinates in which the filters see a pool, chosen from a sample of its rows.

A poor choice costs time, never a neighbour.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from .._engine.points import Points
from .._engine.threads import Workers, serially
from .._kernels.jit import aligned, frozen
from .._kernels.lanes import BYTE_RUN, HAS_BYTE_DOT, LANES, WORD_BYTES
from .._kernels.panels import LARGEST, MOST_BYTE_AXES, MOST_CODE, Projection, project
from .._kernels.scan import MOST_BYTE_LIMIT
from .._kernels.screens import EDGE, MOST_CODED, ROUNDOFF, RowCodes
from ._index import Request, spread_out

MOST_TILE_ROWS = 384

_SAMPLE = 512
_FARTHEST = 16  # of a sampled coordinate, in units of a typical row's largest
_MOST_PRECISE_COLUMNS = 96
# Shares of a typical neighbour's squared distance that may lie on the axes left out.
_FINE_LOSS = 0.002
_BYTE_LOSS = 0.04
_FEWEST_BYTE_AXES = 11  # below this, a float32 scan costs little beside its bookkeeping
_MOST_UNCUT_AXES = 40
_MOST_UNCODED_BYTES = 384  # of a row, which is then as quick to screen as it is
_COLUMN_COST = 1.25  # beside principal axes, which get a finer grid and tighter boxes
_FLOAT_CYCLES = 1 / 16  # for one axis of one pair
_SCAN_CYCLES = _FLOAT_CYCLES / WORD_BYTES if HAS_BYTE_DOT else _FLOAT_CYCLES
_AXIS_STEP = 8
_PROBES = 32
_CODED_ROWS = 4  # of a sample, that must lie beyond a gap
_LOOSENESS = 1.3  # of a squared reach during a search, over the last neighbour's distance
_ROUNDING = 2.2 / 12**0.5  # the usual rounding error of two rows on one axis, in steps of a grid
_VALUES_PER_TASK = 1 << 20
_NO_CODES = RowCodes(0.0, np.empty((0, 0), np.int8), np.empty(0))


class FilterSpace(NamedTuple):
    projection: Projection
    depth: int  # axes kept
    words: int  # lines of bytes, for the leading axes; 0 if bytes would not help
    steps_per_unit: float
    row_steps: float  # per unit, of the grid that screens whole rows; 0 if none would help
    false_positive_cycles: int  # to turn away a row that a filter passed
    prunes: bool  # whether a tree on the leading axes would save more than it costs
    gap_square: float  # past this squared distance, closed gaps pass every row; inf with none

    def row_codes(self, n_slots: int) -> RowCodes:
        """Room for `project` to fill."""
        if not self.row_steps:
            return _NO_CODES
        codes = np.zeros((n_slots, -(-len(self.projection.centre) // BYTE_RUN) * BYTE_RUN), np.int8)
        return RowCodes(self.row_steps, codes, np.empty(n_slots))

    def project(
        self,
        points: Points,
        depth: int,
        codes: RowCodes = _NO_CODES,
        panels: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Panels of the leading coordinates, and the squared length of each lane's centred row."""
        if panels is None:
            panels = aligned((-(-len(points) // LANES), depth, LANES), np.float32)
        raw = aligned((points.n_columns, LANES), np.float64)
        centred = aligned(raw.shape, np.float32)
        squares = np.empty(len(panels) * LANES, np.float32)
        rows = points.members
        if spare := len(squares) - len(rows):
            rows = np.append(rows, [rows[-1]] * spare)
        numbers = points.table.numbers
        project(numbers, frozen(rows), self.projection, raw, centred, panels, squares, codes)
        return panels, squares

    def coordinates(self, points: Points, depth: int, workers: Workers) -> np.ndarray:
        """The leading coordinates, a point to a row."""
        rows = np.empty((len(points), depth), np.float32)

        def project_span(span: slice) -> None:
            panels, _ = self.project(points.only(span), depth)
            rows[span] = panels.swapaxes(1, 2).reshape(-1, depth)[: span.stop - span.start]

        workers.each(project_span, len(points), rows_per_projection(points, workers))
        return rows


def rows_per_projection(points: Points, workers: Workers) -> int:
    return workers.step(len(points), _VALUES_PER_TASK // max(points.n_columns, 16), LANES)


@serially()
def choose_space(
    pool: Points, request: Request | None, n_queries: int, close_gaps: bool = False
) -> FilterSpace:
    """For requests like this one. With none, no distance is shortened by more than a trifle.

    Principal axes are tried if that is cheap beside a scan of the pool for `n_queries`.
    """
    rows = pool.only(spread_out(len(pool), _SAMPLE)).matrix()
    width = pool.n_columns
    ordered = np.sort(rows[:: 1 + len(rows) // 128], axis=0)
    centre = np.median(ordered, axis=0).astype(np.float64)
    gaps, kept = _wide_gaps(rows, ordered.astype(np.float64) if close_gaps else ordered[:0])
    sample, scale = _scaled(rows, centre, gaps)
    reaches = _neighbor_squares(sample, len(pool), max(4, request.k if request else 0))
    near = np.median(reaches)

    is_long = rows[0].nbytes > _MOST_UNCODED_BYTES
    row_steps = _row_steps(sample, near) if request and is_long else 0.0
    rejection = 40 + pool.table.width * (1 if row_steps else rows.itemsize) // 10
    columns = np.argsort(-sample.var(axis=0), kind="stable")
    cut = partial(_cut, reaches, near, rejection if request else 0)
    choice = cut(np.empty((0, width)), sample[:, columns])
    rotation = (len(pool) + n_queries) * width + 48 * width**2 + 200_000
    if width > 1 and 3 * rotation < n_queries * len(pool):
        more = sample
        if 3 * width > _SAMPLE:
            rows = pool.only(spread_out(len(pool), 3 * width)).matrix()
            more, _ = _scaled(rows, centre, gaps, scale)
        more = more - more.mean(axis=0)
        if width > _MOST_PRECISE_COLUMNS:
            more = more.astype(np.float32)  # the margin allows for any axes
        axes = eigh(more.T @ more, driver="evd")[1].T[::-1].astype(np.float64)  # widest first
        rotated = cut(axes, sample @ axes.T)
        per_pair = 1 / len(pool) + 1 / len(request.queries if request else pool)
        cycles = rotated.cycles + rotated.depth * width * _FLOAT_CYCLES * per_pair
        if not rotated.cycles or cycles < _COLUMN_COST * choice.cycles:
            choice = rotated

    axes, sample, beyond, depth, byte_axes, cycles = choice
    prunes = _boxes_can_prune(len(pool), beyond, near, request, scale)
    if len(axes) and cycles and not prunes:
        # One grid serves all axes, so it is finest where their variances are even.
        mixing = np.cos(np.outer(*[np.arange(byte_axes) + 0.5] * 2) * np.pi / byte_axes)
        mixing *= (2 / byte_axes) ** 0.5
        axes[:byte_axes] = mixing @ axes[:byte_axes]
        sample = sample[:, :byte_axes] @ mixing
        prunes = 4 * depth < 3 * width  # many rows pass, and a tree meets the near ones first
    words, steps_per_unit = _byte_grid(sample[:, :byte_axes], depth, near)
    projection = _with_margins(columns, centre, gaps, scale, axes[:depth])
    return FilterSpace(
        projection, depth, words, steps_per_unit, row_steps, rejection, prunes, kept**2
    )


@serially()
def exact_share(pool: Points, k: int, workers: Workers) -> float:
    """Roughly the share of the pool that a tree scans for a query. The same on any CPU."""
    space = choose_space(pool, None, len(pool))
    size = min(max(len(pool) // 32, _SAMPLE), 32 * _SAMPLE)  # a large pool's share may be tiny
    sample = space.coordinates(pool.only(spread_out(len(pool), size)), space.depth, workers)
    sample = sample.clip(-_FARTHEST, _FARTHEST).astype(np.float64)
    reaches = _neighbor_squares(sample, len(pool), max(4, k))
    # A box is within reach far more often than a row is.
    return min(1.0, 3 * _passing_shares(sample[:, :_AXIS_STEP], reaches)[0] ** 0.5)


def _wide_gaps(sample: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, float]:
    """`Projection.gaps`, from a sample and from some of its rows with each column sorted.

    A code for "missing" lies so far from a column's other values that float32 cannot hold both.
    Enough of each gap stays open to keep the rows on its two sides out of each other's reach, and
    that width is returned too.
    """
    gaps = np.tile([-np.inf, -np.inf, np.inf, np.inf], (sample.shape[1], 1))
    middle = len(ordered) // 2
    if middle <= 2 * _CODED_ROWS:
        return gaps, np.inf
    steps = np.diff(ordered, axis=0)
    columns = np.arange(sample.shape[1])
    below = _CODED_ROWS - 1 + steps[_CODED_ROWS - 1 : middle - 1].argmax(axis=0)
    above = middle + steps[middle : 1 - _CODED_ROWS].argmax(axis=0)
    at = np.stack([below, above])
    widths = steps[at, columns]
    is_wide = widths > 16 * (ordered[-1] - ordered[0] - widths.sum(axis=0))
    if not is_wide.any():
        return gaps, np.inf
    probes = sample[:: 4 * max(1, len(sample) // _PROBES)]
    squares = np.array([np.square(sample - row, dtype=np.float64).sum(axis=1) for row in probes])
    kept = 2 * np.sqrt(np.median(np.where(squares > 0, squares, np.inf).min(axis=1)))
    for side, column in np.argwhere(is_wide & (widths > 8 * kept)):
        low, high = ordered[at[side, column] : at[side, column] + 2, column]
        gaps[column, 2 * side : 2 * side + 2] = low + kept / 2, high - kept / 2
    return gaps, kept if np.isfinite(gaps).any() else np.inf


def _scaled(
    rows: np.ndarray, centre: np.ndarray, gaps: np.ndarray, scale: float = 0.0
) -> tuple[np.ndarray, float]:
    """The rows centred and scaled, and the scale, which is chosen here unless it is given.

    Far rows are pulled in, so that they do not decide the axes.
    """
    if np.isinf(gaps).all():
        centred = rows - centre
    else:
        lowest, low, high, highest = gaps.T
        past_gaps = (rows - lowest).clip(max=0) + (rows - highest).clip(0)
        centred = rows.clip(low, high) - centre + past_gaps
    if not scale:
        sizes = np.abs(centred).max(axis=1)
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
        scale = float(2.0 ** -np.log2(typical).round().clip(-500, 500))
    values = np.clip(centred * scale, -LARGEST, LARGEST)
    return values / np.maximum(np.abs(values).max(axis=1, keepdims=True) / _FARTHEST, 1), scale


def _neighbor_squares(sample: np.ndarray, n_rows: int, k: int) -> np.ndarray:
    """For each probe, the squared distance to its k-th neighbour, extrapolated to the pool."""
    if len(sample) < _PROBES:
        return np.zeros(1)
    probes = sample[:: len(sample) // _PROBES]
    lengths = np.square(probes).sum(axis=1)[:, None] + np.square(sample).sum(axis=1)
    nearest = np.sort(lengths - 2 * probes @ sample.T, axis=1)[:, [1, 8]].clip(1e-60)
    first, eighth = np.median(nearest, axis=0)
    # In m dimensions the j-th neighbour's squared distance grows as j ** (2 / m).
    growth = np.log(eighth / first) / np.log(11)
    return nearest[:, 0] * (k * len(sample) / n_rows) ** growth


def _passing_shares(sample: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """The share of pairs that a filter passes if it reads _AXIS_STEP axes, twice that, and so on.

    `reaches` are the `_neighbor_squares`. No share is 0, which a sample cannot show.
    """
    step = max(1, len(sample) // _PROBES)
    padded = np.pad(sample, ((0, 0), (0, -sample.shape[1] % _AXIS_STEP)))
    squares = np.zeros((len(reaches), len(sample)))
    counts = []
    for block in np.hsplit(padded, padded.shape[1] // _AXIS_STEP):
        lengths = np.square(block).sum(axis=1)
        squares += lengths[::step, None] + lengths - 2 * block[::step] @ block.T
        counts.append(np.count_nonzero(squares <= _LOOSENESS * reaches[:, None]))
    return (np.maximum(np.array(counts) - len(reaches), 0) + 1) / squares.size


class _Choice(NamedTuple):
    axes: np.ndarray  # empty to use the columns
    sample: np.ndarray  # on those axes
    beyond: np.ndarray  # what the axes from each on add to a typical squared distance
    depth: int
    byte_axes: int
    cycles: float  # for a pair; 0 where the axes are too few for that to matter


def _cut(
    reaches: np.ndarray, near: float, rejection: int, axes: np.ndarray, sample: np.ndarray
) -> _Choice:
    """Drop the axes that carry next to nothing, or that cost more than false positives do.

    `rejection` is the cost of one false positive in cycles, or 0 to keep every axis that matters.
    """
    beyond = 2 * np.cumsum(sample.var(axis=0)[::-1])[::-1]
    depth = max(1, int((beyond >= _FINE_LOSS * near).sum()))
    byte_axes = min(max(1, int((beyond >= _BYTE_LOSS * near).sum())), MOST_BYTE_AXES)
    if byte_axes <= _MOST_UNCUT_AXES or not rejection or len(reaches) == 1:
        return _Choice(axes, sample, beyond, depth, byte_axes, 0)
    shares = _passing_shares(sample[:, :byte_axes], reaches)
    counts = np.minimum(_AXIS_STEP * np.arange(1, len(shares) + 1), byte_axes)
    scanned = min(1, 4 * shares[0])  # of the pairs, once a tree has pruned
    cycles = scanned * counts * _SCAN_CYCLES + shares * rejection
    if (best := int(counts[cycles.argmin()])) < byte_axes:
        depth = byte_axes = best
    return _Choice(axes, sample, beyond, depth, byte_axes, cycles.min())


def _boxes_can_prune(
    n_rows: int, beyond: np.ndarray, reach: float, request: Request | None, scale: float
) -> bool:
    """Not if the axes that a tree would cut seldom hold as much distance as a query's reach."""
    if request and request.within is not None:
        bounds = request.within[spread_out(len(request.within), 64)]
        reach = min(reach, float(np.quantile(bounds, 0.25, method="lower")) * scale**2)
    cuts = (n_rows // MOST_TILE_ROWS).bit_length()
    return beyond[0] - beyond[cuts : cuts + 1].sum() >= reach


def _high(values: np.ndarray) -> float:
    return max(np.sort(values)[-1 - len(values) // 100], 1e-18)


def _byte_grid(sample: np.ndarray, depth: int, near: float) -> tuple[int, float]:
    """`FilterSpace.words` and `steps_per_unit`.

    The grid is the finest on which nearly every row fits, and nearly no pair's distance wraps.
    """
    n_axes = sample.shape[1]
    extent = _high(np.abs(sample).max(axis=1))
    square = _high(np.square(sample - sample[::-1]).sum(axis=1))
    steps = float(np.float32(min(MOST_CODE / extent, (1.8 * MOST_BYTE_LIMIT / square) ** 0.5)))
    is_fine = 4 * _ROUNDING * n_axes**0.5 <= steps * near**0.5
    helps = HAS_BYTE_DOT and is_fine and depth >= _FEWEST_BYTE_AXES
    return -(-n_axes // WORD_BYTES) if helps else 0, steps


def _row_steps(sample: np.ndarray, near: float) -> float:
    """For `screens`, where its margin would be small beside a neighbour's distance."""
    width = sample.shape[1]
    steps = float(EDGE / _high(np.abs(sample).max(axis=1)))
    is_fine = 8 * _ROUNDING * width**0.5 <= steps * near**0.5
    return steps if is_fine and width <= MOST_CODED else 0.0


def _with_margins(
    columns: np.ndarray, centre: np.ndarray, gaps: np.ndarray, scale: float, axes: np.ndarray
) -> Projection:
    """Derive the two constants of the margin from the axes as they are stored."""
    norm = 1.0
    error = 2 * ROUNDOFF
    axes = np.ascontiguousarray(axes, np.float32)
    if len(axes):
        exact = axes.astype(np.float64)
        norm += float(np.sqrt(np.square(exact @ exact.T - np.eye(len(axes))).sum()))
        # Each coordinate is a float32 dot product of a rounded v with a row of about unit length.
        error = 1.01 * norm * (len(columns) + 2) * ROUNDOFF * len(axes) ** 0.5
    return Projection(columns, centre, gaps, scale, axes, (norm + error) * (1 + 1e-9), error)
