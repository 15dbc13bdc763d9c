"""Window functions and aggregates over frames against ClickHouse."""

from functools import partial

import pytest

import shardjoin
from shardjoin.plan.relation import Frame, Numbers, Sort, SortKey, Window
from shardjoin.semantics.aggregates import aggregate, all_aggregates
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column, Literal
from shardjoin.semantics.types import FLOAT64, UINT64
from shardjoin.shard.aggregate.nested import Keyed
from tests.operators.plans import make_context, run_rows, same, select
from tests.support.clickhouse import empty_clickhouse

COLUMNS = {
    "id": "number",
    "p": "multiIf(number < 90, 'big', number < 100, NULL, number = 100, '', 'last')",
    "i": "if(number % 17 = 3, NULL, toInt16(number * 7 % 23 - 11))",
    "f": "multiIf(number % 31 = 0, nan, number = 50, inf, number = 51, -0., number * 5 % 13 / 2)",
    "edge": "[0, 1, 2, 18446744073709551614, 18446744073709551615][number % 5 + 1]",
    "day": "toDate(19000 + number % 40)",
    "d": "toDecimal64(number % 9 - 4, 2) / 8",
    "wide": "toDecimal128(number % 9 - 4, 2) * 10000000000000000000",
    "s": "toString(number * 11 % 14)",
    "a": "range(number % 3)",
    "step": "toUInt8(number % 4)",
    "never": "if(number < 999, NULL, 1)",
    "two": "2",
    "many": "1000",
    "c": "number % 3 = 0",
}
FROM = "FROM numbers(110)"
ANY_ORDER = [
    *("count()", "count(i)", "sum(i)", "sum(edge)", "sum(f)", "sum(d)", "sum(wide)", "avg(d)"),
    *("min(i)", "max(f)", "max(s)", "min(a)", "min(wide)", "sumIf(i, c)", "sumOrNull(step)"),
    *("uniqExact(i)", "uniqExact(s, step)", "sumDistinct(i)", "varSamp(i)", "corr(i, id)"),
    *("median(i)", "quantileExact(f)", "groupBitAnd(i)", "groupBitXor(id)", "maxDistinct(s)"),
    *("uniqExact(never)", "max(never)", "median(never)", "groupArray(never)"),
]
IN_ROW_ORDER = [
    *("first_value(i)", "last_value(s)", "anyLast_respect_nulls(i)", "argMax(id, step)"),
    *("groupArray(i)", "nth_value(i, two)", "nth_value(s, many)", "lagInFrame(i)"),
    *("leadInFrame(s, step)", "lagInFrame(step, two, i)", "leadInFrame(a, two)"),
]
RANKS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]
POSITIONS = [
    *("row_number()", "ntile(two)", "ntile(many)", "lag(s)", "lead(i, step)", "lag(day, many)"),
    *("lead(step, two, many)", "lag(d, two, d)"),
]
BOUNDS = [
    (None, 0),
    (None, None),
    (0, None),
    (-2, 1),
    (0, 0),
    (-5, -2),
    (2, 4),
    (-40, 3),
    (None, -1),
]


@pytest.fixture(scope="module")
def oracle():
    return empty_clickhouse()


@pytest.fixture(scope="module")
def table(oracle):
    return select(oracle, COLUMNS, FROM)


@pytest.fixture(params=[0, pytest.param(1, marks=pytest.mark.functions)], ids=["held", "spilled"])
def new_context(request, tmp_path):
    return partial(make_context, tmp_path, max_block_size=20, max_bytes_before_external_sort=request.param)  # fmt: skip


def window_over(table, functions, partition, order, frame):
    by_id = {column.id: column for column in table.header}
    calls = []
    for sql in functions:
        name, _, args = sql[:-1].partition("(")
        call = aggregate(name, [by_id[arg] for arg in args.split(", ") if arg])
        calls.append((Column(sql, call.type), call))
    parts = tuple(by_id[name] for name in partition)
    keys = tuple(SortKey(by_id[key.split()[0]], "DESC" in key, "FIRST" in key) for key in order)
    ordered = Sort(table, (*map(SortKey, parts), *keys))
    return Window(ordered, parts, keys, frame or Frame(), tuple(calls))


def frame_sql(frame):
    def bound(offset, side):
        if offset:
            return f"{abs(offset)} {'PRECEDING' if offset < 0 else 'FOLLOWING'}"
        return "CURRENT ROW" if offset == 0 else f"UNBOUNDED {side}"

    unit = "ROWS" if frame.rows else "RANGE"
    return f"{unit} BETWEEN {bound(frame.start, 'PRECEDING')} AND {bound(frame.end, 'FOLLOWING')}"


