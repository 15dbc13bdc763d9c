"""Runtime filters: the keys of a join's build side, used to drop rows far down its probe side.

    RunningJoin ── Aggregate ── Exchange ══ Filter ── Read
      │ keys                 ▲ │       ▲         ▲
      └──────────────────────┘ └───────┴─────────┘
         with the first fetch    Bloom filter, and granules outside the keys are not read

plan/key_filters.py says which steps the keys may pass. A source stage serves all of an exchange's
targets, so it filters by their keys together, and only if each has sent its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from shardjoin.plan.key_filters import ProbeKey
from shardjoin.plan.keys import underlying_column
from shardjoin.plan.node import Node, Traits, Unary, over
from shardjoin.plan.physical import Exchange, SourceRead
from shardjoin.plan.relation import Filter, Project, Union
from shardjoin.semantics.expr import Call, Column, Expr, Literal
from shardjoin.semantics.types import UINT8, array_of
from shardjoin.shard.batch import Batch, layout
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.functions import evaluate
from shardjoin.shard.join.sides import CombinedKey, KeyPacking, RunningJoin
from shardjoin.shard.join.tables.bloom import BloomFilter
from shardjoin.shard.keys.compare import hash_rows
from shardjoin.shard.keys.deferred import held_in, pick_rows
from shardjoin.shard.keys.views import Words, read_only, strings, values
from shardjoin.shard.keys.words import LOWEST

_MOST_KEYS = 1 << 20  # on one site: 8 MiB to send
_MOST_LISTED = 1 << 10  # so few are looked for in each granule; of more, only their range
_TRIAL_ROWS = 1 << 16
_USEFUL_SHARE = 0.5  # a filter that passes more than this of its first rows is given up


@dataclass(frozen=True, eq=False)
class KeyFilter:
    key: CombinedKey  # makes the join's one key column
    probe: ProbeKey
    words: Words  # the build side's keys, or their hashes
    drops_rows: bool  # and not only granules

    @cached_property
    def bloom(self) -> BloomFilter:
        return BloomFilter(read_only(self.words))

    @cached_property
    def _is_of_integer(self) -> bool:
        is_integer = pa.types.is_integer(layout(self.probe.exprs[0].type))
        return self.key.packing is KeyPacking.NONE and is_integer

    def passing(self, batch: Batch) -> Batch:
        first, *others = self.probe.exprs
        if isinstance(first, Column) and not others and self._is_of_integer:
            rows = self.bloom.passing(held_in(batch)[first.id])
        else:
            arrays = [evaluate(expr, batch) for expr in self.probe.exprs]
            rows = self.bloom.passing_words(_words(self.key.compute(arrays, batch.rows)))
        return batch if len(rows) == batch.rows else pick_rows(batch, rows)

    def condition(self) -> Expr | None:
        """On a stored integer, for a source to skip by."""
        expr = self.probe.exprs[0]
        column = underlying_column(expr)
        if self.key.packing is not KeyPacking.NONE or not column or not len(self.words):
            return None
        if not pa.types.is_integer(layout(column.type)):
            return None
        if not pa.types.is_integer(wide := layout(expr.type)):
            return None
        bias = -int(LOWEST) if wide == pa.uint64() else 0  # undoes `to_words`
        return _among(column, self.words, bias)


@dataclass(frozen=True, eq=False)
class _Screened(Unary):
    """Its input's rows, less most of those that the filter rules out."""

    filter: KeyFilter

    @property
    def traits(self) -> Traits:
        return Traits("a runtime filter", filterable=self.input.column_set, keeps_order=True)


def probe_side(join: RunningJoin, right: Batch) -> Node:
    """The join's left side, free to drop rows that match none of `right`."""
    node, key = join.node, join.keys[0]
    if join.rules.keep_left or len(join.keys) > 1 or not node.keys:
        return node.left
    drops_rows = node.sends_keys and right.rows <= _MOST_KEYS
    if not drops_rows and key.packing is not KeyPacking.NONE:
        return node.left
    keys = right[key.column].drop_null()
    if not drops_rows and not pa.types.is_integer(keys.type):
        return node.left
    found = KeyFilter(key, ProbeKey.of(node), _words(keys), drops_rows)
    return _pushed(node.left, found, join.context, screens=False)


def with_filters(top: Node, by_target: Sequence[Sequence[KeyFilter]], context: Context) -> Node:
    """A source stage, under the filters that every one of its targets has sent."""
    for first in by_target[0] if by_target else ():
        own = [
            [f for f in sent if (f.key, f.probe) == (first.key, first.probe)] for sent in by_target
        ]
        if all(own):
            words = np.concatenate([each.words for found in own for each in found])
            top = _pushed(top, replace(first, words=words), context, screens=True)
    return top


def _pushed(node: Node, found: KeyFilter, context: Context, *, screens: bool) -> Node:
    """`screens`: whether a step above would gain from rows being dropped here."""
    if isinstance(node, Exchange):
        if found.drops_rows:
            context.key_filters.setdefault(node, []).append(found)
        return node
    if screens and found.drops_rows and not found.probe.saves_work(node):
        return _Screened(_pushed(node, found, context, screens=False), found)
    if isinstance(node, SourceRead):
        condition = found.condition()
        return context.stats.count_as(node.narrowed(condition), node) if condition else node
    inputs = list(node.inputs)
    screens = screens or not isinstance(node, Filter | Project | Union | _Screened)
    for position, probe in found.probe.below(node):
        below = replace(found, probe=probe)
        inputs[position] = _pushed(inputs[position], below, context, screens=screens)
    return context.stats.count_as(over(node, inputs), node)


@operate.register
def _screened(node: _Screened, context: Context) -> Iterator[Batch]:
    return context.bundled(node.input, _while_useful(node.filter, run(node.input, context)))


def _while_useful(found: KeyFilter, batches: Iterator[Batch]) -> Iterator[Batch]:
    seen = passed = 0
    for batch in batches:
        yield (kept := found.passing(batch))
        seen, passed = seen + batch.rows, passed + kept.rows
        if seen >= _TRIAL_ROWS and passed > seen * _USEFUL_SHARE:
            yield from batches


def _words(keys: pa.Array) -> Words:
    if pa.types.is_integer(keys.type):
        return read_only(values(keys))
    return read_only(hash_rows(strings(keys), 0).view(np.int64))


def _among(column: Column, words: Words, bias: int) -> Expr:
    type_, result = column.type.plain, UINT8.or_null() if column.type.nullable else UINT8
    if len(words) <= _MOST_LISTED:
        members = tuple(sorted({word + bias for word in words.tolist()}))
        return Call("_inSet", (column, Literal(members, array_of(type_))), result)
    ends = (("greaterOrEquals", int(words.min())), ("lessOrEquals", int(words.max())))
    bounds = (Call(name, (column, Literal(end + bias, type_)), result) for name, end in ends)
    return Call("and", tuple(bounds), result)
