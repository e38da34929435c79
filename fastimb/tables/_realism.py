"""Whether new rows could be real, judged on a sample that is the same wherever the rows are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from textwrap import fill
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from .._containers.frames.column import Names
from .._containers.recipes import localized, nearer_parents
from .._engine.classes import Classes
from .._engine.draws import Positions
from .._engine.notices import setting
from .._engine.plan import Plan
from .._engine.points import Points
from .._engine.threads import Workers, spans
from .._kernels.ranking import VACANT, NeighborLists
from .._text import printable
from ..neighbors._auto import AutoIndex
from ..neighbors._index import Request, merged_lists, without_own
from ._blocks import Block, as_block, block_length
from ._encoder import Encoder
from ._rows import EncodedRows, rows_from
from ._rules import BrokenRule, broken_rules, merged
from ._sample import sample_size

_MOST_SEARCHED = 2000  # new rows, and as many real ones
_CELLS_PER_SEARCH = 1 << 22
_NEAR = 0.1  # of the usual distance between a real row and the next
_EASY, _HARD = 0.8, 0.6  # AUC
_MOST_RULES_SHOWN = 5
_TEXT_WIDTH = 96
_FOLDS = 3
_BINS = 255
_FEWEST_PARENTS = 10 * _FOLDS
_MOST_COORDINATES = 32  # of a vector, beside its length
_MOST_TRIED = 32  # features, for one split of a tree
_MOST_SUSPECTS = 10  # columns that are shuffled again after the first fold
_MOST_BLAMED = 5
_LEAST_BLAME = 0.01  # AUC


@dataclass(frozen=True, repr=False)
class Realism:
    """What `Resampled.realism` returns. Print it for a verdict.

    Attributes
    ----------
    n_new : int
        The new rows in the sample. If there are none, the figures are None.
    auc : float or None
        How well boosted trees tell new rows from real ones of their class: 0.5 if not at all, and
        1 if always. None for fewer than 30 real rows.
    blame : dict
        For up to 5 columns, the AUC that is lost when each is shuffled.
    rules : list of BrokenRule
        Where one or two columns fix a third, or one stays below another, in real rows only.
    other_class_share, real_other_class_share : float or None
        Of new rows, and of real ones of their classes, those whose nearest real row is of another.
    near_copy_share : float or None
        Of new rows, those nearer to a real row than a tenth of the usual distance between two.

    References
    ----------
    Lopez-Paz and Oquab (2017). Revisiting classifier two-sample tests.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastimb
    >>> orders = pd.DataFrame({"amount": [n / 4 for n in range(40)], "fraud": [1, 0, 0, 0] * 10})
    >>> found = fastimb.resample(orders, "fraud", fastimb.RandomOverSampler()).realism()
    >>> found.near_copy_share, found.rules
    (1.0, [])
    """

    n_new: int = 0
    auc: float | None = None
    blame: dict[Any, float] = field(default_factory=dict)
    rules: list[BrokenRule] = field(default_factory=list)
    other_class_share: float | None = None
    real_other_class_share: float | None = None
    near_copy_share: float | None = None
    _kept: Sequence[Names] = ()  # the groups that the new rows already take from one parent

    @property
    def together(self) -> list[Names]:
        """What to pass as `together`: the groups already kept, and those that mend every rule."""
        return merged([*self._kept, *(rule.columns for rule in self.rules)])

    def to_dict(self) -> dict[str, Any]:
        """The attributes, `together` and the verdict's lines, as a job's report holds them."""
        rules = [rule._asdict() for rule in self.rules]
        public = {name: value for name, value in vars(self).items() if name != "_kept"}
        return public | {"rules": rules, "together": self.together, "verdict": self._lines()}

    def __repr__(self) -> str:
        lines = self._lines()
        return "\n".join(line if "together=" in line else fill(line, _TEXT_WIDTH) for line in lines)

    def _lines(self) -> list[str]:
        if not self.n_new:
            return ["There are no new rows to judge."]
        lines = [self._telling()]
        if self.rules:
            lines.append("Rules that real rows keep, and the share of new rows that break them:")
            lines += [
                f"{r.share:6.0%}  {printable(r.text)}" for r in self.rules[:_MOST_RULES_SHOWN]
            ]
            if (more := len(self.rules) - _MOST_RULES_SHOWN) > 0:
                lines.append(f"        and {more} more")
            mending = merged(rule.columns for rule in self.rules)
            lines.append(f"To mend them, add {setting(together=mending)}")
        else:
            lines.append("No rule was found that real rows keep and new ones break.")
        return [
            *lines,
            f"The nearest real row is of another class for {self.other_class_share:.0%} of new "
            f"rows, and for {self.real_other_class_share:.0%} of the real rows of their class. "
            f"{self.near_copy_share:.0%} of new rows are near copies.",
        ]

    def _telling(self) -> str:
        if self.auc is None:
            return "There are too few real rows for a model to tell new ones from them."
        how = "can often" if self.auc >= _HARD else "can hardly"
        if self.auc >= _EASY:
            how = "can easily"
        said = f"New rows {how} be told from real ones: AUC {self.auc:.2f}, where 0.5 is chance."
        if self.blame and self.auc >= _HARD:
            said += f" Most to blame: {', '.join(map(printable, self.blame))}."
        return said


def realism_of(rows: EncodedRows, plan: Plan, classes: Classes) -> Realism:
    if not len(grown := Plan(part for part in plan.parts if part.is_new)):
        return Realism()
    rows.require_numbers(Workers(1))
    encoder = rows.encoder()
    generator = np.random.default_rng(0)
    names = list(rows.roles.by_name)
    size = sample_size(len(names) + rows.roles.coordinates)

    picked = np.sort(generator.choice(len(grown), min(len(grown), size), replace=False))
    new, bases, parents = _made(rows, grown.select(picked))
    judged = np.unique(classes.codes[bases]).tolist()
    own = _sample(classes, judged, size, generator)
    others = _sample(classes, sorted({*classes.present()} - {*judged}), size, generator)
    # With the parents among them, real rows cannot seem to keep a rule that a new row's breaks.
    real = as_block(rows.gather(np.r_[own, np.setdiff1d(np.r_[others, parents], own)], names))
    both = _joined([_taken(real, np.arange(len(own))), new])
    codes = classes.codes[np.r_[own, bases]]
    is_new = np.arange(len(codes)) >= len(own)
    auc, blame = _tell_apart(both, is_new, codes, np.r_[own, parents], encoder)

    first = min(len(own), _MOST_SEARCHED)
    asking = np.r_[:first, len(own) + np.sort(generator.permutation(len(bases))[:_MOST_SEARCHED])]
    found = rows.each_block(_nearest, encoder, encoder.points(_taken(both, asking)), rows.n_jobs)
    selves = np.r_[own[:first], np.full(len(asking) - first, -1)]
    distances, nearest = (side[:, 0] for side in without_own(reduce(merged_lists, found), selves))
    is_foreign = classes.codes[nearest] != codes[asking]
    gaps = distances[:first]
    usual = np.median(gaps[gaps > 0]) if gaps.any() else 0.0
    return Realism(
        len(bases),
        auc,
        blame,
        broken_rules(real, new, rows.roles),
        float(is_foreign[first:].mean()),
        float(is_foreign[:first].mean()),
        float((distances[first:] <= _NEAR**2 * usual).mean()),
        encoder.groups,
    )


def _sample(
    classes: Classes, codes: list[int], size: int, generator: np.random.Generator
) -> np.ndarray:
    """Equally many of each class, or all that it has, in random order."""
    samples = [np.empty(0, np.intp)]
    for members in map(classes.members, codes):
        count = min(len(members), -(-size // len(codes)))
        samples.append(members[generator.choice(len(members), count, replace=False)])
    return generator.permutation(np.concatenate(samples))


def _made(rows: EncodedRows, plan: Plan) -> tuple[Block, np.ndarray, np.ndarray]:
    """A small plan's rows, and the base and the nearer parent of each."""
    recipes = [part.recipe(at) for part, at, _ in plan.pieces()]
    read = [localized(recipe) for recipe in recipes]
    ids = np.unique(np.concatenate([some for some, _ in read]))
    parents = as_block(rows.gather(ids, list(rows.roles.by_name)))
    encoder = rows.encoder()
    made = [rows_from(_taken(parents, ids.searchsorted(some)), own, encoder) for some, own in read]
    return _joined(made), plan.base_rows(), np.concatenate(list(map(nearer_parents, recipes)))


