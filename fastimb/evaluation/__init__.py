"""Whether resampling helps on your data, and undoing what it does to probabilities."""

from ._compare import compare
from ._comparison import Comparison, Difference
from ._prior import PriorCorrectedClassifier, correct_prior

__all__ = ["Comparison", "Difference", "PriorCorrectedClassifier", "compare", "correct_prior"]
