"""Trains a small PyTorch model to tell spoken digits apart, in batches by total length.

    python spoken_digits.py [FOLDER]

FOLDER has a folder of audio files for each digit. Without it, the program makes tones instead.
"""

import argparse
import tempfile
import wave
from pathlib import Path

import numpy as np
import torch

import headrace as hr

RATE, BANDS = 16_000, 40
FRAMES_IN_A_BATCH = 800


def write_tones(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for number in range(300):
        digit = number % 10
        times = np.arange(rng.integers(2000, 6000)) / 8000
        tone = np.sin(2 * np.pi * (300 + 300 * digit) * times) + rng.normal(0, 0.1, times.shape)
        (folder / str(digit)).mkdir(exist_ok=True)
        with wave.open(str(folder / f"{digit}/{number}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes((8000 * tone).astype("<i2").tobytes())


def batches_of(files: hr.Dataset, *augmentations: hr.Op) -> hr.Dataset:
    steps = hr.ops.read_file(), hr.audio.decode(RATE), hr.audio.log_mel(RATE, n_mels=BANDS)
    for op in *steps, *augmentations:
        files = files.map(op.on("audio"))
    return files.batch_by_tokens(FRAMES_IN_A_BATCH, lengths={"audio": "frames"}).prefetch()


class Listener(torch.nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.first = torch.nn.Conv1d(BANDS, 64, 5, padding=2)
        self.second = torch.nn.Conv1d(64, 64, 5, padding=4, dilation=2)
        self.head = torch.nn.Linear(64, classes)

    def forward(self, audio: torch.Tensor, frames: torch.Tensor) -> torch.Tensor:
        """Padding is masked at each step, so a clip's result does not depend on its batch."""
        real = (torch.arange(audio.shape[1]) < frames[:, None])[:, None]
        x = audio.transpose(1, 2) * real
        x = (x - x.sum((1, 2), keepdim=True) / (BANDS * frames[:, None, None])) * real
        for layer in self.first, self.second:
            x = layer(x).relu() * real
        return self.head(x.amax(2))


def train_on(folder: Path, epochs: int) -> None:
    train_files, test_files = hr.audio.folder(folder).split([0.8, 0.2])
    augment = hr.audio.spec_augment(frequency_width=4, time_share=0.1)
    train = batches_of(train_files.shuffle(), augment).as_torch()

    torch.manual_seed(0)
    model = Listener(len(hr.audio.class_names(folder)))
    optimizer = torch.optim.Adam(model.parameters(), 0.002)
    for _ in range(epochs):
        for batch in train:
            scores = model(batch["audio"], batch["frames"])
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(scores, batch["label"]).backward()
            optimizer.step()

    hits = [
        model(batch["audio"], batch["frames"]).argmax(1) == batch["label"]
        for batch in batches_of(test_files).as_torch()
    ]
    print(f"accuracy: {torch.cat(hits).float().mean():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--epochs", type=int, default=15)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as tones:
        if args.folder is None:
            write_tones(Path(tones))
        train_on(args.folder or Path(tones), args.epochs)


if __name__ == "__main__":
    main()
