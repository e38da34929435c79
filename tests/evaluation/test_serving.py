"""From a comparison to a model that predicts the same where fastimb cannot be imported."""

import pickle
import subprocess
import sys
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline as make_stock_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from fastimb import SMOTE, NegativeSampler, RandomUnderSampler, compare
from fastimb.ensemble import BalancedRandomForestClassifier, SelfPacedEnsembleClassifier
from fastimb.evaluation import PriorCorrectedClassifier
from fastimb.evaluation._reading import encoder_for
from fastimb.pipeline import make_pipeline
from fastimb.tables._roles import Keywords

N = 240
RNG = np.random.default_rng(0)
STEPS = RNG.integers(0, 9, N).tolist()
LABELS = np.where(RNG.random(N) < 0.06 * np.array(STEPS), "bad", "fine")
X, Y = make_classification(N, 5, weights=[0.8], class_sep=0.7, random_state=0)
X3, Y3 = make_classification(
    N, 5, n_informative=3, n_classes=3, weights=[0.7, 0.2], class_sep=0.6, random_state=0
)
START = pd.Timestamp("2024-01-01", tz="America/New_York")
KINDS = {
    "count": lambda n: n,
    "price": lambda n: Decimal(n) / 4,
    "at": lambda n: START + timedelta(hours=n),
    "day": lambda n: date(2024, 1, 1 + n),
    "clock": lambda n: time(n, 30),
    "wait": lambda n: timedelta(minutes=n),
    "town": lambda n: "abcdefghi"[n],
    "flag": lambda n: n > 4,
    "vector": lambda n: [n / 2, -n / 2],
}
# Each column is null in the first row, and otherwise follows STEPS.
ARROW = pa.table({name: [None, *map(kind, STEPS[1:])] for name, kind in KINDS.items()})
ARROW = ARROW.append_column("shop", ARROW["town"].dictionary_encode())
ARROW = ARROW.append_column("order_id", pa.array(range(N)))
TABLES = {
    "pandas": ARROW.to_pandas().astype({"count": "Int64"}),
    "pandas on arrow": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow(ARROW),
    "arrow": ARROW,
}
TABLE = TABLES["pandas"]

SERVER = """
import pickle, sys
sys.modules["fastimb"] = None  # which makes every import of it fail
pairs = pickle.load(sys.stdin.buffer)
pickle.dump([(m.predict(X), m.predict_proba(X)) for m, X in pairs], sys.stdout.buffer)
"""


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def served(model):
    stored = pickle.dumps(model.for_serving())
    assert b"fastimb" not in stored
    return pickle.loads(stored)


def test_every_method_predicts_the_same_in_a_process_without_fastimb():
    paced = SelfPacedEnsembleClassifier(LogisticRegression(), 2, random_state=0)
    samplers = [SMOTE(random_state=0), NegativeSampler(0.5, random_state=0)]
    result = compare(LogisticRegression(), TABLE, LABELS, samplers, 2, rivals=[paced])
    pairs = [(result.refit(name), TABLE) for name in result.scores]
    assert len(pairs) == 6
    under = make_pipeline(RandomUnderSampler(random_state=0), LogisticRegression())
    pairs.append((PriorCorrectedClassifier(under).fit(X, Y), X))
    pairs.append((compare(KNeighborsClassifier(), X3, Y3, [], 2).refit("tuned threshold"), X3))
    sent = pickle.dumps([(model.for_serving(), rows) for model, rows in pairs])
    ran = subprocess.run(
        [sys.executable, "-c", SERVER], input=sent, stdout=subprocess.PIPE, check=True
    )
    for (model, rows), (labels, chances) in zip(pairs, pickle.loads(ran.stdout), strict=True):
        np.testing.assert_array_equal(labels, model.predict(rows))
        np.testing.assert_allclose(chances, model.predict_proba(rows), atol=1e-12)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_kind_of_column_is_encoded_alike_in_every_library_and_batch(table):
    encoder = encoder_for(table, Keywords(carry=["order_id"], vectors=["vector"]))
    with config_context(transform_output="pandas"):
        got = encoder.fit_transform(table)
    steps, null = np.array(STEPS), np.arange(N) == 0
    number = np.where(null, 0, steps - steps[1:].mean())
    number, indicator = number / number.std(), (null - null.mean()) / null.std()
    towns = [*((steps == n) & ~null for n in range(9)), null]
    expected = [number, number, indicator, indicator, *[number, indicator] * 4, *towns]
    expected += [(steps <= 4) & ~null, (steps > 4) & ~null, null]
    expected += [number / 2**0.5, -number / 2**0.5, *towns]
    np.testing.assert_allclose(got, np.transpose(expected), atol=1e-5)
    loaded = pickle.loads(pickle.dumps(encoder))
    for rows in (slice(0, 1), slice(1, 2)):
        np.testing.assert_array_equal(loaded.transform(table[rows]), got[rows])


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_model_that_reads_categories_is_served_with_them(table):
    model = HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=3)
    fitted = compare(model, table, LABELS, [], 2).refit("nothing")
    read = fitted[0].transform(table)
    assert list(read) == [*list(KINDS)[:-1], "vector_0", "vector_1", "shop"]
    assert list(read.select_dtypes("category")) == ["town", "shop"]
    assert read.isna().sum().tolist() == [1] * 11
    np.testing.assert_array_equal(served(fitted).predict_proba(table), fitted.predict_proba(table))


