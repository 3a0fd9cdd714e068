"""The steps of the bundle's check, in the order that they run. Paths are within the bundle."""

import os
from dataclasses import dataclass
from pathlib import Path

from host import Host

_PASSED = r"\d+ tests?(?=\.$)|ERROR SUMMARY.*"
_PYTEST = r"\d+ (?:passed|skipped)|ERROR SUMMARY.*"
_RESULT = r"(?<=^result: ).*"
_COUNTERS = r"[a-z_]+(?:/s)?=[0-9.]+[kMG]?"

DEFAULT = "default"
SANITIZED = "sanitized"
BENCHMARKS = "benchmarks"


@dataclass(frozen=True)
class Step:
    name: str
    purpose: str
    groups: set[str]
    seconds: int  # After which it counts as hung.
    summary: str  # A pattern for the parts of its output that the table shows.
    command: list[str]
    needs: str | None = None  # A step that must come first.


def all_steps(host: Host, scratch: Path, logs: Path, batch_size: int) -> list[Step]:
    """A step may leave files in `scratch` for later ones, and in `logs` for the archive."""
    headrace = [*host.native, "bin/headrace"]
    train_test = [*host.native, "bin/train_test"]
    # The host's own plugins and settings have no say.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    pytest = [*host.python, "-m", "pytest", "-q", "-rs"]
    pytest += ["-c", "/dev/null", "--rootdir=python", "-p", "no:cacheprovider"]
    bench = [*host.native, "bin/headrace_bench"]
    photos = str(scratch / "photos")
    resnet = ["--gpu", f"--batch-size={batch_size}"]
    tests = {DEFAULT, SANITIZED}

    def script(name: str, *arguments: str) -> list[str]:
        return [*host.python, f"python/{name}.py", *arguments]

    return [
        Step(
            "doctor",
            "The driver, the libraries and the GPU",
            {DEFAULT},
            20,
            r"cuda:\d.*|^- .*",
            [*headrace, "doctor"],
        ),
        Step(
            "staging",
            "Every value reaches a stream that lags, also beside a graph capture",
            tests,
            40,
            _PASSED,
            [*host.native, "bin/gpu_test"],
        ),
        Step(
            "own-stream",
            "The example with a stream of its own",
            tests,
            20,
            r"the sum.*|ERROR SUMMARY.*",
            [*host.native, "bin/example_own_stream"],
        ),
        Step(
            "step-kernel",
            "The kernel of `headrace starve`",
            tests,
            20,
            r"a kernel on.*\)|ERROR SUMMARY.*",
            [
                *headrace,
                "starve",
                "--device=cuda",
                "--cases=bursts",
                "--seconds=0.1",
                "--warmup_seconds=0",
            ],
        ),
        Step(
            "kernels",
            "The trainer's kernels and cuDNN's layers agree with the CPU",
            tests,
            60,
            _PASSED,
            [*train_test, "--gtest_filter=GpuJobs.*:*GpuLayer*:Embedding.*"],
        ),
        Step(
            "torch-loop",
            "A checksum of each batch, in PyTorch loops that never synchronise",
            tests,
            60,
            _PYTEST,
            [*pytest, "python/test_gpu.py", "python/test_gpu_loader.py", "-k", "not jax"],
        ),
        Step(
            "jax-loop",
            "The same in JAX",
            {DEFAULT},
            60,
            _PYTEST,
            [*pytest, "python/test_gpu.py", "-k", "jax"],
        ),
        Step(
            "same-steps",
            "Four steps of each small model move the weights as on the CPU",
            tests,
            60,
            _PASSED,
            [*train_test, "--gtest_filter=GpuTrainer.*"],
        ),
        Step(
            "fashion-mnist",
            "The demo, on Fashion-MNIST's test split",
            {DEFAULT},
            40,
            r"(?:test accuracy|input wait|total images/sec): .*",
            [*headrace, "train", "--device=cuda", "--data_dir=data/fashion-mnist"],
        ),
        Step(
            "step-time",
            "ResNet-50's step in float16, beside PyTorch's",
            {DEFAULT},
            120,
            _RESULT,
            script(
                "resnet_step", *resnet, "--warm-up=5", "--steps=30", "--turns=2", "--", *headrace
            ),
        ),
        Step(
            "photos",
            "Makes distinct photos like ImageNet's",
            {DEFAULT},
            120,
            _RESULT,
            script("make_photos", photos),
        ),
        Step(
            "trainer-share",
            "The trainer reaches 98% of its synthetic rate on them",
            {DEFAULT},
            90,
            _RESULT,
            script("trainer_share", *resnet, "--warm-up=5", "--steps=80", photos, "--", *headrace),
            needs="photos",
        ),
        Step(
            "fewest-cores",
            "The fewest cores that reach 98%, beside DataLoader's",
            {DEFAULT},
            240,
            _RESULT,
            script("fewest_cores", *resnet, "--warm-up=4", "--steps=30", photos),
            needs="photos",
        ),
        Step(
            "learning",
            "Every model learns",
            {DEFAULT},
            150,
            _PASSED,
            [*train_test, "--gtest_filter=Trainer*"],
        ),
        Step(
            "bandwidth",
            "Staging, beside bare copies",
            {BENCHMARKS},
            40,
            _COUNTERS,
            [*bench, "--benchmark_filter=staging"],
        ),
        Step(
            "overlap",
            "Copies, hidden behind a step",
            {BENCHMARKS},
            30,
            _COUNTERS,
            [*bench, "--benchmark_filter=overlap"],
        ),
        Step(
            "starvation",
            "The idle share of a step, for each feeder",
            {BENCHMARKS},
            70,
            r"^(?:classic|large):|^[a-z0-9-]+ +[0-9.]+ +[0-9.]+",
            [
                *headrace,
                "starve",
                "--device=cuda",
                "--cases=classic,large",
                "--seconds=1.5",
                f"--report={logs / 'starvation.html'}",
            ],
        ),
        Step(
            "decoding",
            "The photo pipeline, beside a bare loop",
            {BENCHMARKS},
            120,
            _COUNTERS,
            ["env", f"HEADRACE_PHOTOS={photos}", *bench, "--benchmark_filter=^photos/"],
            needs="photos",
        ),
        Step(
            "loaders",
            "Batches onto the GPU, beside DataLoader, with no step",
            {BENCHMARKS},
            150,
            r"^\| [a-z].*",
            [
                "env",
                f"HEADRACE_PHOTOS={photos}",
                "HEADRACE_FASHION_MNIST=data/fashion-mnist",
                *script(
                    "compare",
                    "--gpu",
                    "--turns=1",
                    "--seconds=2",
                    "--workloads",
                    "slices",
                    "map",
                    "photos",
                ),
            ],
            needs="photos",
        ),
    ]
