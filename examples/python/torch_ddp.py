"""Trains with DistributedDataParallel, and resumes on any number of ranks.

torchrun --nproc-per-node=3 torch_ddp.py checkpoint.pt
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import headrace as hr

BATCH_SIZE = 20  # Over all the ranks.
EPOCHS = 2


def jitter(sample: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    sample["point"] += rng.normal(0, 0.05, 2)
    return sample


def train_step(model: Any, optimizer: Any, batch: dict[str, Any], valid: torch.Tensor) -> None:
    losses = torch.nn.functional.cross_entropy(
        model(batch["point"]), batch["label"], reduction="none"
    )
    optimizer.zero_grad()
    # Gradients are averaged over the ranks, whose shares may differ in size.
    ((losses * valid).sum() * dist.get_world_size() / BATCH_SIZE).backward()
    optimizer.step()


def save(state: dict[str, Any], path: Path) -> None:
    torch.save(state, unfinished := path.with_suffix(".part"))
    unfinished.replace(path)


def main(checkpoint: Path) -> None:
    device = str(hr.Device.best())  # The local rank's GPU, or "cpu".
    dist.init_process_group("gloo" if device == "cpu" else "nccl")

    points = np.random.default_rng(0).standard_normal((1003, 2), np.float32)
    labels = (points[:, 0] * points[:, 1] > 0).astype(np.int64)
    samples = {"id": np.arange(len(points)), "point": points, "label": labels}
    train = (
        hr.Dataset.from_tensor_slices(samples)
        .shuffle()
        .map(jitter)
        .batch(BATCH_SIZE)
        .for_replica(pad=True)
        .to_device(device)
        .as_torch()
    )

    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
    model = DistributedDataParallel(net.to(device))
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    saved = torch.load(checkpoint, device) if checkpoint.exists() else {}
    if saved:
        net.load_state_dict(saved["net"])
        optimizer.load_state_dict(saved["optimizer"])
    batches = train.iterator(saved["input"]) if saved else train.iterator(epoch=0)

    while batches.epoch < EPOCHS:
        for step, (batch, valid) in enumerate(batches, 1):
            train_step(model, optimizer, batch, valid)
            if dist.get_rank() == 0 and step % 10 == 0:  # One rank's position serves them all.
                state = {"net": net.state_dict(), "optimizer": optimizer.state_dict()}
                save({**state, "input": batches.save()}, checkpoint)
        batches = train.iterator(epoch=batches.epoch + 1)

    if dist.get_rank() == 0:
        guesses = net(torch.from_numpy(points).to(device)).argmax(1).cpu().numpy()
        print(f"accuracy: {(guesses == labels).mean():.3f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
