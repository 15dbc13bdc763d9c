"""Random inserts, ALTERs and mutations, under a view, leave the rows that they leave on one node."""

import os
import random
from itertools import count

import pytest

import shardjoin

SEEDS = range(int(os.environ.get("MIGRATIONS", "4")))
STEPS = 25
TYPES = ("Int32", "Int64", "String", "Nullable(Int64)")


def statements(dice):
    """Each is for the local table, or has {t} where a Distributed table must follow it."""
    columns, names, ids = ["c0"], (f"c{n}" for n in count(1)), count(0, 20)

    def number():
        column = dice.choice(["id", "k", *columns])
        return f"toInt64(ifNull(toInt64OrNull(toString({column})), 3))"

    def condition():
        test = f"{number()} % {dice.randint(2, 5)} = 1"
        return dice.choice([test, test, "k IN (SELECT k FROM default.sums_local WHERE k % 3 = 1)"])

    while True:
        column = dice.choice(columns)
        match dice.randrange(9):
            case 0 | 1:
                rows = f"numbers({next(ids)}, {dice.randint(1, 20)})"
                yield f"INSERT INTO t (id, k, {column}) SELECT number, number % 7, number * 3 FROM {rows}"
            case 2:
                columns.append(next(names))
                default = dice.choice(["", "DEFAULT 5", "DEFAULT id * 2"])
                yield f"ALTER TABLE {{t}} ADD COLUMN {columns[-1]} {dice.choice(TYPES)} {default}"
            case 3 if len(columns) > 1:
                columns.remove(column)
                yield f"ALTER TABLE {{t}} DROP COLUMN {column}"
            case 4:
                columns[columns.index(column)] = new = next(names)
                yield f"ALTER TABLE {{t}} RENAME COLUMN {column} TO {new}"
            case 5:
                yield f"ALTER TABLE t_local UPDATE {column} = {number()} + 1 WHERE {condition()}"
            case 6:
                yield f"ALTER TABLE t_local UPDATE k = k + 1 WHERE {condition()}"
            case 7:
                yield f"ALTER TABLE t_local DELETE WHERE {condition()}"
            case 8:
                yield f"ALTER TABLE t_local CLEAR COLUMN {column} IN PARTITION {dice.randrange(2)}"


@pytest.mark.parametrize("seed", SEEDS)
def test_against_one_node(seed, clickhouse):
    dice = random.Random(seed)
    schema = [
        "CREATE TABLE t_local (id Int64, k Int64, c0 Int64) PARTITION BY id % 2 ORDER BY id",
        "CREATE TABLE sums_local (k Int64, n UInt64) ENGINE = SummingMergeTree ORDER BY k",
        "CREATE MATERIALIZED VIEW feed TO sums_local AS SELECT k, count() AS n FROM t_local GROUP BY k",
        "SET mutations_sync = 2, alter_sync = 2",
    ]
    query = "SELECT * FROM t JOIN (SELECT * FROM sums FINAL) AS s USING (k) ORDER BY id"
    with shardjoin.connect(shards=dice.randint(2, 4), runtime="inline") as db:
        for sql in schema:
            db.query(sql)
            clickhouse.tsv(sql)
        for name in ("t", "sums"):
            key = dice.choice(["k", "k", "rand()"])
            db.query(
                f"CREATE TABLE {name} ENGINE = Distributed(test, default, {name}_local, {key})"
            )
            clickhouse.tsv(f"CREATE TABLE {name} ENGINE = Alias('default', '{name}_local')")
        done = []
        for _, sql in zip(range(STEPS), statements(dice), strict=False):
            done.append(sql)
            clickhouse.tsv(sql.format(t="t_local"))
            for each in dict.fromkeys(sql.format(t=table) for table in ("t_local", "t")):
                db.query(each)
            assert db.query(query).format("TSV").decode() == clickhouse.tsv(query), "\n".join(done)
