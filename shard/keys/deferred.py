"""Batches whose columns are gathered only when they are read, and only for the rows still there.

A filter, and the join above it, may each drop most rows. Neither copies a column: each narrows a
list of row numbers, which the columns share.

    stored ── filter ──> (stored, [3, 4, 8, 9]) ── join ──> (stored, [4, 9]) ── read ──> two values

Text that is stored as a dictionary is the same thing from the start: its words, and a code for
each row. A test of such a column is made once for each word, and a grouping works on the codes.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.search import is_text
from shardjoin.shard.keys.take import take, take_numbers, text_bytes, true_rows
from shardjoin.shard.keys.views import Rows, size_of, strings

_FEWEST_ROWS = 1 << 14  # below it, Arrow's filter is quick and needs no kernel to be loaded
ROWS_PER_WORD = 16  # from here on, work on a dictionary's words saves more than it costs


class Picked(NamedTuple):
    """The column `source[rows]`. No row is -1."""

    source: pa.Array
    rows: Rows


Held: TypeAlias = pa.Array | Picked


class DeferredBatch(Batch):
    """To code that asks for `arrays`, it is a batch like any other."""

    __slots__ = ("held",)
    held: dict[str, Held]

    def __init__(self, held: dict[str, Held], rows: int) -> None:
        object.__setattr__(self, "held", held)
        object.__setattr__(self, "rows", rows)

    @property
    def arrays(self) -> dict[str, pa.Array]:
        for id_ in self.held:
            self.gathered(id_)
        return self.held

    @property
    def nbytes(self) -> int:
        """As gathered. This gathers all but dictionary text, and so lets go of the other rows."""
        return sum(map(gathered_bytes, list(held_in(settled(self)).values())))

    def __getitem__(self, column: Column) -> pa.Array:
        return self.gathered(column.id)

    def __reduce__(self) -> tuple[Any, ...]:
        return batch_of, (held_in(settled(self)), self.rows)

    def select(self, columns: Iterable[Column]) -> Batch:
        return batch_of({column.id: self.held[column.id] for column in columns}, self.rows)

    def by_word(self, column: Column, compute: Callable[[Batch], pa.Array]) -> pa.Array:
        if (text := coded(self, column)) is None:
            return compute(self)
        return take(compute(Batch({column.id: text.source}, len(text.source))), text.rows)

    def slice(self, start: int, rows: int = sys.maxsize) -> Batch:
        rows = max(0, min(rows, self.rows - start))
        if rows == self.rows:
            return self
        cut = _mapped(
            self, lambda picked: picked[start : start + rows], lambda a: a.slice(start, rows)
        )
        return batch_of(cut, rows)

    def filter(self, mask: pa.BooleanArray) -> Batch:
        return self if mask.true_count == self.rows else pick_rows(self, true_rows(mask))

    def gathered(self, id_: str) -> pa.Array:
        if isinstance(column := self.held[id_], Picked):
            column = self.held[id_] = take(*column)
        return column


def batch_of(columns: dict[str, Held], rows: int) -> Batch:
    is_deferred = Picked in map(type, columns.values())
    return DeferredBatch(columns, rows) if is_deferred else Batch(columns, rows)


def held_in(batch: Batch) -> Mapping[str, Held]:
    """Its columns as they are, with none gathered."""
    return batch.held if isinstance(batch, DeferredBatch) else batch.arrays


def settled(batch: Batch) -> Batch:
    """With all but dictionary text gathered, so that it holds no row but its own."""
    for id_, column in list(held_in(batch).items()):
        if isinstance(batch, DeferredBatch) and isinstance(column, Picked) and not is_coded(column):
            batch.gathered(id_)
    return batch


def gathered_bytes(column: Held) -> int:
    """What it would take once gathered: exactly for text, else by its source's mean."""
    if not isinstance(column, Picked):
        return size_of(column)
    if is_text(column.source):
        return text_bytes(strings(column.source).offsets, column.rows)
    return size_of(column.source) * len(column.rows) // max(len(column.source), 1)


def held_bytes(batch: Batch) -> int:
    """What it keeps in memory, with nothing gathered."""
    columns = list(held_in(batch).values())
    return sum(size_of(c.source if isinstance(c, Picked) else c) for c in columns)


def pick_rows(batch: Batch, rows: Rows) -> Batch:
    """`take_rows`, deferred. `rows` must not change afterwards."""
    return batch_of(
        _mapped(batch, lambda picked: take_numbers(picked, rows), lambda a: Picked(a, rows)),
        len(rows),
    )


def pick_passing(batch: Batch, mask: pa.BooleanArray) -> Batch:
    """`Batch.filter`, deferred."""
    if batch.rows < _FEWEST_ROWS or not held_in(batch) or mask.true_count == batch.rows:
        return batch.filter(mask)
    rows = true_rows(mask)
    # A range of a sort key is one run. A short one is copied, so as not to hold the rest in memory.
    if 2 * len(rows) > batch.rows and rows[-1] - rows[0] + 1 == len(rows):
        return batch.slice(int(rows[0]), len(rows))
    return pick_rows(batch, rows)


def coded(batch: Batch, column: Column) -> Picked | None:
    """The column as words and codes, if it has far fewer words than rows."""
    held = held_in(batch)[column.id]
    return held if isinstance(held, Picked) and is_coded(held) else None


def is_coded(column: Picked) -> bool:
    return 0 < len(column.source) * ROWS_PER_WORD <= len(column.rows) and is_text(column.source)


def _mapped(
    batch: Batch, of_rows: Callable[[Rows], Rows], of_array: Callable[[pa.Array], Held]
) -> dict[str, Held]:
    """Columns that shared their row numbers still do."""
    done: dict[int, Rows] = {}
    before, after = dict(held_in(batch)), {}  # a copy, since another thread may gather meanwhile
    for id_, column in before.items():
        if not isinstance(column, Picked):
            after[id_] = of_array(column)
            continue
        if id(column.rows) not in done:
            done[id(column.rows)] = of_rows(column.rows)
        after[id_] = Picked(column.source, done[id(column.rows)])
    return after
