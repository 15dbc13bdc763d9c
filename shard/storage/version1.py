"""Parts of format 1, which are read as they are until a merge replaces them.

Such a part is an uncompressed Arrow IPC file. Its last batch is empty, and has the index of the
others as custom metadata: for each, the extents of its header and of its columns, and its granules.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from shardjoin.shard.storage.index import BatchEntry, Chunk, Extent, PartIndex, load_granules

_INDEX_KEY = b"shardjoin.index"


def load_arrow_index(path: Path) -> PartIndex:
    with pa.memory_map(str(path)) as file:
        reader = pa.ipc.open_file(file)
        last = reader.get_batch_with_custom_metadata(reader.num_record_batches - 1)
        listed, layouts = json.loads(last.custom_metadata[_INDEX_KEY]), reader.schema.types
    entries = []
    for entry in listed:
        header, *columns = map(Extent._make, entry["extents"])
        chunks = tuple(Chunk(each, each.stop - each.start, {"header": header}) for each in columns)
        entries.append(BatchEntry(entry["rows"], chunks, load_granules(entry["granules"])))
    return PartIndex(layouts, entries)


def read_arrow_column(
    path: Path, index: PartIndex, number: int, position: int, check: Callable[[Extent], object]
) -> pa.Array:
    """Arrow reads a batch only as a whole, and through a mapping touches no other column."""
    chunks = index.entries[number].chunks
    header = chunks[position].recipe["header"]
    check(header)
    check(chunks[position].extent)
    with pa.memory_map(str(path)) as file:
        file.seek(header.start)
        message = file.read_buffer(chunks[-1].extent.stop - header.start)
    batch = pa.ipc.read_record_batch(message, pa.schema([("", each) for each in index.layouts]))
    return pa.concat_arrays([batch.column(position)])  # a copy, which outlives harm to the file
