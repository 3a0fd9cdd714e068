"""hr.FileSystem, and stored indexes."""

import sys
from pathlib import Path

import pytest

import headrace as hr
from stored import STORED
from support import D, values


class InMemory(hr.FileSystem):
    def __init__(self):
        self.files, self.failures = {}, []

    def info(self, url):
        if url in self.files:
            return hr.FileInfo(url.rpartition("/")[2], len(self.files[url]), hash(self.files[url]))
        raise FileNotFoundError(url)

    def read(self, url, offset, size):
        if self.failures:
            raise self.failures.pop()
        return self.files[url][offset : offset + size]

    def list(self, url):
        return [self.info(name) for name in self.files if name.startswith(url)]

    def upload(self, url, local_path):
        self.files[url] = Path(local_path).read_bytes()


@pytest.fixture
def store():
    hr.register_file_system("own", store := InMemory())
    yield store
    hr.register_file_system("own", None)


def test_it_is_written_listed_and_read(store):
    for name in "ab":
        with hr.io.TFRecordWriter(f"own://bucket/{name}") as writer:
            writer.write(name)
    hr.io.write_index("own://bucket/*")
    assert "own://bucket/a.hridx" in store.files
    assert values(hr.io.tfrecord("own://bucket/*", index=True)) == [b"a", b"b"]


def test_its_exceptions_are_retried_or_reported(store):
    store.files["own://bucket/a"] = b"text"
    contents = D.from_tensors("own://bucket/a").map(hr.ops.read_file())
    store.failures = [TimeoutError(), ConnectionResetError()]
    assert values(contents) == [b"text"]
    store.failures = [PermissionError("keep out")]
    with pytest.raises(hr.errors.PermissionDeniedError, match=r"keep out.*own://bucket/a"):
        values(contents)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore", None)
    monkeypatch.delitem(sys.modules, "headrace._storage.on_obstore", raising=False)
    with pytest.raises(hr.Error, match=r"headrace\[remote\].*http://127.0.0.1:1/a"):
        hr.io.tfrecord("http://127.0.0.1:1/a")


def test_an_index_of_format_1_is_used(store):
    for path in (STORED / "index_format1").iterdir():
        store.files[f"own://bucket/{path.name}"] = path.read_bytes()
    sizes = []
    store.read = lambda url, offset, size: (
        sizes.append(size) or InMemory.read(store, url, offset, size)
    )
    lines = hr.io.text_lines("own://bucket/*", index=True)
    assert len(lines) == 100 and len(store.files["own://bucket/lines.txt"]) not in sizes
    assert values(lines) == values(hr.io.text_lines(STORED / "index_format1/lines.txt"))
