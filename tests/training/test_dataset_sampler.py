from operator import attrgetter

import numpy as np
import pytest
from scipy.stats import chisquare

torch = pytest.importorskip("torch")

from torch.utils.data import ConcatDataset, DataLoader, Subset, TensorDataset  # noqa: E402

from fastimb.torch import AugmentedDataset, ImbalancedDatasetSampler  # noqa: E402

Y = np.random.default_rng(0).permutation(np.repeat([7, 2, 5], [90, 25, 5]))
DATA = TensorDataset(torch.arange(len(Y)), torch.tensor(Y))


class Unread:
    """A data set whose rows must not be loaded."""

    def __init__(self, size=None, **attributes):
        self.size = size or len(Y)
        vars(self).update(attributes)

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        raise AssertionError("a row was loaded")


class Asked(Unread):
    def get_labels(self):
        return Y.tolist()


def draw(dataset=DATA, seed=0, **arguments):
    return list(ImbalancedDatasetSampler(dataset, seed=seed, **arguments))


@pytest.mark.parametrize("exponent", [0, 0.5, 1])
def test_rows_are_drawn_by_the_size_of_their_class(exponent):
    weights = np.bincount(Y)[Y] ** -float(exponent)
    expected = 100_000 * weights / weights.sum()
    sampler = ImbalancedDatasetSampler(DATA, num_samples=100_000, exponent=exponent, seed=0)
    rows = np.array(list(sampler))
    assert chisquare(np.bincount(rows), expected).pvalue > 1e-3
    by_class = [expected[c == Y].sum() for c in (2, 5, 7)]
    assert chisquare(np.bincount(Y[rows])[[2, 5, 7]], by_class).pvalue > 1e-3
    assert sampler.class_shares == pytest.approx(
        {c: n / 100_000 for c, n in zip((2, 5, 7), by_class, strict=True)}
    )


def test_consecutive_draws_are_independent():
    pairs = Y[draw(num_samples=100_000)].reshape(-1, 2) @ [10, 1]
    counts = np.unique(pairs, return_counts=True)[1]
    assert len(counts) == 9
    assert chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize(
    ("dataset", "arguments"),
    [
        (Unread(targets=Y.tolist()), {}),
        (Unread(targets=torch.tensor(Y)), {}),
        (Asked(), {}),
        (TensorDataset(torch.zeros(120), torch.tensor(Y)[:, None].bfloat16()), {}),
        (TensorDataset(torch.zeros(120), torch.eye(8)[Y]), {}),
        (ConcatDataset([Subset(DATA, range(50)), Unread(70, targets=Y[50:])]), {}),
        (Unread(), {"labels": [f"class {label}" for label in Y]}),
        (Unread(), {"labels": Y - 5}),
        (Unread(), {"labels": (Y * 1000).astype(np.uint64)}),
        (Unread(), {"labels": Y * 2**16}),
        (Unread(), {"labels": list(torch.tensor(Y))}),
        (Unread(kinds=Y), {"callback_get_label": lambda data: data.kinds}),
        (Unread(kinds=Y), {"callback_get_label": attrgetter("kinds")}),
        (DATA, {"callback_get_label": lambda data, index: data[index][1]}),
    ],
)
def test_every_source_of_labels_gives_the_same_draw(dataset, arguments):
    assert draw(dataset, **arguments) == draw()


def test_nested_subsets_are_sampled_by_their_own_rows():
    outer, inner = np.arange(119, 19, -1), [-1, *range(0, 90, 2)]
    nested = Subset(Subset(Unread(targets=Y), torch.tensor(outer.copy())), inner)
    assert draw(nested) == draw(Unread(len(inner), targets=Y[outer][inner]))


@pytest.mark.parametrize("labels", [None, Y, Y[110:9:-2]], ids=["own", "per row", "per index"])
def test_indices_limit_the_rows_and_the_class_sizes(labels):
    indices = np.arange(110, 9, -2)
    assert draw(indices=indices, labels=labels) == indices[draw(Subset(DATA, indices))].tolist()


class Transformed(Unread):
    reads = 0

    def __getitem__(self, index):
        self.reads += 1
        return "row", self.target_transform(self.targets[index])


@pytest.mark.parametrize(
    "transform",
    [lambda label: int(label == 5), lambda label: torch.eye(2)[int(label == 5)]],
    ids=["merged", "one-hot"],
)
def test_labels_are_those_that_a_target_transform_returns(transform):
    dataset, merged = Transformed(targets=Y, target_transform=transform), (Y == 5).astype(int)
    assert draw(dataset) == draw(labels=merged)
    assert dataset.reads < 40
    assert draw(Subset(dataset, range(120))) == draw(labels=merged)
    assert np.bincount(AugmentedDataset(dataset, str.upper).get_labels()).tolist() == [115, 115]


