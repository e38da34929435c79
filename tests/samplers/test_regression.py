from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import fastimb
from fastimb import plot
from fastimb.exceptions import ParameterError, ResamplingWarning
from fastimb.pipeline import make_pipeline
from fastimb.regression import SMOGN, Relevance, relevance
from tests import naive
from tests.cases import dense


def skewed(seed=0, count=400, width=3):
    """Outliers on both sides."""
    X = np.random.RandomState(seed).normal(size=(count, width))
    return X, np.sinh(X[:, 0]) + X[:, 1] / 10


X, y = skewed()


@pytest.mark.parametrize("extremes", ["both", "high", "low"])
@pytest.mark.parametrize("count", range(200, 204))
def test_relevance_is_that_of_the_definition(extremes, count):
    y = skewed(count, count)[1]
    np.testing.assert_allclose(relevance(y, extremes)(y), naive.relevance(y, extremes), atol=1e-14)


def test_a_side_with_no_outliers_may_end_at_the_median():
    claims = [0] * 6 + [1, 2, 3, 4, 90]
    assert relevance(claims).points == [(0, 0), (4, 1)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("kind", "noise"), [("smogn", 0.01), ("smogn", 5), ("smoter", None)])
def test_rows_are_those_of_the_definition(seed, kind, noise):
    X, y = skewed(seed)
    made = SMOGN(kind=kind, perturbation=noise or 0, random_state=seed).fit_resample(X, y)
    for got, expected in zip(made, naive.smogn(X, y, seed, 5, noise), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-12)


def test_a_large_bin_chooses_noise_about_as_often_as_exact_medians_would():
    X, y = skewed(count=3000, width=9)
    table = pd.DataFrame(X).assign(y=y)
    result = fastimb.resample(table, "y", SMOGN(random_state=0), scale=None, lineage=True)
    new = result.data[result.data["synthetic"]]
    exact = naive.smogn(X, y, 0, perturbation=0)[1][-len(new) :]
    assert min(result.counts_before.values()) > 256
    assert 0.3 < np.isin(exact, y).mean() < 0.8
    assert new["step"].isna().mean() == pytest.approx(np.isin(exact, y).mean(), abs=0.03)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_units_of_x_change_nothing(metric):
    sampler = SMOGN(metric=metric, random_state=0)
    small, usual = (sampler.fit_resample(X * unit, y) for unit in (2.0**-20, 1))
    np.testing.assert_allclose(np.c_[small[0] * 2**20, small[1]], np.c_[usual])


@pytest.mark.parametrize(("strategy", "sizes"), [("balance", [200, 200]), ("extreme", [40, 360])])
def test_sizes(strategy, sizes):
    values = np.arange(400)
    sampler = SMOGN(sampling_strategy=strategy, relevance=lambda y: y >= 360, kind="smoter")
    made = sampler.fit_resample(X, values)[1]
    assert [(made < 360).sum(), (made >= 360).sum()] == sizes
    assert sampler.sampling_strategy_ == dict(zip(["0 to 359", "360 to 399"], sizes, strict=True))


@pytest.mark.parametrize(
    "hold",
    [
        np.ndarray.tolist,
        lambda y: y.astype(np.float32),
        lambda y: y.astype(np.int16),
        lambda y: pd.Series(y, name="price"),
        lambda y: pd.Series(y, dtype="Int32"),
        lambda y: pd.DataFrame({"price": y}),
        lambda y: pl.Series("price", y),
        lambda y: pa.array([Decimal(int(value)) for value in y], pa.decimal128(9, 0)),
    ],
)
def test_the_target_comes_back_in_kind(hold):
    whole = np.rint(y * 100)
    expected = SMOGN(random_state=0).fit_resample(X, whole)[1]
    made = SMOGN(random_state=0).fit_resample(X, given := hold(whole))[1]
    for name in ("__class__", "dtype", "type", "name"):
        assert getattr(made, name, None) == getattr(given, name, None)
    np.testing.assert_allclose(np.ravel(made).astype(float), expected, atol=0.5)


