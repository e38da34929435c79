"""`fastimb.resample`, against the rules as the manual gives them."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier

import fastimb
from fastimb import SMOTE, resample
from tests.tables.frame_cases import LIBRARIES, convert, labels, mixed_table, schema_of, values_of

each_library = pytest.mark.parametrize("library", LIBRARIES)
NUMBERS = ["x", "gust", "seats", "at", "day", "wait", "price", "debt"]
CATEGORIES = ["flag", "town", "code"]
CARRIED = ["key", "label", "tags"]

INTERPOLATORS = [
    SMOTE(random_state=0),
    fastimb.ADASYN(random_state=0, exact_counts=True),
    fastimb.BorderlineSMOTE(kind="borderline-2", random_state=0),
    fastimb.SVMSMOTE(random_state=0),
    fastimb.KMeansSMOTE(random_state=0, cluster_balance_threshold=0.1, exact_counts=True),
    fastimb.SMOTEENN(random_state=0),
    fastimb.SMOTETomek(random_state=0),
]
COPIERS = [
    fastimb.RandomOverSampler(random_state=0),
    fastimb.RandomUnderSampler(random_state=0),
    fastimb.NearMiss(),
    fastimb.TomekLinks(),
    fastimb.EditedNearestNeighbours(),
    fastimb.RepeatedEditedNearestNeighbours(),
    fastimb.AllKNN(),
    fastimb.CondensedNearestNeighbour(random_state=0),
    fastimb.OneSidedSelection(random_state=0),
    fastimb.NeighbourhoodCleaningRule(),
    fastimb.ClusterCentroids(voting="hard", random_state=0),
    fastimb.InstanceHardnessThreshold(estimator=RandomForestClassifier(5), random_state=0),
]
OTHERS = [
    fastimb.SMOTENC("auto", random_state=0),
    fastimb.SMOTEN(random_state=0),
    fastimb.RandomOverSampler(shrinkage=0.5, random_state=0),
    fastimb.ClusterCentroids(random_state=0),
]
pytestmark = pytest.mark.filterwarnings("ignore:.*the request was for")


def name_of(sampler):
    return type(sampler).__name__


def ticks(value):
    """A value as a count of its column's smallest unit."""
    if isinstance(value, dt.datetime):
        value = value - dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
    if isinstance(value, dt.timedelta):
        return value // dt.timedelta(microseconds=1)
    if isinstance(value, Decimal):
        return int("".join(f"{value:f}".split(".")))
    return value.toordinal() if isinstance(value, dt.date) else value


def naive_distances(table, scale):
    values = values_of(table)
    numbers = np.array([[ticks(v) for v in values[name]] for name in NUMBERS], float).T
    deviations = np.nanstd(numbers, axis=0)
    numbers = np.where(np.isnan(numbers), np.nanmean(numbers, axis=0), numbers)
    numbers = numbers / deviations if scale else numbers
    squares = ((numbers[:, None] - numbers) ** 2).sum(axis=2)
    for name in CATEGORIES:
        levels = np.array(values[name], object)
        squares += levels[:, None] != levels
    np.fill_diagonal(squares, np.inf)
    return squares


@pytest.mark.parametrize("sampler", INTERPOLATORS + COPIERS, ids=name_of)
def test_every_value_follows_from_lineage(sampler):
    table = mixed_table()
    result = resample(table, "label", sampler, carry=["key"])
    given, made, lineage = values_of(table), values_of(result.data), values_of(result.lineage)
    assert result.data.schema == table.schema
    assert made != given
    held = {name: [Fraction(ticks(v)) for v in given[name] if v is not None] for name in NUMBERS}
    ranges = {name: (min(values), max(values)) for name, values in held.items()}
    for row, (new, base, neighbor, step) in enumerate(zip(*lineage.values(), strict=True)):
        assert (neighbor is None) == (step is None) == (not new or sampler in COPIERS)
        for name in table.column_names:
            start, got = given[name][base], made[name][row]
            end = None if neighbor is None else given[name][neighbor]
            if name in CATEGORIES and neighbor is not None:
                assert got == (end if step > 0.5 else start)
            elif name in CARRIED or start is None or end is None:
                assert got == start
            else:
                start, end, got = (Fraction(ticks(value)) for value in (start, end, got))
                rounding = 0 if name in ("x", "gust") else 0.5
                slack = rounding + 1e-15 * (abs(end - start) + (not rounding) * abs(start))
                least, most = ranges[name]  # at which a step beyond a parent stops
                expected = min(max(start + Fraction(step) * (end - start), least), most)
                assert abs(got - expected) <= slack


