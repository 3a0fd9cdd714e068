"""as_keras on each back end, as_jax on several devices, and the sizes that both are given."""

import sys
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from launching import EXAMPLES, launch
from manual import ROOT, snippets
from support import D, run_program

HERE = Path(__file__).parent
PAGE = ROOT / "docs/keras-and-jax.md"


def output_of(folder, *arguments):
    result = launch([sys.executable, *arguments], folder)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def assert_learns_for_three_whole_epochs(lines):
    assert lines[-2] == "steps: 150"
    before, _, after = map(float, lines[-1].split()[2:])
    assert after < before / 2


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_keras(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", backend)
    assert_learns_for_three_whole_epochs(output_of(tmp_path, HERE / "keras_checks.py", backend))


def test_the_example_of_mirrored_strategy(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "tensorflow")
    lines = output_of(tmp_path, EXAMPLES / "keras_mirrored.py")
    assert lines[-3] == "replicas: 2"
    assert_learns_for_three_whole_epochs(lines)


@pytest.fixture
def four_devices(monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "4")


def test_jax(tmp_path, four_devices):
    output_of(tmp_path, HERE / "jax_checks.py")


def test_the_example_of_orbax_resumes_exactly(tmp_path, four_devices):
    def weights(folder, steps):
        return output_of(tmp_path, EXAMPLES / "jax_orbax.py", folder, f"--steps={steps}")[-1]

    assert weights("broken", 7) != weights("broken", 20) == weights("whole", 20)


def test_sizes_survive_a_function_unless_they_are_meant_to_vary():
    def shapes(dataset):
        return {name: spec.shape for name, spec in dataset.as_jax().element_spec.items()}

    photos = D.range(64).map(lambda n: {"x": np.zeros((32, 32, 3)), "y": n})
    assert shapes(photos.batch(32)) == {"x": (None, 32, 32, 3), "y": (None,)}
    assert shapes(photos.batch(32, True))["x"] == (32, 32, 32, 3)
    clips = D.range(64).map(lambda n: {"x": np.zeros((20 + n // 60, 80))})
    assert shapes(clips.padded_batch(2).map(lambda b: {"x": b["x"][:, 1:]})) == {
        "x": (None, None, 80)
    }
    assert shapes(clips.padded_batch(2, {"x": [30, None]})) == {"x": (None, 30, 80)}
    assert shapes(clips.skip(58).batch(1)) == {"x": (None, None, 80)}

    view = clips.batch(2).as_jax()
    assert view.element_spec["x"].shape == (None, 20, 80)
    with pytest.raises(hr.Error, match=r"shape \(2, 21, 80\).*output_signature"):
        list(view)
    assert clips.batch(2).as_tf_dataset().element_spec["x"].shape.as_list() == [None, 20, 80]


@pytest.mark.parametrize("code", snippets(PAGE.read_text(), "python"), ids=["keras", "jax"])
def test_a_snippet_of_the_manual_saves_a_state(code):
    start = """
import os
os.environ["KERAS_BACKEND"] = "jax"
import numpy as np, headrace as hr
images, labels = np.ones((100, 8, 8), "uint8"), np.arange(100) % 10
"""
    assert run_program(f"{start}{code}print(bool(state))").endswith("True")
