"""What the planner's choices save when the plan runs, in rows and bytes."""

import json
import threading

import pytest

import shardjoin
from shardjoin.coordinator import compiler
from shardjoin.coordinator.planner import hot_keys
from shardjoin.coordinator.runtime.inline import InlineRuntime
from shardjoin.shard.exchange.work import Work
from shardjoin.shard.node import Shard

ROWS = 400_000
SCHEMA = f"""
    CREATE TABLE facts_local (id UInt64, item UInt32, name String, owner UInt32) ENGINE = MergeTree ORDER BY id;
    CREATE TABLE facts AS facts_local ENGINE = Distributed(c, default, facts_local, id);
    INSERT INTO facts SELECT number, intDiv(number, 20), toString(intDiv(number, 20)), if(number % 4, 7, number % 19997) FROM numbers({ROWS});
    CREATE TABLE items_local (item UInt32, name String, size UInt32) ENGINE = MergeTree ORDER BY item;
    CREATE TABLE items AS items_local ENGINE = Distributed(c, default, items_local, item);
    INSERT INTO items SELECT number, toString(number), number % 1000 FROM numbers(20000);
    CREATE TABLE colours_local (id UInt32, colour String) ENGINE = MergeTree ORDER BY id;
    CREATE TABLE colours AS colours_local ENGINE = Distributed(c, default, colours_local, id);
    INSERT INTO colours VALUES (0, 'red'), (1, 'green'), (2, 'blue')
"""


@pytest.fixture(scope="module")
def db():
    with shardjoin.connect(shards=3, runtime="inline") as db:
        db.script(SCHEMA)
        yield db


def rows_by_shard(db, sql, name):
    def steps(step):
        yield step
        for child in step.get("Plans", ()):
            yield from steps(child)

    (tree,) = json.loads(db.query(f"EXPLAIN ANALYZE json = 1 {sql}").rows()[0][0])
    found = (step for step in steps(tree["Plan"]) if step["Node Type"] == name)
    return [[shard["Rows"] for shard in step.get("Shards", ())] for step in found]


def test_planning_reads_no_rows(db):
    sql = "EXPLAIN SELECT (SELECT throwIf(count() > 0) FROM facts)"
    assert db.query(sql).stats.rows_read == 0


def test_a_scalar_subquery_skips_shards_and_granules(db):
    result = db.query("SELECT item FROM facts WHERE id = (SELECT max(number) FROM numbers(301))")
    assert (result.rows(), result.stats.shards_used) == ([(15,)], 1)
    assert result.stats.rows_read < ROWS / 4


@pytest.mark.parametrize(
    "sql",
    [
        "WITH s AS (SELECT owner, count() AS n FROM facts GROUP BY owner) SELECT owner FROM s WHERE n = (SELECT max(n) FROM s)",
        "SELECT item % 3 AS k, count() FROM facts GROUP BY k WITH TOTALS",
        "SELECT item % 3 AS k, count() FROM facts GROUP BY k WITH TOTALS HAVING sum(id) > 0",
        "SELECT (SELECT sum(item) FROM facts) + (SELECT sum(item) FROM facts)",
    ],
)
def test_what_is_named_twice_is_read_once(db, sql):
    assert ROWS <= db.query(sql).stats.rows_read < ROWS + 10


def test_shared_rows_spill(db):
    sql = "SELECT id % 2 AS k, max(name) FROM facts GROUP BY k WITH TOTALS HAVING k + count() > 0"
    result = db.query(sql, {"max_memory_usage": 20_000_000})
    assert (sorted(result.rows()), result.totals) == ([(0, "9999"), (1, "9999")], (0, "9999"))
    assert result.stats.bytes_spilled > 0


@pytest.mark.parametrize("key", ["item", "name", "item, name"])
def test_a_joins_keys_pass_an_exchange_and_an_aggregate(db, key):
    groups = f"(SELECT {key}, uniqExact(id) AS n FROM facts GROUP BY {key}) f"
    sql = f"SELECT sum(n) FROM {groups} JOIN items i USING ({key}) WHERE size = 3"
    assert db.query(sql).rows() == [(400,)]
    assert sum(rows_by_shard(db, sql, "Aggregating")[-1]) < 2000  # of 60,000 partial groups


def test_a_joins_keys_skip_granules_on_other_shards(db):
    groups = "(SELECT item, uniqExact(id) AS n FROM facts GROUP BY item) f"
    result = db.query(f"SELECT sum(n) FROM {groups} JOIN items i USING item WHERE i.name = '5'")
    assert result.rows() == [(20,)]
    assert result.stats.rows_read < ROWS * 0.6


def test_a_subquery_aggregates_only_for_the_outer_rows(db):
    largest = "(SELECT max(id) FROM facts f WHERE f.name = i.name)"
    sql = f"SELECT sum({largest}) FROM items i WHERE size = 3"
    assert db.query(sql).rows() == [(sum((3 + 1000 * n) * 20 + 19 for n in range(20)),)]
    assert sum(rows_by_shard(db, sql, "Aggregating")[-1]) <= 60


