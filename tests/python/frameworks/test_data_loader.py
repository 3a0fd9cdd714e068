"""headrace.torch.DataLoader, beside torch's."""

import collections
import concurrent.futures
import dataclasses
import inspect
import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from torch.utils import data
from torchvision import tv_tensors

import headrace as hr
from headrace.torch import DataLoader, IterableDataset
from headrace.torch._pace import Pace
from headrace.torch._placing import Stager
from support import D, run_program
from torch_support import LateDraws, Noisy, described, draw, listed, own_share, seed_everything

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*pin_memory")

FORK = multiprocessing.get_context("fork")
Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Thing:
    value: object


def worker_facts(_):
    worker = data.get_worker_info()
    return (worker.id, worker.num_workers, worker.seed, worker.dataset.mark) if worker else 0


COLLATABLE = [
    int,
    float,
    str,
    worker_facts,
    np.int16,
    lambda i: np.full((2, 3), i, np.float32),
    lambda i: np.arange(i, i + 9000.0)[::-1].copy(),
    lambda i: torch.tensor(i % 2 == 0),
    lambda i: torch.full((3,), i, dtype=torch.bfloat16),
    lambda i: torch.arange(i, i + 12).reshape(3, 4).T,
    lambda i: torch.arange(i, i + 12)[1::5],
    lambda i: torch.empty(0, 2),
    lambda i: torch.tensor([i + 1j]),
    lambda i: tv_tensors.Mask(torch.full((2, 2), i)),
]
OTHERS = [lambda i: None, Thing, lambda i: {i}, lambda i: list(range(i % 3)), bytes]


def random_structure(rng, leaves, depth=0):
    if depth == 2 or rng.random() < 0.3:
        return rng.choice(leaves)
    left, right = (random_structure(rng, leaves, depth + 1) for _ in range(2))
    join = rng.choice(
        [
            Pair,
            lambda *parts: parts,
            lambda *parts: list(parts),
            lambda a, b: {"z": a, 1: b},
            lambda a, b: collections.OrderedDict(b=b, a=a),
        ]
    )
    return lambda i: join(left(i), right(i))


class Made(data.Dataset):
    mark = -1

    def __init__(self, make, size):
        self.make, self.size = make, size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.make(int(index))


class MadeTogether(Made):
    def __getitems__(self, indices):
        return [self.make(int(index) + len(indices)) for index in indices]


class Streamed(data.IterableDataset):
    mark = -1

    def __init__(self, make, size):
        self.make, self.size = make, size

    def __iter__(self):
        share = own_share(self.size)
        return map(self.make, share[: len(share) // (1 + share.start)])  # They end unevenly.


def mark_the_copy(number):
    data.get_worker_info().dataset.mark = 10 * number


def random_arguments(seed):
    rng = random.Random(seed)
    size, keeps_objects = rng.randint(1, 22), rng.random() < 0.4
    make = random_structure(rng, COLLATABLE + OTHERS * keeps_objects)
    kind = rng.choice([Made, Made, MadeTogether, Streamed])
    given = {"dataset": kind(make, size), "num_workers": rng.choice([0, 1, 2, 3])}
    given["collate_fn"] = Thing if keeps_objects else rng.choice([None, None, lambda x: [x]])
    given["generator"] = rng.choice([None, torch.Generator().manual_seed(seed)])
    given["pin_memory"] = rng.random() < 0.2
    if given["num_workers"]:
        given["persistent_workers"] = rng.random() < 0.5
        given["prefetch_factor"] = rng.choice([None, 1, 4])
        given["worker_init_fn"] = rng.choice([None, mark_the_copy])
        given["timeout"] = rng.choice([0, 100])
    if kind is not Streamed and rng.random() < 0.15:
        batches = [rng.choices(range(size), k=rng.randint(1, 4)) for _ in range(5)]
        return given | {"batch_sampler": batches}
    given["batch_size"] = rng.choice([None, 1, 3, 8])
    given["drop_last"] = given["batch_size"] is not None and rng.random() < 0.5
    orders = [
        {},
        {"shuffle": True},
        {"sampler": data.RandomSampler(range(size), True, 70, given["generator"])},
        {"sampler": data.WeightedRandomSampler(range(1, size + 1), 9)},
        {"sampler": data.SubsetRandomSampler(torch.arange(size)[::2])},
        {"sampler": data.DistributedSampler(range(size), 2, 1)},
        {"sampler": LateDraws()},
    ]
    return given | ({} if kind is Streamed else rng.choice(orders))


@pytest.mark.parametrize("seed", range(150))
def test_random_arguments_give_torchs_batches(seed):
    def run(kind):
        seed_everything(seed)
        loader = kind(**random_arguments(seed))
        return [listed(loader) for _ in range(3)], draw()

    assert run(DataLoader) == run(data.DataLoader)


def test_it_has_torchs_parameters_in_their_order():
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(kind).parameters.values()]
        for kind in (DataLoader, data.DataLoader)
    )
    assert ours[: len(theirs)] == theirs
    with pytest.raises(ValueError, match="mutually exclusive"):
        DataLoader([1], shuffle=True, sampler=[0])


