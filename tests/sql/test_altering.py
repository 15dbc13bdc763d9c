"""What the SQL cases cannot show: which parts change, what moves, and what a failure leaves."""

import pytest

import shardjoin

TABLES = """
CREATE TABLE t_local (id UInt32, k UInt32, s String) ENGINE = MergeTree PARTITION BY id % 2 ORDER BY id;
CREATE TABLE t AS t_local ENGINE = Distributed(test, default, t_local, k);
INSERT INTO t SELECT number, intDiv(number, 2), toString(number) FROM numbers(100);
"""
SELF_JOIN = "SELECT count() FROM t AS a JOIN t AS b ON a.k = b.k"


def parts(db):
    return {name for (name,) in db.query("SELECT name FROM system.parts").rows()}


def value(db, sql):
    return db.query(sql).rows()[0][0]


def joins_in_place(db, sql=SELF_JOIN):
    return "in place" in "\n".join(line for (line,) in db.query(f"EXPLAIN {sql}").rows())


def fails(db, sql):
    with pytest.raises(shardjoin.Error) as raised:
        db.query(sql)
    return raised.value.name


def test_adding_dropping_and_renaming_rewrite_no_part(db):
    db.script(TABLES)
    before = parts(db)
    db.query("ALTER TABLE t_local ADD COLUMN n UInt8 DEFAULT 7, RENAME COLUMN s TO text")
    db.query(
        "ALTER TABLE t_local DROP COLUMN text, ADD COLUMN text String, ADD INDEX i n TYPE set(1)"
    )
    assert db.query("SELECT DISTINCT n, text FROM t_local").rows() == [(7, "")]
    assert parts(db) == before and joins_in_place(db)


def test_a_mutation_rewrites_only_the_parts_that_it_touches(db):
    db.script(TABLES)
    before = parts(db)
    db.query("UPDATE t_local SET s = 'x' WHERE id = 5")
    assert len(before - parts(db)) == 1 and joins_in_place(db)
    db.query("UPDATE t_local SET k = k + 1 WHERE id = 5")
    assert value(db, SELF_JOIN) == 48 * 4 + 1 + 9 and not joins_in_place(db)


def test_a_random_condition_is_computed_once(db):
    db.script(TABLES)
    db.query("ALTER TABLE t_local UPDATE s = 'hit', k = 1000 WHERE rand() % 2")
    assert value(db, "SELECT countIf((s = 'hit') != (k = 1000)) FROM t") == 0
    assert 0 < value(db, "SELECT countIf(s = 'hit') FROM t") < 100


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("ALTER TABLE t_local ADD COLUMN n UInt8, MODIFY COLUMN s Date", "CANNOT_PARSE_DATE"),
        (
            "ALTER TABLE t_local DELETE WHERE id < 9, UPDATE k = intDiv(1, 99 - id) WHERE 1",
            "ILLEGAL_DIVISION",
        ),
        ("ALTER TABLE t_local DROP PARTITION 0, DROP COLUMN nope", "NOT_FOUND_COLUMN_IN_BLOCK"),
        ("ALTER TABLE t_local DROP COLUMN s, FREEZE", "NOT_IMPLEMENTED"),
        ("ALTER TABLE t_local MODIFY SETTING index_granularty = 1", "UNKNOWN_SETTING"),
        ("ALTER TABLE t_local MODIFY COLUMN s CODEC(AES_128_GCM_SIV)", "NOT_IMPLEMENTED"),
        ("ALTER TABLE t_local MODIFY COLUMN id UInt64", "ALTER_OF_COLUMN_IS_FORBIDDEN"),
        ("ALTER TABLE t DROP COLUMN k", "ALTER_OF_COLUMN_IS_FORBIDDEN"),
        ("ALTER TABLE t DELETE WHERE 1", "NOT_IMPLEMENTED"),
        ("DELETE FROM t WHERE 1", "BAD_ARGUMENTS"),
        ("ALTER TABLE system.one ADD COLUMN x UInt8", "READONLY"),
        ("DROP TABLE IF EMPTY t_local", "TABLE_NOT_EMPTY"),
    ],
)
def test_a_failed_statement_changes_nothing(db, sql, name):
    db.script(TABLES)
    before = parts(db), value(db, "SHOW CREATE t_local")
    assert fails(db, sql) == name
    assert (parts(db), value(db, "SHOW CREATE t_local")) == before


