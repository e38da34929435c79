"""Labels of any type as small integer codes, in ascending order of label; and groups of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from .draws import Positions
from .notices import warn
from .threads import Workers, spans

_SAMPLE = 1024
_STEP = 1 << 17
_MOST_SCANNED = 32  # classes; past it, one sort is cheaper than a pass for each
_FEW = 8  # up to here, a vector comparison per label beats a binary search per row


@dataclass(frozen=True)
class Classes:
    """The labels as codes, which count from 0 in ascending order of label.

    Attributes
    ----------
    labels : ndarray
        The label of each code.
    codes : ndarray
        The code of each row.
    counts : ndarray
        The rows of each class. One is 0 only where an earlier step removed the class.

    Methods
    -------
    present()
        The codes of the classes that have rows.
    members(code)
        The ascending ids of a class's rows.
    outsiders(code)
        Those of all other rows.
    name(code)
        The label, as a message should show it.

    Examples
    --------
    >>> from fastimb.plans import dataset
    >>> classes = dataset([[0], [1], [2], [3], [4]], list("ababa")).classes
    >>> print(classes.labels, classes.counts, classes.members(1))
    ['a' 'b'] [3 2] [1 3]
    """

    labels: np.ndarray
    codes: np.ndarray
    counts: np.ndarray
    target: Any = None  # y itself, where these classes only stand in for numbers or sets of labels

    @property
    def id_type(self) -> type:
        return np.intp

    def zeros(self, shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
        """Every array that is about as long as the table is made here."""
        return np.zeros(shape, dtype)

    def everyone(self) -> np.ndarray:
        return np.arange(len(self.codes))

    def members(self, code: int) -> np.ndarray:
        if len(self.counts) > _MOST_SCANNED:
            return self._sorted_members[code].copy()
        return np.flatnonzero(self.codes == int(code))

    @cached_property
    def _sorted_members(self) -> dict[int, np.ndarray]:
        return split_by_code(self.codes, self.everyone(), range(len(self.counts)))

    def members_of(self, codes: Sequence[int]) -> np.ndarray:
        is_listed = np.isin(np.arange(len(self.counts)), codes)
        return self.rows_where(lambda span: is_listed[self.codes[span]])

    def outsiders(self, code: int) -> np.ndarray:
        return self.rows_where(lambda span: self.codes[span] != int(code))

    def rows_where(self, test: Callable[[slice], np.ndarray]) -> np.ndarray:
        """The ascending ids of the rows that pass a test, which is given ranges of rows."""
        return np.flatnonzero(test(slice(0, len(self.codes))))

    def marks(self, value: bool) -> np.ndarray:
        """One for each row, and a False one that VACANT is clipped to."""
        marks = self.zeros(len(self.codes) + 1, bool)
        if value:
            marks[:-1] = True
        return marks

    def marked(self, ids: np.ndarray, marks: np.ndarray) -> np.ndarray:
        """Those of these rows that are marked, in their order."""
        return ids[marks[ids]]

    def joined(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(arrays, out=self.zeros(sum(map(len, arrays)), arrays[0].dtype))

    def present(self) -> list[int]:
        return np.flatnonzero(self.counts).tolist()

    def name(self, code: int) -> str:
        return repr(self.labels.item(code))

    def for_estimators(self, ids: Positions = slice(None)) -> np.ndarray:
        """Rows' labels, in a dtype that scikit-learn accepts: it refuses numbers as objects."""
        labels = np.array(self.labels.tolist()) if self.labels.dtype == object else self.labels
        return labels[self.codes[ids]]

    @cached_property
    def code_of(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self.labels)}

    def first_minority(self) -> int:
        """The smallest class; among equals, the one that appears first."""
        smallest = self.counts == self.counts[self.counts > 0].min()
        runs = (self.codes[span] for span in spans(len(self.codes), _STEP))
        return next(int(run[found.argmax()]) for run in runs if (found := smallest[run]).any())

    def recoded(self, codes: np.ndarray) -> "Classes":
        """The same labels, for other rows."""
        counts = np.zeros(len(self.labels), np.int64)
        for span in spans(len(codes), _STEP):  # bincount widens all that it is given
            counts += np.bincount(codes[span], minlength=len(counts))
        return replace(self, codes=codes, counts=counts)


def split_by_code(
    codes: np.ndarray, values: np.ndarray, wanted: Sequence[int]
) -> dict[int, np.ndarray]:
    """The values of each of the `wanted` codes, in their order."""
    ordered = values[np.argsort(codes, kind="stable")]
    edges = [0, *np.bincount(codes, minlength=max(wanted) + 1).cumsum().tolist()]
    return {code: ordered[edges[code] : edges[code + 1]] for code in wanted}


