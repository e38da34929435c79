from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from textwrap import fill
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import stats

from .._engine.parameters import one_of
from .._text import aligned, printable
from ..pipeline import Pipeline
from ._baselines import NOTHING, TUNED, WEIGHTED
from ._folds import Fold
from ._scores import OF_DECISIONS, OF_RANKING, TITLES

Table = list[list[str]]

_TEXT_WIDTH = 96
_WORTH_HAVING = 0.05  # a gain, as a share of the score of doing nothing
_SUFFIXES = ["", "_std", "_diff", "_diff_std", "_diff_low", "_diff_high"]
_WORDS = TITLES | {"average_precision": "average precision", "brier": "Brier score"}


class Difference(NamedTuple):
    """A method's score minus that of doing nothing, over the same folds.

    Attributes
    ----------
    mean, std : float
        Over the folds.
    low, high : float
        A 95% interval for the mean, widened for the training rows that folds share. It is NaN for
        a single fold.

    References
    ----------
    Nadeau and Bengio, "Inference for the Generalization Error", Machine Learning 52, 2003.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> import fastimb
    >>> X, y = make_classification(200, weights=[0.8], flip_y=0, random_state=0)
    >>> result = fastimb.compare(LogisticRegression(), X, y, [fastimb.SMOTE(random_state=0)])
    >>> change = result.difference("SMOTE", "roc_auc")
    >>> change.low < change.mean < change.high
    True
    """

    mean: float
    std: float
    low: float
    high: float


