"""Tables and samplers that the tests of files and of clusters share."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.tree import DecisionTreeClassifier

import fastimb as f
from fastimb._formats.opening import Input, Origin
from fastimb.tables._roles import Keywords

SEED = {"random_state": 0}
STREAMING = {
    "random-over": f.RandomOverSampler(**SEED),
    "rose": f.RandomOverSampler(shrinkage=0.5, **SEED),
    "smote": f.SMOTE(**SEED),
    "borderline-1": f.BorderlineSMOTE(**SEED),
    "borderline-2": f.BorderlineSMOTE(kind="borderline-2", **SEED),
    "smote-nc": f.SMOTENC("auto", **SEED),
    "smote-n": f.SMOTEN(**SEED),
    "adasyn": f.ADASYN(exact_counts=True, **SEED),
    "random-under": f.RandomUnderSampler(**SEED),
    "with-replacement": f.RandomUnderSampler(replacement=True, **SEED),
    "negative": f.NegativeSampler(0.3, **SEED),
    "negative-by-column": f.NegativeSampler(0.3, "count", **SEED),
    "negative-by-model": f.NegativeSampler(0.3, DecisionTreeClassifier(max_depth=3), **SEED),
    "near-miss-1": f.NearMiss(),
    "near-miss-2": f.NearMiss(version=2),
    "near-miss-3": f.NearMiss(version=3, sampling_strategy={"none": 150}),
    "tomek": f.TomekLinks(),
    "enn": f.EditedNearestNeighbours(),
    "enn-mode": f.EditedNearestNeighbours(kind_sel="mode", sampling_strategy="all"),
    "repeated-enn": f.RepeatedEditedNearestNeighbours(max_iter=3),
    "all-knn": f.AllKNN(),
    "cleaning-rule": f.NeighbourhoodCleaningRule(),
    "smote-enn": f.SMOTEENN(**SEED),
    "smote-tomek": f.SMOTETomek(**SEED),
}


def read_table(source, target, carry=(), categorical=(), **options):
    """The whole table, as a job reads it. The options are those of `Origin`."""
    with Input(Origin(source, **options), target, Keywords(carry, categorical)).opened() as opened:
        return pa.concat_tables(opened.blocks(1 << 26))


def mixed_table(n_rows=1800):
    """Every role, with nulls, and values so coarse that most distances tie."""
    generator = np.random.default_rng(0)
    labels = generator.choice(3, n_rows, p=[0.65, 0.25, 0.1])

    def steps(most):
        return generator.integers(0, most, n_rows)

    sizes = pa.DictionaryArray.from_arrays(
        pa.array(steps(3), pa.int8()), ["small", "medium", "large", "unused"], ordered=True
    )
    return pa.table(
        {
            "id": 2**60 + np.arange(n_rows),
            'a "b".c': pa.array((steps(4) + labels).astype(np.float32), mask=steps(10) == 0),
            "count": (steps(3) + labels).astype(np.uint8),
            "label": np.array(["none", "late", "lost"])[labels],
            "day": [dt.date(2024, 1, 1) + dt.timedelta(7 * int(i)) for i in steps(2)],
            "price": [Decimal(int(i)) / 4 for i in steps(2)],
            "town": pa.array(np.array(["Oslo", "=1+1", "Köln"])[steps(3)], mask=steps(10) == 0),
            "size": sizes,
            "tags": [[int(i)] * int(i) for i in steps(3)],
        }
    )


def float_table(n_rows=2000, share=0.2, width=3):
    generator = np.random.default_rng(1)
    labels = (generator.random(n_rows) < share).astype(np.int8)
    columns = {f"x{j}": generator.normal(labels, 1 + j).astype(np.float32) for j in range(width)}
    return pa.table({**columns, "label": labels})


PLAUSIBLE = {
    "carry": ["id"],
    "together": [["id", "zone", "the fare's"]],
    "within": ["shop"],
    "vectors": ["embedding"],
}


def trips():
    """A rule, an order with nulls, groups, a float flag and vectors."""
    generator, count = np.random.default_rng(0), 900
    zone, start = generator.integers(0, 12, count), generator.random(count) * 100
    vectors = generator.normal(size=(count, 4)).astype(np.float32).tolist()
    return pa.table(
        {
            "id": np.arange(count),
            "shop": np.array(["a", "b", "b", None])[generator.integers(0, 4, count)],
            "zone": np.array(list("abcdefghijkl"))[zone],
            "the fare's": zone * 2.5,
            "start": start,
            "end": pa.array(start + 1, mask=generator.random(count) < 0.3),
            "member": (generator.random(count) < 0.3) * 1.0,
            "embedding": pa.array([None] * 30 + vectors[30:], pa.list_(pa.float32())),
            "label": generator.permutation(np.repeat([0, 1, 2], [600, 200, 100])),
        }
    )


def untold():
    """A column for each thing that is found, and some that only their last rows give away."""
    table, generator, late = trips(), np.random.default_rng(1), np.arange(900) == 899
    unit, town = generator.normal(size=(900, 3)), generator.integers(0, 4, 900)
    at = np.datetime64("2025-01-01", "s") + generator.integers(0, 10**8, 900)
    at = pa.array(at).cast(pa.timestamp("ms", "Europe/Paris"))
    columns = {
        "n": generator.permutation(900) + 1,
        "rank": np.where(late, 0, np.arange(900)),
        "shop_id": generator.integers(0, 30, 900) * 1000,
        "children": generator.poisson(2, 900) + late / 2,
        "unit": pa.array((unit / np.linalg.norm(unit, axis=1, keepdims=True)).tolist()),
        "ragged": [[0.5, 1.5]] * 899 + [[0.5]],
        "at": at,
        "hour": pc.hour(at),
        **{f"town_{n}": town == n for n in range(4)},
    }
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)