def check(oracle, table, new_context, functions, partition, order, frame=None):
    over = f"PARTITION BY {', '.join(partition)} " if partition else ""
    over += f"ORDER BY {', '.join(order)} " if order else ""
    over += frame_sql(frame) if frame else ""
    source = ", ".join(f"{sql} AS {name}" for name, sql in COLUMNS.items())
    items = {f"_{i}": f"{sql} OVER ({over})" for i, sql in enumerate(functions)}
    expected = select(oracle, items, f"FROM (SELECT {source} {FROM}) ORDER BY id")
    node = window_over(table, functions, partition, order, frame)
    context = new_context()
    rows = sorted(run_rows(node, context), key=lambda row: row[0])
    must_spill = context.settings.max_bytes_before_external_sort and len(partition) < 2
    assert context.stats[node].bytes_spilled or not must_spill
    for position, (column, _) in enumerate(node.calls):
        ours = [row[len(COLUMNS) + position] for row in rows]
        theirs = [row[position] for row in expected.rows]
        assert column.type == expected.header[position].type, column
        assert same(ours, theirs), f"{column} OVER ({over}): {ours}, not {theirs}"


def test_every_window_function_is_tried():
    tried = {sql.partition("(")[0] for sql in IN_ROW_ORDER + RANKS + POSITIONS}
    assert {function.name for function in all_aggregates() if function.window_only} <= tried


@pytest.mark.parametrize("bounds", BOUNDS, ids=str)
def test_rows_frames(bounds, oracle, table, new_context):
    check(oracle, table, new_context, ANY_ORDER + IN_ROW_ORDER, ["p"], ["id"], Frame(True, *bounds))


@pytest.mark.parametrize("bounds", BOUNDS, ids=str)
def test_range_frames(bounds, oracle, table, new_context):
    frame = Frame(False, *bounds)
    check(oracle, table, new_context, ANY_ORDER, ["p"], ["i"], frame)
    for order in ("i DESC", "i NULLS FIRST", "f", "f DESC", "edge", "edge DESC", "day"):
        check(oracle, table, new_context, ["count()", "sum(id)"], ["p"], [order], frame)


@pytest.mark.parametrize("partition", [[], ["p"], ["a", "f"]], ids=str)
def test_ranks_and_neighbours(partition, oracle, table, new_context):
    check(oracle, table, new_context, RANKS + POSITIONS, partition, ["id DESC"])
    for order in (["f"], ["i DESC", "a"], ["wide"]):
        check(oracle, table, new_context, [*RANKS, "count()"], partition, order)


@pytest.mark.parametrize(
    ("function", "order", "frame", "code"),
    [
        ("lag(s, d)", ["id"], None, 43),
        ("nth_value(s, step)", ["id"], None, 36),
        ("lag(s, edge)", ["id"], None, 36),
        ("count()", ["id", "i"], Frame(start=-1), 36),
        ("count()", ["s"], Frame(start=-1), 48),
    ],
)
def test_refusals(function, order, frame, code, table, tmp_path):
    with pytest.raises(Error) as refusal:
        run_rows(window_over(table, [function], [], order, frame), make_context(tmp_path))
    assert refusal.value.code == code


def test_wide_frames_over_many_rows(tmp_path):
    """Row by row, these frames would take billions of steps."""
    x, rows, width = Column("x", UINT64), 100_000, 50_000
    calls = [aggregate(name, [x]) for name in ("min", "sum", "uniqExact", "varPop")]
    calls.append(aggregate("quantile", [x], [Literal(0.25, FLOAT64)]))
    outputs = tuple((Column(call.name, call.type), call) for call in calls)
    node = Window(Numbers(x, 0, rows), (), (SortKey(x),), Frame(True, 1 - width, 0), outputs)
    last, frame = run_rows(node, make_context(tmp_path))[-1], range(rows - width, rows)
    spread, quartile = (width**2 - 1) / 12, frame[0] + (width - 1) / 4
    assert same(last, (rows - 1, frame[0], sum(frame), width, spread, quartile))


def test_only_the_open_partition_counts_towards_memory(tmp_path):
    x, call = Column("x", UINT64), aggregate("row_number", [])
    outputs = ((Column("n", UINT64), call),)
    context = make_context(tmp_path, limit=200_000, spill_at=100_000, max_block_size=1000)
    assert (
        len(run_rows(Window(Numbers(x, 0, 50_000), (x,), (), Frame(), outputs), context)) == 50_000
    )
    assert not any(stats.bytes_spilled for stats in context.stats.values())


@pytest.mark.parametrize("frame", [Frame(), Frame(end=None), Frame(False, -30_000, 7)], ids=str)
@pytest.mark.functions
def test_a_large_partition_spills(frame, tmp_path):
    x = Column("x", UINT64)
    names = ["sum", "max", "lag", "avg"] + ["uniqExact", "medianExact"] * (frame.end is None)
    calls = [aggregate("rank", []), *(aggregate(name, [x]) for name in names)]
    outputs = tuple((Column(call.name, call.type), call) for call in calls)
    node = Window(Numbers(x, 0, 100_000), (), (SortKey(x),), frame, outputs)
    context = make_context(tmp_path, limit=2_000_000, spill_at=1_000_000, max_block_size=4000)
    assert run_rows(node, context) == run_rows(node, make_context(tmp_path))
    assert context.stats[node].bytes_spilled


