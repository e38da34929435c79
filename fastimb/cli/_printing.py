"""Tables and notices, as the commands print them."""

import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from .._secrets import redacted
from .._text import aligned, printable


def as_flag(keyword: str, value: Any) -> str:
    """How the command spells what a message advises: see `notices.setting`."""
    flag = f"--{keyword.replace('_', '-')}"
    if value is False:
        return f"--no-{flag[2:]}"
    if value is True or value is ...:
        return flag
    if isinstance(value, str):
        return f"{flag} {shlex.quote(value) if value.isprintable() else repr(value)}"
    if value and isinstance(value[0], list):
        return " ".join(as_flag(keyword, group) for group in value)
    return " ".join([flag, *map(_word, value)])


def _word(name: str) -> str:
    """Python's single quotes serve a shell too, unless they hold an escape."""
    return repr(name) if repr(name) == f"'{name}'" or not name.isprintable() else shlex.quote(name)


def print_counts(report: dict[str, Any], heading: str) -> None:
    """Print the size of each class before and after, and what was found about the columns."""
    before = report["input"]
    after = report["output"]
    rows = [(report["target"], "before", heading)]
    rows += [(key, f"{n:,}", f"{after['counts'][key]:,}") for key, n in before["counts"].items()]
    print(aligned([*rows, ("(all)", f"{before['rows']:,}", f"{after['rows']:,}")], "<>>"))
    if report["found"]:
        print()
    for text in report["found"]:
        print("Found: ", printable(text))


def say(kind: str, message: object) -> None:
    print(f"fastimb: {kind}: {redacted(str(message))}", file=sys.stderr)


@contextmanager
def notices_on_stderr() -> Iterator[None]:
    """A warning is one plain line, said once, without a file name and a line of source."""
    say_once = cache(partial(say, "notice"))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say_once(str(message))
        yield
