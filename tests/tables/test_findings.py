"""What is found about a table's columns and labels with no keyword, and what is left alone."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastimb as f
from fastimb.regression import SMOGN
from tests.batch.batch_cases import untold
from tests.tables.frame_cases import LIBRARIES, convert, values_of

N, SEED = 600, {"random_state": 0}
SMOTE = f.SMOTE(**SEED)
RNG = np.random.default_rng(0)
ORDERS = pd.DataFrame({"amount": RNG.gamma(2, 40, N), "age": RNG.uniform(18, 80, N)})
ORDERS["fraud"] = RNG.permutation(N) < 100

pytestmark = pytest.mark.filterwarnings("error::fastimb.exceptions.ResamplingWarning")


def smoted(columns, sampler=SMOTE, **keywords):
    return f.resample(ORDERS.assign(**columns), "fraud", sampler, **keywords)


def new_rows(columns, sampler=SMOTE, **keywords):
    result = smoted(columns, sampler, **keywords)
    return result.data[result.lineage["synthetic"]]


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_gets_the_same_findings_and_rows(library):
    result = f.resample(convert(untold(), library), "label", SMOTE)
    assert result.found == [
        "id is an id of rows",
        "n is an id of rows",
        "shop_id is an id that repeats",
        "embedding holds vectors of 4 numbers",
        "unit holds vectors of 3 numbers",
        "the floats in member are whole numbers",
        "the vectors in unit have unit length",
        "town_0, town_1, town_2 and town_3 are one-hot",
        "zone determines the fare's",
        "the hour of at determines hour",
    ]
    assert all(f"found     {text}" in result.summary() for text in result.found)
    assert values_of(result.data) == values_of(f.resample(untold(), "label", SMOTE).data)


def test_nothing_is_found_without_scaling():
    table = untold().select(["n", "member", "hour", "shop_id", "label"]).to_pandas()
    result = f.resample(table, "label", SMOTE, scale=None)
    assert not result.found
    X = SMOTE.fit_resample(table.drop(columns="label"), table["label"])[0]
    pd.testing.assert_frame_equal(result.data.drop(columns="label"), X)


# Ids

UNIQUE, REPEATED = RNG.choice(10**9, N, replace=False), RNG.integers(0, 40, N) * 977


@pytest.mark.parametrize(
    "name", ["id", "ID", "customer_id", "userId", "CustomerID", "Account ID", "", "Unnamed: 0"]
)
def test_a_column_named_like_an_id_is_never_interpolated(name):
    assert smoted({name: UNIQUE}).data.equals(smoted({name: UNIQUE}, carry=[name]).data)
    assert smoted({name: REPEATED}).roles[name] == "category"
    assert smoted({name: UNIQUE}, numbers=[name]).roles[name] == "number"


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("n", RNG.permutation(N), "carry"),
        ("n", np.arange(1, N + 1, dtype=np.uint16), "carry"),
        ("order_id", UNIQUE.astype(str), "carry"),
        ("shop_id", REPEATED.astype(str), "category"),
        ("shop_id", np.where(np.arange(N) % 9, REPEATED, np.nan), "category"),
        ("n", np.arange(2, N + 2), "number"),
        ("n", np.r_[1, 1, 2 : N - 2, N - 2, N - 2], "number"),  # with the sum of a permutation
        ("cents", UNIQUE, "number"),
        ("unix_time", 1_700_000_000 + np.sort(UNIQUE), "number"),
        ("drain_Id", RNG.random(N), "number"),
        *((name, REPEATED, "number") for name in ("price_index", "paid", "HUMID", "id_01")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ids_are_told_from_measurements(name, values, role):
    assert smoted({name: values}).roles[name] == role


def test_an_id_that_repeats_only_late_in_a_large_table_is_a_category():
    table = pd.DataFrame({"shop_id": np.arange(60_000) % 30_000, "y": np.arange(60_000) < 9})
    assert f.resample(table, "y", f.RandomUnderSampler()).roles["shop_id"] == "category"


def test_a_table_sampler_finds_them_too():
    step, X = f.TableSampler(SMOTE), ORDERS.drop(columns="fraud").assign(n=np.arange(N))
    assert step.fit(X, ORDERS["fraud"]).found_ == ["n is an id of rows"]
    assert step.set_params(numbers=["n"]).fit(X, ORDERS["fraud"]).roles_["n"] == "number"


# Values

MOVERS = [
    SMOTE,
    f.SVMSMOTE(**SEED),
    f.SMOTEENN(**SEED),
    f.RandomOverSampler(shrinkage=1, **SEED),
    f.ClusterCentroids(**SEED),
]
each_mover = pytest.mark.parametrize("sampler", MOVERS, ids=lambda each: type(each).__name__)


@each_mover
def test_whole_floats_stay_whole_and_in_range(sampler):
    children = {"children": np.where(np.arange(N) % 9, RNG.poisson(1, N), np.nan).astype("f")}
    made = new_rows(children, sampler)
    assert set(made["children"].dropna()) <= set(range(int(np.nanmax(children["children"])) + 1))
    assert not np.signbit(made["children"].dropna()).any()
    assert made["amount"].between(ORDERS["amount"].min(), ORDERS["amount"].max()).all()
    assert (new_rows(children, sampler, numbers=["children"])["children"] % 1 > 0).any()


def test_smogn_keeps_every_column_in_range():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(N, 6))).assign(
        refund=rng.gamma(2, 40, N) * (np.arange(N) % 2), cost=rng.lognormal(size=N)
    )
    made = f.resample(table, "cost", SMOGN(perturbation=1, **SEED)).data
    assert ((made >= table.min()) & (made <= table.max())).all(axis=None)


@pytest.mark.parametrize("dtype", [bool, "uint8", float, "category"])
@pytest.mark.parametrize("drop_first", [False, True])
def test_one_hot_columns_keep_one_level(dtype, drop_first):
    rng = np.random.default_rng(0)
    levels = pd.DataFrame(
        {"town": rng.choice(list("stuvwxyz"), N), "day": rng.choice(list("abc"), N)}
    )
    dummies = (
        pd.get_dummies(levels, drop_first=drop_first).astype(dtype).sample(frac=1, axis=1, **SEED)
    )
    for sampler in (f.SMOTENC(list(dummies), **SEED), f.SMOTEN(**SEED), MOVERS[3]):
        made = new_rows(dummies, sampler)[list(dummies)].astype(float)
        for prefix in levels:
            assert set(made.filter(like=prefix).sum(axis=1)) == {1, 1 - drop_first}


def test_unrelated_flags_keep_their_vote():
    flags = {f"flag{j}": RNG.random(N) < share for j, share in enumerate([0.5, 0.3, 0.01, 0.01])}
    assert not smoted(flags, f.SMOTENC("auto", **SEED)).found


@each_mover
def test_vectors_stay_of_unit_length_unless_they_are_plain_numbers(sampler):
    vectors = RNG.normal(size=(N, 5))
    unit = {"v": list((vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype("f"))}
    made = np.stack(new_rows(unit, sampler)["v"])
    np.testing.assert_allclose(np.linalg.norm(made, axis=1), 1, atol=1e-6)
    assert np.linalg.norm(np.stack(new_rows(unit, sampler, numbers=["v"])["v"]), axis=1).min() < 0.9


def test_only_equally_long_lists_of_floats_are_vectors():
    lists = {
        "v": list(RNG.normal(size=(N, 4))),
        "tokens": list(RNG.integers(0, 9000, (N, 4))),
        "prices": [np.ones(1 + n % 2) for n in range(N)],
    }
    result = smoted(lists)
    assert [result.roles[name] for name in lists] == ["vector", "carry", "carry"]
    assert result.lineage.equals(smoted(lists, vectors=["v"]).lineage)
    assert smoted(lists, carry=["v"]).roles["v"] == "carry"


@pytest.mark.parametrize("form", ["{:.1f}", "{:.0f}", "${:,.2f}", "{:.0f} %", "{:.3e}"])
def test_numbers_stored_as_text_are_refused(form):
    text = {"price": [form.format(30 * x) if x < 200 else "n/a" for x in ORDERS["amount"]]}
    with pytest.raises(ValueError, match=r"'price' holds numbers stored as text.*categorical="):
        smoted(text)
    with pytest.raises(ValueError, match="numbers names 'price', which holds text"):
        smoted(text, numbers=["price"])
    assert smoted(text, categorical=["price"]).roles["price"] == "category"
    assert smoted({"price": pd.Categorical(text["price"])}).roles["price"] == "category"
    for sampler in (f.RandomOverSampler(), f.SMOTEN()):
        assert smoted(text, sampler).roles["price"] == "category"


@pytest.mark.parametrize("form", ["{:04}", "75{:03}", "10.0.0.{}", "{}.01.2024", "A{}"])
def test_codes_that_are_made_of_digits_are_categories(form):
    assert smoted({"code": [form.format(n % 28) for n in range(N)]}).roles["code"] == "category"


# Rules


def routes(dtype=str):
    rng = np.random.default_rng(0)
    start, end = rng.integers(0, 3, N), rng.integers(0, 8, N)
    miles = rng.uniform(100, 3000, (3, 8))[start, end]
    return {"start": start.astype(dtype), "end": end.astype(dtype), "miles": miles}


@each_mover
@pytest.mark.parametrize("dtype", [str, int])
def test_a_route_keeps_its_distance_and_leaves_other_columns_free(sampler, dtype):
    made, real = new_rows(routes(dtype), sampler), pd.DataFrame(routes(dtype))
    assert len(made.merge(real.drop_duplicates())) == len(made)
    assert made["age"].isin(ORDERS["age"]).mean() < 0.5


def test_a_rule_can_be_overruled_or_added_to():
    for keywords in ({"together": []}, {"numbers": ["miles"]}):
        assert not smoted(routes(), **keywords).found
        assert not new_rows(routes(), **keywords)["miles"].isin(routes()["miles"]).all()
    made = new_rows(routes(), together=[["age"]])
    assert made["miles"].isin(routes()["miles"]).all()
    assert made["age"].isin(ORDERS["age"]).all()


@pytest.mark.parametrize("part", ["hour", "day_of_week", "day", "month"])
def test_a_time_that_never_repeats_fixes_its_parts(part):
    at = pd.date_range("2024", periods=N, freq="1717min", tz="America/New_York")
    made = new_rows({"at": at, "part": getattr(at, part)})
    assert (getattr(made["at"].dt, part) == made["part"]).all()


def test_customers_that_a_sample_seldom_holds_twice_keep_their_income():
    rng = np.random.default_rng(0)
    customer = rng.integers(0, 40_000, 200_000)
    table = pd.DataFrame({"customer_id": customer, "income": rng.random(40_000)[customer]})
    table = table.assign(amount=rng.random(len(table)), y=np.arange(len(table)) < 50)
    found = f.resample(table, "y", f.SMOTE(sampling_strategy={True: 60})).found
    assert found == ["customer_id is an id that repeats", "customer_id determines income"]


def test_copies_near_copies_and_chance_are_no_rule():
    table = ORDERS.assign(mail=[f"{n}@example.org" for n in range(N)])
    assert not f.resample(pd.concat([table] * 3), "fraud").found
    assert not f.resample(pd.concat([table, table[:60].assign(age=20.5)]), "fraud").found
    for seed in range(5):
        rng = np.random.default_rng(seed)
        sparse = rng.poisson(rng.choice([0.02, 0.1, 1, 20], 25), (150, 25))
        found = f.resample(pd.DataFrame(sparse).assign(y=np.arange(150) < 40), "y").found
        assert not found


def test_ties_that_make_early_rows_everyones_neighbours_are_refused():
    shop = {"shop": [f"s{n}" for n in RNG.integers(0, 3000, N)]}
    with pytest.raises(ValueError, match=r"all neighbours tie.*'shop' has"):
        smoted(shop, carry=["amount", "age"])
    grid = {
        "amount": np.arange(N) // 6,
        "age": np.arange(N) % 6 // 2,
        "fraud": np.arange(N) % 6 < 1,
    }
    assert len(new_rows(grid, f.SMOTE(k_neighbors=2))) == 400


# Labels


def labelled(counts):
    return {"fraud": np.repeat(list(counts), list(counts.values()))}


@pytest.mark.parametrize("library", [*LIBRARIES, "step"])
def test_two_unicode_forms_of_a_label_are_one_class(library):
    table = ORDERS.assign(**labelled({"paid": 500, "refuse\u0301": 60, "refus\xe9": 40}))
    if library == "step":
        labels = f.TableSampler(SMOTE).fit_resample(table[["age"]], table["fraud"].tolist())[1]
    else:
        given = convert(pa.Table.from_pandas(table), library)
        labels = values_of(f.resample(given, "fraud", SMOTE).data)["fraud"]
    assert labels == ["paid"] * 500 + ["refus\xe9"] * 500


@pytest.mark.parametrize("typo", ["Fraud", "fraud ", " FRAUD", "fra ud"])
@pytest.mark.parametrize("sampler", [f.RandomUnderSampler(), f.RandomOverSampler(), f.TomekLinks()])
def test_a_stray_spelling_is_refused(typo, sampler):
    with pytest.raises(ValueError, match=rf"'{typo}' \(3 rows\) differs .* 'fraud' \(97 rows\)"):
        smoted(labelled({"ok": 500, "fraud": 97, typo: 3}), sampler)


def test_a_stray_class_does_not_set_the_size_of_the_others():
    labels = labelled({"ok": 498, "fraud": 100, "unknown": 2})
    with pytest.raises(ValueError, match=r"'unknown' \(2 rows\).*at_most"):
        smoted(labels, f.RandomUnderSampler())
    for sizes, total in [(f.at_most(100), 202), ({"ok": 2, "fraud": 2}, 6)]:
        assert len(smoted(labels, f.RandomUnderSampler(sampling_strategy=sizes)).data) == total


@pytest.mark.parametrize(
    "counts", [{"a": 350, "A": 200, "b": 50}, {"a": 597, "b": 3}, {"a": 300, "b": 270, "c": 30}]
)
def test_ordinary_classes_are_no_strays(counts):
    after = smoted(labelled(counts), f.RandomUnderSampler()).counts_after
    assert after == dict.fromkeys(counts, min(counts.values()))


@pytest.mark.parametrize("sampler", [f.EditedNearestNeighbours(), f.NeighbourhoodCleaningRule()])
def test_a_cleaner_may_not_remove_a_whole_class(sampler):
    labels = labelled({"ok": 570, "theft": 20, "refund": 10})
    with pytest.raises(ValueError, match=r"whole class 'theft' \(20 rows\)"):
        smoted(labels, sampler)
    assert smoted(labels, sampler.set_params(sampling_strategy=["ok"])).counts_after["theft"] == 20


def kept_by_vote(X, y, k, unanimous):
    """Wilson's rule, where a tie goes to the row's own class and then to the smallest label."""
    kept = []
    for row in range(len(y)):
        others = np.delete(np.arange(len(y)), row)
        squares = ((X[others] - X[row]) ** 2).sum(axis=1)
        voters = y[others[np.lexsort((y[others], y[others] != y[row], squares))[:k]]]
        agree = (voters == y[row]).all() if unanimous else np.bincount(voters).argmax() == y[row]
        kept += [row] * bool(agree)
    return kept


@pytest.mark.parametrize("kind", ["all", "mode"])
@pytest.mark.parametrize("seed", range(3))
def test_a_tie_in_a_cleaners_vote_goes_to_the_rows_own_class(kind, seed, either_editing):
    rng = np.random.default_rng(seed)
    codes, y = rng.integers(0, 7, (400, 2)), rng.choice(3, 400, p=[0.6, 0.25, 0.15])
    table = pd.DataFrame(np.array(list("abcdefg"))[codes]).assign(y=y)
    enn = f.EditedNearestNeighbours(kind_sel=kind, sampling_strategy="all")
    kept = f.resample(table, "y", enn).lineage["base_row"]
    assert sorted(kept) == kept_by_vote(np.eye(7)[codes].reshape(400, -1), y, 3, kind == "all")


@pytest.mark.parametrize(
    "sampler",
    [
        f.TomekLinks(),
        f.AllKNN(),
        f.RepeatedEditedNearestNeighbours(),
        f.NeighbourhoodCleaningRule(),
    ],
    ids=lambda each: type(each).__name__,
)
def test_sorting_does_not_decide_what_is_cleaned(sampler, either_editing):
    table = pd.DataFrame({"shop": RNG.choice(list("ABCDEFGHIJ"), N), "y": np.arange(N) < 30})
    first, second = (f.resample(t, "y", sampler).counts_after for t in (table, table[::-1]))
    assert first == second
    assert first[False] > 500
