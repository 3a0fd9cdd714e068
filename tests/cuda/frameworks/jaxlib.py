"""The version that the model of JAX behaves as. Tests change it."""

__version__ = "0.11.1"
