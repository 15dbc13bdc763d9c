import pytest

import shardjoin
from shardjoin.coordinator.storage.transaction import Transaction
from tests.sql.test_altering import fails, joins_in_place, value

SOURCE = """
CREATE TABLE src_local (k UInt32, v UInt32) ENGINE = MergeTree ORDER BY k;
CREATE TABLE src AS src_local ENGINE = Distributed(test, default, src_local, k);
CREATE TABLE dst_local AS src_local;
CREATE TABLE dst AS src_local ENGINE = Distributed(test, default, dst_local, k);
"""
FILL = "INSERT INTO src SELECT number % 10, number FROM numbers(100)"
JOIN = "SELECT count() FROM src JOIN dst USING (k)"


@pytest.mark.parametrize(
    ("select", "matches", "is_placed"),
    [
        ("k, v FROM src_local WHERE v < 50", 500, True),
        ("k, sum(v) AS v FROM src_local GROUP BY k", 100, True),
        ("k + 1 AS k, v FROM src_local", 900, False),
    ],
)
def test_rows_keep_a_placement_only_where_it_is_proved(db, select, matches, is_placed):
    db.script(f"{SOURCE} CREATE MATERIALIZED VIEW feed TO dst_local AS SELECT {select}; {FILL}")
    assert (value(db, JOIN), joins_in_place(db, JOIN)) == (matches, is_placed)


@pytest.mark.parametrize(("mode", "counts"), [("auto", [100]), ("deny", [50, 50])])
def test_clickhouse_s_modes_run_a_view_on_each_shard(db, mode, counts):
    db.script(f"""{SOURCE}
        CREATE MATERIALIZED VIEW feed TO dst_local AS SELECT count() AS v FROM src_local;
        SET distributed_product_mode = '{mode}'; {FILL}""")
    assert [v for (v,) in db.query("SELECT v FROM dst").rows()] == counts


@pytest.mark.parametrize(
    ("engine", "select", "result", "plans"),
    [
        ("MergeTree PARTITION BY v % 2", "sum(v) AS v FROM src_local WHERE k > 2", 3, 2),
        ("MergeTree", "finalizeAggregation(uniqArrayState([v])) AS v FROM src_local", 3, 2),
        ("MergeTree", "anyLast(v) AS v FROM src_local", 3, 3),
        ("MergeTree", "sum(v) AS v FROM (SELECT v FROM src_local LIMIT 1)", 1, 3),
        ("ReplacingMergeTree", "sum(v) AS v FROM src_local", 6, 3),
    ],
)
def test_rows_are_copied_only_for_a_view_that_could_tell(
    db, monkeypatch, engine, select, result, plans
):
    db.script(SOURCE.replace("MergeTree", engine))
    db.query(f"CREATE MATERIALIZED VIEW feed TO dst_local AS SELECT {select}")
    run, execute = [], Transaction.execute
    monkeypatch.setattr(Transaction, "execute", lambda *all: run.append(all) or execute(*all))
    db.query("INSERT INTO src VALUES (4, 1), (4, 2), (2, 3)")
    assert (value(db, "SELECT sum(v) FROM dst"), len(run)) == (result, plans)


def test_a_view_of_the_distributed_table_sees_no_insert_into_the_local_one(db):
    db.script(f"""{SOURCE}
        CREATE MATERIALIZED VIEW above TO dst AS SELECT 1 AS k, count() AS v FROM src;
        CREATE MATERIALIZED VIEW below TO dst AS SELECT 2 AS k, count() AS v FROM src_local;
        {FILL}; INSERT INTO src_local VALUES (1, 1)""")
    assert sorted(db.query("SELECT * FROM dst").rows()) == [(1, 100), (2, 1), (2, 100)]
    assert value(db, "SELECT count() FROM src") == 101


