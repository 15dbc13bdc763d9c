"""Every aggregate against ClickHouse, in value and type, however the rows are divided."""

from dataclasses import replace

import pytest

from shardjoin.plan.relation import Aggregate, Phase, Union, Values
from shardjoin.semantics.aggregates import aggregate, all_aggregates, is_aggregate
from shardjoin.semantics.aggregates.parameters import to_literals
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column, Literal
from shardjoin.semantics.types import FLOAT32, FLOAT64, INT32, STRING, UINT8
from tests.operators.plans import make_context, run_rows, same, select
from tests.support.clickhouse import ClickHouseError, empty_clickhouse

# Group 0 has only NULLs where they are allowed, and group 4 has one row.
COLUMNS = {
    "g": "toUInt8(if(number = 40, 4, number % 4))",
    "c": "if(number % 7 = 0, NULL, number % 3 = 0 AND g != 1)",
    "i8": "toInt8([-128, 127, 0, -1, 5, 127, 3][number % 7 + 1])",
    "i64": "toInt64(if(number % 9 = 0, 9223372036854775807, number * number - 300))",
    "u64": "toUInt64(if(number % 11 = 3, 18446744073709551615, number * 37 % 23))",
    "flag": "toBool(number % 5 = 0)",
    "f32": "toFloat32(number % 13 / 4 - 1)",
    "f64": "multiIf(number IN (1, 40), nan, number = 6, inf, number = 7, -0., number % 6 / 8)",
    "n": "if(g = 0 OR number % 5 = 1, NULL, toInt32(number * 7 % 19 - 9))",
    "d64": "toDecimal64(number * 31 % 17 - 8, 2) / 4",
    "d128": "toDecimal128(number * 5 % 11 - 5, 3) * 1000000000000000000",
    "day": "toDate(number * 1601)",
    "day32": "toDate32('1960-01-01') + number * 200",
    "time": "toDateTime(number * 100000007, 'UTC')",
    "time64": "toDateTime64(number * 13 % 29 / 8, 3, 'UTC')",
    "s": "['', 'b', 'ab', 'a\\0', 'a', '\\xff', 'a longer string', 'a longer one'][number * 3 % 8 + 1]",
    "ns": "if(g = 0 OR number % 3 = 0, NULL, s)",
    "lc": "toLowCardinality(s)",
    "e": "CAST(number % 3 + 1 AS Enum8('z' = 1, 'y' = 2, 'x' = 3))",
    "id": "toUUID(concat(toString(number % 7), '0000000-0000-0000-0000-00000000000', toString(number % 5)))",
    "a": "arrayMap(x -> toInt16((x + number) % 3), range(number % 5))",
    "t": "(toInt8(number % 3), s)",
    "nothing": "NULL",
}
ALL = [name for name in COLUMNS if name not in ("g", "c")]
MODERATE = [name for name in ALL if name not in ("i64", "u64", "d128")]
PAIRS = ["i8, f32", "f32, f32", "n, i8", "f64, f32", "flag, i8", "s, i8", "d64, d64", "nothing, i8"]
BY = [f"{value}, {by}" for value in ("s", "n") for by in ALL if by not in ("id", "a")] + [
    "a, n",
    "a, a",
    "id, id",
    "d128, f64",
]