def encode_labels(y: np.ndarray, workers: Workers) -> Classes:
    """Guess the labels from a sample, and look again only at rows that prove it wrong."""
    if y.dtype.kind in "OT":
        return _encode_objects(y)
    if y.dtype.kind in "fmM":
        refuse_missing_labels(np.isnan(y))
    labels = np.unique(y[:: max(1, len(y) // _SAMPLE)])
    if len(labels) > _SAMPLE // 4:  # then the sample has surely missed some
        labels = np.unique(y)

    def encode(span: slice) -> None:
        part = y[span]
        out = codes[span]
        if len(labels) <= _FEW:
            tally = np.zeros(len(labels), np.int64)
            for code, label in enumerate(labels):
                matches = part == label
                tally[code] = np.count_nonzero(matches)
                out += matches.view(np.uint8) * np.uint8(code)
            complete = tally.sum() == len(part)
        else:
            out[:] = np.searchsorted(labels[:-1], part)
            tally = np.bincount(out, minlength=len(labels))
            complete = np.array_equal(labels[out], part)
        tallies.append(tally)
        if not complete:
            unseen.append(np.unique(part[labels[out] != part]))

    while True:
        if labels.dtype.kind in "fc":
            _refuse_continuous(labels)
        codes = np.zeros(len(y), np.min_scalar_type(len(labels)))
        tallies: list[np.ndarray] = []
        unseen: list[np.ndarray] = []
        workers.each(encode, len(y), _STEP)
        if not unseen:
            return Classes(labels, codes, np.sum(tallies, axis=0))
        labels = np.unique(np.concatenate([labels, *unseen]))


def refuse_missing_labels(missing: np.ndarray) -> None:
    if missing.any():
        raise ValueError(
            f"The label is missing in {np.count_nonzero(missing):,} of {len(missing):,} rows, "
            f"first in row {np.argmax(missing)}. Drop those rows or give them a label."
        )


def _encode_objects(y: np.ndarray) -> Classes:
    values = y.tolist()
    distinct = set(values)
    if any(map(is_missing, distinct)):
        refuse_missing_labels(np.array([is_missing(value) for value in values]))
    try:
        ordered = sorted(distinct)
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in distinct}))
        raise ValueError(f"The labels mix {kinds}. Convert them to one type.") from None
    if all(isinstance(label, Real) for label in ordered):
        _refuse_continuous(np.array(ordered, float))
    code_of = {label: code for code, label in enumerate(ordered)}
    codes = np.fromiter(map(code_of.__getitem__, values), np.min_scalar_type(len(ordered)), len(y))
    return Classes(np.fromiter(ordered, object, len(ordered)), codes, np.bincount(codes))


def is_missing(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA, which is neither equal nor unequal to itself."""
    same = value == value
    return value is None or not (isinstance(same, (bool, np.bool_)) and same)


def _refuse_continuous(labels: np.ndarray) -> None:
    if labels.imag.any():
        raise ValueError("Complex data not supported as labels. Convert them to strings.")
    if len(odd := labels[~np.isfinite(labels) | (labels != np.rint(labels.real))]):
        raise ValueError(
            f"y is continuous (it holds {odd[0]}), but resampling needs class labels. For "
            "regression, use fastimb.regression.SMOGN. Otherwise bin it, or convert the labels to "
            "strings."
        )


@dataclass(frozen=True)
class Groups:
    """Groups of rows, such as customers, that no list of neighbours may cross."""

    codes: np.ndarray  # by row
    keys: list[Any]  # by code, the values that the group's rows share
    columns: list[Any]
    were_short: np.ndarray  # by code; every step of a sampler marks the same array

    def require(self, ids: np.ndarray, k: int, rows: str, parameter: str, shrinks: bool) -> None:
        """Refuse, or mark for `report`, the groups in which these rows have under k neighbours."""
        sizes = np.zeros(len(self.keys), np.int64)
        for span in spans(len(ids), max(_STEP, len(sizes))):
            sizes += np.bincount(self.codes[ids[span]], minlength=len(sizes))
        is_short = (sizes > 0) & (sizes <= k)
        if is_short.any() and not shrinks:
            raise ValueError(
                f"{self._some(is_short)} too few {rows}: {parameter}={k} needs {k + 1} in each. "
                "Use wider groups, or pass on_small_class='shrink'."
            )
        self.were_short[is_short] = True

    def report(self) -> None:
        if self.were_short.any():
            warn(
                f"{self._some(self.were_short)} too few rows for the neighbours asked for. Their "
                "rows make do with those that there are, and a row with none is its own."
            )

    def _some(self, chosen: np.ndarray) -> str:
        count = np.count_nonzero(chosen)
        shown = ", ".join(map(repr, self.keys[chosen.argmax()]))
        names = " and ".join(map(repr, self.columns))
        verb = "has" if count == 1 else "have"
        return f"{count:,} of the {len(chosen):,} groups of {names}, such as {shown}, {verb}"
