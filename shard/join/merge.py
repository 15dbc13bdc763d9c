"""The merge join: both sides in key order, joined a range of keys at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain

from shardjoin.plan.relation import SortKey
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import Kind
from shardjoin.shard.batch import Batch
from shardjoin.shard.cores import ONE_CORE, begun
from shardjoin.shard.functions.lists import sorts_as_stored
from shardjoin.shard.join.asof import closest_first
from shardjoin.shard.join.blocks import join_in_blocks
from shardjoin.shard.join.probe import Probe
from shardjoin.shard.join.sides import KeyPacking, RunningJoin
from shardjoin.shard.join.tables.ordered import OrderedKeys, rows_among
from shardjoin.shard.keys.deferred import pick_rows
from shardjoin.shard.keys.encode import behind_hash
from shardjoin.shard.keys.search import KeyValue, Side, is_text, position, value_at
from shardjoin.shard.keys.views import values
from shardjoin.shard.sort.merge import Ranges
from shardjoin.shard.sort.sorter import Sorter

_FEWEST_SEARCHED = 1 << 13
_LEFT_ROWS_PER_SEARCH = 24


def is_presorted(join: RunningJoin) -> bool:
    """Whether the order that the sides come in is that of the join's own key."""
    if not join.node.presorted or join.node.asof or join.keys[0].packing is not KeyPacking.NONE:
        return False
    key = join.node.keys[0]
    types = key.left.type, key.right.type
    return all(type_.kind is not Kind.FLOAT and sorts_as_stored(type_) for type_ in types)


def sort_merge_join(join: RunningJoin, rights: Iterable[Batch]) -> Iterator[Batch]:
    join.stats.method = "sort-merge"
    by_key, asof = (SortKey(join.keys[0].column),), join.node.asof
    right_order = (*by_key, closest_first(asof, asof.right)) if asof else by_key
    with (
        join.budget("sorting the right side of a join") as right_budget,
        join.budget("sorting the left side of a join") as left_budget,
        closing(Sorter(right_order, right_budget, join.context, join.stats)) as right,
        closing(Sorter(by_key, left_budget, join.context, join.stats)) as left,
    ):
        yield from _load(join, rights, right, join.rules.keep_right, join.unmatched_right)
        if not right.rows:
            yield from join.without_right_rows()
            return
        right.seal()
        with closing(join.left.read()) as lefts:
            yield from _load(join, lefts, left, join.rules.keep_left, join.unmatched_left)
        if right.has_spilled and not asof:  # ASOF needs each key's right rows in order
            yield from _join_ranges(join, left.ranges(), right.ranges())
        else:
            yield from merge_join(join, left.finish(), right.finish())


def _join_ranges(join: RunningJoin, left: Ranges, right: Ranges) -> Iterator[Batch]:
    """A table of one range of keys fits the cache, and costs less than merging the runs would."""
    while (bound := right.next_bound()) is not None:
        lefts = left.until(bound, "left")
        if rights := list(right.until(bound, "left")):
            probe = Probe(join, Batch.concat(rights))
            yield from chain.from_iterable(map(probe.run, lefts))
            yield from probe.unmatched_right()
        else:  # the bound itself may have any number of rows
            yield from _without_match(join, lefts)
            yield from join_in_blocks(join, left.until(bound, "right"), right.until(bound, "right"))
    if join.rules.keep_left:
        yield from _without_match(join, left.rest())


def _without_match(join: RunningJoin, lefts: Iterable[Batch]) -> Iterator[Batch]:
    """Reads them all, whether or not they are kept."""
    return (join.unmatched_left(batch) for batch in lefts if join.rules.keep_left)


def merge_join(
    join: RunningJoin, lefts: Iterable[Batch], rights: Iterable[Batch]
) -> Iterator[Batch]:
    """Holds a batch of each side, and no more of one key's rows than the limits allow."""
    is_stateless = not (join.rules.keep_right or join.rules.right_once)
    cores = join.context.cores if is_stateless and join.node.presorted else ONE_CORE
    for batches in cores.map(_started, _merge_steps(join, lefts, rights)):
        yield from batches


