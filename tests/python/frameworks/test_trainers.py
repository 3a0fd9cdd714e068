"""Lightning, Hugging Face's Trainer and Accelerate, stopped in mid-epoch and resumed."""

import json
import sys

import lightning
import pytest
import torch
import transformers

from headrace.torch import DataLoader, IterableDataset
from launching import launch, torchrun
from support import D
from torch_support import Noisy, Numbers, described

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

# An example, with a log of each rank's samples, and a rank that is killed before a given step.
WATCHED = """
import importlib, json, os, signal, sys
import points, torch
import headrace as hr

example, folder, log, fatal_step = sys.argv[1:]
real_forward, steps = points.Classifier.forward, []

def forward(self, number, point, label):
    rank = torch.distributed.get_rank()
    if rank == 1 and len(steps) == int(fatal_step):
        os.kill(os.getpid(), signal.SIGKILL)
    steps.append(number.tolist())
    with open(f"{folder}/{log}{rank}", "w") as file:
        json.dump(steps, file)
    return real_forward(self, number, point, label)

def pipeline(_model):
    rows = hr.Dataset.from_indexable(points.Points()).shuffle()
    return hr.torch.DataLoader(rows.batch(2 * points.BATCH_SIZE).for_replica())

points.Classifier.forward = forward
module = importlib.import_module(example.removesuffix("_on_a_pipeline"))
if example.endswith("_on_a_pipeline"):
    module.Model.train_dataloader = pipeline
module.main(f"{folder}/checkpoints")
"""


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "example", ["with_lightning", "with_lightning_on_a_pipeline", "with_trainer", "with_accelerate"]
)
def test_two_ranks_that_are_killed_see_each_sample_once(example, tmp_path):
    (script := tmp_path / "watched.py").write_text(WATCHED)

    def run(log, fatal_step):
        launcher = [sys.executable] if "lightning" in example else torchrun(2)
        result = launch([*launcher, script, example, tmp_path, log, str(fatal_step)], tmp_path)
        assert (result.returncode == 0) == (fatal_step < 0), result.stderr
        shares = [json.loads((tmp_path / f"{log}{rank}").read_text()) for rank in range(2)]
        return [first + second for first, second in zip(*shares, strict=False)]

    # An epoch has 12 steps, and the last checkpoint before the kill is after step 15.
    killed, resumed = run("killed", 17), run("resumed", -1)
    assert len(killed) == 17 and killed[15:] == resumed[:2]
    steps = killed[:15] + resumed
    assert steps[:12] != steps[12:]
    for epoch in steps[:12], steps[12:]:
        assert sorted(number for batch in epoch for number in batch) == list(range(192))


QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
LOADERS = {
    "map-style": lambda: DataLoader(Noisy(12), 4, shuffle=True, num_workers=1),
    "sampler": lambda: DataLoader(
        range(12), 4, sampler=torch.utils.data.DistributedSampler(range(12), 1, 0), num_workers=1
    ),
    "pipeline": lambda: DataLoader(D.range(12).shuffle().batch(4)),
    "no length": lambda: DataLoader(D.range(13).shuffle().filter(bool).batch(4)),
    "iterable-style": lambda: DataLoader(Numbers(), 6, num_workers=1, persistent_workers=True),
}


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(1, 1), []

    def training_step(self, batch):
        self.seen.append(described(batch))
        return self.layer.weight.sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


@pytest.mark.parametrize(
    ("name", "limit"), [*((name, None) for name in LOADERS), ("sampler", 2), ("pipeline", 2)]
)
def test_lightning_resumes_at_every_step(name, limit, tmp_path):
    def fit(**options):
        saving = lightning.pytorch.callbacks.ModelCheckpoint(
            tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1
        )
        trainer = lightning.Trainer(
            accelerator="cpu", max_steps=9, limit_train_batches=limit, callbacks=saving, **QUIET
        )
        trainer.fit(model := Recorder(), LOADERS[name](), **options)
        return model.seen

    unbroken = fit()
    assert unbroken[:3] != unbroken[3:6]
    for step in range(1, 8):
        assert fit(ckpt_path=tmp_path / f"step={step}.ckpt") == unbroken[step:], step


@pytest.mark.parametrize("name", LOADERS)
def test_lightning_resumes_from_the_end_of_an_epoch(name, tmp_path):
    def fit(**options):
        saving = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=3, callbacks=saving, **QUIET)
        trainer.fit(model := Recorder(), LOADERS[name](), **options)
        return model.seen

    unbroken = fit()
    assert fit(ckpt_path=tmp_path / "epoch=0.ckpt") == unbroken[3:]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_plain_trainer_resumes_over_an_iterable_dataset(workers, tmp_path):
    class Model(Recorder):
        def forward(self, x):
            return {"loss": self.training_step(x)}

    def train(checkpoint):
        rows = IterableDataset(D.range(16).shuffle().map(lambda i: {"x": i}))
        args = transformers.TrainingArguments(
            tmp_path,
            use_cpu=True,
            report_to="none",
            num_train_epochs=2,
            per_device_train_batch_size=4,
            save_steps=6,
            dataloader_num_workers=workers,
        )
        transformers.Trainer(model := Model(), args, train_dataset=rows).train(checkpoint)
        return model.seen

    unbroken = train(None)
    assert len(unbroken) == 8 and unbroken[:4] != unbroken[4:]
    assert train(str(tmp_path / "checkpoint-6")) == unbroken[6:]
