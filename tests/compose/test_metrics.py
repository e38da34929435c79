import numpy as np
import pytest
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

from fastimb import metrics
from fastimb.metrics.pairwise import ValueDifferenceMetric

rng = np.random.default_rng(0)
TRUE = rng.choice(3, 300, p=[0.7, 0.2, 0.1])
PRED = np.where(rng.random(300) < 0.6, TRUE, rng.integers(3, size=300))
WEIGHTS = rng.uniform(0.1, 10, 300)
CODES = rng.integers([2, 5, 9], size=(300, 3))


def naive_rates(weights):
    def share(rows, hits):
        return weights[rows & hits].sum() / weights[rows].sum()

    truth, guess = TRUE, PRED
    rates = [(share(truth == c, guess == c), share(truth != c, guess != c)) for c in range(3)]
    return np.transpose(rates)


@pytest.mark.parametrize("weights", [np.ones(300), np.full(300, 10), np.full(300, 0.25), WEIGHTS])
def test_rates_follow_their_definitions_under_any_weights(weights):
    sensitivity, specificity = naive_rates(weights)
    sizes = np.bincount(TRUE, weights)
    given = {"y_true": TRUE, "y_pred": PRED, "sample_weight": weights}
    got = metrics.sensitivity_specificity_support(**given)
    np.testing.assert_allclose(got, [sensitivity, specificity, sizes])
    assert metrics.sensitivity_score(**given, average="macro") == pytest.approx(sensitivity.mean())
    weighted = metrics.specificity_score(**given, average="weighted")
    assert weighted == pytest.approx(np.average(specificity, weights=sizes))
    assert metrics.geometric_mean_score(**given) == pytest.approx(sensitivity.prod() ** (1 / 3))
    balanced = metrics.make_index_balanced_accuracy(alpha=0.5)(metrics.geometric_mean_score)
    expected = (1 + 0.5 * (sensitivity - specificity)) * sensitivity * specificity
    np.testing.assert_allclose(balanced(**given, average=None), expected)
    report = metrics.classification_report_imbalanced(**given, alpha=0.5, output_dict=True)
    np.testing.assert_allclose([report[name]["iba"] for name in "012"], expected)


@pytest.mark.parametrize("average", [None, "micro", "macro", "weighted"])
@pytest.mark.parametrize("labels", [None, [2, 0]])
@pytest.mark.parametrize("name", ["sensitivity_score", "specificity_score", "geometric_mean_score"])
def test_same_scores_as_imbalanced_learn(name, labels, average):
    peer = pytest.importorskip("imblearn.metrics")
    got, expected = (
        getattr(module, name)(TRUE, PRED, labels=labels, average=average)
        for module in (metrics, peer)
    )
    np.testing.assert_allclose(got, expected)


@pytest.mark.parametrize("options", [{}, {"digits": 4, "target_names": ["a", "b" * 20, "c"]}])
def test_same_report_as_imbalanced_learn(options):
    peer = pytest.importorskip("imblearn.metrics")
    expected = peer.classification_report_imbalanced(TRUE, PRED, **options)
    assert metrics.classification_report_imbalanced(TRUE, PRED, **options) == expected


def test_a_report_as_a_dict_loses_no_class():
    with pytest.raises(ValueError, match="a different name for each class"):
        metrics.classification_report_imbalanced(
            TRUE, PRED, target_names=list("aab"), output_dict=True
        )


def test_binary_scores_take_any_labels():
    truth, guess = list("nnnnyy"), list("nnnyyn")
    assert metrics.sensitivity_score(truth, guess, pos_label="y") == 0.5
    assert metrics.specificity_score(truth, guess, pos_label="y") == 0.75
    balanced = metrics.make_index_balanced_accuracy(alpha=1, squared=False)(f1_score)
    assert balanced(truth, guess, pos_label="y") == 0.75 * 0.5
    with pytest.raises(ValueError, match="pos_label is 1"):
        metrics.sensitivity_score(truth, guess)
    with pytest.raises(ValueError, match="3 classes"):
        metrics.sensitivity_score(TRUE, PRED)


def test_index_balanced_accuracy_needs_predicted_labels():
    decorate = metrics.make_index_balanced_accuracy(alpha=0)
    assert decorate(accuracy_score)(TRUE, PRED) == pytest.approx(np.mean(TRUE == PRED) ** 2)
    with pytest.raises(AttributeError, match="y_score"):
        decorate(roc_auc_score)([0, 1], [0.2, 0.7])


@pytest.mark.parametrize(("label", "pos_label"), [(0, 1), (-1, 1), ("no", "yes")])
def test_specificity_is_1_where_all_rows_are_true_negatives(label, pos_label):
    rows = [label] * 3
    assert metrics.specificity_score(rows, rows, pos_label=pos_label) == 1
    with pytest.warns(UndefinedMetricWarning, match="Sensitivity"):
        assert metrics.sensitivity_score(rows, rows, pos_label=pos_label) == 0


def test_specificity_without_other_rows_warns_despite_rounding():
    with pytest.warns(UndefinedMetricWarning, match="Specificity"):
        assert metrics.specificity_score([1] * 300, PRED % 2, sample_weight=WEIGHTS) == 0


def test_a_missed_class_zeroes_the_geometric_mean_unless_corrected():
    assert metrics.geometric_mean_score([0, 0, 1], [0, 0, 0]) == 0
    assert metrics.geometric_mean_score([0, 0, 1], [0, 0, 0], correction=0.01) == pytest.approx(0.1)


def test_macro_error_allows_a_label_that_is_only_predicted():
    error = metrics.macro_averaged_mean_absolute_error
    assert error([1, 1, 2], [1, 4, 2]) == 0.75
    assert error(np.uint8([1, 1, 2]), np.uint8([1, 4, 3]), sample_weight=[2, 1, 5]) == 1


@pytest.mark.parametrize(("k", "r"), [(1, 2), (2, 1), (3, 2)])
def test_value_difference_follows_its_definition(k, r):
    def chances(column, level):
        labels = TRUE[CODES[:, column] == level]
        return np.bincount(labels, minlength=3) / len(labels)

    def distance(a, b):
        gaps = [abs(chances(j, a[j]) - chances(j, b[j])) for j in range(3)]
        return sum((gap**k).sum() ** (r / k) for gap in gaps)

    got = ValueDifferenceMetric(k=k, r=r).fit(CODES, TRUE).pairwise(CODES[:8], CODES[8:13])
    np.testing.assert_allclose(got, [[distance(a, b) for b in CODES[8:13]] for a in CODES[:8]])
    peer = pytest.importorskip("imblearn.metrics.pairwise").ValueDifferenceMetric(k=k, r=r)
    np.testing.assert_allclose(got, peer.fit(CODES, TRUE).pairwise(CODES[:8], CODES[8:13]))


@pytest.mark.parametrize("code", [-1, 5, 0.5])
def test_value_difference_refuses_what_is_not_a_code(code):
    with pytest.raises(ValueError, match="Column 1 holds"):
        ValueDifferenceMetric().fit(CODES, TRUE).pairwise([[0, code, 0]])
