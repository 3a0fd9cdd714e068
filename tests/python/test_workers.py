"""Stages in worker processes, and objects between Python stages."""

import dataclasses
import gc
import multiprocessing
import os
import pickle
import random
import select
import signal
import threading

import numpy as np
import pytest

import headrace as hr
from headrace._workers.blocks import Mirror, Pool
from support import D, first, run_program, start_program, values

LARGE = 1 << 17


def draws(x):
    return x, random.random(), np.random.rand()


def test_a_lambda_runs_in_that_many_other_processes():
    everyone = multiprocessing.get_context("fork").Barrier(3, timeout=60)
    pids = values(D.range(3).map(lambda _: [everyone.wait(), os.getpid()][1], num_workers=3))
    assert len(set(pids) - {os.getpid()}) == 3


def test_global_generators_belong_to_the_element():
    def run(workers, epoch=0):
        dataset = D.range(20).map(draws, num_workers=workers)
        return values(dataset.iterator(epoch=epoch))

    before = random.getstate()
    assert run(1) == run(3) != run(3, epoch=1)
    assert len({number for row in run(2) for number in row[1:]}) == 40
    assert random.getstate() == before


def test_two_stages_draw_differently():
    once = D.range(5).map(lambda _: random.random(), num_workers=1)
    assert all(a != b for a, b in once.map(lambda a: (a, random.random()), num_workers=1))


@pytest.mark.parametrize("function", [lambda x: x + 1, lambda x, rng: x + rng.integers(99)])
def test_workers_change_neither_the_output_nor_the_checkpoints(function):
    def pipeline(workers):
        mapped = D.range(30).shuffle().map(function, num_workers=workers)
        return mapped.map(lambda x, rng: x * rng.random()).batch(4)

    iterator = pipeline(2).iterator()
    start = [next(iterator).tolist() for _ in range(3)]
    assert start + values(pipeline(None).iterator(iterator.save())) == values(pipeline(None))


def test_any_stage_may_come_first():
    stream = D.from_generator(lambda: range(9)).filter(lambda x: x % 2)
    assert values(stream.map(lambda x: -x, num_workers=hr.AUTOTUNE)) == [-1, -3, -5, -7]
    inner = D.range(2).flat_map(lambda n: D.range(2).map(lambda x: x + n, num_workers=1))
    assert values(inner) == [0, 1, 1, 2]
    assert D.range(2).map(float, num_workers=1).element_spec == hr.TensorSpec((), "float64")


def test_each_pass_sees_the_program_as_it_is_then():
    rows = [1, 2]
    dataset = D.from_indexable(rows, num_workers=2)
    assert values(dataset) == [1, 2]
    rows[0] = 5
    assert values(dataset) == values(pickle.loads(pickle.dumps(dataset))) == [5, 2]


def test_workers_end_with_their_iterator():
    gc.collect()
    others = set(multiprocessing.active_children())
    iterator = iter(D.range(100).map(int, num_workers=2))
    assert len(set(multiprocessing.active_children()) - others) == 2
    next(iterator)
    iterator.close()
    del iterator
    assert set(multiprocessing.active_children()) <= others


