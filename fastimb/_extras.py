"""Importing what only an extra installs."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str, user: str) -> ModuleType:
    """Import a module for `user`, or say which command installs it."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise  # installed but broken: installing the extra would not help
        raise ModuleNotFoundError(
            f"{user} needs {package}, which is not installed. In a checkout of fastimb, run: "
            f'pip install ".[{extra}]"',
            name=package,
        ) from None
