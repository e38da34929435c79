"""Users' values as text that is safe to print, and tables of it."""

from collections.abc import Sequence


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
