"""Cross-validation for imbalanced data."""

from ._hardness import InstanceHardnessCV

__all__ = ["InstanceHardnessCV"]
