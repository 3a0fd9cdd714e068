"""Readers of data files. `files` is a path, a shell pattern with any braces, or a list of either.

A path may be a URL, and `storage_options` then has its credentials and other settings.

Readers of records stream in bounded memory, and know gzip, zstd, xz and bzip2 by content. They all
take these:

    num_parallel_reads  How many files are open at once, giving a record each in turn.
    shuffle_files       Whether each epoch and pass takes the files in an order of its own.
    index               Finds every record now, which gives a length and random access. `shuffle()`
                        and `split` do so unasked. It needs uncompressed files.
    max_record_bytes    By default 1 GiB for a TFRecord or a tar sample, and 64 MiB for a line.

For tables, `columns` names those to read, `dtypes` overrides what is inferred from the start of the
first file, and `defaults` has a scalar to take the place of a missing value. A lone default, or
that of "*", is for every column of its kind: numbers or strings. `floats` is the dtype of the
columns that are inferred to hold floats.
"""

from collections.abc import Sequence
from typing import Any, Literal

from . import _columns, _core
from ._arguments import (
    Files,
    character,
    choice,
    encoding_name,
    flag,
    integer,
    optional_flag,
    optional_integer,
)
from ._columns import ByName, Defaults, Names
from ._convert import Array
from ._dataset import Dataset
from ._examples import (
    FixedLenFeature,
    TFRecordWriter,
    VarLenFeature,
    parse_example,
    serialize_example,
)
from ._names import nameable
from ._recipes import recorded
from ._spec import dtype_name
from ._storage import StorageOptions, located
from .errors import FailedPreconditionError

__all__ = [
    "FixedLenFeature",
    "TFRecordWriter",
    "VarLenFeature",
    "csv",
    "fixed_length_records",
    "idx",
    "jsonl",
    "megatron",
    "npy",
    "parquet",
    "parse_example",
    "read_idx",
    "serialize_example",
    "text_lines",
    "tfrecord",
    "tokens",
    "webdataset",
    "write_index",
]


_BlankRows = Literal["skip", "keep"]  # In the order of the C++ enum.


