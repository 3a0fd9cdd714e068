"""Caches and checkpoints serve nothing stale."""

import collections
import datetime
import fractions
import functools
import importlib
import os
import pathlib
import shutil
import sys

import numpy as np
import pytest

import headrace as hr
from support import D, run_program, values

LATE = 57  # No element that a cache makes again.
SETTINGS = {"bump": 0}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w") as file:
        file.write(text)


def bumped(x, by=0):
    return x + by * (x == LATE)


def by_settings(x):
    return bumped(x, SETTINGS["bump"])


class Bumper:
    def __init__(self, by):
        self.by, self.calls = by, 0

    def __call__(self, x):
        self.calls += 1
        return bumped(x, self.by)

    def __len__(self):
        return 100

    __getitem__ = __call__


def with_settings(by):
    SETTINGS["bump"] = by
    return D.range(100).map(lambda x: by_settings(x))


def with_an_array(by):
    table = bumped(np.arange(100), by)
    return D.range(100).map(lambda x: table[x])


def through_a_file(by):
    for i in range(100):
        write(f"d/{i:02}", f"{bumped(i, by):02}")
    return D.from_tensor_slices([f"d/{i:02}" for i in range(100)])


def counting_to(by):
    yield from (bumped(i, by) for i in range(100))


@pytest.mark.parametrize(
    "make",
    [
        lambda by: D.range(100).map(eval(f"lambda x: x + {by} * (x == 57)")),
        lambda by: D.range(100).map(lambda x: bumped(x, by)),
        lambda by: D.range(100).map(functools.partial(bumped, by=by)),
        lambda by: D.range(100).map(Bumper(by)),
        lambda by: D.range(100).map(Bumper(by).__call__),
        lambda by: D.range(100).map({i: bumped(i, by) for i in range(100)}.get),
        with_settings,
        with_an_array,
        lambda by: D.range(100).scan(by, lambda state, x: (state, bumped(x, state))),
        lambda by: D.from_generator(counting_to, args=[by]),
        lambda by: D.from_indexable(Bumper(by)),
        lambda by: D.from_indexable(list(counting_to(by))),
        lambda by: D.from_tensor_slices(list(counting_to(by))),
        lambda by: through_a_file(by).map(hr.ops.read_file()).map(int),
        lambda by: through_a_file(by).flat_map(hr.io.text_lines).map(int),
    ],
)
def test_a_cache_notices_a_change_to_one_late_element(make, tmp_path):
    assert values(make(0).cache("cache")) == list(range(100))
    stored = (tmp_path / "cache").read_bytes()
    assert values(make(0).cache("cache")) == list(range(100))
    with pytest.raises(hr.errors.FailedPreconditionError, match="stale"):
        values(make(1).cache("cache"))
    assert (tmp_path / "cache").read_bytes() == stored


def test_what_a_function_keeps_count_of_does_not_make_it_stale():
    seen, counts, total, bumper = [], collections.Counter(), 0, Bumper(0)

    def watch(x):
        nonlocal total
        total += 1
        counts["calls"] += 1
        seen.append(x)
        return bumper(x)

    for _ in range(2):
        assert values(D.range(100).map(watch).cache("cache")) == list(range(100))
    assert total == 100 + 6


def test_a_cache_is_current_in_another_process():
    program = """
        import headrace as hr
        keep = {"cat", "dog", "fox", "owl"}
        def known(word):
            return word in keep and word not in {"a", "b", "c"}
        print(list(hr.Dataset.from_tensor_slices(["cat", "x"]).filter(known).cache("cache")))
    """
    assert [run_program(program) for _ in range(3)] == ["['cat']"] * 3


