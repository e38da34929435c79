"""Samplers that remove rows, or replace them with fewer."""

from ._random import RandomUnderSampler

__all__ = ["RandomUnderSampler"]
