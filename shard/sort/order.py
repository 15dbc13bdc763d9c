"""ClickHouse's order of rows, as keys that the radix sort can compare."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from shardjoin.plan.relation import SortKey
from shardjoin.shard.batch import WIDE_DECIMAL, Batch
from shardjoin.shard.cores import ONE_CORE, Cores
from shardjoin.shard.functions.lists import comparable
from shardjoin.shard.functions.vectors import numbers
from shardjoin.shard.keys.encode import encode_ordered
from shardjoin.shard.keys.take import take_rows
from shardjoin.shard.keys.views import Rows, from_strings, from_values
from shardjoin.shard.keys.words import Direction, fits_word, to_ordered_words
from shardjoin.shard.sort.radix import sorted_order

_IN_ORDER = (pa.Int64Array, pa.LargeBinaryArray)


def order_key(batch: Batch, keys: Sequence[SortKey]) -> pa.Array:
    """One int64 or large_binary that ascends in the keys' order, alike in every batch."""
    return _order_key(batch, keys, keys[0].column.type.nullable)


def argsort(
    batch: Batch, keys: Sequence[SortKey], check: Callable[[], None] = lambda: None
) -> pa.Array:
    """The row numbers in the keys' order. Equal rows keep theirs."""
    return from_values(_sorted_rows(batch, keys, check, ONE_CORE))


def sorted_blocks(
    batch: Batch,
    keys: Sequence[SortKey],
    rows: int,
    check: Callable[[], None],
    cores: Cores = ONE_CORE,
) -> Iterator[Batch]:
    """The rows in order, in batches of `rows` that are each gathered when asked for."""
    order = _sorted_rows(batch, keys, check, cores)
    blocks = (order[start : start + rows] for start in range(0, batch.rows, rows))
    return cores.map(partial(take_rows, batch), blocks)


def _sorted_rows(
    batch: Batch, keys: Sequence[SortKey], check: Callable[[], None], cores: Cores
) -> Rows:
    digits = [partial(_digit, batch, key) for key in keys]
    return sorted_order(digits, batch.rows, check, cores)


def _digit(batch: Batch, key: SortKey) -> pa.Array:
    """For one batch alone. A sum of Decimals has two words, and mostly fits one."""
    array = batch[key.column]
    if array.type == WIDE_DECIMAL and not array.null_count:
        digits = numbers(array)
        if digits.dtype == np.int64:
            return from_values(~digits if key.descending else digits.copy())
    return _order_key(batch, [key], array.null_count > 0)


def _order_key(batch: Batch, keys: Sequence[SortKey], nullable: bool) -> pa.Array:
    if len(keys) == 1 and not nullable:
        key, array = keys[0], comparable(batch[keys[0].column], keys[0].column.type)
        if isinstance(array, _IN_ORDER) and not key.descending:
            return array
        if fits_word(array.type):
            return from_values(to_ordered_words(array, Direction(key.descending, key.nulls_first)))
    arrays = [comparable(batch[key.column], key.column.type) for key in keys]
    directions = [Direction(key.descending, key.nulls_first) for key in keys]
    return from_strings(encode_ordered(arrays, directions))
