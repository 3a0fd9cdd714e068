"""The stand-in for a GPU, as the models of PyTorch and JAX in this folder use it.

It is also a pytest plugin, which fails any test that breaks CUDA's rules.
"""

import ctypes

import numpy as np
import pytest

from headrace import _core

_hooks = ctypes.CDLL(_core.__file__)
_hooks.fake_gpu_make_stream.restype = ctypes.c_void_p
_hooks.fake_gpu_start()

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

# A framework's own memory is never reused here, as if its allocator made no mistakes.
_memory = []


class Stream:
    def __init__(self, address=None):
        self.cuda_stream = _hooks.fake_gpu_make_stream() if address is None else address
        self._handle = ctypes.c_void_p(self.cuda_stream)

    def wait_stream(self, other):
        _hooks.fake_gpu_wait(self._handle, other._handle)

    def synchronize(self):
        _hooks.fake_gpu_synchronize(self._handle)

    def copy(self, array):
        """Queues a copy of `array` into new memory, and returns that."""
        target = np.full_like(array, -1)
        _memory.append(target)
        pointers = (ctypes.c_void_p(each.ctypes.data) for each in (target, array))
        _hooks.fake_gpu_copy(self._handle, *pointers, ctypes.c_size_t(array.nbytes))
        return target


class Result:
    """What `reduce` gives for the values that `array` holds when `stream` comes to read them."""

    def __init__(self, stream, array, reduce):
        self._stream, self._seen, self._reduce = stream, stream.copy(array), reduce

    def __int__(self):
        self._stream.synchronize()
        return int(self._reduce(self._seen))


def take(tensor, stream):
    """A view of a DeviceTensor's memory, and the capsule that holds the memory."""
    capsule = tensor.__dlpack__(stream=stream.cuda_stream or 1)
    address = ctypes.c_void_p.from_address(_capsule_pointer(capsule, b"dltensor")).value
    size = int(np.prod(tensor.shape)) * tensor.dtype.itemsize
    array = np.frombuffer((ctypes.c_char * size).from_address(address), tensor.dtype)
    return array.reshape(tensor.shape), capsule


def finish():
    assert _hooks.fake_gpu_finish() == 0


@pytest.fixture(autouse=True)
def _keeps_the_rules():
    yield
    finish()
    _memory.clear()
