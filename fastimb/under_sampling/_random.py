from sklearn.utils import check_random_state

from .._engine.draws import Seed, permutation
from .._engine.parameters import FLAG
from .._engine.plan import by_class
from .._engine.tags import ResamplingTags
from .._engine.targets import Targets
from ..plans import Dataset, Needs, Plan, PlannedSampler, Workload, with_parameters
from .base import BaseUnderSampler


@with_parameters
class RandomUnderSampler(PlannedSampler, BaseUnderSampler):
    """Keep random rows, of any type: also images, series and texts. pandas keeps its index.

    Parameters
    ----------
    {sampling_strategy, random_state, replacement, n_jobs}

    Attributes
    ----------
    {sampling_strategy_, sample_indices_}

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastimb import RandomUnderSampler
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_new, y_new = RandomUnderSampler(random_state=0).fit_resample(X, y)
    >>> len(y), len(y_new)
    (569, 424)
    """

    random_state: Seed = None
    replacement: bool = False
    n_jobs: int | None = None

    streams = True
    _rules = {"replacement": FLAG}

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        generator = check_random_state(self.random_state)
        chosen = {}
        for code, count in targets.items():
            members = data.classes.members(code)
            if self.replacement:
                chosen[code] = members[generator.randint(len(members), size=count)]
            else:
                chosen[code] = members[permutation(generator, len(members))[:count]]
        return by_class(data.classes, chosen)

    def held_bytes(self, work: Workload) -> float:
        ids = work.id_bytes * work.n_rows
        return work.paged(ids) + ids + 16 * work.n_kept  # the permutation is read in no order

    def needs(self, work: Workload) -> Needs:
        return Needs(self.held_bytes(work), work.after, is_exact=True)

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = super().__sklearn_tags__().for_any_rows()
        tags.sampler_tags.keeps_index = True
        return tags
