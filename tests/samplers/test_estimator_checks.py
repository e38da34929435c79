"""scikit-learn's checks and imbalanced-learn's, on every estimator.

The checks that fail are exactly those listed, so one that starts to pass must be taken off.
"""

import re
from unittest import SkipTest

import numpy as np
import pytest
from imblearn.utils.estimator_checks import estimator_checks_generator as imblearn_checks
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import estimator_checks_generator as sklearn_checks

import fastimb
from fastimb.pipeline import Pipeline
from tests.release.test_surface import public_modules

pytestmark = pytest.mark.filterwarnings("ignore")

CHECKS = {"sklearn": sklearn_checks, "imblearn": imblearn_checks}
STEPS = [("sampler", fastimb.RandomUnderSampler()), ("model", GaussianNB())]
SETTINGS = {
    "AugmentingOverSampler": {"augmenter": np.copy},
    "BalancedBaggingClassifier": {"n_estimators": 3},
    "BalancedRandomForestClassifier": {"n_estimators": 3},
    "ClusterCentroids": {"voting": "soft"},  # "auto" follows the container
    "EasyEnsembleClassifier": {"n_estimators": 2, "estimator": AdaBoostClassifier(n_estimators=4)},
    "InstanceHardnessThreshold": {"estimator": DecisionTreeClassifier(max_depth=2)},
    "KMeansSMOTE": {"cluster_balance_threshold": 0.01, "kmeans_estimator": 2},
    "Pipeline": {"steps": STEPS},
    "PriorCorrectedClassifier": {"estimator": Pipeline(STEPS)},
    "RUSBoostClassifier": {"n_estimators": 5},
    "SelfPacedEnsembleClassifier": {"n_estimators": 3},
    "SMOTENC": {"categorical_features": [1]},
}


def public_estimators():
    named = {name: getattr(each, name) for each in public_modules() for name in each.__all__}
    kinds = {name: kind for name, kind in named.items() if isinstance(kind, type)}
    return {
        name: kind
        for name, kind in sorted(kinds.items())
        if issubclass(kind, BaseEstimator) and not getattr(kind, "__abstractmethods__", None)
    }


class GivenOneHot:
    """The checks give a label for each row, which a multi-label sampler takes as a matrix."""

    def _read_target(self, y):
        if y is not None:
            codes = np.unique(np.asarray(y), return_inverse=True)[1].ravel()
            y = np.eye(codes.max(initial=0) + 2)[codes]
        return super()._read_target(y)


class MLSMOTE(GivenOneHot, fastimb.multilabel.MLSMOTE):
    pass


class MultiLabelOverSampler(GivenOneHot, fastimb.multilabel.MultiLabelOverSampler):
    pass


def above_the_least(y):
    return y > y.min()


MULTILABEL = {"MLSMOTE": MLSMOTE, "MultiLabelOverSampler": MultiLabelOverSampler}
ESTIMATORS = public_estimators() | MULTILABEL
SETTINGS["SMOGN"] = {"relevance": above_the_least}  # class labels have no outliers
SAMPLERS = {name for name, kind in ESTIMATORS.items() if issubclass(kind, fastimb.base.BaseSampler)}
PIPELINES = {"Pipeline", "PriorCorrectedClassifier"}
TAKE_ANY_VALUE = {
    name for name in SAMPLERS if name.startswith(("Augmenting", "Random", "Negative"))
}
TAKE_ANY_VALUE |= {"MultiLabelOverSampler", "SMOTEN"}

# A pattern of checks, the estimators that fail them, and why.
DIFFERENCES = [
    (
        "check_estimators_empty_data_messages",
        SAMPLERS | PIPELINES | {"NearestNeighbors"},
        "Wording: 'needs at least one row and one column'. An augmenter's rows have no columns.",
    ),
    (
        "check_dtype_object",
        SAMPLERS - TAKE_ANY_VALUE | {"NearestNeighbors"},
        "An object among numbers is a ValueError that names its column, and not NumPy's TypeError.",
    ),
    ("check_complex_data", {"NearestNeighbors"}, "Wording: the error names the column."),
    (
        "check_complex_data|check_target_type|check_samplers_(one_label|multiclass_ova)",
        {"SMOGN", *MULTILABEL},
        "They expect y to be refused, or read, as class labels.",
    ),
    (
        "check_samplers_(pandas|pandas_sparse|list|preserve_dtype)",
        set(MULTILABEL),
        "They expect a vector of labels back. test_multilabel.py checks each kind of matrix.",
    ),
    ("check_fit2d_1sample", {"SMOGN"}, "Wording: one value cannot be both rare and common."),
    ("check_fit2d_1feature", {"SMOTENC"}, "Wording: one column cannot be of both kinds."),
    ("check_positive_only_tag_during_fit", {"ValueDifferenceMetric"}, "Wording: not a code."),
    (
        "check_classifier_on_multilabel_or_multioutput_targets",
        PIPELINES | set(fastimb.ensemble.__all__),
        "Wording: the error gives the shape of y.",
    ),
    (
        "check_sample_weight_equivalence_on_(dense|sparse)_data",
        {"BalancedRandomForestClassifier", "RUSBoostClassifier"},
        "Classes are balanced by their rows, so repeating a row changes the draw.",
    ),
    (
        "check_dont_overwrite_parameters|check_estimators_overwrite_params",
        {"Pipeline"},
        "As in scikit-learn's Pipeline, the steps are fitted in place.",
    ),
    (
        "check_target_type|check_samplers_(?!sampling_strategy).*",
        {"TableSampler"},
        "It takes only tables, and these pass arrays.",
    ),
    ("check_supervised_y_2d", PIPELINES, "A sampler takes a column of labels with no warning."),
    (
        "check_fit1d|check_n_features_in.*|check_sampler_get_feature_names_out.*",
        {"AugmentingOverSampler"},
        "Its rows are images or texts: X may have one axis, and has no features to count or name.",
    ),
]


def failures(name, checks_of):
    estimator = clone(ESTIMATORS[name](**SETTINGS.get(name, {})))
    seeds = [key for key in estimator.get_params() if key.endswith("random_state")]
    listed, failed = set(), {}
    for instance, check in checks_of(estimator.set_params(**dict.fromkeys(seeds, 0))):
        inner = check
        while hasattr(inner, "func"):
            inner = inner.func
        listed.add(inner.__name__)
        np.random.seed(0)  # some checks draw their rows without a seed
        try:
            check(instance)
        except SkipTest:  # the array API's, unless SciPy was started for it
            listed.remove(inner.__name__)
        except Exception as error:
            failed[inner.__name__] = error
    return listed, failed


@pytest.mark.parametrize("library", CHECKS)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_only_the_listed_checks_fail(name, library):
    listed, failed = failures(name, CHECKS[library])
    known = "|".join(pattern for pattern, names, _ in DIFFERENCES if name in names)
    expected = {check for check in listed if re.fullmatch(known, check)}
    assert set(failed) == expected, failed
