"""Tables and notices, as the commands print them."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from .._secrets import redacted
from ._flags import with_flags


def print_table(rows: Sequence[Sequence[str]], sides: str) -> None:
    """`sides` has a < or a > for each column. Control characters in a cell are shown, not sent."""
    shown = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for row in shown:
        cells = zip(row, sides, widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())


def print_counts(report: dict[str, Any], heading: str) -> None:
    """And what was found about the columns."""
    before, after = report["input"], report["output"]
    rows = [(report["target"], "before", heading)]
    rows += [(key, f"{n:,}", f"{after['counts'][key]:,}") for key, n in before["counts"].items()]
    print_table([*rows, ("(all)", f"{before['rows']:,}", f"{after['rows']:,}")], "<>>")
    if report["found"]:
        print()
        print_table([("Found:", text) for text in report["found"]], "<<")


def say(kind: str, message: object) -> None:
    print(f"fastimb: {kind}: {with_flags(redacted(str(message)))}", file=sys.stderr)


@contextmanager
def notices_on_stderr() -> Iterator[None]:
    """A warning is one plain line, said once, without a file name and a line of source."""
    say_once = cache(partial(say, "notice"))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say_once(str(message))
        yield