@dataclass(eq=False, repr=False)
class Comparison:
    """What `compare` returns. Print it for a verdict and tables.

    Attributes
    ----------
    scores : dict
        `scores[method][metric]` has a value for each fold, NaN where it is undefined. The metrics
        are "accuracy", "precision", "recall", "f1", "geometric_mean", "roc_auc",
        "average_precision", "brier" and "seconds"; those of `scoring`; and with `costs`, "cost".
    metric : str
        The metric that the verdict is based on.
    folds : list of (train, test)
        The positions of each fold's training and test rows.
    class_counts : dict
        Rows by label.
    pos_label : label
        The class that is scored, if there are two, and plotted.
    is_positive : ndarray
        Whether each test row has `pos_label`. The folds follow one another.
    weights : ndarray or None
        Those rows' `sample_weight`.
    held_out : dict
        By method, those rows' probabilities of `pos_label`, or else their decision scores.
    found : list of str
        What was found about a table's columns, and what was done about it.
    failures : dict
        By name, why a sampler or a rival could not be fitted. It has no scores.
    split : str
        What made the folds, which is a splitter or a column of times, and the seed.
    thresholds : ndarray
        For each fold, the score from which "tuned threshold" predicts `pos_label`. It is NaN where
        none was tuned, as with more than two classes.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> import fastimb
    >>> X, y = make_classification(200, weights=[0.8], flip_y=0, random_state=0)
    >>> result = fastimb.compare(LogisticRegression(), X, y, [fastimb.SMOTE(random_state=0)])
    >>> result.pos_label, result.class_counts
    (1, {0: 161, 1: 39})
    >>> result.scores["SMOTE"]["f1"].shape
    (5,)
    """

    scores: dict[str, dict[str, np.ndarray]]
    metric: str
    folds: list[Fold]
    class_counts: dict[Any, int]
    pos_label: Any
    is_positive: np.ndarray
    held_out: dict[str, np.ndarray]
    weights: np.ndarray | None = None
    # Pickles of 0.2 lack the rest.
    found: Any = ()
    failures: Any = ()
    split: str = "an unknown splitter"
    thresholds: Any = ()
    _refit: Callable[[str], Pipeline] | None = None

    _losses = ("brier", "cost", "seconds")  # the metrics of which less is better

    @property
    def winner(self) -> str:
        """The method that the verdict advises. It is "nothing" unless another is clearly better."""
        if clear := [name for name in self._ranked() if self._gain(name).low > 0]:
            # A baseline is simpler, so it is preferred unless the best method clearly beats it.
            simple = (name for name in clear if name in (WEIGHTED, TUNED))
            return next((name for name in simple if self._gain(clear[0], name).low <= 0), clear[0])
        # A threshold leaves the ranking as it is, so it is judged by its decisions.
        is_better = self.metric in OF_RANKING and self.difference(TUNED, "f1").low > 0
        return TUNED if is_better else NOTHING

    def verdict(self) -> str:
        """Say which method to use and whether its lead is clear, or that the data cannot tell."""
        metric = self.metric
        winner = self.winner
        if not (ranked := self._ranked()):
            return f"No fold gives a value of {_in_words(metric)}, so there is no verdict."
        best = ranked[0]
        if np.isnan(self._gain(best).low):
            change = self._change(best, metric)
            return f"One fold cannot tell a gain from noise. With {printable(best)}, {change}."
        if self._gain(winner).low > 0:
            called = "a tuned threshold" if winner == TUNED else printable(winner)
            said = f"Use {called}: {self._change(winner, metric)}, which is more than noise."
            if winner != best:
                said += f" {printable(best)} is ahead of it, but by no more than noise."
            return said
        said = self._without_gain(max(ranked, key=lambda name: self._gain(name).high))
        if winner == TUNED:
            said += f" For decisions, tune the threshold: {self._change(TUNED, 'f1')}."
        return said

    def refit(self, method: str | None = None) -> Pipeline:
        """A method fitted on all the rows that `compare` was given, just as on each fold.

        It takes the same raw table, and has the same encoding, sampler and weights. A threshold is
        tuned again, in the same way. Its `for_serving()` loads where fastimb is not installed.

        Parameters
        ----------
        method : str, default=None
            A key of `scores`. None is the `winner`.
        """
        method = self.winner if method is None else method
        one_of(*self.scores).check("method", method)
        if self._refit is None:
            raise ValueError("A pickled comparison holds no rows. Call refit before pickling it.")
        return self._refit(method)

    def difference(self, method: str, metric: str, baseline: str = NOTHING) -> Difference:
        """The paired difference from doing nothing, or from another method.

        Parameters
        ----------
        method : str
            A key of `scores`.
        metric : str
            A key of `scores[method]`.
        baseline : str, default="nothing"
            A key of `scores`.
        """
        one_of(*self.scores).check("method", method)
        one_of(*self.scores).check("baseline", baseline)
        one_of(*self.scores[method]).check("metric", metric)
        gaps = self.scores[method][metric] - self.scores[baseline][metric]
        mean, std = _mean_and_std(gaps)
        count = int(np.sum(~np.isnan(gaps)))
        overlap = np.mean([len(test) / len(train) for train, test in self.folds])
        # With fewer than two folds, `std` is NaN and so is the interval.
        reach = float(stats.t.ppf(0.975, count - 1) * std * np.sqrt(1 / max(count, 1) + overlap))
        return Difference(mean, std, mean - reach, mean + reach)

    def to_frame(self, *, by_fold: bool = False, backend: str = "pandas") -> Any:
        """A table with a row for each method.

        Each metric has its mean, and the columns `_std`, `_diff`, `_diff_std`, `_diff_low` and
        `_diff_high`.

        Parameters
        ----------
        by_fold : bool, default=False
            Give a row for each method and fold, and only the metrics.
        backend : {"pandas", "polars", "pyarrow"}, default="pandas"
            The kind of table.
        """
        one_of("pandas", "polars", "pyarrow").check("backend", backend)
        columns: dict = defaultdict(list)
        for method, scores in self.scores.items():
            if by_fold:
                columns["method"] += [method] * len(self.folds)
                for name, values in ({"fold": range(len(self.folds))} | scores).items():
                    columns[name].extend(values)
            else:
                columns["method"].append(method)
                for metric, values in scores.items():
                    figures = *_mean_and_std(values), *self.difference(method, metric)
                    for suffix, figure in zip(_SUFFIXES, figures, strict=True):
                        columns[metric + suffix].append(figure)
        return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]

    def to_html(self, title: str = "Did resampling help?") -> str:
        """One self-contained page, with the verdict, plots and tables. It needs matplotlib.

        Parameters
        ----------
        title : str, default="Did resampling help?"
            The page's title and heading.
        """
        from ._page import render_page  # which needs an extra

        return render_page(self, title)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_refit": None}

    def __repr__(self) -> str:
        blocks = [fill(text, _TEXT_WIDTH) for text in (self.verdict(), self._heading())]
        blocks += map(_aligned, self._tables())
        return "\n\n".join([*blocks, "\n".join(fill(note, _TEXT_WIDTH) for note in self._notes())])

    def _ranked(self) -> list[str]:
        """The methods after "nothing" whose gain is defined, the greatest first."""
        known = [name for name in list(self.scores)[1:] if not np.isnan(self._gain(name).mean)]
        return sorted(known, key=lambda name: -self._gain(name).mean)

    def _without_gain(self, hope: str) -> str:
        """The verdict when no gain is clear. `hope` is the method that could gain most."""
        gain = self._gain(hope)
        worth = _WORTH_HAVING * abs(np.nanmean(self.scores[NOTHING][self.metric]))
        if gain.high <= worth:
            return (
                f"Do not resample: no method improves {_in_words(self.metric)} by more than "
                f"noise, and a gain of {_WORTH_HAVING:.0%} is ruled out."
            )
        # The interval must shrink, as the root of the rows, until it leaves out 0 or `worth`.
        times = np.ceil(((gain.high - gain.mean) / max(gain.mean, worth - gain.mean)) ** 2)
        return (
            "The data cannot tell whether a method helps. The largest gain that is not ruled out "
            f"is with {printable(hope)}, where {self._change(hope, self.metric)}. It would take "
            f"about {times:,.0f} times as many rows to tell with these folds, and a longer period "
            "if they go by time."
        )

    def _gain(self, method: str, baseline: str = NOTHING) -> Difference:
        """The difference in the verdict's metric, turned so that more is better."""
        if self.metric in self._losses:
            method, baseline = baseline, method
        return self.difference(method, self.metric, baseline)

    def _change(self, method: str, metric: str) -> str:
        change = self.difference(method, metric)
        # Enough decimals to show the difference.
        places = int(np.clip(np.ceil(-np.log10(abs(change.mean) or 1)), 3, 6))
        mean, _, low, high = (f"{value:+.{places}f}" for value in change)
        said = mean if np.isnan(change.low) else f"{mean}, 95% interval {low} to {high}"
        old, new = (f"{np.nanmean(self.scores[n][metric]):.{places}f}" for n in (NOTHING, method))
        return f"{_in_words(metric)} goes from {old} to {new} ({said})"

    def _heading(self) -> str:
        total = sum(self.class_counts.values())
        size = self.class_counts[self.pos_label]
        shape = (
            f"{total:,} rows, in {len(self.folds)} fold{'s' * (len(self.folds) > 1)} by "
            f"{self.split}."
        )
        scored = (
            f"The positive class is {self.pos_label!r}: {size:,} rows, {size / total:.2%}. The "
            f"tuned threshold is {_level(np.array(self.thresholds))}; every other method keeps its "
            "own, which for a probability is 0.5."
        )
        if len(self.class_counts) > 2:
            scored = f"Scores are plain means over {len(self.class_counts)} classes."
        failures = (f"Left out: {printable(reason)}" for reason in dict(self.failures).values())
        return " ".join([shape, scored, *self.found, *failures])

    def _tables(self) -> list[Table]:
        """The tables of scores. Under each method's row is an unnamed one with its differences."""
        asked = {name: printable(name) for name in self.scores[NOTHING] if name not in TITLES}
        tables = []
        for titles in (asked | OF_RANKING, OF_DECISIONS):
            table = [["", *titles.values()]]
            for method, scores in self.scores.items():
                table.append([printable(method), *(_level(scores[metric]) for metric in titles)])
                if method != NOTHING:
                    table.append(["", *(self._cell(method, metric) for metric in titles)])
            tables.append(table)
        return tables

    def _cell(self, method: str, metric: str) -> str:
        change = self.difference(method, metric)
        if np.isnan(change.mean):
            return ""
        is_clear = metric != "seconds" and (change.low > 0 or change.high < 0)
        return f"{change.mean:+.3f}{' *' * is_clear}"

    def _notes(self) -> list[str]:
        plain = self.scores[NOTHING]
        notes = [
            "Mean ±standard deviation over folds. Below it, the mean paired difference from doing "
            "nothing, with * where its 95% interval leaves out 0. "
            f"A lower Brier score{' or cost' * ('cost' in plain)} is better."
        ]
        if lacking := np.isnan(plain["roc_auc"]).sum():
            notes.append(
                f"In {lacking} of {len(self.folds)} folds the test rows hold one class only. Those "
                "count towards accuracy, the Brier score and the time alone."
            )
        if np.isnan(plain["brier"]).all():
            notes.append("The estimator gives no probabilities, so there is no Brier score.")
        return notes


def _in_words(metric: str) -> str:
    return _WORDS.get(metric) or printable(metric)


def _mean_and_std(values: np.ndarray) -> tuple[float, float]:
    known = values[~np.isnan(values)]
    mean = float(known.mean()) if len(known) else np.nan
    return mean, float(known.std(ddof=1)) if len(known) > 1 else np.nan


def _level(values: np.ndarray) -> str:
    mean, std = _mean_and_std(values)
    return "n/a" if np.isnan(mean) else f"{mean:.3f}" + f" ±{std:.3f}" * (not np.isnan(std))


def _aligned(table: Table) -> str:
    """A cell with no sign is set in by one place, so that digits stand under digits."""
    rows = [
        [name, *(cell if cell.startswith(("+", "-")) else f" {cell}" for cell in cells)]
        for name, *cells in table
    ]
    return aligned(rows, "<" * len(rows[0]))