def test_all_of_it_is_there_after_reopening(tmp_path):
    queries = [
        "SELECT * FROM t ORDER BY id",
        "SHOW CREATE t_local",
        "SHOW CREATE v",
        "SELECT * FROM v",
    ]
    with shardjoin.connect(shards=2, replicas=2, path=tmp_path, runtime="inline") as db:
        db.script(f"""{TABLES}
            ALTER TABLE t_local MODIFY COLUMN s UInt8, ADD COLUMN n DEFAULT s + 1, MODIFY COMMENT 'c';
            DELETE FROM t_local WHERE id > 50;
            CREATE MATERIALIZED VIEW v ENGINE = Memory POPULATE AS SELECT sum(n) AS n FROM t_local""")
        before = [db.query(sql).rows() for sql in queries]
    with shardjoin.connect(path=tmp_path, runtime="inline") as db:
        assert [db.query(sql).rows() for sql in queries] == before
        db.query("INSERT INTO t VALUES (1, 1, '4')")
        assert db.query("SELECT n FROM v").rows() == [(51 * 52 // 2,), (5,)]


def test_a_write_reads_every_shard_unless_the_session_is_attached(db):
    db.script(f"{TABLES} CREATE TABLE everything AS t_local; CREATE TABLE one AS t_local")
    db.query("INSERT INTO everything SELECT * FROM t_local")
    attached = db.session(shard=1)
    attached.query("INSERT INTO one SELECT * FROM t_local")
    assert [value(db, f"SELECT count() FROM {name}") for name in ("everything", "one")] == [100, 50]


@pytest.mark.parametrize(
    ("sql", "is_placed"),
    [
        ("CREATE OR REPLACE TABLE t_local ORDER BY k AS SELECT * FROM t_local", True),
        (
            "CREATE OR REPLACE TABLE t_local ORDER BY k AS SELECT * REPLACE (bitXor(k, 1) AS k) FROM t_local",
            False,
        ),
        ("CREATE TABLE c CLONE AS t_local; EXCHANGE TABLES c AND t_local; DROP TABLE c", True),
    ],
)
def test_a_copy_stays_on_its_shards(db, sql, is_placed):
    db.script(TABLES)
    assert sum(result.stats.rows_written for result in db.script(sql)) in (0, 100)
    assert value(db, "SELECT count() FROM t_local") == 50
    assert (value(db, SELF_JOIN), joins_in_place(db)) == (200, is_placed)


@pytest.mark.parametrize("key", ["k", "rand()"])
def test_a_table_that_lost_its_distributed_table_is_still_copied_whole(db, key):
    db.script(f"""{TABLES.replace("t_local, k)", f"t_local, {key})")}
        RENAME TABLE t_local TO old; CREATE TABLE t_local AS old;
        INSERT INTO t_local SELECT * FROM old; DROP TABLE old""")
    assert value(db, "SELECT count() FROM t") == 100


def test_a_lookup_that_each_shard_has_is_joined_once(db):
    db.script(f"{TABLES} CREATE TABLE names (k UInt32) ORDER BY k; CREATE TABLE copy AS t_local")
    for shard in (1, 2):
        db.session(shard=shard).query("INSERT INTO names SELECT number FROM numbers(50)")
    db.query("INSERT INTO copy SELECT t_local.* FROM t_local JOIN names USING (k)")
    assert value(db, "SELECT count() FROM copy") == 100


def test_a_buffer_passes_rows_on_at_once(db):
    db.script(f"""{TABLES}
        CREATE TABLE b (k UInt32, id UInt32) ENGINE = Buffer(default, t, 1, 5, 9, 10, 1e6, 100, 1e8);
        INSERT INTO b VALUES (1, 500); OPTIMIZE TABLE b""")
    assert db.query("SELECT * FROM t WHERE id = 500").rows() == [(500, 1, "")]
    assert db.query("SELECT b.* FROM b WHERE id > 98 ORDER BY id").rows() == [(49, 99), (1, 500)]


def test_a_temporary_table_is_its_session_s_alone(db):
    db.script("CREATE TEMPORARY TABLE mine AS SELECT 1 AS x")
    assert value(db, "SHOW CREATE mine").startswith("CREATE TEMPORARY TABLE mine\n")
    assert fails(db.session(), "SELECT * FROM mine") == "UNKNOWN_TABLE"
    assert fails(db, "CREATE VIEW v AS SELECT * FROM mine") == "UNKNOWN_TABLE"
    assert fails(db, "ALTER TABLE mine DELETE WHERE 1") == "NOT_IMPLEMENTED"


def test_macros():
    shards = {"shards": [{"replicas": ["a"]}, {"replicas": ["b"]}]}
    config = {
        "clusters": {"main": shards, "other": shards},
        "macros": {"cluster": "main", "zone": 7},
    }
    with shardjoin.connect(config, runtime="inline") as db:
        db.script(TABLES.replace("test", "'{cluster}'"))
        sql = "SELECT DISTINCT getMacro('zone'), getMacro('shard'), getMacro('replica') FROM t"
        assert sorted(db.query(sql).rows()) == [("7", "1", "a"), ("7", "2", "b")]
        assert fails(db, "SELECT getMacro('zones')") == "NO_ELEMENTS_IN_CONFIG"


@pytest.mark.parametrize(
    "ttl",
    [
        "toDateTime(at) + INTERVAL 100 YEAR",
        "toDateTime(at + INTERVAL 100 YEAR)",
        "toDate(at) + toIntervalDay(k * 50000)",
        "if(k = 1, toDateTime(at) + 3153600000, toDateTime(at))",
        "toStartOfDay(at) + INTERVAL 99 YEAR + INTERVAL 1 MONTH",
    ],
)
def test_a_ttl_past_the_end_of_its_type_loses_no_row(db, ttl):
    db.script(f"""CREATE TABLE e (k UInt8, at DateTime64(3)) ENGINE = MergeTree ORDER BY k TTL {ttl};
        INSERT INTO e VALUES (1, '2024-01-01 00:00:00');
        OPTIMIZE TABLE e FINAL""")
    assert db.query("SELECT k FROM e").rows() == [(1,)]