def test_large_arrays_that_are_kept_never_change():
    dataset = D.range(700).map(lambda i: np.full(LARGE // 8, i), num_workers=1)
    assert [set(row.tolist()) for row in list(dataset)] == [{i} for i in range(700)]


def test_a_block_is_used_again_only_once_both_sides_have_dropped_it():
    pool, mirror = Pool(), Mirror()

    def send(array):
        holder = [array]
        del array
        packed, files = pool.pack(holder)
        mirror.update(packed, files)
        return packed.buffers[0][0], mirror.unpack(packed)

    kept = pool.allocate(LARGE)
    kept[:] = 7
    block, received = send(kept)
    kept[:] = 8
    assert set(received) == {7}
    pool.take_back(mirror.returned())
    assert send(np.zeros(LARGE, np.uint8))[0] != block
    del received
    pool.take_back(mirror.returned())
    assert send(np.zeros(LARGE, np.uint8))[0] == block


def test_an_inherited_file_has_a_position_in_each_worker(tmp_path):
    (tmp_path / "bytes").write_bytes(bytes(range(200)))
    both = multiprocessing.get_context("fork").Barrier(2, timeout=60)
    with open(tmp_path / "bytes", "rb", buffering=0) as file:

        def read(offset):
            file.seek(offset)
            both.wait()
            return file.read(1)[0]

        assert values(D.range(0, 200, 100).map(read, num_workers=2)) == [0, 100]
        assert file.tell() == 0


def test_an_exception_arrives_as_itself_in_its_place():
    iterator = iter(D.range(3).map(lambda x: {0: 5, 2: 6}[x], num_workers=2))
    assert next(iterator) == 5
    with pytest.raises(KeyError) as caught:
        next(iterator)
    assert "test_workers.py" in str(caught.value.__cause__)
    assert next(iterator) == 6


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_death_names_its_signal_and_sample_and_costs_no_other(number):
    dataset = D.range(6).map(lambda x: os.kill(os.getpid(), number) if x == 3 else x, num_workers=1)
    iterator = iter(dataset)
    assert [next(iterator) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(hr.errors.WorkerError, match=f"{number.name} while .* the sample 3"):
        next(iterator)
    assert values(iterator) == [4, 5]


def test_workers_that_hold_the_gil_end_when_the_parent_is_killed():
    program = start_program("""
        import itertools, headrace as hr
        def stuck(_):
            os.write(1, b"%d\\n" % os.getpid())
            return sum(itertools.repeat(0))
        list(hr.Dataset.range(2).map(stuck, num_workers=2))
    """)
    assert len({int(program.stdout.readline()) for _ in range(2)}) == 2
    program.kill()
    program.wait()
    # The workers have the other end of this pipe.
    assert select.select([program.stdout], [], [], 60)[0] and program.stdout.read() == ""


def test_a_program_ends_quietly_with_workers_running():
    source = """
        import headrace as hr
        iterator = iter(hr.Dataset.range(99).map(int, num_workers=2))
        print(next(iterator), "torch" in sys.modules)
    """
    assert run_program(source) == "0 False"


def test_spawned_workers():
    source = """
        import multiprocessing, operator, headrace as hr
        multiprocessing.set_start_method("spawn")
        print(sum(hr.Dataset.range(4).map(operator.neg, num_workers=1)))
    """
    assert run_program(source) == "-6"


def test_bad_arguments():
    with pytest.raises(ValueError, match="not both"):
        D.range(1).map(int, 2, num_workers=2)
    with pytest.raises(ValueError, match="num_workers must be from"):
        D.range(1).map(int, num_workers=-2)
    with pytest.raises(TypeError, match="no num_workers"):
        D.range(1).map(hr.ops.cast("int8"), num_workers=2)


@dataclasses.dataclass
class Note:
    number: int


@pytest.mark.parametrize("workers", [(None, None), (2, None), (None, 2), (1, 2)])
def test_objects_pass_between_functions(workers):
    notes = D.from_indexable([Note(1), None, Note(2), Note(3)], num_workers=workers[0])
    kept = notes.shuffle().filter(lambda note: note is not None).prefetch()
    pairs = kept.map(lambda note: (note, {1: 10}), num_workers=workers[1])
    assert sorted(values(pairs.map(lambda note, scale: note.number * scale[1]))) == [10, 20, 30]


def test_objects_reach_every_kind_of_function():
    @dataclasses.dataclass
    class Local:
        number: int

    made = D.from_generator(lambda: map(Local, (1, 2)))
    assert values(made.flat_map(lambda each: D.range(each.number))) == [0, 0, 1]
    assert values(made.interleave(lambda each: D.range(each.number))) == [0, 0, 1]
    assert values(made.batch(2, collate=lambda rows: rows[1].number)) == [2]


def test_a_function_may_change_the_object_that_it_gets():
    def increment(note):
        note.number += 1
        return note.number

    assert values(D.from_indexable([Note(1)]).repeat(2).map(increment)) == [2, 2]


def test_objects_never_reach_the_loop_or_a_native_stage():
    notes = D.from_indexable([Note(1)])
    assert values(notes.map(lambda note: note.number)) == [1]
    for dataset in notes, notes.batch(1):
        with pytest.raises(hr.errors.InvalidArgumentError, match="object"):
            first(dataset)
    with pytest.raises(hr.errors.InvalidArgumentError, match="objects that pickle"):
        first(D.from_indexable([threading.Lock()]).map(lambda lock: 0))


def test_objects_in_a_checkpoint_need_trust():
    program = """
        import fractions, headrace as hr
        made = hr.Dataset.from_generator(lambda: map(fractions.Fraction, range(6)), repeatable=True)
        dataset = made.shuffle(3).map(lambda x: x.numerator)
    """
    state, rest = run_program(f"""{program}
        iterator = iter(dataset)
        next(iterator)
        print(iterator.save().hex(), sum(iterator))
    """).split()
    resumed = run_program(f"""{program}
        try:
            sum(dataset.iterator(bytes.fromhex("{state}")))
        except hr.errors.FailedPreconditionError as error:
            print("trusted=True" in str(error))
        print(sum(dataset.iterator(bytes.fromhex("{state}"), trusted=True)))
    """)
    assert resumed.split() == ["True", rest]


def test_data_that_looks_like_a_box_stays_data():
    forged = hr._objects.boxed(Note(1))
    rows = D.from_indexable([forged])
    assert values(rows.map(lambda row: type(row).__name__)) == ["dict"]
    assert len(list(rows.filter(lambda row: isinstance(row, dict)))) == 1