@pytest.mark.parametrize("library", LIBRARIES[1:])
@pytest.mark.parametrize("sampler", INTERPOLATORS[:3] + INTERPOLATORS[5:6] + OTHERS, ids=name_of)
def test_the_libraries_agree(library, sampler):
    table = convert(mixed_table(), library)
    result = resample(table, "label", sampler, carry="key")
    expected = resample(mixed_table(), "label", sampler, carry="key")
    assert type(result.data) is type(result.lineage) is type(table)
    assert schema_of(result.data) == schema_of(table)
    assert values_of(result.data) == values_of(expected.data)
    assert values_of(result.lineage) == values_of(expected.lineage)
    assert result.summary() == expected.summary()


@pytest.mark.parametrize("algorithm", ["auto", "brute", "tree"])
def test_neighbours_follow_the_documented_distance(algorithm):
    table, y = mixed_table(600), labels(600)
    squares = naive_distances(table, "standard")
    smote = SMOTE(k_neighbors=1, algorithm=algorithm, random_state=0)
    lineage = resample(table, "label", smote, carry="key").lineage[600:].to_pydict()
    nearest_own = np.where(y == 1, squares, np.inf).argmin(axis=1)
    assert lineage["neighbor_row"] == nearest_own[lineage["base_row"]].tolist()

    enn = fastimb.EditedNearestNeighbours(algorithm=algorithm)
    kept = resample(table, "label", enn, carry="key").lineage["base_row"].to_pylist()
    clean = (y[np.argsort(squares)[:, :3]] == 0).all(axis=1)
    assert sorted(kept) == np.flatnonzero(clean | (y == 1)).tolist()


def test_without_scaling_a_mismatch_weighs_the_median_deviation():
    rng, y = np.random.RandomState(0), labels()
    X, town = rng.normal(size=(200, 3)) * [1, 7, 30], rng.choice(list("abc"), 200)
    squares = ((X[:, None] - X) ** 2).sum(axis=2) + X[:, 1].var() * (town[:, None] != town)
    np.fill_diagonal(squares, np.inf)
    table = pd.DataFrame(X).assign(town=town, label=y)
    new = resample(table, "label", SMOTE(k_neighbors=1), scale=None).lineage[200:]
    expected = np.where(y == 1, squares, np.inf).argmin(axis=1)[new["base_row"]]
    assert new["neighbor_row"].tolist() == expected.tolist()


@pytest.mark.parametrize("dtypes", ["fff", "dfi"])
@pytest.mark.parametrize("sampler", INTERPOLATORS + COPIERS + OTHERS[2:], ids=name_of)
def test_plain_numbers_unscaled_are_fit_resamples(sampler, dtypes):
    rng, y = np.random.RandomState(0), labels()
    X = pd.DataFrame({j: (9 * (rng.normal(size=200) + y)).astype(t) for j, t in enumerate(dtypes)})
    made, made_y = sampler.fit_resample(X, y)
    result = resample(X.assign(label=y), "label", sampler, scale=None)
    pd.testing.assert_frame_equal(result.data, made.assign(label=made_y), check_exact=True)


def test_units_do_not_matter_when_scaled():
    table = mixed_table().select(["x", "gust", "label"]).to_pandas()
    results = [resample(table * [1, unit, 1], "label", SMOTE(random_state=0)) for unit in (1, 1e9)]
    pd.testing.assert_frame_equal(results[0].lineage, results[1].lineage)


@pytest.mark.parametrize("sampler", OTHERS[2:], ids=name_of)
def test_noise_and_centroids_return_to_their_own_units(sampler):
    table = mixed_table(1000)
    result = resample(table, "label", sampler, carry="key")
    new = result.data.filter(result.lineage["synthetic"])
    bases = table.take(result.lineage.filter(result.lineage["synthetic"])["base_row"])
    made, given = values_of(new), values_of(bases)
    for name in NUMBERS:
        got, start = (np.array([ticks(v) for v in side[name]], float) for side in (made, given))
        assert np.array_equal(np.isnan(got), np.isnan(start))
        assert 0.05 < np.nanstd(got - start) / np.nanstd(start) < 1
    assert all(made[name] == given[name] for name in CATEGORIES + CARRIED)


@pytest.mark.parametrize("declared", [["seats"], [3], [j == 3 for j in range(13)]], ids=str)
def test_smotenc_keeps_its_vote_on_every_category(declared):
    table = mixed_table()
    sampler = fastimb.SMOTENC(declared, k_neighbors=39, random_state=0)
    result = resample(table, "label", sampler, carry="key")
    assert [n for n, role in result.roles.items() if role == "category"] == ["seats", *CATEGORIES]
    assert set(result.data["seats"][200:].to_pylist()) == {None}  # the only level that repeats much
    assert sampler.categorical_features == declared


