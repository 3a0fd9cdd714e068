"""Python threads that share Headrace's objects. Without a GIL, they truly run at once."""

import contextlib
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as hr
from support import D

THREADS = 4


def together(work):
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, range(THREADS)))


@pytest.mark.parametrize("calls", [None, 2])
def test_each_element_goes_to_one_thread_while_others_save_and_look(calls):
    iterator = D.range(5000).map(lambda n: {"n": n, "block": np.full(600, n)}, calls).iterator()

    def read(_):
        taken = []
        for element in iterator:
            assert (element["block"] == element["n"]).all()
            taken.append(element["n"])
            if len(taken) % 100 == 0:
                assert iterator.save() and iterator.explain()
        return taken

    assert sorted(n for taken in together(read) for n in taken) == list(range(5000))


def test_threads_make_close_and_drop_iterators():
    dataset = D.range(20).map(lambda n: 2 * n, 2).batch(4).prefetch()

    def churn(_):
        return {int(next(dataset.iterator(epoch=0)).sum()) for _ in range(100)}

    assert together(churn) == [{12}] * THREADS
    for _ in range(50):
        shared = dataset.iterator(epoch=0)
        together(lambda number, shared=shared: shared.close() if number % 2 else list(shared))
        assert list(shared) == []


def test_loading_a_state_beside_readers_is_done_or_refused():
    iterator = D.range(10**9).prefetch().iterator()
    start = iterator.state_dict()

    def act(number):
        for _ in range(200):
            if number > 0:
                next(iterator, None)
            else:
                with contextlib.suppress(hr.errors.FailedPreconditionError):
                    iterator.load_state_dict(start)

    together(act)
    iterator.load_state_dict(start)
    assert next(iterator) == 0


def test_a_function_that_computes_keeps_no_thread_from_looking():
    def spin(n):
        entered.set()
        while not seen:
            pass
        return n

    entered, seen = threading.Event(), []
    iterator = D.range(1).map(spin).iterator()
    reader = threading.Thread(target=list, args=[iterator], daemon=True)
    reader.start()
    entered.wait()
    seen.append(iterator.explain())
    reader.join()
    assert "map(spin)" in seen[0]


def test_each_warning_is_issued_once(monkeypatch):
    def warn(number):
        for count in range(200):
            hr._core.warn(f"{number} {count}")
            hr._core.issue_warnings()

    issued = []
    monkeypatch.setattr(warnings, "warn", lambda message, *_, **__: issued.append(str(message)))
    together(warn)
    assert len(issued) == len(set(issued)) == 200 * THREADS
