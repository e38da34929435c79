"""Train a small network on long-tailed digits, with each way of rebalancing.

Prints a Markdown table of balanced accuracy on 50 held-out images of each digit. A seed chooses
the images, which digits are rare, and the network's first weights; all methods share these.

    python docs/examples/long_tailed_digits.py
"""

import argparse
from math import ceil

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.metrics import balanced_accuracy_score
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, TensorDataset

from fastimb import SMOTE
from fastimb.augment import ImageAugmenter
from fastimb.torch import (
    AugmentedDataset,
    FocalLoss,
    ImbalancedDatasetSampler,
    LADELoss,
    OverSampledDataset,
    PostCompensation,
)

METHODS = ("Plain", "Sampler", "Augmentation", "SMOTE", "Focal loss", "LADE", "Post-compensation")
TRAINING_SIZES = np.geomspace(120, 6, 10).round().astype(int)
TEST_SIZE = 50
BATCH_SIZE = 64


def long_tailed_split(seed: int) -> tuple[TensorDataset, TensorDataset]:
    digits, rng = load_digits(), np.random.default_rng(seed)
    images, labels = torch.from_numpy(digits.images / 16).float(), torch.from_numpy(digits.target)
    train, test = [], []
    for digit, size in zip(rng.permutation(10), TRAINING_SIZES, strict=True):
        rows = rng.permutation(np.flatnonzero(digits.target == digit)).tolist()
        test += rows[:TEST_SIZE]
        train += rows[TEST_SIZE : TEST_SIZE + size]
    return TensorDataset(images[train], labels[train]), TensorDataset(images[test], labels[test])


def loader_for(method: str, train: TensorDataset, seed: int) -> DataLoader:
    if method == "Sampler":
        return DataLoader(train, BATCH_SIZE, sampler=ImbalancedDatasetSampler(train, seed=seed))
    rows: Dataset = train
    if method == "Augmentation":
        rows = AugmentedDataset(train, ImageAugmenter(flip=False), random_state=seed)
    elif method == "SMOTE":
        rows = OverSampledDataset(*train.tensors, SMOTE(random_state=seed))
    return DataLoader(rows, BATCH_SIZE, shuffle=True)


def trained_network(loader: DataLoader, loss: nn.Module, steps: int) -> nn.Module:
    """Every method gets the same number of steps, however long its epochs are."""
    network = nn.Sequential(nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
    optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)
    for epoch in range(ceil(steps / len(loader))):
        if hasattr(loader.dataset, "set_epoch"):
            loader.dataset.set_epoch(epoch)
        for _, (images, labels) in zip(range(steps - epoch * len(loader)), loader, strict=False):
            optimizer.zero_grad()
            loss(network(images), labels).backward()
            optimizer.step()
    return network


def balanced_accuracy(method: str, seed: int, steps: int) -> float:
    train, test = long_tailed_split(seed)
    prior = torch.bincount(train.tensors[1]) / len(train)
    loss = {"Focal loss": FocalLoss(), "LADE": LADELoss(prior)}.get(method, nn.CrossEntropyLoss())
    torch.manual_seed(seed)
    network = trained_network(loader_for(method, train, seed), loss, steps)

    images, labels = test.tensors
    logits: Tensor = network(images)
    if isinstance(loss, LADELoss):
        logits = loss.adjust(logits)
    elif method == "Post-compensation":
        logits = PostCompensation(prior)(logits)
    return balanced_accuracy_score(labels, logits.argmax(1))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)

    print("| Method | Balanced accuracy | Lowest | Highest | Seeds above plain |")
    print("|---|--:|--:|--:|--:|")
    scores = {}
    for method in METHODS:
        own = np.array([balanced_accuracy(method, s, options.steps) for s in range(options.seeds)])
        scores[method] = own = own.round(9)  # so that a tie is not a win
        wins = "" if method == "Plain" else f"{(own > scores['Plain']).sum()} of {options.seeds}"
        print(f"| {method} | {own.mean():.3f} | {own.min():.3f} | {own.max():.3f} | {wins} |")


if __name__ == "__main__":
    main()