BY_KEY = ["keys, a", "keys, a, reals", "words, holes", "holes, a", "both", "keys, words", "a, i8"]
FUNNELS = [
    (),
    ("strict_order",),
    ("strict_deduplication",),
    ("strict_increase",),
    ("strict_order", "allow_reentry"),
]
PATTERNS = [
    "(?1)(?2)",
    "(?1).*(?2).*(?3)",
    "(?2).(?1).*",
    "(?1)(?t>8)(?2)",
    "(?1)(?t<=4)(?3)",
    "(?3)(?t==12)(?1)",
    "(?1)(?t<5)",
    "(?4)",
    "(?1",
]
# With ties, which these have none of, the order of the most frequent is open.
TOP = [((2,), "often"), ((), "often"), ((2, 3, "counts"), "often")]
OWN_CALLS = {
    **{name: [((), args) for args in BY_KEY] for name in ("sumMappedArrays", "sumMapWithOverflow", "minMappedArrays", "maxMappedArrays")},
    **{name: [((0.01, *levels), x) for x in ("i8", "f32", "n", "day", "s")] for name, levels in [("quantileDD", ()), ("quantilesDD", (0.0, 0.3, 1.0))]},
    **{name: [((3,), x) for x in ("i8", "n", "s", "t", "d128")] for name in ("groupArrayLast", "groupArraySorted")},
    "groupConcat": [((), "s"), (("-",), "n"), ((", ", 3), "day"), ((), "a")],
    "retention": [((), "flag, odd"), ((), "odd, flag, c"), ((), "flag, i8")],
    "windowFunnel": [((window, *modes), f"{time}, odd, flag, third") for window in (0, 9, 30) for modes in FUNNELS for time in ("row", "tick")],
    "histogram": [((3,), "row"), ((50,), "f32"), ((2,), "s")],
    **dict.fromkeys(("topK", "approx_top_k"), TOP[:2]),
    **{name: [((2,), "often, row")] for name in ("topKWeighted", "approx_top_sum")},
    "simpleLinearRegression": [((), "i8, f32"), ((), "d64, row"), ((), "s, row")],
    **{name: [((pattern,), "row, odd, flag, third") for pattern in PATTERNS] for name in ("sequenceMatch", "sequenceCount")},
    **{name: [(width, x) for width in ((), (3,)) for x in ("i8", "f32", "n", "s")] for name in ("groupArrayMovingSum", "groupArrayMovingAvg")},
    "deltaSum": [((), x) for x in ("i8", "f32", "n", "s")],
    "deltaSumTimestamp": [((), f"{x}, row") for x in ("f32", "n", "s")],
    "anyHeavy": [((), "often")],
}  # fmt: skip
COLUMNS |= {
    "row": "number",
    "tick": "toDateTime(intDiv(number * 7 % 41, 5), 'UTC')",
    "odd": "number % 3 = 1",
    "third": "number % 7 < 3",
    "often": "if(number IN (4, 5, 6, 7), 'rare', 'common')",
    "keys": "arrayMap(x -> toUInt8((x * number) % 4), range(number % 5))",
    "reals": "arrayMap(x -> x / 4, a)",
    "words": "arrayMap(x -> toString(x), keys)",
    "holes": "arrayMap(x -> nullIf(x, 1), a)",
    "both": "(keys, a)",
}
UNLIKE = {
    "singleValueOrNull": ("a", "t", "f64"),
    "sumWithOverflow": ("e",),
    # Between a number and inf, ClickHouse finds nan.
    **dict.fromkeys(("quantilesExactInclusive", "quantilesExactExclusive"), ("f64",)),
}


def calls_of(function):
    """Each as (name, parameters, arguments)."""
    name = function.name
    if name in OWN_CALLS:
        return [
            (name + suffix, p, args + more)
            for p, args in OWN_CALLS[name]
            for suffix, more in [("", ""), ("If", ", c")]
        ]
    if name.startswith("quantile") and function.arguments == (2, 2):
        arguments = [f"{x}, g" for x in ("i8", "f32", "n", "day", "d64", "s")] + ["i8, i8"]
    elif name.startswith("arg"):
        arguments = BY
    elif function.arguments == (2, 2):
        arguments = PAIRS
    elif name.startswith(("var", "stddev", "skew", "kurt")):
        arguments = MODERATE  # with larger values the rounding of squares is all that is left
    elif name.startswith("uniq"):
        arguments = [*ALL, "i8, s", "n, ns"]
    else:
        arguments = [*ALL, ""] if name == "count" else ALL
    arguments = [args for args in arguments if args not in UNLIKE.get(name, ())]
    pairs = ("n, flag", "f32, g") if "quantile" in name else ("i8, n", "i8, f32")
    condition = "flag" if function.keeps_nulls else "c"
    levels = [(0.0, 0.25, 0.5, 1.0)] if name.startswith("quantiles") else [()]
    if name == "quantilesExactExclusive":
        levels = [(0.01, 0.25, 0.5, 0.99)]
    calls = [(name, parameters, args) for parameters in levels for args in arguments]
    if function.parameters == (0, 1) and not name.startswith(("uniq", "groupUniq")):
        calls += [(name, (0.75,) if "quantile" in name else (2,), args) for args in arguments]
    for args in pairs if function.arguments == (2, 2) else ("i8", "n", "s"):
        # There is no Nullable(Tuple) here.
        for suffix in ["Distinct", "OrDefault"] + ["OrNull"] * (name != "sumCount"):
            calls.append((name + suffix, levels[0], args))
            calls.append((f"{name}{suffix}If", levels[0], f"{args}, {condition}"))
        calls.append((f"{name}If", levels[0], f"{args}, {condition}"))
    return calls


def spelled(name, parameters, args):
    return f"{name}{f'({str(parameters)[1:-1].rstrip(chr(44))})' if parameters else ''}({args})"


@pytest.fixture(scope="module")
def oracle():
    clickhouse = empty_clickhouse()
    items = ", ".join(f"{sql} AS {name}" for name, sql in COLUMNS.items() if name != "nothing")
    clickhouse.tsv(f"CREATE TABLE stored ENGINE = Memory AS SELECT {items} FROM numbers(41)")
    return clickhouse


@pytest.fixture(scope="module")
def table(oracle):
    return select(oracle, COLUMNS, "FROM numbers(41)")


def build(table, name, parameters, args):
    by_id = {column.id: column for column in table.header}
    return aggregate(name, [by_id[arg] for arg in args.split(", ") if arg], to_literals(parameters))


