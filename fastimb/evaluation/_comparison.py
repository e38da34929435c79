from dataclasses import dataclass
from textwrap import fill
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import stats

from .._engine.parameters import one_of
from ._baselines import NOTHING, TUNED, WEIGHTED
from ._folds import Fold
from ._scores import LOSSES, OF_DECISIONS, OF_RANKING, TITLES

Table = list[list[str]]

_TEXT_WIDTH = 96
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
        The one that the verdict goes by.
    folds : list of (train, test)
        Row positions.
    class_counts : dict
        Rows by label.
    pos_label : label
        The class that is scored, if there are two, and plotted.
    is_positive : ndarray
        For the test rows of all folds, one fold after another.
    weights : ndarray or None
        Those rows' `sample_weight`.
    held_out : dict
        By method, those rows' probabilities of `pos_label`, or else their decision scores.
    found : list of str
        What was found about a table's columns, and what was done about it.
    failures : dict
        By name, why a sampler or a rival could not be fitted. It has no scores.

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
    weights: np.ndarray | None
    held_out: dict[str, np.ndarray]
    found: list[str]
    failures: dict[str, str]

    def verdict(self) -> str:
        """What to use, and whether its lead is more than noise, in a sentence or two."""
        metric, words = self.metric, _in_words(self.metric)
        gains = {name: self._gain(name, metric) for name in self.scores if name != NOTHING}
        ranked = [name for name, gain in gains.items() if not np.isnan(gain.mean)]
        if not ranked:
            return f"No fold gives a value of {words}, so there is no verdict."
        ranked.sort(key=lambda name: -gains[name].mean)
        best, gain = ranked[0], gains[ranked[0]]
        if np.isnan(gain.low):
            said = f"{_shown(best)} ({self._change(best, metric)})"
            said = said if gain.mean > 0 else "doing nothing"
            return f"One fold cannot tell a gain from noise. The best {words} is that of {said}."
        if clear := [name for name in ranked if gains[name].low > 0]:
            return self._choice(clear)
        said = f"Do not resample: no method improves {words} by more than noise"
        if gain.mean > 0:
            said += f" (the best is {_shown(best)}, {self._change(best, metric)})"
        if metric in OF_RANKING and self._gain(TUNED, "f1").low > 0:
            said += f". For decisions, tune the threshold: {self._change(TUNED, 'f1', True)}"
        return f"{said}."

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
        (mean, std), count = _mean_and_std(gaps), np.count_nonzero(~np.isnan(gaps))
        if count < 2:
            return Difference(mean, std, np.nan, np.nan)
        overlap = np.mean([len(test) / len(train) for train, test in self.folds])
        reach = float(stats.t.ppf(0.975, count - 1) * std * np.sqrt(1 / count + overlap))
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
        rows: list[dict[str, Any]] = []
        for method, scores in self.scores.items():
            if by_fold:
                for fold in range(len(self.folds)):
                    figures = {metric: values[fold] for metric, values in scores.items()}
                    rows.append({"method": method, "fold": fold} | figures)
                continue
            rows.append({"method": method})
            for metric, values in scores.items():
                suffixes = ["", "_std", "_diff", "_diff_std", "_diff_low", "_diff_high"]
                numbers = [*_mean_and_std(values), *self.difference(method, metric)]
                rows[-1] |= {metric + end: n for end, n in zip(suffixes, numbers, strict=True)}
        columns = {name: [row[name] for row in rows] for name in rows[0]}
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

    def __repr__(self) -> str:
        blocks = [fill(text, _TEXT_WIDTH) for text in (self.verdict(), self._heading())]
        blocks += map(_aligned, self._tables())
        return "\n\n".join([*blocks, "\n".join(fill(note, _TEXT_WIDTH) for note in self._notes())])

    def _choice(self, clear: list[str]) -> str:
        """A baseline is simpler, so it is preferred unless the best method clearly beats it."""
        best, metric = clear[0], self.metric
        simple = (name for name in clear if name in (WEIGHTED, TUNED))
        choice = next((name for name in simple if self._gain(best, metric, name).low <= 0), best)
        called = "a tuned threshold" if choice == TUNED else _shown(choice)
        said = f"Use {called}: {self._change(choice, metric, True)}, which is more than noise."
        if choice != best:
            said += f" {_shown(best)} is ahead of it, but by no more than noise."
        return said

    def _gain(self, method: str, metric: str, baseline: str = NOTHING) -> Difference:
        """The difference, turned so that more is better."""
        if metric in LOSSES:
            method, baseline = baseline, method
        return self.difference(method, metric, baseline)

    def _change(self, method: str, metric: str, with_levels: bool = False) -> str:
        change = self.difference(method, metric)
        # Enough decimals to show the difference.
        places = int(np.clip(np.ceil(-np.log10(abs(change.mean) or 1)), 3, 6))
        mean, _, low, high = (f"{value:+.{places}f}" for value in change)
        said = mean if np.isnan(change.low) else f"{mean}, 95% interval {low} to {high}"
        if not with_levels:
            return said
        old, new = (f"{np.nanmean(self.scores[n][metric]):.{places}f}" for n in (NOTHING, method))
        return f"{_in_words(metric)} goes from {old} to {new} ({said})"

    def _heading(self) -> str:
        total, size = sum(self.class_counts.values()), self.class_counts[self.pos_label]
        shape = f"{total:,} rows, {len(self.folds)} fold{'s' * (len(self.folds) > 1)}."
        scored = f"The positive class is {self.pos_label!r}: {size:,} rows, {size / total:.2%}."
        if len(self.class_counts) > 2:
            scored = f"Scores are plain means over {len(self.class_counts)} classes."
        failures = (f"Left out: {_shown(reason)}" for reason in self.failures.values())
        return " ".join([shape, scored, *self.found, *failures])

    def _tables(self) -> list[Table]:
        """Under each method's row is one, with no name, of its differences."""
        asked = {name: _shown(name) for name in self.scores[NOTHING] if name not in TITLES}
        tables = []
        for titles in (asked | OF_RANKING, OF_DECISIONS):
            table = [["", *titles.values()]]
            for method, scores in self.scores.items():
                table.append([_shown(method), *(_level(scores[metric]) for metric in titles)])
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


def _shown(name: str) -> str:
    return name if name.strip() and name.isprintable() else repr(name)


def _in_words(metric: str) -> str:
    return _WORDS.get(metric) or _shown(metric)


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
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
