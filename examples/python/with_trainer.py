"""Trains with Hugging Face's Trainer. Run it again after a kill, and it goes on.

torchrun --nproc-per-node=2 with_trainer.py checkpoints/
"""

import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.trainer_utils import get_last_checkpoint

from headrace.torch import DataLoader
from points import BATCH_SIZE, EPOCHS, SAVE_EVERY, Classifier, Points


class LoaderTrainer(transformers.Trainer):
    """Reads `loader`. A plain Trainer builds one of torch's, and another when it resumes."""

    loader: DataLoader

    def get_train_dataloader(self) -> DataLoader:
        return self.loader

    def get_resumed_dataloader(self, dataloader: DataLoader, num_batches: int) -> DataLoader:
        return dataloader  # Its state has been loaded.


def state_file(checkpoint: str, rank: int) -> Path:
    return Path(checkpoint, f"loader_{rank}.pt")


class SaveLoader(transformers.TrainerCallback):
    def on_save(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        checkpoint = f"{args.output_dir}/checkpoint-{state.global_step}"
        loader = given["train_dataloader"]
        torch.save(loader.state_dict(), state_file(checkpoint, args.process_index))


def main(folder: str) -> None:
    args = transformers.TrainingArguments(
        folder, use_cpu=True, report_to="none", num_train_epochs=EPOCHS, save_steps=SAVE_EVERY
    )
    points = Points()
    sampler = torch.utils.data.DistributedSampler(points, args.world_size, args.process_index)
    trainer = LoaderTrainer(Classifier(), args, train_dataset=points, callbacks=[SaveLoader])
    trainer.loader = DataLoader(points, BATCH_SIZE, sampler=sampler, num_workers=1)

    checkpoint = get_last_checkpoint(folder) if Path(folder).is_dir() else None
    if checkpoint:
        trainer.loader.load_state_dict(torch.load(state_file(checkpoint, args.process_index)))
    trainer.train(checkpoint)


if __name__ == "__main__":
    main(sys.argv[1])
