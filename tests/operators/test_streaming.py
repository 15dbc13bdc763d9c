"""The operators that stream, at the edges of their batches."""

from dataclasses import replace

import pyarrow as pa
import pytest

from shardjoin.plan.physical import Input
from shardjoin.plan.relation import (
    Aggregate,
    ArrayJoin,
    Expand,
    Filter,
    Limit,
    LimitBy,
    Numbers,
    Project,
    SortKey,
    Union,
    Values,
)
from shardjoin.plan.sorted_rows import Fill, FillKey
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.functions import call, literal
from shardjoin.semantics.types import INT8, STRING, UINT64, array_of
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.execute import run
from shardjoin.shard.keys.take import true_rows
from tests.operators.plans import make_context, run_rows

X, Y = Column("x", UINT64), Column("y", UINT64)


@pytest.fixture(params=[1, 3, 100])
def context(request, tmp_path):
    return make_context(tmp_path, max_block_size=request.param)


def column_of(node, context):
    return [row[-1] for row in run_rows(node, context)]


def test_numbers_wrap(context):
    assert column_of(Numbers(X, 2**64 - 3, 4, 2), context) == [2**64 - 3, 2**64 - 1, 1, 3]


def test_a_filter_under_a_projection_is_still_counted(context):
    odd = Filter(Numbers(X, 0, 10), call("modulo", X, literal(2)))
    assert column_of(Project(odd, ((Y, call("plus", X, X)),)), context) == [2, 6, 10, 14, 18]
    assert context.stats[odd].rows == 5


@pytest.mark.parametrize(
    ("count", "offset"), [(0, 0), (3, 0), (3, 3), (2, 9), (None, 4), (2**64 - 1, 20)]
)
def test_limit(count, offset, context):
    assert (
        column_of(Limit(Numbers(X, 0, 10), count, offset), context)
        == list(range(10))[offset:][:count]
    )


def test_limit_ends_an_endless_distinct(context):
    endless = Aggregate(Numbers(X, 0, None), (X,), ())
    assert column_of(Limit(endless, 4), context) == [0, 1, 2, 3]


def test_limit_closes_its_input_before_its_last_rows_are_used(context):
    closed = []

    def source():
        try:
            while True:
                yield Batch({"x": to_array([7], UINT64)}, 1)
        finally:
            closed.append(True)

    batches = run(Limit(Input("in", (X,)), 1), replace(context, inputs={"in": source}))
    assert next(batches).rows == 1
    assert closed


@pytest.mark.parametrize(("count", "rows"), [(1, 1), (2, 5), (3, 5), (5, 5), (6, 7)])
def test_limit_with_ties(count, rows, context):
    x = Column("x", UINT64.or_null())
    table = Values((x,), tuple((value,) for value in (1, 2, 2, 2, 2, None, None)))
    assert run_rows(Limit(table, count, ties=(x,)), context) == list(table.rows[:rows])


def test_limit_by(context):
    table = Values((X, Y), tuple((row % 2, row) for row in range(9)))
    assert column_of(LimitBy(table, (X,), 2, 1), context) == [2, 3, 4, 5]
    assert column_of(LimitBy(table, (), 2**64 - 1, 7), context) == [7, 8]


def test_union_goes_by_position(context):
    swapped = Values((Y, X), ((3, 4),))
    assert run_rows(Union((Values((X, Y), ((1, 2),)), swapped), (X, Y)), context) == [
        (1, 2),
        (3, 4),
    ]


def test_expand(context):
    node = Expand(Values((X,), ((5,),)), ((Y, X),), ((Y,), ()), Column("set", UINT64))
    assert run_rows(node, context) == [(5, 5, 0), (5, 0, 1)]


def test_fill_makes_only_the_rows_that_are_read(context):
    node = Fill(Values((X,), ((1,), (2**64 - 1,))), (FillKey(SortKey(X), None, None, 2),), ())
    assert run_rows(Limit(node, 3), context) == [(1,), (3,), (5,)]


def test_array_join(context):
    a, b = Column("a", array_of(INT8)), Column("b", array_of(STRING))
    items = ((Column("i", INT8), a), (Column("s", STRING), b))
    table = Values((a, b), (((), ()), ((1, 2), (b"p", b"q")), ((), ()), ((3,), (b"r",))))
    unrolled = [row[2:] for row in run_rows(ArrayJoin(table, items, keep_empty=True), context)]
    assert unrolled == [(0, b""), (1, b"p"), (2, b"q"), (0, b""), (3, b"r")]
    assert column_of(ArrayJoin(table, items), context) == [b"p", b"q", b"r"]
    with pytest.raises(Error, match="SIZES_OF_ARRAYS_DONT_MATCH"):
        run_rows(ArrayJoin(Values((a, b), (((1,), ()),)), items), context)


@pytest.mark.parametrize("every", [1, 2, 7, 50])
def test_filter_drops_zero_and_null(every, context):
    x = Column("x", UINT64.or_null())
    rows = tuple((1 if row % every else row % 3 and None, row) for row in range(100))
    assert run_rows(Filter(Values((x, Y), rows), x), context) == [row for row in rows if row[0]]


@pytest.mark.parametrize("start", [0, 3, 8, 21])
@pytest.mark.parametrize("rows", [1, 5, 64, 1000])
def test_the_true_rows_of_a_slice_of_a_mask(start, rows):
    flags = [(None, True, False, True, True)[n * n % 11 % 5] for n in range(1100)]
    expected = [n for n, flag in enumerate(flags[start : start + rows]) if flag]
    assert true_rows(pa.array(flags).slice(start, rows)).tolist() == expected
    assert true_rows(pa.array(map(bool, flags)).slice(start, rows)).tolist() == expected
