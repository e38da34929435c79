"""What a method is written with. The manual's "Writing a sampler" shows it in use.

A method reads a `Dataset`, asks a `Search` for neighbours, and returns a `Plan`. Of each class
here, only the members that its docstring lists are public.
"""

from typing import Any

from ._containers.labels import as_labels
from ._engine.classes import Classes
from ._engine.draws import restarts
from ._engine.notices import warn
from ._engine.plan import Everything, Kept, Part, Plan, Recipe
from ._engine.targets import apportion
from ._engine.threads import Workers
from ._planning.dataset import Dataset, open_dataset
from ._planning.growth import Growth, Interpolated
from ._planning.needs import Needs, Workload
from ._planning.pool import Pool
from ._planning.search import ClassNeighbors, Search
from ._sampler import PlannedSampler, SearchingSampler, with_parameters

__all__ = [
    "ClassNeighbors",
    "Classes",
    "Dataset",
    "Everything",
    "Growth",
    "Interpolated",
    "Kept",
    "Needs",
    "Part",
    "Plan",
    "PlannedSampler",
    "Pool",
    "Recipe",
    "Search",
    "SearchingSampler",
    "Workload",
    "apportion",
    "dataset",
    "restarts",
    "warn",
    "with_parameters",
]


def dataset(X: Any, y: Any) -> Dataset:
    """X and y as `make_plan` is given them, for trying a method a step at a time.

    Parameters
    ----------
    X : array, sparse matrix or data frame
        The rows.
    y : array or series
        Their class labels.

    Examples
    --------
    >>> from fastimb.plans import dataset
    >>> dataset([[0], [1], [2]], ["a", "b", "a"]).classes.counts
    array([2, 1])
    """
    return open_dataset(X, as_labels(y), Workers())
