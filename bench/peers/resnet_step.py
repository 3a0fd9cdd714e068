"""Times a training step of ResNet-50 in the trainer and in PyTorch, in turns. Use an idle machine.

On the CPU both are in float32, and on a GPU in float16. Both are in NHWC, on synthetic data.
"""

import argparse
import statistics
import subprocess
import sys
import time

import torch
import torchvision

GOAL = 1.15  # The most that the trainer's step may take on a GPU, as a multiple of PyTorch's.
GOAL_MISSED = 3  # An exit status.


class TorchStep:
    """A step with momentum, as PyTorch's guide to speed advises. It does not synchronise."""

    def __init__(self, gpu: bool, batch_size: int, side: int = 224) -> None:
        if gpu and not torch.cuda.is_available():
            sys.exit("there is no GPU")
        torch.backends.cudnn.benchmark = True
        self.gpu = gpu
        self.device = torch.device("cuda" if gpu else "cpu")
        self._model = torchvision.models.resnet50().to(
            self.device, memory_format=torch.channels_last
        )
        self._optimizer = torch.optim.SGD(self._model.parameters(), 0.001, momentum=0.9, fused=True)
        # A fused step that the scaler skips would leave these uninitialised.
        for weights in self._model.parameters():
            self._optimizer.state[weights]["momentum_buffer"] = torch.zeros_like(weights)
        self._scaler = torch.amp.GradScaler(self.device.type, init_scale=4096, enabled=gpu)
        images = torch.randn(batch_size, side, side, 3, device=self.device).permute(0, 3, 1, 2)
        self.synthetic = images, torch.randint(1000, (batch_size,), device=self.device)

    def __call__(self, images: torch.Tensor, labels: torch.Tensor) -> None:
        self._optimizer.zero_grad()
        with torch.autocast(self.device.type, torch.float16, enabled=self.gpu):
            loss = torch.nn.functional.cross_entropy(self._model(images), labels)
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()

    def synthetic_seconds(self, warm_up: int, steps: int) -> float:
        """The time of one step on a batch that stays on the device."""
        self._repeat(warm_up)
        start = time.perf_counter()
        self._repeat(steps)
        seconds = (time.perf_counter() - start) / steps
        if not all(weights.isfinite().all() for weights in self._model.parameters()):
            sys.exit("PyTorch's weights are not finite, so its steps are not real ones")
        return seconds

    def _repeat(self, steps: int) -> None:
        for _ in range(steps):
            self(*self.synthetic)
        if self.gpu:
            torch.cuda.synchronize()


def trainer_seconds(args: argparse.Namespace, *more_flags: str) -> float:
    """The time of one step of `headrace train`."""
    flags = [
        "--model=resnet50",
        *(("--device=cuda", "--use_fp16=True", "--xla=True") if args.gpu else ("--device=cpu",)),
        f"--batch_size={args.batch_size}",
        f"--image_size={args.side}",
        f"--num_warmup_batches={args.warm_up}",
        f"--num_batches={args.steps}",
    ]
    run = subprocess.run([*args.program, "train", *flags, *more_flags], stdout=subprocess.PIPE)
    if run.returncode != 0:
        sys.exit("headrace train failed")
    return args.batch_size / float(run.stdout.split()[-1])


def step_arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--side", type=int, default=224, help="of the images")
    parser.add_argument("--warm-up", type=int, default=2, help="steps that are not timed")
    parser.add_argument("--steps", type=int, default=5, help="steps that are timed")
    return parser


def main() -> int:
    parser = step_arguments(__doc__)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("program", nargs="+", help="the command that starts the headrace program")
    args = parser.parse_args()
    step = TorchStep(args.gpu, args.batch_size, args.side)
    turns = [
        (trainer_seconds(args), step.synthetic_seconds(args.warm_up, args.steps))
        for _ in range(args.turns)
    ]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    print(
        f"result: Headrace {1e3 * ours:.1f} ms, PyTorch {1e3 * theirs:.1f} ms: "
        f"{ours / theirs:.2f}x the time" + (f", with a goal of {GOAL}x" if args.gpu else "")
    )
    return GOAL_MISSED if args.gpu and ours > GOAL * theirs else 0


if __name__ == "__main__":
    sys.exit(main())
