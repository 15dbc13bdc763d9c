"""Batches put aside on disk, and how many may be held before that."""

from __future__ import annotations

import errno
import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Self

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, StepStats

MOST_ROWS = 2**30  # kernels number the rows that they hold with 32 bits
LEAST_BYTES = 256 << 10


class SpillFile:
    """Batches with the same columns, read back as often as needed, also while more are added.

    The file has no name, so the system removes it when it is closed or the process dies.
    """

    def __init__(self, context: Context, stats: StepStats) -> None:
        self._context = context
        self._stats = stats
        self._file: IO[bytes] | None = None
        self._schema: pa.Schema | None = None
        self._offsets = [0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[Batch]:
        return self.read(range(len(self)))

    def append(self, batch: Batch) -> None:
        self._context.check()
        record = batch.to_arrow()
        if self._schema is not None and not record.schema.equals(self._schema):
            # A message does not name its columns, and batches may list theirs in any order.
            record = pa.record_batch(record.select(self._schema.names).columns, schema=self._schema)
        message = record.serialize()
        with _reporting_failure(self._context):
            if self._file is None:
                self._file = _new_file(self._context)
                self._schema = record.schema
            self._file.write(message)
            self._file.flush()
        self._offsets.append(self._offsets[-1] + message.size)
        self._stats.bytes_spilled += message.size

    def extend(self, batches: Iterable[Batch]) -> range:
        """Append the batches, and give their numbers for `read`."""
        first = len(self)
        for batch in batches:
            self.append(batch)
        return range(first, len(self))

    def read(self, numbers: Iterable[int]) -> Iterator[Batch]:
        for number in numbers:
            assert self._file is not None
            self._context.check()
            start, end = self._offsets[number : number + 2]
            message = pa.allocate_buffer(end - start)
            unread = memoryview(message)
            while unread:  # one call reads at most 2 GiB
                unread = unread[os.preadv(self._file.fileno(), [unread], end - len(unread)) :]
            yield Batch.from_arrow(pa.ipc.read_record_batch(message, self._schema))

    def map(self, runs: Iterable[range]) -> list[Iterator[Batch]]:
        """Like `read`, for many runs side by side: the batches stay in the system's file cache."""
        assert self._file is not None
        with _reporting_failure(self._context):
            mapping = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return [self._mapped(mapping, run) for run in runs]

    def _mapped(self, mapping: mmap.mmap, numbers: range) -> Iterator[Batch]:
        for number in numbers:
            self._context.check()
            start, end = self._offsets[number : number + 2]
            message = pa.py_buffer(mapping).slice(start, end - start)
            yield Batch.from_arrow(pa.ipc.read_record_batch(message, self._schema))
            start -= start % mmap.PAGESIZE
            mapping.madvise(mmap.MADV_DONTNEED, start, end - start)  # a late reader faults it back

    def close(self) -> None:
        if self._file is not None:
            with _reporting_failure(self._context):
                self._file.close()


def mapped_zeros(count: int, dtype: DTypeLike, context: Context, stats: StepStats) -> np.ndarray:
    """An array in a spill file. It is written out first: a full disk would kill a later write."""
    size = max(count, 1) * np.dtype(dtype).itemsize
    with _reporting_failure(context), _new_file(context) as file:
        for start in range(0, size, LEAST_BYTES):
            context.check()
            file.write(bytes(min(LEAST_BYTES, size - start)))
        file.flush()
        stats.bytes_spilled += size
        return np.frombuffer(mmap.mmap(file.fileno(), 0), dtype, count)


def _new_file(context: Context) -> IO[bytes]:
    context.spill_folder.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=context.spill_folder)


@contextmanager
def _reporting_failure(context: Context) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise Error(
            Code.NOT_ENOUGH_SPACE if full else Code.CANNOT_WRITE_TO_FILE_DESCRIPTOR,
            f"Cannot spill to {context.spill_folder}: {error.strerror}",
        ) from error


class Budget:
    """The rows and bytes that an operator holds, reserved from the query's memory until closed."""

    def __init__(self, context: Context, purpose: str, max_bytes: int = 0, max_rows: int = 0):
        self._memory = context.memory
        self._purpose = purpose
        self._max_bytes = max_bytes
        self._max_rows = max_rows
        self.bytes = self.rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @property
    def max_bytes(self) -> int:
        """The limit that was set, or else what the query's other operators leave of their share."""
        share, others = self._memory.spill_at, self._memory.used - self.bytes
        return self._max_bytes or max(share - others, share // 16, 1)

    def rows_that_fit(self, bytes_per_row: float) -> int:
        """How many more rows fit."""
        rows = int((self.max_bytes - self.bytes) / max(bytes_per_row, 1))
        most = min(self._max_rows or MOST_ROWS, MOST_ROWS)
        return max(0, min(rows, most - self.rows))

    def reserve(self, nbytes: int, rows: int = 0) -> None:
        self._memory.reserve(nbytes, self._purpose)
        self.bytes += nbytes
        self.rows += rows

    def release(self) -> None:
        self._memory.release(self.bytes)
        self.bytes = self.rows = 0

    def start_over(self) -> None:
        """Release in order to fill up again. Arrow's pool would keep the old pages for a second."""
        if self.bytes > LEAST_BYTES:
            pa.default_memory_pool().release_unused()
        self.release()


def least_rows(context: Context, bytes_per_row: float) -> int:
    """So many rows are worked on at once whatever the budget, or a tiny one would never finish."""
    return max(1, min(context.settings.max_block_size, int(LEAST_BYTES / max(bytes_per_row, 1))))
