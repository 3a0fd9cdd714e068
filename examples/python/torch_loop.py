"""Trains a PyTorch model through Headrace, on a GPU if there is one."""

import numpy as np
import torch

import headrace as hr


def jitter(
    point: np.ndarray, label: np.int64, rng: np.random.Generator
) -> tuple[np.ndarray, np.int64]:
    point += rng.normal(0, 0.05, point.shape)
    return point, label


def main() -> None:
    points = np.random.default_rng(0).standard_normal((4096, 2), np.float32)
    labels = (points[:, 0] * points[:, 1] > 0).astype(np.int64)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    rows = hr.Dataset.from_tensor_slices((points, labels))
    train = rows.skip(512).shuffle().map(jitter).batch(64).to_device(device).as_torch()
    test = rows.take(512).batch(512).to_device(device).as_torch()

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
    model.to(device)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for epoch in range(3):
        for x, y in train:  # Each loop is a new epoch, with a new order and new jitter.
            loss = torch.nn.functional.cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: {len(train)} steps, loss {loss.item():.3f}")

    x, y = next(iter(test))
    print(f"accuracy: {(model(x).argmax(1) == y).float().mean():.3f}")


if __name__ == "__main__":
    main()
