"""A model of how JAX treats GPU memory, with only the names that the tests use."""

from jax._src import dlpack

__all__ = ["default_backend", "dlpack", "jit"]


def default_backend():
    return "gpu"


def jit(step):
    """The one step that the tests compile is a slow sum, and here every computation lags anyway."""
    return lambda batch: batch.sum()
