"""The classes of a table that is read a block at a time."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._containers.labels import classes_of
from .._engine.classes import Classes
from ..tables._labels import respellings
from .paging import PagedClasses
from .plain import plain_column

MOST_CLASSES = 10_000
_CHANGED = "The input changed while it was being read. Run the job again."

BlockLabels = tuple[pa.Array, np.ndarray]  # the distinct ones, and each row's place among them


class Codebook(NamedTuple):
    """The labels that the first pass found in a column."""

    target: str
    found: pa.Array
    chosen: pa.Array  # for each, the Unicode form that its class is given
    codes: np.ndarray  # of each, and then one that no class has

    def encode(self, block: pa.Table, first_row: int = 0) -> np.ndarray:
        places = pc.index_in(plain_column(block[self.target]), self.found)
        return self.codes[places.fill_null(-1).to_numpy()]

    def respell(self, block: pa.Table) -> pa.Table:
        labels = self.chosen.take(pc.index_in(block[self.target], self.found))
        return block.set_column(block.schema.get_field_index(self.target), self.target, labels)


def block_labels(block: pa.Table, target: str) -> BlockLabels:
    labels = plain_column(block[target]).combine_chunks()
    if labels.type.num_fields:
        raise ValueError(f"The target {target!r} is {labels.type}, which cannot be class labels.")
    coded = labels.dictionary_encode(null_encoding="encode")
    places = coded.indices.to_numpy().astype(np.min_scalar_type(len(coded.dictionary)))
    return coded.dictionary, places


def read_classes(
    blocks: Iterable[BlockLabels], target: str, zeros: Callable[..., np.ndarray]
) -> tuple[Classes, Codebook]:
    """As `fastimb.resample` encodes the column, in two bytes a row or so."""
    held: list[BlockLabels] = []
    found = None
    count = 0
    for distinct, places in blocks:
        found = distinct if found is None else pc.unique(pa.chunked_array([found, distinct]))
        if len(found) > MOST_CLASSES:
            raise ValueError(
                f"The target {target!r} has more than {MOST_CLASSES:,} distinct values, which "
                "is the limit. Name a column of class labels. For regression, see "
                "fastimb.regression.SMOGN."
            )
        kept = zeros(len(places), places.dtype)
        kept[:] = places
        held.append((distinct, kept))
        count += len(places)
    if found is None:
        raise ValueError("The table has no rows.")
    if found.is_null(nan_is_null=True).true_count:
        missing = pa.chunked_array(some.is_null(nan_is_null=True).take(at) for some, at in held)
        raise ValueError(
            f"The label {target!r} is missing in {pc.sum(missing).as_py():,} of {count:,} rows, "
            f"first in row {pc.index(missing, True)}, counting from 0. Drop those rows or give "
            "them a label."
        )
    known = classes_of(found)
    chosen = found
    if spellings := respellings(known.labels):
        chosen = pa.array([spellings.get(text, text) for text in found.to_pylist()], found.type)
        known = classes_of(chosen)
    code_of = np.append(known.codes, len(known.labels)).astype(np.min_scalar_type(len(found)))
    codes = zeros(count, known.codes.dtype)
    while held:  # from the end, so that each block's room is freed as it is done
        distinct, places = held.pop()
        codes[count - len(places) : count] = code_of[pc.index_in(distinct, found)][places]
        count -= len(places)
    classes = PagedClasses(known.labels, codes, known.recoded(codes).counts, zeros=zeros)
    return classes, Codebook(target, found, chosen, code_of)


def require_same(blocks: Iterable[np.ndarray], known: np.ndarray) -> None:
    """Of class codes. A source is read for its labels and again for its rows, so it may change."""
    for codes in blocks:
        if not np.array_equal(codes, known[: len(codes)]):
            raise ValueError(_CHANGED)
        known = known[len(codes) :]
    if len(known):
        raise ValueError(_CHANGED)
