import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

import fastimb
from fastimb.exceptions import ResamplingWarning
from fastimb.multilabel import (
    MLSMOTE,
    MultiLabelOverSampler,
    imbalance_ratios,
    mean_imbalance_ratio,
    scumble,
)
from fastimb.pipeline import make_pipeline
from tests import naive
from tests.cases import dense

SAMPLERS = [MultiLabelOverSampler, MLSMOTE]
NAMES = list("abcdefg")


def labelled(seed=0, shares=(0.6, 0.4, 0.3, 0.04, 0.05, 0, 0.045)):
    """Labels that depend on the rows. One is absent, and some rows have none."""
    generator = np.random.RandomState(seed)
    X = generator.normal(size=(300, 4))
    scores = X @ generator.normal(size=(4, len(shares))) + generator.normal(size=(300, len(shares)))
    return X, (scores.argsort(axis=0).argsort(axis=0) < 300 * np.array(shares)).astype(int)


X, Y = labelled()


@pytest.mark.parametrize("seed", range(3))
def test_measures_are_those_of_the_definition(seed):
    Y = labelled(seed)[1]
    np.testing.assert_array_equal(imbalance_ratios(Y), naive.imbalance_ratios(Y))
    assert mean_imbalance_ratio(sparse.coo_array(Y)) == np.nanmean(naive.imbalance_ratios(Y))
    np.testing.assert_allclose(scumble(Y, per_row=True), naive.scumble(Y), atol=1e-14)
    assert scumble(pd.DataFrame(Y)) == pytest.approx(naive.scumble(Y).mean())


def test_scumble_is_exactly_zero_for_equal_ratios_and_outlives_many_labels():
    Y = np.zeros((10, 2001), bool)
    Y[:7, 0] = Y[7:, 1:] = True
    assert scumble(Y) == 0
    Y[9, 0] = True
    assert 0 < scumble(Y, per_row=True)[9] < 0.001


@pytest.mark.parametrize("share", [0, 0.03, 0.25])
@pytest.mark.parametrize("seed", range(3))
def test_ml_ros_is_that_of_the_definition(seed, share):
    X, Y = labelled(seed)
    rows = naive.ml_ros(Y, round(300 * share), seed)
    sampler = MultiLabelOverSampler(sampling_strategy=share, random_state=seed)
    made = sampler.fit_resample(X, Y)
    np.testing.assert_array_equal(sampler.sample_indices_, rows)
    np.testing.assert_array_equal(np.hstack(made), np.hstack([X, Y])[rows])
    assert len(rows) == 300 + round(300 * share) or mean_imbalance_ratio(made[1]) < 6


@pytest.mark.filterwarnings("ignore::fastimb.exceptions.ResamplingWarning")
@pytest.mark.parametrize("k", [1, 4, 5])
@pytest.mark.parametrize("shares", [(0.6, 0.4, 0.04, 0.05, 0), (0.9, 0.8, 0.7, 0.6, 0.003, 0.009)])
def test_mlsmote_is_that_of_the_definition(k, shares):
    X, Y = labelled(k, shares)
    rows, labels = MLSMOTE(k_neighbors=k, random_state=1).fit_resample(X, Y)
    expected = naive.mlsmote(X, Y, k, 1)
    np.testing.assert_allclose(rows, expected[0])
    np.testing.assert_array_equal(labels, expected[1], strict=True)


@pytest.mark.parametrize("kind", SAMPLERS)
@pytest.mark.parametrize(
    "hold",
    [
        np.ndarray.tolist,
        lambda Y: Y.astype(bool),
        lambda Y: np.asfortranarray(Y, np.float32),
        sparse.csr_matrix,
        lambda Y: sparse.csc_array(Y.astype(np.int8)),
        lambda Y: pd.DataFrame(Y, columns=NAMES).astype({"a": bool, "b": "Int8"}),
        lambda Y: pd.DataFrame(Y).astype(pd.SparseDtype(int, 0)),
        lambda Y: pl.DataFrame(Y == 1, NAMES),
        lambda Y: pa.table(list(Y.T), NAMES),
    ],
)
def test_labels_come_back_in_kind(kind, hold):
    expected = hold(kind(random_state=0).fit_resample(X, Y)[1])
    made = kind(random_state=0).fit_resample(X, hold(Y))[1]
    assert type(made) is type(expected)
    if hasattr(made, "equals"):
        assert made.equals(expected)
    else:
        np.testing.assert_array_equal(dense(made), dense(expected), strict=True)