def divided(node):
    """As three shards would run it, the second of them empty."""
    rows = node.input.rows
    shards = [replace(node.input, rows=part) for part in (rows[:17], (), rows[17:])]
    partials = tuple(replace(node, input=shard, phase=Phase.PARTIAL) for shard in shards)
    return replace(node, input=Union(partials, partials[0].columns), phase=Phase.FINAL)


SOURCE = "FROM (SELECT *, NULL AS nothing FROM stored)"


def as_case(function):
    """`quantiles` shares all but its last step with `quantile`."""
    marks = [pytest.mark.functions] * function.name.startswith("quantiles")
    return pytest.param(function, id=function.name, marks=marks)


@pytest.mark.parametrize("function", [as_case(f) for f in all_aggregates() if not f.window_only])
def test_agrees_with_clickhouse(function, oracle, table, tmp_path):
    calls = {}
    for call in calls_of(function):
        try:
            calls[spelled(*call)] = build(table, *call)
        except Error as error:
            with pytest.raises(ClickHouseError) as refusal:
                oracle.tsv(f"SELECT {spelled(*call)} {SOURCE}")
            assert error.code == refusal.value.code, spelled(*call)
    items = {f"_{i}": sql for i, sql in enumerate(calls)}
    outputs = tuple((Column(sql, call.type), call) for sql, call in calls.items())
    key = table.header[0]
    for keys, rows, rest in [
        ((key,), table.rows, "GROUP BY g ORDER BY g"),
        ((), table.rows, ""),
        ((), (), "WHERE g > 9"),
    ]:
        expected = select(oracle, items, f"{SOURCE} {rest}")
        whole = Aggregate(replace(table, rows=rows), keys, outputs)
        for node, settings in [
            (whole, {}),
            (divided(whole), {"max_block_size": 13}),
            (divided(whole), {"max_block_size": 13, "max_bytes_before_external_group_by": 1}),
        ]:
            found = sorted(run_rows(node, make_context(tmp_path, **settings)), key=lambda r: r[:1])
            check(calls, [row[len(keys) :] for row in found], expected)


def check(calls, found, expected):
    wrong = []
    for position, (sql, call) in enumerate(calls.items()):
        ours, theirs = ([row[position] for row in rows] for rows in (found, expected.rows))
        if call.name.startswith(("groupUniqArray", "groupArrayLast")):  # in no promised order
            ours, theirs = ([sorted(map(repr, v or ())) for v in side] for side in (ours, theirs))
        if call.type != (type_ := expected.header[position].type):
            wrong.append(f"{sql}: {call.type} for {type_}")
        elif not same(ours, theirs, 1e-5 if call.type == FLOAT32 else 1e-9):
            wrong.append(f"{sql}: {ours} for {theirs}")
    assert not wrong, "\n".join(wrong)


def test_a_weighted_average_keeps_fractions(tmp_path):
    """With whole weights, ClickHouse 26.11 cuts the values to whole numbers and answers 7/3."""
    table = Values((Column("x", FLOAT64), Column("w", INT32)), ((1.5, 1), (3.25, 2)))
    call = aggregate("avgWeighted", table.header)
    node = Aggregate(table, (), ((Column("y", call.type), call),))
    assert run_rows(node, make_context(tmp_path)) == [(8 / 3,)]


def test_aliases_are_clickhouses(oracle):
    known = oracle.tsv("SELECT name, alias_to FROM system.functions WHERE is_aggregate")
    targets = {
        name: target or name for name, target in (line.split("\t") for line in known.splitlines())
    }
    for function in all_aggregates():
        assert {targets[alias] for alias in function.aliases} <= {targets[function.name]}


@pytest.mark.parametrize(
    ("name", "types", "parameters", "code"),
    [
        ("summ", [INT32], [], 46),
        ("count", [INT32, INT32], [], 42),
        ("sumIf", [INT32, INT32], [], 43),
        ("sumIf", [], [], 42),
        ("sum", [INT32], [Literal(1, UINT8)], 133),
        ("quantile", [INT32], [Literal(2, UINT8)], 12),
        ("quantile", [INT32], [Literal(b"a", STRING)], 70),
        ("quantiles", [INT32], [], 42),
        ("groupArray", [INT32], [Literal(0, UINT8)], 36),
    ],
)
def test_wrong_calls(name, types, parameters, code):
    with pytest.raises(Error) as refusal:
        aggregate(name, [Column("x", type_) for type_ in types], parameters)
    assert refusal.value.code == code


@pytest.mark.parametrize("name", ["rankCorr", "sumResample", "anovaStateIf"])
def test_what_we_lack_is_known_and_refused_by_name(name, table, tmp_path):
    assert is_aggregate(name)
    call = build(table, name, (), "i8")
    with pytest.raises(Error, match=f"{name} is not implemented"):
        run_rows(Aggregate(table, (), ((Column("x", call.type), call),)), make_context(tmp_path))
