"""Rows before and after resampling, matched with one another and projected on a plane."""

from bisect import bisect
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from .._containers.frames import as_frame
from .._containers.frames.column import Names
from .._containers.labels import classes_of
from .._docs import documented
from .._engine.classes import Classes
from .._engine.parameters import whole
from .._engine.threads import spans
from .._kernels.duplicates import mix_rows
from .._kernels.jit import frozen
from .._text import in_words
from ..pipeline._steps import chained
from ..tables import Resampled
from ..tables._blocks import as_block
from ..tables._roles import listed
from ._axes import PLOTTING, axes_or_new, plain

# Marker, and size against an original row's, in the order of drawing.
_MARKS = {
    "removed": ("x", 1.5),
    "synthetic": ("+", 1.8),
    "repeated": ("o", 4.0),
    "original": ("o", 1.0),
}
_MOST_ENTRIES = 10
_ROWS_PER_HASH = 1 << 14
_ROWS_FOR_AXES = 5000

_Plane = tuple[Callable, list[str]]  # a function from rows to two coordinates, and their titles


@documented(PLOTTING)
def scatter(
    X: Any,
    y: Any = None,
    X_resampled: Any = None,
    y_resampled: Any = None,
    *,
    columns: Any = None,
    max_points: int = 6000,
    ax: Axes | None = None,
) -> Axes:
    """Original, synthetic, repeated and removed rows, with a colour for each class.

    Rows are matched by their numbers and label, so the output of any sampler will do.

    Parameters
    ----------
    X : array, sparse matrix, data frame or Resampled
        The rows before; or, alone, what `fastimb.resample` returned.
    y : array or series, default=None
        Their labels.
    X_resampled : array, sparse matrix or data frame, default=None
        The rows after.
    y_resampled : array or series, default=None
        Their labels.
    columns : pair of names or positions, default=None
        Names for a data frame. None is the first two principal axes of the standardised
        numbers of X, or its two columns if it has no more.
    max_points : int, default=6000
        Past this, the largest groups are thinned at random, so that rare ones stay visible. The
        legend gives the true counts.
    {ax}

    Examples
    --------
    >>> import fastimb
    >>> X, y = [[0, 0.5], [1, 1], [5, 5], [6, 5], [5, 6]], [1, 1, 0, 0, 0]
    >>> resampled = fastimb.SMOTE(k_neighbors=1, random_state=0).fit_resample(X, y)
    >>> [line.get_label() for line in fastimb.plot.scatter(X, y, *resampled).lines]
    ['0: 3 original', '1: 1 synthetic', '1: 2 original']
    """
    whole(1).check("max_points", max_points)
    if [part is None for part in (y, X_resampled, y_resampled)] != [isinstance(X, Resampled)] * 3:
        raise TypeError("Give X, y, X_resampled and y_resampled, or only a result of resample.")
    if isinstance(X, Resampled):
        X, old, X_resampled, new = _sides(X)
    else:
        old = classes_of(y)
        new = classes_of(y_resampled)
    before, names = _numbers(X)
    after, new_names = _numbers(X_resampled)
    if names != new_names:
        raise ValueError("X and X_resampled must have the same columns.")
    project, titles = _plane(before, names, columns)
    labels, old_codes, new_codes = _shared_codes(old, new)
    if (before.shape[0], after.shape[0]) != (len(old_codes), len(new_codes)):
        raise ValueError("X and y, and X_resampled and y_resampled, must have equally many rows.")
    groups = _groups(
        _hashes(before, old_codes), _hashes(after, new_codes), np.r_[old_codes, new_codes]
    )
    counts = np.array([len(rows) for rows in groups.values()])
    # The most rows that any one group may show, for all to show no more than `max_points`.
    caps = range(1, counts.max() + 1)
    most = bisect(caps, max_points, key=lambda cap: counts.clip(max=cap).sum()) or 1
    area = np.clip(12_000 / counts.clip(max=most).sum(), 4, 16)

    ax = axes_or_new(ax)
    generator = np.random.default_rng(0)
    lines = []
    for (code, kind), rows in groups.items():
        shown = generator.choice(rows, min(len(rows), most), replace=False)
        lines += ax.plot(
            *project(after[shown - len(old_codes)] if kind == "synthetic" else before[shown]).T,
            markersize=(area * _MARKS[kind][1]) ** 0.5,
            label=f"{plain(labels[code])}: {len(rows):,} {kind}",
            **_style(kind, f"C{code}"),
        )
    if len(lines) > _MOST_ENTRIES:
        lines = [
            Line2D([], [], label=f"{total:,} {kind}", **_style(kind, "0.4"))
            for kind in _MARKS
            if (total := counts[[key[1] == kind for key in groups]].sum())
        ]
    title = f"At most {most:,} of each are shown" if counts.max() > most else None
    legend = ax.legend(handles=lines, title=title, fontsize="small", title_fontsize="small")
    setp(legend.legend_handles, markersize=6)  # type: ignore[arg-type]
    ax.set(xlabel=plain(titles[0]), ylabel=plain(titles[1]))
    return ax


def _sides(result: Resampled) -> tuple[Any, Classes, Any, Classes]:
    """X and its classes, before and after. Those of a numeric target are its bins."""
    names = result._roles.numbers
    classes = result._classes
    frames = (result._source, result._made)
    X, X_new = ({name: block[name] for name in names} for block in map(as_block, frames))
    return X, classes, X_new, classes.recoded(result._plan.codes(classes))


