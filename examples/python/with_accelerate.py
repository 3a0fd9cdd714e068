"""Trains with Accelerate. Run it again after a kill, and it goes on.

torchrun --nproc-per-node=2 with_accelerate.py checkpoints/
"""

import sys
from pathlib import Path

import accelerate
import torch

from headrace.torch import DataLoader
from points import BATCH_SIZE, EPOCHS, SAVE_EVERY, Classifier, Points


def main(folder: str) -> None:
    accelerate.utils.set_seed(0)
    accelerator = accelerate.Accelerator(cpu=True)
    model = Classifier()
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.1))

    # prepare() would swap the loader for one of torch's, so ours divides and moves its own batches.
    points = Points()
    ranks, rank = accelerator.num_processes, accelerator.process_index
    sampler = torch.utils.data.DistributedSampler(points, ranks, rank)
    loader = DataLoader(
        points, BATCH_SIZE, sampler=sampler, num_workers=1, device=accelerator.device
    )
    accelerator.register_for_checkpointing(loader)

    step = max((int(path.name) for path in Path(folder).glob("[0-9]*")), default=0)
    if step:
        accelerator.load_state(f"{folder}/{step}")
    for epoch in range(loader.epoch, EPOCHS):
        loader.set_epoch(epoch)
        for batch in loader:
            optimizer.zero_grad()
            accelerator.backward(model(**batch)["loss"])
            optimizer.step()
            step += 1
            if step % SAVE_EVERY == 0:
                accelerator.save_state(f"{folder}/unfinished")
                accelerator.wait_for_everyone()
                if accelerator.is_main_process:
                    Path(folder, "unfinished").rename(f"{folder}/{step}")
    accelerator.end_training()


if __name__ == "__main__":
    main(sys.argv[1])
