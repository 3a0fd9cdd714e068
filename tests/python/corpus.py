"""Made-up text, and a small tokeniser for it, which suits any version of tokenizers."""

import json
import random

WORDS = "the a mill wheel turns water runs down race stone grinds corn all day long slow".split()  # noqa: SIM905
SPECIAL = "<end>", "<start>", "<unknown>"
IDS = {token: number for number, token in enumerate([*SPECIAL, *WORDS])}


def texts(count, seed=0, most_words=40):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(1, most_words))) for _ in range(count)]


def ids_of(text):
    return [IDS["<start>"], *(IDS[word] for word in text.split())]


def write_tokenizer(folder, **settings):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    start = {"SpecialToken": {"id": "<start>", "type_id": 0}}
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    description = {
        "version": "1.0",
        "added_tokens": [
            {"id": IDS[token], "content": token, "special": True, **flags} for token in SPECIAL
        ],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [start, first],
            "pair": [start, first, second],
            "special_tokens": {"<start>": {"id": "<start>", "ids": [1], "tokens": ["<start>"]}},
        },
        "model": {"type": "WordLevel", "vocab": IDS, "unk_token": "<unknown>"},
        **settings,
    }
    (folder / "tokenizer.json").write_text(json.dumps(description))
    return folder / "tokenizer.json"
