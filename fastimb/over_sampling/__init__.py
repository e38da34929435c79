"""Samplers that add rows. The input comes first, then each class's new rows."""

from ._adasyn import ADASYN
from ._random import RandomOverSampler
from ._smote import SMOTE

__all__ = ["ADASYN", "SMOTE", "RandomOverSampler"]
