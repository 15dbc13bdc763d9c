"""One running join, and its inputs cut down to keys and the columns that are needed."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce

import numpy as np
import pyarrow as pa

from shardjoin.plan.node import Node
from shardjoin.plan.physical import JoinKey, JoinRows
from shardjoin.semantics.expr import Column, columns_in
from shardjoin.semantics.types import INT64, STRING
from shardjoin.shard.batch import Batch, layout
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import run
from shardjoin.shard.functions.vectors import from_bits, validity, with_validity
from shardjoin.shard.join.gather import unmatched
from shardjoin.shard.join.rules import rules_of
from shardjoin.shard.keys.deferred import batch_of, held_in
from shardjoin.shard.keys.digits import Ranges, to_codes
from shardjoin.shard.keys.encode import encode
from shardjoin.shard.keys.views import Flags, from_strings, from_values
from shardjoin.shard.keys.words import fits_word, packed_in_word, side_by_side, to_words
from shardjoin.shard.spill import Budget


class KeyPacking(Enum):
    NONE = auto()  # one number or string
    WORD = auto()  # numbers of 64 bits in all
    WORDS = auto()  # more numbers than that
    DIGITS = auto()  # the same, once the right side's ranges are known to fit one word
    ENCODED = auto()  # anything else


@dataclass(frozen=True)
class CombinedKey:
    """Equalities that hold together, as one column of Int64 or String that both sides gain.

    It is NULL in a row that can match nothing. With no equalities it is the same in every row.
    """

    parts: tuple[JoinKey, ...]
    column: Column
    packing: KeyPacking
    ranges: Ranges = ()  # for DIGITS

    @classmethod
    def of(cls, parts: tuple[JoinKey, ...], number: int) -> CombinedKey:
        layouts = [layout(part.left.type) for part in parts]
        null_is_value = any(
            part.null_safe and (part.left.type.nullable or part.right.type.nullable)
            for part in parts
        )
        numbers = all(map(fits_word, layouts))
        if null_is_value or not (numbers or layouts == [pa.large_binary()]):
            packing = KeyPacking.ENCODED
        elif len(parts) == 1:
            packing = KeyPacking.NONE
        else:
            packing = (
                KeyPacking.WORD if sum(t.byte_width for t in layouts) <= 8 else KeyPacking.WORDS
            )
        is_word = numbers and packing in (KeyPacking.NONE, KeyPacking.WORD)
        return cls(parts, Column(f"\0key {number}", INT64 if is_word else STRING), packing)

    def compute(self, arrays: Sequence[pa.Array], rows: int) -> pa.Array:
        """The key. It need not be NULL where one of the arrays is."""
        match self.packing:
            case KeyPacking.NONE if isinstance(arrays[0], pa.Int64Array | pa.LargeBinaryArray):
                return arrays[0]
            case KeyPacking.NONE:
                return from_values(to_words(arrays[0]))
            case KeyPacking.WORD:
                return from_values(packed_in_word(arrays, rows))
            case KeyPacking.WORDS:
                return from_strings(side_by_side(arrays))
            case KeyPacking.DIGITS:
                return from_values(to_codes(list(map(to_words, arrays)), self.ranges, rows)[0])
        return from_strings(encode(arrays))


class Side:
    def __init__(self, join: RunningJoin, source: Node, is_left: bool) -> None:
        node, own = join.node, set(source.columns)
        self.source = source
        self.output = tuple(column for column in node.output if column in own)
        self.residual = tuple(own & columns_in(node.residual)) if node.residual else ()
        self.asof = (node.asof.left if is_left else node.asof.right) if node.asof else None
        self._context = join.context
        self._kept = (*self.output, *self.residual, *filter(None, [self.asof]))
        self._keys = {k: [p.left if is_left else p.right for p in k.parts] for k in join.keys}

    def read(self) -> Generator[Batch, None, None]:
        """The side's rows with their keys."""
        for batch in run(self.source, self._context):
            yield self.keyed(batch)

    def keyed(self, batch: Batch) -> Batch:
        keys = {
            key.column.id: self._key(key, [batch[c] for c in columns], batch)
            for key, columns in self._keys.items()
        }
        held = held_in(batch)
        return batch_of({column.id: held[column.id] for column in self._kept} | keys, batch.rows)

    def _key(self, key: CombinedKey, arrays: list[pa.Array], batch: Batch) -> pa.Array:
        computed = key.compute(arrays, batch.rows)
        matchable = [
            validity(array)
            for array, part in zip(arrays, key.parts, strict=True)
            if array.null_count and not part.null_safe and array is not computed
        ]
        if self.asof and (missing := batch[self.asof].is_null(nan_is_null=True)).true_count:
            matchable.append(~from_bits(missing))
        return with_validity(computed, reduce(np.logical_and, matchable)) if matchable else computed


class RunningJoin:
    def __init__(
        self, node: JoinRows, context: Context, keys: tuple[CombinedKey, ...] = ()
    ) -> None:
        self.node = node
        self.context = context
        self.stats = context.stats[node]
        self.rules = rules_of(node)
        alternatives = node.alternatives if node.alternatives and not node.keys else (node.keys,)
        self.keys = keys or tuple(CombinedKey.of(parts, n) for n, parts in enumerate(alternatives))
        self.left = Side(self, node.left, is_left=True)
        self.right = Side(self, node.right, is_left=False)

    @property
    def key_decides(self) -> bool:
        """Whether every pair with equal keys matches."""
        return self.node.residual is None and len(self.keys) == 1

    def budget(self, purpose: str) -> Budget:
        return Budget(self.context, purpose, self.node.max_bytes, self.node.max_rows)

    def unmatched_left(self, batch: Batch, matched: Flags | None = None) -> Batch:
        return unmatched(batch, self.left.output, self.right.output, matched)

    def unmatched_right(self, batch: Batch, matched: Flags | None = None) -> Batch:
        return unmatched(batch, self.right.output, self.left.output, matched)

    def without_right_rows(self) -> Iterator[Batch]:
        """What the join gives for an empty right side. The left is read only if it is kept."""
        self.stats.method = "empty right side"
        if self.rules.keep_left:
            yield from map(self.unmatched_left, run(self.node.left, self.context))
