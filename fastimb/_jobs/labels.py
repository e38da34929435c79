"""The classes of a table that is read a block at a time."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._containers.labels import as_labels
from .._engine.classes import Classes
from .._engine.threads import Workers
from ..tables._labels import respellings
from .paging import PagedClasses
from .plain import plain_column

MOST_CLASSES = 10_000


class BlockLabels(NamedTuple):
    distinct: pa.Array
    places: np.ndarray  # of each row's label among them
    n_missing: int
    first_missing: int


def block_labels(block: pa.Table, target: str) -> BlockLabels:
    labels = plain_column(block[target]).combine_chunks()
    missing = labels.is_null(nan_is_null=True)
    n_missing, first_missing = missing.true_count, pc.index(missing, True).as_py()
    if n_missing or not len(labels):
        return BlockLabels(labels[:0], np.zeros(len(labels), np.uint8), n_missing, first_missing)
    if labels.type.num_fields:
        raise ValueError(f"The target {target!r} is {labels.type}, which cannot be class labels.")
    coded = labels.dictionary_encode()
    places = coded.indices.to_numpy().astype(np.min_scalar_type(len(coded.dictionary)))
    return BlockLabels(coded.dictionary, places, 0, -1)


def codes_of(distinct: pa.Array, classes: Classes) -> np.ndarray:
    """-1 for a label of no class."""
    labels = as_labels(distinct).encode(Workers(1)) if len(distinct) else None
    found = [] if labels is None else labels.labels[labels.codes].tolist()
    code_of = classes.code_of
    if not code_of.keys() >= set(found):  # some may be other Unicode forms of a class's label
        spellings = respellings({*code_of, *found}).items()
        code_of = code_of | {form: code_of.get(chosen, -1) for form, chosen in spellings}
    return np.array([code_of.get(label, -1) for label in found], np.int16)


def respelled(block: pa.Table, target: str, spellings: dict[str, str]) -> pa.Table:
    labels = block[target]
    forms, chosen = (pa.array(list(some), labels.type) for some in (spellings, spellings.values()))
    labels = pc.coalesce(chosen.take(pc.index_in(labels, forms)), labels)
    return block.set_column(block.schema.get_field_index(target), target, labels)


def has_codes(block: BlockLabels, classes: Classes, start: int) -> bool:
    """A source is read once for its labels and again for its rows, so it may have changed."""
    known = classes.codes[start : start + len(block.places)]
    found = codes_of(block.distinct, classes)
    return not block.n_missing and np.array_equal(found[block.places], known)


def require_same(blocks: Iterable[BlockLabels], classes: Classes) -> None:
    start = 0
    for block in blocks:
        if not has_codes(block, classes, start):
            raise changed()
        start += len(block.places)
    if start != len(classes.codes):
        raise changed()


def changed() -> ValueError:
    return ValueError("The input changed while it was being read. Run the job again.")


def classes_of(
    blocks: Iterable[BlockLabels], target: str, zeros: Callable[..., np.ndarray]
) -> tuple[Classes, dict[str, str]]:
    """As `fastimb.resample` encodes the column, in two bytes a row or so; and its `respellings`."""
    held: list[BlockLabels] = []
    distinct, count, n_missing, first_missing = None, 0, 0, 0
    for block in blocks:
        if block.n_missing and not n_missing:
            first_missing = count + block.first_missing
        count, n_missing = count + len(block.places), n_missing + block.n_missing
        if len(block.distinct):
            earlier: list[pa.Array] = [] if distinct is None else [distinct]
            distinct = pc.unique(pa.chunked_array([*earlier, block.distinct]))
            held.append(block._replace(places=zeros(len(block.places), block.places.dtype)))
            held[-1].places[:] = block.places
            if len(distinct) > MOST_CLASSES:
                raise ValueError(
                    f"The target {target!r} has more than {MOST_CLASSES:,} distinct values, which "
                    "is the limit. Name a column of class labels. For regression, see "
                    "fastimb.regression.SMOGN."
                )
    if n_missing:
        raise ValueError(
            f"The label {target!r} is missing in {n_missing:,} of {count:,} rows, first in row "
            f"{first_missing}, counting from 0. Drop those rows or give them a label."
        )
    if distinct is None:
        raise ValueError("The table has no rows.")
    labels = pa.table({target: distinct})
    if spellings := respellings(as_labels(distinct).encode(Workers(1)).labels):
        labels = respelled(labels, target, spellings)
    known = as_labels(labels).encode(Workers(1))
    codes, stop = zeros(count, known.codes.dtype), count
    while held:
        block = held.pop()
        code_of = known.codes[pc.index_in(block.distinct, distinct).to_numpy()]
        codes[stop - len(block.places) : stop] = code_of[block.places]
        stop -= len(block.places)
    counted = known.recoded(codes)
    return PagedClasses(counted.labels, codes, counted.counts, allocate=zeros), spellings
