"""Times hr.text.tokenizer beside the bare tokenizers library, and checks that the ids are equal.

The text is Linux's documentation, from Debian's linux-doc package. Each turn has a new tokeniser,
so that no cache has seen the text.
"""

import gzip
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tokenizers

import headrace as hr

MODELS = "openai-community/gpt2", "FacebookAI/roberta-base", "HuggingFaceTB/SmolLM2-135M-Instruct"
TURNS = 9


def megabytes_per_second(size: int, run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return size / (time.perf_counter() - start) / 1e6


def compare(model: str, texts: list[str]) -> tuple[float, float]:
    tokenizer = tokenizers.Tokenizer.from_pretrained(model)
    size, documents = (
        sum(len(text.encode()) for text in texts),
        hr.Dataset.from_tensor_slices(texts),
    )

    def ours() -> Callable[[], object]:
        ids = documents.map(hr.text.tokenizer(tokenizer)).prefetch()
        return lambda: sum(map(len, ids))

    def theirs() -> Callable[[], object]:
        compiled = tokenizer.compile()
        return lambda: compiled.encode_batch(texts)

    pairs = zip(documents.map(hr.text.tokenizer(tokenizer)), theirs()(), strict=True)
    if not all(np.array_equal(ids, encoding.ids) for ids, encoding in pairs):
        sys.exit(f"The ids of {model} differ.")
    del pairs  # It holds a tokeniser, which later ones would share.
    turns = [[megabytes_per_second(size, make()) for make in (ours, theirs)] for _ in range(TURNS)]
    return tuple(map(statistics.median, zip(*turns, strict=True)))


def main() -> None:
    files = sorted(Path("/usr/share/doc").glob("linux-doc-*/Documentation/**/*.rst.gz"))
    texts = [gzip.decompress(file.read_bytes()).decode() for file in files]
    if not texts:
        sys.exit("Install linux-doc, with its files in /usr/share/doc.")
    print("| Tokeniser | Headrace, MB/s | tokenizers, MB/s | Ratio |\n" + "| --- " * 4 + "|")
    for model in MODELS:
        ours, theirs = compare(model, texts)
        print(f"| {model} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
