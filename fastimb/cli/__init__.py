"""The `fastimb` command. Each module here is one command: parsing and printing only."""

import io
import runpy
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from .._engine.notices import with_spelling
from .._secrets import redacted
from ..exceptions import ParameterError
from . import _bench, _compare, _demo, _inspect, _resample, _run, _warmup
from ._printing import as_flag, notices_on_stderr, say

__all__ = ["main"]

# A command has a docstring, `add_arguments(parser)` and `run(arguments)`, and imports late.
_COMMANDS = {
    "resample": _resample,
    "inspect": _inspect,
    "compare": _compare,
    "bench": _bench,
    "run": _run,
    "warmup": _warmup,
    "demo": _demo,
}
# The first match decides. Anything else is a fault of fastimb's: a traceback, and code 1.
_CODE_BY_ERROR: dict[type[Exception], int] = {
    ParameterError: 2,  # as argparse does
    ModuleNotFoundError: 2,
    ValueError: 3,
    MemoryError: 4,
    BrokenPipeError: 5,  # of standard output, and not of a cluster
    ConnectionError: 6,
    OSError: 5,
}
_SIGNALLED = 128


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds a job just as Ctrl-C does."""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(redacted(message))  # it quotes the arguments that it cannot place


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code.

    Parameters
    ----------
    argv : list of str, default=None
        The words after `fastimb`. None is those that the process was given.

    Examples
    --------
    >>> from fastimb.cli import main
    >>> main(["inspect", "missing.csv", "--target", "label"]) != 0
    True
    """
    parser = _Parser("fastimb", description="Resample imbalanced data.")
    parser.add_argument("--version", action="version", version=f"fastimb {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in _COMMANDS.items():
        summary = command.__doc__
        command.add_arguments(commands.add_parser(name, help=summary, description=summary))
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label need not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    code = _exit_code(arguments)
    if arguments.command == "run" and not code:  # its errors, warnings and signals are its own
        runpy.run_path(sys.argv[0], run_name="__main__")
    return code


def _exit_code(arguments: Namespace) -> int:
    """A user's mistake or a signal ends the command without a traceback."""
    hears_signals = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, _terminate) if hears_signals else None
    try:
        with notices_on_stderr():
            return with_spelling(as_flag, _COMMANDS[arguments.command].run, arguments) or 0
    except KeyboardInterrupt as stop:
        cause = signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT
        say("stopped", cause.name)
        return _SIGNALLED + cause
    except Exception as error:
        for kind, code in _CODE_BY_ERROR.items():
            if isinstance(error, kind):
                say("error", str(error) or type(error).__name__)
                return code
        raise
    finally:
        if hears_signals:
            signal.signal(signal.SIGTERM, before)


def _terminate(*signalled: object) -> None:
    raise Terminated("The job was stopped by SIGTERM.")
