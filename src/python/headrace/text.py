"""Tokenisers for `Dataset.map`. Each turns one UTF-8 string into an int64 vector, without the GIL.

`max_length` cuts the text short, so that there are at most that many ids in all.
"""

import os

from . import _core
from ._arguments import Path, flag, optional_integer
from ._op import Op
from ._recipes import recorded

__all__ = ["sentencepiece", "wordpiece"]


@recorded
def wordpiece(
    vocab_file: Path,
    lowercase: bool = True,
    *,
    add_special_tokens: bool = True,
    max_length: int | None = None,
) -> Op:
    """BERT's tokeniser. `lowercase` also strips accents. The special tokens are [CLS] and [SEP]."""
    length = optional_integer("max_length", max_length)
    path = os.fsencode(vocab_file)
    try:
        return Op(
            _core.wordpiece(
                path,
                flag("lowercase", lowercase),
                flag("add_special_tokens", add_special_tokens),
                length,
            )
        )
    finally:
        _core.issue_warnings()


@recorded
def sentencepiece(
    model_file: Path, *, add_bos: bool = False, add_eos: bool = False, max_length: int | None = None
) -> Op:
    """A SentencePiece model's ids, with its tokens for the beginning and the end if asked."""
    length = optional_integer("max_length", max_length)
    return Op(
        _core.sentencepiece(
            os.fsencode(model_file), flag("add_bos", add_bos), flag("add_eos", add_eos), length
        )
    )
