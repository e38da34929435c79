"""Warning the user at their own line of code, and naming a parameter as they would type it."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import Any

from ..exceptions import ResamplingWarning

_PACKAGE = str(Path(__file__).parents[1] / "_")[:-1]
_COLLECTORS: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())

Spelling = Callable[[str, Any], str] | None  # of a parameter and its value; None is Python's
SPELLING: ContextVar[Spelling] = ContextVar("spelling", default=None)


def setting(holder: str = "", /, **values: Any) -> str:
    """Parameters that a message advises, such as `setting(carry=[name])`. `...` is any value.

    In Python they are keywords, of the class `holder` if one is named. The command shows its flags.
    """
    if spell := SPELLING.get():
        return " ".join(map(spell, values, values.values()))
    text = ", ".join(f"{key}={'...' if v is ... else repr(v)}" for key, v in values.items())
    return f"{holder}({text})" if holder else text


def with_spelling(spelling: Spelling, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function whose messages name parameters in this way, as in another process."""
    token = SPELLING.set(spelling)
    try:
        return function(*arguments)
    finally:
        SPELLING.reset(token)


@contextmanager
def collected() -> Iterator[list[str]]:
    """Collect the warnings that this thread gives within the block. They are still shown."""
    messages: list[str] = []
    token = _COLLECTORS.set((*_COLLECTORS.get(), messages))
    try:
        yield messages
    finally:
        _COLLECTORS.reset(token)


def warn(message: str) -> None:
    """Give a `ResamplingWarning`, which a table's summary and a job's report also record.

    Parameters
    ----------
    message : str
        How the output differs from what was asked for, and what to do about it.

    Examples
    --------
    >>> from fastimb.plans import warn
    >>> warn("Class 1 has no row in danger, so it gains none.")
    """
    for messages in _COLLECTORS.get():
        messages.append(message)
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        level += 1
    warnings.warn(message, ResamplingWarning, stacklevel=level)