def _started(step: Batch | Iterator[Batch]) -> Iterable[Batch]:
    return [step] if isinstance(step, Batch) else begun(step)


def _merge_steps(
    join: RunningJoin, lefts: Iterable[Batch], rights: Iterable[Batch]
) -> Iterator[Batch | Iterator[Batch]]:
    """Joined rows, and work that gives more of them and moves neither side on."""
    key = join.keys[0].column
    left, right = _SortedCursor(lefts, key), _SortedCursor(rights, key)
    while (block := right.pop()) is not None:
        last = value_at(block[key], -1)
        # Rows of the last key that go on in the next batch must be joined together with those.
        whole = position(block[key], last, "left") if right.peek() == last else block.rows
        if whole:
            yield from _join_block(join, left, block.slice(0, whole))
        if whole < block.rows:
            yield from _without_match(join, left.until(last, "left"))
            group = chain([block.slice(whole, block.rows)], right.until(last, "right"))
            yield from join_in_blocks(join, left.until(last, "right"), group)
        if left.peek() is None and not join.rules.keep_right:
            return
    if join.rules.keep_left:
        yield from _without_match(join, iter(left.pop, None))


class _SortedCursor:
    """A place in a sorted stream."""

    def __init__(self, batches: Iterable[Batch], key: Column) -> None:
        self._batches = iter(batches)
        self._key = key
        self._head: Batch | None = None

    def peek(self) -> KeyValue | None:
        """The next row's key, if there is a row."""
        self._head = self.pop()
        return self._head and value_at(self._head[self._key], 0)

    def pop(self) -> Batch | None:
        head, self._head = self._head, None
        return head or next(self._batches, None)

    def until(self, bound: KeyValue, side: Side) -> Iterator[Batch]:
        """The rows before `bound`; with side "right", its own too."""
        while (batch := self.pop()) is not None:
            end = position(batch[self._key], bound, side)
            if end < batch.rows:
                self._head = batch.slice(end, batch.rows)
                if end:
                    yield batch.slice(0, end)
                return
            yield batch


def _join_block(
    join: RunningJoin, left: _SortedCursor, block: Batch
) -> Iterator[Batch | Iterator[Batch]]:
    probe = None
    for piece in left.until(value_at(block[join.keys[0].column], -1), "right"):
        probe = probe or Probe(join, block, OrderedKeys)
        yield _probed(probe, block, piece, join)
    if join.rules.keep_right:
        yield from probe.unmatched_right() if probe else [join.unmatched_right(block)]


def _probed(probe: Probe, right: Batch, left: Batch, join: RunningJoin) -> Iterator[Batch]:
    if (left := _with_keys_of(right, left, join)).rows:
        yield from probe.run(left)


def _with_keys_of(right: Batch, left: Batch, join: RunningJoin) -> Batch:
    """Where the right rows are few, to search for each is quicker than to walk all the left."""
    key = join.keys[0].column
    if join.rules.keep_left or is_text(left[key]) or left.rows < _FEWEST_SEARCHED:
        return left
    lefts, rights = values(left[key]), values(right[key])
    rights = rights[rights.searchsorted(lefts[0]) : rights.searchsorted(lefts[-1], "right")]
    if len(rights) * _LEFT_ROWS_PER_SEARCH > left.rows:
        return left
    return pick_rows(left, rows_among(lefts, rights))


def _load(
    join: RunningJoin,
    batches: Iterable[Batch],
    sorter: Sorter,
    kept: bool,
    unmatched: Callable[[Batch], Batch],
) -> Iterator[Batch]:
    """Sorts the rows that have a key. The others can match nothing, and come out at once."""
    column = join.keys[0].column
    for batch in batches:
        key = batch[column]
        if key.null_count and kept:
            yield unmatched(batch.filter(key.is_null()))
        if key.null_count:
            batch = batch.filter(key.is_valid())
        if is_text(key):  # any order will do, and this one is settled by the first word
            batch = Batch(batch.arrays | {column.id: behind_hash(batch[column])}, batch.rows)
        sorter.add(batch)
