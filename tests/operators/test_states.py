"""Combinators and stored states, through SQL on two shards, against ClickHouse."""

import re

import pytest

import shardjoin
from tests.support.clickhouse import ClickHouseError, empty_clickhouse

ROWS = """SELECT number AS n, number % 3 AS g, toInt32(n % 7 - 3) AS i, if(n % 4 = 0 OR g = 0, NULL, i) AS ni,
    toLowCardinality(toString(n % 5)) AS s, n % 2 = 0 AND g != 1 AS c, range(n % 4) AS a,
    arrayMap(x -> nullIf(x, 1), a) AS an, arrayMap(x -> x > 0, a) AS ac, map(s, i, 'k', 1) AS m, map(g, ni) AS mn,
    map(s, a) AS ma FROM numbers(60)"""

CALLS = """
    sumArray(a); sumArray(an); countArray(an); uniqArrayIf(a, c); sumIfArray(a, ac); sumArrayOrNull(a); sumDistinctArray(a);
    sumArrayDistinct(a); avgArrayOrDefaultIf(a, c); quantilesArray(0.1, 0.9)(an); sumArrayArray([a, a]); argMaxArray(a, a);
    sumForEach(a); sumForEach(an); countForEachIf(a, c); uniqExactForEach(an); sumOrNullForEach(a); sumIfForEach(a, ac);
    maxForEachArray([a, [7]]); sumMap(m); sumMap(mn); avgMapIf(m, c); uniqMap(m); sumArrayMap(ma); sumForEachMap(ma);
    minMap(m); maxMapArray([m]); sumMap(a, a); minMapIf(a, an, c); maxMap((a, a)); sumMapArray([a], [a]);
    count(); countIf(c); count(ni); countDistinct(s); sum(ni); sumIf(ni, c); avg(i); min(s); argMin(s, n); max((i, s));
    sumOrNullIf(i, c); avgIfOrDefault(i, c); sumDistinct(i); varPop(i); covarPop(i, i); uniq(s, i); uniqCombined(ni);
    quantile(0.3)(ni); quantilesTDigest(0.3, 0.8)(n); quantileExactWeighted(i, n); groupArraySorted(3)(i);
    windowFunnel(9)(n, c, i > 0); retention(c, i > 2); sumCount(i)
"""
CALLS = [call.strip() for call in CALLS.split(";")]


@pytest.fixture(scope="module")
def both():
    clickhouse = empty_clickhouse()
    with shardjoin.connect(shards=2, runtime="inline") as db:
        create = f"CREATE TABLE {{}} ENGINE = MergeTree ORDER BY n AS {ROWS} LIMIT {{}}"
        clickhouse.tsv(create.format("t", 60))
        db.query(create.format("t_local", 0))
        db.query("CREATE TABLE t AS t_local ENGINE = Distributed(test, default, t_local, n)")
        db.query(f"INSERT INTO t {ROWS}")
        yield db, clickhouse


def agree(both, sql):
    db, clickhouse = both
    # Our states have no version of ClickHouse's layout to show.
    expected = clickhouse.tsv(sql).replace("AggregateFunction(1, ", "AggregateFunction(")
    assert db.query(sql).format("TSV").decode() == expected, sql


