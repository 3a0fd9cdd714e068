"""state_dict() and load_state_dict() of headrace.torch.DataLoader."""

import itertools
import random

import numpy as np
import pytest
import torch
from torch.utils import data

import headrace as hr
from headrace._randomness import global_states, set_global_states
from headrace.torch import DataLoader, IterableDataset
from stored import STORED
from support import D
from torch_support import (
    Buffered,
    ByEpoch,
    LateDraws,
    Noisy,
    Numbers,
    NumbersWithHooks,
    ShuffledWithHooks,
    described,
    draw,
    listed,
    seed_everything,
    through_a_file,
)

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

Refused = hr.errors.FailedPreconditionError


class OwnGenerator(data.Sampler):
    def __init__(self):
        self.rng = np.random.default_rng()

    def __iter__(self):
        return iter(self.rng.permutation(22))


class Counting(data.Sampler):
    def __init__(self):
        self.passes = 0

    def __iter__(self):
        self.passes += 1
        return iter(random.Random(self.passes).sample(range(22), 22))


class WithHooks(data.Sampler):
    given, loaded = 0, None

    def __len__(self):
        return 22

    def __iter__(self):
        self.given, self.loaded = self.loaded or 0, None
        while self.given < 22:
            self.given += 1
            yield self.given - 1

    def state_dict(self):
        return {"given": self.given}

    def load_state_dict(self, state):
        self.loaded = state["given"]


def unseeded():
    generator = torch.Generator()
    generator.seed()
    return generator


def persistent(workers):
    return {"num_workers": workers or 1, "persistent_workers": True}


MAP_STYLE = {
    "shuffle": lambda n: DataLoader(Noisy(), 6, True, num_workers=n),
    "generator": lambda n: DataLoader(Noisy(), 6, True, num_workers=n, generator=unseeded()),
    "persistent": lambda n: DataLoader(Noisy(), 6, True, drop_last=True, **persistent(n)),
    "late draws": lambda n: DataLoader(Noisy(), 6, sampler=LateDraws(), num_workers=n),
    "own generator": lambda n: DataLoader(Noisy(), 6, sampler=OwnGenerator(), num_workers=n),
    "counting": lambda n: DataLoader(Noisy(), 6, sampler=Counting(), num_workers=n),
    "hooks": lambda n: DataLoader(Noisy(), 6, sampler=WithHooks(), num_workers=n),
    "distributed": lambda n: DataLoader(
        Noisy(), 4, sampler=data.DistributedSampler(range(22), 2, 0), num_workers=n
    ),
    "pipeline": lambda n: DataLoader(D.range(22).shuffle().batch(6)),
    "stream": lambda n: DataLoader(D.range(22).shuffle().filter(lambda x: x % 5).batch(6)),
    "rows": lambda n: DataLoader(IterableDataset(D.range(22).shuffle()), 6, drop_last=True),
}
ITERABLE_STYLE = {
    "hooks": lambda n: DataLoader(NumbersWithHooks(), 4, num_workers=n),
    "noisy": lambda n: DataLoader(Numbers(), 4, num_workers=n),
    "buffered": lambda n: DataLoader(Buffered(), 4, num_workers=n),
    "shuffled": lambda n: DataLoader(ShuffledWithHooks(), 4, num_workers=n),
    "by epoch": lambda n: DataLoader(ByEpoch(), 4, **persistent(n)),
    "persistent hooks": lambda n: DataLoader(NumbersWithHooks(), 4, **persistent(n)),
    "persistent": lambda n: DataLoader(Numbers(), 4, **persistent(n)),
}


def train(loader, *, names_epochs=True, draws=False):
    """For each step of the rest of three epochs: its batch, and a checkpoint."""
    for epoch in range(loader.epoch, 3):
        if names_epochs:
            loader.set_epoch(epoch)
        for batch in loader:
            generators = draws and (draw(), global_states())
            yield described(batch), through_a_file(loader.state_dict()), generators


