"""Device batches in PyTorch and JAX, on a GPU or on the stand-in for one that tests/cuda has.

No loop here waits for the GPU, and each step is held up, so that the pipeline runs as far ahead as
it may. A batch whose memory is reused too early then gives another batch's checksum, or a mixture.
"""

import pickle

import numpy as np
import pytest

import headrace as hr
from support import D, first

pytestmark = pytest.mark.skipif(hr.Device.best() == hr.Device.cpu(), reason="there is no GPU")

COUNT = 200
ROWS = 1 << 16
LAG_CYCLES = 2_000_000  # About a millisecond.


def numbered_batches(**options):
    """Each batch is full of its own number, which is small enough for a sum in int32."""
    numbers = np.arange(COUNT, dtype="int32").repeat(ROWS)
    return D.from_tensor_slices(numbers).batch(ROWS).to_device("cuda", **options)


def checksums():
    return [ROWS * number for number in range(COUNT)]


def late_sum(torch, batch):
    torch.cuda._sleep(LAG_CYCLES)
    return batch.sum()


def once_done(torch, sums):
    torch.cuda.synchronize()
    return [int(total) for total in sums]


def side_stream_checksums(torch, batches):
    side = torch.cuda.Stream()
    sums = []
    for batch in batches:
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            sums.append(late_sum(torch, batch))
        batch.record_stream(side)
    return once_done(torch, sums)


def jax_checksums(jax, batches, step=lambda batch: batch.sum()):
    sums = [step(jax.dlpack.from_dlpack(batch)) for batch in batches]
    return [int(total) for total in sums]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_a_device_tensor_describes_itself():
    tensor, text = first(D.from_tensors((np.zeros((2, 3), "int16"), "a")).to_device("cuda:0"))
    assert (tensor.shape, tensor.dtype, str(tensor.device)) == ((2, 3), "int16", "cuda:0")
    assert tensor.__dlpack_device__() == (2, 0)
    assert text == "a"


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("own_stream", [False, True])
def test_torch_reads_each_batch_though_its_stream_lags(torch, own_stream, copy):
    with torch.cuda.stream(torch.cuda.Stream() if own_stream else torch.cuda.default_stream()):
        sums = [late_sum(torch, batch) for batch in numbered_batches().as_torch(copy=copy)]
    assert once_done(torch, sums) == checksums()


def test_torch_reads_on_a_side_stream_after_record_stream(torch):
    assert side_stream_checksums(torch, numbered_batches().as_torch()) == checksums()


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("given", [False, True])
def test_torch_reads_on_the_stream_of_to_device_what_it_fetched_on_another(torch, given, copy):
    fetching = torch.cuda.Stream()
    reading = torch.cuda.Stream() if given else torch.cuda.default_stream()
    batches = iter(numbered_batches(stream=reading if given else None).as_torch(copy=copy))
    sums = []
    for _ in range(COUNT):
        with torch.cuda.stream(fetching):
            torch.cuda._sleep(LAG_CYCLES)
            batch = next(batches)
        with torch.cuda.stream(reading):
            sums.append(batch.sum())
    reading.synchronize()
    assert once_done(torch, sums) == checksums()


def test_torch_reads_on_a_second_stream_after_use_on(torch):
    side = torch.cuda.Stream()
    sums = []
    for batch in numbered_batches():
        tensor = torch.from_dlpack(batch)
        batch.use_on(side)
        with torch.cuda.stream(side):
            sums.append(late_sum(torch, tensor))
    assert once_done(torch, sums) == checksums()


def test_torch_holds_none_of_the_pipelines_memory_unless_it_is_told_not_to_copy(torch):
    batches = D.range(8 * ROWS).batch(ROWS).to_device("cuda", memory_limit=2 * 8 * ROWS)
    assert len(list(batches.as_torch())) == 8
    with pytest.raises(hr.errors.ResourceExhaustedError):
        list(pickle.loads(pickle.dumps(batches.as_torch(copy=False))))


def test_jax_reads_each_batch_though_its_computations_lag():
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")

    def late_step(batch):
        # The sum depends on the long product, so the compiler cannot read the batch any sooner.
        product = jax.numpy.ones((2048, 2048)) * (batch[0] >= 0)
        for _ in range(16):
            product = jax.numpy.tanh(product @ product)
        return jax.numpy.where(product[0, 0] > 0, batch, 0).sum()

    assert jax_checksums(jax, numbered_batches(), jax.jit(late_step)) == checksums()
