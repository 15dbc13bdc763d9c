"""The bytes of a state are part of the stored format: states.txt holds those of version 1.

A line is never changed. `ADD_STATES=1 pytest` adds one for each call that has none.
"""

import os
import random
from pathlib import Path

import pytest

import shardjoin
from shardjoin.semantics.aggregates import all_aggregates
from shardjoin.semantics.aggregates.registry import take_apart
from tests.operators.test_states import combined

GOLDEN = Path(__file__).with_name("states.txt")
ROWS = """(SELECT toUInt8(number + 1) AS n, toInt32(7 - 4 * number) AS i, nullIf(n, 2) AS holes, n / 4 AS f, n > 1 AS c,
    ['a', '', 'bcd'][n] AS s, range(n) AS a, toDecimal32(f, 2) AS d, toDate(n) AS day FROM numbers(3))"""
ENDINGS = "Exact ExactLow ExactHigh ExactInclusive ExactExclusive TDigest BFloat16 Timing"
WEIGHTED = "Deterministic ExactWeighted TDigestWeighted BFloat16Weighted TimingWeighted"
CALLS = [
    *(f"{name}(i)" for name in "count sum avg min max any anyLast any_respect_nulls anyLast_respect_nulls uniqExact uniq uniqHLL12 uniqCombined uniqCombined64 uniqUpTo anyHeavy singleValueOrNull entropy deltaSum groupArrayMovingSum groupArrayMovingAvg sumWithOverflow sumCount skewPop skewSamp kurtPop kurtSamp varPop varSamp stddevPop stddevSamp groupArray groupUniqArray groupConcat groupBitAnd groupBitOr groupBitXor topK approx_top_k".split()),  # noqa: SIM905
    *(f"{name}(i, n)" for name in "avgWeighted argMin argMax covarPop covarSamp corr simpleLinearRegression topKWeighted approx_top_sum deltaSumTimestamp".split()),  # noqa: SIM905
    *(f"{name}(a, a)" for name in ("sumMappedArrays", "sumMapWithOverflow", "minMappedArrays", "maxMappedArrays")),
    *(f"{stem}{ending}(0.5)(f)" for stem in ("quantile", "quantiles") for ending in ["", *ENDINGS.split()]),
    *(f"{stem}{ending}(0.5)(f, n)" for stem in ("quantile", "quantiles") for ending in WEIGHTED.split()),
    *("quantileDD(0.01)(n)", "quantilesDD(0.01, 0.5)(n)", "histogram(2)(f)", "groupArrayLast(2)(s)", "groupArraySorted(2)(s)"),
    *("retention(c, c)", "windowFunnel(5)(n, c, c)", "sequenceMatch('(?1)')(n, c, c)", "sequenceCount('(?1)')(n, c, c)"),
    *("sum(holes)", "sum(d)", "sum(f)", "sum(toInt256(i))", "max(holes)", "any_respect_nulls(holes)", "uniq(s)", "uniq(s, i)", "uniq([s])"),
    *("groupArray((s, holes, a, d, day, map(s, f), toFixedString(s, 3), toInt128(i), reinterpretAsUUID(s)))", "uniqHLL12Array(range(20))"),
    *("sumIf(i, c)", "sumDistinct(i)", "sumOrNull(i)", "avgOrDefault(i)", "sumForEach(a)", "avgMap(map(s, i))"),
]  # fmt: skip


@pytest.fixture(scope="module")
def db():
    with shardjoin.connect(shards=1, runtime="inline") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def golden(db):
    """For each call: the state's type, its bytes, and the result that they finish as."""
    lines = GOLDEN.read_text().splitlines()
    known = {call: tuple(rest) for call, *rest in (line.split("\t") for line in lines)}
    if os.environ.get("ADD_STATES"):
        known = {call: known.get(call) or made_now(db, call) for call in CALLS}
        GOLDEN.write_text("".join("\t".join([call, *rest]) + "\n" for call, rest in known.items()))
    return known


def made_now(db, call):
    items = f"toTypeName({combined(call, 'State')} AS x), hex(toString(x)), toJSONString([{call}])"
    return db.query(f"SELECT {items} FROM {ROWS}").rows()[0]


def finished(db, type_, state):
    sql = "SELECT toJSONString([finalizeAggregation(CAST(unhex({state:String}), {type:String}))])"
    return db.query(sql, parameters={"state": state, "type": type_}).rows()[0][0]


def test_every_aggregate_has_a_golden_state():
    stored = {take_apart(call.partition("(")[0])[0] for call in CALLS}
    assert {f.name for f in all_aggregates() if not f.window_only} <= stored


@pytest.mark.parametrize("call", CALLS)
def test_version_1_is_written_and_read(db, golden, call):
    type_, state, result = golden[call]
    assert finished(db, type_, state) == result
    assert made_now(db, call) == golden[call]


@pytest.mark.parametrize(
    ("state", "name"),
    [
        ("0900000000000000", "INCORRECT_DATA"),  # ClickHouse's
        ("534A01", "INCORRECT_DATA"),
        ("534A01090000000000000000", "INCORRECT_DATA"),
        ("534A020900000000000000", "UNKNOWN_FORMAT_VERSION"),
    ],
)
def test_other_bytes_are_refused_before_they_are_stored(db, state, name):
    db.query("CREATE OR REPLACE TABLE t (x AggregateFunction(sum, Int32)) ENGINE = MergeTree ORDER BY ()")  # fmt: skip
    escaped = "".join(f"\\x{byte:02x}" for byte in bytes.fromhex(state))
    for source in (f"SELECT unhex('{state}')", f"VALUES ('{escaped}')", f"FORMAT TSV\n{escaped}"):
        with pytest.raises(shardjoin.Error) as refusal:
            db.query(f"INSERT INTO t {source}")
        assert refusal.value.name == name
    assert db.query("SELECT count() FROM t").rows() == [(0,)]


def test_a_damaged_state_is_refused_or_gives_a_value(db, golden):
    rng, refused = random.Random(1), 0
    for type_, state, _ in golden.values():
        damaged = bytearray.fromhex(state)
        damaged[rng.randrange(3, min(len(damaged), 24))] ^= 1 << rng.randrange(8)
        try:
            finished(db, type_, damaged.hex())
        except shardjoin.Error as error:
            assert error.name == "INCORRECT_DATA", type_
            refused += 1
    assert refused > 10


def test_states_survive_a_dump_and_a_merge(db):
    columns = "k UInt8, u AggregateFunction(uniq, String), m SimpleAggregateFunction(maxMap, Map(String, UInt64))"
    db.query(f"CREATE OR REPLACE TABLE t ({columns}) ENGINE = AggregatingMergeTree ORDER BY k")
    rows = "SELECT 1, uniqState(toString(number)), maxMap(map(toString(number % 2), number)) FROM numbers({}, 5)"
    db.query(f"INSERT INTO t {rows.format(0)}")
    dump = db.query(rows.format(3)).format("TSV")
    db.query("INSERT INTO t FORMAT TSV\n" + dump.decode(errors="surrogateescape"))
    db.query("OPTIMIZE TABLE t FINAL")
    assert db.query("SELECT finalizeAggregation(u), m FROM t").rows() == [(8, {"0": 6, "1": 7})]
