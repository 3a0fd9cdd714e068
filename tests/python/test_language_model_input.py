import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/python/language_model_input.py"


@pytest.fixture
def data(tmp_path):
    """Books have the tokens from 1 to 20,000, and chat those from 30,001 to 30,400."""
    for name, tokens in ("books", range(1, 20_001)), ("chat", range(30_001, 30_401)):
        (tmp_path / name).mkdir()
        for i, shard in enumerate(np.split(np.array(tokens, np.uint16), 4)):
            shard.tofile(tmp_path / name / f"{i}.bin")
    return tmp_path


def test_the_mixture_keeps_its_weights_and_packs_whole_rows(data):
    batches = list(runpy.run_path(EXAMPLE)["make_input"](data, 0, 1).take(200))
    assert all(batch["segment_ids"].all() for batch in batches)
    tokens = np.concatenate([batch["tokens"] for batch in batches]).ravel()
    last_tokens = tokens[np.flatnonzero(tokens == 0) - 1]
    assert (last_tokens > 30_000).mean() == pytest.approx(0.25, abs=0.03)
    books = tokens[(tokens > 0) & (tokens <= 20_000)]
    assert sorted(books[:20_000]) == sorted(books[20_000:40_000]) == list(range(1, 20_001))
    assert list(books[:20_000]) != list(books[20_000:40_000])


def test_it_resumes_on_another_number_of_replicas(data):
    def run(steps, checkpoint, replicas):
        shares = []
        for rank in reversed(range(replicas)):  # Rank 0 replaces the checkpoint.
            command = [
                sys.executable,
                EXAMPLE,
                data,
                f"--steps={steps}",
                "--checkpoint",
                checkpoint,
            ]
            environment = {**os.environ, "RANK": str(rank), "WORLD_SIZE": str(replicas)}
            shares.insert(0, subprocess.check_output(command, env=environment, text=True))
        return [" ".join(step) for step in zip(*map(str.splitlines, shares), strict=True)]

    whole = run(30, data / "whole", 1)
    assert len(set(whole)) == 30
    assert run(17, data / "parts", 2) + run(13, data / "parts", 4) == whole