def check_every_position(make, workers, new_workers, **loop):
    seed_everything(0)
    steps = list(train(make(workers), **loop))
    for done, (_, state, generators) in enumerate(steps[:8], 1):
        seed_everything(done)
        if generators:
            set_global_states(generators[1])
        loader = make(new_workers)
        loader.load_state_dict(state)
        assert [step[0] for step in train(loader, **loop)] == [step[0] for step in steps[done:]]


@pytest.mark.parametrize("loop", [{}, {"names_epochs": False}, {"draws": True}], ids=str)
@pytest.mark.parametrize("name", MAP_STYLE)
def test_resuming_is_exact_on_another_number_of_workers(name, loop):
    check_every_position(MAP_STYLE[name], 2, 0, **loop)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("draws", [False, True])
@pytest.mark.parametrize("name", ITERABLE_STYLE)
def test_an_iterable_dataset_resumes_on_as_many_workers(name, workers, draws):
    check_every_position(ITERABLE_STYLE[name], workers, workers, draws=draws)


def after(loader, steps):
    seen = listed(itertools.islice(loader, steps))
    return seen, loader.state_dict()


@pytest.mark.parametrize("make", [MAP_STYLE["shuffle"], ITERABLE_STYLE["hooks"]])
@pytest.mark.parametrize("workers", [0, 2])
def test_what_is_skipped_is_not_loaded(make, workers):
    _, state = after(make(workers), 2)
    loader = make(workers)
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    list(loader)
    assert (~loader.dataset.loaded).sum() == 2 * loader.batch_size


@pytest.mark.parametrize("name", ["shuffle", "pipeline"])
def test_a_look_at_a_batch_changes_no_position(name):
    loader = MAP_STYLE[name](0)
    iterator = iter(loader)
    next(iterator)
    next(iter(loader))
    next(iterator)
    state = loader.state_dict()
    rest = listed(iterator)
    loader.load_state_dict(state)
    next(iter(loader))
    assert listed(loader) == rest and loader.epoch == 1


def test_resuming_leaves_the_loops_generators_alone():
    _, state = after(MAP_STYLE["shuffle"](0), 2)
    loader = MAP_STYLE["shuffle"](0)
    seed_everything(5)
    expected = draw()
    seed_everything(5)
    loader.load_state_dict(state)
    list(loader)
    assert draw() == expected


@pytest.mark.parametrize("tells", ["loader", "sampler"])
@pytest.mark.parametrize("steps", [2, 3])
def test_a_loop_that_saves_its_own_epoch_repeats_none(tells, steps):
    def run(loader, epoch):
        (loader if tells == "loader" else loader.sampler).set_epoch(epoch)
        return loader

    seed_everything(0)
    loader = MAP_STYLE["distributed"](0)
    unbroken = listed(run(loader, 1)) + listed(run(loader, 2))
    seed_everything(0)
    seen, state = after(run(MAP_STYLE["distributed"](0), 1), steps)
    loader = MAP_STYLE["distributed"](0)
    loader.load_state_dict(state)
    assert seen + listed(run(loader, 1)) + listed(run(loader, 2)) == unbroken


def test_naming_a_later_epoch_leaves_the_saved_one():
    loader = MAP_STYLE["shuffle"](0)
    loader.set_epoch(3)
    _, state = after(loader, 1)
    loader.load_state_dict(state)
    loader.set_epoch(0)
    with pytest.raises(Refused, match="from epoch 3"):
        list(loader)
    loader.sampler.set_epoch(4)
    assert len(list(loader)) == 4


class Unrepeatable(data.Sampler):
    def __iter__(self):
        return iter(np.random.default_rng().permutation(22))


@pytest.mark.parametrize(
    ("saved", "resumed", "reason"),
    [
        (DataLoader(range(22), 4), DataLoader(range(22), 5), "had 6 batches"),
        (DataLoader(range(22), 4), DataLoader(range(22), 4, True), "other indices"),
        (DataLoader(range(22), 9, sampler=Unrepeatable()), None, "other indices"),
        (DataLoader(range(22)), DataLoader(Numbers()), "for a map-style"),
        (DataLoader(Numbers()), DataLoader(Numbers(), num_workers=1), "num_workers was 0"),
        (DataLoader(D.from_generator(lambda: range(9))), None, "could not be saved"),
        (DataLoader(D.range(9)), DataLoader(D.range(8)), "range"),
    ],
)
def test_what_cannot_be_exact_is_refused(saved, resumed, reason):
    loader = saved if resumed is None else resumed
    _, state = after(saved, 1)
    with pytest.raises(hr.Error, match=reason):
        loader.load_state_dict(state)
        list(loader)


