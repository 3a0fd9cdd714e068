"""Compares the schemas of Parquet files, which may lay out the same values in different ways."""

from typing import Any

import pyarrow as pa

from ._footers import Summary


def common_schema(summaries: list[Summary]) -> Any:
    """The first file's columns, with types that every file's values can be cast to."""
    schemas = dict.fromkeys(summary.schema for summary in summaries)
    filled = [summary for summary in summaries if any(summary.group_rows)] or summaries
    in_dictionaries = frozenset.intersection(*(summary.in_dictionaries for summary in filled))
    first = summaries[0].schema
    fields: list[Any] = []
    for name, own in zip(first.names, first.types, strict=True):
        others = (other.field(name).type for other in schemas if other.names.count(name) == 1)
        kind = _widest([own, *others])
        # Strings that repeat could take a thousand times the room once each row had its own.
        if name in in_dictionaries and kind in (pa.string(), pa.binary()):
            kind = pa.dictionary(pa.int32(), kind)
        fields.append(first.field(len(fields)).with_type(kind).with_nullable(True))
    return pa.schema(fields, first.metadata)


def _widest(kinds: list[Any]) -> Any:
    """A column of only nulls has no type of its own, and few categories get narrow indices."""
    kind = min(kinds, key=lambda each: str(_plain(each)).count(" null") + (each == pa.null()))
    if all(map(pa.types.is_dictionary, kinds)):
        return pa.dictionary(pa.int32(), kind.value_type)
    return kind if len(set(kinds)) == 1 else _plain(kind)


def _plain(kind: Any) -> Any:
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    for plain in pa.string(), pa.binary():
        if str(kind) in (f"large_{plain}", f"{plain}_view"):
            return plain
    return kind


def difference(wanted: Any, own: Any, allows_more: bool) -> str | None:
    """Why a file with the schema `own` cannot give the `wanted` columns, if it cannot."""
    for field in wanted:
        if (count := own.names.count(field.name)) != 1:
            return f'it has {"several columns called" if count else "no column"} "{field.name}"'
        kind = own.field(field.name).type
        if not _means_the_same(kind, field.type):
            return f'column "{field.name}" is {_plain(kind)} here, and {_plain(field.type)} there'
    extra = [name for name in own.names if name not in wanted.names]
    if extra and not allows_more:
        return f'it also has the column "{extra[0]}"; name the columns to read'
    return None


def _means_the_same(own: Any, wanted: Any) -> bool:
    both = own, wanted = _plain(own), _plain(wanted)
    if all(pa.types.is_list(kind) or pa.types.is_large_list(kind) for kind in both):
        return _means_the_same(own.value_type, wanted.value_type)
    if all(map(pa.types.is_struct, both)) and own.num_fields == wanted.num_fields:
        pairs = zip(own, wanted, strict=True)
        return all(a.name == b.name and _means_the_same(a.type, b.type) for a, b in pairs)
    return own in (wanted, pa.null())
