import numpy as np
import pytest
import sklearn
from sklearn.datasets import load_iris, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import fastimb
from fastimb.datasets import make_imbalance
from fastimb.exceptions import raise_isinstance_error
from fastimb.model_selection import InstanceHardnessCV

IRIS = load_iris(return_X_y=True)


def test_make_imbalance_takes_a_dict_or_a_function(capsys):
    X, y = make_imbalance(*IRIS, sampling_strategy={0: 5}, random_state=0)
    assert np.bincount(y).tolist() == [5, 50, 50]
    assert not capsys.readouterr().out
    again, _ = make_imbalance(
        *IRIS, sampling_strategy=lambda y, size: {0: size}, random_state=0, verbose=True, size=5
    )
    np.testing.assert_array_equal(again, X)
    assert "{0: 5, 1: 50, 2: 50}" in capsys.readouterr().out


def test_make_imbalance_says_that_it_needs_a_strategy():
    with pytest.raises(ValueError, match="sampling_strategy must be a dict"):
        make_imbalance(*IRIS)


@pytest.mark.parametrize(("pos_label", "column"), [(None, 1), ("a", 0)])
def test_hardness_folds_deal_sorted_rows_in_turn(pos_label, column):
    X, codes = make_classification(90, 4, weights=[0.8], random_state=0)
    y, model = np.array(["a", "b"])[codes], LogisticRegression()
    chances = cross_val_predict(model, X, y, cv=4, method="predict_proba")[:, column]
    order = sorted(range(90), key=lambda row: (y[row], chances[row]))
    folds = InstanceHardnessCV(model, n_splits=4, pos_label=pos_label).split(X, y)
    assert [test.tolist() for _, test in folds] == [sorted(order[fold::4]) for fold in range(4)]


def test_hardness_folds_do_not_ignore_groups():
    with pytest.raises(ValueError, match="StratifiedGroupKFold"):
        next(InstanceHardnessCV(LogisticRegression()).split(*IRIS, groups=np.arange(150) % 9))


def test_hardness_folds_need_two_classes():
    with pytest.raises(ValueError, match="y has 3"):
        next(InstanceHardnessCV(LogisticRegression()).split(*IRIS))


@pytest.mark.parametrize("github", [False, True])
def test_show_versions(github, capsys):
    fastimb.show_versions(github=github)
    shown = capsys.readouterr().out.replace("`", "")
    assert f"fastimb: {fastimb.__version__}" in shown
    assert f"scikit-learn: {sklearn.__version__}" in shown


def test_isinstance_error_names_the_parameter():
    with pytest.raises(ValueError, match="k must be"):
        raise_isinstance_error("k", [int], "five")
