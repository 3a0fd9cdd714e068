"""Imports Headrace, PyTorch, TensorFlow and JAX in every order, and then uses each.

Each of them brings native libraries, such as Abseil and libjpeg, which must not meet the others'.
"""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

USE = """
assert "beside" in headrace.__file__
file = tensorflow.io.encode_jpeg(tensorflow.constant(127, "uint8", (16, 16, 3)))
photos = headrace.Dataset.from_tensors(file.numpy()).repeat(8).map(headrace.image.decode())
(batch,) = photos.batch(8).prefetch()
assert torch.from_numpy(batch).sum().item() == int(jax.numpy.sum(batch)) == 127 * batch.size
try:
    list(headrace.Dataset.from_tensors(b"no photo").map(headrace.image.decode()).prefetch())
except headrace.Error:
    print("passed")
"""


def failure_of(order):
    program = f"import {', '.join(order)}{USE}"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    return (
        "" if (run.returncode, run.stdout) == (0, "passed\n") else f"{order}: {run.stderr[-500:]}\n"
    )


orders = list(itertools.permutations(["headrace", "torch", "tensorflow", "jax"]))
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    failures = "".join(pool.map(failure_of, orders))
assert not failures, failures
print(f"All {len(orders)} orders work")
