"""Results and data sets that 0.1.0 pickled name this module."""

from .._engine.plan import Copies as _Copies
from ._smote import Interpolated

__all__ = ["Interpolated", "_Copies"]