@pytest.mark.parametrize("kind", SAMPLERS)
def test_containers_chunks_and_threads_change_nothing(kind):
    expected = np.hstack(kind(random_state=0, n_jobs=1).fit_resample(X, Y))
    for rows in (sparse.csr_array(X), pd.DataFrame(X), pl.DataFrame(X)):
        made = kind(random_state=0, n_jobs=3).fit_resample(rows, sparse.csr_array(Y))
        np.testing.assert_array_equal(np.hstack(list(map(dense, made))), expected)
    chunks = kind(random_state=0).iter_resample(X, Y, chunk_size=7)
    np.testing.assert_array_equal(np.vstack(list(map(np.hstack, chunks))), expected)


@pytest.mark.parametrize("kind", SAMPLERS)
def test_sparse_labels_are_never_made_dense(kind):
    count = 200_000
    columns = np.where(np.arange(count) < 40, 999_999, 0)
    Y = sparse.csr_array((np.ones(count, bool), (np.arange(count), columns)))
    made = kind(random_state=0).fit_resample(np.arange(count)[:, None] * 1.0, Y)[1]
    assert made[:, [999_999]].sum() == 80
    with pytest.raises(ValueError, match=r"fastimb\.multilabel"):
        fastimb.RandomOverSampler().fit_resample(np.ones((count - 1, 1)), (Y[1:] + Y[:-1]))


@pytest.mark.parametrize("kind", SAMPLERS)
def test_in_a_pipeline_with_weights(kind):
    model = make_pipeline(kind(random_state=0), DecisionTreeClassifier())
    model.fit(X, Y, decisiontreeclassifier__sample_weight=np.full(len(Y), 2))
    assert model.predict(X).shape == Y.shape
    made = kind(random_state=0).fit_resample(X, Y)[1]
    assert model[-1].tree_.weighted_n_node_samples[0] == 2 * len(made) > 2 * len(Y)


def test_in_a_mixed_table_neighbours_vote_on_categories():
    table = pd.DataFrame({"x": [0, 0.1, 0.2, None, 8, 9, 9, 9, 9], "town": list("abbbccccc")})
    labels = pd.DataFrame({"common": True, "rare": np.arange(9) < 4})
    step = fastimb.TableSampler(MLSMOTE(k_neighbors=3, random_state=0))
    rows, made = step.fit_resample(table, labels)
    assert rows["town"][9:].tolist() == ["b"] * 4
    assert made[9:].all(axis=None)
    assert step.sampler_.sampling_strategy_ == {"rare": 4}
    with pytest.raises(ValueError, match="TableSampler"):
        fastimb.resample(table.join(labels), "rare", MLSMOTE())


def test_labels_to_grow_may_be_named():
    sampler = MLSMOTE(sampling_strategy=["c", 3])
    made = sampler.fit_resample(X, pd.DataFrame(Y, columns=NAMES))[1]
    assert sampler.sampling_strategy_ == {"c": 90, "d": 12}
    assert len(made) == 402
    for named, words in [([5], "no row has"), (["c"], "no column 'c'")]:
        with pytest.raises(ValueError, match=words):
            MLSMOTE(sampling_strategy=named).fit_resample(X, Y)


def test_scarce_labels_share_one_notice():
    with pytest.warns(ResamplingWarning, match="3 of the 3 labels") as notices:
        MLSMOTE(k_neighbors=20).fit_resample(X, Y)
    assert len(notices) == 1
    with pytest.raises(ValueError, match="Label 3 has 12 rows"):
        MLSMOTE(k_neighbors=20, on_small_class="error").fit_resample(X, Y)


@pytest.mark.parametrize("kind", SAMPLERS)
@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (Y[:, 0], r"shape \(300,\).*over_sampling"),
        (2 * Y, "holds 2"),
        (sparse.csr_array(-Y), "holds -1"),
        (np.where(Y, np.nan, 0), "holds nan"),
        (Y.astype(str), "values"),
        ([["a", "b"], ["a"]] * 150, "MultiLabelBinarizer"),
        (pd.DataFrame(Y, columns=NAMES).assign(c="x"), "text in column 'c'"),
        (pd.DataFrame(Y, columns=NAMES).assign(c=np.nan), "null in column 'c'"),
        (np.ma.masked_array(Y, np.eye(300, 7)), "masked values"),
        (0 * Y, "only zeros"),
        (Y[1:], "300 rows, but y has 299"),
    ],
)
def test_refusals(kind, labels, words):
    with pytest.raises(ValueError, match=words):
        kind().fit_resample(X, labels)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_other_samplers_point_here(hold):
    with pytest.raises(ValueError, match=r"MLSMOTE from fastimb\.multilabel"):
        fastimb.SMOTE().fit_resample(X, hold(Y))
