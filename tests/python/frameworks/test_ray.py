import ipaddress
import os
import pickle
import signal
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
from PIL import Image

import headrace as hr
from manual import ROOT, snippets
from support import D, address, first, plain, run_program, values

distribute = hr.ray.distribute


@pytest.fixture(scope="module", autouse=True)
def cluster():
    distribute(D.range(1), 1)  # It starts one.
    yield
    ray.shutdown()


@pytest.fixture
def photos(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(22):
        (folder := tmp_path / f"class{number % 3}").mkdir(exist_ok=True)
        pixels = rng.integers(256, size=(90 + number, 120, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.jpg")
    return tmp_path


def raw(dataset):
    return [pickle.dumps(plain(element)) for element in dataset]


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("actors", [1, 3])
def test_the_bytes_are_those_of_a_local_run(photos, actors):
    upstream = hr.image.folder(photos).shuffle()
    for op in hr.ops.read_file(), hr.image.decode(), hr.image.random_resized_crop(96):
        upstream = upstream.map(op.on("image"))
    upstream = upstream.map(lambda x, rng: {**x, "noise": rng.random(), "name": "é"}).batch(4)

    def downstream(batches):
        """Random stages, passes and a seed that come later must find the same keys."""
        drawn = batches.map(lambda batch, rng: (batch, rng.random())).repeat(2)
        return drawn.with_options(hr.Options(seed=9)).prefetch().to_device("cpu")

    local, remote = downstream(upstream), downstream(distribute(upstream, actors))
    assert (len(remote), remote.element_spec) == (12, local.element_spec)
    assert raw(remote) == raw(local)
    assert raw(remote) == raw(local)


def test_the_manuals_example(capsys):
    (example,) = snippets((ROOT / "docs/scaling.md").read_text(), "python")
    exec(example, {"__name__": "__main__"})
    assert capsys.readouterr().out.split()[-1] == "13500"


def test_streams_replicas_and_stages_after_the_batch(tmp_path):
    (tmp_path / "lines").write_text("\n".join(map(str, range(3001))))
    stream = hr.io.text_lines(tmp_path / "lines").shuffle(50).map(int)
    remote = distribute(stream, 2)
    iterator = iter(remote)
    assert values(iterator) == values(stream)
    assert "every actor reads the whole stream" in iterator.explain()
    assert values(remote.skip(0).shard(7, 3)) == values(stream.skip(0).shard(7, 3))

    share = D.range(23).shuffle().batch(5).for_replica(2, 4, pad=True).repeat().take(12)
    assert values(distribute(share, 2)) == values(share)


def test_a_checkpoint_restores_on_another_number_of_actors():
    batches = D.range(50).shuffle().map(lambda x, rng: x + rng.random()).batch(4)
    expected = values(batches.repeat(2).iterator(epoch=1))
    with distribute(batches, 2).repeat(2).prefetch().iterator(epoch=1) as iterator:
        head = [plain(next(iterator)) for _ in range(5)]
        state = iterator.save()
    assert head + values(distribute(batches, 1).repeat(2).iterator(state)) == expected
    with pytest.raises(hr.Error, match="another pipeline"):
        distribute(batches.map(abs), 1).repeat(2).iterator(state)


def test_a_killed_actors_batches_are_made_again():
    batches = D.range(4000).shuffle().map(lambda x, rng: (x + rng.random(), os.getpid())).batch(5)
    iterator = iter(distribute(batches, 3))
    got = [next(iterator) for _ in range(4)]
    os.kill(got[1][1][0], signal.SIGKILL)
    with pytest.warns(hr.PipelineWarning, match="an actor was lost"):
        got += iterator
    assert [x.tolist() for x, _ in got] == [x.tolist() for x, _ in batches]
    assert len({pids[0] for _, pids in got}) == 4


def test_an_element_that_kills_every_actor_ends_the_pass(tmp_path):
    def crash_on_one(x):
        if x == 1:
            # An actor that died sooner could take the delivery of element 0 with it.
            while not (tmp_path / "received").exists():
                time.sleep(0.01)
            os._exit(1)
        return x

    iterator = iter(distribute(D.range(3).map(crash_on_one), 1))
    assert next(iterator) == 0
    message = r"3 actors in a row were lost before delivering element 1\..*or on a later one"
    with pytest.warns(hr.PipelineWarning), pytest.raises(hr.Error, match=message):
        (tmp_path / "received").touch()
        next(iterator)


def test_reading_ahead_is_bounded_and_actors_go_with_the_dataset(tmp_path):
    def mark(x):
        time.sleep(0.02)  # So that an order is one element.
        (tmp_path / str(x)).touch()
        return os.getpid()

    remote = distribute(D.range(10**9).map(mark), 1)
    with iter(remote) as iterator:
        pid = next(iterator)
        eventually((tmp_path / "4").exists)
        time.sleep(1)  # Time for fifty more.
    del remote, iterator
    eventually(lambda: not psutil.pid_exists(pid))
    assert len(list(tmp_path.iterdir())) < 25


def test_large_tensors_stay_in_the_object_store_and_are_writable():
    remote = distribute(D.range(4).map(lambda x: np.full(100_000, x)).batch(2), 1)
    batch = first(remote.prefetch())
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(word, 16) for word in line.split()[0].split("-"))
        if start <= address(batch) < end:
            assert "plasma" in line
    batch += 5
    assert (batch[1, -1], first(remote)[1, -1]) == (6, 1)


def test_errors_keep_their_place_and_their_type(photos):
    class Odd(Exception):
        def __init__(self, word, number):
            super().__init__(word)
            self.number = number

    def check(x):
        if x == 2:
            raise Odd("two", 2)
        return x

    remote = distribute(D.range(4).map(check), 1)
    iterator = iter(remote)
    assert (next(iterator), next(iterator)) == (0, 1)
    with pytest.raises(Odd, match="two") as caught:
        next(iterator)
    assert caught.value.number == 2
    assert "in check" in str(caught.value.__cause__)
    assert values(iterator) == [3]
    with pytest.warns(hr.PipelineWarning, match="two"):
        assert values(remote.ignore_errors()) == [0, 1, 3]


def test_an_actors_warnings_reach_the_trainer():
    patched = D.range(4).map(lambda x: 1 // int(x)).ignore_errors(substitute=True)
    with pytest.warns(hr.PipelineWarning, match="ZeroDivisionError"):
        assert len(values(distribute(patched, 1))) == 4


def test_files_that_an_actor_cannot_see(photos):
    listed = D.list_files(photos / "class0/*").map(hr.ops.read_file())
    one = D.list_files(photos / "class0/0.jpg").map(hr.ops.read_file())
    named = D.from_tensors(photos / "class0/0.jpg").map(hr.ops.read_file())
    (photos / "class0/0.jpg").unlink()
    with pytest.raises(hr.errors.FailedPreconditionError, match="sees other files"):
        first(distribute(listed, 1))
    with pytest.raises(hr.errors.NotFoundError, match=r"the actor on .*no file matches.*0\.jpg"):
        first(distribute(one, 1))
    with pytest.raises(hr.errors.NotFoundError, match=r"cannot open.*0\.jpg"):
        first(distribute(named, 1))


def test_what_cannot_be_sent_or_divided_is_refused_at_once():
    lock = threading.Lock()

    def locking(x):
        with lock:
            return x

    for dataset, message in [
        (D.zip(D.range(3), D.range(3).map(locking)).batch(2), "locking, which was given to map,"),
        (D.range(9).map(abs).filter(bool).batch(2).repeat(), "because filter must go through"),
        (D.from_generator(lambda: [1]).map(abs), "a generator without repeatable"),
    ]:
        with pytest.raises(hr.errors.InvalidArgumentError, match=message):
            distribute(dataset)
    with pytest.raises(ValueError, match="num_actors"):
        distribute(D.range(3), 0)
    with pytest.raises(ValueError, match="asks for 1 of 'loader', but the local cluster has 0"):
        distribute(D.range(3), actor_options={"resources": {"loader": 1}})


def test_a_signal_handlers_exception_arrives_and_loses_nothing(tmp_path):
    def wait_for_file(x):
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return x

    def interrupt(*_):
        raise TimeoutError

    iterator = iter(distribute(D.range(3).map(wait_for_file), 1))
    before = signal.signal(signal.SIGUSR1, interrupt)
    with pytest.raises(TimeoutError):
        threading.Timer(0.3, signal.raise_signal, [signal.SIGUSR1]).start()
        next(iterator)
    signal.signal(signal.SIGUSR1, before)
    (tmp_path / "go").touch()
    assert values(iterator) == [0, 1, 2]


def test_actors_do_not_share_a_modules_seed(tmp_path, monkeypatch):
    source = "import random\nrandom.seed(0)\ndef draw(x): return random.getrandbits(60)"
    (tmp_path / "seeded.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert len(set(values(distribute(D.range(4).map(__import__("seeded").draw), 2)))) == 4


def test_explain_blames_the_actors():
    iterator = iter(distribute(D.range(30).map(lambda x: time.sleep(0.02) or x), 1))
    list(iterator)
    assert "Raise num_actors" in iterator.stats().advice


def test_a_local_cluster_keeps_to_itself():
    list(distribute(D.range(2), 1))
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    hosts = set()
    for process in family:
        try:
            assert not any(word.endswith("dashboard.py") for word in process.cmdline())
            hosts |= {socket.laddr.ip for socket in process.net_connections()}
        except psutil.NoSuchProcess:
            continue
    assert hosts
    for host in hosts:
        assert ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback


def test_a_program_keeps_its_signal_handler_and_may_end_ray_or_itself_in_mid_pass():
    program = """
        import atexit, concurrent.futures, headrace as hr
        atexit.register(lambda: print(len(iterator.save()) > 0))
        import ray
        signal.signal(signal.SIGTERM, print)
        endless = hr.Dataset.range(100).repeat().map(lambda x: x)
        iterator = iter(hr.ray.distribute(endless, 1))
        next(iterator)
        assert signal.getsignal(signal.SIGTERM) is print
        ray.shutdown()
        try:
            list(iterator)
        except hr.Error as error:
            print(error)
        with concurrent.futures.ThreadPoolExecutor() as brief:
            remote = brief.submit(hr.ray.distribute, endless, 1).result()
        iterator = iter(remote.prefetch(10**6))
        print(next(iterator))
        if os.fork() == 0:
            try:
                next(iter(remote))
            except hr.Error as error:
                print(error)
            os._exit(0)
        os.wait()
    """
    refusal, last, forked, saved = run_program(program).splitlines()[-4:]
    assert "does not survive fork" in forked
    assert saved == "True"
    assert "Ray has been shut down" in refusal
    assert last == "0"
