"""Scores that a large majority class cannot hide behind."""

from . import pairwise
from ._ordinal import macro_averaged_mean_absolute_error
from ._rates import (
    geometric_mean_score,
    make_index_balanced_accuracy,
    sensitivity_score,
    sensitivity_specificity_support,
    specificity_score,
)
from ._report import classification_report_imbalanced

__all__ = [
    "classification_report_imbalanced",
    "geometric_mean_score",
    "macro_averaged_mean_absolute_error",
    "make_index_balanced_accuracy",
    "pairwise",
    "sensitivity_score",
    "sensitivity_specificity_support",
    "specificity_score",
]