def test_a_version_stands_for_what_cannot_be_compared(tmp_path):
    def numbers(path, **version):
        return values(
            D.range(3).map(lambda _: int(open("N".lower()).read())).cache(path, **version)
        )

    write("n", "1")
    assert numbers("plain") == numbers("versioned", version=1) == [1] * 3
    write("n", "2")
    with pytest.raises(hr.Error, match="element 0"):
        numbers("plain")
    assert numbers("versioned", version=1) == [1] * 3
    with pytest.raises(hr.Error, match='version is "1"'):
        numbers("versioned", version=2)


def test_a_cache_survives_a_copy_of_its_data():
    write("old/a.txt", "1\n2\n")
    values(hr.io.text_lines("old/*").cache("cache"))
    shutil.copytree("old", "new", copy_function=shutil.copy)
    shutil.rmtree("old")
    assert values(hr.io.text_lines("new/*").cache("cache")) == ["1", "2"]


@pytest.mark.parametrize("size", [10, 10**6])
@pytest.mark.parametrize("stage", [lambda rows: rows, lambda rows: rows.batch(1000)])
def test_a_mapped_file_that_is_saved_again_is_an_error(size, stage):
    np.save("a.npy", np.zeros(10**6))
    rows = iter(stage(hr.io.npy("a.npy").shuffle()))
    next(rows)
    np.save("a.npy", np.ones(size))
    with pytest.raises(hr.errors.DataLossError, match=r"while in use.*a\.npy"):
        assert not any(row.any() for row in rows)


def test_another_bus_error_still_ends_the_process():
    program = """
        import subprocess
        child = '''if True:
            import numpy as np, headrace as hr
            np.save("a.npy", np.zeros(10**6))
            list(hr.io.npy("a.npy").take(1))
            mine = np.load("a.npy", mmap_mode="r")
            open("a.npy", "w").close()
            mine.sum()
        '''
        print(subprocess.run([sys.executable, "-c", child]).returncode == -signal.SIGBUS)
    """
    assert run_program(program) == "True"


class Stateful:
    def __init__(self, extra):
        self.state = {"step": 0, "extra": extra}

    def __iter__(self):
        while self.state["step"] < 3:
            self.state["step"] += 1
            yield self.state["step"]

    def state_dict(self):
        return self.state

    def load_state_dict(self, state):
        self.state = state


def stateful(extra):
    return D.range(1).flat_map(lambda _: D.from_generator(Stateful, args=[extra])).prefetch()


def saved_after_one(dataset):
    iterator = iter(dataset)
    next(iterator)
    return iterator.save()


def test_a_state_holds_plain_data_and_arrays():
    arrays = np.eye(2), np.eye(3)[::2, ::2], np.array(["a", None]), np.float32(1)
    extra = arrays, {1, 2}, collections.deque([b"x"]), collections.defaultdict(list), range(3)
    assert values(stateful(None).iterator(saved_after_one(stateful(extra)))) == [2, 3]


def test_any_other_state_needs_trust():
    state = saved_after_one(stateful(fractions.Fraction(1, 3)))
    assert values(stateful(None).iterator(state, trusted=True)) == [2, 3]
    with pytest.raises(hr.Error, match=r"fractions\.Fraction.*trusted=True"):
        values(stateful(None).iterator(state))


def test_a_moved_folder_changes_the_paths_in_a_checkpoint_and_no_other_text():
    def lines(folder):
        return D.list_files(f"{folder}/*").interleave(hr.io.text_lines, 2).shuffle(3)

    for name in "abc":
        write(f"old/{name}", "old/and wise\n" * 3)
    state = saved_after_one(lines("old"))
    os.rename("old", "new")
    assert values(lines("new").iterator(state)) == ["old/and wise"] * 8


def test_a_cache_of_paths_does_not_outlive_their_folder():
    write("old/a", "1")
    values(D.list_files("old/*").cache("cache"))
    os.rename("old", "new")
    with pytest.raises(hr.Error, match="stale"):
        values(D.list_files("new/*").cache("cache"))


