"""scikit-learn's `Pipeline`, with steps that resample while it is fitted and at no other time.

Only the fitting loop is new, since scikit-learn's hands every step the same y. Every other method
is that of a scikit-learn pipeline in which each sampler is "passthrough".
"""

from ._pipeline import Pipeline, make_pipeline

__all__ = ["Pipeline", "make_pipeline"]
