"""The bit loops choose the rows that the expression does, and exact arithmetic never wraps."""

import operator
import random

import numpy as np
import pyarrow as pa
import pytest

from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column, Literal
from shardjoin.semantics.functions import call
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import FLOAT64, INT64, STRING, UINT8, UINT64
from shardjoin.shard.batch import Batch, layout
from shardjoin.shard.functions import evaluate_mask, exact
from shardjoin.shard.keys.deferred import Picked, batch_of
from shardjoin.shard.selection import RowSelector

ROWS = (1 << 14) + 37  # the last word is not whole
RELATIONS = ("equals", "notEquals", "less", "lessOrEquals", "greater", "greaterOrEquals")
TYPES = (
    *("Int8", "UInt8", "Nullable(Int16)", "Date", "UInt32", "Int64", "UInt64"),
    *("Decimal(15, 2)", "Nullable(Decimal(5, 1))"),
)
WORDS = [b"", b"a", b"ab", b"b", b"c"]


def numbers(random_, type_):
    """Near zero and at both ends of the type."""
    limits = np.iinfo(layout(type_).to_pandas_dtype())
    edges = [limits.min, limits.min + 1, limits.max - 1, limits.max, *range(max(limits.min, -4), 9)]
    picked = np.array(edges, limits.dtype)[random_.integers(0, len(edges), ROWS + 3)]
    return pa.array(picked, mask=random_.random(ROWS + 3) < 0.2 if type_.nullable else None)[3:]


def condition(draw, pairs, text, depth):
    if depth and draw.random() < 0.8:
        parts = (condition(draw, pairs, text, depth - 1) for _ in range(draw.choice((2, 3))))
        return call(draw.choice(("and", "and", "or")), *parts)
    (column, twin), relation = draw.choice(pairs), draw.choice(RELATIONS)
    constants = [Literal(draw.choice((0, 1, 5)), column.type.plain)]
    if column.type.is_integer:
        constants += [Literal(-(2**63), INT64), Literal(2**64 - 1, UINT64), Literal(255, UINT8)]
    if column.type.is_number:
        constants += [Literal(value, FLOAT64) for value in (0.05, -0.1, 0.055, 1e30, float("nan"))]
    words = (Literal(word, STRING) for word in draw.sample(WORDS, 2))
    return draw.choice(
        (
            call(relation, column, draw.choice(constants)),
            call(relation, draw.choice(constants), column),
            call(relation, column, twin),
            call(relation, text, Literal(draw.choice(WORDS), STRING)),
            call("in", text, *words),
            call("not", call(relation, column, twin)),
        )
    )


def test_generated_conditions():
    random_, draw, text = np.random.default_rng(0), random.Random(0), Column("text", STRING)
    pairs = [
        (Column(name, parse_type(name)), Column(f"{name}'", parse_type(name))) for name in TYPES
    ]
    arrays = {column.id: numbers(random_, column.type) for pair in pairs for column in pair}
    coded = Picked(pa.array(WORDS, layout(STRING)), random_.integers(0, 5, ROWS, np.int32))
    plain = Batch(arrays | {text.id: coded.source.take(coded.rows)}, ROWS)
    counts = set()
    for _ in range(400):
        expr = condition(draw, pairs, text, depth=draw.choice((0, 1, 2)))
        batch = draw.choice((plain, batch_of(arrays | {text.id: coded}, ROWS)))
        expected = evaluate_mask(expr, plain)
        assert RowSelector(expr).mask(batch).equals(expected), expr
        counts.add(expected.true_count)
    assert len(counts) > 100


def test_what_can_fail_sees_only_the_rows_that_reach_it():
    x, zero = Column("x", INT64), Literal(0, INT64)
    batch = Batch({"x": pa.array(np.arange(ROWS) % 100)}, ROWS)
    divides = call("greater", call("intDiv", Literal(10, INT64), x), zero)
    guarded = call("and", call("notEquals", x, zero), divides)
    assert RowSelector(guarded).mask(batch).true_count == 10 * 165
    spared = call("or", call("equals", x, zero), divides)
    assert RowSelector(spared).mask(batch).true_count == 11 * 165
    with pytest.raises(Error, match="Division by zero"):
        RowSelector(call("and", call("less", x, Literal(5, INT64)), divides)).mask(batch)


@pytest.mark.parametrize("name", ["add", "sub", "mul"])
@pytest.mark.parametrize(
    ("a", "b"),
    [(7, -3), (2**63 - 1, 1), (-(2**63), -1), (-(2**63), 1), (2**32, 2**31), (-(2**31), 2**31)],
)
def test_long_arithmetic_is_exact(name, a, b):
    compute = {"add": exact.add, "sub": exact.subtract, "mul": exact.multiply}[name]
    left = np.append(np.zeros(ROWS, np.int64), a)
    for right in (np.append(np.ones(ROWS, np.int64), b), np.array([b])):
        assert int(compute(left, right)[-1]) == getattr(operator, name)(a, b)
        assert int(compute(right, left)[-1]) == getattr(operator, name)(b, a)
