"""Exit codes, and turning a user's mistake or a signal into one without a traceback."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from ..exceptions import ParameterError
from ._printing import say

# The first match decides. Anything else is a fault of fastimb's: a traceback, and code 1.
_CODE_BY_ERROR: list[tuple[type[Exception], int]] = [
    (ParameterError, 2),  # as argparse does
    (ModuleNotFoundError, 2),
    (ValueError, 3),
    (MemoryError, 4),
    (BrokenPipeError, 5),  # of standard output, and not of a cluster
    (ConnectionError, 6),
    (OSError, 5),
]
_SIGNALLED = 128


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds a job just as Ctrl-C does."""


def exit_code(command: Callable[[], object]) -> int:
    try:
        with _unwinding_on_sigterm():
            command()
    except KeyboardInterrupt as stop:
        cause = signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT
        say("stopped", cause.name)
        return _SIGNALLED + cause
    except Exception as error:
        for kind, code in _CODE_BY_ERROR:
            if isinstance(error, kind):
                say("error", str(error) or type(error).__name__)
                return code
        raise
    return 0


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    def terminate(number: int, frame: FrameType | None) -> None:
        raise Terminated("The job was stopped by SIGTERM.")

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
