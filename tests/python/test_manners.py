"""Signals, exit, garbage collection and fork. A failure here is a hang or a crash."""

import gc
import os
import signal
import threading
import weakref

import pytest

import headrace as hr
from support import D, finish_program, run_program, start_program

STUCK = """
import headrace as hr

def stuck(*_):
    print("stuck")
    while True:  # Python itself misses a signal that comes just before an endless wait.
        time.sleep(0.05)

def source():
    yield 0
    stuck()
"""


@pytest.mark.parametrize(
    "pipeline",
    [
        "hr.Dataset.from_generator(source)",
        "hr.Dataset.from_generator(source).prefetch()",
        "hr.Dataset.from_generator(source).prefetch().batch(2)",
        "hr.Dataset.range(9).map(stuck, 1)",
        "hr.Dataset.range(9).prefetch().map(stuck).batch(9)",
        "hr.Dataset.range(1).batch(1).map(lambda _: print('stuck') or 0).repeat().shuffle(2**40)",
        "hr.Dataset.from_generator(lambda: print('stuck') or iter(int, 1)).skip(2**62)",
    ],
)
def test_ctrl_c_ends_a_wait(pipeline):
    process = start_program(
        f"""{STUCK}
try:
    with iter({pipeline}) as iterator:
        list(iterator)
except KeyboardInterrupt:
    print("interrupted")
"""
    )
    assert os.read(process.stdout.fileno(), 5) == b"stuck"
    process.send_signal(signal.SIGINT)
    assert finish_program(process).endswith("interrupted")


def test_a_signal_loses_nothing_and_its_handler_may_save():
    report = run_program("""
        import headrace as hr

        gate = threading.Event()
        def slow(x):
            if x == 1 and not gate.is_set():
                os.kill(os.getpid(), signal.SIGTERM)
                gate.wait()
            return x

        def handler(*_):
            raise SystemExit(iterator.save())

        signal.signal(signal.SIGTERM, handler)
        dataset = hr.Dataset.range(4).map(slow).batch(2).prefetch()
        iterator = iter(dataset)
        try:
            next(iterator)
        except SystemExit as stop:
            gate.set()
            print(np.ravel(list(iterator)), np.ravel(list(dataset.iterator(stop.code))))
    """)
    assert report == "[0 1 2 3] [0 1 2 3]"


@pytest.mark.parametrize(
    "function", ["lambda x: np.ones(10**6)", "lambda x: time.sleep(0.001) or x", "spin"]
)
def test_exit_with_live_iterators(function):
    program = f"""
        import itertools
        import headrace as hr

        def spin(x):
            while x > 0:
                pass
            return x

        dataset = hr.Dataset.from_generator(itertools.count).map({function}, 3).prefetch()
        iterator = iter(dataset)
        next(iterator)

        def read():
            while True:
                for _ in dataset: pass
        threading.Thread(target=read, daemon=True).start()
        print("done")
    """
    for process in [start_program(program) for _ in range(4)]:
        assert finish_program(process) == "done"


def test_a_function_that_wakes_during_shutdown_does_no_harm():
    report = run_program("""
        import headrace as hr

        reader, writer = os.pipe()
        class Waker:
            def __del__(self, write=os.write, sleep=time.sleep, writer=writer):
                write(writer, b"x")
                sleep(0.2)

        entered = threading.Event()
        def source():
            yield 0
            entered.set()
            yield os.read(reader, 1)

        iterator = iter(hr.Dataset.from_generator(source).prefetch())
        print(next(iterator))
        entered.wait()
        sys.waker = Waker()
    """)
    assert report == "0"


def test_closing_runs_a_generators_cleanup():
    cleaned = []

    def source():
        try:
            while True:
                yield 0
        finally:
            cleaned.append(True)

    iterator = iter(D.from_generator(source).prefetch(2))
    next(iterator)
    iterator.close()
    assert cleaned == [True]


def test_an_object_that_maps_its_own_method_is_collected():
    class Loader:
        def __init__(self):
            self.iterator = iter(D.range(5).map(self.load).batch(2))

        def load(self, x):
            return x

    loader = Loader()
    assert next(loader.iterator).tolist() == [0, 1]
    alive = weakref.ref(loader)
    del loader
    gc.collect()
    assert alive() is None


def test_an_iterator_may_be_dropped_by_its_own_function():
    go, dropped = threading.Event(), threading.Event()

    def drop(x):
        if x == 1:
            go.wait()
            held.clear()
            dropped.set()
        return x

    held = [iter(D.range(9).map(drop).prefetch())]
    alive = weakref.ref(held[0])
    next(held[0])
    go.set()
    assert dropped.wait(60)
    assert alive() is None


def test_dropping_an_iterator_does_not_wait_for_a_stuck_function():
    entered, release = threading.Event(), threading.Event()

    def source():
        yield 0
        entered.set()
        release.wait()

    iterator = iter(D.from_generator(source).prefetch())
    next(iterator)
    assert entered.wait(60)
    del iterator
    release.set()


def test_close_wakes_a_reader_on_another_thread():
    entered, release = threading.Event(), threading.Event()
    iterator = iter(D.range(1).map(lambda x: entered.set() or release.wait(), 1))
    results = []
    reader = threading.Thread(target=lambda: results.append(list(iterator)) or release.set())
    reader.start()
    assert entered.wait(60)
    iterator.close()
    reader.join()
    assert results == [[]]


def test_abandoned_iterators_leave_no_threads():
    dataset = D.range(1000).map(lambda x: x, 2).map(hr.ops.cast("int8")).batch(2).prefetch()
    next(iter(dataset))
    before = len(os.listdir("/proc/self/task"))
    for _ in range(500):
        next(iter(dataset))
    assert len(os.listdir("/proc/self/task")) < before + os.cpu_count() + 20


def test_a_forked_child_works_or_is_told_why_not():
    report = run_program("""
        import headrace as hr

        dataset = hr.Dataset.range(1000).map(lambda x: x, 3).map(hr.ops.cast("int32")).prefetch()
        inherited = iter(dataset.repeat())
        for _ in range(10):
            held = next(inherited)
            if os.fork() == 0:
                try:
                    next(inherited)
                except hr.errors.FailedPreconditionError:
                    del inherited
                    sys.exit(0 if sum(dataset) == 499500 else 1)
                sys.exit(2)
            print(os.wait()[1], end="")
    """)
    assert report == "0" * 10
