"""The warning and the error that fastimb adds to Python's own."""

from typing import NoReturn

__all__ = ["ParameterError", "ResamplingWarning", "raise_isinstance_error"]


class ResamplingWarning(UserWarning):
    """The table returned is valid, but is not quite the one that was asked for."""


class ParameterError(ValueError, TypeError):
    """A parameter has a wrong type or value. Either built-in error catches it."""


def raise_isinstance_error(variable_name: str, possible_type: object, variable: object) -> NoReturn:
    """Refuse a parameter of the wrong type, in a sampler of your own."""
    raise ParameterError(f"{variable_name} must be one of {possible_type}, not {type(variable)}.")
