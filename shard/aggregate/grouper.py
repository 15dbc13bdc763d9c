"""Numbers the different keys in a stream of rows, in the order that they first appear."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import DataType
from shardjoin.shard.aggregate.hashed import BytesTable, CodeTable, WordsTable
from shardjoin.shard.aggregate.packing import Packing, to_lanes
from shardjoin.shard.aggregate.state import Groups
from shardjoin.shard.aggregate.tables import DirectTable, Found, Runs
from shardjoin.shard.aggregate.wide import word_widths
from shardjoin.shard.batch import layout
from shardjoin.shard.keys.encode import encode
from shardjoin.shard.keys.views import Strings, from_values, strings

# A direct table may have this many slots: about the bytes that a hash table would touch.
_SLOTS_PER_GROUP, _SLOTS_PER_ROW, _FREE_SLOTS = 32, 4, 4096


class Grouper:
    """Uses the quickest table that the keys so far allow, and builds another when they outgrow it.

    NULL is a key like any other, and floats are equal when their bits are.
    """

    def __init__(self, types: Sequence[DataType]) -> None:
        self._types = types
        self._table: Runs | DirectTable | CodeTable | WordsTable | BytesTable | None = Runs()
        self._chunks: list[list[pa.Array]] = []  # the groups' keys
        self._key_bytes = 0
        self.count = 0

    @property
    def nbytes(self) -> int:
        return self._key_bytes + (self._table.nbytes if self._table else 0)

    @property
    def method(self) -> str:
        return self._table.method if self._table else ""

    def assign(self, arrays: Sequence[pa.Array]) -> Groups:
        """The groups of one or more rows."""
        found = self._find(arrays, len(arrays[0]))
        if len(found.firsts):
            self._chunks.append([array.take(from_values(found.firsts)) for array in arrays])
            self._key_bytes += sum(array.nbytes for array in self._chunks[-1])
            self.count += len(found.firsts)
        return Groups(found.ids, self.count)

    def unseen(self, arrays: Sequence[pa.Array]) -> list[pa.Array] | None:
        """Like `assign`, but gives the keys that are new, if there are any."""
        before = self.count
        return self._chunks[-1] if self.assign(arrays).count > before else None

    def keys(self) -> list[pa.Array]:
        """Each group's key."""
        if not self._chunks:
            return [pa.array([], layout(type_)) for type_ in self._types]
        if len(self._chunks) > 1:
            self._chunks = [
                [pa.concat_arrays(pieces) for pieces in zip(*self._chunks, strict=True)]
            ]
        return self._chunks[0]

    def _find(self, arrays: Sequence[pa.Array], rows: int) -> Found:
        if isinstance(self._table, BytesTable):
            return self._table.find(self._as_bytes(arrays), rows, self.count)
        lanes = found = None
        if isinstance(self._table, WordsTable):
            found = self._table.find(arrays, rows, self.count)
        elif (lanes := to_lanes(arrays, self._types)) is not None and self._table:
            found = self._table.find(lanes, rows, self.count)
        if found:
            return found
        self._table = None  # its memory is free before the next takes more
        self._table = (
            self._packed_table(lanes, rows) or self._words_table(arrays) or self._bytes_table()
        )
        return self._find(arrays, rows)

    def _packed_table(
        self, lanes: list[np.ndarray] | None, rows: int
    ) -> DirectTable | CodeTable | None:
        if lanes is None:
            return None
        known = to_lanes(self.keys(), self._types) if self.count else [lane[:0] for lane in lanes]
        assert known is not None
        packing = Packing.around(known, lanes)
        if packing is None:
            return None
        small = packing.size <= _SLOTS_PER_GROUP * self.count + _SLOTS_PER_ROW * rows + _FREE_SLOTS
        dense_at = max(packing.size // _SLOTS_PER_GROUP, 2 * self.count)  # when to choose again
        table = DirectTable(packing) if small else CodeTable(packing, dense_at)
        if self.count:
            table.find(known, self.count, 0)
        return table

    def _words_table(self, arrays: Sequence[pa.Array]) -> WordsTable | None:
        if (widths := word_widths(self._types, self.keys(), arrays)) is None:
            return None
        table = WordsTable(self._types, widths)
        if self.count:
            table.find(self.keys(), self.count, 0)
        return table

    def _bytes_table(self) -> BytesTable:
        table = BytesTable()
        if self.count:
            table.find(self._as_bytes(self.keys()), self.count, 0)
        return table

    def _as_bytes(self, arrays: Sequence[pa.Array]) -> Strings:
        if len(arrays) == 1 and self._types[0].is_string and not self._types[0].nullable:
            return strings(arrays[0])
        return encode(arrays)