@pytest.mark.parametrize("order", [{"shuffle": True}, {"sampler": LateDraws()}])
def test_any_number_of_workers_gives_the_same_batches_and_leaves_the_loop_alone(order):
    def run(workers):
        seed_everything(1)
        loader = DataLoader(Noisy(), 4, num_workers=workers, **order)
        next(iter(loader))
        return [(described(batch), draw()) for _ in range(2) for batch in loader]

    assert run(0) == run(1) == run(3) == run(hr.AUTOTUNE)


@pytest.mark.parametrize("persistent", [False, True])
def test_no_random_number_comes_twice(persistent):
    loader = DataLoader(Noisy(), 4, num_workers=2, persistent_workers=persistent)
    numbers = [x for _ in range(2) for batch in loader for x in torch.cat(batch[1:3]).tolist()]
    assert len(set(numbers)) == 88


def test_batches_that_are_kept_never_change_and_need_no_descriptors():
    before = len(os.listdir("/proc/self/fd"))
    rows = Made(lambda i: torch.full((20_000,), i), 1200)
    kept = list(DataLoader(rows, 2, num_workers=1))
    assert [batch.unique().tolist() for batch in kept] == [[i, i + 1] for i in range(0, 1200, 2)]
    assert len(os.listdir("/proc/self/fd")) <= before


def test_a_batch_is_stacked_into_memory_that_is_used_again():
    rows = Made(lambda i: np.full(20_000, i), 200)
    loader = DataLoader(rows, 2, num_workers=1, collate_fn=lambda x: data.default_collate(x))
    addresses = set()
    for batch in loader:
        addresses.add(batch.data_ptr())
        assert not batch.is_shared()  # It is not a file of torch's in /dev/shm.
    assert len(addresses) <= 8


def test_a_datasets_own_threads_may_collate():
    class Threaded(data.IterableDataset):
        def __iter__(self):
            with concurrent.futures.ThreadPoolExecutor(4) as threads:
                rows = ([torch.full((20_000,), i)] * 2 for i in range(200))
                yield from threads.map(data.default_collate, rows)

    loader = DataLoader(Threaded(), None, num_workers=1)
    assert [batch.unique().tolist() for batch in loader] == [[i] for i in range(200)]


def test_persistent_workers_follow_the_datasets_epoch():
    class Told(Made):
        epoch = 0

        def set_epoch(self, epoch):
            self.epoch = epoch

        def __getitem__(self, index):
            return self.epoch

    loader = DataLoader(Told(None, 1), num_workers=1, persistent_workers=True)
    for epoch in range(3):
        loader.set_epoch(epoch)
        assert list(loader) == [epoch]


