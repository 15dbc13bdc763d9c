"""Schemas as people keep them, and what --fix does to files."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

QUERY = "SELECT b.v FROM a JOIN b ON a.k = b.k"
LOCAL = "SELECT b.v FROM a JOIN default.b_local AS b ON a.k = b.k"
GLOBAL = "SELECT b.v FROM a GLOBAL JOIN b ON a.k = b.k"
JOIN = "SELECT region FROM orders JOIN customers ON product = id"


def table(name, key="k", columns="k UInt64, v UInt64"):
    return (
        f"CREATE TABLE {name}_local ON CLUSTER '{{cluster}}' ({columns}) ENGINE = MergeTree ORDER BY tuple();\n"
        f"CREATE TABLE {name} AS {name}_local ENGINE = Distributed('{{cluster}}', currentDatabase(), {name}_local, {key});\n"
    )


def both(name, action):
    return f"ALTER TABLE {name}_local {action}; ALTER TABLE {name} {action};\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"2_b.sql": table("b", "v"), "10_b.sql": "DROP TABLE b; DROP TABLE b_local SYNC;" + table("b")}, LOCAL),
        ({"V1__b.sql": table("b"), "V1_1__b.sql": table("b", "v"), "U1_1__b.sql": table("b")}, GLOBAL),
        ({"1.up.sql": table("b"), "1.zz.down.sql": "DROP TABLE b"}, LOCAL),
        ({"1.sql": f"-- migrate:up\n{table('b')}-- migrate:down\nDROP TABLE b;"}, LOCAL),
        ({"b/1.sql": table("b", "id", "id UInt64"), "b/2.sql": both("b", "RENAME COLUMN id TO k, ADD COLUMN v UInt8 FIRST")}, LOCAL),
        ({"1.sql": table("b") + both("b", "MODIFY COLUMN k Int32")}, GLOBAL),
        ({"1.sql": table("b") + both("b", "MODIFY COLUMN v CODEC(ZSTD), ADD INDEX i v TYPE minmax, MODIFY TTL now()")}, LOCAL),
        ({"1.sql": table("c") + "RENAME TABLE c TO b"}, LOCAL.replace("b_local", "c_local")),
        ({"1.sql": table("b") + table("c", "rand()") + "EXCHANGE TABLES b AND c"}, GLOBAL),
        ({"b.sql": table("b").splitlines()[1], "b_local.sql": table("b").splitlines()[0]}, LOCAL),
        ({"1.sql": "CREATE TABLE b (k UInt64, v IPv6) ENGINE = Distributed('{cluster}', default, b_local, k)"}, LOCAL),
        ({"1.sql": "CREATE DICTIONARY b (k UInt64, v String) PRIMARY KEY k SOURCE(NULL()) LAYOUT(FLAT()) LIFETIME(0)"}, QUERY),
        ({"1.sql": "CREATE FUNCTION f AS x -> x\n" + table("b").replace(";", "").replace("'", "\\'")}, LOCAL),
        ({"1.sql": table("c") + "CREATE VIEW b AS SELECT 1; ALTER TABLE b MODIFY QUERY SELECT * FROM c"}, GLOBAL),
    ],
)  # fmt: skip
def test_migrations(check, files, expected):
    for name, text in {"0_a.sql": table("a"), **files}.items():
        Path("schema", name).parent.mkdir(parents=True, exist_ok=True)
        Path("schema", name).write_text(text)
    run = check(QUERY, "--fix", "--placed=all", schema="schema")
    assert (run.status, run.out) == (0, expected)


def test_migrations_can_be_checked_against_the_schema_that_they_make(check):
    Path("1.sql").write_text(table("a") + table("old", "v"))
    Path("2.sql").write_text(f"RENAME TABLE old TO b; CREATE VIEW v AS {QUERY}")
    Path("3.sql").write_text("SELECT * FROM v")
    assert check("", ".", schema=".").names == ["refused", "refused"]
    assert check("", ".", "--fix", schema=".").names == []
    assert Path("2.sql").read_text().endswith(GLOBAL)


@pytest.mark.parametrize("output_format", ["TSV", "TSVRaw"])
def test_what_show_create_table_prints(check, clickhouse, output_format):
    clickhouse.tsv("CREATE DATABASE shop")
    columns = """k UInt64 COMMENT 'it''s; the key' CODEC(Delta, ZSTD), v Map(String, Array(Int128)),
        at DateTime64(3, 'UTC') DEFAULT now(), n Nested(x UInt8), s AggregateFunction(uniq, UInt8),
        INDEX i k TYPE bloom_filter GRANULARITY 2"""
    clickhouse.tsv(
        f"CREATE TABLE shop.t_local ({columns}) ENGINE = ReplacingMergeTree(at) ORDER BY k TTL at + INTERVAL 1 DAY"
    )
    clickhouse.tsv("CREATE VIEW shop.recent AS SELECT k, uniqMerge(s) FROM shop.t_local GROUP BY k")
    shown = [
        clickhouse.output(f"SHOW CREATE TABLE shop.{name}", output_format)
        for name in ("recent", "t_local")
    ]
    engine = b"CREATE TABLE shop.t AS shop.t_local ENGINE = Distributed('main', 'shop', 't_local', sipHash64(k))\n"
    Path("dump.sql").write_bytes(b"".join([*shown, engine]))
    sql = "SELECT b.v['x'], b.n.x FROM shop.t AS a JOIN shop.{} AS b USING k"
    run = check(sql.format("t"), "--fix", "--placed=all", schema="dump.sql")
    assert (run.status, run.out) == (0, sql.format("t_local"))


def test_a_bad_statement_in_the_schema_is_reported_and_the_rest_is_read(check):
    Path("schema.sql").write_text(f"{table('a')}CREATE TABEL c;\n{table('b')}")
    findings = check(QUERY, schema="schema.sql").findings
    assert [(f["name"], f["file"], f["line"]) for f in findings] == [
        ("unchecked", "schema.sql", 3),
        ("refused", "<stdin>", 1),
    ]


def test_fix_keeps_every_other_byte_and_the_files_mode_and_links(check):
    text = b"\xef\xbb\xbf-- caf\xe9\r\nSELECT region\r\nFROM orders\r\n%sJOIN customers ON product = id"
    Path("queries").mkdir()
    real, link, clean = Path("real.sql"), Path("queries/link.sql"), Path("queries/clean.sql")
    real.write_bytes(text % b"")
    real.chmod(0o640)
    link.symlink_to(real.resolve())
    clean.write_text("SELECT 1")
    untouched = clean.stat().st_ino
    run = check("", "queries", "--fix")
    assert (run.status, run.names) == (0, [])
    assert real.read_bytes() == text % b"GLOBAL "
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
    assert clean.stat().st_ino == untouched


def test_a_failed_write_leaves_the_file_whole(check, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    Path("q.sql").write_text(JOIN)
    monkeypatch.setattr(os, "fsync", full_disk)
    run = check("", "q.sql", "--fix")
    assert (run.status, run.names) == (1, ["refused"])
    assert "No space left" in run.err
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"q.sql": JOIN}


@pytest.mark.parametrize("text", [JOIN, f"SELECT '\f';\r\n{JOIN};\r\n"])
def test_diff_is_a_patch_that_does_what_fix_does(check, text):
    Path("q.sql").write_bytes(text.encode())
    run = check("", "q.sql", "--diff")
    assert run.status == 1
    assert Path("q.sql").read_bytes() == text.encode()
    subprocess.run(["git", "apply", "-p0"], input=run.out.encode(), check=True, capture_output=True)
    assert Path("q.sql").read_bytes().decode() == check(text, "--fix").out != text


def test_a_fix_that_relies_on_placement_says_so(check):
    assert (
        "default.customers, default.orders"
        in check(JOIN.replace("product", "customer"), "--fix", "--placed=all").err
    )
    assert "assumes" not in check(JOIN, "--fix").err


def test_a_fix_that_would_break_the_query_is_not_made(check):
    Path("schema.sql").write_text(
        table("a") + table("b", "v") + "ALTER TABLE b_local ADD COLUMN w UInt8"
    )
    sql = "SELECT b.w FROM a JOIN b_local AS b ON a.k = b.k"
    run = check(sql, "--fix", schema="schema.sql")
    assert (run.status, run.out) == (1, sql)


def test_a_file_that_is_not_utf_8_does_not_hide_the_others(check):
    Path("a.sql").write_text(JOIN, encoding="utf-16")
    Path("b.sql").write_text(JOIN)
    unread, refused = check("", "a.sql", "b.sql").findings
    assert "save it as UTF-8" in unread["reason"]
    assert refused["name"] == "refused"


def test_clickhouse_takes_the_placement_queries(check, clickhouse):
    queries = check("", "--placement-sql").out.split(";")[:-1]
    tables = [query.split("misplaced FROM ")[1].split()[0] for query in queries]
    assert tables == ["default.customers", "default.orders", "old.orders"]
    # chdb has no cluster, so a table stands in for what the first of two shards would know.
    clickhouse.tsv(
        "CREATE TABLE customers ENGINE = Memory AS SELECT toInt64(number) - 1 AS id FROM numbers(6)"
    )
    shards = "'cluster String, shard_num UInt32, shard_weight UInt32, replica_num UInt32, is_local UInt8', ('test', 1, 2, 1, 1), ('test', 2, 1, 1, 0)"
    assert clickhouse.tsv(queries[0].replace("system.clusters", f"values({shards})")) == "1\n"


def test_the_pre_commit_hook_runs_check(shardjoin_command):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    Path("schema.sql").write_text(table("a") + table("b"))
    Path("q.sql").write_text(QUERY)
    _, *words = hook["entry"].split()
    run = shardjoin_command(*words, "--schema", "schema.sql", "schema.sql", "q.sql")
    assert (run.status, run.out.count("error["), run.out.count("[refused]")) == (1, 1, 1)
