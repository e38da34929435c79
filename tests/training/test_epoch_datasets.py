import pickle
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import chisquare, kstest

from fastimb import ADASYN, SMOTE, RandomOverSampler
from fastimb.augment import AugmentingOverSampler
from fastimb.exceptions import ResamplingWarning

torch = pytest.importorskip("torch")

from torch.utils.data import DataLoader, TensorDataset  # noqa: E402

from fastimb.torch import (  # noqa: E402
    AugmentedDataset,
    ImbalancedDatasetSampler,
    OverSampledDataset,
)

Y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [40, 12, 8]))
X = np.random.default_rng(1).standard_normal((60, 6))
IMAGES = TensorDataset(torch.tensor(X).float().reshape(60, 1, 2, 3), torch.tensor(Y))


def smoted(X=X, y=Y, kind=SMOTE, **settings):
    return OverSampledDataset(X, y, kind(random_state=0, **settings))


def augmented():
    return AugmentedDataset(IMAGES, random_state=0)


def read(dataset):
    return next(iter(DataLoader(dataset, len(dataset))))


def segments_of(rows, members, k):
    """For each row, the base, neighbour and step that make it; a mutual pair has two answers."""
    order = ((members[:, None] - members) ** 2).sum(2).argsort(1)[:, 1 : k + 1]
    bases = np.repeat(members, k, 0)
    spans = members[order.ravel()] - bases
    offsets = rows[:, None] - bases
    steps = (offsets * spans).sum(2) / (spans**2).sum(1)
    on_line = np.abs(offsets - steps[..., None] * spans).max(2) < 1e-9
    fits = on_line & (steps >= 0) & (steps <= 1)
    assert fits.any(1).all()
    return fits, steps[np.arange(len(rows)), fits.argmax(1)]


@pytest.mark.parametrize("kind", [SMOTE, ADASYN])
def test_each_epoch_has_the_originals_and_fresh_rows_between_neighbours(kind):
    dataset, seen = smoted(kind=kind), set()
    expected_y = kind(random_state=0).fit_resample(X, Y)[1]
    assert_array_equal(dataset.get_labels(), expected_y)
    for epoch in range(3):
        dataset.set_epoch(epoch)
        rows, y = (part.numpy() for part in read(dataset))
        assert_array_equal(rows[:60], X)
        assert_array_equal(y, expected_y)
        for label in (1, 2):
            segments_of(rows[60:][y[60:] == label], X[label == Y], 5)
        seen |= set(rows[60:, 0])
    assert len(seen) == 3 * (len(dataset) - 60)


@pytest.mark.parametrize("kind", [SMOTE, ADASYN])
def test_rows_follow_the_law_of_fit_resample(kind):
    settings = {"sampling_strategy": {2: 6000}}
    ours = read(smoted(kind=kind, **settings))[0].numpy()[60:]
    theirs = kind(random_state=0, **settings).fit_resample(X, Y)[0][60:]
    fits, steps = segments_of(ours, X[Y == 2], 5)
    assert kstest(steps, "uniform").pvalue > 1e-3
    counts = np.array([fits.sum(0), segments_of(theirs, X[Y == 2], 5)[0].sum(0)])
    assert (np.abs(counts[0] - counts[1]) <= 4 * np.sqrt(counts.sum(0))).all()
    if kind is SMOTE:
        assert chisquare(counts[0][fits[fits.sum(1) == 1].any(0)]).pvalue > 1e-3


@pytest.mark.parametrize("size", [100_000, 5_000_000])
def test_neither_new_rows_nor_their_draws_are_stored(size):
    dataset = smoted(sampling_strategy={2: size})
    assert len(dataset) == 52 + size
    assert len(pickle.dumps(dataset)) < 50_000
    segments_of(dataset[-1][0].numpy()[None], X[Y == 2], 5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.uint8])
def test_rows_and_labels_keep_their_shape_and_type(dtype):
    images = torch.tensor(np.abs(50 * X)).to(dtype).reshape(60, 2, 3)
    rows, y = read(smoted(images, torch.eye(3)[Y]))
    assert (rows.shape, rows.dtype, y.dtype) == ((120, 2, 3), dtype, torch.float32)
    assert torch.equal(rows[:60], images)
    assert y.sum(0).tolist() == [40, 40, 40]


@pytest.mark.parametrize("kind", [SMOTE, ADASYN])
def test_a_class_of_one_row_is_repeated_on_request(kind):
    with pytest.warns(ResamplingWarning, match="repeated"):
        dataset = smoted(y=np.arange(60) == 7, kind=kind, on_small_class="shrink")
    dataset.set_epoch(1)
    rows, y = read(dataset)
    assert_array_equal(rows[y], X[[7] * 59])


