"""A loader over an IterableDataset. Each worker reads a copy of it, and they take turns."""

from __future__ import annotations

from .. import _randomness
from .._options import AUTOTUNE
from .._workers.process import Group
from ._draws import StandIns
from ._in_worker import Identity
from ._iterable_pass import InProcess, InWorkers, IterablePass
from ._placing import Placer
from ._streams import Start, Stream, StreamJob
from ._style import Pass, Plain, Saved, Settings, Style, cannot_resume


class IterableStyle(Style):
    name = "an iterable-style dataset"

    def __init__(self) -> None:
        self._group: Group | None = None  # Of persistent workers.
        self._seed = 0
        self._latest: Pass | None = None
        self._stand_ins = StandIns()

    def carried(self, settings: Settings) -> Plain:
        """Only a copy of the dataset that lasts from pass to pass has anything to carry."""
        lasts = settings.persistent or settings.workers == 0
        ended = self._latest if lasts and self._latest and self._latest.is_over else None
        return {
            "seed": self._seed,
            "globals": self._stand_ins.everything(),
            "generator": settings.generator and _randomness.torch_state(settings.generator),
            "places": ended.position()["places"] if ended else None,
        }

    def start(self, settings: Settings, placer: Placer, epoch: int, saved: Saved | None) -> Pass:
        # The number of workers changes what is read, so AUTOTUNE keeps to one.
        count = 1 if settings.workers == AUTOTUNE else settings.workers
        position = saved.position if saved else None
        is_own = saved is None or saved.rank == settings.rank
        if saved is not None:
            _check(settings, saved, count)
            self._seed, self._group = saved.carried["seed"], None
            if settings.generator is not None and saved.carried["generator"] and is_own:
                _randomness.set_torch_state(settings.generator, saved.carried["generator"])
            self._stand_ins.take_up(saved.carried["globals"], settings.ranks)
        self._stand_ins.drop_if_seeded_anew()
        keeps_seed = settings.persistent and (self._group or saved)
        if position is None and not keeps_seed:
            with self._stand_ins:
                self._seed = settings.draw_seed()

        places = position["places"] if position else saved and saved.carried["places"]
        if not places or not is_own or len(places) != max(count, 1):
            places = [None] * max(count, 1)
        starts = [Start(place, position is None, settings.dataset_epoch) for place in places]
        batches: IterablePass
        if count == 0:
            batches = InProcess(settings, _stream_of(settings), starts[0], placer, self._stand_ins)
        else:
            batches = InWorkers(settings, self._workers(settings, count), starts, placer)
        if position is not None:
            batches.go_on_from(position, is_own)
        self._latest = batches
        return batches

    def _workers(self, settings: Settings, count: int) -> Group:
        group = self._group
        if group and not group.is_inherited and sum(w.is_alive for w in group.workers) == count:
            return group
        group, stream = Group(settings.context), _stream_of(settings)
        identities = (Identity(n, count, self._seed, settings.worker_init) for n in range(count))
        group.start([StreamJob(stream, identity) for identity in identities])
        self._group = group if settings.persistent else None
        return group


def _stream_of(settings: Settings) -> Stream:
    return Stream(settings.dataset, settings.batch_size, settings.drop_last, settings.collate)


def _check(settings: Settings, saved: Saved, workers: int) -> None:
    if saved.position is None:
        return
    for what, then, now in (
        ("num_workers", saved.position["workers"], workers),
        ("the number of ranks", saved.ranks, settings.ranks),
        ("batch_size", saved.position["batch_size"], settings.batch_size),
    ):
        if then != now:
            raise cannot_resume(f"{what} was {then} when the state was saved, and is {now} now")
