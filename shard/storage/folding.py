"""What each engine makes of a run of rows that share a sorting key, oldest first."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardjoin.plan.merging import MergeRule
from shardjoin.plan.relation import SortKey
from shardjoin.semantics.engines import Merging
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import INT32, Kind
from shardjoin.shard.aggregate.merging import merge_column, sum_column
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.search import is_text
from shardjoin.shard.keys.take import keep_rows, take, take_rows
from shardjoin.shard.keys.views import Flags, Rows, Words, from_values, values
from shardjoin.shard.sort.order import argsort, order_key
from shardjoin.shard.storage.runs import run_starts


def require_valid(batch: Batch, rule: MergeRule) -> None:
    for column, name, valid in (
        (rule.sign, "Sign", (1, -1)),
        (rule.is_deleted, "is_deleted", (1, 0)),
    ):
        if column is not None:
            found = values(batch[column])
            if len(wrong := found[(found != valid[0]) & (found != valid[1])]):
                message = f"Incorrect data: {name} = {wrong[0]} (must be {valid[0]} or {valid[1]})"
                raise Error(Code.INCORRECT_DATA, message)


def folded(batch: Batch, starts: Rows, rule: MergeRule, *, final: bool) -> Batch:
    """`starts` has the first row of each run. Rows whose sums are zero are still there."""
    edges = np.append(starts, np.int32(batch.rows))
    match rule.merging:
        case Merging.REPLACING:
            return _replaced(batch, edges, rule, final=final)
        case Merging.SUMMING | Merging.AGGREGATING:
            return _aggregated(batch, edges, rule)
        case Merging.COLLAPSING | Merging.VERSIONED_COLLAPSING:
            assert rule.sign
            kept, signs = np.zeros(batch.rows, np.bool_), values(batch[rule.sign])
            if rule.merging is Merging.COLLAPSING:
                _collapse(edges, signs, final, kept)
            else:
                _cancel_pairs(edges, signs, kept)
            return keep_rows(batch, pa.array(kept))
    raise Error(Code.LOGICAL_ERROR, f"No engine merges rows as {rule.merging.name}")


def without_zero_sums(batch: Batch, columns: tuple[Column, ...]) -> Batch:
    """In a Nullable column it is NULL that counts as nothing, as in ClickHouse."""
    kept = pa.repeat(False, batch.rows)
    for column in columns:
        array, zero = batch[column], to_array([column.type.default], column.type)[0]
        kept = pc.or_(kept, array.is_valid() if column.type.nullable else pc.not_equal(array, zero))
    return keep_rows(batch, kept)


def _replaced(batch: Batch, edges: Rows, rule: MergeRule, *, final: bool) -> Batch:
    rows = edges[1:] - np.int32(1)
    if rule.version and len(rows) < batch.rows:
        ranks = order_key(batch, [SortKey(rule.version)])
        if is_text(ranks):
            ranks = pc.rank(ranks, tiebreaker="dense").cast(pa.int64())
        _newest(edges, values(ranks), rows)
    if final and rule.is_deleted:
        rows = rows[values(batch[rule.is_deleted])[rows] == 0]
    return batch if len(rows) == batch.rows else take_rows(batch, rows)


def _aggregated(batch: Batch, edges: Rows, rule: MergeRule) -> Batch:
    count = len(edges) - 1
    if count == batch.rows and not rule.summed_maps:
        return batch
    groups = np.repeat(np.arange(count, dtype=np.int32), np.diff(edges))
    arrays: dict[str, pa.Array] = {}
    for columns, merge in ((rule.summed, sum_column), (rule.combined, merge_column)):
        present = (column for column in columns if column.id in batch.arrays)
        arrays |= {c.id: merge(batch[c], c.type, groups, count) for c in present}
    for flag in (c for c in rule.summed if c.type.kind is Kind.BOOL and c.id in arrays):
        arrays[flag.id] = pc.min_element_wise(
            arrays[flag.id], pa.scalar(1, pa.uint8()), skip_nulls=False
        )
    for keys, numbers in rule.summed_maps:
        arrays |= _summed_map(batch, keys, numbers, groups, count)
    lasts = edges[1:] - np.int32(1)
    arrays |= {c.id: take(batch[c], lasts) for c in rule.latest if c.id in batch.arrays}
    others = {id_: take(a, edges[:-1]) for id_, a in batch.arrays.items() if id_ not in arrays}
    return Batch(others | arrays, count)


def _summed_map(
    batch: Batch, keys: tuple[Column, ...], numbers: tuple[Column, ...], groups: Rows, count: int
) -> dict[str, pa.Array]:
    """The entries of each group's rows become rows, which are summed by key like any others."""
    sizes = batch[keys[0]].value_lengths()
    if not all(batch[column].value_lengths().equals(sizes) for column in (*keys, *numbers)):
        message = f"The arrays of the Nested column with {keys[0]} have different sizes"
        raise Error(Code.SIZES_OF_ARRAYS_DONT_MATCH, message)
    group = Column("", INT32)
    key = (group, *(Column(c.id, c.type.elements[0]) for c in keys))
    summed = tuple(Column(c.id, c.type.elements[0]) for c in numbers)
    arrays = {column.id: batch[column].flatten() for column in (*keys, *numbers)}
    owners = np.repeat(groups, values(sizes))
    entries = Batch(arrays | {group.id: from_values(owners)}, len(owners))
    if entries.rows:
        entries = entries.take(argsort(entries, list(map(SortKey, key))))
        rule = MergeRule(Merging.SUMMING, summed=summed)
        entries = without_zero_sums(
            folded(entries, run_starts(entries, key), rule, final=True), summed
        )
    offsets = pa.array(np.searchsorted(entries[group].to_numpy(), np.arange(count + 1)), pa.int64())
    return {id_: pa.LargeListArray.from_arrays(offsets, entries.arrays[id_]) for id_ in arrays}


@kernel
def _newest(edges: Rows, versions: Words, rows: Rows) -> None:
    """Of the rows with the highest version, the last."""
    for run in range(len(rows)):
        best = edges[run]
        for row in range(edges[run] + 1, edges[run + 1]):
            best = row if versions[row] >= versions[best] else best
        rows[run] = best


@kernel
def _collapse(edges: Rows, signs: NDArray[np.int8], only_states: bool, kept: Flags) -> None:
    """The first cancellation stays if it may be of an older row, and the last state if it holds."""
    for run in range(len(edges) - 1):
        balance, first_cancel, last_state = 0, -1, -1
        for row in range(edges[run], edges[run + 1]):
            balance += signs[row]
            if signs[row] > 0:
                last_state = row
            elif first_cancel < 0:
                first_cancel = row
        if balance != 0 or last_state == edges[run + 1] - 1:
            if balance <= 0 and not only_states:
                kept[first_cancel] = True
            if balance >= 0:
                kept[last_state] = True


@kernel
def _cancel_pairs(edges: Rows, signs: NDArray[np.int8], kept: Flags) -> None:
    """Each row cancels the latest one of the other sign that is still there."""
    standing = np.empty(len(signs), np.int32)
    for run in range(len(edges) - 1):
        count = 0
        for row in range(edges[run], edges[run + 1]):
            if count and signs[standing[count - 1]] != signs[row]:
                count -= 1
            else:
                standing[count] = row
                count += 1
        for place in range(count):
            kept[standing[place]] = True
