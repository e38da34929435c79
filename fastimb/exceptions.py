"""The warning and the error that fastimb adds to Python's own."""

__all__ = ["ParameterError", "ResamplingWarning"]


class ResamplingWarning(UserWarning):
    """The table returned is valid, but is not quite the one that was asked for."""


class ParameterError(ValueError, TypeError):
    """A parameter has a wrong type or value. Either built-in error catches it."""
