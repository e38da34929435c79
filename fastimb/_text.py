"""Users' values as text that is safe to print, and tables of it."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_MOST_NAMES_LISTED = 12


def printable(value: object) -> str:
    """Control characters are shown, and not sent."""
    return str(value) if str(value).isprintable() else repr(value)


def aligned(rows: Sequence[Sequence[str]], sides: str) -> str:
    """`sides` has a < or a > for each column."""
    columns = []
    for side, cells in zip(sides, zip(*rows, strict=True), strict=True):
        shown = list(map(printable, cells))
        width = max(map(len, shown))
        columns.append([f"{cell:{side}{width}}" for cell in shown])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def in_words(names: Sequence[object]) -> str:
    *others, last = map(str, names)
    if len(others) >= _MOST_NAMES_LISTED:
        others = others[:_MOST_NAMES_LISTED]
        last = f"{len(names) - _MOST_NAMES_LISTED:,} more"
    return f"{', '.join(others)} and {last}" if others else last


def name_advice(name: object, names: Iterable[object]) -> str:
    """What to say when a table with these columns lacks the one named."""
    known = {str(other).casefold(): repr(other)[:60] for other in names}
    if near := get_close_matches(str(name).casefold(), known):
        return f"Did you mean {' or '.join(map(known.__getitem__, near))}?"
    return f"The table has {in_words(list(known.values()) or ['no columns'])}."
