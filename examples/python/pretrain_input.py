"""The input for pre-training: Parquet and .jsonl.zst shards, filtered, tokenised, mixed and packed.

    torchrun --nproc-per-node=4 pretrain_input.py DATA --steps 100 --checkpoint state.pt

DATA has web/*.parquet and code/*.jsonl.zst, each with a column "text", and a tokenizer.json. Each
rank reads and tokenises only its own files. Run it again on any number of ranks that divides
--streams, and it goes on with the batches that an unbroken run would have had.
"""

import argparse
import json
import os
from pathlib import Path

import torch
import torch.distributed as dist

import headrace as hr

CONTEXT = 128
MICRO_BATCH = 4
END_OF_TEXT = 0
SHARES_OF_TOKENS = 0.75, 0.25


def make_input(
    data: Path, streams: int, rank: int | None = None, replicas: int | None = None
) -> hr.Dataset:
    # The readers are made once, here, so that their files are listed and looked into only once.
    corpora = [
        hr.io.parquet(data / "web/*.parquet", columns=["text"], shuffle_files=True),
        hr.io.jsonl(data / "code/*.jsonl.zst", columns=["text"], shuffle_files=True),
    ]
    tokenizer = hr.text.tokenizer(data / "tokenizer.json", add_special_tokens=False)

    def make_stream(part: hr.StreamPart) -> hr.Dataset:
        # Each corpus is repeated by itself, so that a small one never runs out and shifts the mix.
        # A checkpoint holds the shuffle's buffer, and text is smaller there than ids.
        documents = [
            corpus.shard(part.count, part.index, by_file=True)
            .filter(lambda row: len(row["text"]) >= 20)
            .repeat()
            .shuffle(100)
            .map(tokenizer.on("text"))
            for corpus in corpora
        ]
        mixed = hr.Dataset.sample_from_datasets(documents, SHARES_OF_TOKENS, by="text")
        return mixed.pack(CONTEXT, eos=END_OF_TEXT, field="text").batch(MICRO_BATCH)

    return hr.Dataset.from_streams(make_stream, streams, rank, replicas).prefetch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, required=True, help="how many more to take")
    parser.add_argument("--checkpoint", type=Path, required=True)
    parser.add_argument("--streams", type=int, default=32, help="at most the files of a corpus")
    args = parser.parse_args()
    dist.init_process_group("gloo")

    dataset = make_input(args.data, args.streams).as_torch()
    states = torch.load(args.checkpoint) if args.checkpoint.exists() else None
    with dataset.iterator(states) if states else dataset.iterator(epoch=0) as batches:
        for _ in range(args.steps):
            batch = next(batches)  # Also "segment_ids" and "positions", for the attention mask.
            sums = gathered(batch["text"].sum().item())  # The training step goes here.
            if dist.get_rank() == 0:
                print(json.dumps(sums))
        states = gathered(batches.save())  # Store them with the weights.
    if dist.get_rank() == 0:
        torch.save(states, unfinished := args.checkpoint.with_suffix(".part"))
        os.replace(unfinished, args.checkpoint)
    dist.destroy_process_group()


def gathered(value: object) -> list[object]:
    """Every rank's value."""
    values: list[object] = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


if __name__ == "__main__":
    main()
