"""The public Python interface."""

import datetime
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import shardjoin
from tests.runtime.support import create_tables, refused

ROOT = Path(__file__).parents[2]


def test_importing_the_package_loads_no_data_library():
    code = "import sys, shardjoin; shardjoin.Error; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert "shardjoin" in loaded.stdout.split()
    assert not {"ray", "pyarrow", "numba", "numpy"} & set(loaded.stdout.split())


def test_a_result_in_each_of_its_forms(db):
    result = db.query(
        "SELECT number AS n, toString(number) AS s, toDate(number) AS d FROM numbers(2)"
    )
    assert result.columns == ["n", "s", "d"]
    assert result.types == ["UInt64", "String", "Date"]
    assert result.rows() == [
        (0, "0", datetime.date(1970, 1, 1)),
        (1, "1", datetime.date(1970, 1, 2)),
    ]
    assert result.format("TSV") == result.format() == b"0\t0\t1970-01-01\n1\t1\t1970-01-02\n"
    assert result.to_arrow().column("s").to_pylist() == ["0", "1"]
    assert pa.table(result) == result.to_arrow()
    assert list(result.to_pandas()["n"]) == [0, 1]
    assert result.totals is None


def test_a_statement_with_no_result(db):
    result = db.query("CREATE DATABASE d")
    assert (result.columns, result.rows(), result.format("TSV"), result.format("JSON")) == (
        [],
        [],
        b"",
        b"",
    )
    assert result.to_arrow().num_rows == 0


def test_an_empty_result_keeps_its_columns(db):
    result = db.query("SELECT 1 AS a, 'x' AS a2 WHERE 0")
    assert result.rows() == []
    assert result.to_arrow().schema.names == ["a", "a2"]


def test_the_format_named_in_the_query_is_the_default(db):
    assert db.query("SELECT 1, 'a' FORMAT CSV").format() == b'1,"a"\n'


def test_totals(db):
    result = db.query(
        "SELECT number % 2 AS k, count() FROM numbers(5) GROUP BY k WITH TOTALS ORDER BY k"
    )
    assert (result.rows(), result.totals) == ([(0, 3), (1, 2)], (0, 5))


def test_html_shows_values_as_text(db):
    page = db.query("SELECT '<script>' AS `<b>`, NULL FROM numbers(70)")._repr_html_()
    assert "<script>" not in page and "<b>" not in page
    assert page.count("&lt;script&gt;") == 50
    assert "70 rows" in page


@pytest.mark.parametrize(
    "make", [dict, pa.table, pd.DataFrame, pl.DataFrame, lambda d: pa.table(d).to_reader()]
)
def test_insert_takes_what_users_hold(db, make):
    create_tables(db)
    result = db.insert("default.all_t", make({"age": [10, 20, 30], "id": [1, 2, 3]}))
    assert result.stats.rows_written == 3
    assert db.query("SELECT id, age FROM all_t ORDER BY id").rows() == [(1, 10), (2, 20), (3, 30)]


@pytest.mark.parametrize("name", ["a.b", "select", "x` (a) VALUES (7); --"])
def test_insert_never_reads_a_name_as_sql(db, name):
    db.query("CREATE TABLE {t:Identifier} (a Int8) ENGINE = Memory", parameters={"t": name})
    db.insert(name, {"a": [1]})
    assert db.query("SELECT a FROM {t:Identifier}", parameters={"t": name}).rows() == [(1,)]


def test_a_script_stops_at_its_first_failure_and_names_the_line(db):
    assert [r.rows() for r in db.script("SELECT 1; -- two\nSELECT 2;")] == [[(1,)], [(2,)]]
    error = refused(
        "UNKNOWN_TABLE", db.script, "CREATE DATABASE a;\nSELECT * FROM nope;\nCREATE DATABASE b"
    )
    assert error.line == 2
    assert db.query("SELECT name FROM system.databases WHERE name IN ('a', 'b')").rows() == [("a",)]


def test_sessions_have_their_own_settings_database_and_shard(db):
    create_tables(db, rows=10)
    db.query("CREATE DATABASE other")
    second = db.session(settings={"join_use_nulls": 1}, shard=2)
    second.script("USE other; SET max_threads = 3")
    state = "SELECT currentDatabase(), groupArray(name) FROM (SELECT name FROM system.settings WHERE changed ORDER BY name)"
    assert second.query(state).rows() == [("other", ["join_use_nulls", "max_threads"])]
    assert db.query(state).rows() == [("default", [])]
    assert [s.query("SELECT min(id) FROM default.t").rows() for s in (db, second)] == [
        [(0,)],
        [(1,)],
    ]


def test_settings_of_a_call_or_a_statement_do_not_last(db):
    value = "SELECT value FROM system.settings WHERE name = 'max_threads'"
    assert db.query(value, settings={"max_threads": 5}).rows() == [("5",)]
    assert db.query(f"{value} SETTINGS max_threads = 6", settings={"max_threads": 5}).rows() == [
        ("6",)
    ]
    refused("UNKNOWN_SETTING", db.query, "SET max_threads = 7, no_such = 1")
    assert db.query(value).rows() == [("0",)]