def test_nan_and_null_each_stay_what_they_are():
    x = [float("nan") if i % 3 == 0 else None if i % 3 == 1 else float(i) for i in range(200)]
    table = pl.DataFrame({"x": x, "empty": pl.Series([None] * 200, dtype=pl.Int8), "y": labels()})
    result = resample(table, "y", SMOTE(random_state=0))
    bases = result.take(table["x"])
    assert result.data["x"].is_nan().to_list() == bases.is_nan().to_list()
    assert result.data["empty"].null_count() == 320


@each_library
def test_lineage_columns_and_take(library):
    table = convert(mixed_table(), library)
    result = resample(table, "label", SMOTE(random_state=0), carry="key", lineage=True)
    made, lineage = values_of(result.data), values_of(result.lineage)
    assert list(made) == [*mixed_table().column_names, *lineage]
    assert all(made[name] == lineage[name] for name in lineage)
    rows = np.arange(200)
    for values in (rows, rows.tolist(), pd.Series(rows), pl.Series(rows), pa.array(rows)):
        assert type(result.take(values)) is type(values)
        assert np.asarray(result.take(values)).tolist() == lineage["base_row"]
    with pytest.raises(ValueError, match="200 rows, but got 199"):
        result.take(rows[1:])
    with pytest.raises(ValueError, match="column named 'synthetic'"):
        resample(result.data, "label", lineage=True)


def test_summary_counts_copies():
    table = pa.table(
        {"x": [0.0] * 6 + [5.0, 6, 7, 8] + [9.5] * 90, "label": ["a"] * 10 + ["b"] * 90}
    )
    result = resample(table, "label", SMOTE(k_neighbors=3, random_state=0))
    share = result.data["x"][100:].to_pylist().count(0.0) / 80
    assert 0 < result.copied_share == share < 1
    assert (result.counts_before, result.counts_after) == ({"a": 10, "b": 90}, {"a": 90, "b": 90})
    assert str(result).splitlines() == [
        f"SMOTE: 100 rows in, 180 out; 80 are new, and {share:.1%} of those are exact copies",
        "",
        "label  before  after",
        "a          10     90",
        "b          90     90",
        "",
        "target    label",
        "number    x",
    ]
    assert resample(table, "label", fastimb.RandomOverSampler()).copied_share == 1


@pytest.mark.parametrize("name", ["SMOTE", "RandomOverSampler", "TomekLinks", "SMOTEENN"])
def test_another_librarys_sampler_is_traced(name):
    imblearn = pytest.importorskip("imblearn")
    module = next(
        m
        for m in ("over_sampling", "under_sampling", "combine")
        if hasattr(getattr(imblearn, m), name)
    )
    seed = {} if name == "TomekLinks" else {"random_state": 0}
    table = mixed_table().select(["key", "x", "label"]).append_column("z", mixed_table(seed=1)["x"])
    theirs, ours = (
        resample(table, "label", getattr(home, name)(**seed), carry="key")
        for home in (getattr(imblearn, module), fastimb)
    )
    np.testing.assert_allclose(theirs.data["x"], ours.data["x"], atol=1e-12)
    assert theirs.lineage["synthetic"] == ours.lineage["synthetic"]
    assert theirs.data["label"] == ours.data["label"]
    kept = pa.compute.invert(ours.lineage["synthetic"])
    assert theirs.data.filter(kept) == ours.data.filter(kept)


