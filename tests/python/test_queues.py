import itertools
import signal
import threading

import numpy as np
import pytest

import headrace as hr
from support import D, finish_program, needs_gil, plain, run_program, start_program, values


@pytest.mark.parametrize(
    ("arguments", "one", "many", "expected"),
    [
        ((), (1, "a"), ([1], ["a"]), (1, "a")),
        (("float32",), 1.5, ([1.5],), 1.5),
        (("int32", ()), [4], [4], 4),
        ((["int32"], [[1]]), [4], [[4]], [4]),
        ((["int8", "string"], [[2], []]), [[1, 2], "a"], ([[1, 2]], ["a"]), ([1, 2], b"a")),
        ((["int8"], None, ["n"]), {"n": [1]}, {"n": [[1]]}, {"n": [1]}),
        (({"n": hr.TensorSpec([None], "int8")},), {"n": [1]}, {"n": [[1]]}, {"n": [1]}),
    ],
)
def test_the_spellings_of_tensorflow(arguments, one, many, expected):
    queue = hr.FIFOQueue(2, *arguments)
    queue.enqueue(one)
    queue.enqueue_many(many)
    assert queue.size() == 2
    assert plain(queue.dequeue()) == plain(queue.dequeue()) == expected


def test_values_are_converted_checked_and_copied():
    queue = hr.FIFOQueue(9, ["float32", "uint8"], [[2], []])
    row = np.zeros(2)
    for n in range(3):
        row[:] = n
        queue.enqueue((row, n))
    with pytest.raises(hr.errors.InvalidArgumentError, match='field "1" holds 300'):
        queue.enqueue((row, 300))
    with pytest.raises(hr.errors.InvalidArgumentError, match=r"float32\[3\], but the signature"):
        queue.enqueue((np.zeros(3), 0))
    queue.close()
    with pytest.raises(hr.errors.CancelledError):
        queue.enqueue((row, 0))
    rows, labels = queue.dequeue_many(2)
    assert (rows.dtype, labels.dtype, rows.tolist()) == (np.float32, np.uint8, [[0, 0], [1, 1]])
    with pytest.raises(hr.OutOfRangeError):
        queue.dequeue_many(2)
    assert plain(queue.dequeue_up_to(2)) == ([[2, 2]], [2])


def test_every_kind_of_producer():
    def generator():
        yield from range(100, 200)

    def ended():
        raise hr.OutOfRangeError

    shared, counter = (n for n in range(200, 300)), iter(range(300, 400))
    queue, coordinator = hr.FIFOQueue(3), hr.Coordinator()
    producers = [range(100), generator, shared, shared, ended, *[lambda: next(counter)] * 5]
    hr.QueueRunner(queue, producers).start(coordinator)
    dataset = D.from_queue(queue).map(lambda x: x).batch(7)
    assert dataset.element_spec == hr.TensorSpec([None], "int64")
    assert sorted(np.concatenate(list(dataset.prefetch()))) == list(range(400))
    coordinator.join()


def test_a_producers_error_stops_all_and_reaches_join():
    queue, coordinator = hr.FIFOQueue(1), hr.Coordinator()
    threads = hr.QueueRunner(queue, [itertools.count(), lambda: 1 / 0]).create_threads(coordinator)
    for thread in threads:
        thread.start()
    with pytest.raises(ZeroDivisionError):
        values(D.from_queue(queue))
    coordinator.request_stop(KeyError("too late"))
    with pytest.raises(ZeroDivisionError):
        coordinator.join(threads)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_with_no_coordinator_an_error_still_closes_the_queue():
    runner = hr.QueueRunner(hr.FIFOQueue(1), [itertools.count(), lambda: 1 / 0])
    for thread in runner.start():
        thread.join()
    assert runner.queue.is_closed()
    assert [type(error) for error in runner.exceptions_raised] == [ZeroDivisionError]


def test_join_reports_a_thread_that_ignores_the_stop():
    coordinator, gate = hr.Coordinator(), threading.Event()
    thread = threading.Thread(target=gate.wait, name="deaf")
    thread.start()
    with coordinator.stop_on_exception():
        raise hr.OutOfRangeError
    assert coordinator.wait_for_stop()
    with pytest.raises(RuntimeError, match="deaf"):
        coordinator.join([thread], stop_grace_period_secs=0)
    gate.set()
    coordinator.join([thread])


def test_ctrl_c_interrupts_a_dequeue_and_loses_nothing():
    process = start_program("""
        import headrace as hr
        queue = hr.FIFOQueue(1)
        def interrupt_me():
            queue.enqueue_many([1, 2])  # It has room only while the dequeue waits.
            print("waiting")
        threading.Thread(target=interrupt_me).start()
        try:
            queue.dequeue_many(3)
        except KeyboardInterrupt:
            print(queue.dequeue_many(2))
    """)
    assert process.stdout.readline() == "waiting\n"
    process.send_signal(signal.SIGINT)
    assert finish_program(process) == "[1 2]"


def test_exit_with_blocked_producers_and_consumers():
    program = """
        import headrace as hr
        full, empty = hr.FIFOQueue(1), hr.FIFOQueue(1)
        hr.QueueRunner(full, [lambda: 1] * 10).start(hr.Coordinator())
        empty.enqueue(full.dequeue())
        iterator = iter(hr.Dataset.from_queue(empty).prefetch())
        print(next(iterator))
    """
    assert run_program(program) == "1"


@needs_gil  # It orders the two threads.
@pytest.mark.parametrize("take", ["queue.dequeue()", "queue.dequeue_many(1)[0]", "next(iterator)"])
def test_an_element_that_comes_with_a_signal_is_not_lost(take):
    program = f"""
        import headrace as hr
        queue, waiting = hr.FIFOQueue(-1), threading.Lock()
        iterator = iter(hr.Dataset.from_queue(queue).prefetch())
        def both():
            with waiting:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                queue.enqueue(7)
                queue.close()
        sys.setswitchinterval(100)  # So that thread runs only once this one waits.
        with waiting:
            threading.Thread(target=both).start()
        try:
            {take}
        except KeyboardInterrupt:
            print({take})
    """
    assert run_program(program) == "7"
