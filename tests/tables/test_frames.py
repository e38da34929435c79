"""`fit_resample` on data frames."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastimb import (
    ADASYN,
    SMOTE,
    SMOTENC,
    FunctionSampler,
    RandomOverSampler,
    RandomUnderSampler,
    TomekLinks,
)
from fastimb._containers import as_rows
from tests.tables.frame_cases import (
    LIBRARIES,
    convert,
    labels,
    mixed_table,
    number_table,
    schema_of,
    values_of,
)

each_library = pytest.mark.parametrize("library", LIBRARIES)
Y = labels()


def float_table(dtypes):
    rng = np.random.RandomState(0)
    return pa.table({f"x{j}": rng.normal(size=200).astype(t) for j, t in enumerate(dtypes)})


@each_library
@pytest.mark.parametrize("dtypes", ["ddd", "fff", "fdf"])
@pytest.mark.parametrize("name", ["SMOTE", "ADASYN"])
def test_floats_are_imbalanced_learns(library, dtypes, name):
    peer = getattr(pytest.importorskip("imblearn.over_sampling"), name)
    table = float_table(dtypes)
    ours = {"SMOTE": SMOTE, "ADASYN": ADASYN}[name](random_state=0)
    made, y = ours.fit_resample(convert(table, library), Y)
    expected, expected_y = peer(random_state=0).fit_resample(table.to_pandas(), Y)
    assert values_of(made) == values_of(expected)
    assert np.array_equal(y, expected_y)
    assert list(ours.feature_names_in_) == table.column_names


@each_library
@pytest.mark.parametrize(
    "sampler", [SMOTE(random_state=0), RandomOverSampler(shrinkage=1, random_state=0)], ids=repr
)
def test_numbers_keep_their_types_and_agree_between_libraries(library, sampler):
    table = convert(number_table(), library)
    made = sampler.fit_resample(table, Y)[0]
    assert type(made) is type(table)
    assert schema_of(made) == schema_of(table)
    assert values_of(made[:200]) == values_of(table)
    assert values_of(made) == values_of(sampler.fit_resample(number_table(), Y)[0])


def test_each_type_is_the_float_result_rounded():
    table = number_table()
    floats = np.array(list(values_of(table).values()), float).T
    expected = SMOTE(random_state=0).fit_resample(floats, Y)[0]
    made = np.array(
        list(values_of(SMOTE(random_state=0).fit_resample(table, Y)[0]).values()), float
    )
    assert (abs(made.T - expected).max(axis=0) <= [0, 1e-6, 0.5, 0.5, 0.005, 0.5]).all()


@each_library
@pytest.mark.parametrize("kind", [RandomOverSampler, RandomUnderSampler])
def test_copies_take_any_column_exactly(library, kind):
    table, sampler = convert(mixed_table(), library), kind(random_state=0)
    made = sampler.fit_resample(table, Y)[0]
    assert schema_of(made) == schema_of(table)
    assert values_of(made) == values_of(mixed_table().take(sampler.sample_indices_))


@each_library
def test_large_integers_stay_exact_beside_floats(library):
    table = mixed_table().select(["key", "x"])
    keys = values_of(SMOTE(random_state=0).fit_resample(convert(table, library), Y)[0])["key"]
    assert keys[:200] == table["key"].to_pylist()
    assert 2**60 < min(keys[200:]) < max(keys[200:]) < 2**60 + 400


@each_library
@pytest.mark.parametrize("name", ["gust", "seats", "at", "town", "code", "tags"])
def test_a_column_that_cannot_be_searched_is_named(library, name):
    with pytest.raises(ValueError, match=rf"column '{name}'.*fastimb\.resample"):
        SMOTE().fit_resample(convert(mixed_table().select(["x", name]), library), Y)


def test_integer_categories_and_all_booleans_are_refused():
    frame = pd.DataFrame({"x": np.arange(200.0), "grade": pd.Categorical(np.arange(200) % 3)})
    with pytest.raises(ValueError, match=r"'grade'.*SMOTENC"):
        SMOTE().fit_resample(frame, Y)
    with pytest.raises(ValueError, match="SMOTEN"):
        SMOTE().fit_resample(float_table("ddd").to_pandas() > 0, Y)


@each_library
def test_category_codes_ascend_with_missing_last(library):
    table = mixed_table()
    rows = as_rows(convert(pa.concat_tables([table[:77], table[77:]]), library))
    assert [rows.names[j] for j in rows.declared_categories()] == ["town", "code"]
    for j, values in enumerate(list(values_of(table).values())[:-1]):
        levels = [*sorted(set(values) - {None}), None]
        assert rows.category_codes(j).tolist() == [levels.index(value) for value in values]


WORDS = np.array(["ok", "bad"])[Y].tolist()


@pytest.mark.parametrize(
    "y",
    [
        pd.Series(Y, name="y"),
        pd.Series(Y, dtype="Int64"),
        pd.Series(Y == 1, dtype="boolean"),
        pd.Series(Y, dtype="category"),
        pd.Series(Y, dtype="int8[pyarrow]"),
        pd.Series(WORDS, dtype=object),
        pd.Series(WORDS, dtype="string"),
        pd.Series(pd.Categorical(WORDS, ["unused", "ok", "bad"], ordered=True)),
        pl.Series("y", Y),
        pl.Series("y", WORDS),
        pl.Series("y", WORDS, pl.Categorical),
        pa.array(Y),
        pa.array(WORDS).dictionary_encode(),
        pa.chunked_array([WORDS[:9], WORDS[9:]]),
    ],
    ids=lambda y: f"{type(y).__name__}-{getattr(y, 'dtype', None) or y.type}",
)
@pytest.mark.parametrize("sampler", [SMOTE(random_state=0), FunctionSampler()], ids=repr)
def test_labels_return_in_their_container(y, sampler):
    def plain(labels):
        return labels.to_pylist() if hasattr(labels, "type") else labels.to_list()

    X = float_table("dd").to_pandas().to_numpy()
    made = sampler.fit_resample(X, y)[1]
    assert type(made) is type(y)
    for attribute in ("dtype", "type", "name"):
        assert getattr(made, attribute, None) == getattr(y, attribute, None)
    assert plain(made) == sampler.fit_resample(X, plain(y))[1]


@each_library
@pytest.mark.parametrize("columns", [{"y": WORDS}, {"no": Y == 0, "yes": Y == 1}], ids=len)
def test_frames_of_labels(library, columns):
    y = convert(pa.table(columns), library)
    made = SMOTE(random_state=0).fit_resample(float_table("dd"), y)[1]
    assert schema_of(made) == schema_of(y)
    assert values_of(made) == {name: [*v, *[v[2]] * 120] for name, v in values_of(y).items()}


@pytest.mark.parametrize("wrap", [pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("known", [Y.tolist(), WORDS], ids=["numbers", "text"])
def test_a_null_label_is_counted(wrap, known):
    y = wrap([*known[:7], None, None, *known[9:]])
    with pytest.raises(ValueError, match="missing in 2 of 200 rows, first in row 7"):
        SMOTE().fit_resample(float_table("dd"), y)


@pytest.mark.parametrize("row_major", [False, True])
def test_pandas_index_columns_and_chunks(row_major):
    values = np.asarray(np.random.RandomState(0).rand(200, 3), order="C" if row_major else "F")
    index = pd.Index([f"r{i}" for i in range(200)], name="row")
    X = pd.DataFrame(values, index, pd.Index(["a", "a", 3], name="field"), copy=False)
    y = pd.Series(Y, index)
    made, made_y = SMOTE(random_state=0).fit_resample(X, y)
    pd.testing.assert_index_equal(made.columns, X.columns)
    pd.testing.assert_index_equal(made.index, pd.RangeIndex(320))
    assert np.array_equal(made, SMOTE(random_state=0).fit_resample(values, Y)[0])
    chunks = list(SMOTE(random_state=0).iter_resample(X, y, chunk_size=70))
    pd.testing.assert_frame_equal(pd.concat(chunk[0] for chunk in chunks), made)
    pd.testing.assert_series_equal(pd.concat(chunk[1] for chunk in chunks), made_y)

    under = RandomUnderSampler(random_state=0)
    made, made_y = under.fit_resample(X, y)
    pd.testing.assert_frame_equal(made, X.iloc[under.sample_indices_])
    pd.testing.assert_series_equal(made_y, y.iloc[under.sample_indices_])


@pytest.mark.parametrize("all_sparse", [False, True])
@pytest.mark.parametrize("sampler", [SMOTE(random_state=0), FunctionSampler()], ids=repr)
def test_pandas_sparse_columns_stay_sparse(all_sparse, sampler):
    dense = float_table("dddddd").to_pandas().clip(lower=0)
    X = dense.astype(dict.fromkeys(dense.columns[not all_sparse :], pd.SparseDtype(float, 0.0)))
    made = sampler.fit_resample(X, Y)[0]
    assert schema_of(made) == schema_of(X)
    assert np.array_equal(made.to_numpy(), sampler.fit_resample(dense, Y)[0])


@each_library
def test_a_users_function_gets_arrays_and_gives_a_frame(library):
    def halve(X, y):
        assert type(X) is type(y) is np.ndarray
        return X[::2], y[::2]

    table = convert(number_table(), library)
    made = FunctionSampler(func=halve).fit_resample(table, Y)[0]
    assert schema_of(made) == schema_of(table)
    assert values_of(made) == values_of(number_table()[::2])
    with pytest.raises(ValueError, match="would round the integers in column 'key'"):
        FunctionSampler().fit_resample(convert(mixed_table().select(["key", "x"]), library), Y)


@each_library
def test_whole_numbers_from_a_users_function_keep_their_value_as_decimals(library):
    table = convert(number_table().select(["price", "i32"]), library)
    sampler = FunctionSampler(func=lambda X, y: (np.full(X.shape, 7), y))
    assert values_of(sampler.fit_resample(table, Y)[0]) == {"price": [7] * 200, "i32": [7] * 200}


def test_output_shares_no_memory_with_a_pandas_input():
    X = convert(mixed_table(), "pandas").drop(columns="tags")
    before = X.copy(deep=True)
    made = next(RandomOverSampler(random_state=0).iter_resample(X, Y, chunk_size=100))[0]
    for j in range(X.shape[1]):
        made.iloc[:50, j] = made.iloc[50:, j].array
    pd.testing.assert_frame_equal(X, before)


def test_arrow_metadata_batches_and_views_survive():
    table = pa.table({"x": np.arange(200.0), "s": pa.array(WORDS, pa.string_view())})
    batch = table.replace_schema_metadata({"owner": "risk"}).to_batches()[0]
    made = RandomOverSampler(random_state=0).fit_resample(batch, Y)[0]
    assert isinstance(made, pa.RecordBatch)
    assert made.schema.equals(batch.schema, check_metadata=True)
    assert made["s"].to_pylist() == WORDS + ["bad"] * 120


def test_empty_and_lazy_frames_are_refused():
    for library in LIBRARIES:
        with pytest.raises(ValueError, match="at least one row"):
            SMOTE().fit_resample(convert(number_table()[:0], library), [])
    with pytest.raises(TypeError, match="collect"):
        SMOTE().fit_resample(pl.from_arrow(number_table()).lazy(), Y)


@each_library
def test_smotenc_keeps_a_large_id_that_is_declared_a_category(library):
    table = mixed_table().select(["key", "x", "town", "flag"])
    sampler = SMOTENC(["key", "town", "flag"], random_state=0)
    made = sampler.fit_resample(convert(table, library), Y)[0]
    assert schema_of(made) == schema_of(convert(table, library))
    assert values_of(made[:200]) == values_of(table)
    assert values_of(made) == values_of(sampler.fit_resample(table, Y)[0])
    assert set(values_of(made[200:])["key"]) <= set(table["key"].to_pylist()[2::5])
    with pytest.raises(ValueError, match="nested values in column 'tags'"):
        SMOTENC(["tags"]).fit_resample(convert(mixed_table().select(["x", "tags"]), library), Y)


@pytest.mark.parametrize("sampler", [SMOTE(random_state=0), TomekLinks(), FunctionSampler()])
def test_a_category_of_zeros_and_ones_counts_as_a_boolean(sampler):
    flags = float_table(["f8"] * 2).to_pandas().assign(flag=np.arange(200) % 3 == 0)
    coded = flags.astype({"flag": int}).astype({"flag": "category"})
    made = sampler.fit_resample(coded, Y)[0]
    assert made.dtypes.equals(coded.dtypes)
    pd.testing.assert_frame_equal(made.astype({"flag": bool}), sampler.fit_resample(flags, Y)[0])
    coded["flag"] = pd.Categorical(np.arange(200) // 99)
    with pytest.raises(ValueError, match="categories in column 'flag'"):
        sampler.fit_resample(coded, Y)
