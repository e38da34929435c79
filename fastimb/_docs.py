"""Docstring entries that are written once and shown wherever they apply."""

import re
from collections.abc import Callable
from inspect import cleandoc
from textwrap import indent
from typing import TypeVar

Documented = TypeVar("Documented")

_ENTRY = re.compile(r"^(\w+).*(?:\n .*)*", re.MULTILINE)
_PLACEHOLDER = re.compile(r"^( *)\{(\w+(?:, \w+)*)\}$", re.MULTILINE)


def documented(*glossaries: str) -> Callable[[Documented], Documented]:
    """Replace each docstring line such as `{seed, n_jobs}` with the entries of those names.

    A glossary is a run of numpydoc entries that starts on a new line. A later one overrides.
    A name that none of them has stays, for another call to replace.
    """
    entries = {
        found[1]: found[0] for text in glossaries for found in _ENTRY.finditer(cleandoc(text))
    }

    def expand(line: re.Match[str]) -> str:
        return indent("\n".join(entries.get(n, f"{{{n}}}") for n in line[2].split(", ")), line[1])

    def fill(thing: Documented) -> Documented:
        if thing.__doc__:  # python -OO drops docstrings
            thing.__doc__ = _PLACEHOLDER.sub(expand, thing.__doc__)
        return thing

    return fill
