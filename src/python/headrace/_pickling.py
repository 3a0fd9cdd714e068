"""Pickles samples and batches, with the memory of torch tensors as plain buffers.

PyTorch's own pickles hold the whole of a view's storage, and cannot leave it out of band.
"""

import io
import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any

BufferCallback = Callable[[pickle.PickleBuffer], bool]


class Pickler(pickle.Pickler):
    @classmethod
    def dumps(cls, value: Any, keeps_in_band: BufferCallback | None = None) -> bytes:
        file = io.BytesIO()
        cls(file, 5, buffer_callback=keeps_in_band).dump(value)
        return file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(value, torch.Tensor) or not is_plain_memory(value):
            return NotImplemented
        if type(value) is torch.Tensor and not vars(value):
            return tensor_from_buffer, _parts_of(value)
        for hook in "__reduce_ex__", "__setstate__", "__torch_dispatch__":
            if getattr(type(value), hook) is not getattr(torch.Tensor, hook):
                return NotImplemented
        return as_subclass, (value.as_subclass(torch.Tensor), type(value), vars(value))


def is_plain_memory(tensor: Any) -> bool:
    """Whether a torch tensor is no more than some numbers in the host's memory."""
    import torch

    if not tensor.is_cpu or tensor.layout is not torch.strided or tensor.is_nested:
        return False
    is_special = tensor.requires_grad or tensor.is_quantized or tensor.is_conj() or tensor.is_neg()
    return not is_special and tensor.numel() > 0


def dense_bytes(tensor: Any) -> tuple[Any, list[int]]:
    """A NumPy array of a tensor's bytes, and their strides. A layout with no gaps is kept."""
    import torch

    slowest_first = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    if not tensor.permute(slowest_first).is_contiguous():
        tensor = tensor.contiguous()
    flat = tensor.as_strided([tensor.numel()], [1])
    return flat.view(torch.uint8).numpy(), list(tensor.stride())


def _parts_of(tensor: Any) -> tuple[Any, ...]:
    memory, strides = dense_bytes(tensor)
    dtype = str(tensor.dtype).removeprefix("torch.")
    return pickle.PickleBuffer(memory), dtype, list(tensor.shape), strides


def tensor_from_buffer(
    buffer: Any, dtype: str, shape: Sequence[int], strides: Sequence[int]
) -> Any:
    import torch

    flat = torch.frombuffer(buffer, dtype=getattr(torch, dtype))
    return flat.as_strided(shape, strides).detach()  # So that it is no view.


def as_subclass(tensor: Any, kind: type, attributes: dict[str, Any]) -> Any:
    result = tensor.as_subclass(kind)
    vars(result).update(attributes)
    return result
