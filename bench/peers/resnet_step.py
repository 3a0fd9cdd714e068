"""Times a float32 training step of ResNet-50 on the CPU, in the trainer and in PyTorch, in turns.

The argument is the headrace program. Use an idle machine.
"""

import statistics
import subprocess
import sys
import time

import torch
import torchvision

BATCH, WARM_UP, STEPS, TURNS = 8, 2, 5, 3


def headrace_seconds() -> float:
    flags = f"--batch_size={BATCH} --num_warmup_batches={WARM_UP} --num_batches={STEPS}".split()
    log = subprocess.check_output(
        [sys.argv[1], "train", "--model=resnet50", "--device=cpu", *flags]
    )
    return BATCH / float(log.split()[-1])


def pytorch_seconds() -> float:
    model = torchvision.models.resnet50().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.001, momentum=0.9, fused=True)
    images = torch.randn(BATCH, 3, 224, 224).to(memory_format=torch.channels_last)
    labels = torch.randint(1000, (BATCH,))
    for step in range(WARM_UP + STEPS):
        if step == WARM_UP:
            start = time.perf_counter()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    return (time.perf_counter() - start) / STEPS


if __name__ == "__main__":
    turns = [(headrace_seconds(), pytorch_seconds()) for _ in range(TURNS)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    print(f"Headrace {ours:.2f} s, PyTorch {theirs:.2f} s: {ours / theirs:.2f}x the time")