@pytest.mark.parametrize("frame", ["", "ROWS BETWEEN 50000 PRECEDING AND 9000 PRECEDING"])
@pytest.mark.functions
def test_moving_frames_wider_than_memory(frame):
    calls = ["uniqExact(f)", "uniq(n)", "uniqExactIf(toString(f), n % 2, n % 3 = 0)", "median(f)"]
    calls += ["quantilesExact(0.1, 0.9)(f)", "uniqExactIf(n, n > 1e9)", "medianIf(f, n > 1e9)"]
    rows = """SELECT number AS n, if(n % 7 = 0, NULL, if(n % 11 = 0, nan, intHash32(n) % 9999)) AS f
        FROM numbers(80000)"""
    sql = f"SELECT {', '.join(f'{call} OVER w' for call in calls)} FROM ({rows})"
    sql += f" WINDOW w AS (ORDER BY n {frame})"
    with shardjoin.connect(shards=1, runtime="inline", settings={"max_block_size": 4000}) as db:
        spilled = db.query(sql, {"max_memory_usage": 2_500_000})
        assert spilled.format("TSV") == db.query(sql).format("TSV")


@pytest.mark.parametrize("frame", [Frame(), Frame(end=None)], ids=["running", "whole"])
def test_arrays_over_frames_count_towards_memory(frame, tmp_path):
    x = Column("x", UINT64)
    call = aggregate("groupArray", [x])
    node = Window(
        Numbers(x, 0, 100_000), (), (SortKey(x),), frame, ((Column("a", call.type), call),)
    )
    with pytest.raises(Error, match="MEMORY_LIMIT_EXCEEDED"):
        run_rows(node, make_context(tmp_path, limit=30_000_000, spill_at=15_000_000))


WIDE_ROWS = """SELECT number AS id, intDiv(number, 1500) AS p, intDiv(number * number, 9000) AS k,
    if(number % 11 = 0, NULL, number * 7 % 601) AS i, [i, number % 5] AS a, map(number % 3, id) AS m
    FROM numbers(1700)"""
STATES = ["sum", "max", "any", "avg", "uniq", "uniqExact", "uniqHLL12", "quantileExact", "quantile"]


@pytest.mark.parametrize(
    "frame",
    [
        "ORDER BY id",
        "ORDER BY id ROWS BETWEEN 700 PRECEDING AND 2 PRECEDING",
        "ORDER BY k RANGE BETWEEN CURRENT ROW AND 90 FOLLOWING",
    ],
)
def test_wide_frames_of_combinators_and_sketches(db, oracle, frame):
    ordered = "RANGE" not in frame
    names = [name for name in STATES if ordered or name != "any"]
    calls = [f"{name}Array(a)" for name in names]
    calls += [f"{name}Merge(initializeAggregation('{name}State', i))" for name in names]
    calls += ["uniq(i)", "uniqHLL12(i)", "uniqCombined(i)", "sumMap(m)", "sumOrDefault(i)"]
    calls += ["sumDistinct(i)", "uniqArrayMerge(initializeAggregation('uniqArrayState', a))"]
    calls += ["groupArray(2)(i)"] * ordered
    items = ", ".join(f"{call} OVER w" for call in calls)
    sql = f"SELECT {items} FROM ({WIDE_ROWS}) WINDOW w AS (PARTITION BY p {frame}) ORDER BY id"
    ours = db.query(sql).format("TSV").decode()
    for line, expected in zip(ours.splitlines(), oracle.tsv(sql).splitlines(), strict=True):
        assert line == expected


def test_running_estimates_of_many_values_are_clickhouses(db, oracle):
    days = """SELECT intDiv(number * number, 3000000000) AS day, uniqState(number) AS users,
        groupArray(number) AS ids FROM numbers(200000) GROUP BY day"""
    sql = f"""SELECT uniqMerge(users) OVER w, uniqMerge(users) OVER (w ROWS 3 PRECEDING),
        uniqArray(ids) OVER w, uniqCombinedArray(arraySlice(ids, 1, 3000)) OVER w FROM ({days}) WINDOW w AS (ORDER BY day) ORDER BY day"""
    assert db.query(sql).format("TSV").decode() == oracle.tsv(sql)


def test_a_running_window_gives_its_state_each_row_a_bounded_number_of_times(db, monkeypatch):
    fed, add = [], Keyed.add
    monkeypatch.setattr(Keyed, "add", lambda *all: fed.append(len(all[1].ids)) or add(*all))
    sql = "SELECT sumMap(map(1, number)) OVER (ORDER BY number) AS m FROM numbers(10000)"
    assert db.query(f"SELECT max(m[1]) FROM ({sql})").rows() == [(49995000,)]
    assert sum(fed) < 100 * 10000
