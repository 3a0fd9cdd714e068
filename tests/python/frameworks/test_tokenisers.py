"""The same ids as Hugging Face's tokenizers, and as SentencePiece's own package."""

import csv
import io
import random
import unicodedata

import pytest
import sentencepiece
import tokenizers
import transformers

import headrace as hr
from corpus import ids_of, write_tokenizer
from support import public_file, values
from test_tokenizer import *  # noqa: F403

TEXTS = [
    "Héllo, Wörld! Crème brûlée à São Paulo; İstanbul ǅ ẞ ﬁnal ΟΔΟΣ",
    "我爱北京天安门。こんにちは、カタカナ！한국어 문장",  # noqa: RUF001
    "👩‍👩‍👧 family 🇫🇷 flag, 👍🏽ok ❤️",
    "नमस्ते दुनिया, مرحبا بالعالم, สวัสดี",
    "tab\tnew\nline\x00null\x7f\u200bzero\ufeffwidth\u3000space\ufffd",
    "a[MASK]b [SEP] [mask] [unused1]",
    "x" * 100 + " " + "é" * 101,
    "",
]


def queries():
    with public_file("text/banking77/train.csv").open(newline="", encoding="utf-8") as rows:
        return [row["text"] for row in csv.DictReader(rows)]


def differences(vocab, texts, lowercase=True):
    theirs = tokenizers.BertWordPieceTokenizer(str(vocab), lowercase=lowercase).encode_batch(texts)
    ours = values(hr.Dataset.from_tensor_slices(texts).map(hr.text.wordpiece(vocab, lowercase)))
    return [text for text, a, b in zip(texts, ours, theirs, strict=True) if a != b.ids]


@pytest.mark.parametrize("lowercase", [True, False])
def test_wordpiece_with_berts_vocabulary(lowercase):
    vocab = public_file("text/bert-base-uncased/vocab.txt")
    assert not differences(vocab, TEXTS + queries(), lowercase)


@pytest.mark.parametrize("lowercase", [True, False])
def test_wordpiece_on_random_text(tmp_path, lowercase):
    rng = random.Random(0)
    letters = sorted(set("".join(TEXTS)))
    texts = ["".join(rng.choices(letters, k=rng.randrange(30))) for _ in range(5000)]
    decomposed = unicodedata.normalize("NFD", "".join(letters).lower())
    alphabet = sorted(
        {letter for letter in [*letters, *decomposed] if letter.isprintable()} - {" "}
    )
    pieces = {*alphabet, *("".join(rng.choices(alphabet, k=2)) for _ in range(3000))}
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens += [mark + piece for piece in sorted(pieces) for mark in ("", "##") if piece[0] != "#"]
    (vocab := tmp_path / "vocab.txt").write_text("\n".join(tokens) + "\n", "utf-8")
    assert not differences(vocab, texts, lowercase)


def test_sentencepiece(tmp_path):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS[:4] * 20),
        model_writer=model,
        vocab_size=400,
        model_type="bpe",
        byte_fallback=True,
        minloglevel=2,
    )
    (path := tmp_path / "text.model").write_bytes(model.getvalue())
    theirs = sentencepiece.SentencePieceProcessor(str(path)).encode(TEXTS, add_eos=True)
    ours = hr.Dataset.from_tensor_slices(TEXTS).map(hr.text.sentencepiece(path, add_eos=True))
    assert values(ours) == theirs


def test_a_tokenizer_of_transformers_keeps_its_side(tmp_path):
    file = str(write_tokenizer(tmp_path))
    theirs = transformers.PreTrainedTokenizerFast(tokenizer_file=file, truncation_side="left")
    texts = hr.Dataset.from_tensors("the mill wheel turns")
    state = texts.map(hr.text.tokenizer(theirs)).iterator().save()
    theirs(["a", "the mill"], truncation=True, max_length=2)  # It keeps these settings.
    resumed = texts.map(hr.text.tokenizer(theirs)).iterator(state)
    assert values(resumed) == [ids_of("the mill wheel turns")]
    assert values(texts.map(hr.text.tokenizer(theirs, max_length=3))) == [ids_of("wheel turns")]


def test_hash_bucket_is_tensorflows():
    import tensorflow as tf

    texts = [*TEXTS, *("é" * size for size in range(200))]
    ours = hr.Dataset.from_tensor_slices(texts).map(hr.ops.hash_bucket(10**12)).batch(1000)
    assert values(ours) == [tf.strings.to_hash_bucket_fast(texts, 10**12).numpy().tolist()]