def test_parameters_come_from_the_call_or_from_set(db):
    db.query("SET param_a = 1")
    assert db.query("SELECT {a:UInt8}, {b:String}", parameters={"b": "it's"}).rows() == [
        (1, "it's")
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE DATABASE d",
        "INSERT INTO t VALUES (1, 1)",
        "DROP TABLE t",
        "OPTIMIZE TABLE t",
        "KILL QUERY WHERE 1",
        "SELECT 1 INTO OUTFILE 'never.csv'",
        "SET readonly = 0",
        "SELECT 1 SETTINGS readonly = 0",
    ],
)
@pytest.mark.parametrize("level", [1, 2])
def test_readonly_refuses(db, sql, level):
    refused("READONLY", db.session({"readonly": level}).query, sql)


def test_only_readonly_2_may_change_other_settings(db):
    assert db.session({"readonly": 2}).query("SELECT 1 SETTINGS max_threads = 1").rows() == [(1,)]
    refused("READONLY", db.session({"readonly": 1}).query, "SELECT 1", {"max_threads": 1})


def test_statistics(db):
    create_tables(db, rows=1000)
    stats = db.query("SELECT sum(age) FROM all_t").stats
    assert (stats.rows_read, stats.bytes_read, stats.shards_used, stats.bytes_moved) == (
        1000,
        4000,
        2,
        0,
    )
    assert stats.elapsed > 0
    assert db.query("SELECT age FROM all_t WHERE id = 7").stats.shards_used == 1


def test_a_stream_is_arrow_batches(db):
    with db.stream("SELECT number AS n FROM numbers(250)", {"max_block_size": 100}) as stream:
        assert [batch.num_rows for batch in stream] == [100, 100, 50]
        assert (stream.columns, stream.stats.rows_read) == (["n"], 250)
    assert pa.table(db.stream("SELECT 'a' AS s")).to_pydict() == {"s": ["a"]}


def test_threads_share_a_session(db):
    create_tables(db, rows=100)
    sql = "SELECT count() + {n:UInt8} FROM all_t a JOIN all_t b ON a.age = b.id"
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda n: db.query(sql, parameters={"n": n}).rows(), range(24))
    assert list(results) == [[(100 + n,)] for n in range(24)]


def test_a_closed_cluster_says_so(db):
    result, stream = db.query("SELECT 1"), db.stream("SELECT number FROM system.numbers")
    db.close()
    db.close()
    refused("ABORTED", db.query, "SELECT 1")
    refused("QUERY_WAS_CANCELLED", next, stream)
    assert result.rows() == [(1,)]
    assert [node.alive for node in db.nodes()] == [False, False]


def test_a_folder_reopens_with_its_last_layout(tmp_path):
    shardjoin.connect(shards=3, replicas=2, path=tmp_path, runtime="inline").close()
    with shardjoin.connect(path=tmp_path, runtime="inline") as db:
        assert len(db.nodes()) == 6


def test_the_example_in_the_manual_runs():
    example = (ROOT / "docs/python.md").read_text().split("```python")[1].split("```")[0]
    assert "assert" in example
    exec(example.replace("shards=2", "shards=2, runtime='inline'"))


def test_the_example_config_runs():
    with shardjoin.connect(ROOT / "cluster.yaml", runtime="inline") as db:
        assert [node.name for node in db.nodes()] == ["node1", "node2"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("BAD_ARGUMENTS", {"shards": 0}),
        ("BAD_ARGUMENTS", {"replicas": "2"}),
        ("BAD_ARGUMENTS", {"shards": 10**6}),
        ("BAD_ARGUMENTS", {"path": 5}),
        ("BAD_ARGUMENTS", {"runtime": "inlined"}),
        ("BAD_ARGUMENTS", {"config": ROOT / "cluster.yaml", "shards": 3}),
        ("INVALID_CONFIG_PARAMETER", {"config": {"ray": {"address": "ray://127.0.0.1:1"}}}),
        ("UNKNOWN_SETTING", {"settings": {"max_thread": 1}}),
        (
            "INVALID_CONFIG_PARAMETER",
            {
                "config": {
                    "clusters": {
                        "a": {"shards": [{"replicas": ["x", "y"]}]},
                        "b": {"shards": [{"replicas": ["x"]}]},
                    }
                }
            },
        ),
    ],
)
def test_connect_refuses(name, arguments):
    refused(name, shardjoin.connect, **arguments)


def test_wrong_calls_raise_our_error(db):
    refused("BAD_ARGUMENTS", db.session, shard=0)
    refused("BAD_ARGUMENTS", db.session, shard=3)
    refused("BAD_ARGUMENTS", db.query, b"SELECT 1")
    refused("BAD_ARGUMENTS", db.query, "SELECT {a:Int8}", parameters=[1])
    refused("NOT_IMPLEMENTED", db.query, "SELECT 1 INTO OUTFILE 'never.csv' AND STDOUT")
    refused("UNKNOWN_DATABASE", db.query, "USE nope")
    refused("NOT_IMPLEMENTED", db.query, "GRANT ALL ON *.* TO someone")
