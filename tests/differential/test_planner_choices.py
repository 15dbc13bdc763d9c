"""What the planner does only for large tables is exact: here it is made to do it for small ones."""

import os
import random
from importlib import import_module

import pytest

import shardjoin
from tests.differential.test_against_one_node import AS_WRITTEN
from tests.test_cases import SPILLING

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "50"))
COLUMNS = "id UInt32, k Int32, n Nullable(UInt16), s String, v Int64"
ROW = "number, {k}, nullIf(number % 7, 3), toString(number % 11), number * 37 % 23 - 5"
TABLES = {  # rows, the value of k, and the sharding key
    "hot": (600, "if(number % 3, 2, number % 50)", "id"),
    "keyed": (120, "number % 60", "k"),
    "loose": (90, "number % 40 + 10", "cityHash64(s)"),
    "tiny": (4, "number * 2", "id"),
}
EAGER = {
    "coordinator.planner.joins": {"FEWEST_FILTERED": 0, "_SELECTIVE": 1e9},
    "coordinator.planner.hot_keys": {"FEWEST_ROWS": 0, "_MOST_COPIED": 1e9},
    "coordinator.planner.join_strategies": {"_WORK": 50},
    "coordinator.planner.tiny_tables": {"_TIMES_SMALLER": 10},
    "plan.rules.aggregate_below_join": {"FEWEST_ROWS": 0, "_ROWS_IN_GROUP": 0},
    "plan.rules.push_keys_below_aggregate": {"_FEWEST_ROWS": 0, "_LARGEST_SHARE": 1e9},
    "plan.rules.share_repeated": {"_FEWER": 1e9},
}
JOINS = ("INNER", "INNER", "LEFT", "RIGHT", "FULL")
SEEN = ("runtime filter", "KeptCopy", "with the key", "Shared", "Numbering", "Scalars")


class QueryMaker(random.Random):
    """Each source has the columns k, n, s and v."""

    def source(self, depth):
        table, key = self.choice(list(TABLES)), self.choice("kns")
        if not depth or self.random() < 0.3:
            return self.choice((table, table, f"(SELECT * FROM {table} WHERE {self.test('')})"))
        below = self.source(depth - 1)
        items = ", ".join(c if c == key else f"max(t.{c}) AS {c}" for c in "knsv")
        return self.choice(
            (
                f"(SELECT {items} FROM {below} t GROUP BY {key})",
                f"(SELECT a.k AS k, b.n AS n, a.s AS s, b.v AS v FROM {self.join(depth - 1)})",
                f"(SELECT k, n, s, v FROM {below} t UNION ALL SELECT k, n, s, v FROM {table})",
                f"(SELECT k, n, s, sum(t.v) OVER (PARTITION BY {key}) AS v FROM {below} t)",
                f"(SELECT k, n, s, v FROM {below} t WHERE {self.test('t.', nested=True)})",
            )
        )

    def test(self, of, *, nested=False):
        table, key = self.choice(list(TABLES)), self.choice("kns")
        plain = (f"{of}v > {self.randrange(15)}", f"{of}k < {self.randrange(30)}", f"{of}s = '3'")
        subqueries = (
            f"{of}{key} {self.choice(('', 'NOT '))}IN (SELECT {key} FROM {table} WHERE v > 9)",
            f"{of}k = (SELECT min(k) + 2 FROM {table})",
            f"{of}v < (SELECT avg(i.v) FROM {table} i WHERE i.k = {of}k)",
        )
        return self.choice(subqueries if nested else plain)

    def join(self, depth):
        left = self.source(depth)
        right = left if self.random() < 0.2 else self.source(depth)
        keys = self.choice(("k", "k", "k", "n", "s", "kn", "ks"))
        on = " AND ".join(f"a.{key} = b.{key}" for key in keys)
        return f"{left} a {self.choice(JOINS)} JOIN {right} b ON {on}"

    def query(self):
        if self.random() < 0.15:
            rows = f"(SELECT * FROM hot ORDER BY v DESC, id LIMIT {self.randrange(1, 200)}) t"
            return f"SELECT id FROM {rows} WHERE {self.test('t.', nested=True)} LIMIT 20"
        side = self.choice("ab")
        calls = ("count()", f"count({side}.n)", f"sum({side}.v)", f"min({side}.n)", "max(a.s)")
        chosen = ", ".join(self.sample(calls, 2))
        where = self.choice(("1", "1", self.test("a."), self.test("b.")))
        key = self.choice(("a.s", "b.n", "a.k % 3"))
        rows = f"{self.join(self.randrange(3))} WHERE {where}"
        totals = self.choice(("", "", "WITH TOTALS"))
        return f"SELECT {key} AS g, {chosen} FROM {rows} GROUP BY g {totals} ORDER BY g"


@pytest.fixture
def db(clickhouse):
    with shardjoin.connect(shards=3, runtime="inline") as db:
        for name, (rows, k, key) in TABLES.items():
            insert = f"INSERT INTO {name} SELECT {ROW.format(k=k)} FROM numbers({rows})"
            clickhouse.tsv(f"CREATE OR REPLACE TABLE {name} ({COLUMNS}) ENGINE = Memory")
            clickhouse.tsv(insert)
            db.query(f"CREATE TABLE {name}_local ({COLUMNS}) ENGINE = MergeTree ORDER BY k")
            engine = f"Distributed(c, default, {name}_local, {key})"
            db.script(f"CREATE TABLE {name} AS {name}_local ENGINE = {engine}; {insert}")
        yield db


def test_each_choice_gives_the_one_node_answer(db, clickhouse, monkeypatch):
    for module, values in EAGER.items():
        for name, value in values.items():
            monkeypatch.setattr(import_module(f"shardjoin.{module}"), name, value)
    clickhouse.tsv(f"SET {AS_WRITTEN}")
    maker, seen = QueryMaker(int(os.environ.get("FUZZ_SEED", "0"))), set()
    for _ in range(EXAMPLES):
        sql = f"{maker.query()} SETTINGS join_use_nulls = {maker.randrange(2)}"
        method = maker.choice(({}, {}, {}, SPILLING | {"max_block_size": 50}))
        assert db.query(sql, method).format("TSV").decode() == clickhouse.tsv(sql), sql
        if len(seen) < len(SEEN):
            plan = db.query(f"EXPLAIN {sql}").format("TSV").decode()
            seen.update(word for word in SEEN if word in plan)
    assert seen == set(SEEN)