def combined(call, combinator, argument=None):
    name, parameters, arguments = re.fullmatch(
        r"(\w+)(\((?:[\d., ]+|'.*')\)(?=\())?(\(.*\))", call
    ).groups()
    return f"{name}{combinator}{parameters or ''}{f'({argument})' if argument else arguments}"


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.functions
def test_a_call_and_its_state_agree_with_clickhouse(both, call):
    state, merge, again = (combined(call, *rest) for rest in [("State",), ("Merge", "x"), ("MergeState", "x")])  # fmt: skip
    states = f"SELECT g, {state} AS x FROM t GROUP BY g, n % 5"
    agree(both, f"SELECT g, {call} AS v, toTypeName(v), toTypeName({state}) FROM t GROUP BY g ORDER BY g")  # fmt: skip
    agree(both, f"SELECT g, {merge}, finalizeAggregation({again}) FROM ({states}) GROUP BY g ORDER BY g")  # fmt: skip
    agree(both, f"SELECT {merge} FROM ({states}) WHERE g > 9")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT toTypeName(sumStateIf(ni, c)), toTypeName(medianState(i)), toTypeName(sumStateArray(a)), toTypeName(sumStateForEach(a)) FROM t",
        "SELECT sumSimpleState(i) AS x, toTypeName(x), toTypeName(x + 1), maxSimpleState(ni) AS y, toTypeName(y) FROM t",
        "SELECT quantilesMerge(0.1, 0.7)(x), quantileMerge(x) FROM (SELECT quantileState(0.9)(i) AS x FROM t GROUP BY g)",
        "SELECT countMerge(x), countMergeIf(x, g > 0) FROM (SELECT g, countIfState(c) AS x FROM t GROUP BY g)",
        "SELECT sumMergeArray(x), sumMergeForEach(x) FROM (SELECT sumStateForEach(a) AS x FROM t GROUP BY g)",
        "SELECT g, uniqMerge(x) OVER (ORDER BY g) FROM (SELECT g, uniqState(n) AS x FROM t GROUP BY g) ORDER BY g",
        "SELECT sumMerge(CAST(x AS AggregateFunction(sum, Int32))) FROM (SELECT sumIfState(i, c) AS x FROM t)",
        "SELECT sumMerge(CAST(unhex(hex(toString(x))) AS AggregateFunction(sum, Int32))) FROM (SELECT sumState(i) AS x FROM t)",
        "SELECT finalizeAggregation(defaultValueOfTypeName('AggregateFunction(avg, UInt8)'))",
        "SELECT CAST('a' AS SimpleAggregateFunction(anyLast, LowCardinality(Nullable(String)))) AS x, toTypeName(x)",
        "SELECT toTypeName(defaultValueOfTypeName('AggregateFunction(1, sumMap, Array(UInt8), Array(UInt8))'))",
    ],
)
def test_states_serve_where_clickhouses_do(both, sql):
    agree(both, sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sumMerge(n) FROM t",
        "SELECT sumArray(n) FROM t",
        "SELECT sumArray(a, a) FROM t",
        "SELECT corrArray(a, [1]) FROM t",
        "SELECT sumIfIf(n, c, c) FROM t",
        "SELECT avgSimpleState(n) FROM t",
        "SELECT max(x) FROM (SELECT sumState(n) AS x FROM t)",
        "SELECT avgMerge(x) FROM (SELECT sumState(n) AS x FROM t)",
        "SELECT sumMerge(x) FROM (SELECT sumOrNullState(n) AS x FROM t)",
        "SELECT groupArrayMerge(x) FROM (SELECT groupArrayState(2)(n) AS x FROM t)",
        "SELECT CAST(1 AS SimpleAggregateFunction(sum, UInt8))",
        "SELECT CAST('' AS AggregateFunction(summ, UInt8))",
        "SELECT CAST('' AS AggregateFunction(sum, String))",
    ],
)
def test_wrong_uses_raise_clickhouses_errors(both, sql):
    db, clickhouse = both
    with pytest.raises(ClickHouseError) as theirs:
        clickhouse.tsv(sql)
    with pytest.raises(shardjoin.Error) as ours:
        db.query(sql)
    assert ours.value.code == theirs.value.code


LARGE = "SELECT number AS n, toString(n) AS s, n % 3 AS g FROM numbers(240000)"


@pytest.mark.parametrize(
    "calls",
    [
        "uniq(n), uniq(s), uniq(n / 7), uniq(toInt32(-n)), uniq(n, s), uniq((s, g)), uniq([n, 1]), uniq(toDecimal64(n, 2))",
        "uniq(toUUID(concat('00000000-0000-0000-0000-', leftPad(s, 12, '0'))))",
        "uniqHLL12(n), uniqHLL12(s), uniqHLL12(n, s), uniqHLL12(n % 50), uniqHLL12(toInt16(n))",
        "uniqCombined(n % 100001), uniqCombined(12)(s), uniqCombined64(14)(n), uniqCombined(15)(n, g), uniqCombined64(n % 9001)",
        "quantilesTiming(0.01, 0.1, 0.9)(n / 3), quantileBFloat16(0.3)(n), quantileTDigestIf(0.3)(n * n, n < 2000)",
    ],
)
@pytest.mark.functions
def test_estimates_of_many_values_are_clickhouses(both, calls):
    agree(both, f"SELECT {calls} FROM ({LARGE}) GROUP BY g = 0 ORDER BY g = 0")


@pytest.mark.functions
def test_sketches_are_bounded_and_do_not_depend_on_the_division_of_rows(db):
    rows = "SELECT number AS n, sqrt(intHash32(number)) AS x FROM numbers(300000)"
    names = {"uniq": "", "uniqCombined": "", "quantiles": "(0.001, 0.5, 0.99)", "histogram": "(4)"}
    whole = ", ".join(f"{name}{levels}(x)" for name, levels in names.items())
    states = ", ".join(f"{name}State{levels}(x) AS {name}_" for name, levels in names.items())
    merged = ", ".join(f"{name}Merge{levels}({name}_)" for name, levels in names.items())
    exact = "uniqExact(x), quantilesExactInclusive(0.001, 0.5, 0.99)(x)"
    [(*estimates, count, quantiles)] = db.query(f"SELECT {whole}, {exact} FROM ({rows})").rows()
    parts = f"SELECT {states} FROM ({rows}) GROUP BY least(n % 7, 2)"
    assert db.query(f"SELECT {merged} FROM ({parts})").rows() == [tuple(estimates)]
    assert estimates[:2] == pytest.approx([count, count], rel=0.01)
    assert estimates[2] == pytest.approx(quantiles, rel=1e-4)
    sizes = ", ".join(f"max(length(toString({name}_)))" for name in names)
    assert max(*db.query(f"SELECT {sizes} FROM ({parts})").rows()[0]) < 270_000


def test_the_most_frequent_survive_among_many_others(db):
    rows = "SELECT if(number % 10 < 6, number % 10 % 4, number) AS x FROM numbers(200000)"
    [(top,)] = db.query(f"SELECT approx_top_k(4)(x) FROM ({rows})").rows()
    assert [item for item, *_ in top] == [0, 1, 2, 3]
    for (_, bound, error), count in zip(top, (40000, 40000, 20000, 20000), strict=True):
        assert bound - error <= count <= bound
        assert error < 200