@pytest.mark.parametrize(
    ("tables", "rows"),
    [
        ("facts f JOIN items i", ROWS),
        ("facts f LEFT JOIN items i", ROWS),
        ("items i RIGHT JOIN facts f", ROWS),
    ],
)
def test_a_hot_key_stays_spread(db, monkeypatch, tables, rows):
    monkeypatch.setattr("shardjoin.coordinator.planner.join_strategies._WORK", 1000)  # no broadcast
    sql = f"SELECT count(), sum(f.id + i.size) FROM {tables} ON f.owner = i.item"
    (joined,) = rows_by_shard(db, sql, "Join")
    assert sum(joined) == rows and max(joined) < rows * 0.4
    spread = db.query(sql).rows()
    monkeypatch.setattr(hot_keys, "FEWEST_ROWS", 10 * ROWS)
    assert db.query(f"{sql}").rows() == spread
    assert max(rows_by_shard(db, f"{sql}", "Join")[0]) > rows * 0.75


def test_a_hot_key_is_not_copied_where_unmatched_rows_are_kept(db):
    sql = "SELECT count(), sum(f.id + i.size) FROM facts f FULL JOIN items i ON f.owner = i.item"
    assert b"with the key" not in db.query(f"EXPLAIN {sql}").format("TSV")


def test_a_tiny_table_moves_once_and_is_never_stale(db):
    sql = "SELECT colour, count() FROM items JOIN colours ON size = colours.id GROUP BY colour"
    first, second = db.query(sql), db.query(sql)
    assert sorted(second.rows()) == [("blue", 20), ("green", 20), ("red", 20)]
    assert (first.stats.bytes_moved > 0, second.stats.bytes_moved) == (True, 0)
    db.query("INSERT INTO colours VALUES (3, 'grey')")
    assert ("grey", 20) in db.query(sql).rows()


def test_independent_stages_run_side_by_side(db, monkeypatch):
    """Each branch's stage waits until the other's has begun."""
    both, run = threading.Barrier(6, timeout=60), Work._run
    monkeypatch.setattr(Work, "_run", lambda work, stage: (both.wait(), run(work, stage)))
    sql = "SELECT max(id) FROM colours UNION ALL SELECT max(item) FROM items"
    result = db.query(sql, {"max_execution_time": 120})
    assert len(result.rows()) == 2


def test_a_plan_is_kept_until_a_table_changes(db, monkeypatch, keeps_plans):
    made, plan_query = [], compiler.plan_query
    monkeypatch.setattr(compiler, "plan_query", lambda *args: made.append(1) or plan_query(*args))
    db.query("CREATE TABLE kept_local (n UInt8) ENGINE = MergeTree ORDER BY n")
    db.query("CREATE TABLE kept AS kept_local ENGINE = Distributed(c, default, kept_local, n)")
    sql = "SELECT count() FROM kept WHERE n > {least:UInt8}"

    def run(least=1, **settings):
        return db.query(sql, settings, {"least": least}).rows()[0][0], len(made)

    assert [run(), run(), run()] == [(0, 1)] * 3
    db.query("INSERT INTO kept VALUES (2)")
    assert [run(), run(least=2), run(), run(max_threads=1)] == [(1, 2), (0, 3), (1, 3), (1, 4)]


@pytest.mark.parametrize("value", ["now64(9)", "queryID()"])
def test_no_plan_is_kept_with_a_value_of_one_run(db, keeps_plans, value):
    assert len({db.query(f"SELECT {value}").rows()[0] for _ in range(4)}) > 1


def test_no_plan_is_kept_with_the_time_of_an_alias_or_a_view(db, keeps_plans):
    db.script("""
        CREATE TABLE stamped (n UInt8, at DateTime64(6) ALIAS now64(6)) ENGINE = Memory;
        CREATE VIEW clock AS SELECT now64(6) AS at;
        INSERT INTO stamped VALUES (1)
    """)
    for table in ("stamped", "clock"):
        assert len({db.query(f"SELECT at FROM {table}").rows()[0] for _ in range(3)}) == 3


def test_a_kept_plan_draws_new_numbers(db, keeps_plans):
    assert len({db.query("SELECT (SELECT rand64())").rows()[0] for _ in range(3)}) == 3


def test_a_small_broadcast_takes_calls_in_proportion_to_the_shards(monkeypatch):
    calls, ask = [], InlineRuntime.ask
    with shardjoin.connect(shards=8, runtime="inline") as db:
        db.script(SCHEMA.replace(str(ROWS), "10000"))
        monkeypatch.setattr(InlineRuntime, "ask", lambda *args: calls.append(args[2]) or ask(*args))
        sql = "SELECT count(), max(size) FROM facts f JOIN items i USING name WHERE size < 9"
        assert db.query(sql).rows() == [(180, 8)]
    assert calls.count(Shard.fetch) <= 3 * 8