class _TableMatrix:
    """Columns that are read like a matrix, so that a large table is never copied whole."""

    def __init__(self, columns: list[Any]) -> None:
        self.columns = columns
        self.shape = max(map(len, columns), default=0), len(columns)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return np.transpose([column.floats(rows) for column in self.columns])


def _numbers(X: Any) -> tuple[Any, Names]:
    """A dense or sparse matrix and its columns' names. Of a table, the numbers and times."""
    if isinstance(X, dict) or as_frame(X) is not None:
        columns = {name: c for name, c in as_block(X).items() if c.kind.interpolates}
        return _TableMatrix(list(columns.values())), list(columns)
    matrix = sparse.csr_array(X).sorted_indices() if sparse.issparse(X) else np.asarray(X)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ValueError("X must be rows by columns of numbers, or a data frame.")
    return matrix, list(range(matrix.shape[1]))


def _plane(X: Any, names: Names, columns: Any) -> _Plane:
    if len(names) < 2:
        raise ValueError(f"A scatter needs two columns of numbers, and X has {len(names)}.")
    if columns is None and len(names) > 2:
        return _principal_plane(X)
    chosen = names if columns is None else listed(columns)
    if len(chosen) != 2 or not all(name in names for name in chosen):
        shown = in_words(list(map(repr, names)))
        raise ValueError(f"columns must be two of X's number columns ({shown}), not {columns!r}.")
    places = [names.index(name) for name in chosen]

    def project(rows: Any) -> np.ndarray:
        return rows[:, places].toarray() if sparse.issparse(rows) else rows[:, places]

    return project, [name if isinstance(name, str) else f"column {name}" for name in chosen]


def _principal_plane(X: Any) -> _Plane:
    """The first two principal axes of the standardised columns, with gaps at the mean."""
    count = X.shape[0]
    axes = PCA(2, random_state=0)
    sample = X[np.random.default_rng(0).choice(count, min(count, _ROWS_FOR_AXES), replace=False)]
    if sparse.issparse(X):
        steps = [StandardScaler(with_mean=False)]
    else:
        steps = [
            lambda rows: np.where(np.isinf(rows), np.nan, rows),
            StandardScaler(),
            np.nan_to_num,
        ]
    with np.errstate(invalid="ignore"):  # a column with no values
        plane = chained(*steps, axes).fit(sample)
    shares = enumerate(axes.explained_variance_ratio_, 1)
    titles = [f"principal axis {number} ({share:.0%} of variance)" for number, share in shares]
    return plane.transform, titles


def _shared_codes(old: Classes, new: Classes) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """The largest class before gets code 0, so that smaller ones are drawn on top of it."""
    by_size = old.labels[np.argsort(-old.counts, kind="stable")]
    labels = list(dict.fromkeys(by_size.tolist() + new.labels.tolist()))
    old_codes, new_codes = (
        np.array([labels.index(label) for label in each.labels.tolist()], np.int32)[each.codes]
        for each in (old, new)
    )
    return labels, old_codes, new_codes


def _hashes(X: Any, codes: np.ndarray) -> np.ndarray:
    """Equal for rows with the same numbers and class, and for others only by rare chance."""
    if sparse.issparse(X):
        X = X @ np.random.default_rng(0).normal(size=(X.shape[1], 1))
    out = codes.astype(np.uint64)

    for span in spans(len(out), _ROWS_PER_HASH):
        block = np.array(X[span], float, order="C")
        block[np.isnan(block)] = np.nan
        mix_rows(frozen(block), frozen(np.arange(len(block))), out[span])

    return out


def _groups(old: np.ndarray, new: np.ndarray, codes: np.ndarray) -> dict[Any, np.ndarray]:
    """Rows by class and kind, numbered through both tables. Rows of one hash pair off."""
    _, first, ids = np.unique(np.r_[old, new], return_index=True, return_inverse=True)
    n_old, n_new = (np.bincount(part, minlength=len(first)) for part in np.split(ids, [len(old)]))
    n_kept = np.minimum(n_old, n_new)
    counts = {
        "removed": n_old - n_kept,
        "synthetic": n_new * (n_old == 0),
        "repeated": (n_new - n_kept) * (n_old > 0),
        "original": n_kept,
    }
    groups = {}
    for kind, count in counts.items():
        rows = np.repeat(first, count)  # an old row, unless it is synthetic
        held = codes[rows]
        for code in np.flatnonzero(np.bincount(held)):
            groups[code, kind] = rows[held == code]
    return {key: groups[key] for key in sorted(groups, key=itemgetter(0))}


def _style(kind: str, colour: str) -> dict[str, Any]:
    style = {"linestyle": "", "marker": _MARKS[kind][0], "markeredgewidth": 0.8}
    rgb = np.array(to_rgb(colour))
    if kind == "original":
        return style | {"color": rgb, "markeredgewidth": 0, "alpha": 0.8}
    if kind == "removed":
        return style | {"color": 0.3 * rgb + 0.49}  # greyer
    return style | {"color": 0.55 * rgb, "markerfacecolor": "none", "alpha": 0.7}  # darker