def test_containers_chunks_and_threads_change_nothing():
    expected = np.c_[SMOGN(random_state=0, n_jobs=1).fit_resample(X, y)]
    for rows in (sparse.csr_array(X), pd.DataFrame(X), pl.DataFrame(X), X.tolist()):
        made = SMOGN(random_state=0, n_jobs=3).fit_resample(rows, y)
        assert type(made[0]) is type(rows)
        np.testing.assert_allclose(np.c_[dense(made[0]), made[1]], expected, atol=1e-12)
    chunks = SMOGN(random_state=0).iter_resample(X, y, chunk_size=7)
    np.testing.assert_array_equal(np.vstack([np.c_[chunk] for chunk in chunks]), expected)


def test_threads_change_nothing_in_a_bin_that_takes_several():
    X, y = skewed(count=5000, width=9)
    one, three = (
        SMOGN(relevance=lambda y: y > 0.5, random_state=0, n_jobs=n).fit_resample(X, y)
        for n in (1, 3)
    )
    assert 1024 < (y > 0.5).sum() < 2500
    np.testing.assert_array_equal(np.c_[one], np.c_[three])


def test_a_pipeline_leans_towards_the_rare_values():
    prices = np.exp(X[:, 0])
    weights = {"ridge__sample_weight": np.ones(len(y))}
    model = make_pipeline(SMOGN(random_state=0), Ridge()).fit(X, prices, **weights)
    errors = [
        abs(m.predict(X) - prices)[prices > 4].mean() for m in (model, Ridge().fit(X, prices))
    ]
    assert errors[0] < 0.8 * errors[1]


def houses():
    town = np.where(X[:, 2] > 0, "Oslo", "Lima")
    return pd.DataFrame(
        {
            "id": np.arange(len(y)),
            "area": X[:, 0].astype(np.float32),
            "price": y,
            "rooms": pd.array(np.rint(X[:, 1] * 3), "Int8"),
            "age": np.where(X[:, 2] > 1, np.nan, X[:, 2]),
            "town": pd.Categorical(town),
            "coin": np.where(town == "Oslo", "krone", "sol"),
            "lift": np.arange(len(y)) % 2 == 0,
        }
    )


@pytest.mark.parametrize("kind", ["smogn", "smoter"])
def test_a_mixed_table(kind):
    table, sampler = houses(), SMOGN(kind=kind, random_state=0)
    result = fastimb.resample(table, "price", sampler, carry=["id"])
    made, (is_new, base, partner, step) = result.data, (c for _, c in result.lineage.items())
    assert made.dtypes.equals(table.dtypes)
    assert set(result.counts_after.values()) == {133}
    pd.testing.assert_frame_equal(made[~is_new], table.iloc[base[~is_new]].reset_index(drop=True))
    assert ((made["town"] == "Oslo") == (made["coin"] == "krone")).all()
    assert step[is_new].isna().any() == (kind == "smogn")
    assert made["price"].between(y.min(), y.max()).all()
    assert set(made["price"][is_new]) & set(y) <= {y.min(), y.max()}
    assert "price" in str(result)
    assert sum("synthetic" in line.get_label() for line in plot.scatter(result).lines) == 2
    assert result.realism().n_new == is_new.sum()

    # The target is the mean of the parents', each weighted by the distance to the other.
    for row in np.flatnonzero(step.notna())[::5]:
        ends = [table.iloc[base[row]], table.iloc[partner[row]]]
        bin_ = table[(result.sampler.relevance_(y) >= 0.5) & (y * ends[0]["price"] > 0)]
        numbers = table[["area", "rooms", "age"]].astype(float)
        numbers = numbers.fillna(numbers.mean())
        gap = numbers.iloc[base[row]] - numbers.iloc[partner[row]]
        apart = (gap.abs() / np.ptp(numbers.loc[bin_.index], axis=0)).sum()
        near, far = (
            share * apart + sum(made[name][row] != end[name] for name in ("town", "coin", "lift"))
            for share, end in zip((step[row], 1 - step[row]), ends, strict=True)
        )
        expected = (far * ends[0]["price"] + near * ends[1]["price"]) / (near + far)
        assert made["price"][row] == pytest.approx(expected)

    step = fastimb.TableSampler(sampler, carry=["id"])
    rows, prices = step.fit_resample(table.drop(columns="price"), table["price"])
    pd.testing.assert_frame_equal(rows.assign(price=prices)[list(table)], made)


