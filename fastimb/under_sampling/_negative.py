from dataclasses import field, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import RandomState
from scipy.optimize import brentq
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._engine.draws import MOST_HELD, Seed, reseed
from .._engine.parameters import NONE, SHARE, Rule, having
from .._engine.tags import ResamplingTags
from .._engine.targets import Targets
from .._engine.threads import spans
from ..plans import Dataset, Kept, Needs, Plan, PlannedSampler, Workload, with_parameters
from .base import BaseCleaningSampler

_STEP = 1 << 17
# Of the mean score, added to each. It bounds the weights, and so the harm of a poor pilot.
_SMOOTHING = 0.25
_MOST_RARE, _COMMON_PER_RARE = 15_000, 3  # rows that a pilot is fitted on
_SCORED_CELLS = 1 << 21  # at a time
_PILOT_BYTES = 64e6  # an allowance for a model of that many rows


def chances_for(scores: np.ndarray, is_common: np.ndarray, rate: float) -> np.ndarray:
    """Each row's chance of being kept. It grows with the score, and averages `rate` if common."""
    common = scores[is_common]
    if rate == 1 or not (mean := common.mean(dtype=float)):
        return np.broadcast_to(rate, len(scores))

    def chances(some: np.ndarray, factor: float) -> np.ndarray:
        return np.minimum(factor * (some.astype(float) / mean + _SMOOTHING), 1)

    def excess(factor: float) -> float:
        kept = sum(chances(common[span], factor).sum() for span in spans(len(common), _STEP))
        return kept / len(common) - rate

    factor = brentq(excess, 0, 2 * rate / _SMOOTHING, xtol=1e-6 * rate)
    for span in spans(len(scores), _STEP):
        scores[span] = chances(scores[span], factor)
    return scores


