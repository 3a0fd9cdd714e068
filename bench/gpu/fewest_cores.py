"""Finds the fewest cores on which each loader keeps ResNet-50 at 98% of its synthetic rate.

Both loaders feed the same PyTorch step. Both read, decode, crop and flip on the CPU, and normalise
on the device. A trial confines the whole process to its cores, the training loop included.
"""

import bisect
import contextlib
import functools
import itertools
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import torch
import torchvision.transforms.v2 as transforms
from torchvision.io import decode_image

import headrace as hr
from resnet_step import GOAL_MISSED, TorchStep, step_arguments
from workloads import MEAN, STD

ENOUGH = 0.98
CORES = sorted(os.sched_getaffinity(0))

Batch = tuple[torch.Tensor, torch.Tensor]


def fewest(share_on: Callable[[int], float], most: int) -> int | None:
    """The fewest cores whose share is enough, by bisection, or None if even `most` fall short."""
    counts = range(1, most + 1)
    place = bisect.bisect_left(counts, True, key=lambda count: share_on(count) >= ENOUGH)
    return counts[place] if place < most else None


def confine_to(count: int) -> None:
    """Moves every thread to the first `count` cores. DataLoader's workers inherit that."""
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):  # It has just ended.
            os.sched_setaffinity(int(thread), CORES[:count])


def most_cores_of_a_thread() -> int:
    most = 0
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            most = max(most, len(os.sched_getaffinity(int(thread))))
    return most


class Photos(torch.utils.data.Dataset[tuple[torch.Tensor, int]]):
    """For DataLoader. It goes round the files many times, so that no worker is restarted."""

    def __init__(self, paths: Sequence[str], side: int) -> None:
        self._paths = paths
        self._augment = transforms.Compose(
            [transforms.RandomResizedCrop(side), transforms.RandomHorizontalFlip()]
        )

    def __len__(self) -> int:
        return 100 * len(self._paths)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        photo = decode_image(self._paths[index % len(self._paths)], "RGB")
        return self._augment(photo), index % 1000