@nameable
@recorded
def tfrecord(
    files: Files,
    *,
    num_parallel_reads: int = 1,
    shuffle_files: bool = False,
    index: bool = False,
    max_record_bytes: int | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """The records of TFRecord files, as `bytes`, with their checksums verified."""
    reading = _reading(num_parallel_reads, shuffle_files, index, max_record_bytes)
    paths = located(files, storage_options)
    return Dataset(_core.tfrecord(paths, reading), paths)


@nameable
@recorded
def fixed_length_records(
    files: Files,
    record_bytes: int,
    *,
    header_bytes: int = 0,
    footer_bytes: int = 0,
    compressed: bool | None = None,
    num_parallel_reads: int = 1,
    shuffle_files: bool = False,
    index: bool = False,
    storage_options: StorageOptions = None,
) -> Dataset:
    """`bytes` of `record_bytes` each, between each file's header and footer, as CIFAR's are.

    Records could spell any mark, so by default the files' names say if they are `compressed`.
    """
    options = _core.FixedLengthOptions(
        header_bytes=integer("header_bytes", header_bytes),
        footer_bytes=integer("footer_bytes", footer_bytes),
        compressed=optional_flag("compressed", compressed),
        read=_reading(num_parallel_reads, shuffle_files, index, None),
    )
    paths = located(files, storage_options)
    size = integer("record_bytes", record_bytes)
    return Dataset(_core.fixed_length_records(paths, size, options), paths)


@nameable
@recorded
def webdataset(
    files: Files,
    *,
    columns: Names = None,
    dtypes: ByName = None,
    defaults: Defaults = None,
    num_parallel_reads: int = 1,
    shuffle_files: bool = False,
    index: bool = False,
    max_record_bytes: int | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Dicts of the consecutive members of tar files that share a name up to its first dot.

    Each is `bytes` under its extension, in lower case, and "__key__" is the name, as `str`.
    `dtypes` is for members that hold text or one number, as in `{"txt": str, "cls": "int64"}`.
    """
    options = _core.WebDatasetOptions(
        **_table(columns, dtypes, defaults),
        read=_reading(num_parallel_reads, shuffle_files, index, max_record_bytes),
    )
    paths = located(files, storage_options)
    return Dataset(_core.webdataset(paths, options), paths)


@nameable
@recorded
def text_lines(
    files: Files,
    *,
    encoding: str = "utf-8",
    num_parallel_reads: int = 1,
    shuffle_files: bool = False,
    index: bool = False,
    max_record_bytes: int | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Every line, as `str` without its line ending."""
    reading = _reading(num_parallel_reads, shuffle_files, index, max_record_bytes)
    paths = located(files, storage_options)
    return Dataset(_core.text_lines(paths, reading, encoding_name(encoding)), paths)


@nameable
@recorded
def csv(
    files: Files,
    *,
    columns: Names = None,
    dtypes: ByName = None,
    defaults: Defaults = None,
    header: bool | None = None,
    names: Names = None,
    delimiter: str | None = None,
    skip_lines: int | None = None,
    decimal: str = ".",
    quotes: bool | None = None,
    encoding: str = "utf-8",
    floats: Any = "float64",
    blank_rows: _BlankRows | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    num_parallel_reads: int = 1,
    shuffle_files: bool = False,
    index: bool = False,
    max_record_bytes: int | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """A dict of scalars for each row of CSV or TSV files. Empty lines are passed over.

    The first row has the names, unless `header` is False or `names` are given. With neither, they
    are "0", "1" and so on. By default the delimiter is whichever of , ; | and the tab divides the
    rows evenly, and the lines to skip are those above the table with only one cell. With
    `quotes=False`, a quotation mark is like any other character.

    `blank_rows` is "skip" or "keep", for rows of only delimiters. They are skipped by default, but
    if every column has a default, such a row is an error until you say which.

    `missing` is what stands for a missing number, beside an empty cell. By default that is "NA",
    "null" and the like.
    """
    if not isinstance(header, bool | None):
        raise TypeError(f"header must be True or False, but got {header!r}; see also skip_lines")
    options = _core.CsvOptions(
        **_table(columns, dtypes, defaults),
        header=header,
        names=_columns.names("names", names),
        delimiter=None if delimiter is None else character("delimiter", delimiter),
        skip_lines=optional_integer("skip_lines", skip_lines),
        decimal=character("decimal", decimal),
        quotes=optional_flag("quotes", quotes),
        read=_reading(num_parallel_reads, shuffle_files, index, max_record_bytes),
        encoding=encoding_name(encoding),
        floats=dtype_name(floats),
        blank_rows=None if blank_rows is None else choice("blank_rows", blank_rows, _BlankRows),
        missing=None if missing is None else _marks(missing),
    )
    paths = located(files, storage_options)
    return Dataset(_core.csv(paths, options), paths)


@nameable
@recorded
def jsonl(
    files: Files,
    *,
    columns: Names = None,
    dtypes: ByName = None,
    defaults: Defaults = None,
    floats: Any = "float64",
    objects: bool = False,
    max_depth: int = 64,
    num_parallel_reads: int = 1,
    shuffle_files: bool = False,
    index: bool = False,
    max_record_bytes: int | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """An element for each line of JSON. Columns have names such as "text" or "meta.id".

    An object is a dict, an array is a dimension, and an array of objects is a dict of arrays.

    With `objects`, there are no columns. A loop, and the function of a later `map`, `filter` or
    `collate`, get what `json.loads` makes of the line. Any other stage gets the line's text.
    """
    if flag("objects", objects) and (columns, dtypes, defaults) != (None, None, None):
        raise TypeError("objects have no columns, dtypes or defaults; choose from them in a map")
    options = _core.JsonlOptions(
        **_table(columns, dtypes, defaults),
        max_depth=integer("max_depth", max_depth, 1, 1000),
        read=_reading(num_parallel_reads, shuffle_files, index, max_record_bytes),
        floats=dtype_name(floats),
    )
    paths = located(files, storage_options)
    dataset = Dataset((_core.json_texts if objects else _core.jsonl)(paths, options), paths)
    dataset._is_json = bool(objects)
    return dataset


@nameable
@recorded
def parquet(
    files: Files,
    *,
    columns: Names = None,
    defaults: Defaults = None,
    shuffle_files: bool = False,
    storage_options: StorageOptions = None,
) -> Dataset:
    """A dict for each row of Parquet files. It needs the extra `headrace[parquet]`.

    The length comes from the footers, and only `columns` are read. Values are as in
    `Dataset.from_arrow`. `block_shuffle` decodes each row group once if its blocks are the size of
    one, and `shuffle()` needs them all to fit in the memory budget.
    """
    try:
        from . import _parquet
    except ModuleNotFoundError as error:
        raise FailedPreconditionError(
            f"parquet needs {error.name}; pip install 'headrace[parquet]'"
        ) from None
    chosen = _columns.names("columns", columns), _columns.defaults(defaults)
    paths = located(files, storage_options)
    return Dataset(_parquet.open_files(paths, *chosen, flag("shuffle_files", shuffle_files)), paths)


@nameable
@recorded
def npy(files: Files, *, columns: Names = None, storage_options: StorageOptions = None) -> Dataset:
    """The rows of npy files, or dicts of the rows of npz files, with random access.

    The files are memory-mapped. A compressed npz is unpacked into memory.
    """
    options = _core.NpyOptions(columns=_columns.names("columns", columns))
    paths = located(files, storage_options)
    return Dataset(_core.npy(paths, options), paths)


@nameable
@recorded
def tokens(
    files: Files,
    dtype: Any,
    length: int,
    stride: int | None = None,
    *,
    header_bytes: int = 0,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Windows of `length` tokens from raw little-endian files or npy vectors, with random access.

    One starts every `stride` tokens, by default `length`. No window spans two files.
    """
    paths = located(files, storage_options)
    native = _core.tokens(
        paths,
        dtype_name(dtype),
        integer("length", length),
        _core.TokensOptions(
            stride=optional_integer("stride", stride),
            header_bytes=integer("header_bytes", header_bytes),
        ),
    )
    return Dataset(native, paths)


@nameable
@recorded
def megatron(prefix: Files, *, storage_options: StorageOptions = None) -> Dataset:
    """The documents of PREFIX.bin and PREFIX.idx, as vectors of their dtype, with random access."""
    paths = located(prefix, storage_options)
    return Dataset(_core.megatron(paths), paths)


@nameable
@recorded
def idx(files: Files, *, storage_options: StorageOptions = None) -> Dataset:
    """The records of idx files (the format of MNIST), plain or gzipped, read into memory."""
    paths = located(files, storage_options)
    return Dataset(_core.idx(paths), paths)


def read_idx(files: Files, *, storage_options: StorageOptions = None) -> Array:
    """The same records as one array, to pair images with labels in `from_tensor_slices`."""
    return _core.read_idx(located(files, storage_options))


def write_index(files: "Files | Dataset", *, storage_options: StorageOptions = None) -> None:
    """Stores the index of each file beside it, as NAME.hridx, where every process finds it.

    The files are TFRecord, WebDataset, CSV, JSON Lines or text, as the first one shows. For files
    that need options, pass their reader instead, as in `write_index(csv(files, skip_lines=2))`.
    """
    if isinstance(files, Dataset):
        _core.write_index(files._native)
    else:
        _core.write_index(located(files, storage_options))


def _reading(reads: int, shuffle: bool, index: bool, limit: int | None) -> _core.ReadOptions:
    return _core.ReadOptions(
        num_parallel_reads=integer("num_parallel_reads", reads),
        shuffle_files=flag("shuffle_files", shuffle),
        index=flag("index", index),
        max_record_bytes=optional_integer("max_record_bytes", limit),
    )


def _table(columns: Names, dtypes: ByName, defaults: Defaults) -> dict[str, Any]:
    return {
        "columns": _columns.names("columns", columns),
        "dtypes": _columns.dtypes(dtypes),
        "defaults": _columns.defaults(defaults),
    }


def _marks(missing: str | float | Sequence[str | float]) -> list[str]:
    return [str(missing)] if isinstance(missing, str | int | float) else list(map(str, missing))
