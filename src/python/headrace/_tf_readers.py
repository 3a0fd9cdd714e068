"""tf.data's readers of files, made of `hr.io`'s.

Buffers are tuned, and all but fixed-length records show their compression, so those arguments have
no effect.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from . import io
from ._arguments import Files
from ._dataset import Dataset
from ._names import nameable
from ._options import AUTOTUNE

_AUTOTUNED_READS = 8  # The number decides the order, so it is the same on any machine.


def parallel_reads(given: int | None) -> int:
    return _AUTOTUNED_READS if given == AUTOTUNE else given or 1


def _records(read: Callable[..., Dataset], files: Files | Dataset, reads: int | None) -> Dataset:
    reads = parallel_reads(reads)
    if isinstance(files, Dataset):
        return files.interleave(read, reads, num_parallel_calls=reads if reads > 1 else None)
    return read(files, num_parallel_reads=reads)


@nameable
def TFRecordDataset(
    filenames: Files | Dataset,
    compression_type: str | None = None,
    buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
) -> Dataset:
    """`io.tfrecord`. `filenames` may be a dataset of paths."""
    return _records(io.tfrecord, filenames, num_parallel_reads)


@nameable
def TextLineDataset(
    filenames: Files | Dataset,
    compression_type: str | None = None,
    buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
) -> Dataset:
    """`io.text_lines`. `filenames` may be a dataset of paths."""
    return _records(io.text_lines, filenames, num_parallel_reads)


@nameable
def FixedLengthRecordDataset(
    filenames: Files | Dataset,
    record_bytes: int,
    header_bytes: int | None = None,
    footer_bytes: int | None = None,
    buffer_size: int | None = None,
    compression_type: str | None = None,
    num_parallel_reads: int | None = None,
) -> Dataset:
    """`io.fixed_length_records`. `filenames` may be a dataset of paths."""
    read = functools.partial(
        io.fixed_length_records,
        record_bytes=record_bytes,
        header_bytes=header_bytes or 0,
        footer_bytes=footer_bytes or 0,
        compressed=bool(compression_type) or None,
    )
    return _records(read, filenames, num_parallel_reads)