def test_a_distributed_table_reads_a_view_s_own_rows(db):
    db.script(f"""{SOURCE}
        CREATE MATERIALIZED VIEW sums_local ENGINE = SummingMergeTree ORDER BY k AS SELECT * FROM src_local;
        CREATE TABLE sums AS sums_local ENGINE = Distributed(test, default, sums_local, k);
        {FILL}; {FILL}""")
    assert db.query("SELECT count(), sum(v) FROM sums FINAL").rows() == [(10, 9900)]
    assert value(db, "SELECT count() FROM sums_local FINAL") == 5


def test_the_last_version_wins_whichever_shard_has_it(db):
    db.script("""
        CREATE TABLE r_local (k UInt8, v UInt32) ENGINE = ReplacingMergeTree ORDER BY k;
        CREATE TABLE r AS r_local ENGINE = Distributed(test, default, r_local, rand());
        CREATE MATERIALIZED VIEW seen ENGINE = Memory AS SELECT count() AS n FROM r_local FINAL;
        INSERT INTO r SELECT number % 20, number FROM numbers(200)""")
    assert db.query("SELECT count(), min(v) FROM r FINAL").rows() == [(20, 180)]
    assert value(db, "SELECT n FROM seen") == 200


@pytest.mark.parametrize(
    ("view", "name"),
    [
        ("TO dst AS SELECT intDiv(1, 99 - v) AS k FROM src_local", "ILLEGAL_DIVISION"),
        ("TO src AS SELECT * FROM dst_local", "TOO_DEEP_RECURSION"),
    ],
)
def test_a_failed_view_stores_nothing_and_leaves_no_file(tmp_path, view, name):
    with shardjoin.connect(shards=2, path=tmp_path, runtime="inline") as db:
        db.script(f"""{SOURCE}
            CREATE MATERIALIZED VIEW a TO dst_local AS SELECT * FROM src_local;
            CREATE MATERIALIZED VIEW b {view}""")
        assert fails(db, FILL) == name
        assert value(db, "SELECT count() FROM system.parts") == 0
        assert not list(tmp_path.glob("nodes/*/parts/*"))


def test_a_null_table_leaves_no_file(tmp_path):
    with shardjoin.connect(shards=2, path=tmp_path, runtime="inline") as db:
        db.script("CREATE TABLE n (x UInt8) ENGINE = Null; INSERT INTO n VALUES (1)")
        assert not list(tmp_path.glob("nodes/*/parts/*"))


@pytest.mark.parametrize("engine", ["MergeTree ORDER BY k", "Null"])
def test_a_repeated_insert_feeds_no_view(db, engine):
    db.script(f"""{SOURCE.replace("MergeTree ORDER BY k", engine).replace("dst_local AS src_local", "dst_local AS src_local ORDER BY k")}
        CREATE MATERIALIZED VIEW feed TO dst_local AS SELECT * FROM src_local;
        SET insert_deduplication_token = 'once'; {FILL}; {FILL}""")
    assert value(db, "SELECT count() FROM dst") == 100


def test_an_older_release_leaves_out_a_column_that_the_table_lacks(db):
    view = "CREATE MATERIALIZED VIEW feed TO dst_local AS SELECT k, 1 AS extra FROM src_local"
    db.script(SOURCE)
    assert fails(db, view) == "THERE_IS_NO_COLUMN"
    db.script(f"SET compatibility = '24.8'; {view}; {FILL}")
    assert value(db, "SELECT count() FROM dst") == 100


def test_a_limit_on_reading_never_cuts_a_view_or_a_mutation_short(db):
    db.script(f"{SOURCE} CREATE MATERIALIZED VIEW feed TO dst_local AS SELECT * FROM src_local")
    limits = {"max_rows_to_read": 5, "max_result_rows": 1, "max_block_size": 2}
    limited = db.session(limits | {"read_overflow_mode": "break", "result_overflow_mode": "break"})
    for _ in range(3):
        limited.insert("src", {"k": list(range(100)), "v": list(range(100))})
    limited.query("DELETE FROM src_local WHERE v IN (SELECT v FROM dst WHERE v >= 10)")
    assert [value(db, f"SELECT count() FROM {name}") for name in ("src", "dst")] == [30, 300]
