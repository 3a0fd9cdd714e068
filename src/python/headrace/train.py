"""The names of TensorFlow 1's `tf.train` that Headrace has."""

from ._threads import Coordinator, QueueRunner

__all__ = ["Coordinator", "QueueRunner"]
