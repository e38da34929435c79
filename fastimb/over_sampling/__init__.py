"""Samplers that add rows. The input comes first, then each class's new rows."""

from ._adasyn import ADASYN
from ._borderline import BorderlineSMOTE
from ._kmeans import KMeansSMOTE
from ._random import RandomOverSampler
from ._smote import SMOTE
from ._smoten import SMOTEN
from ._smotenc import SMOTENC
from ._svm import SVMSMOTE

__all__ = [
    "ADASYN",
    "SMOTE",
    "SMOTEN",
    "SMOTENC",
    "SVMSMOTE",
    "BorderlineSMOTE",
    "KMeansSMOTE",
    "RandomOverSampler",
]
