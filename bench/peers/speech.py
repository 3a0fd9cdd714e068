"""Clips of speech at 8 kHz, as 80 log-mel bands at 16 kHz, in padded batches.

Run by itself, it times a crop from an hour of FLAC beside a file of the crop's length.
"""

import io
import itertools
import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from data_files import DIGITS
from workloads import BATCH_SIZES, CORES

RATE = 16_000


def on_headrace() -> Iterable[Any]:
    import headrace as hr

    clips = hr.Dataset.list_files(DIGITS / "*/*.wav").shuffle().repeat().map(hr.ops.read_file())
    bands = clips.map(hr.audio.decode(RATE)).map(hr.audio.log_mel(RATE))
    return bands.padded_batch(BATCH_SIZES["speech"]).prefetch()


def on_dataloader() -> Iterable[Any]:
    import soundfile
    import soxr
    import torch
    from transformers.audio_utils import mel_filter_bank

    paths = sorted(DIGITS.glob("*/*.wav")) * 100  # So that epochs seldom end.
    filters = torch.tensor(mel_filter_bank(201, 80, 0, RATE / 2, RATE, "slaney", "slaney")).float()
    window = torch.hann_window(400)

    def bands_of(path: Any) -> Any:
        samples = torch.from_numpy(soxr.resample(*soundfile.read(path, dtype="float32"), RATE))
        spectra = torch.stft(samples, 400, 160, window=window, return_complex=True)
        return (spectra.abs().square().T @ filters).clamp(min=1e-10).log10()

    def batch_of(chosen: list[Any]) -> Any:
        return torch.nn.utils.rnn.pad_sequence(list(map(bands_of, chosen)), batch_first=True)

    loader = torch.utils.data.DataLoader(
        paths,
        BATCH_SIZES["speech"],
        shuffle=True,
        drop_last=True,
        collate_fn=batch_of,
        num_workers=CORES,
        persistent_workers=True,
    )
    return itertools.chain.from_iterable(itertools.repeat(loader))


SPEECH: dict[str, dict[str, Callable[[], Iterable[Any]]]] = {
    "speech": {"Headrace": on_headrace, "DataLoader": on_dataloader}
}


def flac_of(samples: np.ndarray, rate: int) -> bytes:
    import soundfile

    soundfile.write(file := io.BytesIO(), samples, rate, format="FLAC")
    return file.getvalue()


def cpu_milliseconds(clips: Any) -> float:
    start = time.process_time()
    count = sum(1 for _ in clips)
    return 1000 * (time.process_time() - start) / count


def main() -> None:
    import soundfile

    import headrace as hr

    words = [soundfile.read(path, dtype="int16")[0] for path in sorted(DIGITS.glob("*/*.wav"))]
    for rate in RATE, 44_100:
        speech = np.resize(np.concatenate(words), 3600 * rate)
        hour, short = (
            hr.Dataset.from_tensors(flac_of(part, rate)).repeat(300).map(hr.audio.decode(RATE))
            for part in (speech, speech[: 5 * rate])
        )
        crops = hour.map(hr.audio.random_crop(5 * RATE))
        turns = [(cpu_milliseconds(crops), cpu_milliseconds(short)) for _ in range(5)]
        crop, whole = map(statistics.median, zip(*turns, strict=True))
        print(f"From {rate} Hz: {crop:.2f} ms for a crop, {whole:.2f} ms for a short file")


if __name__ == "__main__":
    main()
