"""Speech and other sound.

A clip is float32 [samples] or [samples, channels], or a dict of such "samples" and their
"sample_rate".
"""

from collections.abc import Iterable

from . import _core
from ._arguments import Path, integer, number, optional_integer, patterns
from ._dataset import Dataset
from ._op import Op
from ._recipes import recorded
from ._storage import StorageOptions, located

__all__ = [
    "class_names",
    "decode",
    "folder",
    "log_mel",
    "pad_or_trim",
    "random_crop",
    "spec_augment",
]


@recorded
def folder(
    directory: Path, classes: Iterable[str] | None = None, *, storage_options: StorageOptions = None
) -> Dataset:
    """`{"audio": path, "label": int64}` for each audio file under each class folder, in order.

    `classes` is as for `image.folder`, and is by default `class_names(directory)`.
    """
    names = [] if classes is None else patterns(classes)
    place = located(directory, storage_options)
    return Dataset(_core.audio_folder(place[0], names), place)


def class_names(directory: Path, *, storage_options: StorageOptions = None) -> list[str]:
    """The classes that `folder` gives labels to, chosen as by `image.class_names`."""
    return list(map(str, _core.audio_classes(located(directory, storage_options)[0])))


@recorded
def decode(
    sample_rate: int | None = None, channels: int | None = 1, *, max_samples: int = 2**29
) -> Op:
    """Turns the bytes of a WAV, FLAC, MP3, Vorbis or Opus file into a clip.

    With no `sample_rate`, the clip is a dict that has the file's own. One channel is the mean of
    the file's, as [samples]. With `channels=None`, the clip is [samples, the file's channels].
    """
    options = _core.AudioDecodeOptions(
        sample_rate=optional_integer("sample_rate", sample_rate),
        channels=optional_integer("channels", channels, 1, 1024),
        max_samples=integer("max_samples", max_samples),
    )
    return Op(_core.decode_audio(options))


@recorded
def random_crop(samples: int) -> Op:
    """That many consecutive samples, from a random place. A shorter clip stays whole.

    Straight after `decode`, only that part of a WAV or FLAC file is decoded.
    """
    return Op(_core.crop_audio(integer("samples", samples)))


@recorded
def pad_or_trim(samples: int) -> Op:
    """The first `samples`, with zeros after the end of a shorter clip."""
    return Op(_core.pad_or_trim(integer("samples", samples)))


@recorded
def log_mel(sample_rate: int, n_fft: int = 400, hop_length: int = 160, n_mels: int = 80) -> Op:
    """[1 + samples // hop_length, n_mels]: log10 of the power under Slaney's filters, from -10 up.

    Frames are centred, under a Hann window, and the clip is mirrored at its ends.
    """
    options = _core.LogMelOptions(
        n_fft=integer("n_fft", n_fft),
        hop_length=integer("hop_length", hop_length),
        n_mels=integer("n_mels", n_mels),
    )
    return Op(_core.log_mel(integer("sample_rate", sample_rate), options))


@recorded
def spec_augment(
    *,
    frequency_masks: int = 2,
    frequency_width: int = 27,
    time_masks: int = 2,
    time_width: int = 100,
    time_share: float = 0.2,
    fill: float | None = None,
) -> Op:
    """Hides random runs of the bands and of the frames of a spectrogram, by default with its mean.

    A run has up to `frequency_width` bands, or up to `time_width` frames and `time_share` of all.
    """
    options = _core.SpecAugmentOptions(
        frequency_masks=integer("frequency_masks", frequency_masks, 0, 1000),
        frequency_width=integer("frequency_width", frequency_width),
        time_masks=integer("time_masks", time_masks, 0, 1000),
        time_width=integer("time_width", time_width),
        time_share=number("time_share", time_share),
        fill=None if fill is None else number("fill", fill),
    )
    return Op(_core.spec_augment(options))
