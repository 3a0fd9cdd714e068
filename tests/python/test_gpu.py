"""Device batches in PyTorch and JAX. These need a GPU."""

import numpy as np
import pytest

import headrace as hr
from support import D, first

pytestmark = pytest.mark.skipif(hr.Device.best() == hr.Device.cpu(), reason="there is no GPU")

ROWS = 1 << 16


def numbered_batches(count):
    return D.range(count * ROWS).batch(ROWS).to_device("cuda")


def expected_sums(count):
    return np.arange(count * ROWS).reshape(count, -1).sum(1).tolist()


def test_a_device_tensor_describes_itself():
    tensor, text = first(D.from_tensors((np.zeros((2, 3), "int16"), "a")).to_device("cuda:0"))
    assert (tensor.shape, tensor.dtype, str(tensor.device)) == ((2, 3), "int16", "cuda:0")
    assert tensor.__dlpack_device__() == (2, 0)
    assert text == b"a"


@pytest.mark.parametrize("own_stream", [False, True])
def test_torch_reads_each_batch_though_its_stream_lags(own_stream):
    torch = pytest.importorskip("torch")
    stream = torch.cuda.Stream() if own_stream else torch.cuda.default_stream()
    sums = []
    with torch.cuda.stream(stream):
        for batch in numbered_batches(100).as_torch():
            assert batch.is_cuda
            torch.cuda._sleep(2_000_000)
            sums.append(batch.sum())
    torch.cuda.synchronize()
    assert [int(total) for total in sums] == expected_sums(100)


def test_torch_reads_on_a_second_stream_after_use_on():
    torch = pytest.importorskip("torch")
    side = torch.cuda.Stream()
    sums = []
    for batch in numbered_batches(50):
        tensor = torch.from_dlpack(batch)
        batch.use_on(side)
        with torch.cuda.stream(side):
            torch.cuda._sleep(2_000_000)
            sums.append(tensor.sum())
    torch.cuda.synchronize()
    assert [int(total) for total in sums] == expected_sums(50)


def test_jax_reads_each_batch():
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    dataset = D.range(50 * ROWS, output_type="int32").batch(ROWS).to_device("cuda")
    lasts = [int(jax.dlpack.from_dlpack(batch).max()) for batch in dataset]
    assert lasts == [ROWS * (i + 1) - 1 for i in range(50)]
