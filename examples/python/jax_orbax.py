"""Fits a line in JAX on every device, and saves the input's position with the weights in Orbax.

    python jax_orbax.py CHECKPOINTS --steps 100

Run it again with more steps, and it goes on as an unbroken run would have.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp

import headrace as hr


@jax.jit
def step(weights: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    return weights - 0.05 * jax.grad(lambda w: ((x @ w - y) ** 2).mean())(weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", type=Path)
    parser.add_argument("--steps", type=int, required=True, help="how many in all")
    args = parser.parse_args()

    x = np.random.default_rng(0).standard_normal((1000, 3), np.float32)
    rows = hr.Dataset.from_tensor_slices((x, x @ np.float32([3, -2, 1])))
    mesh = jax.sharding.Mesh(jax.devices(), "data")
    by_rows = jax.NamedSharding(mesh, jax.sharding.PartitionSpec("data"))
    train = rows.shuffle().repeat().batch(8 * len(jax.devices())).prefetch().as_jax(by_rows)

    with ocp.CheckpointManager(args.checkpoints.absolute()) as manager, iter(train) as batches:
        model, done = {"weights": np.zeros(3, np.float32)}, manager.latest_step() or 0
        if done:
            parts = {"model": ocp.args.StandardRestore(model), "input": ocp.args.JsonRestore()}
            saved = manager.restore(done, args=ocp.args.Composite(**parts))
            model = saved["model"]
            batches.load_state_dict(saved["input"])
        for _ in range(done, args.steps):
            model["weights"] = step(model["weights"], *next(batches))
        parts = {
            "model": ocp.args.StandardSave(model),
            "input": ocp.args.JsonSave(batches.state_dict()),
        }
        manager.save(args.steps, args=ocp.args.Composite(**parts))
    print(*np.asarray(model["weights"]))


if __name__ == "__main__":
    main()
