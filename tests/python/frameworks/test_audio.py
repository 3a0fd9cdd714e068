"""hr.audio beside soundfile, soxr and Hugging Face's Whisper, and its example."""

import io
import pickle
import sys
import tarfile

import numpy as np
import pyarrow as pa
import pytest
import soundfile
import soxr

import headrace as hr
from launching import EXAMPLES, launch
from support import D, public_file

LOSSLESS = "flac/38_-_3_channels_3.0.flac", "flac/60_-_mono_audio.flac", "media3/bear.flac"
LOSSY = "bear-vbr-no-seek-table.mp3", "bear-vbr-xing-header.mp3", "bear.opus", "bear_vorbis.ogg"
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 30_000).astype("float32")


def encoded(samples, rate, format="WAV", subtype="FLOAT"):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format)
    return file.getvalue()


def assert_as_soundfile(path, tolerance=0):
    expected, rate = soundfile.read(path, dtype="float32", always_2d=True)
    clip = hr.audio.decode(channels=None)(path.read_bytes())
    assert clip["sample_rate"] == rate
    np.testing.assert_allclose(clip["samples"], expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", [*LOSSLESS, "media3/sample.wav"])
def test_a_lossless_sample_decodes_exactly(name):
    assert_as_soundfile(public_file(f"formats/audio/{name}"))


@pytest.mark.parametrize("name", LOSSY)
def test_a_lossy_sample_decodes_alike(name):
    # soundfile brings its own builds of the codecs, which may round to 16 bits on the way.
    assert_as_soundfile(public_file(f"formats/audio/media3/{name}"), 1e-4)


@pytest.mark.parametrize("format", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "PCM_32", "DOUBLE", "ULAW"])
def test_every_kind_of_wav_decodes_exactly_or_is_found_cut(format, subtype, tmp_path):
    data = encoded(NOISE.reshape(-1, 2), 8000, format, subtype)
    (tmp_path / "clip").write_bytes(data)
    assert_as_soundfile(tmp_path / "clip")
    with pytest.raises(hr.errors.DataLossError, match="truncated"):
        hr.audio.decode()(data[:-16])


@pytest.mark.parametrize("source", [8000, 11_025, 22_050, 44_100, 44_101, 48_000, 192_000])
@pytest.mark.parametrize("target", [16_000, 24_000, 44_100])
def test_resampling_is_soxrs(source, target):
    # soxr promises 20 bits. Each of its stages cuts off what rings before the start, hence silence.
    for length in 1, 1001, len(NOISE):
        clip = np.pad(NOISE[:length], (4000, 0))
        expected = soxr.resample(clip, source, target)
        found = hr.audio.decode(target)(encoded(clip, source))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("bands", [80, 128])
def test_log_mel_is_whispers(bands):
    from transformers import WhisperFeatureExtractor

    times = np.arange(len(NOISE)) / 16_000
    clip = np.float32(np.sin(3000 * times**2) / 2 + NOISE * times / 100)
    expected = WhisperFeatureExtractor(bands)(clip, sampling_rate=16_000)["input_features"][0]
    logs = hr.audio.log_mel(16_000, n_mels=bands)(hr.audio.pad_or_trim(480_000)(clip))[:-1]
    np.testing.assert_allclose((np.maximum(logs, logs.max() - 8) + 4) / 4, expected.T, atol=1e-3)


def test_tar_members_and_arrow_columns_decode(tmp_path):
    data, decode = encoded(NOISE, 16_000), hr.audio.decode(16_000)
    (tmp_path / "0.wav").write_bytes(data)
    with tarfile.open(tmp_path / "shard.tar", "w") as tar:
        tar.add(tmp_path / "0.wav", "0.wav")
    for rows in (
        hr.io.webdataset(tmp_path / "shard.tar"),
        D.from_arrow(pa.table({"wav": [data]})),
        D.from_arrow(pa.table({"wav": [{"bytes": data, "path": "0.wav"}]})),
    ):
        clips = rows.map(pickle.loads(pickle.dumps(decode.on("wav"))))
        np.testing.assert_array_equal(next(iter(clips.batch(1)))["wav"], [NOISE])


@pytest.mark.parametrize("data", ["tones", "digits"])
def test_the_example_learns(data, tmp_path):
    arguments = [public_file("audio/digits")] if data == "digits" else ["--epochs=5"]
    result = launch([sys.executable, EXAMPLES / "spoken_digits.py", *arguments], tmp_path)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.split()[-1]) > 0.7  # Chance is 0.1.