def test_data_frames_give_the_rows_of_their_arrays():
    found = read(smoted(pd.DataFrame(X), pd.Series(Y, range(60, 0, -1))))
    torch.testing.assert_close(found, read(smoted()), rtol=0, atol=0)


def test_sparse_rows_come_out_dense():
    assert_allclose(read(smoted(sparse.csr_array(X)))[0], read(smoted())[0], atol=1e-12)


def test_a_batch_is_made_at_once(monkeypatch):
    dataset = smoted()
    monkeypatch.delattr(OverSampledDataset, "__getitem__")
    assert len(read(dataset)[0]) == 120


def test_changing_a_row_leaves_the_input_alone():
    given = X.copy()
    smoted(given)[0][0].zero_()
    assert_array_equal(given, X)


@pytest.mark.parametrize("make", [smoted, augmented])
def test_a_row_is_the_same_in_any_order_and_in_a_copy(make):
    dataset = make()
    dataset.set_epoch(2)
    rows, order = read(dataset)[0], [119, 3, 70, 119, -1, 95, 0]
    assert torch.equal(next(iter(DataLoader(dataset, 7, sampler=order)))[0], rows[order])
    copy = pickle.loads(pickle.dumps(dataset))
    dataset.set_epoch(3)
    assert torch.equal(torch.stack([row for row, _ in copy]), rows)
    assert ImbalancedDatasetSampler(dataset).class_shares == dict.fromkeys(range(3), 1 / 3)


@pytest.mark.parametrize("start", torch.multiprocessing.get_all_start_methods()[:2])
def test_persistent_workers_give_each_epochs_rows(start):
    parts = [smoted(kind=ADASYN, exact_counts=True), augmented()]
    loader = DataLoader(
        torch.utils.data.StackDataset(*parts),
        16,
        num_workers=2,
        persistent_workers=True,
        multiprocessing_context=start,
    )
    for epoch in (0, 1):
        for part in parts:
            part.set_epoch(epoch)
        for part, batches in zip(parts, zip(*loader, strict=True), strict=True):
            assert torch.equal(torch.cat([rows for rows, _ in batches]), read(part)[0])


def test_augmented_rows_are_the_samplers_and_then_fresh():
    dataset = augmented()
    rows, y = read(dataset)
    expected = AugmentingOverSampler(random_state=0).fit_resample(*IMAGES.tensors)
    torch.testing.assert_close((rows, y), expected, rtol=0, atol=0)
    assert_array_equal(dataset.get_labels(), y)
    dataset.set_epoch(1)
    later = read(dataset)[0]
    assert torch.equal(later[:60], IMAGES.tensors[0])
    assert len(torch.cat([rows, later]).unique(dim=0)) == 180


def test_augmenting_is_lazy_and_keeps_the_rest_of_the_row():
    Row, calls = namedtuple("Row", "text label weight"), []
    rows = [Row("a", 0, 1), Row("b", 0, 2), Row("c", 1, 3)]
    dataset = AugmentedDataset(rows, lambda t: calls.append(t) or t.upper(), labels=[0, 0, 1])
    assert calls == []
    assert list(dataset) == [*rows, Row("C", 1, 3)]
    assert calls == ["c"]
    assert dataset[3].weight == 3


def test_epochs_take_turns_through_a_class():
    dataset = AugmentedDataset(range(60), abs, labels=Y, sampling_strategy={2: 10})
    used = []
    for epoch in range(4):
        dataset.set_epoch(epoch)
        used += [dataset[60], dataset[61]]
    assert sorted(used) == np.flatnonzero(Y == 2).tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: smoted(kind=RandomOverSampler), "SMOTE or ADASYN"),
        (lambda: smoted(X[:, 0]), r"shape \(60,\)"),
        (lambda: smoted(X[1:]), "59 rows, but y has 60"),
        (lambda: smoted(y=Y.astype(str)), "LabelEncoder"),
        (lambda: smoted(k_neighbors=8), "Class 2 has 8 rows"),
        (lambda: smoted(sampling_strategy={3: 50}), "3"),
        (lambda: smoted().set_epoch(-1), "epoch"),
        (lambda: AugmentedDataset(IMAGES, "flip"), "augmenter"),
        (lambda: AugmentedDataset(IMAGES, labels=Y[1:]), "59 labels"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
