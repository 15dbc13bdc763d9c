"""What the system tables say of this cluster. ClickHouse's own answers are in tests/cases/storage."""

import pytest

from shardjoin import Error
from tests.storage.folders import SCHEMA, connect, files, fill, value

EMPTY = ("data_skipping_indices", "detached_parts", "projections", "warnings")
EMPTY += ("mutations", "distribution_queue", "distributed_ddl_queue")


def test_every_system_table_can_be_read_and_has_clickhouses_types(db, clickhouse):
    db.script(SCHEMA)
    fill(db, "t", 0, 10)
    listing = "SELECT table, name, replaceAll(type, 'LowCardinality(String)', 'String') FROM system.columns WHERE database = 'system'"
    theirs = {
        (table, name): type_.replace("\\'", "'")
        for table, name, type_ in (
            line.split("\t") for line in clickhouse.tsv(listing).splitlines()
        )
    }
    shared = {
        (table, name): type_
        for table, name, type_ in db.query(listing).rows()
        if (table, name) in theirs
    }
    assert len(shared) > 50
    assert {key for key, type_ in shared.items() if type_ != theirs[key]} <= {
        ("clusters", "is_active"),
        ("processes", "memory_usage"),
    }
    for (table,) in db.query("SHOW TABLES FROM system").rows():
        assert db.query(f"SELECT * FROM system.{table}").rows() or table in EMPTY


def test_parts_and_clusters_describe_every_shard(tmp_path):
    with connect(tmp_path, ["a", "b"], {"replicas": ["c"], "weight": 3}) as db:
        db.script(SCHEMA)
        fill(db, "t", 0, 100)
        assert db.query("SELECT shard_num, rows, replicas, placement FROM system.parts").rows() == [
            (1, 25, ["a", "b"], "id over (id Int64), shard 1 of weights 1:3"),
            (2, 75, ["c"], "id over (id Int64), shard 2 of weights 1:3"),
        ]
        on_disk = sum(file.stat().st_size for file in files(tmp_path, "[ac]"))
        assert value(db, "SELECT total_bytes FROM system.tables WHERE name = 't_local'") == on_disk
        assert db.session(shard=2).query("SELECT * FROM system.clusters").rows() == [
            ("main", 1, 1, 1, "a", 0, 1),
            ("main", 1, 1, 2, "b", 0, 1),
            ("main", 2, 3, 1, "c", 1, 1),
        ]


def test_settings_and_functions(db):
    db.query("SET join_use_nulls = 1")
    assert db.query("SELECT name, value, default FROM system.settings WHERE changed").rows() == [
        ("join_use_nulls", "1", "0")
    ]
    assert db.query("SELECT DISTINCT type FROM system.settings WHERE readonly").rows() == [
        ("Fixed",)
    ]
    functions = "SELECT name, is_aggregate FROM system.functions WHERE name IN ('sum', 'cityHash64', 'now') ORDER BY name"
    assert db.query(functions).rows() == [("cityHash64", 0), ("now", 0), ("sum", 1)]


def test_only_combinators_that_run_are_listed(db):
    names = {
        name for name, _ in db.query("SELECT * FROM system.aggregate_function_combinators").rows()
    }
    assert {"If", "State", "ForEach"} <= names
    assert not names & {"Resample", "ArgMin", "ArgMax"}


def test_the_query_log_has_outcomes(db):
    db.query("SELECT sum(number) FROM numbers(10)", query_id="good")
    with pytest.raises(Error):
        db.query("SELECT * FROM missing", query_id="bad")
    assert db.query(
        "SELECT query_id, type, exception_code, read_rows FROM system.query_log"
    ).rows() == [
        ("good", "QueryFinish", 0, 10),
        ("bad", "ExceptionWhileProcessing", 60, 0),
    ]
    assert db.query("SELECT query_id FROM system.processes", query_id="me").rows() == [("me",)]


def test_show_create_table_makes_the_same_table(db):
    db.script(
        SCHEMA
        + "CREATE TABLE `a b` (x Decimal(9, 2) DEFAULT 1 COMMENT 'it''s') ENGINE = MergeTree ORDER BY -x"
    )
    for name in ("`a b`", "t"):
        ddl, columns = value(db, f"SHOW CREATE TABLE {name}"), db.query(f"DESCRIBE {name}").rows()
        db.script(f"DROP TABLE {name}; {ddl}")
        assert (value(db, f"SHOW CREATE TABLE {name}"), db.query(f"DESCRIBE {name}").rows()) == (
            ddl,
            columns,
        )
