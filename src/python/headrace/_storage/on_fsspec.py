"""Any scheme that fsspec knows, such as hf://."""

from __future__ import annotations

import posixpath
import uuid
from collections.abc import Iterable
from typing import Any

import fsspec

from ..errors import NotFoundError
from .file_system import Adapted, FileInfo, FileSystem
from .store import Store

# fsspec has no common name for a file's version. The first of these that a file has is taken.
_VERSIONS = "ETag", "etag", "blob_id", "md5Hash", "mtime", "LastModified", "modify", "created"


def _info(entry: dict[str, Any]) -> FileInfo:
    version = next((entry[name] for name in _VERSIONS if entry.get(name)), "")
    name = posixpath.basename(entry["name"].rstrip("/"))
    return FileInfo(name, entry.get("size"), str(version), entry["type"] == "directory")


class _Fsspec(FileSystem):
    def __init__(self, files: Any) -> None:
        self._files = files

    def _path(self, url: str) -> Any:
        return self._files._strip_protocol(url)

    def info(self, url: str) -> FileInfo:
        return _info(self._files.info(self._path(url)))

    def read(self, url: str, offset: int, size: int) -> bytes:
        data: bytes = self._files.cat_file(self._path(url), start=offset, end=offset + size)
        return data

    def list(self, url: str) -> Iterable[FileInfo]:
        folder = self._path(url)
        entries = self._files.ls(folder, detail=True)
        inner = [_info(each) for each in entries if each["name"].strip("/") != folder.strip("/")]
        # Some file systems give a version in one form here, and in another from info().
        return [FileInfo(each.name, is_folder=each.is_folder) for each in inner]

    def upload(self, url: str, local_path: str) -> None:
        folder, name = posixpath.split(path := self._path(url))
        partial = posixpath.join(folder, f".{name}.{uuid.uuid4().hex}")  # No wildcard matches it.
        self._files.makedirs(folder, exist_ok=True)
        self._files.put_file(local_path, partial)
        self._files.mv(partial, path)


def store_for(url: str, options: dict[str, Any]) -> Store:
    scheme = url.partition("://")[0]
    if scheme not in fsspec.available_protocols() and scheme not in fsspec.registry:
        raise NotFoundError(
            f'there is no file system for "{scheme}://"; install its package for fsspec, or call '
            "hr.register_file_system"
        )
    return Adapted(_Fsspec(fsspec.core.url_to_fs(url, **options)[0]))  # fsspec keeps them.
