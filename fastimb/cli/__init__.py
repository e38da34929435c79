"""The `fastimb` command. Each module here is one command: parsing and printing only."""

import argparse
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from .._engine.notices import with_spelling
from .._secrets import redacted
from . import _compare, _demo, _inspect, _resample, _warmup
from ._exits import exit_code
from ._printing import as_flag

__all__ = ["main"]

# A command has a docstring, `add_arguments(parser)` and `run(arguments)`, and imports late.
_COMMANDS = {
    "resample": _resample,
    "inspect": _inspect,
    "compare": _compare,
    "warmup": _warmup,
    "demo": _demo,
}


class _Parser(argparse.ArgumentParser):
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
    return exit_code(lambda: with_spelling(as_flag, _COMMANDS[arguments.command].run, arguments))
