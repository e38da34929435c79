"""Run a Python script, and let fastimb do the work of imbalanced-learn's samplers."""

import sys
from argparse import PARSER, ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs=PARSER, metavar="SCRIPT", help="the script, and its arguments"
    )


def run(arguments: Namespace) -> None:
    """Prepare the process. `main` then runs the script."""
    from .._imblearn import patch_imblearn

    patch_imblearn()
    sys.argv = arguments.words
    sys.path[0] = str(Path(sys.argv[0]).resolve(strict=True).parent)
