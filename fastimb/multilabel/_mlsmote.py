from typing import Any

import numpy as np
from numpy.random import RandomState
from scipy import sparse
from sklearn.utils import check_random_state

from .._containers.recipes import Given
from .._engine.draws import Seed
from .._engine.notices import warn
from .._engine.parameters import instance, one_of
from .._engine.rows import place_among
from .._engine.targets import Targets
from .._planning.pool import partners
from .._planning.votes import winning_voters
from ..plans import (
    Dataset,
    Everything,
    Plan,
    Recipe,
    Search,
    SearchingSampler,
    with_parameters,
)
from ._indicators import Indicators, MultiLabelSampler


def mlsmote(data: Dataset, labels: list[int], search: Search, generator: RandomState) -> Plan:
    """Make a row from each row of these labels. Neighbours vote on its categories and labels."""
    y = data.classes.target
    parts = []
    categories = {j: data.rows.category_codes(j) for j in data.rows.declared_categories() or ()}
    holders = y.rows_of(labels)
    _check_sizes(holders, y, search)
    for seeds in holders.values():
        # Only rows of the input are searched, so the order of the labels cannot matter.
        k = min(search.k, len(seeds) - 1)
        neighbors = partners(search.among(seeds), k, seeds) if k else seeds[:, None]
        picks = generator.randint(neighbors.shape[1], size=len(seeds))
        chosen = neighbors[np.arange(len(seeds)), picks]
        steps = generator.rand(len(seeds))
        donors = {j: winning_voters(codes[neighbors], neighbors) for j, codes in categories.items()}
        voted = _majority_labels(y.matrix, np.column_stack([seeds, neighbors]))
        parts.append(Given(Recipe(seeds, chosen, steps, donors=donors), 0, voted))
    return Plan([Everything(len(data)), *parts])


def _majority_labels(matrix: sparse.csr_array, voters: np.ndarray) -> sparse.csr_array:
    held = matrix[voters.ravel()]
    count, width = voters.shape
    ballots = (held.data.astype(np.int32), held.indices, held.indptr[::width].copy())
    votes = sparse.csr_array(ballots, (count, held.shape[1]))
    votes.sum_duplicates()
    votes.data = votes.data > width // 2
    votes.eliminate_zeros()
    return votes


def _check_sizes(holders: dict[int, np.ndarray], y: Indicators, search: Search) -> None:
    """A long tail may hold thousands of scarce labels, so one notice speaks for all."""
    scarce = [label for label, seeds in holders.items() if len(seeds) <= search.k]
    if scarce:
        name = y.names[scarce[0]]
        if not search.shrinks:
            search.k_among(f"Label {name!r}", len(holders[scarce[0]]))
        warn(
            f"{len(scarce):,} of the {len(holders):,} labels to grow, such as "
            f"{name!r}, have too few rows for k_neighbors={search.k}. They use "
            "the neighbours that they have, and a label with a single row repeats it."
        )
    if groups := search.data.groups:
        for label, seeds in holders.items():
            rows = f"rows of label {y.names[label]!r}"
            groups.require(seeds, search.k, rows, search.parameter, search.shrinks)


@with_parameters
class MLSMOTE(MultiLabelSampler, SearchingSampler):
    """For each row of each rare label, add one between it and a neighbour that has the label too.

    The new row has the labels that more than half of the row and its neighbours have. As in SMOTE,
    one step serves all columns. y is an array, sparse matrix or table of 0 and 1, with a column for
    each label. In a `TableSampler`, X may hold categories, which take the neighbours' commonest.

    Parameters
    ----------
    sampling_strategy : "auto" or list, default="auto"
        The columns of y to grow, by name or position. "auto" is those whose ratio, in
        `imbalance_ratios`, is above the mean.
    {random_state}
    k_neighbors : int or estimator, default=5
        The number of neighbours that vote on a new row's labels, and among which its second parent
        is drawn. An estimator's `n_neighbors` counts the row itself too.
    on_small_class : {"error", "shrink"}, default="shrink"
        For a label with too few rows, "shrink" takes fewer neighbours and warns.
    {algorithm, n_jobs, verbose, device, metric}

    Attributes
    ----------
    sampling_strategy_ : dict
        Rows to add, by column of y.
    {recall_}

    References
    ----------
    Charte, Rivera, del Jesus and Herrera (2015). MLSMOTE: approaching imbalanced multilabel
    learning through synthetic instance generation.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> from fastimb.multilabel import MLSMOTE
    >>> X, y = make_multilabel_classification(500, n_classes=4, random_state=1)
    >>> X_new, y_new = MLSMOTE(random_state=0).fit_resample(X, y)
    >>> y.sum(axis=0), y_new.sum(axis=0)
    (array([292, 340,  52, 255]), array([344, 392, 104, 307]))
    """

    random_state: Seed = None
    k_neighbors: Any = 5
    on_small_class: str = "shrink"

    _rules = {"sampling_strategy": one_of("auto") | instance(list)}

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        labels = self._to_grow(data.classes.target)
        search = self.make_search(data, "k_neighbors")
        return mlsmote(data, labels, search, check_random_state(self.random_state))

    def _targets(self, data: Dataset) -> Targets:
        y = data.classes.target
        self.sampling_strategy_ = {y.names[j]: int(y.counts[j]) for j in self._to_grow(y)}
        return {}

    def _to_grow(self, y: Indicators) -> list[int]:
        """The positions of the labels to grow. Each gains as many rows as it has."""
        labels = y.rare
        if self.sampling_strategy != "auto":
            labels = sorted({place_among(y.names, name) for name in self.sampling_strategy})
        for label in labels:
            if not y.counts[label]:
                raise ValueError(f"sampling_strategy names {y.names[label]!r}, which no row has.")
        return labels
