"""Turns a condition into tests, and orders them so that the cheap ones spare the costly."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Call, Column, Expr, columns_in, conjuncts
from shardjoin.semantics.functions import can_fail, is_deterministic
from shardjoin.shard.batch import Batch, layout
from shardjoin.shard.functions import evaluate, evaluate_mask, vectors
from shardjoin.shard.keys.deferred import Picked, coded, pick_rows
from shardjoin.shard.keys.take import true_rows
from shardjoin.shard.keys.views import read_only
from shardjoin.shard.selection import bits as loops
from shardjoin.shard.selection.bits import Bits
from shardjoin.shard.selection.intervals import StoredInterval, is_stored_as_integer

_FEWEST_ROWS = 1 << 14  # fewer are quick as an expression, and need no kernel to be loaded
_SPARSE = 8  # when under one row in so many is left, an expression is computed on those alone
# What a test costs: a comparison the bytes that it reads for each row, and these the rest.
_BY_WORD, _COMPUTED = 17, 18
_ORDERS = {  # whether `less` has its sides swapped, and whether it is negated
    "less": (False, False),
    "greater": (True, False),
    "greaterOrEquals": (False, True),
    "lessOrEquals": (True, True),
}


@dataclass(frozen=True)
class _BitTest:
    cost: int
    narrow: Callable[[Batch, Bits], None]  # clears the bits of the rows that fail, or give NULL


class RowSelector:
    def __init__(self, condition: Expr) -> None:
        self._condition = condition

    def mask(self, batch: Batch) -> pa.BooleanArray:
        """`evaluate_mask`. It may not meet an error in a row that a comparison rules out."""
        if batch.rows < _FEWEST_ROWS or self._test is None:
            return evaluate_mask(self._condition, batch)
        bits = loops.all_set(batch.rows)
        self._test.narrow(batch, bits)
        return loops.as_mask(bits, batch.rows)

    @cached_property
    def _test(self) -> _BitTest | None:
        return _test(self._condition) if is_deterministic(self._condition) else None


def _test(condition: Expr) -> _BitTest:
    if interval := StoredInterval.of(condition):
        return _within(interval)
    columns = list(columns_in(condition))
    if len(columns) == 1 and columns[0].type.is_string and not can_fail(condition):
        return _BitTest(_BY_WORD, partial(_narrow_by_word, condition, columns[0]))
    match condition:
        case Call("and"):
            return _all_of(conjuncts(condition))
        case Call("or", branches):
            tests = list(map(_test, branches))
            return _BitTest(max(test.cost for test in tests), partial(_narrow_to_any, tests))
        case Call(name, (Column() as left, Column() as right)) if name in _ORDERS:
            if left.type.plain == right.type.plain and is_stored_as_integer(left):
                return _ordered(name, left, right)
    return _BitTest(_COMPUTED, partial(_narrow_by_computing, condition, can_fail(condition)))


def _all_of(conditions: Sequence[Expr]) -> _BitTest:
    """What can fail costs the most, so it stays behind all that it was written behind."""
    intervals: dict[Column, StoredInterval] = {}
    tests = []
    for condition in conditions:
        if found := StoredInterval.of(condition):
            intervals[found.column] = intervals.get(found.column, found) & found
        else:
            tests.append(_test(condition))
    tests = sorted((*map(_within, intervals.values()), *tests), key=lambda test: test.cost)

    def narrow(batch: Batch, bits: Bits) -> None:
        for test in tests:
            test.narrow(batch, bits)

    return _BitTest(tests[-1].cost, narrow)


def _narrow_to_any(tests: Sequence[_BitTest], batch: Batch, bits: Bits) -> None:
    undecided = bits.copy()
    for test in tests:
        passing = undecided.copy()
        test.narrow(batch, passing)
        undecided ^= passing
    bits ^= undecided


def _within(interval: StoredInterval) -> _BitTest:
    column, width = interval.column, layout(interval.column.type).byte_width
    if interval.start >= interval.stop:
        return _BitTest(0, lambda batch, bits: bits.fill(0))
    number = np.dtype(f"u{width}").type
    low, span = number(interval.start % 256**width), number(interval.stop - 1 - interval.start)
    return _BitTest(
        width, lambda batch, bits: loops.keep_within(_known(batch, column, bits), low, span, bits)
    )


def _ordered(name: str, left: Column, right: Column) -> _BitTest:
    is_swapped, is_negated = _ORDERS[name]
    sides, type_ = (right, left) if is_swapped else (left, right), layout(left.type)
    is_signed = pa.types.is_signed_integer(type_)
    sign = np.dtype(f"u{type_.byte_width}").type(is_signed << type_.bit_width - 1)
    negation = loops.ALL if is_negated else np.uint64(0)

    def narrow(batch: Batch, bits: Bits) -> None:
        first, second = (_known(batch, side, bits) for side in sides)
        loops.keep_less(first, second, sign, negation, bits)

    return _BitTest(2 * type_.byte_width, narrow)


def _known(batch: Batch, column: Column, bits: Bits) -> loops.Numbers:
    """The column's numbers, once the bits of its NULLs are cleared."""
    array = batch[column]
    if array.null_count:
        loops.keep_flagged(vectors.validity(array), bits)
    return vectors.unsigned(array)


def _narrow_by_word(condition: Expr, column: Column, batch: Batch, bits: Bits) -> None:
    if (text := coded(batch, column)) is None:
        _narrow_by_computing(condition, False, batch, bits)
        return
    words = Batch({column.id: text.source}, len(text.source))
    _narrow_to_words(text, vectors.truth(evaluate(condition, words)), bits)


def _narrow_to_words(text: Picked, passes: vectors.Mask, bits: Bits) -> None:
    codes = np.flatnonzero(passes)
    if not len(codes):
        bits.fill(0)
    elif codes[-1] - codes[0] + 1 == len(codes):
        low, span = np.uint32(codes[0]), np.uint32(len(codes) - 1)
        loops.keep_within(read_only(text.rows.view(np.uint32)), low, span, bits)
    else:
        loops.keep_codes(read_only(text.rows.view()), passes.view(np.uint8), bits)


def _narrow_by_computing(condition: Expr, guarded: bool, batch: Batch, bits: Bits) -> None:
    """`guarded`: whether it must not be computed on the rows that are ruled out."""
    mask = loops.as_mask(bits, batch.rows)
    count = mask.true_count
    if count == batch.rows or (count * _SPARSE > batch.rows and not guarded):
        loops.keep_flagged(vectors.truth(evaluate(condition, batch)), bits)
    elif count:
        rows = true_rows(mask)
        left = pick_rows(batch.select(columns_in(condition)), rows)
        loops.keep_rows(rows, vectors.truth(evaluate(condition, left)).view(np.uint8), bits)