class Trials:
    """Each loader's share of the synthetic rate, on a given number of cores."""

    def __init__(self, step: TorchStep, folder: Path, warm_up: int, steps: int) -> None:
        self._step = step
        self._folder = folder
        self._paths = sorted(map(str, folder.rglob("*.jpg")))
        self._batch_size, _, self._side, _ = step.synthetic[0].shape
        self._warm_up = warm_up
        self._epoch_steps = len(self._paths) // self._batch_size
        if self._epoch_steps < warm_up + 2:
            sys.exit(f"{folder} has too few photos for more than the steps that warm up")
        step.synthetic_seconds(warm_up, 1)  # cuDNN times its algorithms in the first step.
        # The engine sizes its pool once, from the cores that the process has then.
        hr.Dataset.range(1).map(hr.ops.one_hot(1)).reduce(0, lambda count, _: count + 1)
        self._synthetic_steps = steps
        self.synthetic_seconds = self._time_synthetic()

    def _time_synthetic(self) -> float:
        """Each trial does this again, since a GPU slows as it warms."""
        batches = itertools.repeat(self._step.synthetic)
        ends = self._step_ends(batches, self._warm_up + self._synthetic_steps, len(CORES))
        return (ends[-1] - ends[self._warm_up - 1]) / self._synthetic_steps

    def headrace(self, cores: int) -> tuple[float, float]:
        """In the first epoch, and in the second. The new pipeline has an empty seek index."""
        self.synthetic_seconds = self._time_synthetic()
        photos = hr.image.folder(self._folder).shuffle().repeat()
        for op in (
            hr.ops.read_file(),
            hr.image.decode(),
            hr.image.random_resized_crop(self._side),
            hr.image.random_flip(),
        ):
            photos = photos.map(op.on("image"))
        staged = (
            photos.batch(self._batch_size)
            .to_device(self._step.device)
            .map(hr.image.normalize(MEAN, STD).on("image"))
            .with_options(hr.Options(threads=cores))
        )
        epoch = self._epoch_steps
        with staged.as_torch().iterator() as batches:
            pairs = ((batch["image"].permute(0, 3, 1, 2), batch["label"]) for batch in batches)
            ends = self._step_ends(pairs, 2 * epoch, cores)
        first, later = self._share(ends[self._warm_up - 1 : epoch]), self._share(ends[epoch - 1 :])
        print(f"Headrace on {cores}: {first:.1%} in the first epoch, then {later:.1%}", flush=True)
        return first, later

    def dataloader(self, cores: int) -> float:
        """Every epoch costs DataLoader the same."""
        self.synthetic_seconds = self._time_synthetic()
        # Its workers deliver together, a batch each, so only whole rounds show the rate.
        warm_up = cores * math.ceil(self._warm_up / cores)
        steps = cores * math.ceil(self._epoch_steps / cores)
        ends = self._step_ends(self._from_dataloader(cores), warm_up + steps, cores)
        share = self._share(ends[warm_up - 1 :])
        print(f"DataLoader on {cores}: {share:.1%}", flush=True)
        return share

    def _from_dataloader(self, workers: int) -> Iterator[Batch]:
        device = self._step.device
        mean, std = (torch.tensor(each, device=device).view(3, 1, 1) for each in (MEAN, STD))
        loader = torch.utils.data.DataLoader(
            Photos(self._paths, self._side),
            self._batch_size,
            shuffle=True,
            num_workers=workers,
            pin_memory=self._step.gpu,
        )
        copying = torch.cuda.Stream() if self._step.gpu else None
        for on_host in loader:
            # The copy overlaps the step before, as Headrace's does.
            with torch.cuda.stream(copying):
                images, labels = (part.to(device, non_blocking=True) for part in on_host)
                images = images.contiguous(memory_format=torch.channels_last)
                images = images.float().sub_(mean).div_(std)
            if copying is not None:
                torch.cuda.current_stream().wait_stream(copying)
                images.record_stream(torch.cuda.current_stream())
                labels.record_stream(torch.cuda.current_stream())
            yield images, labels

    def _step_ends(self, batches: Iterable[Batch], steps: int, cores: int) -> list[float]:
        """When each step ends on the device, in seconds. The loop never waits for a GPU."""
        marks = []
        confine_to(cores)
        for batch in itertools.islice(batches, steps):
            if len(marks) < self._warm_up:
                confine_to(cores)  # A new thread of oneTBB's takes all the cores back.
            self._step(*batch)
            if self._step.gpu:
                marks.append(torch.cuda.Event(enable_timing=True))
                marks[-1].record()
            else:
                marks.append(time.perf_counter())
        if most_cores_of_a_thread() > cores:
            sys.exit(f"a thread has left the {cores} cores of its trial")
        if not self._step.gpu:
            return marks
        torch.cuda.synchronize()
        return [marks[0].elapsed_time(mark) / 1e3 for mark in marks]

    def _share(self, ends: Sequence[float]) -> float:
        return self.synthetic_seconds * (len(ends) - 1) / (ends[-1] - ends[0])


def main() -> int:
    parser = step_arguments(__doc__)
    parser.add_argument("photos", type=Path, help="a folder of class folders of .jpg files")
    args = parser.parse_args()
    if args.gpu:
        torch.set_num_threads(1)  # The loop computes nothing on the CPU, and idle threads spin.
    step = TorchStep(args.gpu, args.batch_size, args.side)
    trials = Trials(step, args.photos, args.warm_up, args.steps)
    print(
        f"result: synthetic {args.batch_size / trials.synthetic_seconds:.0f} images/s", flush=True
    )

    def report(name: str, share_on: Callable[[int], float]) -> bool:
        count = fewest(share_on, len(CORES))
        found = count or f"over {len(CORES)}, which reach {share_on(len(CORES)):.0%}"
        print(f"result: {name} {found}", flush=True)
        return count is not None

    headrace = functools.cache(trials.headrace)
    reached = [
        report("cores for Headrace's first epoch", lambda cores: headrace(cores)[0]),
        report("for its later epochs", lambda cores: headrace(cores)[1]),
    ]
    report("for DataLoader", functools.cache(trials.dataloader))
    return 0 if all(reached) else GOAL_MISSED


if __name__ == "__main__":
    sys.exit(main())
