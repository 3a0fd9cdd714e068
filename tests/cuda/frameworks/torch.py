"""A model of how PyTorch treats GPU memory, with only the names that the tests use.

As in PyTorch, a tensor from DLPack gives its memory back as soon as Python drops it, whatever is
still queued, and `record_stream` does nothing for memory that PyTorch did not allocate.
"""

import contextlib
import types

import numpy as np

import fake_gpu

_default = fake_gpu.Stream(0)
_current = [_default]


class Tensor:
    is_cuda = True
    device = "cuda:0"

    def __init__(self, array, capsule=None):
        self._array, self._capsule = array, capsule

    def data_ptr(self):
        return self._array.ctypes.data

    def clone(self):
        return Tensor(_current[-1].copy(self._array))

    def sum(self):
        return fake_gpu.Result(_current[-1], self._array, np.sum)

    def record_stream(self, stream):
        pass


def from_dlpack(tensor):
    return Tensor(*fake_gpu.take(tensor, _current[-1]))


@contextlib.contextmanager
def _using(stream):
    _current.append(stream)
    try:
        yield
    finally:
        _current.pop()


cuda = types.SimpleNamespace(
    Stream=fake_gpu.Stream,
    ExternalStream=lambda address, device: fake_gpu.Stream(address),
    current_stream=lambda device=None: _current[-1],
    default_stream=lambda device=None: _default,
    stream=_using,
    synchronize=fake_gpu.finish,
    _sleep=lambda cycles: None,  # Every stream already lags as far as it may.
)