def test_passes_after_a_restored_one_start_afresh():
    class KeepsItsStart(Stateful):
        """As Hugging Face's IterableDataset does."""

        _starting_state_dict = None

        def __iter__(self):
            self.state = dict(self._starting_state_dict or {"step": 0})
            return super().__iter__()

        def load_state_dict(self, state):
            self._starting_state_dict = state

    def passes():
        source = KeepsItsStart(None)
        return D.from_generator(lambda: source).repeat(2)

    assert values(passes().iterator(saved_after_one(passes()))) == [2, 3, 1, 2, 3]


class Fitted:
    def fit(self, by):
        self.by = by
        return self

    def __call__(self, x):
        return bumped(x, self.by)


def with_a_date(by):
    day = datetime.date(2024, 1, 1 + by)
    return D.range(100).map(lambda x: bumped(x, day.day - 1))


def with_a_count_beside_a_setting(by):
    state = {"by": by, "calls": 0}

    def count(x):
        state["calls"] += 1
        return bumped(x, state["by"])

    return D.range(100).map(count)


def with_the_environment(by):
    os.environ["BUMP"] = str(by)
    return D.range(100).map(lambda x: bumped(x, int(os.environ["BUMP"])))


def with_an_import_inside(by):
    write("bumps.py", f"BY = {by} {'#' * by}")
    sys.modules.pop("bumps", None)
    importlib.invalidate_caches()

    def bump(x):
        from bumps import BY

        return bumped(x, BY)

    return D.range(100).map(bump)


def with_a_file_that_grows(by):
    write("numbers.txt", "1\n" * (100 + by))
    return D.from_generator(lambda: map(int, pathlib.Path("numbers.txt").read_text().split()))


@pytest.mark.parametrize(
    "make",
    [
        with_a_date,
        with_a_count_beside_a_setting,
        with_the_environment,
        with_an_import_inside,
        with_a_file_that_grows,
        lambda by: D.range(100).map(Fitted().fit(by)),
        lambda by: D.range(100).map(np.vectorize(functools.partial(bumped, by=by))),
    ],
)
def test_a_cache_compares_what_a_function_reaches(make, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("BUMP", "")
    assert values(make(0).cache("cache")) == values(make(0).cache("cache"))
    with pytest.raises(hr.errors.FailedPreconditionError, match="stale"):
        values(make(1).cache("cache"))


def test_a_log_or_the_cache_itself_does_not_make_a_cache_stale():
    def logged(x):
        with open("log.txt", "a") as log:
            log.write(".")
        return x

    path = "cache"
    for _ in range(3):
        assert values(D.range(2).map(logged).map(lambda x: x + 0 * len(path)).cache(path)) == [0, 1]


def test_a_memory_map_whose_file_was_saved_again_is_an_error():
    np.save("a.npy", np.arange(5))
    rows = D.from_tensor_slices({"x": np.load("a.npy", mmap_mode="r")}).batch(2)
    assert len(values(rows)) == 3
    np.save("a.npy", np.arange(6))
    with pytest.raises(hr.errors.DataLossError, match=r"a\.npy"):
        values(rows)


def test_a_later_signal_handler_does_not_let_a_cut_file_kill_the_process():
    np.save("a.npy", np.zeros(10**6))
    run_program(
        """
        import faulthandler, os
        import headrace as hr
        rows = hr.io.npy("a.npy").batch(10**6)
        faulthandler.enable()
        os.truncate("a.npy", 200)
        try:
            list(rows)
        except hr.errors.DataLossError:
            raise SystemExit(0)
        raise SystemExit(1)
        """
    )


@pytest.mark.parametrize(
    "state",
    [
        b"ccollections\nCounter\nN}Vx\nK\x01s\x86b.",
        b"cnumpy\ndtype\nVO8\n\x89\x88\x87R(K\x03V|\nNNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb.",
    ],
)
def test_a_saved_state_can_neither_alter_a_class_nor_forge_a_dtype(state):
    with pytest.raises(hr.errors.FailedPreconditionError, match="trusted"):
        hr._states.load(state)
