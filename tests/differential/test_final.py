"""FINAL gives ClickHouse's one-node answer, however rows were sharded, merged and rebalanced.

ClickHouse never merges here, so histories are those whose answer no merge may change: a
cancellation repeats the state that it cancels, and only keys and sums that are not zero are read.
"""

import os
import random

import pytest

import shardjoin
from tests.test_cases import SPILLING

HISTORIES = max(1, int(os.environ.get("FUZZ_EXAMPLES", "300")) // 100)  # for each engine
COLUMNS = "k Int32, s String, p UInt8, v Int64, sign Int8, version UInt8, gone UInt8"
ENGINES = {
    "ReplacingMergeTree": "*",
    "ReplacingMergeTree(version)": "*",
    "ReplacingMergeTree(version, gone)": "*",
    "SummingMergeTree(v)": "k, s, v",
    "CollapsingMergeTree(sign)": "*",
    "VersionedCollapsingMergeTree(sign, version)": "*",
}
ORDERS = ("(k, s)", "(s, k)", "(k % 2, s, k)", "(cityHash64(s), k, s)")
SHARDING_KEYS = ("k", "cityHash64(k, s)", "cityHash64(s)", "rand()", "v", "p", "version")
CONDITIONS = ("1", "k < 2", "s = 'a'", "v > 0", "k = 1 AND v != 2", "k IN (0, 3) OR v < 0")
UPKEEP = ("OPTIMIZE TABLE t FINAL", "OPTIMIZE TABLE t REBALANCE", *["SELECT 1"] * 4)


def history(engine, dice):
    """Rows in the order of their insertion."""
    standing = {}
    for version in range(dice.choice((3, 20, 60))):
        key = dice.randrange(4), dice.choice(("", "a", "a string of more than sixteen bytes"))
        row = (*key, dice.randrange(2), dice.randint(-2, 2))
        if "Collapsing" not in engine:
            yield (*row, 1, dice.randrange(3), dice.randrange(2))
        elif old := standing.pop(key, None):
            yield (*old[:4], -1, *old[5:])
        else:
            standing[key] = (*row, 1, version, 0)
            yield standing[key]


@pytest.mark.parametrize("engine", ENGINES)
def test_generated_histories(engine, clickhouse):
    dice = random.Random(f"{os.environ.get('FUZZ_SEED', '0')} {engine}")
    for _ in range(HISTORIES):
        with shardjoin.connect(shards=dice.randint(1, 4), runtime="inline") as db:
            script = load(db, clickhouse, engine, dice)
            for _ in range(3):
                final = f"t FINAL WHERE {'v != 0' if 'Summing' in engine else 1}"
                rows = f"SELECT {ENGINES[engine]} FROM {final} AND ({dice.choice(CONDITIONS)})"
                joined = f"SELECT * FROM ({rows}) AS a JOIN (SELECT k, v FROM {final}) AS b USING k"
                sql = dice.choice((rows, rows, joined, f"SELECT count() FROM ({rows})"))
                found = db.query(sql, dice.choice(({}, SPILLING))).format("TSV").decode()
                expected = clickhouse.tsv(sql)
                assert sorted(found.splitlines()) == sorted(expected.splitlines()), (script, sql)


def load(db, clickhouse, engine, dice):
    # A merge within one partition must not be able to cancel rows that lie in two.
    partitions = ("tuple()", "k % 2", *["p"] * ("Collapsing" not in engine))
    table = f"({COLUMNS}) ENGINE = {engine} PARTITION BY {dice.choice(partitions)} ORDER BY {dice.choice(ORDERS)}"
    clickhouse.tsv(f"CREATE OR REPLACE TABLE t {table}")
    clickhouse.tsv("SYSTEM STOP MERGES t")
    script = [
        f"CREATE TABLE l {table}",
        f"CREATE TABLE t AS l ENGINE = Distributed(test, default, l, {dice.choice(SHARDING_KEYS)})",
    ]
    rows, is_stray = list(history(engine, dice)), dice.random() < 0.3
    while rows:
        count = dice.choice((1, 2, 9))
        values, rows = ", ".join(map(repr, rows[:count])), rows[count:]
        clickhouse.tsv(f"INSERT INTO t VALUES {values}")
        target = "l" if is_stray and dice.random() < 0.5 else "t"
        script += [f"INSERT INTO {target} VALUES {values}", dice.choice(UPKEEP)]
    db.script(";\n".join(script))
    return ";\n".join(script)