def pilot_scores(
    data: Dataset, is_common: np.ndarray, pilot: Any, generator: RandomState
) -> tuple[np.ndarray, list[Any]]:
    """Each row's probability of being rare, from a pilot that was fitted on the other half."""
    sides = [data.classes.rows_where(side.__getitem__) for side in (is_common, ~is_common)]
    if min(map(len, sides)) < 2:
        raise ValueError(
            "A pilot needs at least 2 rare rows and 2 common ones, since each half is scored by a "
            "model of the other. Leave pilot out."
        )
    for ids in sides:
        generator.shuffle(ids)
    scores = np.empty(len(data), np.float32)
    models = []
    for half in (0, 1):
        common, rare = (ids[half::2] for ids in sides)
        n_rare = min(len(rare), _MOST_RARE)
        n_common = min(len(common), _COMMON_PER_RARE * n_rare)
        sample = np.sort(np.concatenate([common[:n_common], rare[:n_rare]]))
        odds = (len(rare) / n_rare) / (len(common) / n_common)  # Bayes' rule undoes the sampling
        model = reseed(clone(pilot), generator)
        rows = data.for_estimator(sample)
        model.fit(rows, (~is_common[sample]).astype(int))
        width = rows.shape[1] if isinstance(rows, np.ndarray) and rows.ndim == 2 else 1
        others = np.sort(np.concatenate([ids[1 - half :: 2] for ids in sides]))
        for span in spans(len(others), min(_STEP, -(-_SCORED_CELLS // width))):
            made = model.predict_proba(data.for_estimator(others[span]))[:, 1]
            scores[others[span]] = odds * made / (odds * made + 1 - made)
        models.append(model)
    return scores, models


def column_scores(data: Dataset, column: Any) -> np.ndarray:
    scores = np.empty(len(data), np.float32)
    start = 0
    for values in data.rows.floats_in_blocks(column):
        if (wrong := ~((values >= 0) & (values <= np.finfo(np.float32).max))).any():
            raise ValueError(
                f"The pilot's column {column!r} holds {values[wrong][0]} in row "
                f"{start + wrong.argmax()}. Give each row a probability, or another score that is "
                "finite and not negative."
            )
        scores[start : start + len(values)] = values
        start += len(values)
    return scores


@with_parameters
class NegativeSampler(PlannedSampler, BaseCleaningSampler):
    """Keep the rare rows and a share of the majority, with the weights that make up for the rest.

    Each majority row is kept or dropped by a draw of its own, so their number varies a little.
    Rows may be of any type, and keep their order and a pandas index.

    A model must be given `sample_weight_` or `offset_`, and never both. fastimb's `Pipeline` gives
    it the weights. `fastimb.resample`, files and clusters add the column `sample_weight`.

    Parameters
    ----------
    rate : float, default=0.05
        The share of the majority to keep, on average.
    pilot : classifier, str or int, default=None
        None draws evenly. Otherwise, a majority row's chance rises with its probability of being
        rare, and is never under a fifth of `rate`. A classifier needs `predict_proba`, and should
        be quick: each half of the rows is scored by a copy that was fitted on a sample of the
        other half. A name or a position is that of a column that holds such scores, which must
        come from a model that never saw these rows.
    sampling_strategy : str, list or callable, default="majority"
        The classes to thin: "majority", "not minority", a list of labels, or a callable that makes
        such a list from y. All others count as rare.
    {random_state, n_jobs}

    Attributes
    ----------
    {sample_indices_}
    sample_weight_ : ndarray
        For each output row, 1 over the chance that it had of being kept.
    offset_ : ndarray
        For each output row, minus the log of the chance that a majority row like it had. Add it
        to the log-odds of the rare class while training, and predict without it.
    pilots_ : list of classifiers
        The two fitted copies of a `pilot` that is a classifier; otherwise empty.

    References
    ----------
    Fithian and Hastie (2014). Local case-control sampling: efficient subsampling in imbalanced
    data sets.

    Wang, Zhang and Wang (2021). Nonuniform negative sampling and log odds correction with rare
    events data.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fastimb import NegativeSampler
    >>> from fastimb.pipeline import make_pipeline
    >>> X, y = make_classification(20_000, weights=[0.98], flip_y=0, random_state=0)
    >>> sampler = NegativeSampler(0.1, LogisticRegression(), random_state=0)
    >>> model = make_pipeline(sampler, LogisticRegression()).fit(X, y)
    >>> print(f"{model.predict_proba(X)[:, 1].mean():.2f}", len(sampler.sample_weight_) < 2500)
    0.02 True
    """

    sampling_strategy: Any = "majority"
    rate: float = field(default=0.05, kw_only=False)
    pilot: Any = field(default=None, kw_only=False)
    random_state: Seed = None
    n_jobs: int | None = None

    streams = True
    weighs = True
    _rules = {
        "rate": SHARE,
        "pilot": NONE
        | having("get_params", "fit", "predict_proba")
        | Rule("a column", lambda c: isinstance(c, str | Integral) and not isinstance(c, bool)),
    }

    def make_plan(self, data: Dataset, targets: Targets) -> Plan:
        if not 0 < len(targets) < len(data.classes.present()):
            raise ValueError("sampling_strategy must name some classes to thin, and leave some.")
        generator = check_random_state(self.random_state)
        self.pilots_ = list[Any]()
        is_common = np.isin(np.arange(len(data.classes.labels)), list(targets))[data.classes.codes]
        if self.pilot is None:
            chances = np.broadcast_to(float(self.rate), len(data))
        else:
            if isinstance(self.pilot, str | Integral):
                scores = column_scores(data, self.pilot)
            else:
                scores, self.pilots_ = pilot_scores(data, is_common, self.pilot, generator)
            chances = chances_for(scores, is_common, self.rate)
        # Keep each common row with its chance, and weigh it by the inverse. Keep all the others.
        draws = data.uniforms(generator, len(data))
        ids = data.classes.rows_where(lambda span: ~is_common[span] | (draws[span] < chances[span]))
        kept_chances = chances[ids].astype(float)
        self.offset_ = -np.log(kept_chances)
        return Plan([Kept(ids, weights=np.where(is_common[ids], 1 / kept_chances, 1))])

    def held_bytes(self, work: Workload) -> float:
        held = 3 * work.n_rows + 48 * work.after.sum()
        held += 8 * min(work.n_rows, MOST_HELD) + 48 * min(work.n_rows, _STEP)
        if hasattr(self.pilot, "fit"):
            width = work.n_numbers + 32 * work.n_categories
            fitted_on = (1 + _COMMON_PER_RARE) * _MOST_RARE
            cells = min(width * work.n_rows, width * fitted_on + _SCORED_CELLS)
            held += _PILOT_BYTES + 32 * cells + 8 * work.n_rows
        return held + 8 * work.n_rows * (self.pilot is not None)

    def needs(self, work: Workload) -> Needs:
        counts = work.before.copy()
        thinned = list(work.targets)
        counts[thinned] = np.ceil(self.rate * counts[thinned])
        return Needs(self.held_bytes(replace(work, after=counts)), counts)

    def __sklearn_tags__(self) -> ResamplingTags:
        tags = super().__sklearn_tags__().for_any_rows()
        tags.sampler_tags.keeps_index = tags.sampler_tags.fits_on_samples = True
        return tags
