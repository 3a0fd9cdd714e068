"""Writes headrace/_core.pyi from the bindings. Run it as `./run stubs` after changing them."""

import re
from pathlib import Path

from nanobind.stubgen import StubGen

from headrace import _core

STUBS = Path(__file__).resolve().parents[1] / "src/python/headrace/_core.pyi"

_HEAD = """# Generated from the bindings by `./run stubs`. Do not edit.
from typing import Any

import numpy.typing as npt

from ._stats import Stats

__version__: str
"""

# What the bindings know only as Python objects.
_TYPES = {
    r"(def stats\(.*\)) -> object": r"\1 -> Stats",
    r"(def at\(.*\)) -> object": r"\1 -> Any",
    r"(def state_dict\(.*\)) -> object": r"\1 -> dict[str, Any]",
    r"(def (?:iterator|__enter__)\(.*\)) -> object": r"\1 -> Iterator",
    r"(def shape\(.*\)) -> object": r"\1 -> tuple[int, ...]",
    r"(def read_idx\(.*\)) -> object": r"\1 -> npt.NDArray[Any]",
    r"(def __iter__\(.*\)):": r"\1 -> Iterator:",
    r"(def __next__\(.*\)):": r"\1 -> Any:",
    r"\*args\)": "*args: object)",
    r"str \| os\.PathLike": "str | bytes | os.PathLike[Any]",
    r"(?<=[ \[])object(?=[:\]])": "Any",
}


def stubs() -> str:
    generator = StubGen(_core)
    generator.put(_core)
    text: str = generator.get()
    for pattern, replacement in _TYPES.items():
        text = re.sub(pattern, replacement, text)
    return _HEAD + text


if __name__ == "__main__":
    STUBS.write_text(stubs())
