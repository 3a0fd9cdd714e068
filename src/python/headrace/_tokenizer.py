"""Hugging Face's tokenizers, as a stage that gives the library many texts at a time."""

from __future__ import annotations

import hashlib
import json
import os
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._arguments import field_name, integer
from ._convert import Array
from ._op import Applicable
from ._recipes import recorded
from .errors import FailedPreconditionError, InvalidArgumentError, NotFoundError

ROWS = 256  # Enough for the library's own threads to share.


@dataclass(frozen=True)
class Settings:
    """All that decides the ids."""

    description: str  # As tokenizer.json has it.
    max_length: int | None
    add_special_tokens: bool
    truncation_side: str = "right"
    split_special_tokens: bool = False


class Encoder:
    """Turns a list of texts into a list of int64 arrays, on any thread."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.identity = hashlib.blake2b(repr(settings).encode(), digest_size=16).hexdigest()
        tokenizers = _library()
        try:
            tokenizer = tokenizers.Tokenizer.from_str(settings.description)
        except Exception as error:  # Version 0 raises nothing more exact.
            raise InvalidArgumentError(f"tokenizer: this is no tokenizer.json: {error}") from None
        length, side = settings.max_length, settings.truncation_side
        self._is_compiled = hasattr(tokenizer, "compile")
        if self._is_compiled:
            tokenizer.truncation = length and tokenizers.Truncation(length, direction=side)
            tokenizer = tokenizer.compile()
        else:
            tokenizer.encode_special_tokens = settings.split_special_tokens
        self._tokenizer = tokenizer
        if length is not None:
            self._limit(length, side)

    def _limit(self, length: int, side: str) -> None:
        least = 1 + len(self([""])[0])
        if length < least:
            raise InvalidArgumentError(f"tokenizer: max_length must be at least {least}")
        if not self._is_compiled:
            self._tokenizer.enable_truncation(length, direction=side)

    def __call__(self, texts: list[str]) -> list[Array]:
        special = self._settings.add_special_tokens
        if not self._is_compiled:
            encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=special)
            return [np.array(encoding.ids, np.int64) for encoding in encodings]
        encodings = self._tokenizer.encode_batch(
            texts,
            add_special_tokens=special,
            encode_special_tokens=self._settings.split_special_tokens,
        )
        return [np.from_dlpack(encoding.ids_dlpack) for encoding in encodings]


class Tokenizer(Applicable):
    """What `hr.text.tokenizer` returns, for `Dataset.map`."""

    def __init__(self, encoder: Encoder, path: tuple[str | int, ...] = ()) -> None:
        self._encoder = encoder
        self._path = path

    @recorded
    def on(self, field: str | int) -> Tokenizer:
        """Applies it to one field of a dict or tuple. Chain calls to go deeper."""
        step = field_name(field) if isinstance(field, str) else integer("field", field, 0)
        return Tokenizer(self._encoder, (*self._path, step))

    def __repr__(self) -> str:
        return "<Op tokenizer>"


# Each of many streams may ask for the same one.
_encoders: weakref.WeakValueDictionary[Settings, Encoder] = weakref.WeakValueDictionary()


def load(source: Any, max_length: int | None, add_special_tokens: bool) -> Tokenizer:
    backend = getattr(source, "backend_tokenizer", source)  # As transformers wraps one.
    return _with_settings(
        _settled(_description_of(backend)),
        max_length,
        add_special_tokens,
        getattr(source, "truncation_side", "right"),
        bool(getattr(backend, "encode_special_tokens", False)),
    )


@recorded
def _with_settings(*values: Any) -> Tokenizer:
    settings = Settings(*values)
    encoder = _encoders.get(settings) or _encoders.setdefault(settings, Encoder(settings))
    return Tokenizer(encoder)


def _settled(description: str) -> str:
    """Padding would make ids depend on their neighbours, and truncation would cut texts unasked.

    transformers also changes both as it is used, which must not make a checkpoint another's.
    """
    try:
        parts = json.loads(description) | {"padding": None, "truncation": None}
        has_dropout = parts["model"].get("dropout")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InvalidArgumentError(f"tokenizer: this is no tokenizer.json: {error!r}") from None
    if has_dropout:
        raise InvalidArgumentError(
            "tokenizer: with dropout the ids would differ from run to run; set it to None"
        )
    return json.dumps(parts)


def _description_of(source: Any) -> str:
    if hasattr(source, "to_str"):
        return str(source.to_str())
    if type(source).__name__ == "CompiledTokenizer":
        return str(source.__reduce__()[1][0].decode())  # Only its pickle shows it.
    if not isinstance(source, str | bytes | os.PathLike):
        raise TypeError(
            "tokenizer takes a tokenizer.json, or a tokenizer of tokenizers or transformers, but "
            f"got a {type(source).__name__}"
        )
    path = Path(os.fsdecode(source))
    file = path / "tokenizer.json" if path.is_dir() else path
    try:
        return file.read_text("utf-8-sig")
    except FileNotFoundError:
        raise NotFoundError(
            f"tokenizer: there is no file {file}; for a model of the Hub, pass "
            "AutoTokenizer.from_pretrained(name)"
        ) from None
    except UnicodeDecodeError:
        raise InvalidArgumentError(f"tokenizer: {file} is not JSON in UTF-8") from None


def _library() -> Any:
    try:
        import tokenizers
    except ModuleNotFoundError:
        raise FailedPreconditionError(
            "tokenizer needs the package tokenizers; pip install 'headrace[text]'"
        ) from None
    return tokenizers
