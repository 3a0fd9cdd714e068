"""The columns that a partitioned table keeps in its folders' names, as in day=3/part-0.parquet."""

import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from .errors import InvalidArgumentError

_NULL = "__HIVE_DEFAULT_PARTITION__"
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def partition_table(
    paths: list[bytes], patterns: Sequence[bytes], stored: list[str]
) -> dict[str, Any]:
    """For each such column that is not `stored` too, an array with each file's value.

    A folder that all the patterns spell out is where the table lies, and no part of it.
    """
    fixed = set.intersection(*(set(pattern.split(b"/")) for pattern in patterns))
    rows = [_values_in(path, fixed, stored) for path in paths]
    for path, row in zip(paths, rows, strict=True):
        if row.keys() != rows[0].keys():
            raise InvalidArgumentError(
                f"parquet: {os.fsdecode(path)} is partitioned by {list(row)}, and "
                f"{os.fsdecode(paths[0])} by {list(rows[0])}"
            )
    return {name: _column([row[name] for row in rows]) for name in rows[0]}


def _values_in(path: bytes, fixed: set[bytes], stored: list[str]) -> dict[str, str | None]:
    folders = [os.fsdecode(name) for name in path.split(b"/")[:-1] if name not in fixed]
    pairs = [map(unquote, name.split("=", 1)) for name in folders if "=" in name]
    return {name: None if value == _NULL else value for name, value in pairs if name not in stored}


def _column(values: list[str | None]) -> Any:
    texts = pa.array(values, pa.string())
    is_whole = all(value is None or _WHOLE_NUMBER.fullmatch(value) for value in values)
    return texts.cast(pa.int64()) if is_whole else texts