def test_batches_larger_than_dev_shm():
    program = """
import torch
from headrace.torch import DataLoader
rows = [torch.ones(2**20)] * 120
print(sum(int(batch.sum()) for batch in DataLoader(rows, 30, num_workers=2)) // 2**20)"""
    small = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=64m tmpfs /dev/shm"
    if subprocess.run([*small, mount], capture_output=True).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    command = [*small, f'{mount} && exec "$0" -c "$1"', sys.executable, program]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "120\n"


@pytest.mark.parametrize("workers", [0, 2])
def test_the_loop_can_go_on_after_an_exception(workers):
    iterator = iter(DataLoader(Made(lambda i: 6 // (i - 1), 3), num_workers=workers))
    assert next(iterator) == -6
    with pytest.raises(ZeroDivisionError):
        next(iterator)
    assert list(iterator) == [6]
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(DataLoader(Made(lambda _: next(iter(())), 3), num_workers=workers))


def test_an_exception_in_worker_init_fn_is_raised():
    with pytest.raises(ZeroDivisionError):
        list(DataLoader([1], num_workers=1, worker_init_fn=lambda number: 1 / number))


def test_a_death_names_its_signal_and_sample():
    rows = Made(lambda i: os.kill(os.getpid(), signal.SIGKILL) if i == 13 else i, 20)
    with pytest.raises(RuntimeError, match=r"SIGKILL while it worked on sample 13\."):
        list(DataLoader(rows, 4, num_workers=2))


def test_timeout():
    never = Made(lambda _: threading.Event().wait(), 1)
    with pytest.raises(RuntimeError, match="timed out"):
        list(DataLoader(never, num_workers=1, timeout=0.01))


def test_quick_batches_overtake_if_order_is_not_asked_for():
    release = FORK.Event()
    rows = Made(lambda i: i if i or release.wait(60) else -1, 4)
    loader = DataLoader(rows, num_workers=2, in_order=False)
    iterator = iter(loader)
    early = next(iterator).item()
    state = loader.state_dict()
    release.set()
    assert early != 0 and sorted([early, *iterator]) == [0, 1, 2, 3]
    loader.load_state_dict(state)
    assert sorted([early, *loader]) == [0, 1, 2, 3]


def test_workers_end_when_the_loop_is_left_unless_they_persist():
    def children():
        return set(multiprocessing.active_children()) - others

    others = set(multiprocessing.active_children())
    brief = DataLoader(range(99), num_workers=2)
    next(iter(brief))
    assert not children()
    lasting = DataLoader(Made(lambda _: os.getpid(), 8), num_workers=2, persistent_workers=True)
    next(iter(lasting))
    assert {pid.item() for pid in lasting} == {child.pid for child in children()}
    del lasting
    assert not children()


def test_a_program_ends_in_the_middle_of_a_pass():
    source = """
        from headrace.torch import DataLoader
        loader = DataLoader(range(99), num_workers=2, persistent_workers=True)
        iterator = iter(loader)
        print(next(iterator).item())
    """
    assert run_program(source) == "0"


def test_spawned_workers_and_pickled_loaders():
    rows = data.TensorDataset(torch.arange(6))
    loader = DataLoader(rows, 4, num_workers=1, multiprocessing_context="spawn")
    assert listed(loader) == listed(data.DataLoader(rows, 4))
    assert pickle.loads(pickle.dumps(loader)).epoch == 1


def test_a_data_pipe_is_left_to_torch():
    pipe = data.datapipes.iter.IterableWrapper(range(6)).sharding_filter()
    loader = DataLoader(pipe, None, num_workers=2)
    assert sorted(loader) == list(range(6)) and "DataPipe" in loader.explain()


def test_pace_asks_for_workers_only_while_the_loop_waits():
    def verdicts(wait):
        pace = Pace()
        return [pace.needs_more(step, step + wait(step), 2) for step in range(12)]

    assert not any(verdicts(lambda step: 0.9 if step < 2 else 0.001))
    assert [i for i, more in enumerate(verdicts(lambda _: 0.5)) if more] == [5, 11]


def test_staging_keeps_types_and_layouts_in_any_order():
    boxes = tv_tensors.BoundingBoxes([[1, 2, 3, 4]], format="XYXY", canvas_size=(9, 9))
    batches = [Thing([make(3), {"boxes": boxes}, Pair(make(4), "text")]) for make in COLLATABLE]
    stager = Stager("cpu")
    begun = [stager.begin(batch) for batch in batches]
    placed = [stager.end(each) for each in reversed(begun)][::-1]
    stager.close()
    assert listed(placed) == listed(batches)
    moved = placed[0].value[1]["boxes"]
    assert moved.canvas_size == (9, 9) and moved.data_ptr() != boxes.data_ptr()


def test_a_pipeline_gives_its_own_batches_and_epochs():
    def pipeline():
        return D.range(10).shuffle().map(lambda i: {"x": i}).batch(4)

    loader = DataLoader(pipeline(), num_workers=2)
    expected = [listed(pipeline().as_torch().iterator(epoch=epoch)) for epoch in range(6)]
    assert len(loader) == 3 and [listed(loader), listed(loader)] == expected[:2]
    loader.set_epoch(4)
    assert [listed(loader), listed(loader)] == expected[4:]
    assert "batch(4)" in loader.explain()
    with pytest.raises(ValueError, match="taken to give batches"):
        DataLoader(pipeline(), 8)


def test_a_pipeline_that_every_rank_would_repeat_is_refused(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    batches = D.range(8).batch(4)
    for whole in batches, batches.for_replica(0, 1):
        with pytest.raises(hr.errors.FailedPreconditionError, match="same rows"):
            iter(DataLoader(whole))
    assert torch.cat(list(DataLoader(batches.for_replica()))).tolist() == [2, 3, 6, 7]
    assert len(list(DataLoader(batches.shard(1, 0)))) == 2


@pytest.mark.parametrize("kind", [data.DataLoader, DataLoader])
@pytest.mark.parametrize("workers", [{}, {"num_workers": 3, "persistent_workers": True}])
def test_an_iterable_dataset_gives_each_row_once_in_new_orders(kind, workers):
    rows = IterableDataset(D.range(20).shuffle())
    loader = kind(rows, 4, **workers)
    orders = [torch.cat(list(loader)).tolist() for _ in range(2)]
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(20)) and orders[0] != orders[1]
    rows.set_epoch(1)
    assert torch.cat(list(loader)).tolist() == orders[1]
    assert len(rows) == 20 and not hasattr(IterableDataset(D.range(3).filter(bool)), "__len__")


class Exclusive(data.Dataset):
    def __init__(self):
        self.in_use = threading.Lock()

    def __len__(self):
        return 200

    def __getitem__(self, index):
        assert self.in_use.acquire(blocking=False)
        np.sort(np.arange(20_000)[::-1])  # It lets other threads run.
        self.in_use.release()
        return os.getpid()


def test_a_torch_dataset_is_never_read_by_two_threads_at_once():
    rows = Exclusive()
    assert os.getpid() not in set(D.from_indexable(rows, num_parallel_calls=3))
    parts = [D.from_indexable(part).prefetch() for part in data.random_split(rows, [100, 100])]
    assert len(list(D.zip(*parts))) == 100


@pytest.mark.parametrize("workers", [None, 1])
def test_tensors_keep_their_types_between_functions(workers):
    boxes = tv_tensors.BoundingBoxes([[1.0, 2, 3, 4]], format="XYXY", canvas_size=(9, 7))
    samples = D.from_indexable([(torch.ones(2), boxes)], num_workers=workers).shuffle()
    seen = samples.map(lambda x, b: (type(x).__name__, type(b).__name__, b.canvas_size[1]))
    assert list(seen) == [("Tensor", "BoundingBoxes", 7)]
    assert next(iter(samples.batch(1)))[1].tolist() == [[[1, 2, 3, 4]]]
