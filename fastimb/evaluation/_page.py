"""A comparison as one HTML page that loads nothing and runs nothing."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from html import escape
from io import BytesIO
from typing import Any

import numpy as np

from .. import plot  # first, since it says how to install matplotlib

# isort: split
from matplotlib import rc_context
from matplotlib.figure import Figure

_PICTURE_WIDTH = 4.8  # inches, at which text can still be read on a phone
_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 64em; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.6em; line-height: 1.2; overflow-wrap: anywhere }
h2, summary { font-size: 1.15em; font-weight: 600; margin: 1.6em 0 .4em }
summary { cursor: pointer }
.verdict { font-size: 1.15em; background: #eef4fa; border-left: 4px solid #1f77b4;
           padding: .7em 1em; overflow-wrap: anywhere }
.note { color: #555 }
.wide { overflow-x: auto }
table { border-spacing: 0; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .3em .8em .3em 0; text-align: left; white-space: nowrap;
         border-top: 1px solid #ddd }
tr > :first-child { position: sticky; left: 0; background: #fff }
.change > * { border: 0; padding-top: 0; color: #666 }
img { width: 31em; max-width: 100% }
@media (max-width: 40em) { body { margin-top: 1em } table { font-size: .85em } }
</style>"""


def render_page(result: Any, title: str) -> str:
    tall = 4 + 0.1 * len(result.scores)  # with the legend
    curves = [_picture("Precision against recall", plot.precision_recall, result, tall)]
    probable = [name for name, each in result.scores.items() if not np.isnan(each["brier"]).all()]
    if probable:
        draw = partial(plot.calibration, methods=probable)
        curves.append(_picture("Calibration", draw, result, tall))
    ranking, decisions = map(_table, result._tables())
    height = 1.3 + 0.3 * len(result.scores)
    return "\n".join(
        [
            _HEAD,
            f"<title>{escape(title)}</title>\n<h1>{escape(title)}</h1>",
            f'<p class="verdict">{escape(result.verdict())}</p>',
            f'<p class="note">{escape(result._heading())}</p>',
            _picture("Differences from doing nothing", plot.differences, result, height),
            f"<h2>How well each method ranks the rows</h2>\n{ranking}",
            *(f'<p class="note">{escape(note)}</p>' for note in result._notes()),
            *curves,
            f"<details><summary>Decisions at each method's threshold</summary>\n{decisions}",
            "</details>\n<details><summary>Class sizes</summary>",
            _picture("Class sizes", plot.class_counts, result.class_counts),
            "</details>\n</html>\n",
        ]
    )


def _table(rows: list[list[str]]) -> str:
    lines = ["<tr>" + "".join(f"<th>{escape(cell)}</th>" for cell in rows[0]) + "</tr>"]
    for name, *cells in rows[1:]:
        start = f"<tr><th>{escape(name)}</th>" if name else '<tr class="change"><td></td>'
        lines.append(start + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>")
    return "\n".join(['<div class="wide"><table>', *lines, "</table></div>"])


def _picture(description: str, draw: Callable[..., Any], subject: Any, height: float = 3.9) -> str:
    """An SVG whose text stays text, so the reader's fonts supply letters that matplotlib lacks."""
    figure = Figure((_PICTURE_WIDTH, height), layout="constrained")
    draw(subject, ax=figure.add_subplot())
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg := BytesIO(), format="svg", metadata={"Creator": None, "Date": None})
    encoded = b64encode(svg.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{encoded}">'
