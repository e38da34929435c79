"""Axes to draw on, and users' text on them as plain text."""

import warnings
from collections.abc import Callable
from io import BytesIO
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_PAGE_WIDTH = 4.8  # inches, at which text can still be read on a phone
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
    """Short and printable, with no dollar signs left to start a formula."""
    text = str(value) if str(value).isprintable() else repr(value)
    text = text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
    text = f" {text}" if text.startswith("_") else text  # or a legend would leave it out
    return text.replace("$", r"\$")


def as_svg(draw: Callable[[Axes], object], height: float) -> bytes:
    """Text stays text, so the reader's fonts supply the letters that matplotlib's lack."""
    figure, out = Figure((_PAGE_WIDTH, height), layout="constrained"), BytesIO()
    draw(figure.add_subplot())
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(out, format="svg", metadata=dict.fromkeys(["Creator", "Date"]))
    return out.getvalue()
