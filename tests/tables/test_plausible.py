"""together, within and vectors, and the orders that new rows keep."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastimb as f
from fastimb._kernels.orders import RUN, mend_orders
from fastimb.exceptions import ResamplingWarning
from fastimb.tables._rules import Comparisons
from tests.tables.frame_cases import LIBRARIES, convert, schema_of, values_of

SEED = {"random_state": 0}
SHRINK = {"on_small_class": "shrink"}
SMOTE = f.SMOTE(**SEED)

pytestmark = pytest.mark.filterwarnings("error::fastimb.exceptions.ResamplingWarning")


def name_of(sampler):
    return type(sampler).__name__


def shops(count=600, n_shops=4, seed=0):
    rng = np.random.default_rng(seed)
    label = rng.random(count) < 0.25
    zone = rng.integers(0, 12, count)
    return pd.DataFrame(
        {
            "id": np.arange(count),
            "x": rng.normal(size=count) + label,
            "y": rng.normal(size=count),
            "shop": rng.integers(0, n_shops, count),
            "zone": np.array(list("abcdefghijkl"))[zone],
            "fare": zone * 2.5,
            "label": label,
        }
    )


def parents(result):
    new = result.lineage[result.lineage["synthetic"]]
    return (
        new["base_row"].to_numpy(),
        new["neighbor_row"].to_numpy(int),
        new["step"].to_numpy(float),
    )


# together


@pytest.mark.parametrize(
    "sampler",
    [
        SMOTE,
        f.SMOTENC("auto", **SEED),
        f.SMOTEENN(**SEED),
        f.SVMSMOTE(**SEED),
        f.RandomOverSampler(shrinkage=1, **SEED),
        f.ClusterCentroids(sampling_strategy={False: 20}, **SEED),
    ],
    ids=name_of,
)
def test_columns_together_are_one_real_rows(sampler):
    table = shops()
    data = f.resample(table, "label", sampler, carry=["id"], together=[["id", "zone", "fare"]]).data
    assert (
        data[["zone", "fare"]].values.tolist()
        == table.loc[data["id"], ["zone", "fare"]].values.tolist()
    )
    assert not data["x"].isin(table["x"]).all()


def test_together_takes_the_nearer_parent_and_changes_nothing_else():
    table = shops().drop(columns="zone")
    loose = f.resample(table, "label", SMOTE, carry=["id"])
    tied = f.resample(table, "label", SMOTE, carry=["id"], together=["id", "fare"])
    base, partner, step = parents(loose)
    assert tied.data["id"][len(table) :].tolist() == np.where(step > 0.5, partner, base).tolist()
    pd.testing.assert_frame_equal(
        *(each.data.drop(columns=["id", "fare"]) for each in (loose, tied))
    )


# within


@pytest.mark.parametrize("sizes", [[700, 300, 40, 9], [7] * 150], ids=["uneven", "many"])
def test_neighbours_within_a_group_are_its_nearest(sizes):
    rng = np.random.default_rng(1)
    shop = np.tile(rng.permutation(np.repeat(np.arange(len(sizes)), sizes)), 3)
    points, count = rng.integers(0, 30, (len(shop), 2)).astype(float), sum(sizes)  # with ties
    table = pd.DataFrame(points).assign(shop=shop, label=np.arange(len(shop)) < count)
    sampler = f.SMOTE(k_neighbors=3, sampling_strategy={True: 40 * count}, **SEED)
    base, partner, _ = parents(f.resample(table, "label", sampler, within=["shop"], scale=None))
    gaps = ((points[:count, None] - points[:count]) ** 2).sum(axis=2)
    gaps[(shop[:count, None] != shop[:count]) | np.eye(count, dtype=bool)] = np.inf
    nearest = np.argsort(gaps, axis=1, kind="stable")[:, :3]
    assert set(zip(base, partner, strict=True)) == {
        (i, j) for i in range(count) for j in nearest[i]
    }


@pytest.mark.parametrize(
    "sampler",
    [
        f.ADASYN(exact_counts=True, **SEED),
        f.BorderlineSMOTE(kind="borderline-2", **SEED),
        f.SVMSMOTE(**SEED),
        f.SMOTENC("auto", **SEED),
        f.SMOTETomek(**SEED),
    ],
    ids=name_of,
)
def test_no_new_row_mixes_groups(sampler):
    table = shops().assign(site=lambda t: np.where(t["id"] % 2, "north", None))
    result = f.resample(table, "label", sampler, carry=["id", "site"], within=["shop", "site"])
    base, partner, _ = parents(result)
    keys = table["shop"].to_numpy() * 2 + table["id"].to_numpy() % 2
    assert len(base) > 100
    assert (keys[base] == keys[partner]).all()
    assert (result.roles["shop"], result.roles["site"]) == ("within", "carry")


@pytest.mark.parametrize(
    "sampler",
    [f.TomekLinks(), f.EditedNearestNeighbours(), f.EditedNearestNeighbours(kind_sel="mode")],
    ids=["tomek", "enn", "enn-mode"],
)
def test_cleaning_within_groups_is_cleaning_each(sampler, either_editing):
    table, options = shops(900, 3)[["id", "x", "y", "shop", "label"]], {"scale": None}
    kept = f.resample(table, "label", sampler, carry=["id"], within=["shop"], **options).data
    each = [
        f.resample(t, "label", sampler, carry=["id"], **options) for _, t in table.groupby("shop")
    ]
    assert sorted(kept["id"]) == sorted(pd.concat(result.data for result in each)["id"])
    assert len(kept) < len(table)


def test_adasyn_weighs_rows_by_their_own_groups_neighbours():
    table = shops(400, 30)[["x", "y", "shop", "label"]]
    sampler = f.ADASYN(sampling_strategy={True: 50_000}, **SEED, **SHRINK)
    with pytest.warns(ResamplingWarning):
        base = parents(f.resample(table, "label", sampler, within=["shop"], scale=None))[0]
    points, shop, label = table[["x", "y"]].to_numpy(), table["shop"].values, table["label"].values
    gaps = ((points[:, None] - points) ** 2).sum(axis=2)
    gaps[(shop[:, None] != shop) | np.eye(400, dtype=bool)] = np.inf
    nearest = np.argsort(gaps, axis=1)[:, :5]
    hard = (~label[nearest] & (np.take_along_axis(gaps, nearest, 1) < np.inf)).sum(axis=1) * label
    np.testing.assert_allclose(
        np.bincount(base, minlength=400), hard / hard.sum() * len(base), atol=2
    )


def test_small_groups_follow_on_small_class_with_one_notice():
    table = shops(900, 60).drop(columns="id").assign(label=np.minimum(np.arange(900) % 7, 2))
    sizes = table[table["label"] < 2].groupby(["label", "shop"]).size()
    with pytest.raises(
        ValueError, match=rf"^{(sizes[0] <= 5).sum()} of the 60 groups of 'shop'.*shrink"
    ):
        f.resample(table, "label", SMOTE, within=["shop"])
    with pytest.warns(ResamplingWarning) as caught:
        result = f.resample(table, "label", f.SMOTE(**SEED, **SHRINK), within=["shop"])
    assert len(caught) == 1
    assert result.warnings[0].startswith(
        f"{sizes[sizes <= 5].index.get_level_values(1).nunique()} of"
    )
    base, partner, _ = parents(result)
    is_alone = sizes[list(zip(table["label"][base], table["shop"][base], strict=True))] == 1
    assert (table["shop"].values[base] == table["shop"].values[partner]).all()
    assert (base == partner).tolist() == is_alone.tolist()
    assert is_alone.any()


@pytest.mark.parametrize(
    "sampler",
    [f.NearMiss(), f.ClusterCentroids(), f.OneSidedSelection(), f.FunctionSampler()],
    ids=name_of,
)
def test_samplers_that_cannot_keep_to_groups_say_so(sampler):
    with pytest.raises(ValueError, match="takes no within"):
        f.resample(shops(60), "label", sampler, carry=["id"], within=["shop"])


# vectors


def embedded(dtype, count=120, null_every=None):
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(count, 6)) * [1, 2, 3, 40, 5, 6]).astype(np.float32)
    rows = [
        None if null_every and i % null_every == 1 else r for i, r in enumerate(matrix.tolist())
    ]
    return matrix, pa.table({"v": pa.array(rows, dtype), "label": np.arange(count) % 4 == 0})


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("dtype", [pa.list_(pa.float32()), pa.list_(pa.float32(), 6)], ids=str)
def test_a_vector_gets_the_rows_of_its_matrix(library, dtype):
    matrix, table = embedded(dtype)
    given = convert(table, library)
    data = f.resample(given, "label", SMOTE, vectors=["v"]).data
    expected = SMOTE.fit_resample(matrix, table["label"].to_numpy())[0]
    assert schema_of(data) == schema_of(given)
    assert values_of(data)["v"] == expected.tolist()


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_null_vector_is_like_a_null_number(library):
    matrix, table = embedded(pa.large_list(pa.float32()), null_every=3)
    result = f.resample(convert(table, library), "label", SMOTE, vectors=["v"], lineage=True)
    made = values_of(result.data)
    for row in range(len(table), len(made["v"])):
        base, partner, step = (made[key][row] for key in ("base_row", "neighbor_row", "step"))
        end = matrix[base if partner % 3 == 1 else partner]
        expected = pytest.approx(matrix[base] + step * (end - matrix[base]), abs=1e-4)
        assert made["v"][row] is None if base % 3 == 1 else made["v"][row] == expected


def test_a_vector_has_the_say_of_one_column():
    matrix, table = embedded(pa.list_(pa.float32()))
    x = np.random.default_rng(1).normal(size=len(table))
    result = f.resample(table.to_pandas().assign(x=x), "label", SMOTE, vectors=["v"])
    flat = pd.DataFrame(np.c_[matrix / matrix.var(axis=0).sum() ** 0.5, x / x.std()])
    plain = f.resample(flat.assign(label=table["label"].to_numpy()), "label", SMOTE, scale=None)
    pd.testing.assert_frame_equal(result.lineage, plain.lineage)


@pytest.mark.parametrize(
    "sampler",
    [
        f.SMOTENC("auto", **SEED),
        f.SMOTEENN(**SEED),
        f.RandomOverSampler(shrinkage=0.1, **SEED),
        f.ClusterCentroids(**SEED),
    ],
    ids=name_of,
)
def test_other_methods_make_vectors_in_their_own_units(sampler):
    table = shops(200)[["x", "zone", "label"]]
    table["v"] = [[1000 + 10 * x, -x] for x in table["x"]]
    result = f.resample(table, "label", sampler, vectors=["v"])
    x, vectors = result.data["x"].to_numpy(), np.array(result.data["v"].tolist())
    np.testing.assert_allclose(vectors, np.c_[1000 + 10 * x, -x], atol=6)
    assert not np.isin(vectors[:, 1], -table["x"]).all()
    assert type(result.data["v"].iloc[-1]) is list
    assert result.copied_share < 1


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        ([1.0], "vectors of 2 numbers, but of 1 in row 7"),
        ([1.0, None], "missing or infinite number in row 7"),
        ([np.inf, 1.0], "missing or infinite number in row 7"),
    ],
)
@pytest.mark.parametrize("library", LIBRARIES)
def test_faulty_vectors_are_named(library, odd, message):
    rows = [None, *([[1.0, 2.0]] * 6), odd, *([[3.0, 4.0]] * 12)]
    table = convert(pa.table({"v": rows, "label": np.arange(20) < 8}), library)
    with pytest.raises(ValueError, match=f"'v' has .*{message}"):
        f.resample(table, "label", vectors=["v"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vectors": ["x"]}, "does not hold lists of numbers"),
        ({"vectors": ["x"], "carry": ["x"]}, "both carry and vectors"),
        ({"within": ["label"]}, "is the target"),
        ({"together": [["zone", "fair"]]}, "Did you mean 'fare'"),
    ],
)
def test_mistaken_columns_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        f.resample(shops(), "label", **options)


# Orders


def stays(count=400):
    rng = np.random.default_rng(0)
    booked = [dt.date(2024, 1, 1) + dt.timedelta(int(n)) for n in rng.integers(0, 900, count)]
    start = np.array(booked, "datetime64[us]") + rng.integers(1, 48, count).astype("timedelta64[h]")
    end = (start + np.timedelta64(1, "h")).astype("datetime64[ms]")
    return pa.table(
        {
            "booked": booked,
            "start": start,
            "end": pa.array(end, mask=rng.random(count) < 0.3),
            "x": rng.normal(size=count),
            "label": np.arange(count) % 4 == 0,
        }
    )


@pytest.mark.parametrize("together", [None, [["start"]]], ids=["nulls", "together"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_orders_hold_across_units_and_along_a_chain(library, together):
    data = f.resample(convert(stays(), library), "label", SMOTE, together=together).data
    made = pd.DataFrame(values_of(data))
    assert not (made["start"] >= made["end"]).any()
    assert not (pd.to_datetime(made["booked"]) > made["start"]).any()
    assert values_of(data) == values_of(f.resample(stays(), "label", SMOTE, together=together).data)


@pytest.mark.parametrize("seed", range(20))
def test_the_orders_found_are_those_that_every_row_keeps(seed):
    """Chains with ties, gaps and one late slip, in any order of the columns."""
    rng = np.random.default_rng(seed)
    X = np.cumsum(rng.integers(rng.integers(0, 2, 9), 40, (700, 9)), axis=1).astype(float)
    X[rng.random(X.shape) < 0.1 * (seed % 4)] = np.nan
    X[rng.integers(400, 700), rng.integers(9)] += 50
    X = rng.permutation(np.c_[X, rng.normal(100, 30, 700)], axis=1)
    names, orders = Comparisons(pd.DataFrame(X), 0, list(range(10))).orders()
    expected = {
        (a, b, not (X[:, a] == X[:, b]).any())
        for a, b in np.argwhere(~np.eye(10, dtype=bool))
        if not (X[:, a] > X[:, b]).any() and np.nanmax(X[:, a]) >= np.nanmin(X[:, b])
    }
    assert expected
    assert {(names[a], names[b], bool(strict)) for a, b, strict in orders} == expected


@pytest.mark.parametrize("count", [1, RUN, 2 * RUN + 1])
@pytest.mark.parametrize("seed", range(5))
def test_orders_are_mended_in_turn_until_none_is_broken(seed, count):
    rng = np.random.default_rng(seed)
    other = rng.integers(1, 4, (7, count)).cumsum(axis=0).astype(float)
    own = other + rng.integers(-4, 5, other.shape)
    own[rng.random(own.shape) < 0.1] = np.nan
    orders = rng.permutation(np.c_[np.argwhere(np.tri(7, k=-1).T), rng.integers(2, size=21)])
    expected = np.zeros(own.shape, bool)
    for _ in range(7):
        for low, high, strict in orders:
            a, b = np.where(expected, other, own)[[low, high]]
            expected[[low, high]] |= a >= b if strict else a > b
    taken = np.zeros(own.shape, bool)
    mend_orders(orders.astype(np.uint32), own, other, taken, np.empty((7, RUN)), np.empty(7, int))
    np.testing.assert_array_equal(taken, expected)


def test_only_rows_that_broke_an_order_are_changed():
    table = stays().to_pandas().drop(columns="booked")
    result = f.resample(table, "label", SMOTE)
    base, partner, step = parents(result)
    start, end = (table[name].to_numpy() for name in ("start", "end"))
    moved = start[base] + np.rint(step * (start[partner] - start[base]).astype(float)).astype(int)
    broke = np.isnat(end[partner]) & (moved >= end[base])
    assert 0 < broke.sum() < np.isnat(end[partner]).sum()
    np.testing.assert_array_equal(result.data["start"][400:], np.where(broke, start[base], moved))