def _nearest(
    table: Any, first_row: int, encoder: Encoder, queries: Points, threads: int | None
) -> NeighborLists:
    """The two rows of a block that are nearest to each query."""
    block = as_block(table)
    request = Request(queries, 2)
    lists = request.vacant_lists()
    for span in spans(block_length(block), max(1024, _CELLS_PER_SEARCH // queries.n_columns)):
        index = AutoIndex(encoder.points(_taken(block, span)))
        found = index.search(request, "auto", 1.0, Workers(threads))[0]
        found.rows[found.rows != VACANT] += first_row + span.start
        lists = merged_lists(lists, found)
    return lists


def _taken(block: Block, ids: Positions) -> Block:
    return {name: column.take(ids) for name, column in block.items()}


def _joined(blocks: list[Block]) -> Block:
    return {name: first.joined([b[name] for b in blocks]) for name, first in blocks[0].items()}


def _tell_apart(
    rows: Block, is_new: np.ndarray, codes: np.ndarray, parents: np.ndarray, encoder: Encoder
) -> tuple[float | None, dict[Any, float]]:
    """The AUC, and what is lost of it when a column is shuffled. None for too few rows.

    A new row shares a fold with its nearer parent, which the model would otherwise recognise.
    Each class's real and new rows weigh the same, so that the class gives nothing away.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier  # which is slow to import

    kinds = 2 * codes.astype(np.intp) + is_new
    sizes = np.bincount(kinds, minlength=2 * int(codes.max()) + 2)
    weights = np.minimum(1, sizes[kinds ^ 1] / sizes[kinds])  # ^ 1 swaps real and new
    families = np.unique(parents, return_inverse=True)[1]
    generator = np.random.default_rng(0)
    folds = generator.permutation(families.max() + 1)[families] % _FOLDS
    is_even = np.bincount(2 * folds + is_new, weights, 2 * _FOLDS).all()
    if np.count_nonzero(~is_new) < _FEWEST_PARENTS or not is_even:
        return None, {}
    names = encoder.roles.searched
    parts = [_features(rows, name, encoder) for name in names]
    X = np.apply_along_axis(_binned, 0, np.column_stack([*parts, codes]))
    owners = np.repeat(range(len(parts) + 1), [*(part.shape[1] for part in parts), 1])
    aucs = []
    losses = np.zeros(len(names))
    suspects = np.arange(len(names))
    with threadpool_limits(1, "openmp"):  # so small a fit only waits for its other threads
        for fold in range(_FOLDS):
            test = folds == fold
            train = ~test
            model = HistGradientBoostingClassifier(
                max_iter=60,
                early_stopping=False,
                max_features=min(1.0, _MOST_TRIED / X.shape[1]),
                random_state=0,
            )
            model.fit(X[train], is_new[train], weights[train] / weights[train].mean())
            auc = partial(roc_auc_score, is_new[test], sample_weight=weights[test])
            held = X[test]
            aucs.append(auc(model.decision_function(held)))
            shuffled = generator.permutation(held)
            for j in suspects:
                scores = model.decision_function(np.where(owners == j, shuffled, held))
                losses[j] += (aucs[-1] - auc(scores)) / _FOLDS
            suspects = np.argsort(-losses, kind="stable")[:_MOST_SUSPECTS]
    blame = {
        names[j]: float(losses[j]) for j in suspects[:_MOST_BLAMED] if losses[j] >= _LEAST_BLAME
    }
    return float(np.mean(aucs)), blame


def _binned(values: np.ndarray) -> np.ndarray:
    """The model would bin them too, but its weighted quantiles take longer than all its trees."""
    if len(edges := np.unique(values)) > _BINS:
        edges = np.quantile(values, np.linspace(0, 1, _BINS), method="lower")
    return np.searchsorted(edges, values)


def _features(rows: Block, name: Any, encoder: Encoder) -> np.ndarray:
    if name in encoder.level_counts:
        return encoder.codes(rows, name)[:, None]
    values = rows[name].floats()
    if values.ndim == 2:
        vectors = encoder.filled(name, values)
        return np.column_stack([np.linalg.norm(vectors, axis=1), vectors[:, :_MOST_COORDINATES]])
    return np.where(np.isnan(values), -np.inf, values)[:, None]
