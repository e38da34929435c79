import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import average_precision_score

from fastimb import SMOTE, SMOTEENN, RandomOverSampler, RandomUnderSampler, compare, plot, resample

X, y = make_classification(400, 4, weights=[0.9], flip_y=0, class_sep=0.6, random_state=0)
SIZES = np.bincount(y).tolist()


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def result():
    return compare(LogisticRegression(), X, y, SMOTE(random_state=0), 2)


def drawn(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_scatter_of_a_label_in_two_spellings(ax):
    labels = np.where(y == 1, np.resize(["caf\u00e9", "cafe\u0301"], len(y)), "tea")
    table = pd.DataFrame(X).add_prefix("x").assign(y=labels)
    plot.scatter(resample(table, "y", SMOTE(random_state=0)), ax=ax)
    counts = sorted(label.partition(": ")[2] for label in drawn(ax))
    made = SIZES[0] - SIZES[1]
    assert counts == sorted([f"{made} synthetic", *(f"{size} original" for size in SIZES)])


def test_class_counts(ax):
    assert plot.class_counts(y, y[y == 1], ax=ax) is ax
    assert [bar.get_width() for bar in ax.patches] == [*SIZES, 0, SIZES[1]]


def test_many_classes_show_the_largest_and_the_smallest(ax):
    plot.class_counts({size: size for size in range(1, 1001)}, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [*range(1000, 985, -1), *range(15, 0, -1)]


@pytest.mark.parametrize("container", [np.array, sparse.csc_array, pd.DataFrame])
def test_scatter_tells_kept_new_and_removed_rows_apart(container, ax):
    X_made, y_made = SMOTEENN(random_state=0).fit_resample(X, y)
    plot.scatter(container(X), y, container(X_made), y_made, columns=(3, 1), ax=ax)
    old, new = ({*map(tuple, np.c_[b, a[:, [3, 1]]])} for a, b in [(X, y), (X_made, y_made)])
    expected = {"original": old & new, "removed": old - new, "synthetic": new - old}
    found = {kind: set() for kind in expected}
    for label, points in drawn(ax).items():
        code, count, kind = label.split()
        assert int(count) == len(points)
        found[kind] |= {(int(code[0]), *point) for point in points}
    assert all(expected.values())
    assert found == expected


def test_scatter_counts_equal_rows_one_by_one(ax):
    doubled = np.r_[X, X], np.r_[y, y]
    plot.scatter(*doubled, *RandomUnderSampler(random_state=0).fit_resample(*doubled), ax=ax)
    assert f"0: {2 * (SIZES[0] - SIZES[1])} removed" in drawn(ax)
    plot.scatter(X, y, *RandomOverSampler().fit_resample(X, y), ax=ax)
    assert f"1: {SIZES[0] - SIZES[1]} repeated" in drawn(ax)


def test_scatter_thins_large_groups_and_keeps_rare_ones_whole(ax):
    plot.scatter(X, y, *SMOTE().fit_resample(X, y), max_points=200, ax=ax)
    rest = (200 - SIZES[1]) // 2
    assert sorted(map(len, drawn(ax).values())) == [SIZES[1], rest, rest]
    assert f"0: {SIZES[0]} original" in drawn(ax)


def test_scatter_of_many_classes_has_a_legend_of_kinds(ax):
    labels = np.arange(len(X)) % 12
    plot.scatter(X, labels, X[100:], labels[100:], ax=ax)
    assert [text.get_text() for text in ax.get_legend().texts] == ["100 removed", "300 original"]


def test_scatter_defaults_to_principal_axes_of_a_tables_numbers(ax):
    table = pd.DataFrame(X * [1, 1000, 1, 1]).assign(town="north")
    plot.scatter(table, y, table, y, ax=ax)
    variances = np.concatenate(list(drawn(ax).values())).var(axis=0)
    np.testing.assert_allclose(variances, np.linalg.eigvalsh(np.corrcoef(X.T))[:1:-1])
    table.iloc[0, 0] = np.nan
    again = plot.scatter(table, y, table, y, ax=Figure().add_subplot())
    assert np.isfinite(np.concatenate(list(drawn(again).values()))).sum() == 2 * len(X)
    with pytest.raises(ValueError, match="number columns"):
        plot.scatter(table, y, table, y, columns=(0, "town"), ax=ax)


def test_area_under_the_drawn_curve_is_the_average_precision(result, ax):
    assert plot.precision_recall(result, methods=["SMOTE"], ax=ax) is ax
    recall, precision = ax.lines[0].get_data()
    expected = average_precision_score(result.is_positive, result.held_out["SMOTE"])
    assert -np.diff(recall) @ precision[:-1] == pytest.approx(expected)


def test_calibration_shows_that_smote_overstates(result, ax):
    plot.calibration(result, methods=["SMOTE"], n_bins=2, ax=ax)
    chances, truth = result.held_out["SMOTE"], result.is_positive
    low = chances <= np.sort(chances[truth])[truth.sum() // 2 - 1]
    expected = [(chances[half].mean(), truth[half].mean()) for half in (low, ~low)]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), expected)
    assert all(said > seen for said, seen in expected)


def test_calibration_can_be_read_at_a_rate_of_two_percent(ax):
    rng = np.random.default_rng(0)
    risk = rng.normal(size=(20_000, 1))
    rare = rng.random(20_000) < 1 / (1 + np.exp(4.2 - 0.8 * risk[:, 0]))
    plot.calibration(compare(LogisticRegression(), risk, rare, [], 2), methods="nothing", ax=ax)
    points = ax.lines[0].get_xydata()
    across, up = (ax.transScale + ax.transLimits).transform(points).T  # as shares of the axes
    assert (len(points), points.max() < 0.2) == (10, True)
    assert across.min() > 0
    assert np.ptp(across) > 0.3
    assert np.abs(across - up).max() < 0.1


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("label", ["<b>R&D</b>", r"_costs $\oops{ or $5", "不正", "a\x1b\nb"])
def test_page_is_self_contained_and_keeps_labels_as_text(label):
    result = compare(LogisticRegression(), X, np.array(["x", label])[y], {label: SMOTE()}, 2)
    page = result.to_html(label)
    assert "<b>" not in page
    assert page.count("<table>") == 2
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 4
    for source in sources:
        picture = ElementTree.fromstring(
            b64decode(source.removeprefix("data:image/svg+xml;base64,"))
        )
        assert (label if label.isprintable() else repr(label)) in "".join(picture.itertext())


def test_page_leaves_out_calibration_without_probabilities(ax):
    result = compare(RidgeClassifier(), X, y, [], 2)
    assert result.to_html().count("<img") == 3
    with pytest.raises(ValueError, match="predict_proba"):
        plot.calibration(result, ax=ax)