def test_a_target_transform_that_gives_no_classes_is_refused():
    smoothed = Transformed(targets=Y, target_transform=lambda label: torch.eye(8)[label] * 0.9)
    with pytest.raises(ValueError, match=r"target_transform.*labels="):
        draw(smoothed)
    assert draw(smoothed, labels=Y) == draw()


def test_each_pass_is_a_new_epoch_that_can_be_resumed():
    sampler = ImbalancedDatasetSampler(DATA, seed=0)
    first, second = list(sampler), list(sampler)
    assert first != second
    assert second != draw(seed=1)
    sampler.set_epoch(1)
    assert list(sampler) == second


def test_without_a_seed_the_draw_follows_manual_seed():
    torch.manual_seed(3)
    first, other = draw(seed=None), draw(seed=None)
    torch.manual_seed(3)
    assert draw(seed=None) == first != other


@pytest.mark.parametrize(("count", "padded"), [(120, 120), (100, 102), (70_000, 70_002)])
def test_ranks_take_turns_through_one_draw(count, padded):
    whole = draw(num_samples=padded)
    for rank in range(3):
        sampler = ImbalancedDatasetSampler(DATA, num_samples=count, seed=0, rank=rank, world_size=3)
        assert len(sampler) == padded // 3
        assert list(sampler) == whole[rank::3]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("batch_size", [None, 32])
def test_a_data_loader_takes_one_epoch_per_pass(batch_size, workers):
    sampler, twin = (ImbalancedDatasetSampler(DATA, seed=0) for _ in range(2))
    loader = DataLoader(DATA, batch_size, sampler=sampler, num_workers=workers)
    for _ in range(2):
        assert torch.hstack([rows for rows, _ in loader]).tolist() == list(twin)


def test_rows_past_two_to_the_24_are_drawn():
    labels = np.zeros(2**24 + 3, np.uint8)
    labels[-3:] = 1
    rows = np.array(draw(Unread(len(labels), targets=labels), num_samples=4000))
    assert set(rows[rows >= 2**24]) == {2**24, 2**24 + 1, 2**24 + 2}
    assert np.mean(rows >= 2**24) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("dataset", "arguments", "message"),
    [
        (Unread(), {}, "neither targets nor get_labels"),
        (iter([]), {}, "must have a length"),
        (Subset(DATA, []), {}, "no rows"),
        (TensorDataset(*DATA.tensors, torch.ones(120)), {}, "3 tensors"),
        (DATA, {"labels": Y[1:]}, "120 rows, but there are 119 labels"),
        (DATA, {"labels": np.ones((120, 3))}, "not one-hot"),
        (DATA, {"labels": Y / 2}, "continuous"),
        (DATA, {"labels": Y, "callback_get_label": len}, "not both"),
        (DATA, {"labels": Y, "indices": range(119, -1, -1)}, "order of either"),
        (DATA, {"indices": [120]}, "holds 120"),
        (DATA, {"indices": Y == 7}, "flatnonzero"),
        (DATA, {"indices": []}, "empty"),
        (DATA, {"num_samples": 0}, "num_samples"),
        (DATA, {"exponent": 2}, "exponent"),
        (DATA, {"rank": 0}, "both rank and world_size"),
        (DATA, {"rank": 2, "world_size": 2, "seed": 0}, "less than world_size"),
        (DATA, {"rank": 0, "world_size": 2}, "same seed"),
    ],
)
def test_bad_input_is_explained(dataset, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ImbalancedDatasetSampler(dataset, **arguments)


def rewritten(base, change):
    class Own(base):
        reads = 0

        def __getitem__(self, index):
            self.reads += 1
            return change(*super().__getitem__(index))

        def __getitems__(self, indices):
            return [self[index] for index in indices]

    given = {Subset: (DATA, range(120)), ConcatDataset: ([DATA],), TensorDataset: DATA.tensors}
    return Own(*given[base])


@pytest.mark.parametrize("base", [TensorDataset, Subset, ConcatDataset])
@pytest.mark.filterwarnings("error")
def test_labels_are_those_that_a_subclass_returns(base):
    merged = rewritten(base, lambda row, label: (row, (label == 5).long()))
    assert draw(Subset(merged, range(120))) == draw(labels=(Y == 5).astype(int))
    jittered = rewritten(base, lambda row, label: (row + torch.rand(1), label))
    state = torch.get_rng_state()
    assert draw(jittered) == draw()
    assert jittered.reads < 40
    assert torch.equal(torch.get_rng_state(), state)
    assert draw(rewritten(base, lambda row, label: (row, label, row))) == draw()
    for change in (lambda row, label: {"x": row, "y": label}, lambda row, label: (row, row, label)):
        with pytest.raises(ValueError, match=r"__getitem__.*labels="):
            draw(rewritten(base, change))