def test_a_users_function_keeps_twins_apart():
    table = pa.table({"key": ["a", "b", "c", "d"], "x": [1, 1, None, 2], "label": [0, 0, 1, 1]})
    sampler = fastimb.FunctionSampler(func=lambda X, y: (X[[0, 1, 2, 2]], y[[0, 1, 2, 2]]))
    result = resample(table, "label", sampler, carry="key")
    assert result.data == table.take([0, 1, 2, 2])
    assert result.lineage["synthetic"].to_pylist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "Lable"}, "target names 'Lable'.*Did you mean 'label'"),
        ({"carry": ["zzz"]}, "carry names 'zzz'.*The table has 'key', 'x'"),
        ({"carry": ["label"]}, "'label' is the target"),
        ({"carry": ["x"], "categorical": ["x"]}, "'x' is in both"),
        ({"categorical": ["tags"]}, "'tags'.*cannot be a category"),
        ({"carry": ["key", *NUMBERS, *CATEGORIES]}, "No column is left"),
        ({"target": "code"}, r"label is missing in \d+ of 200 rows, first in row \d"),
        ({"scale": "robust"}, "scale must be"),
        ({"sampler": SMOTE}, "sampler must be a sampler"),
        ({"sampler": SMOTE(k_neighbors=0)}, "k_neighbors must be"),
        ({"table": mixed_table()[:0]}, "no rows"),
        ({"table": mixed_table().append_column("x", [labels()])}, "Several columns are named 'x'"),
        ({"table": pa.table({"x": [None, np.inf], "label": [0, 1]})}, "'x' holds inf in row 1"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        resample(**{"table": mixed_table(), "target": "label"} | arguments)


@each_library
def test_times_of_day_interpolate(library):
    clock = [None if i % 7 == 0 else dt.time(i % 24, i % 60) for i in range(200)]
    table = convert(pa.table({"clock": clock, "label": labels()}), library)
    result = resample(table, "label", SMOTE(random_state=0))
    made, lineage = values_of(result.data)["clock"], values_of(result.lineage)
    assert made[:200] == clock
    assert len(set(made)) > len(set(clock))
    for got, _, base, neighbor, _ in list(zip(made, *lineage.values(), strict=True))[200:]:
        if clock[base] is None or clock[neighbor] is None:
            assert got == clock[base]
        else:
            assert min(clock[base], clock[neighbor]) <= got <= max(clock[base], clock[neighbor])


@pytest.mark.parametrize(
    ("values", "role"),
    [
        ([1, None, 7, 9], "number"),
        ([Decimal("1.5"), Decimal("2.25"), None, Decimal("NaN")], "number"),
        ([True, None], "category"),
        ([np.int64(1), "a", None, 2.5], "category"),
        ([2**70, 1], "carry"),
        ([dt.date(2020, 1, 1), dt.datetime(2020, 1, 2, 5)], "carry"),
        ([{"a": 1}], "carry"),
    ],
    ids=range(7),
)
def test_object_columns_go_by_their_contents(values, role):
    objects = pd.Series(values * (200 // len(values)), dtype=object)
    table = pd.DataFrame({"x": np.linspace(0, 1, 200), "c": objects, "label": labels()})
    result = resample(table, "label", SMOTE(random_state=0))
    assert result.roles["c"] == role
    assert all(got is given for got, given in zip(result.data["c"], objects, strict=False))
    assert set(map(type, result.data["c"])) == set(map(type, values))


@pytest.mark.parametrize(
    ("dtype", "ends"),
    [
        (pa.decimal128(2, 0), (-99, 99)),
        (pa.int8(), (-128, 127)),
        (pa.time32("s"), (dt.time(0), dt.time(23, 59, 59))),
    ],
    ids=["decimal", "int8", "time"],
)
def test_noise_stops_at_the_ends_of_a_type(dtype, ends):
    values = pa.array([i % 100 for i in range(200)], dtype)
    sampler = fastimb.RandomOverSampler(shrinkage=1e5, random_state=0)
    made = resample(pa.table({"c": values, "label": labels()}), "label", sampler, numbers="c").data
    made.validate(full=True)
    values = made["c"][200:].to_pylist()
    assert (min(values), max(values)) == ends


@pytest.mark.parametrize("library", ["arrow", "pandas"])
@pytest.mark.parametrize("sampler", [INTERPOLATORS[0], OTHERS[0], OTHERS[2]], ids=name_of)
@pytest.mark.parametrize(
    "sizes",
    [("_ROWS_PER_PIECE", "_CELLS_PER_DENSE_PIECE"), ("_CELLS_PER_TASK", "_CELLS_IN_CACHE")],
    ids=["pieces", "threads"],
)
def test_rows_do_not_depend_on_pieces_or_threads(library, sampler, sizes, monkeypatch):
    table = convert(mixed_table(1800), library)  # a thread's task is at least 1,024 new rows
    whole = resample(table, "label", sampler, carry="key").data
    for name in sizes:
        monkeypatch.setattr(f"fastimb._containers.frames.writing.{name}", 997)
    cut = resample(table, "label", clone(sampler).set_params(n_jobs=3), carry="key").data
    assert values_of(cut) == values_of(whole)


def test_editing_the_data_leaves_the_summary_true():
    table = convert(mixed_table(), "pandas")
    edited, untouched = (resample(table, "label", OTHERS[0], carry="key") for _ in range(2))
    edited.data.pop("x")
    assert edited.summary() == untouched.summary()


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_no_other_table_library_is_needed(library):
    script = f"""
import sys
class Absent:
    def find_spec(name, *_):
        if name in {{"pandas", "polars", "pyarrow"}} - {{"{library}"}}:
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
import fastimb, {library}
table = {library}.DataFrame({{"x": [1, 2, None] * 10, "c": ["a", "b"] * 15, "y": [0, 0, 1] * 10}})
print(fastimb.resample(table, "y", lineage=True).data.shape)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "(40, 7)\n", run.stderr
