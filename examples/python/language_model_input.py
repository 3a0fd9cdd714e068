"""The input of a language model: a weighted mixture of token shards, packed, for one replica.

    python language_model_input.py DATA --steps 100 --checkpoint state.bin

DATA has uint16 tokens in books/*.bin and chat/*.bin. The replica comes from RANK and WORLD_SIZE, as
torchrun sets them. Run it again with more steps, on any number of replicas, and it goes on.
"""

import argparse
import os
from pathlib import Path

import headrace as hr

CONTEXT = 256
GLOBAL_BATCH = 8
END_OF_TEXT = 0

# For each corpus: the tokens in one passage, and its share of the passages.
MIXTURE = {"books": (200, 0.75), "chat": (50, 0.25)}


def make_input(data: Path, rank: int, replicas: int) -> hr.Dataset:
    # Each corpus is repeated by itself, in a new order every time, so that a small one never runs
    # out and shifts the mixture.
    corpora = [
        hr.io.tokens(data / name / "*.bin", hr.uint16, length).shuffle().repeat()
        for name, (length, _) in MIXTURE.items()
    ]
    passages = hr.Dataset.sample_from_datasets(corpora, [share for _, share in MIXTURE.values()])
    rows = passages.map(hr.ops.cast(hr.int64)).pack(CONTEXT, eos=END_OF_TEXT)
    return rows.batch(GLOBAL_BATCH).for_replica(rank, replicas).prefetch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, required=True, help="how many more to take")
    parser.add_argument("--checkpoint", type=Path, required=True)
    args = parser.parse_args()
    rank, replicas = int(os.getenv("RANK", "0")), int(os.getenv("WORLD_SIZE", "1"))

    dataset = make_input(args.data, rank, replicas)
    state = args.checkpoint.read_bytes() if args.checkpoint.exists() else None
    with dataset.iterator(state) if state else dataset.iterator(epoch=0) as batches:
        for _ in range(args.steps):
            batch = next(batches)  # Also "segment_ids" and "positions", for the attention mask.
            print(*batch["tokens"].sum(axis=1))  # The training step goes here.
        if rank == 0:  # One replica's state restores them all. Store it with the weights.
            args.checkpoint.write_bytes(batches.save())


if __name__ == "__main__":
    main()
