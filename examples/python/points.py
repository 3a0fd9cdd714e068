"""The data and the model of with_lightning.py, with_trainer.py and with_accelerate.py."""

from typing import Any

import torch

BATCH_SIZE = 8  # On each rank.
EPOCHS = 2
SAVE_EVERY = 5  # Steps.


class Points(torch.utils.data.Dataset):
    """Noisy points on either side of a line."""

    def __len__(self) -> int:
        return 192

    def __getitem__(self, index: int) -> dict[str, Any]:
        label = index % 2
        return {"number": index, "point": torch.randn(2) + 4 * label - 2, "label": label}


class Classifier(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(2, 2)

    def forward(self, number: Any, point: Any, label: Any) -> dict[str, torch.Tensor]:
        return {"loss": torch.nn.functional.cross_entropy(self.layer(point), label)}
