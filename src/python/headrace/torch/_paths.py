"""Chooses how the batches of a map-style dataset are made. Timing never decides it."""

from __future__ import annotations

from . import _folders
from ._fetching import Fetcher
from ._folders import Recognised
from ._makers import Crew, InProcess, InWorkers, Maker
from ._native_maker import NativeMaker, Pipelines
from ._placing import Placer
from ._style import Settings

_FIRST_WORKERS = 2  # On AUTOTUNE.


class Paths:
    """Keeps what the next pass can use again: persistent workers, and idle native pipelines."""

    def __init__(self) -> None:
        self._recognised: Recognised | None = None
        self._crew: Crew | None = None
        self._crew_settings: tuple[object, ...] = ()
        self._idle: list[Pipelines] = []

    def maker(self, settings: Settings, placer: Placer, seed: int) -> Maker:
        found = _folders.recognise(settings.dataset, self._recognised)
        if found is not self._recognised:  # A transform has been replaced.
            self._recognised, self._crew_settings, self._idle = found, (), []
        obstacle = found.obstacle
        if not settings.is_batched:
            obstacle = "batch_size is None"
        if not settings.native:
            obstacle = "native=False"

        maker: Maker
        if obstacle is None and found.is_complete():
            maker = NativeMaker(settings, found, placer, self._idle)
        else:
            threads = 1 if settings.workers else None
            prefix = found if obstacle is None else None
            fetcher = Fetcher(
                settings.dataset, settings.collate, settings.is_batched, prefix, threads
            )
            maker = self._python_maker(settings, fetcher, placer, seed)
        maker.notes = found.describe() if obstacle is None else [f"Not native: {obstacle}."]
        return maker

    def _python_maker(
        self, settings: Settings, fetcher: Fetcher, placer: Placer, seed: int
    ) -> Maker:
        if settings.workers == 0:
            return InProcess(fetcher, placer)
        crew, wanted = self._crew, (settings.workers, settings.native)
        if not (settings.persistent and crew and crew.is_sound() and self._crew_settings == wanted):
            crew = Crew(settings, fetcher, seed, len(crew) if crew else _FIRST_WORKERS)
        assert crew is not None
        self._crew, self._crew_settings = crew, wanted
        return InWorkers(settings, crew, placer)
