"""Printing a result, and writing it between its markers in a page of `results`."""

import argparse
import re
from pathlib import Path

from benchmarks import measure

RESULTS = Path(__file__).with_name("results")


def parser(description):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--write", action="store_true", help="update the published tables")
    return made


def table(header, rows):
    rule = [":--", *["--:"] * (len(header) - 1)]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, rule, *rows))


def figure(value):
    """Three significant digits, never with an exponent."""
    return (
        f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}" if value >= 0.001 else f"{value:.5f}"
    )


def megabytes(count):
    return "" if count is None else f"{count / 1e6:,.0f}"


def publish(section, text, write, page=None):
    """By default, the page is the one in `results` that has the section's markers."""
    print(text, end="\n\n", flush=True)
    if write:
        page, (start, end) = page or _page_with(section), (f"<!-- {section} -->", "<!-- end -->")
        pattern, block = f"{start}.*?{end}", f"{start}\n\n{_without_targets(text)}\n\n{end}"
        old = page.read_text("utf-8")
        updated, count = re.subn(pattern, lambda _: block, old, count=1, flags=re.S)
        assert count, f"{page} has no {start}"
        page.write_text(updated, "utf-8")


def publish_times(section, text, write):
    publish(section, f"{text}\n\n*{measure.machine()}*", write)


def _page_with(section):
    for page in sorted(RESULTS.glob("*.md")):
        if f"<!-- {section} -->" in page.read_text("utf-8"):
            return page
    raise LookupError(f"Add <!-- {section} --><!-- end --> to a page in {RESULTS}.")


def _without_targets(text):
    """A column of targets is for whoever runs a benchmark. Readers get only what was measured."""
    lines, column = [], None
    for line in text.split("\n"):
        cells = line.split("|")
        if " Target " in cells or not line.startswith("|"):
            column = cells.index(" Target ") if " Target " in cells else None
        lines.append("|".join(cell for place, cell in enumerate(cells) if place != column))
    return "\n".join(lines)


def axes(width, height):
    from matplotlib.figure import Figure

    made = Figure((width, height), dpi=100, layout="constrained").subplots()
    made.spines[["top", "right"]].set_visible(False)
    return made


def save(chart, name):
    chart.figure.savefig(RESULTS / "images" / f"{name}.png")
