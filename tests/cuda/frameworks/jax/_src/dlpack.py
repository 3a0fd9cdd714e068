"""JAX names one stream to DLPack, and computes on another, up to 32 computations behind Python."""

import collections

import jaxlib
import numpy as np

import fake_gpu

_named = fake_gpu.Stream()
_compute = fake_gpu.Stream()
_in_flight = collections.deque()


class Array:
    def __init__(self, array, capsule):
        self._array, self._capsule = array, capsule

    def sum(self):
        if len(_in_flight) == 32:
            _compute.synchronize()
            _in_flight.clear()
        # Only from this version on does a computation keep its foreign inputs alive.
        keeps = tuple(map(int, jaxlib.__version__.split(".")[:3])) >= (0, 11, 1)
        _in_flight.append(self if keeps else None)
        _compute.wait_stream(_named)
        return fake_gpu.Result(_compute, self._array, np.sum)


def from_dlpack(tensor):
    return Array(*fake_gpu.take(tensor, _named))