def test_a_served_table_may_differ_in_all_that_means_nothing():
    model = served(compare(LogisticRegression(), TABLE, LABELS, [], 2).refit("nothing"))
    later = TABLE.assign(at=TABLE["at"].dt.tz_convert("UTC").dt.as_unit("ns"), note="new")
    later = later.astype({"count": float, "shop": object}).drop(columns="order_id").iloc[:, ::-1]
    np.testing.assert_array_equal(model.predict_proba(later), model.predict_proba(TABLE))
    unseen = [model.predict_proba(TABLE.assign(town=name)) for name in ("Oslo", "Rome")]
    np.testing.assert_array_equal(*unseen)
    with pytest.raises(KeyError, match="town"):
        model.predict(TABLE.drop(columns="town"))


def test_infinity_is_refused_with_its_column():
    with pytest.raises(ValueError, match="'ratio' holds infinity"):
        compare(LogisticRegression(), TABLE.assign(ratio=np.inf), LABELS, [], 2)


@pytest.mark.parametrize(("X", "y"), [(X, Y), (X3, Y3)], ids=["binary", "multi-class"])
@pytest.mark.parametrize("model", [KNeighborsClassifier(), RidgeClassifier()], ids=str)
def test_a_refit_is_what_a_fold_with_those_rows_scored(model, X, y):
    model, smote = make_stock_pipeline(StandardScaler(), model), SMOTE(random_state=0)
    rows = np.arange(N)
    scored = compare(model, X, y, smote, [(rows[:160], rows[160:])])
    first = compare(model, X[:160], y[:160], smote, [(rows[:80], rows[80:160])])
    for name, scores in scored.scores.items():
        assert served(first.refit(name)).score(X[160:], y[160:]) == scores["accuracy"][0], name
    tuned, plain = served(first.refit("tuned threshold")), first.refit("nothing")
    respond = "predict_proba" if hasattr(plain, "predict_proba") else "decision_function"
    np.testing.assert_array_equal(getattr(tuned, respond)(X), getattr(plain, respond)(X))
    assert (tuned.predict(X) != plain.predict(X)).any()
    if y.max() == 1:
        assert tuned[-1].threshold == scored.thresholds[0]


def test_refit_gives_the_winner_on_all_rows_with_their_weights():
    weights = 1.0 + np.arange(N) % 3
    result = compare(LogisticRegression(), X, Y, [], 2, sample_weight=weights, scoring="recall")
    result.scores["class weights"]["recall"] = result.scores["nothing"]["recall"] + 0.9
    expected = LogisticRegression(class_weight="balanced").fit(X, Y, weights)
    np.testing.assert_array_equal(result.refit()[-1].coef_, expected.coef_)
    with pytest.raises(ValueError, match="method must be"):
        result.refit("SMOTE")


def test_a_pickled_comparison_holds_no_rows():
    stored = pickle.dumps(result := compare(LogisticRegression(), X, Y, [], 2))
    assert X[0].tobytes() not in stored
    assert str(pickle.loads(stored)) == str(result)
    with pytest.raises(ValueError, match="holds no rows"):
        pickle.loads(stored).refit()
    assert result.refit().predict(X).shape == (N,)


def test_a_comparison_with_only_what_0_2_pickled_still_prints():
    result = compare(LogisticRegression(), X, Y, [], 2)
    verdict = result.verdict()
    for name in ("weights", "found", "failures", "split", "thresholds", "_refit"):
        del vars(result)[name]
    assert " ".join(str(result).split()).startswith(verdict)


def test_what_cannot_load_without_fastimb_is_refused():
    forest, paced = (
        BalancedRandomForestClassifier(2),
        SelfPacedEnsembleClassifier(RidgeClassifier()),
    )
    result = compare(LogisticRegression(), X, Y, [], 2, rivals={"forest": forest})
    with pytest.raises(TypeError, match="holds a BalancedRandomForestClassifier"):
        result.refit("forest").for_serving()
    with pytest.raises(ValueError, match="predict_proba"):
        paced.set_params(n_estimators=2).fit(X, Y).for_serving()


@pytest.mark.parametrize(("X", "y"), [(X, Y), (X3, Y3)], ids=["binary", "multi-class"])
@pytest.mark.parametrize("model", [LogisticRegression(), DecisionTreeClassifier()], ids=str)
def test_a_served_model_keeps_its_correction(model, X, y):
    pipeline = make_pipeline(StandardScaler(), RandomUnderSampler(random_state=0), model)
    corrected = PriorCorrectedClassifier(pipeline).fit(X, np.array(["usual", "rare", "odd"])[y])
    loaded = served(corrected)
    np.testing.assert_allclose(loaded.predict_proba(X), corrected.predict_proba(X), atol=1e-12)
    np.testing.assert_array_equal(loaded.predict(X), corrected.predict(X))
    np.testing.assert_array_equal(loaded.classes_, corrected.classes_)