def test_something_else_is_not_taken_for_a_state():
    with pytest.raises(ValueError, match="not a state"):
        DataLoader([1]).load_state_dict({"epoch": 1})


def test_another_ranks_state(monkeypatch):
    def on_rank(rank, make, ranks=2):
        monkeypatch.setattr("headrace._ranks.from_torch", lambda: (rank, ranks))
        seed_everything(0)
        return make(rank)

    for make in (
        lambda rank: DataLoader(Noisy(), 3, sampler=data.DistributedSampler(range(22), 2, rank)),
        lambda rank: DataLoader(D.range(22).shuffle().batch(6).for_replica()),
        lambda rank: DataLoader(D.range(22).shuffle().shard(2, rank).batch(3)),
        lambda rank: DataLoader(data.ChainDataset([IterableDataset(D.range(rank, 22, 2))]), 3),
    ):
        _, state = after(on_rank(0, make), 2)
        expected = listed(on_rank(1, make))[2:]
        loader = on_rank(1, make)
        loader.load_state_dict(state)
        assert listed(loader) == expected

    _, state = after(on_rank(0, MAP_STYLE["shuffle"]), 2)
    for ranks, reason in (2, "would repeat its samples"), (3, "on 2 ranks"):
        loader = on_rank(1, MAP_STYLE["shuffle"], ranks)
        loader.load_state_dict(state)
        with pytest.raises(Refused, match=reason):
            list(loader)


# These must never change. Each has a sample of its state after two batches, and of the rest.
STORED_LOADERS = {
    "map-style": lambda: DataLoader(Noisy(), 6, sampler=LateDraws()),
    "iterable-style": lambda: DataLoader(NumbersWithHooks(), 4, num_workers=2),
    "pipeline": lambda: DataLoader(D.range(22).shuffle().batch(6)),
}


@pytest.mark.parametrize("name", STORED_LOADERS)
def test_a_stored_state_resumes(name):
    sample = torch.load(STORED / "loader_format1.pt", weights_only=True)[name]
    loader = STORED_LOADERS[name]()
    loader.load_state_dict(sample["state"])
    assert listed(loader) == sample["rest"]


class ShufflesInPlace:
    def __init__(self, indices):
        self.indices, self.rng = indices, np.random.default_rng(0)

    def __iter__(self):
        self.rng.shuffle(self.indices)
        return iter(self.indices)


@pytest.mark.parametrize("kind", [list, np.array])
@pytest.mark.parametrize("taken", [0, 3])
def test_a_sampler_that_shuffles_its_own_list_resumes(kind, taken):
    def make():
        return DataLoader(range(20), batch_size=None, sampler=ShufflesInPlace(kind(range(20))))

    loader, resumed = make(), make()
    list(loader)
    rest = iter(loader) if taken else loader
    for _ in range(taken):
        next(rest)
    resumed.load_state_dict(loader.state_dict())
    assert [list(resumed), list(resumed)] == [list(rest), list(loader)]


def test_two_loaders_that_share_a_generator_resume():
    def make():
        generator = torch.Generator().manual_seed(0)
        return [DataLoader(range(20), None, shuffle=True, generator=generator) for _ in range(2)]

    def run(loaders):
        return [list(loader) for _ in range(2) for loader in loaders]

    loaders, resumed = make(), make()
    run(loaders)
    states = [loader.state_dict() for loader in loaders]
    expected = run(loaders)
    for _ in range(2):
        for loader, state in zip(resumed, states, strict=True):
            loader.load_state_dict(state)
        assert run(resumed) == expected
