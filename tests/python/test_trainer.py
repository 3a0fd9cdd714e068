"""The trainer on files that NumPy writes."""

import os
import subprocess

import numpy as np
import pytest

PROGRAM = os.environ.get("HEADRACE_PROGRAM")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="the headrace program was not built")


def train(folder, **changes):
    rng = np.random.default_rng(0)
    widths = {"text": 768, "transaction": 12, "structured": 8}
    table = {name: rng.uniform(-1, 1, (1000, width)) for name, width in widths.items()}
    table |= {"regression": table["transaction"][:, :3], "prob": table["structured"][:, :2] > 0}
    np.savez(folder / "train.npz", **table | changes)
    command = [PROGRAM, "train", "--model=multimodal", f"--data_dir={folder}", "--batch_size=16"]
    return subprocess.run([*command, "--num_epochs=5"], capture_output=True, text=True)


def test_multimodal_learns_from_an_npz_file(tmp_path):
    log = train(tmp_path).stdout
    assert "800 training and 200 held-out rows" in log
    assert float(log.split("test loss:")[1].split()[0]) < 0.7  # Guessing scores 1.03.


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("prob", np.full((1000, 2), 50), "50, which is not from 0 to 1"),
        ("regression", np.full((1000, 3), np.nan), '"regression" has the value nan'),
        ("text", np.zeros((1000, 5)), "must have 768 values"),
    ],
)
def test_multimodal_refuses_bad_values(tmp_path, name, values, message):
    assert message in train(tmp_path, **{name: values}).stderr
