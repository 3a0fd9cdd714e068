"""Trains with Lightning on two processes. Run it again after a kill, and it goes on.

python with_lightning.py checkpoints/
"""

import sys
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

from headrace.torch import DataLoader
from points import BATCH_SIZE, EPOCHS, SAVE_EVERY, Classifier, Points


class Model(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.classifier = Classifier()

    def train_dataloader(self) -> DataLoader:
        # Lightning adds a DistributedSampler, and puts the loader's state in its checkpoints.
        return DataLoader(Points(), BATCH_SIZE, shuffle=True, num_workers=1)

    def training_step(self, batch: dict[str, Any]) -> torch.Tensor:
        return self.classifier(**batch)["loss"]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1)


def main(folder: str) -> None:
    lightning.seed_everything(0)
    saving = ModelCheckpoint(folder, every_n_train_steps=SAVE_EVERY, save_last=True)
    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, max_epochs=EPOCHS, logger=False, callbacks=saving
    )
    trainer.fit(Model(), ckpt_path="last")


if __name__ == "__main__":
    main(sys.argv[1])
