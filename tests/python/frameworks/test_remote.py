"""URLs, from a web server that can be made to go wrong."""

import io
import os
import signal
import tarfile
import threading

import numpy as np
import pytest

import headrace as hr
from support import D, finish_program, first, run_program, start_program, values
from web_server import serving

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")
BOTH_CLIENTS = pytest.mark.parametrize("query", ["", "?sig=hush"])


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def cache_dir(tmp_path):
    yield lambda **limit: hr.set_cache_dir(tmp_path / "cache", **limit)
    hr.set_cache_dir(None)


def publish(server, folder):
    server.files |= {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def write_shards(folder, count=3, records=400, size=4000):
    rng = np.random.default_rng(0)
    for shard in range(count):
        with hr.io.TFRecordWriter(folder / f"{shard}.tfrecord") as writer:
            for _ in range(records):
                writer.write(rng.bytes(size))
    return f"{{0..{count - 1}}}.tfrecord", count * records * size


def write_every_kind(folder):
    write_shards(folder, 2, 50)
    with tarfile.open(folder / "a.tar", "w") as tar:
        for number in range(60):
            member = tarfile.TarInfo(f"{number}.txt")
            member.size = 50 * number
            tar.addfile(member, io.BytesIO(b"x" * member.size))
    (folder / "a b.csv").write_text("n,text\n" + "".join(f'{n},"a\n{n}"\n' for n in range(90)))
    (folder / "a.jsonl").write_text("".join(f'{{"n": {n}}}\n' for n in range(90)))
    (folder / "empty.txt").write_text("")
    rows = np.arange(30_000).reshape(100, 300)
    np.save(folder / "a.npy", rows.astype(">i4"))
    np.save(folder / "columns.npy", np.asfortranarray(rows))
    np.savez(folder / "a.npz", x=rows, y=rows[:, 0])


READERS = {
    "tfrecord": lambda at: hr.io.tfrecord(at + "/{0,1}.tfrecord"),
    "webdataset": lambda at: hr.io.webdataset(at + "/a.tar"),
    "csv": lambda at: hr.io.csv(at + "/a b.csv"),
    "jsonl": lambda at: hr.io.jsonl(at + "/a.jsonl"),
    "text": lambda at: hr.io.text_lines([at + "/empty.txt", at + "/a.jsonl"]),
    "npy": lambda at: hr.io.npy(at + "/a.npy"),
    "npy by columns": lambda at: hr.io.npy(at + "/columns.npy"),
    "npz": lambda at: hr.io.npy(at + "/a.npz"),
    "tokens": lambda at: hr.io.tokens(at + "/a.tar", "uint16", 700, 500),
    "read_file": lambda at: (
        D.list_files(at + "/{empty.txt,a.tar}").repeat(5).map(hr.ops.read_file())
    ),
}
ORDERS = {
    "in order": lambda rows: rows,
    "shuffled": lambda rows: rows.shuffle(),
    "in blocks": lambda rows: rows.block_shuffle(7, 3),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("reader", READERS)
def test_every_reader_gives_the_local_bytes_and_checkpoints_move(server, tmp_path, reader, order):
    write_every_kind(tmp_path)
    publish(server, tmp_path)
    local, remote = (
        ORDERS[order](READERS[reader](at)).map(lambda x, rng: (x, rng.random())).prefetch()
        for at in (str(tmp_path), server.url)
    )
    expected = values(local.iterator(epoch=1))
    assert values(remote.iterator(epoch=1)) == expected
    for before, after in (local, remote), (remote, local):
        iterator = before.iterator(epoch=1)
        for _ in range(5):
            next(iterator)
        assert values(after.iterator(iterator.save())) == expected[5:]


@pytest.mark.parametrize("faults", [[503, 429, 500], ["reset", "short", "short"]])
@BOTH_CLIENTS
def test_passing_faults_are_retried(server, tmp_path, faults, query):
    pattern, _ = write_shards(tmp_path)
    publish(server, tmp_path)
    records = hr.io.tfrecord(f"{server.url}/{pattern}{query}")
    server.faults.extend(faults)
    iterator = iter(records)
    assert values(iterator) == values(hr.io.tfrecord(tmp_path / pattern))
    assert "Remote storage gave 4.8 MB" in iterator.explain()
    assert "after 0 retries" not in iterator.explain()


@BOTH_CLIENTS
def test_a_server_that_ignores_ranges_is_not_asked_for_each_record(server, tmp_path, query):
    write_shards(tmp_path, 1, 2000)
    publish(server, tmp_path)
    server.always = "whole"
    remote = hr.io.tfrecord(f"{server.url}/0.tfrecord{query}").shuffle()
    assert values(remote) == values(hr.io.tfrecord(tmp_path / "0.tfrecord").shuffle())
    assert len(server.requests) < 20


@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [
        (403, hr.errors.PermissionDeniedError, "credentials"),
        (404, hr.errors.NotFoundError, "check the name"),
        (503, hr.errors.UnavailableError, "after 7 tries"),
    ],
)
@BOTH_CLIENTS
def test_errors_name_the_url_and_no_secret(server, status, kind, words, query):
    server.always = status
    url = server.url.replace("//", "//me:hush@") + f"/a{query}"
    for read in hr.io.tfrecord, lambda url: first(D.from_tensors(url).map(hr.ops.read_file())):
        with pytest.raises(kind, match=words) as caught:
            read(url)
        assert f"{server.url}/a" in str(caught.value)
        assert "hush" not in f"{caught.value} {caught.value.file}"
    assert len(server.requests) == (14 if status == 503 else 2)
    assert all(path == f"/a{query}" for path, _ in server.requests)


@BOTH_CLIENTS
def test_an_object_that_changes_is_an_error(server, query):
    server.files["a"] = b"old\n" * 10
    lines = hr.io.text_lines(f"{server.url}/a{query}")
    for changed in b"new\n" * 10, b"":
        server.files["a"] = changed
        with pytest.raises(hr.errors.DataLossError, match="while in use"):
            values(lines)


def test_secrets_stay_out_of_what_is_stored_and_a_url_may_be_signed_again(
    server, tmp_path, cache_dir
):
    cache_dir()
    server.files["a"] = b"1\n2\n3\n4\n"

    def pipeline(signature):
        url = server.url.replace("//", "//me:hush@") + f"/a?id=hush/1&X-Amz-Signature={signature}"
        rows = D.list_files(url).interleave(hr.io.text_lines).shuffle(3)
        return rows.cache(tmp_path / "rows").with_options(hr.Options(trace=tmp_path / "trace"))

    with iter(pipeline("hush1")) as iterator:
        next(iterator)
        state, rest = iterator.save(), values(iterator)
    assert values(pipeline("hush2").iterator(state)) == rest
    stored = [
        path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size < 2**20
    ]
    assert {"rows", "trace"} <= {path.name for path in stored}
    assert b"hush" not in state + b"".join(bytes(path) + path.read_bytes() for path in stored)


@pytest.mark.parametrize("field", ["key", "policy", "expires"])
def test_queries_that_choose_objects_are_told_apart_and_keep_their_order(server, field):
    server.files["a"] = b"1\n"
    asked = [f"/a?{field}={number}" for number in range(6)]
    paths = D.list_files([server.url + path for path in asked])
    server.requests.clear()
    values(paths.map(hr.ops.read_file(), 1))
    assert [path for path, _ in server.requests] == asked


def test_a_path_is_sent_as_it_is_and_its_query_is_not_told(server):
    with pytest.raises(hr.errors.NotFoundError):
        hr.io.text_lines(f"{server.url}/a%2Fb//c")
    assert server.requests[0][0] == "/a%2Fb//c"
    with pytest.raises(hr.errors.NotFoundError, match=r"a b\)"):
        first(D.from_tensors(f"{server.url}/a b?sig=hush").map(hr.ops.read_file()))


def test_datasets_that_are_alive_at_once_keep_their_own_options(server):
    server.files["a"] = b"1\n"
    url, tokens = f"{server.url}/a", ["Bearer one", "Bearer two"]
    both = [D.list_files(url, storage_options={"Authorization": token}) for token in tokens]
    hr.set_storage_options(server.url, {"Authorization": "Bearer default"})
    for paths, token in zip(both, tokens, strict=True):
        values(paths.interleave(hr.io.text_lines))
        assert server.requests[-1][1]["authorization"] == token
    with pytest.raises(ValueError, match="line ending"):
        D.list_files(url, storage_options={"Authorization": "Bearer hush\n"})


@pytest.mark.parametrize("edit", ["107,12\n10,34\n10701,123456\n", "10700,1234\n10701,12345678\n"])
def test_an_edit_that_the_samples_of_an_index_miss_gives_no_wrong_row(server, tmp_path, edit):
    text = "a,b\n\n" + "".join(f"{a},123456\n" + "\n" * (a % 9 == 0) for a in range(10000, 15000))
    (tmp_path / "a.csv").write_text(text)
    hr.io.write_index(tmp_path / "a.csv")
    publish(server, tmp_path)
    assert len(values(hr.io.csv(f"{server.url}/a.csv").block_shuffle(500, 2))) == 5000
    server.files["a.csv"] = text.replace("10700,123456\n10701,123456\n", edit).encode()
    rows = hr.io.csv(f"{server.url}/a.csv", index=True)
    for row in [700] if edit.startswith("107,") else [700, 701]:
        with pytest.raises(hr.errors.DataLossError, match="of other contents"):
            first(rows.skip(row))


@BOTH_CLIENTS
def test_credentials_do_not_follow_a_redirect(server, query):
    with serving("127.0.0.2") as other:
        other.files["b"] = b"moved\n"
        server.redirects["a"] = f"{other.url}/b"
        options = {"Authorization": "Bearer hush"}
        lines = hr.io.text_lines(f"{server.url}/a{query}", storage_options=options)
        assert values(lines) == ["moved"]
        assert "Bearer hush" in str(server.requests) and "hush" not in str(other.requests)


def test_closing_and_ctrl_c_do_not_wait_for_a_stalled_request(server):
    server.files["a"] = b"1\n"
    lines = hr.io.text_lines(f"{server.url}/a")
    server.always = "stall"

    def once_stalled(action):
        server.has_stalled.clear()
        threading.Thread(target=lambda: server.has_stalled.wait() and action()).start()

    iterator = iter(lines)
    once_stalled(iterator.close)
    assert values(iterator) == []
    iterator.close()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    once_stalled(lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        hr.io.text_lines(f"{server.url}/{{a,b}}")
    assert len(server.requests) <= 4  # None has timed out, and been made again.


def test_a_forked_child_is_refused_and_a_program_ends_with_a_request_stalled(server):
    server.files["a"] = b"1\n"
    server.faults.extend([None, "stall"])
    source = f"""
        import headrace as hr
        lines = hr.io.text_lines("{server.url}/a")
        if os.fork() == 0:
            try:
                list(lines)
            except hr.errors.FailedPreconditionError as error:
                print("spawn" in str(error))
            os._exit(0)
        os.wait()
        threading.Thread(target=list, args=[lines], daemon=True).start()
        time.sleep(0.2)
    """
    assert run_program(source) == "True"


def test_block_shuffle_fetches_the_data_once(server, tmp_path):
    pattern, size = write_shards(tmp_path)
    hr.io.write_index(tmp_path / pattern)
    publish(server, tmp_path)
    records = hr.io.tfrecord(f"{server.url}/{pattern}").block_shuffle(50, 4)
    iterator = iter(records)
    for _ in range(1100):
        next(iterator)
    state, rest = iterator.save(), values(iterator)
    assert size < server.take_bytes_sent() < 1.1 * size and len(server.requests) < 80
    again = hr.io.tfrecord(f"{server.url}/{pattern}").block_shuffle(50, 4)
    assert values(again.iterator(state)) == rest
    assert server.take_bytes_sent() < size / 4


def test_resuming_a_stream_fetches_only_the_rest(server, tmp_path):
    pattern, size = write_shards(tmp_path, 1, 3000, 10_000)
    publish(server, tmp_path)
    iterator = iter(hr.io.tfrecord(tmp_path / pattern))
    for _ in range(2900):
        next(iterator)
    assert len(values(hr.io.tfrecord(f"{server.url}/{pattern}").iterator(iterator.save()))) == 100
    assert server.take_bytes_sent() < size / 5


def test_processes_share_the_cache_folder(server, tmp_path, cache_dir):
    pattern, size = write_shards(tmp_path)
    publish(server, tmp_path)
    source = f"""
        import headrace as hr
        hr.set_cache_dir("{tmp_path}/cache")
        print(len(list(hr.io.tfrecord("{server.url}/{pattern}").shuffle())))
    """
    programs = [start_program(source) for _ in range(2)]
    assert list(map(finish_program, programs)) == ["1200"] * 2
    assert size < server.take_bytes_sent() < 1.01 * size
    cache_dir()
    remote, local = (hr.io.tfrecord(f"{at}/{pattern}").shuffle() for at in (server.url, tmp_path))
    assert values(remote) == values(local) and server.take_bytes_sent() < 10
    server.files["0.tfrecord"] = server.files["1.tfrecord"]
    assert values(hr.io.tfrecord(f"{server.url}/0.tfrecord")) == values(
        hr.io.tfrecord(tmp_path / "1.tfrecord")
    )


def test_with_many_files_a_wrong_index_is_found_on_the_first_read(server, tmp_path):
    pattern, _ = write_shards(tmp_path, 40, 2, 10)
    hr.io.write_index(tmp_path / pattern)
    publish(server, tmp_path)
    server.files["1.tfrecord"] = server.files["2.tfrecord"]
    records = hr.io.tfrecord(f"{server.url}/{pattern}", index=True)
    assert len(server.requests) == 80
    with pytest.raises(hr.errors.DataLossError, match=r"of other contents.*/1\.tfrecord"):
        values(records)


def test_what_a_web_server_cannot_do_is_refused(server):
    with pytest.raises(hr.errors.InvalidArgumentError, match="braces"):
        hr.io.tfrecord(f"{server.url}/*.tfrecord")
    with pytest.raises(hr.errors.InvalidArgumentError, match="only be read"):
        hr.io.TFRecordWriter(f"{server.url}/a")
    with pytest.raises(hr.errors.InvalidArgumentError, match="X-Api-Key"):
        hr.io.tfrecord(f"{server.url}/a", storage_options={"X-Api-Key": "hush"})


def test_other_schemes_go_through_fsspec(tmp_path):
    for at in "memory://bucket", f"file://{tmp_path}":
        with hr.io.TFRecordWriter(f"{at}/new/a") as writer:
            writer.write(b"one")
        assert values(hr.io.tfrecord(f"{at}/**")) == [b"one"]
    with pytest.raises(hr.errors.NotFoundError, match='no file system for "none://"'):
        hr.io.tfrecord("none://bucket/a")
