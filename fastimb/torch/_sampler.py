import inspect
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.utils.data import Sampler

from .._containers.labels import classes_of
from .._engine.parameters import FUNCTION, NONE, number, whole
from .._engine.threads import spans
from ..exceptions import ParameterError
from ._labels import dataset_size, label_vector, row_labels, row_numbers

_BLOCK = 1 << 15  # draws made at once: few enough to be shuffled within the cache


class ImbalancedDatasetSampler(Sampler[int]):
    """Draw rows with replacement, each with probability inverse to the size of its class.

    Every pass is a new epoch, with a draw that depends only on the seed and the epoch's number.

    Parameters
    ----------
    dataset : Dataset
        Its labels are found if it has `get_labels()` or `targets`, is a `TensorDataset` of rows
        and labels, or is a `Subset` or `ConcatDataset` of such, to any depth. They are those that
        a `target_transform` returns.
    labels : array-like, default=None
        One for each row of the data set, or one for each of `indices`.
    indices : array-like, default=None
        The rows to draw from; by default all. Class sizes are counted among them.
    num_samples : int, default=None
        Draws in an epoch, over all ranks; by default, as many as there are rows to draw from.
    callback_get_label : callable, default=None
        Gives `labels` from the data set, or one label from the data set and an index.
    exponent : float, default=1.0
        A row's weight is its class's size to the power of minus this: 1 gives the classes equal
        shares, and 0 their natural shares.
    seed : int, default=None
        By default, drawn from PyTorch's global generator. Ranks must be given the same one.
    rank : int, default=None
        This process's number. It takes every `world_size`-th draw, starting at `rank`.
    world_size : int, default=None
        The number of processes. `num_samples` is rounded up so that all take equally many.

    Notes
    -----
    The first five parameters are those of torchsampler. If the data set has a `target_transform` or
    its own `__getitem__`, a few rows of each class are read to learn what becomes of the labels,
    and all rows are read if the stored labels prove to be no guide. If its items are not pairs of a
    row and a class, `labels` must be given. What `get_labels()` returns is taken as it is.

    Examples
    --------
    >>> import torch
    >>> from torch.utils.data import DataLoader, TensorDataset
    >>> from fastimb.torch import ImbalancedDatasetSampler
    >>> dataset = TensorDataset(torch.rand(100, 4), (torch.arange(100) < 10).long())
    >>> sampler = ImbalancedDatasetSampler(dataset, seed=0)
    >>> loader = DataLoader(dataset, batch_size=20, sampler=sampler)
    >>> len(loader), sampler.class_shares
    (5, {0: 0.5, 1: 0.5})
    """

    def __init__(
        self,
        dataset: Any,
        labels: Any = None,
        indices: Any = None,
        num_samples: int | None = None,
        callback_get_label: Callable[..., Any] | None = None,
        *,
        exponent: float = 1.0,
        seed: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        (NONE | whole(1)).check("num_samples", num_samples)
        (NONE | FUNCTION).check("callback_get_label", callback_get_label)
        number(0, 1).check("exponent", exponent)
        (NONE | whole(0)).check("seed", seed)
        self._rank, self._world_size = _checked_ranks(rank, world_size, seed)

        size = dataset_size(dataset)
        rows = None if indices is None else row_numbers(indices, size)
        if rows is not None and not len(rows):
            raise ValueError("indices is empty, so there are no rows to draw.")
        classes = classes_of(_labels_of(dataset, rows, labels, callback_get_label))
        self._labels = classes.labels
        self._sizes = classes.counts
        by_class = classes.codes.argsort(kind="stable")
        self._rows = by_class if rows is None else rows[by_class]
        self._starts = np.cumsum(self._sizes) - self._sizes
        weights = self._sizes ** (1.0 - exponent)
        self._shares = weights / weights.sum()
        self._num_samples = len(self._rows) if num_samples is None else int(num_samples)
        self._seed = int(torch.randint(2**62, (), device="cpu")) if seed is None else int(seed)
        self._epoch = 0

    @property
    def class_shares(self) -> dict[Any, float]:
        """The expected share of the draws, by label."""
        return dict(zip(self._labels.tolist(), self._shares.tolist(), strict=True))

    def set_epoch(self, epoch: int) -> None:
        """Number the next pass, as when resuming. Later passes count on from it."""
        whole(0).check("epoch", epoch)
        self._epoch = int(epoch)

    def __len__(self) -> int:
        return -(-self._num_samples // self._world_size)

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self._blocks())

    def _blocks(self) -> Iterator[memoryview]:
        # This runs at the first draw. A DataLoader also makes iterators that it never reads.
        generator = np.random.default_rng(
            np.random.SeedSequence(self._seed, spawn_key=[self._epoch])
        )
        self._epoch += 1
        for span in spans(len(self) * self._world_size, max(_BLOCK, len(self._shares))):
            drawn = self._draw(generator, span.stop - span.start)
            yield drawn[(self._rank - span.start) % self._world_size :: self._world_size].data

    def _draw(self, generator: np.random.Generator, count: int) -> np.ndarray:
        """Class totals, rows within each class, then a shuffle: the law of independent draws."""
        totals = generator.multinomial(count, self._shares)
        # A float64 below 1 times a size rounds to less than that size.
        places = (generator.random(count) * self._sizes.repeat(totals)).astype(np.int64)
        drawn = self._rows.take(places + self._starts.repeat(totals))
        generator.shuffle(drawn)
        return drawn


def _checked_ranks(rank: int | None, world_size: int | None, seed: int | None) -> tuple[int, int]:
    if rank is None and world_size is None:
        return 0, 1
    if rank is None or world_size is None:
        raise ParameterError("Give both rank and world_size, or neither.")
    whole(0).check("rank", rank)
    whole(1).check("world_size", world_size)
    if rank >= world_size:
        raise ParameterError(f"rank must be less than world_size, {world_size}, not {rank}.")
    if world_size > 1 and seed is None:
        raise ParameterError("Ranks share one draw, so give them all the same seed, such as 0.")
    return int(rank), int(world_size)


def _labels_of(
    dataset: Any, rows: np.ndarray | None, labels: Any, callback: Callable[..., Any] | None
) -> np.ndarray:
    """The label of each row to draw from."""
    if callback is not None:
        if labels is not None:
            raise ParameterError("Give labels or callback_get_label, not both.")
        if _needs_index(callback):
            chosen = range(len(dataset)) if rows is None else rows.tolist()
            return label_vector([callback(dataset, row) for row in chosen])
        labels = label_vector(callback(dataset))
    if rows is None:
        return row_labels(dataset, labels)
    if labels is None or len(labels) != len(rows):
        return row_labels(dataset, labels)[rows]
    given = label_vector(labels)
    if len(given) == len(dataset) and not np.array_equal(given[rows], given):
        raise ValueError(
            "indices is as long as the data set, so the labels could follow the order of either. "
            "Sample from Subset(dataset, indices) instead, with labels in the order of indices."
        )
    return given


def _needs_index(callback: Callable[..., Any]) -> bool:
    try:
        inspect.signature(callback).bind("dataset")
    except TypeError:
        return True
    except ValueError:  # a built-in with no signature, such as operator.attrgetter
        pass
    return False
