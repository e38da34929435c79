"""Time ImbalancedDatasetSampler against WeightedRandomSampler: setting up and drawing one epoch.

Both start from the same tensor of long-tailed labels, run on one thread, and have every index
read. The best of the repeats is reported. A further epoch of each is counted by class, and the
largest gap from equal shares is given in standard errors: up to about 4 is chance.
"""

import time
from collections import deque

import numpy as np
import torch
from torch.utils.data import TensorDataset, WeightedRandomSampler

from benchmarks import publish
from fastimb.torch import ImbalancedDatasetSampler


def long_tailed_labels(rows, classes):
    """The largest class is 100 times the smallest."""
    sizes = np.geomspace(100, 1, classes)
    return torch.from_numpy(np.random.default_rng(0).choice(classes, rows, p=sizes / sizes.sum()))


def weighted(labels):
    return WeightedRandomSampler((1 / torch.bincount(labels).double())[labels], len(labels))


def imbalanced(labels):
    return ImbalancedDatasetSampler(TensorDataset(labels, labels))


def seconds_for_epoch(make_sampler, labels):
    start = time.perf_counter()
    deque(make_sampler(labels), maxlen=0)
    return time.perf_counter() - start


def largest_gap(make_sampler, labels):
    drawn = labels.numpy()[np.fromiter(make_sampler(labels), np.int64)]
    counts = np.bincount(drawn, minlength=int(labels.max()) + 1)
    expected = len(labels) / len(counts)
    return np.abs(counts - expected).max() / np.sqrt(expected * (1 - 1 / len(counts)))


def main():
    parser = publish.parser(__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=10_000_000, help="at most 2**24 for PyTorch")
    parser.add_argument("--classes", type=int, nargs="+", default=[2, 10, 1000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)

    samplers, rows = (weighted, imbalanced), []
    for classes in options.classes:
        labels = long_tailed_labels(options.rows, classes)
        times = [[seconds_for_epoch(s, labels) for s in samplers] for _ in range(options.repeats)]
        theirs, ours = np.min(times, axis=0)
        gaps = ", ".join(f"{largest_gap(s, labels):.1f}" for s in samplers)
        figures = map(publish.figure, (theirs, ours, theirs / ours))
        rows.append([f"{options.rows:,}", f"{classes:,}", *figures, gaps])
    header = ["Labels", "Classes", "PyTorch, s", "fastimb, s", "Ratio", "Gap, theirs and ours"]
    publish.publish_times("torch", publish.table(header, rows), options.write)


if __name__ == "__main__":
    main()
