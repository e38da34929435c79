"""The pieces that streamed jobs use give the same results however rows are cut."""

import pickle
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import fastimb
from fastimb._containers.recipes import localized
from fastimb._engine.threads import spans
from fastimb.tables._blocks import as_block
from fastimb.tables._encoder import encoder_of
from fastimb.tables._findings import find_roles
from fastimb.tables._lineage import Added
from fastimb.tables._resample import count_copies
from fastimb.tables._roles import Keywords
from fastimb.tables._rows import rows_from
from fastimb.tables._statistics import Moments
from tests.tables.frame_cases import mixed_table

TABLE = mixed_table()
RNG = np.random.RandomState(0)


def encoder_from_blocks(roles, size):
    def each_block(function, *more):
        cuts = [slice(0, 0), *spans(len(TABLE), size)]
        return (function(TABLE[cut], cut.start, *more) for cut in cuts)

    return pickle.loads(pickle.dumps(encoder_of(roles, each_block, lambda count, name: None)))


@pytest.mark.parametrize(
    "values",
    [
        1e9 + RNG.normal(size=500),
        RNG.normal(size=500) * 10.0 ** RNG.randint(-150, 150, 500),
        RNG.normal(size=500).astype(np.float32),
        RNG.randint(-(2**50), 2**50, 500),
        np.full(70_000, 1 - 2**-53),
        (RNG.normal(size=500) * 10.0 ** RNG.randint(-46, 38, 500)).astype(np.float32),
        np.full(300_000, 2**-24 - 1, np.float32),
        np.arange(-(2**15), 2**15, 7, np.int16),
    ],
    ids=["offset", "wide", "float32", "integers", "full-digits", "wide-32", "full-32", "int16"],
)
def test_sums_are_exact(values):
    moments = Moments()
    moments.add(values)
    distinct, counts = np.unique(values, return_counts=True)
    pairs = list(zip(map(Fraction, distinct.tolist()), counts.tolist(), strict=True))
    mean = sum(value * count for value, count in pairs) / len(values)
    variance = sum((value - mean) ** 2 * count for value, count in pairs) / len(values)
    assert moments.mean == float(mean)
    assert moments.deviation == pytest.approx(float(variance) ** 0.5, rel=1e-15, abs=0)


@pytest.mark.parametrize("scale", ["standard", None])
@pytest.mark.parametrize("size", [1, 37])
def test_points_do_not_depend_on_blocks(size, scale):
    roles = find_roles(TABLE, "label", None, Keywords(scale=scale))
    whole = encoder_from_blocks(roles, len(TABLE)).points(TABLE).table
    encoder = encoder_from_blocks(roles, size)
    parts = [encoder.points(TABLE[span]).table for span in spans(len(TABLE), size)]
    assert np.array_equal(np.concatenate([part.numbers for part in parts]), whole.numbers)
    assert np.array_equal(np.concatenate([part.codes for part in parts]), whole.codes)
    assert parts[0].penalty == whole.penalty


@pytest.mark.parametrize(
    "sampler",
    [
        fastimb.SMOTEENN(random_state=0),
        fastimb.SMOTENC("auto", random_state=0),
        fastimb.SMOTEN(random_state=0),
        fastimb.RandomOverSampler(shrinkage=1, random_state=0),
    ],
    ids=lambda sampler: type(sampler).__name__,
)
def test_pieces_made_from_their_parents_add_up(sampler):
    carry = ["key", "x"]
    result = fastimb.resample(TABLE, "label", sampler, carry=carry, lineage=True)
    roles = find_roles(TABLE, "label", sampler, Keywords(carry))
    encoder, plan, made, copies = encoder_from_blocks(roles, 50), result._plan, [], 0
    for part, at, to in plan.pieces(most=7):
        ids, recipe = localized(part.recipe(at))
        parents = as_block(TABLE.take(ids))
        rows = rows_from(parents, recipe, encoder)
        table = pa.table([column.native for column in rows.values()], schema=TABLE.schema)
        made.append(Added(lineage=True).to(table, plan, to))
        copies += part.is_new and count_copies(rows, parents, recipe, roles)
    assert pa.concat_tables(made) == result.data
    assert copies / result.lineage["synthetic"].to_numpy().sum() == result.copied_share
