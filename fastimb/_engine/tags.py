"""scikit-learn's estimator tags, with those that say what a sampler takes and returns."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from sklearn.utils import InputTags, Tags, TargetTags


@dataclass
class SamplerInputTags(InputTags):
    """With `allow_nan` rows may hold anything, and with `three_d_array` they may be images."""

    sparse: bool = True
    dataframe: bool = True  # which imbalanced-learn's checks read


@dataclass
class SamplerTags:
    sample_indices: bool = False  # it sets `sample_indices_`
    keeps_index: bool = False  # of a pandas frame
    class_labels: bool = True  # y holds them; or else it runs only in memory
    columns: str = "all"  # of a table: or only its "numbers", or every one as "categories"
    plans: bool = False  # its rows are those of its `make_plan`
    lineage: bool = False  # its `_resample` also gives a plan, which weights can follow
    streams: bool = False  # its method can do without the whole table in memory
    fits_on_samples: bool = False  # and so can an estimator among its parameters


@dataclass
class ResamplingTags(Tags):
    estimator_type: str | None = "sampler"
    target_tags: TargetTags = field(default_factory=partial(TargetTags, required=True))
    input_tags: SamplerInputTags = field(default_factory=SamplerInputTags)
    sampler_tags: SamplerTags = field(default_factory=SamplerTags)

    def for_any_rows(self) -> Self:
        """For a sampler that only chooses among rows, and never looks inside one."""
        self.input_tags.string = self.input_tags.allow_nan = self.input_tags.three_d_array = True
        self.sampler_tags.sample_indices = True
        return self


def tags_of(sampler: Any) -> ResamplingTags:
    """A subclass that returns plain tags keeps its parent's. Another library's has the defaults."""
    kind: Any
    for kind in type(sampler).__mro__:
        with suppress(AttributeError):
            if isinstance(tags := kind.__sklearn_tags__(sampler), ResamplingTags):
                return tags
    return ResamplingTags()
