"""headrace.torch.DataLoader on a real GPU, in loops that lag and never synchronise."""

import pytest
import torch

import headrace as hr
from headrace.torch import DataLoader

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

COUNT = 100
SIZE = 1 << 14
LAG_CYCLES = 2_000_000  # About a millisecond.


def numbered_samples():
    """Each batch of four is full of its own number."""
    return torch.arange(COUNT, dtype=torch.int32).repeat_interleave(4 * SIZE).view(-1, SIZE)


def assert_checksums(batches):
    sums = []
    for batch in batches:
        torch.cuda._sleep(LAG_CYCLES)
        sums.append(batch.to("cuda", non_blocking=True).sum())
    assert torch.stack(sums).tolist() == [4 * SIZE * number for number in range(COUNT)]


@pytest.mark.parametrize("workers", [0, 2])
def test_device(workers):
    loader = DataLoader(numbered_samples(), 4, num_workers=workers, device="cuda")
    assert next(iter(loader)).is_cuda
    assert_checksums(loader)


@pytest.mark.parametrize("workers", [0, 2])
def test_pin_memory(workers):
    loader = DataLoader(numbered_samples(), 4, num_workers=workers, pin_memory=True)
    assert next(iter(loader)).is_pinned()
    assert_checksums(loader)


def test_device_after_a_pipeline():
    batches = hr.Dataset.from_tensor_slices(numbered_samples()).batch(4)
    loader = DataLoader(batches, device="cuda")
    assert next(iter(loader)).is_cuda
    assert_checksums(loader)
