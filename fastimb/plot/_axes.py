"""Axes to draw on, and users' text on them as plain text."""

from typing import Any

from matplotlib.axes import Axes

from .._text import printable

_LONGEST_TEXT = 40

PLOTTING = """
comparison : Comparison
    What `fastimb.compare` returned.
methods : list of str, default=None
    The methods to draw. None is all.
ax : Axes, default=None
    Where to draw. None makes a figure.
"""


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # it picks a window system, which a given `ax` may not want

    return pyplot.subplots(figsize=(6.4, 4.8), layout="constrained")[1]


def plain(value: Any) -> str:
    """The value as short, printable text, with no dollar sign left to start a formula."""
    text = printable(value)
    text = text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
    text = f" {text}" if text.startswith("_") else text  # or a legend would leave it out
    return text.replace("$", r"\$")
