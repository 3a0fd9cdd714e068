"""Trains a CNN on Fashion-MNIST that is sorted by label, in several orders, and tests it."""

import argparse
import statistics

import numpy as np
import torch
from torch import nn

import headrace as hr
from workloads import fashion_mnist

BATCH_SIZE, EPOCHS, HELD_OUT = 64, 2, 10_000
BLOCK = 100


def cnn() -> nn.Module:
    def layer(channels_in: int, channels_out: int) -> list[nn.Module]:
        return [nn.Conv2d(channels_in, channels_out, 3), nn.ReLU(), nn.MaxPool2d(2)]

    head = nn.Flatten(), nn.Linear(32 * 5 * 5, 128), nn.ReLU(), nn.Linear(128, 10)
    return nn.Sequential(*layer(1, 16), *layer(16, 32), *head)


def scores(model: nn.Module, images: torch.Tensor) -> torch.Tensor:
    return model(images[:, None] / 255)


def accuracy(rows: hr.Dataset, images: np.ndarray, labels: np.ndarray, seed: int) -> float:
    torch.manual_seed(seed)
    model, batches = cnn(), rows.repeat(EPOCHS).batch(BATCH_SIZE).as_torch()
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
    for x, y in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(scores(model, x), y).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        return float((scores(model, torch.from_numpy(images)).argmax(1).numpy() == labels).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    images, labels = fashion_mnist()
    order = HELD_OUT + np.argsort(labels[HELD_OUT:], kind="stable")
    rows = hr.Dataset.from_tensor_slices((images[order], labels[order]))
    tenth = len(order) // 10 // BLOCK
    for name, shuffled in {
        "shuffle()": lambda seed: rows.shuffle(seed=seed),
        f"block_shuffle({BLOCK}, {tenth})": lambda seed: rows.block_shuffle(BLOCK, tenth, seed),
        f"shuffle({tenth * BLOCK})": lambda seed: rows.shuffle(tenth * BLOCK, seed),
    }.items():
        runs = [
            accuracy(shuffled(seed), images[:HELD_OUT], labels[:HELD_OUT], seed) for seed in seeds
        ]
        each = ", ".join(f"{run:.1%}" for run in runs)
        print(f"{name}: {statistics.mean(runs):.1%} ({each})", flush=True)


if __name__ == "__main__":
    main()
