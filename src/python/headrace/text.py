"""Tokenisers for `Dataset.map`. Each turns one UTF-8 string into an int64 vector, without the GIL.

`max_length` cuts the text short, so that there are at most that many ids in all.
"""

import os
from typing import Any

from . import _core, _tokenizer
from ._arguments import Path, flag, optional_integer
from ._op import Op
from ._recipes import recorded

__all__ = ["sentencepiece", "tokenizer", "wordpiece"]


def tokenizer(
    file_or_tokenizer: Any, *, max_length: int | None = None, add_special_tokens: bool = True
) -> _tokenizer.Tokenizer:
    """Any of Hugging Face's: a tokenizer.json, its folder, or a tokenizer of that library's or of
    transformers. It needs the extra `headrace[text]`.

    The tokenizer is copied, without its own padding and truncation.
    """
    return _tokenizer.load(
        file_or_tokenizer,
        optional_integer("max_length", max_length, 1),
        flag("add_special_tokens", add_special_tokens),
    )


@recorded
def wordpiece(
    vocab_file: Path,
    lowercase: bool = True,
    *,
    add_special_tokens: bool = True,
    max_length: int | None = None,
) -> Op:
    """BERT's tokeniser. `lowercase` also strips accents. The special tokens are [CLS] and [SEP]."""
    options = _core.WordPieceOptions(
        lowercase=flag("lowercase", lowercase),
        add_special_tokens=flag("add_special_tokens", add_special_tokens),
        max_length=optional_integer("max_length", max_length),
    )
    try:
        return Op(_core.wordpiece(os.fsencode(vocab_file), options))
    finally:
        _core.issue_warnings()


@recorded
def sentencepiece(
    model_file: Path, *, add_bos: bool = False, add_eos: bool = False, max_length: int | None = None
) -> Op:
    """A SentencePiece model's ids, with its tokens for the beginning and the end if asked."""
    options = _core.SentencePieceOptions(
        add_bos=flag("add_bos", add_bos),
        add_eos=flag("add_eos", add_eos),
        max_length=optional_integer("max_length", max_length),
    )
    return Op(_core.sentencepiece(os.fsencode(model_file), options))
