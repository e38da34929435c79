"""Samplers that remove rows, or replace them with fewer.

Classes come out in ascending order of label, unless a sampler says that rows keep their order.
"""

from . import _edited
from ._centroids import ClusterCentroids
from ._cleaning_rule import NeighbourhoodCleaningRule
from ._condensed import CondensedNearestNeighbour, OneSidedSelection
from ._edited import EditedNearestNeighbours
from ._hardness import InstanceHardnessThreshold
from ._nearmiss import NearMiss
from ._negative import NegativeSampler
from ._random import RandomUnderSampler
from ._repeated import AllKNN, RepeatedEditedNearestNeighbours
from ._tomek import TomekLinks

__all__ = [
    "AllKNN",
    "ClusterCentroids",
    "CondensedNearestNeighbour",
    "EditedNearestNeighbours",
    "InstanceHardnessThreshold",
    "NearMiss",
    "NegativeSampler",
    "NeighbourhoodCleaningRule",
    "OneSidedSelection",
    "RandomUnderSampler",
    "RepeatedEditedNearestNeighbours",
    "TomekLinks",
]

# Where the pickles of 0.1 and 0.2 look for them.
vars(_edited).update(AllKNN=AllKNN, RepeatedEditedNearestNeighbours=RepeatedEditedNearestNeighbours)
