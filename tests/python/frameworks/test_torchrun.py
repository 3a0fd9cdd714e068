import json

import pytest

from launching import launch, torchrun

# The example, with a log of each rank's rows, and a rank that is killed before a given step.
WATCHED = """
import json, os, signal, sys
from pathlib import Path
import torch_ddp

folder, log, fatal_step = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
rank, real_step, steps = os.environ["RANK"], torch_ddp.train_step, []

def step(model, optimizer, batch, valid):
    if rank == "1" and len(steps) == fatal_step:
        os.kill(os.getpid(), signal.SIGKILL)
    steps.append(list(zip(batch["id"][valid].tolist(), batch["point"][valid].tolist())))
    real_step(model, optimizer, batch, valid)

torch_ddp.train_step = step
torch_ddp.main(folder / "checkpoint.pt")
(folder / f"{log}{rank}").write_text(json.dumps(steps))
"""


def train(folder, ranks, log, fatal_step=-1):
    folder.mkdir(exist_ok=True)
    (script := folder / "watched.py").write_text(WATCHED)
    return launch([*torchrun(ranks), script, folder, log, str(fatal_step)], folder)


def finished(folder, ranks, log):
    """The global batches, and the accuracy."""
    result = train(folder, ranks, log)
    assert result.returncode == 0, result.stderr
    shares = [json.loads((folder / f"{log}{rank}").read_text()) for rank in range(ranks)]
    batches = [[row for share in step for row in share] for step in zip(*shares, strict=True)]
    return batches, float(result.stdout.split()[-1])


@pytest.mark.timeout(600)
def test_three_ranks_that_are_killed_resume_as_two(tmp_path):
    unbroken, accuracy = finished(tmp_path / "unbroken", 3, "log")
    assert len(unbroken) == 2 * 51
    for epoch in unbroken[:51], unbroken[51:]:
        assert sorted(number for batch in epoch for number, _ in batch) == list(range(1003))
    assert accuracy > 0.9

    assert "SIGKILL" in train(tmp_path / "broken", 3, "first", fatal_step=27).stderr
    resumed, resumed_accuracy = finished(tmp_path / "broken", 2, "second")
    assert resumed == unbroken[20:]
    assert resumed_accuracy == pytest.approx(accuracy, abs=0.005)
