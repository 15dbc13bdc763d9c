"""Grouping against a Python dict: each kind of table, the changes between them, and spilling."""

import random
from collections import Counter
from dataclasses import replace

import pytest

import shardjoin
from shardjoin.plan.relation import Aggregate, LimitBy, Numbers, Phase, Project, Values
from shardjoin.semantics.aggregates import aggregate
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.functions import call, cast, literal
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import UINT8, UINT64
from tests.operators.plans import make_context, run_rows

DIRECT, PACKED, BYTES = "direct table", "hash table of packed keys", "hash table"
COUNT = ((Column("n", UINT64), aggregate("count", [])),)
X = Column("x", UINT64)
RUNS, WORDS = "runs of sorted keys", "hash table of words"
ROWS = 3000


def late(row, usual, unusual):
    """A value that turns up only after a table has been chosen and filled."""
    return unusual if row > ROWS // 2 and row % 7 == 0 else usual


KEYS = {
    "small": (["Int8"], lambda r, i: (r.randint(-128, 127),), DIRECT),
    "rising": (["UInt32"], lambda r, i: (i // 3 * 2,), RUNS),
    "rising, then not": (["UInt32"], lambda r, i: (late(i, i // 2 * 3, 6),), DIRECT),
    "falling": (["Int64"], lambda r, i: (-(2**63) + ROWS - i,), DIRECT),
    "constant": (["UInt64", "Nullable(Nothing)"], lambda r, i: (2**64 - 1, None), RUNS),
    "only null": (["Nullable(Nothing)"], lambda r, i: (None,), DIRECT),
    "nullable": (["Nullable(Int16)"], lambda r, i: (late(i, i % 3, None),), DIRECT),
    "letters": (
        ["String", "FixedString(1)"],
        lambda r, i: (r.choice([b"A", b"R"]), bytes([i % 3])),
        DIRECT,
    ),
    "outlier": (
        ["Int64"],
        lambda r, i: (late(i, i % 50, r.choice([-(2**63), 2**63 - 1])),),
        PACKED,
    ),
    "sparse": (["UInt32"], lambda r, i: (i % 1900 * 2654435761 % 2**32,), PACKED),
    "filling in": (["UInt32"], lambda r, i: (r.randrange(20_000),), DIRECT),
    "floats": (["Float64"], lambda r, i: (r.choice([0.0, -0.0, float("nan"), 1.5]),), PACKED),
    "pair": (["Int32", "Date"], lambda r, i: (i % 900 * 10**6, i % 4 * 9000), PACKED),
    "short": (
        ["Nullable(String)"],
        lambda r, i: (r.choice([None, b"", b"\0", b"\0\0", b"\xff" * 7]),),
        PACKED,
    ),
    "tuple": (
        ["Tuple(Int8, Nullable(String))"],
        lambda r, i: ((i % 3, r.choice([None, b"", b"abc"])),),
        PACKED,
    ),
    "decimals": (["Decimal(38, 2)"], lambda r, i: (late(i, i % 9 - 4, 10**30),), WORDS),
    "lengthening": (
        ["String"],
        lambda r, i: (late(i, b"%d" % (i % 99), b"%023d" % (i % 700)),),
        WORDS,
    ),
    "long": (["String"], lambda r, i: (late(i, b"%09d" % (i % 99), b"%024d" % (i % 700)),), BYTES),
    "zeros": (
        ["String", "Nullable(Int8)"],
        lambda r, i: (b"\0" * (i % 17), late(i, -1, None)),
        WORDS,
    ),
    "wide pair": (["Int64", "Int64"], lambda r, i: (i % 40 << 56, late(i, 0, i % 11 << 56)), WORDS),
    "split": (["String", "String"], lambda r, i: (b"a" * (i % 12), b"a" * (11 - i % 12)), WORDS),
    "arrays": (
        ["Array(Nullable(Int8))"],
        lambda r, i: (tuple(r.choices([None, 0], k=i % 4)),),
        BYTES,
    ),
}


def keyed(name):
    types, make, _ = KEYS[name]
    generator = random.Random(name)
    header = tuple(Column(f"k{i}", parse_type(type_)) for i, type_ in enumerate(types))
    return Values(header, tuple(make(generator, row) for row in range(ROWS)))


def counted(rows):
    return [(repr(row[:-1]), row[-1]) for row in rows]


@pytest.mark.parametrize("name", KEYS)
def test_groups_come_in_first_seen_order(name, tmp_path):
    table, context = keyed(name), make_context(tmp_path, max_block_size=200)
    node = Aggregate(table, table.header, COUNT)
    assert counted(run_rows(node, context)) == list(Counter(map(repr, table.rows)).items())
    assert context.stats[node].method == KEYS[name][2]


@pytest.mark.parametrize("name", KEYS)
def test_spilled_groups_are_the_same(name, tmp_path):
    table = keyed(name)
    context = make_context(tmp_path, max_block_size=700, max_bytes_before_external_group_by=1)
    node = Aggregate(table, table.header, COUNT)
    assert sorted(counted(run_rows(node, context))) == sorted(
        Counter(map(repr, table.rows)).items()
    )
    assert context.stats[node].bytes_spilled


@pytest.mark.parametrize("limit", [0, 1, 30_000])
@pytest.mark.parametrize("name", ["sparse", "lengthening", "floats"])
def test_distinct_keeps_the_order_even_on_disk(name, limit, tmp_path):
    table = keyed(name)
    context = make_context(tmp_path, max_block_size=300, max_bytes_before_external_group_by=limit)
    partial = Aggregate(table, table.header, (), Phase.PARTIAL)
    for node in (
        replace(partial, phase=Phase.WHOLE),
        Aggregate(partial, table.header, (), Phase.FINAL),
    ):
        assert list(map(repr, run_rows(node, context))) == list(
            dict.fromkeys(map(repr, table.rows))
        )


def test_buckets_that_are_too_large_are_parted_again(tmp_path):
    context = make_context(tmp_path, max_block_size=1000, max_bytes_before_external_group_by=1)
    node = Aggregate(Numbers(X, 0, 35_000, 10**9), (X,), COUNT)
    assert sorted(run_rows(node, context)) == [(i * 10**9, 1) for i in range(35_000)]
    assert context.stats[node].bytes_spilled > 2 * 16 * 35_000


def test_grouping_spills_to_stay_within_the_querys_memory(tmp_path):
    context = make_context(tmp_path, limit=2_000_000, spill_at=1_000_000, max_block_size=2000)
    node = Aggregate(Numbers(X, 0, 100_000, 10**9), (X,), COUNT)
    assert len(run_rows(node, context)) == 100_000
    assert context.stats[node].bytes_spilled


@pytest.mark.parametrize("groups", [0, 1, 3])
@pytest.mark.parametrize("name", ["uniqExact", "sumDistinct", "medianExact", "quantileExactInclusive", "uniqExactOrDefault"])  # fmt: skip
@pytest.mark.functions
def test_the_values_of_a_large_group_spill(name, groups, tmp_path):
    key, numbers = Column("key", UINT64), Numbers(Column("n", UINT64), 0, 300_000)
    made = [(X, call("modulo", call("intHash32", numbers.columns[0]), literal(10**6)))]
    made += [(key, cast(call("modulo", numbers.columns[0], literal(groups or 1)), UINT64))]
    rows = Project(numbers, tuple((column, cast(expr, UINT64)) for column, expr in made))
    function = aggregate(name, [X])
    node = Aggregate(rows, (key,) * bool(groups), ((Column("y", function.type), function),))
    context = make_context(tmp_path, limit=2_000_000, spill_at=1_000_000, max_block_size=4000)
    assert sorted(run_rows(node, context)) == sorted(run_rows(node, make_context(tmp_path)))
    assert context.stats[node].bytes_spilled


@pytest.fixture(scope="module")
def db():
    with shardjoin.connect(shards=1, runtime="inline", settings={"max_block_size": 4000}) as db:
        yield db


EVENTS = """SELECT number AS n, number % 9 = 0 AS g, intHash32(number % 50000) AS x,
    if(n % 7 = 0, NULL, if(n % 11 = 0, nan, x % 40000 / 4)) AS f FROM numbers(70000)"""


@pytest.mark.parametrize("grouping", ["", "GROUP BY g ORDER BY g"])
@pytest.mark.parametrize(
    "function",
    [
        "quantilesExactWeighted(0, 0.3, 1)(f, n % 5)",
        "round(entropy(x), 6)",
        "medianExact(DISTINCT f)",
        "groupArray(3)(DISTINCT x), any(x), topK(2)(n % 9 % 4)",
        "groupArray(x % 256)",
        "uniqExactMap(map(n % 3, x))",
        "medianExactForEach([x, n])",
        "finalizeAggregation(uniqExactState(x))",
        "finalizeAggregation(medianExactWeightedState(x % 30000, 2))",
        "windowFunnel(900)(x, n % 2 = 0, n % 3 = 0, n % 997 = 0, n % 5 = 0)",
        "sequenceCount('(?1)(?2)')(x, n % 2 = 0, n % 3 = 0)",
        "deltaSum(x % 100), deltaSumTimestamp(n % 100, x)",
    ],
)
@pytest.mark.functions
def test_a_group_larger_than_memory_has_the_same_answer(db, function, grouping):
    sql = f"SELECT {function} FROM ({EVENTS}) {grouping}"
    spilled = db.query(sql, {"max_memory_usage": 1_500_000})
    assert spilled.rows() == db.query(sql).rows()
    assert spilled.stats.bytes_spilled


@pytest.mark.functions
def test_a_few_large_arrays_are_made_one_at_a_time(tmp_path):
    key, function = Column("key", UINT8), aggregate("groupArray", [X])
    rows = Project(Numbers(X, 0, 400_000), ((X, X), (key, call("modulo", X, literal(20)))))
    node = Aggregate(rows, (key,), ((Column("y", function.type), function),))
    context = make_context(tmp_path, limit=2_000_000, spill_at=1_000_000, max_block_size=4000)
    assert sorted(run_rows(node, context)) == [(n, tuple(range(n, 400_000, 20))) for n in range(20)]


def test_limit_by_spills_and_keeps_the_order(tmp_path):
    key = Column("key", UINT64)
    scattered = cast(call("modulo", call("intHash32", X), literal(70_000)), UINT64)
    rows = Project(Numbers(X, 0, 200_000), ((X, X), (key, call("intHash64", scattered))))
    node = LimitBy(rows, (key,), 2, 1)
    context = make_context(tmp_path, limit=2_000_000, spill_at=1_000_000, max_block_size=4000)
    assert run_rows(node, context) == run_rows(node, make_context(tmp_path))
    assert context.stats[node].bytes_spilled


@pytest.mark.parametrize("name", ["groupUniqArray", "groupArray", "uniqExactState"])
def test_a_result_that_does_not_fit_is_refused(name, tmp_path):
    call = aggregate(name, [X])
    node = Aggregate(Numbers(X, 0, 10**6), (), ((Column("y", call.type), call),))
    context = make_context(tmp_path, limit=2_000_000, spill_at=1_000_000, max_block_size=2000)
    with pytest.raises(Error, match="MEMORY_LIMIT_EXCEEDED"):
        run_rows(node, context)
    assert context.memory.used == 0


def test_partial_gives_up_grouping_rows_that_all_differ(tmp_path):
    rows = tuple((row if row < 100 else 0,) for row in range(1000))
    partial = Aggregate(Values((X,), rows), (X,), COUNT, Phase.PARTIAL)
    context = make_context(tmp_path, max_block_size=100, max_bytes_before_external_group_by=1)
    found = run_rows(Aggregate(partial, (X,), COUNT, Phase.FINAL), context)
    assert dict(found) == Counter(row for (row,) in rows)
    assert context.stats[partial].rows == 1000
