"""Checkpoints and caches, across processes."""

import os
import threading
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from stored import Walk, every_stage
from support import D, finish_program, plain, run_program, start_program, values


class CalledWalk(Walk):
    def __call__(self):
        return Walk.__iter__(self)


class Steps(Walk):
    """An iterator, which starts afresh when it is asked for one."""

    def __iter__(self):
        self.step = 0
        return self

    def __next__(self):
        if self.step == 6:
            raise StopIteration
        self.step += 1
        return self.rng.integers(1000)


def held(walk):
    return lambda: walk


@pytest.mark.parametrize(
    "source", [lambda: held(Walk()), lambda: Walk().__iter__, CalledWalk, lambda: held(Steps())]
)
@pytest.mark.parametrize("position", range(8))
def test_hooks_resume_a_generator_twice_over(source, position):
    def pipeline():
        return D.from_generator(source()).repeat(2).batch(2).to_device("cpu")

    original = iter(pipeline())
    for _ in range(position):
        next(original, None)
    restored = pipeline().iterator(pipeline().iterator(original.save()).save())
    assert values(restored) == values(original)


def test_inferring_a_spec_puts_the_state_back():
    dataset = D.from_generator(CalledWalk(1))
    assert dataset.element_spec.dtype == np.int64
    assert values(dataset) == list(Walk(1))


def test_saving_says_what_is_missing_or_broken():
    class Trainer(Walk):
        def batches(self):
            yield 1

    for generator in (lambda: range(3)), Trainer().batches:
        with pytest.raises(hr.errors.FailedPreconditionError, match=r"state_dict.*repeatable"):
            iter(D.from_generator(generator)).save()

    class Broken(Walk):
        def state_dict(self):
            raise KeyError("mine")

    iterator = iter(D.from_generator(Broken).prefetch())
    assert len(values(iterator)) == 6
    with pytest.raises(KeyError, match="mine"):
        iterator.save()


@pytest.mark.parametrize(
    "source",
    [
        hr.io.text_lines,
        lambda path: D.list_files(path).map(hr.ops.read_file()),
        lambda path: hr.io.tokens(path, hr.uint8, 2),
        lambda path: hr.image.folder(path.parents[1]).map(hr.ops.read_file().on("image")),
    ],
)
def test_a_cache_follows_its_files_contents_but_not_their_folder(tmp_path, source):
    def through_cache(folder, contents):
        path = tmp_path / folder / "cats" / "1.jpg"
        path.parent.mkdir(parents=True)
        path.write_text(contents)
        return values(source(path).cache(tmp_path / "cache"))

    assert through_cache("first", "0123") == through_cache("moved", "0123")
    with pytest.raises(hr.errors.FailedPreconditionError, match=r"changed/cats/1.jpg has changed"):
        through_cache("changed", "0124")


@pytest.mark.parametrize(("count", "size"), [(200, 1), (1, 200 << 20)])
def test_a_cache_notices_one_byte_of_many_files_or_a_large_one(tmp_path, count, size):
    (tmp_path / "data" / "a folder").mkdir(parents=True)
    paths = [tmp_path / "data" / f"{i:03}" for i in range(count)]
    for path in paths:
        with path.open("wb") as file:
            file.truncate(size)
    values(D.list_files(tmp_path / "data/*").cache(tmp_path / "cache"))
    with paths[-1].open("r+b") as file:
        file.seek(size // 3)
        file.write(b"1")
    with pytest.raises(hr.errors.FailedPreconditionError, match=f"{paths[-1]} has changed"):
        values(D.list_files(tmp_path / "data/*").cache(tmp_path / "cache"))


def test_a_new_process_resumes_with_other_threads():
    iterator = iter(every_stage().to_device("cpu").with_options(hr.Options(threads=1)))
    for _ in range(3):
        next(iterator)
    program = f"""
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        from stored import every_stage, hr
        from support import values
        print(values(every_stage().with_options(hr.Options(threads=16)).iterator({iterator.save()})))
    """
    assert run_program(program) == str(values(iterator))


def test_a_cache_survives_a_kill_and_a_rival(tmp_path):
    path = tmp_path / "new folder" / "rows"
    program = f"""
        import headrace as hr
        dataset = hr.Dataset.range(40).map(lambda x: np.full(20_000, x)).cache({str(path)!r})
        for step, row in enumerate(dataset):
            if step == 30:
                print(input("halfway\\n"))
        print(sum(row[-1] for row in dataset))
    """
    victim, *rivals = (start_program(program, stdin=-1) for _ in range(3))
    for process in victim, *rivals:
        assert process.stdout.readline() == "halfway\n"
    victim.kill()
    victim.communicate()
    assert not path.exists()
    for process in rivals:
        process.stdin.write("\n")
        process.stdin.flush()
    assert [finish_program(process) for process in rivals] == ["780"] * 2
    assert path.exists()
    rows = D.range(40).map(lambda x: np.full(20_000, x)).cache(path)
    assert [plain(row[0]) for row in rows] == list(range(40))


def test_a_restored_pass_takes_a_shared_object_over():
    made = threading.Semaphore(0)
    walks = D.from_generator(held(Walk(5))).repeat()
    dataset = walks.filter(lambda _: made.release() is None).prefetch(100)
    old = iter(dataset)
    next(old)
    # Until its buffer is full, the old iterator may start a pass, and take the object back.
    assert all(made.acquire(timeout=60) for _ in range(101))
    new = dataset.iterator(old.save())
    assert [next(new) for _ in range(5)] == list(Walk(5))[1:]
    with pytest.raises(hr.errors.FailedPreconditionError, match="a newer pass has taken over"):
        values(old)


def test_hooks_are_used_from_a_generators_first_element_on():
    def pipeline():
        return D.range(3).concatenate(D.from_generator(Walk)).prefetch(1).batch(2).prefetch(1)

    original = iter(pipeline())
    next(original), next(original)
    assert values(pipeline().iterator(original.save())) == values(original)


def test_an_interrupted_pass_is_not_cached(tmp_path):
    def interrupted(x):
        if x == 2:
            raise KeyboardInterrupt
        return x

    for length in 3, 9:
        with pytest.raises(KeyboardInterrupt):
            values(D.range(length).map(interrupted).ignore_errors().cache(tmp_path / "rows"))
        assert not (tmp_path / "rows").exists()


def test_ranks_of_a_launcher_divide_the_batches_and_the_host():
    def settings(**variables):
        program = f"""
            os.environ.update({variables})
            import headrace as hr
            iterator = iter(hr.Dataset.range(4).batch(4).for_replica())
            print(iterator.stats().threads, iterator.stats().memory_budget, *next(iterator))
        """
        return [int(word) for word in run_program(program).split()]

    threads, budget, *rows = settings()
    assert rows == [0, 1, 2, 3]
    few_threads, small_budget, *rows = settings(RANK="3", WORLD_SIZE="4", LOCAL_WORLD_SIZE="2")
    assert (small_budget, rows) == (budget // 2, [3])
    assert few_threads <= (os.cpu_count() + 1) // 2 and few_threads <= threads
    with pytest.raises(TypeError, match="both a rank and a count"):
        D.range(4).batch(4).for_replica(1)
