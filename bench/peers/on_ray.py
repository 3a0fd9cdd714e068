"""Times headrace.ray beside one process and beside Ray Data, in turns. Use an idle machine."""

import functools
import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import headrace as hr
import loaders
import workloads
from measure import rate
from workloads import CORES

BATCH_SIZE = 64
SECONDS = 8


def python_map() -> hr.Dataset:
    return hr.Dataset.range(10**9).map(workloads.pure_python).batch(BATCH_SIZE)


def photos() -> hr.Dataset:
    return loaders.headrace("photos", gpu=False)


def on_actors(dataset: Callable[[], hr.Dataset]) -> hr.Dataset:
    return hr.ray.distribute(dataset(), CORES).prefetch()


def ray_data(actors: bool) -> Iterable[Any]:
    """One fused stage from paths to finished batches, each a block that the loop gets whole."""
    import ray.data

    class Load:
        def __init__(self) -> None:
            import torch

            torch.set_num_threads(1)
            self.load = loaders.torchvision_loader()

        def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
            images = [self.load(str(path)).numpy() for path in batch["item"]]
            return {"image": np.stack(images), "label": np.arange(len(images))}

    hr.ray.distribute(hr.Dataset.range(1), 1)  # The same cluster as Headrace gets.
    ray.data.DataContext.get_current().enable_progress_bars = False
    paths = random.Random(0).choices(workloads.photos(), k=4 * BATCH_SIZE * 100 * CORES)
    rows = ray.data.from_items(paths, override_num_blocks=100 * CORES)
    if actors:
        pool = ray.data.ActorPoolStrategy(size=CORES)
        rows = rows.map_batches(Load, batch_size=BATCH_SIZE, compute=pool)
    else:
        rows = rows.map_batches(lambda batch: Load()(batch), batch_size=BATCH_SIZE)
    return rows.iter_batches(batch_size=BATCH_SIZE, prefetch_batches=2)


CONTENDERS: dict[str, Callable[[], Iterable[Any]]] = {
    "Python map, in one process": python_map,
    "Python map, on actors": functools.partial(on_actors, python_map),
    "photos, in one process": photos,
    "photos, on actors": functools.partial(on_actors, photos),
    "photos, Ray Data's tasks": functools.partial(ray_data, actors=False),
    "photos, Ray Data's actors": functools.partial(ray_data, actors=True),
}


def measure(name: str) -> dict[str, float]:
    batches = iter(CONTENDERS[name]())
    next(batches)
    rate(batches, SECONDS / 2, gpu=False)
    cpu, start = time.process_time(), time.perf_counter()
    speed = rate(batches, SECONDS, gpu=False)
    cores = (time.process_time() - cpu) / (time.perf_counter() - start)
    return {"rate": speed * BATCH_SIZE, "cpu": cores / speed}


def main() -> None:
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in CONTENDERS}
    for _ in range(3):
        for name, results in runs.items():
            process = subprocess.run([sys.executable, __file__, name], capture_output=True)
            if process.returncode != 0:
                sys.exit(f"{name} failed:\n{process.stderr.decode()}")
            lines = process.stdout.splitlines()  # Ray's messages are among them.
            results += [json.loads(line) for line in lines if line.startswith(b'{"rate"')]
    print(f"| On {CORES} cores | Elements per second | The trainer's CPU time for a batch |")
    print("| --- " * 3 + "|")
    for name, results in runs.items():
        speed, cpu = (statistics.median(run[key] for run in results) for key in ("rate", "cpu"))
        print(f"| {name} | {speed:,.0f} | {1000 * cpu:.1f} ms |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(sys.argv[1])))
    else:
        main()
