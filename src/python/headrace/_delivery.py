"""The stages of Dataset that keep elements, or change where and when they arrive."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from . import _core, _lineage
from ._arguments import Path, integer, optional_flag, optional_integer, seed_bits
from ._grouping import Grouping
from ._names import nameable
from ._options import AUTOTUNE, Options
from ._recipes import made_by, recorded
from ._storage import StorageOptions, located
from ._values import stream_address
from .errors import InvalidArgumentError

if TYPE_CHECKING:
    from typing_extensions import Self


class Delivery(Grouping):
    @nameable
    @recorded
    def cache(
        self,
        filename: Path = "",
        *,
        version: str | int | None = None,
        storage_options: StorageOptions = None,
    ) -> Self:
        """Keeps the first whole pass, in memory or in a file, and then gives that.

        A stale file is refused, and left as it is. The stages, their data and files, and the code
        and captured values of functions are compared. A few elements are also made again, unless
        `version` is given as your word for all the rest.
        """
        (path,) = place = located(os.fsencode(filename), storage_options)
        digests = _lineage.function_digests(self, path, with_files=version is None) if path else []
        options = _core.CacheOptions(version=None if version is None else str(version))
        return self._copy(self._native.cache(path, options, digests), place)

    @nameable
    @recorded
    def snapshot(
        self,
        path: Path,
        compression: str | None = "AUTO",
        *,
        version: str | int | None = None,
        storage_options: StorageOptions = None,
    ) -> Self:
        """A `cache` in the folder `path`, with a file for each pipeline that has used the folder.

        `compression` is tf.data's, and has no effect.
        """
        (folder,) = place = located(os.fsencode(path), storage_options)
        digests = _lineage.function_digests(self, folder, with_files=version is None)
        options = _core.CacheOptions(version=None if version is None else str(version))
        return self._copy(self._native.snapshot(folder, options, digests), place)

    def save(
        self, path: Path, compression: str | None = None, *, storage_options: StorageOptions = None
    ) -> None:
        """Stores epoch 0 in the folder `path`, for `load`, in place of what was saved there.

        If an element fails, nothing changes. `compression` is tf.data's, and has no effect.
        """
        if self._is_json:
            raise InvalidArgumentError("save: JSON objects would load as text; map them to fields")
        place = located(os.fsencode(path), storage_options)
        teams = self._prepare_pass()
        self._native.save(place[0])
        del teams

    @nameable
    @recorded
    def prefetch(self, buffer_size: int | None = AUTOTUNE) -> Self:
        """Reads up to `buffer_size` elements ahead on another thread, within the memory budget."""
        size = AUTOTUNE if buffer_size is None else integer("buffer_size", buffer_size)
        return self._relay(self._native.prefetch(size))

    @nameable
    def to_device(
        self,
        device: Any,
        *,
        stream: Any = None,
        buffer_size: int = AUTOTUNE,
        memory_limit: int | None = None,
    ) -> Self:
        """Copies elements ahead to "cuda", "cuda:1", a `Device` or a `torch.device`.

        Tensors of numbers then come out as `DeviceTensor`. For "cpu" this is a prefetch.
        `memory_limit` caps the GPU memory held, in bytes. `stream` is made to wait for each
        element; a framework that takes one through DLPack names its own, and needs none here.
        """
        place = _core.Device(str(device))
        options = _core.ToDeviceOptions(
            stream=stream_address(stream),
            buffer_size=integer("buffer_size", buffer_size),
            memory_limit=optional_integer("memory_limit", memory_limit, 0),
        )
        staged = self._then(self._native.to_device(place, options))
        # This also keeps the stream alive.
        return made_by(
            staged,
            Delivery.to_device,
            self,
            place,
            stream=stream,
            buffer_size=buffer_size,
            memory_limit=memory_limit,
        )

    @nameable
    @recorded
    def with_options(self, options: Options) -> Self:
        """Sets options for the whole pipeline."""
        if not isinstance(options, Options):
            raise TypeError(f"with_options takes hr.Options, but got {type(options)}")
        settings = _core.Options(
            seed=None if options.seed is None else seed_bits(options.seed),
            threads=optional_integer("threads", options.threads, 1, 1024),
            memory_budget=optional_integer("memory_budget", options.memory_budget, 0),
            deterministic=optional_flag("deterministic", options.deterministic),
            optimize=optional_flag("optimize", options.optimize),
            trace=None if options.trace is None else os.fspath(options.trace),
        )
        return self._relay(self._native.with_options(settings))
