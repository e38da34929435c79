"""Under the patch, imbalanced-learn's own classes give fastimb's rows."""

import inspect
import logging
import os
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.over_sampling import SMOTE
from imblearn.over_sampling._smote.base import BaseSMOTE
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression

import fastimb
from benchmarks.workloads import peer_class
from fastimb._imblearn import STEPS, peer_classes
from tests.cases import assert_same, each

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# The libraries round integers differently, so the rows show which one ran.
X, Y = np.random.default_rng(0).integers(0, 100, (120, 3)), (np.arange(120) % 4 == 0).astype(int)
THEIRS = SMOTE(random_state=0).fit_resample(X, Y)


@pytest.fixture
def ours():
    return fastimb.SMOTE(random_state=0).fit_resample(X, Y)


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "fastimb")
    fastimb.patch_imblearn()
    yield caplog
    fastimb.unpatch_imblearn()


@each()
def test_each_sampler_runs_on_the_engine_and_pickles_without_it(case, log):
    X, y = case.smooth()
    sampler = case.make(peer_class(case.name))
    assert_same(sampler.fit_resample(X, y), case.make().fit_resample(X, y))
    assert {record.levelname for record in log.records} == {"INFO"}
    assert b"fastimb" not in pickle.dumps(sampler)


def test_fitted_attributes_are_set(log):
    sampler = peer_class("BorderlineSMOTE")()
    sampler.fit_resample(X, Y)
    assert (list(sampler.in_danger_indices), sampler.nn_m_.n_neighbors) == ([1], 11)


def test_one_call_undoes_the_patch(ours):
    before = joblib.Parallel.__call__
    fastimb.patch_imblearn()
    fastimb.patch_imblearn()
    sampler = SMOTE(random_state=0)
    assert isinstance(sampler, BaseSMOTE)
    assert_same(sampler.fit_resample(X, Y), ours)
    fastimb.unpatch_imblearn()
    assert_same(sampler.fit_resample(X, Y), THEIRS)
    assert joblib.Parallel.__call__ is before
    assert not np.array_equal(ours[0], THEIRS[0])


def test_pipelines_and_ensembles(ours, log):
    model = make_pipeline(SMOTE(random_state=0), LogisticRegression()).fit(X, Y)
    np.testing.assert_array_equal(model[-1].coef_, LogisticRegression().fit(*ours).coef_)
    BalancedBaggingClassifier(n_estimators=3, random_state=0).fit(X, Y)
    assert log.text.count("fastimb ran RandomUnderSampler") == 3


def test_a_subclass_that_wraps_the_method_runs_on_the_engine(ours, log):
    class Negated(SMOTE):
        def _fit_resample(self, X, y):
            X, y = super()._fit_resample(X, y)
            return -X, y

    assert_same(Negated(random_state=0).fit_resample(X, Y), (-ours[0], ours[1]))


def test_sizes_that_a_caller_sets_for_over_sampling_are_followed(log):
    sampler = SMOTE(random_state=0).fit(X, Y)
    sampler.sampling_strategy_ = {1: 7}
    expected = fastimb.SMOTE(sampling_strategy={1: 37}, random_state=0).fit_resample(X, Y)
    assert_same(sampler._fit_resample(X, Y), expected)


def test_a_subclass_that_changes_the_method_falls_back(log):
    class Zeros(SMOTE):
        def _generate_samples(self, *args):
            return 0 * super()._generate_samples(*args)

    class Fewer(peer_class("RandomUnderSampler")):
        def _fit_resample(self, X, y):
            self.sampling_strategy_[0] = 7
            return super()._fit_resample(X, y)

    assert not Zeros().fit_resample(X, Y)[0][120:].any()
    assert "left Zeros() to imbalanced-learn. It overrides _generate_samples." in log.text
    assert len(Fewer().fit_resample(X, Y)[1]) == 37
    assert "left Fewer() to imbalanced-learn" in log.text


def test_every_method_that_a_subclass_could_change_is_watched():
    around = {"_check_X_y", "_fit_resample", "_more_tags", "fit", "fit_resample"}
    methods = {
        name
        for kind in peer_classes().values()
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if method.__module__.startswith("imblearn") and not name.startswith("__")
    }
    assert methods - around == set(STEPS)


def test_what_fastimb_refuses_is_left_to_the_original(log):
    with pytest.raises(ValueError, match="n_samples_fit"):  # scikit-learn's wording
        SMOTE(k_neighbors=50).fit_resample(X, Y)
    assert "left SMOTE(k_neighbors=50) to imbalanced-learn" in log.text


def test_joblibs_workers_follow_the_patch_on_and_off(ours, log):
    def in_a_worker():
        return joblib.Parallel(2)([joblib.delayed(SMOTE(random_state=0).fit_resample)(X, y=Y)] * 2)

    for made in in_a_worker():
        assert_same(made, ours)
    fastimb.unpatch_imblearn()
    for made in in_a_worker():
        assert_same(made, THEIRS)


def test_run_gives_a_script_what_python_would(ours, tmp_path):
    (tmp_path / "beside.py").write_text(f"X, y = {X.tolist()}, {Y.tolist()}")
    (script := tmp_path / "train.py").write_text(
        "import sys, beside\n"
        "from imblearn.over_sampling import SMOTE\n"
        "X, y = SMOTE(random_state=0).fit_resample(beside.X, beside.y)\n"
        "print(__name__, sys.argv[1:], sum(map(sum, X)))\n"
        "raise ValueError('its own')\n"
    )
    words = ["--help", "--", "x"]
    done = subprocess.run(
        [sys.executable, "-m", "fastimb", "run", script, *words],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout == f"__main__ {words} {ours[0].sum()}\n"
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "ValueError: its own")
