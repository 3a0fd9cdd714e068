"""Keeps GPU batches from a DLPack consumer that would read them after giving them back."""

import re
import sys
import traceback

from .errors import FailedPreconditionError

# Before this version, JAX gives a DLPack tensor back as soon as Python drops it, with computations
# that read it still queued on a stream that JAX does not name. No event can wait for those.
_FIRST_SAFE_JAX = (0, 11, 1)


def check_gpu_consumer() -> None:
    """Raises if the `__dlpack__` call in progress comes from a JAX that is unsafe."""
    # jaxlib, rather than jax, holds the runtime that decides when a tensor goes back.
    version = getattr(sys.modules.get("jaxlib"), "__version__", None)
    if version is None or tuple(map(int, re.findall(r"\d+", version)[:3])) >= _FIRST_SAFE_JAX:
        return
    callers = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    if "jax._src.dlpack" in callers:
        raise FailedPreconditionError(
            f"JAX {version} can read a GPU batch after its memory has been reused, and so train on "
            f"the wrong data; upgrade jax and jaxlib to {'.'.join(map(str, _FIRST_SAFE_JAX))} or "
            "later, or leave out to_device and give each batch to jax.device_put"
        )
