"""Resampling where a row has any number of labels, given as a matrix of 0 and 1."""

from ._indicators import imbalance_ratios, mean_imbalance_ratio, scumble
from ._mlsmote import MLSMOTE
from ._random import MultiLabelOverSampler

__all__ = [
    "MLSMOTE",
    "MultiLabelOverSampler",
    "imbalance_ratios",
    "mean_imbalance_ratio",
    "scumble",
]
