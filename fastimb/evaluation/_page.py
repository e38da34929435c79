"""A comparison as one HTML page that loads nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Callable
from html import escape
from typing import Any

import numpy as np

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 64em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1.5em 0; width: 100%;
        font-variant-numeric: tabular-nums }
th, td { padding: .3em .8em; text-align: left; white-space: nowrap; border-top: 1px solid #ddd }
.change > * { border: 0; padding-top: 0; color: #666 }
img { width: 31em; max-width: 100% }
</style>"""


def render_page(
    result: Any, title: str, heading: str, tables: list[list[list[str]]], notes: list[str]
) -> str:
    from .. import plot  # an extra, which printing a comparison must not need

    pictures = [_picture("Precision against recall", plot.precision_recall, result)]
    if not np.isnan(next(iter(result.scores.values()))["brier"]).all():
        pictures.append(_picture("Calibration", plot.calibration, result))
    pictures.append(_picture("Class sizes", plot.class_counts, result.class_counts))
    return "\n".join(
        [
            _HEAD,
            f"<title>{escape(title)}</title>\n<h1>{escape(title)}</h1>\n<p>{escape(heading)}</p>",
            *map(_table, tables),
            *(f"<p>{escape(note)}</p>" for note in notes),
            *pictures,
            "</html>\n",
        ]
    )


def _table(rows: list[list[str]]) -> str:
    lines = ["<tr>" + "".join(f"<th>{escape(cell)}</th>" for cell in rows[0]) + "</tr>"]
    for name, *cells in rows[1:]:
        start = f"<tr><th>{escape(name)}</th>" if name else '<tr class="change"><td></td>'
        lines.append(start + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>")
    return "\n".join(["<table>", *lines, "</table>"])


def _picture(description: str, draw: Callable[..., Any], subject: Any) -> str:
    from ..plot._axes import as_svg

    encoded = b64encode(as_svg(lambda ax: draw(subject, ax=ax))).decode()
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{encoded}">'
