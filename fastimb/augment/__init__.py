"""Balancing images and text by adding altered copies of the rare classes' rows.

`fastimb.torch.AugmentedDataset` does the same lazily, for a PyTorch data set.
"""

from ._images import ImageAugmenter
from ._sampler import AugmentingOverSampler
from ._text import TextAugmenter

__all__ = ["AugmentingOverSampler", "ImageAugmenter", "TextAugmenter"]
