import subprocess
import sys

import jax
import jaxlib
import numpy as np
import pytest
import tensorflow as tf
import torch
from PIL import Image

import headrace as hr
from headrace._consumers import check_gpu_consumer
from manual import ROOT
from support import D, first, plain, run_program, values


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.splitlines()


def test_the_torch_example_learns():
    lines = output_of(sys.executable, ROOT / "examples/python/torch_loop.py")
    assert lines[2].startswith("epoch 2: 56 steps")
    assert float(lines[-1].split()[-1]) > 0.9


@pytest.mark.timeout(1200)
def test_the_libtorch_example_learns():
    build = ROOT / "build/libtorch"
    output_of(
        *("cmake", "-S", ROOT / "examples/libtorch", "-B", build, "-G", "Ninja"),
        "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
        "-DHEADRACE_UNITY_FILES=96",  # Unoptimised, the build's time goes mostly on headers.
        # A conda environment has libtorch's dependencies, and its newer C++ runtime.
        f"-DCMAKE_PREFIX_PATH={torch.utils.cmake_prefix_path};{sys.prefix}",
        f"-DCMAKE_EXE_LINKER_FLAGS=-L{sys.prefix}/lib -Wl,-rpath,{sys.prefix}/lib",
    )
    output_of("cmake", "--build", build)
    assert output_of(build / "train") == ["slope 3.00, intercept -2.00"]


@pytest.mark.parametrize("place", range(4))
def test_imports_before_between_and_after_the_frameworks(place):
    order = ["torch", "tensorflow", "jax"]
    order.insert(place, "headrace")
    report = run_program(f"""
        import {", ".join(order)}
        batches = headrace.Dataset.range(4).map(headrace.ops.cast("float32")).batch(4).prefetch()
        x = next(iter(batches))
        print(torch.as_tensor(x).sum().item(), float(tensorflow.reduce_sum(x)), jax.numpy.sum(x))
    """)
    assert report == "6.0 6.0 6.0"


def test_as_torch_keeps_structure_length_and_checkpoints():
    dataset = D.from_tensor_slices({"x": np.arange(6.0), "s": list("abcdef")}).shuffle()
    view = dataset.batch(2).as_torch()
    assert len(view) == 3
    iterator = view.iterator(epoch=4)
    batch = next(iterator)
    assert (batch["x"].dtype, batch["s"].dtype) == (torch.float64, object)
    assert values(view.iterator(iterator.save())) == values(iterator)
    assert next(iter(dataset.as_torch()))["x"].shape == ()


def test_as_torch_copies_nothing():
    made = []
    dataset = D.range(1).map(lambda _: made.append((a := np.ones(4096)).ctypes.data) or a)
    assert first(dataset.as_torch()).data_ptr() == made[0]


def test_bfloat16_goes_in_and_out():
    floats = torch.tensor([1.0, 1.00390625, 1.01171875, float("inf"), -3e38])
    rounded = floats.bfloat16()
    spec = hr.TensorSpec([5], torch.bfloat16)
    for dataset in (
        D.from_tensors(rounded),
        D.from_tensors(floats).map(hr.ops.cast(hr.bfloat16)),
        D.from_generator(lambda: [floats], output_signature=spec).map(lambda x: x),
    ):
        assert torch.equal(first(dataset.as_torch()), rounded)
        assert first(dataset).astype("float32").tolist() == rounded.tolist()


def test_a_device_tensor_serves_both_kinds_of_consumer():
    # A host bfloat16 tensor takes the same path as one on a GPU.
    dataset = D.range(6).map(hr.ops.cast(hr.bfloat16)).batch(6)
    tensor = next(dataset._open(None, None, lambda value: value))
    assert (type(tensor), tensor.shape, tensor.__dlpack_device__()) == (
        hr.DeviceTensor,
        (6,),
        (1, 0),
    )
    assert '"dltensor"' in repr(tensor.__dlpack__())
    assert '"dltensor_versioned"' in repr(tensor.__dlpack__(max_version=(1, 0)))
    assert torch.from_dlpack(tensor).tolist() == list(range(6))
    assert jax.dlpack.from_dlpack(tensor).tolist() == list(range(6))
    with pytest.raises(BufferError):
        tensor.__dlpack__(copy=True)


def test_the_check_for_an_old_jax_knows_a_call_from_jax(monkeypatch):
    class Checked:
        """Asks for the check that a tensor on a GPU gets."""

        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self, **options):
            check_gpu_consumer()
            return np.arange(3, dtype="int32").__dlpack__(**options)

    assert jax.dlpack.from_dlpack(Checked()).tolist() == [0, 1, 2]
    monkeypatch.setattr(jaxlib, "__version__", "0.11.0")
    assert jax.tree.map(torch.from_dlpack, Checked()).tolist() == [0, 1, 2]
    for from_dlpack in (jax.dlpack.from_dlpack, jax.numpy.from_dlpack):
        with pytest.raises(hr.errors.FailedPreconditionError, match=r"JAX 0\.11\.0 can read"):
            from_dlpack(Checked())


def test_frameworks_tensors_are_sources():
    tensor = torch.zeros(2, requires_grad=True)
    dataset = D.from_tensor_slices((tensor, tf.constant(["a", "b"]), jax.numpy.arange(2)))
    tensor.data[1] = 5
    assert values(dataset) == [(0, b"a", 0), (0, b"b", 1)]


def test_a_torch_dataset_gives_what_a_dataloader_does():
    class Items(torch.utils.data.Dataset):
        def __len__(self):
            return 10

        def __getitem__(self, index):
            return {"x": torch.full((2, 3), index).T, "y": index}

    ours = D.from_indexable(Items(), num_parallel_calls=2).batch(4).as_torch()
    assert values(ours) == values(torch.utils.data.DataLoader(Items(), 4))


def test_a_function_may_return_an_image():
    image = first(D.range(1).map(lambda _: Image.new("RGB", (3, 2), (1, 2, 3))))
    assert (image.dtype, image.tolist()) == ("uint8", [[[1, 2, 3]] * 3] * 2)


def test_as_tf_dataset_keeps_specs_cardinality_and_epochs():
    dataset = D.from_tensor_slices((range(20), {"s": [b"a"] * 20})).shuffle().batch(8)
    converted = dataset.as_tf_dataset()
    assert converted.element_spec == (
        tf.TensorSpec([None], tf.int64),
        {"s": tf.TensorSpec([None], tf.string)},
    )
    assert len(converted) == 3
    for epoch in range(2):
        assert list(map(plain, converted.as_numpy_iterator())) == values(
            dataset.iterator(epoch=epoch)
        )
    assert dataset.repeat().as_tf_dataset().cardinality() == tf.data.INFINITE_CARDINALITY


def test_tensorflows_specs_are_signatures():
    dataset = D.from_generator(lambda: [[1]], output_signature=tf.TensorSpec([None], tf.int16))
    assert dataset.element_spec == hr.TensorSpec([None], "int16")
