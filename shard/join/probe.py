"""Matches left batches against one block of right rows. Every kind of join is decided here."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch
from shardjoin.shard.functions import evaluate_mask
from shardjoin.shard.functions.size_limit import in_pieces
from shardjoin.shard.join.asof import AsofIndex
from shardjoin.shard.join.band import banded
from shardjoin.shard.join.gather import RowPicker, gather, survey
from shardjoin.shard.join.index import Index
from shardjoin.shard.join.pairs import Candidates, Pairs, claim, claim_first, expand, mark, matching
from shardjoin.shard.join.sides import KeyPacking, RunningJoin
from shardjoin.shard.join.tables import KeyTable, build_table
from shardjoin.shard.join.tables.bloom import WITH_FILTER
from shardjoin.shard.keys.views import Flags, Rows, filled

_NO_FLAGS = np.zeros(0, np.bool_)


class Probe:
    """Threads may share one, unless the rules give each right row to one left row only."""

    def __init__(
        self,
        join: RunningJoin,
        right: Batch,
        make_table: Callable[[pa.Array], KeyTable] = build_table,
    ) -> None:
        self._join = join
        self._rules = rules = join.rules
        self._block_rows = join.context.settings.max_block_size
        self._right = right
        self._output = RowPicker(right, join.right.output)
        self._residual = RowPicker(right, join.right.residual)
        self.indexes = [self._index(key.column, make_table) for key in join.keys]
        tracked = rules.keep_right or rules.right_once
        self._taken = filled(right.rows, False, np.bool_) if tracked else _NO_FLAGS

    def method(self, *, is_screened: bool) -> str:
        tables = " or ".join(index.method for index in self.indexes)
        if is_screened and not tables.endswith(WITH_FILTER):
            tables += WITH_FILTER
        return tables + ", keys packed" * (self._join.keys[0].packing is KeyPacking.DIGITS)

    def run(self, left: Batch, matched: Flags | None = None) -> Iterator[Batch]:
        """Looks the keys up at once, and makes the rows as they are asked for.

        With `matched`, this block is one of several: the flags are brought up to date, and the
        left rows that end up with no match are the caller's to give.
        """
        leaders = [index.leaders(left) for index in self.indexes]
        if matched is not None and self._rules.left_once:
            for rows in leaders:
                rows[matched] = -1
        if self._join.key_decides:
            if self._rules.left_once or self.indexes[0].unique:
                return self._one_each(left, self.indexes[0].first(left, leaders[0]), matched)
            return self._whole_groups(left, leaders[0], matched)
        if self._rules.left_once and not self._rules.retry:
            return self._one_each(left, self._first_passing(left, leaders), matched)
        return self._all_passing(left, leaders, matched)

    def unmatched_right(self) -> Iterator[Batch]:
        """To be asked for when every left row has been run."""
        if not self._rules.keep_right:
            return
        # Where the key decides, only leaders were marked.
        leaders = self.indexes[0].table.leaders if self._join.key_decides else None
        for start in range(0, self._right.rows, self._block_rows):
            block = slice(start, start + self._block_rows)
            if leaders is None:
                taken = self._taken[block]
            else:
                taken = self._taken[leaders[block]] & (leaders[block] >= 0)
            yield self._join.unmatched_right(self._right.slice(start, len(taken)), taken)

    def _one_each(self, left: Batch, first: Rows, matched: Flags | None) -> Iterator[Batch]:
        if matched is not None:
            matched |= first >= 0
        if self._rules.right_once:
            claim_first(first, self._taken)
        elif self._rules.keep_right:
            mark(first, self._taken)
        pad = self._rules.keep_left and matched is None
        source = RowPicker(left, self._join.left.output)
        if not self._rules.pairs:
            if pad:
                yield self._join.unmatched_left(left, first >= 0)
        elif pad or not survey(first)[0]:
            yield from gather(source, None, self._output, first)
        else:
            pairs = matching(first)
            yield from gather(source, pairs.left, self._output, pairs.right)

    def _whole_groups(self, left: Batch, leaders: Rows, matched: Flags | None) -> Iterator[Batch]:
        if matched is not None:
            matched |= leaders >= 0
        if self._rules.right_once:
            claim_first(leaders, self._taken)
        elif self._rules.keep_right:
            mark(leaders, self._taken)
        if not self._rules.pairs:
            return
        index, source = self.indexes[0], RowPicker(left, self._join.left.output)
        pad = self._rules.keep_left and matched is None
        for pairs in expand(index.ranges(left, leaders), pad, self._block_rows):
            yield from gather(source, pairs.left, self._grouped_output, pairs.right)

    @cached_property
    def _grouped_output(self) -> RowPicker:
        """With the rows of each key side by side, so that they cost one cache miss together."""
        return self._output.in_order(self.indexes[0].groups.rows)

    def _first_passing(self, left: Batch, leaders: Sequence[Rows]) -> Rows:
        first, settled = filled(left.rows, -1, np.int32), filled(left.rows, False, np.bool_)
        for pairs in self._passing(left, leaders, settled, in_rounds=True):
            chosen = claim(pairs, settled, _NO_FLAGS)
            first[chosen.left] = chosen.right
        return first

    def _all_passing(
        self, left: Batch, leaders: Sequence[Rows], matched: Flags | None
    ) -> Iterator[Batch]:
        flags = filled(left.rows, False, np.bool_) if matched is None else matched
        settled = flags if self._rules.left_once else _NO_FLAGS
        source = RowPicker(left, self._join.left.output)
        for pairs in self._passing(left, leaders, settled, in_rounds=False):
            if self._rules.right_once:
                pairs = claim(pairs, settled, self._taken)
            elif self._rules.keep_right:
                mark(pairs.right, self._taken)
            if self._rules.keep_left:
                mark(pairs.left, flags)
            if self._rules.pairs:
                yield from gather(source, pairs.left, self._output, pairs.right)
        if self._rules.keep_left and matched is None:
            yield self._join.unmatched_left(left, flags)

    def _passing(
        self, left: Batch, leaders: Sequence[Rows], settled: Flags, in_rounds: bool
    ) -> Iterator[Pairs]:
        """The candidates that meet the residual."""
        condition, source = self._join.node.residual, RowPicker(left, self._join.left.residual)
        ranges = [i.ranges(left, rows) for i, rows in zip(self.indexes, leaders, strict=True)]
        for pairs in self._candidates.of(ranges, settled, in_rounds):
            self._join.context.check()
            if condition is None:
                yield pairs
                continue
            batches = gather(source, pairs.left, self._residual, pairs.right)
            test, limit = partial(evaluate_mask, condition), self._join.context.memory.limit
            mask = pa.concat_arrays([m for rows in batches for m in in_pieces(test, rows, limit)])
            if mask.true_count:
                yield pairs.filter(mask)

    @cached_property
    def _candidates(self) -> Candidates:
        rules = self._rules
        skips_taken = rules.right_once and (rules.retry or not rules.left_once)
        return Candidates(self.indexes, self._taken if skips_taken else _NO_FLAGS, self._block_rows)

    def _index(self, key: Column, make_table: Callable[[pa.Array], KeyTable]) -> Index:
        self._join.context.check()
        table, asof = make_table(self._right[key]), self._join.node.asof
        if asof:
            return AsofIndex(key, table, self._right, asof)
        index = Index(key, table, self._right.rows)
        # Alternatives are merged by row number, so they must stay in that order.
        return index if len(self._join.keys) > 1 else banded(self._join, index, self._right)
