import functools
import itertools
import threading
import time
import traceback
import warnings
from collections import UserDict

import numpy as np
import pytest

import headrace as hr
from support import D, first, needs_gil, values, yielding

CALLS = [None, 3, hr.AUTOTUNE]


@pytest.mark.parametrize("calls", CALLS)
def test_map_spreads_tuples_and_may_change_its_arguments(calls):
    data = np.zeros((20, 2))

    def bump(x, fields):
        x += fields["n"]
        return UserDict(x=x)

    dataset = D.from_tensor_slices((data, {"n": range(20)})).map(bump, calls).batch(20)
    assert values(dataset) == [{"x": [[n, n] for n in range(20)]}]
    assert not data.any()


def test_a_returned_list_is_fields_or_one_tensor():
    assert first(D.range(1).map(lambda _: [1, 2])).tolist() == [1, 2]
    assert values(D.range(1).map(lambda _: [np.zeros(1), 2])) == [([0], 2)]
    assert values(D.range(1).map(lambda n: [n / 2, n])) == [(0.0, 0)]
    assert values(D.range(1).map(lambda _: ["a.jpg", 3])) == [("a.jpg", 3)]
    assert first(D.range(1).map(lambda n: [101, n, np.uint8(2)])).tolist() == [101, 0, 2]


def test_rng_belongs_to_the_element():
    def draw(_, rng):
        return rng.integers(2**62)

    serial = values(D.range(50).map(draw).repeat(2))
    assert len(set(serial)) == 100
    assert values(D.range(50).map(draw, 4).repeat(2)) == serial
    assert values(D.range(50).map(draw).skip(49)) == values(D.range(50).map(draw))[49:]
    own = functools.partial(draw, rng=np.random.default_rng(5))
    assert first(D.range(1).map(own)) == np.random.default_rng(5).integers(2**62)


def test_calls_that_release_the_gil_overlap_and_never_use_the_pool():
    together = threading.Barrier(6, timeout=60)

    def meet(x):
        together.wait()
        with open("/proc/thread-self/comm") as name:
            return name.read().strip()

    dataset = D.range(12).map(hr.ops.cast("int32")).map(meet, 6).batch(12)
    assert set(first(dataset)) == {"hr-blocking"}


def test_a_thread_keeps_its_locals_between_calls():
    local = threading.local()

    def count(_):
        local.calls = getattr(local, "calls", 0) + 1
        return local.calls

    assert values(D.range(3).map(count).prefetch(1)) == [1, 2, 3]


def test_from_indexable_reads_only_what_comes_out():
    class Squares:
        def __init__(self):
            self.asked = []

        def __len__(self):
            return 1000

        def __getitem__(self, index):
            assert type(index) is int
            self.asked.append(index)
            return index, index**2

    items = Squares()
    elements = values(D.from_indexable(items, num_parallel_calls=2).shuffle().take(5))
    assert sorted(elements) == [(i, i**2) for i in sorted(items.asked)]


def test_from_generator_takes_the_older_arguments():
    def rows(count):
        for i in range(count):
            yield i, [0.5] * i

    loose = D.from_generator(rows, (hr.int8, hr.float16), args=(2,))
    assert [(a.dtype, b.dtype, len(b)) for a, b in loose] == [
        ("int8", "float16", n) for n in (0, 1)
    ]
    shaped = D.from_generator(rows, (hr.int8, hr.float16), ((), (None,)), (2,))
    assert shaped.element_spec == (hr.TensorSpec((), "int8"), hr.TensorSpec([None], "float16"))


class Mine(Exception):
    pass


@pytest.mark.parametrize("calls", CALLS)
def test_an_exception_arrives_as_itself_at_its_place(calls):
    error = Mine()

    def fussy(x):
        if x == 2:
            raise error
        return x

    iterator = iter(D.range(6).map(fussy, calls).batch(2).prefetch())
    assert next(iterator).tolist() == [0, 1]
    with pytest.raises(Mine) as caught:
        next(iterator)
    assert caught.value is error
    assert traceback.extract_tb(caught.tb)[-1].name == "fussy"
    assert values(iterator) == [[4, 5]]


def test_a_generator_that_raises_ends_the_stream():
    def broken():
        yield 1
        raise Mine

    iterator = iter(D.from_generator(broken).prefetch())
    assert next(iterator) == 1
    with pytest.raises(Mine):
        next(iterator)
    assert list(iterator) == []


def test_stop_iteration_in_a_function_does_not_pass_for_the_end():
    with pytest.raises(RuntimeError, match="raised StopIteration"):
        list(D.range(3).map(lambda _: next(iter([]))))


def test_a_function_that_forgets_to_return_is_told():
    with pytest.raises(hr.Error, match="map: the value holds an object of type NoneType"):
        first(D.range(1).map(lambda _: None))


def test_inference_fixes_structure_dtype_and_rank():
    dataset = D.range(1, 5).shuffle().map(lambda n: {"x": np.zeros(n, "int8")})
    assert dataset.batch(2, True).element_spec == {"x": hr.TensorSpec((2, None), "int8")}
    assert iter(dataset).epoch == 0
    exact = D.range(1).map(lambda _: [1.0], output_signature=hr.TensorSpec([1], "float64"))
    assert exact.element_spec == hr.TensorSpec([1], "float64")
    with pytest.raises(hr.Error, match="give the function an output_signature"):
        _ = D.range(0).map(abs).element_spec


@pytest.mark.parametrize("stages", [lambda ds: ds, lambda ds: ds.prefetch().shuffle(4)])
def test_inference_loses_nothing_from_a_generator_that_runs_once(stages):
    array = np.zeros(1)
    stream = (array for array[0] in range(10))
    dataset = stages(D.from_generator(lambda: stream)).map(lambda x: x[0], 2)
    assert dataset.element_spec == hr.TensorSpec((), "float64")
    assert dataset.map(int).element_spec == hr.TensorSpec((), "int64")
    assert sorted(values(dataset.take(100))) == list(range(10))


def test_inference_keeps_the_passes_of_a_repeat_apart():
    starts = itertools.count()
    dataset = D.from_generator(lambda: [next(starts)]).repeat(4).batch(3).map(np.sum)
    assert dataset.element_spec == hr.TensorSpec((), "int64")
    assert values(dataset) == [0 + 1 + 2, 3]


def test_a_pipeline_may_run_inside_a_function():
    def inner(n):
        return sum(D.range(n).map(lambda x: x, 2).prefetch())

    assert values(D.range(1, 8).map(inner, 3)) == [0, 1, 3, 6, 10, 15, 21]


def test_a_function_may_close_its_iterator_but_not_read_it():
    def meddle(x):
        with pytest.raises(hr.Error, match="cannot use the iterator that is calling it"):
            next(iterator)
        iterator.close()
        return x

    iterator = iter(D.range(100).map(meddle, 2).batch(50))
    assert list(iterator) == []


def test_threads_may_share_an_iterator():
    iterator = iter(yielding(*range(3000)).map(lambda x: x, 2).prefetch())
    totals = []
    threads = [threading.Thread(target=lambda: totals.append(sum(iterator))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sum(totals) == sum(range(3000))


@needs_gil
def test_warns_once_of_a_function_that_the_gil_binds():
    dataset = D.range(10**9).map(lambda _: sum(range(20_000)), 4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in dataset:
            if caught:
                break
        list(dataset.take(500))
    assert ["holds the GIL" in str(warning.message) for warning in caught] == [True]
    assert caught[0].filename == __file__


def test_does_not_warn_of_a_function_that_waits():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(list(D.range(400).map(lambda x: time.sleep(0.004) or x, 4))) == 400
