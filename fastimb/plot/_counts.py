from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._containers.labels import classes_of
from .._docs import documented
from .._engine.targets import sizes_by_label
from ._axes import PLOTTING, axes_or_new, plain

_MOST_CLASSES = 30


@documented(PLOTTING)
def class_counts(y: Any, y_resampled: Any = None, *, ax: Axes | None = None) -> Axes:
    """Bars for the size of each class, before and after resampling.

    Parameters
    ----------
    y : labels, or a dict of counts by label
        Of more than 30 classes, the 15 largest and the 15 smallest are shown.
    y_resampled : labels, or a dict of counts by label, default=None
        A second bar for each class.
    {ax}

    Examples
    --------
    >>> from fastimb import plot
    >>> ax = plot.class_counts({"ok": 90, "fraud": 10}, {"ok": 90, "fraud": 90})
    >>> [int(bar.get_width()) for bar in ax.patches]
    [90, 10, 90, 90]
    """
    series = {"before": (before := _counts(y))}
    if y_resampled is not None:
        series["after"] = _counts(y_resampled)
    labels = sorted({**before, **series.get("after", {})}, key=lambda label: -before.get(label, 0))
    ax = axes_or_new(ax)
    title = "class"
    if len(labels) > _MOST_CLASSES:
        title = f"class ({_MOST_CLASSES} of {len(labels):,})"
        labels = labels[: _MOST_CLASSES // 2] + labels[-_MOST_CLASSES // 2 :]
    places = np.arange(len(labels))
    height = 0.8 / len(series)
    for shift, (name, counts) in enumerate(series.items()):
        sizes = [counts.get(label, 0) for label in labels]
        offset = (shift - (len(series) - 1) / 2) * height
        bars = ax.barh(places + offset, sizes, height, label=name)
        size = "small" if len(labels) * len(series) <= _MOST_CLASSES else "xx-small"
        ax.bar_label(bars, [f"{n:,}" for n in sizes], padding=2, fontsize=size)
    ax.set_yticks(places, map(plain, labels))
    ax.set(xlabel="rows", ylabel=title, ylim=(len(labels) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.locator_params("x", nbins=5, integer=True)
    ax.margins(x=0.15)
    if len(series) > 1:
        ax.legend(
            fontsize="small", ncols=2, loc="lower right", bbox_to_anchor=(1, 1), frameon=False
        )
    return ax


def _counts(y: Any) -> Mapping[Any, int]:
    return y if isinstance(y, Mapping) else sizes_by_label(classes_of(y))
