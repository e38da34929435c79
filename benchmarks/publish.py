"""Printing a result, and putting it between its markers in the manual."""

import argparse
import re
from pathlib import Path

from benchmarks import measure

DOCS = Path(__file__).parents[1] / "docs"


def parser(description):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--write", action="store_true", help="update the manual")
    return made


def table(header, rows):
    rule = [":--", *["--:"] * (len(header) - 1)]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, rule, *rows))


def figure(value):
    """Three significant digits, never with an exponent."""
    return (
        f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 0.001 else f"{value:.5f}"
    )


def megabytes(count):
    return "" if count is None else f"{count / 1e6:,.0f}"


def publish(section, text, write, page="performance.md"):
    print(text, end="\n\n", flush=True)
    if write:
        page, (start, end) = DOCS / page, (f"<!-- {section} -->", "<!-- end -->")
        pattern, block = f"{start}.*?{end}", f"{start}\n\n{text}\n\n{end}"
        updated, count = re.subn(pattern, lambda _: block, page.read_text(), count=1, flags=re.S)
        assert count, f"{page} has no {start}"
        page.write_text(updated)


def publish_times(section, text, write):
    """The page names its processor once, so only another one is named here."""
    is_named = measure.processor() in (DOCS / "performance.md").read_text().partition("\n## ")[0]
    publish(section, text if write and is_named else f"{text}\n\n*{measure.processor()}.*", write)


def axes(width, height):
    from matplotlib.figure import Figure

    made = Figure((width, height), dpi=100, layout="constrained").subplots()
    made.spines[["top", "right"]].set_visible(False)
    return made


def save(chart, name):
    chart.figure.savefig(DOCS / "images" / f"{name}.png")