@pytest.mark.parametrize("options", [{"within": ["town"]}, {"carry": ["area", "rooms", "age"]}])
def test_groups_and_a_table_of_categories_alone(options):
    table = pl.from_pandas(houses().drop(columns="id"))
    made = fastimb.resample(table, "price", SMOGN(k_neighbors=3, random_state=0), **options).data
    assert (made.schema, len(made)) == (table.schema, 399)
    assert ((made["town"] == "Oslo") == (made["coin"] == "krone")).all()


def test_noise_that_would_fill_a_wide_sparse_x_is_refused(monkeypatch):
    monkeypatch.setattr("fastimb._engine.limits.memory_limit", lambda: 10**8)
    rows, values = sparse.eye(12_000, format="csr"), np.arange(12_000)
    sampler = SMOGN(relevance=lambda y: y > 10_000, k_neighbors=1)
    with pytest.raises(MemoryError, match="kind='smoter'"):
        sampler.fit_resample(rows, values)
    assert sampler.set_params(kind="smoter").fit_resample(rows, values)[0].nnz < 24_000


def test_tiny_bins():
    values = np.r_[-50, np.linspace(0, 1, 397), 60, 61]
    sampler = SMOGN(relevance=Relevance([(-50, 1), (0, 0), (50, 1)]), random_state=0)
    with pytest.warns(ResamplingWarning, match="'-50 to -50' has 1 row|'60 to 61' has 2 rows"):
        made = sampler.fit_resample(X, values)[1]
    assert [(made == -50).sum(), (made > 59).sum()] == [133, 133]
    with pytest.raises(ValueError, match="k_neighbors=5 needs 6"):
        sampler.set_params(on_small_class="error").fit_resample(X, values)


@pytest.mark.parametrize(
    ("settings", "values", "words"),
    [
        ({}, np.arange(400), "no outliers.*Relevance"),
        ({"relevance": "low"}, np.exp(X[:, 0]), "no low outliers"),
        ({}, (y > 2) * y, "y is 0 in so many rows"),
        ({}, np.where(y > 2, np.nan, y), "missing or infinite"),
        ({}, np.ma.masked_greater(y, 2), "missing or infinite"),
        ({}, pd.Series(y, dtype="Float64").mask(y > 2), "missing or infinite"),
        ({}, y.astype(str), "one number for each row"),
        ({}, pd.Series(y).astype("category"), "holds categories"),
        ({}, y > 0, "holds bool"),
        ({}, X, r"shape \(400, 3\)"),
        ({}, y[1:], "400 rows, but y has 399"),
        ({"k_neighbors": naive.Neighbors()}, y, "k_neighbors as a number"),
        ({"threshold": 0}, y, "never crosses"),
        ({"relevance": abs}, y, "from 0 to 1"),
        ({"relevance": [(0, 0), (1, 1)]}, y, "such as a Relevance"),
        ({"sampling_strategy": 0.5}, y, "'balance' or 'extreme'"),
    ],
)
def test_refusals(settings, values, words):
    with pytest.raises(ValueError, match=words):
        SMOGN(**settings).fit_resample(X, values)


@pytest.mark.parametrize("points", [[(0, 1)], [(1, 0), (0, 1)], [(0, 0), (1, 2)], [0, 1], "high"])
def test_wrong_control_points(points):
    with pytest.raises(ParameterError, match="ascending"):
        Relevance(points)


def test_other_samplers_point_here_and_jobs_refuse_it(tmp_path):
    with pytest.raises(ValueError, match=r"fastimb\.regression\.SMOGN"):
        fastimb.SMOTE().fit_resample(X, y)
    houses().to_parquet(path := tmp_path / "in.parquet")
    with pytest.raises(ParameterError, match="only in memory"):
        fastimb.resample_file(path, tmp_path / "out.parquet", "rooms", SMOGN())
