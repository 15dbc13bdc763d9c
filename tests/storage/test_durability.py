"""Tables outlive the process, an insert is all or nothing, and a folder is never harmed."""

import errno
import shutil
import sqlite3
import threading
import time
from contextlib import nullcontext

import pyarrow as pa
import pytest

from shardjoin import Error
from shardjoin.coordinator.insert import deduplication
from shardjoin.coordinator.storage.database import Database
from shardjoin.shard.storage import store
from tests.storage.folders import JOIN, SCHEMA, connect, contents, files, fill, value


@pytest.fixture
def db(tmp_path):
    with connect(tmp_path) as db:
        db.script(SCHEMA)
        fill(db, "t", 0, 100)
        yield db


def test_everything_is_there_after_opening_again(db, tmp_path):
    fill(db, "u", 50, 100)
    db.script("""
        CREATE DATABASE d;
        CREATE TABLE d.log (x Int8, y String DEFAULT toString(x)) ENGINE = Log;
        INSERT INTO d.log (x) VALUES (3), (1);
        INSERT INTO d.log (x) VALUES (2);
        RENAME TABLE d.log TO d.renamed;
        CREATE VIEW v AS SELECT x FROM d.renamed;
        CREATE TABLE gone ENGINE = Memory AS SELECT 1 AS a;
        CREATE VIEW orphan AS SELECT a FROM gone;
        DROP TABLE gone;
    """)
    described = (
        "SELECT * FROM system.tables",
        "SELECT * FROM system.columns",
        "SELECT * FROM system.parts",
    )
    before = [db.query(sql).rows() for sql in described]
    db.close()
    with connect(tmp_path) as db:
        assert [db.query(sql).rows() for sql in described] == before
        db.query("INSERT INTO d.renamed (x) VALUES (0)")
        assert db.query("SELECT * FROM d.renamed").rows() == [
            (3, "3"),
            (1, "1"),
            (2, "2"),
            (0, "0"),
        ]
        assert value(db, "SELECT sum(x) FROM v") == 6
        joined = db.query(JOIN)
        assert (joined.rows(), joined.stats.bytes_moved) == ([(50, sum(range(50, 100)))], 0)


def test_a_failed_insert_leaves_no_row_and_no_file(db, tmp_path):
    db.query("CREATE TABLE narrow_local (id UInt16) ENGINE = Log")
    db.query(
        "CREATE TABLE narrow AS narrow_local ENGINE = Distributed(main, default, narrow_local, id)"
    )
    before = files(tmp_path)
    with pytest.raises(Error, match="65536"):
        db.query("INSERT INTO narrow SELECT number FROM numbers(70000)", {"max_block_size": 1000})
    assert value(db, "SELECT count() FROM narrow") == 0
    assert files(tmp_path) == before


def test_create_as_select_is_all_or_nothing(db):
    for create in ("CREATE TABLE fresh", "CREATE OR REPLACE TABLE t_local"):
        with pytest.raises(Error, match="ILLEGAL_DIVISION"):
            db.query(f"{create} ENGINE = Log AS SELECT intDiv(1, id - 99) AS x FROM t")
    assert value(db, "EXISTS fresh") == 0
    assert value(db, "SELECT count() FROM t") == 100


def test_a_disk_full_on_one_shard_fails_the_insert_on_all(db, tmp_path, monkeypatch):
    write_part = store.write_part

    def full_on_node2(path, *args):
        part = write_part(path, *args)
        if "node2" in path.parts:
            raise OSError(errno.ENOSPC, "full")
        return part

    before = files(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(Error, match="NOT_ENOUGH_SPACE"):
        patch.setattr(store, "write_part", full_on_node2)
        fill(db, "t", 100, 100)
    assert files(tmp_path) == before
    fill(db, "t", 100, 100)
    assert db.query("SELECT count(), uniqExact(id) FROM t").rows() == [(200, 200)]


def test_a_full_metastore_fails_the_insert(db, tmp_path):
    db.query("SYSTEM STOP MERGES")
    sqlite = db._coordinator.metastore._database._file._sqlite
    sqlite.execute("PRAGMA max_page_count = 1")  # which SQLite takes as its present size
    with pytest.raises(Error, match="NOT_ENOUGH_SPACE"):
        for stored in range(100, 1000):
            fill(db, "t", stored, 1)
    assert value(db, "SELECT count() FROM t") == stored
    assert len(files(tmp_path)) == value(db, "SELECT count() FROM system.parts")


def test_an_interrupt_just_after_the_commit_keeps_the_rows(db, tmp_path, monkeypatch):
    save = Database.save

    def interrupted(*args):
        save(*args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Database, "save", interrupted)
        fill(db, "t", 100, 100)
    assert value(db, "SELECT sum(id) FROM t") == sum(range(200))


def test_opening_sets_aside_what_was_never_committed(db, tmp_path):
    db.close()
    before = files(tmp_path)
    shutil.copy(before[0], before[0].with_name("0123456789abcdef_01234567.part"))
    before[0].with_name("0123456789abcdef_01234567.89abcdef.draft").write_bytes(b"half")
    with connect(tmp_path) as db:
        assert value(db, "SELECT count() FROM t") == 100
        assert files(tmp_path) == before
    assert [path.stem for path in tmp_path.glob("nodes/*/set_aside/*")] == [
        "0123456789abcdef_01234567"
    ]


@pytest.mark.parametrize(
    "change", ["DROP TABLE t_local", "TRUNCATE TABLE t_local", "OPTIMIZE TABLE t FINAL"]
)
def test_a_select_keeps_its_snapshot_and_its_files(db, tmp_path, change):
    for start in (100, 20_100):
        fill(db, "t", start, 20_000)
    before = files(tmp_path)
    stream = iter(db.stream("SELECT id FROM t", {"max_block_size": 100}))
    batches = [next(stream)]
    fill(db, "t", 1_000_000, 2)
    db.query(change)
    assert set(before) <= set(files(tmp_path))
    ids = pa.Table.from_batches([*batches, *stream])["id"]
    assert sorted(ids.to_pylist()) == list(range(40_100))
    assert set(before).isdisjoint(files(tmp_path))


def test_an_insert_into_a_table_that_is_replaced_meanwhile_fails(db, tmp_path):
    def batches():
        yield pa.record_batch({"id": [1], "v": ["a"]})
        other = threading.Thread(
            target=db.script, args=["DROP TABLE u_local; CREATE TABLE u_local AS t_local"]
        )
        other.start()
        other.join()

    schema = pa.schema({"id": pa.int64(), "v": pa.string()})
    with pytest.raises(Error, match="dropped during the insert"):
        db.insert("u", pa.RecordBatchReader.from_batches(schema, batches()))
    assert value(db, "SELECT count() FROM u") == 0
    assert len(files(tmp_path)) == 2


@pytest.mark.parametrize(
    ("action", "rows"),
    [
        ("RENAME COLUMN v TO w, ADD COLUMN v String DEFAULT 'new'", [(1, "7", "new")]),
        ("DROP COLUMN v, ADD COLUMN v String", [(1, "")]),
        ("MODIFY COLUMN v Int8", []),
    ],
)
def test_an_insert_follows_an_alter_that_overtakes_it_or_fails(db, action, rows):
    def batches():
        yield pa.record_batch({"id": [1], "v": ["7"]})
        other = threading.Thread(target=db.query, args=[f"ALTER TABLE u_local {action}"])
        other.start()
        other.join()

    schema = pa.schema({"id": pa.int64(), "v": pa.string()})
    with nullcontext() if rows else pytest.raises(Error, match="changed meanwhile"):
        db.insert("u_local", pa.RecordBatchReader.from_batches(schema, batches()))
    assert db.query("SELECT * FROM u_local").rows() == rows


def test_a_token_makes_a_second_insert_harmless(db, tmp_path):
    twice = [
        threading.Thread(
            target=fill, args=(db, "u", 0, 10), kwargs={"insert_deduplication_token": "a"}
        )
        for _ in range(4)
    ]
    for thread in twice:
        thread.start()
    for thread in twice:
        thread.join()
    assert len(files(tmp_path)) == 4
    db.close()
    with connect(tmp_path) as db:
        assert fill(db, "u", 0, 10, insert_deduplication_token="a").stats.rows_written == 0
        assert fill(db, "u", 0, 10, insert_deduplication_token="b").stats.rows_written == 10
        assert fill(db, "t", 0, 10, insert_deduplication_token="a").stats.rows_written == 10
        assert value(db, "SELECT count() FROM u") == 20
        db.query("TRUNCATE TABLE u_local")
        assert fill(db, "u", 0, 10, insert_deduplication_token="a").stats.rows_written == 10


def test_a_replicated_table_drops_a_repeated_insert_by_default(db, monkeypatch):
    def written(sql):
        return db.query(sql).stats.rows_written

    monkeypatch.setattr(deduplication, "_REPLICATED_WINDOW", 2)
    db.script("""CREATE TABLE r (a UInt8) ENGINE = ReplicatedMergeTree ORDER BY a;
        CREATE TABLE off AS r ENGINE = ReplicatedMergeTree ORDER BY a SETTINGS replicated_deduplication_window = 0;
        CREATE TABLE ids (a UInt8, id UUID DEFAULT generateUUIDv4()) ENGINE = ReplicatedMergeTree ORDER BY a""")
    with_token = "INSERT INTO r SETTINGS insert_deduplication_token = 'x' VALUES (9)"
    assert written(with_token) == 1
    assert [written(f"INSERT INTO r VALUES ({a})") for a in (1, 1, 2, 1, 3, 1)] == [
        1,
        0,
        1,
        0,
        1,
        1,
    ]
    assert written(with_token) == 0
    for sql in (
        "off VALUES (1)",
        "ids (a) VALUES (1)",
        "r SETTINGS insert_deduplicate = 0 VALUES (1)",
    ):
        assert [written(f"INSERT INTO {sql}") for _ in range(2)] == [1, 1]
    later = time.time() + 3700
    monkeypatch.setattr(time, "time", lambda: later)
    assert (written("INSERT INTO r VALUES (1)"), written(with_token)) == (1, 0)


def test_a_token_is_neither_heeded_nor_kept_without_insert_deduplicate(db):
    for is_on, written in ((0, 10), (1, 10), (0, 10), (1, 0)):
        result = fill(db, "u", 0, 10, insert_deduplication_token="a", insert_deduplicate=is_on)
        assert result.stats.rows_written == written


def test_a_failed_insert_does_not_use_up_its_token(db):
    with pytest.raises(Error):
        db.query(
            "INSERT INTO u SELECT intDiv(1, number), '' FROM numbers(2)",
            {"insert_deduplication_token": "a"},
        )
    assert fill(db, "u", 0, 10, insert_deduplication_token="a").stats.rows_written == 10


def test_a_second_writer_is_refused(db, tmp_path):
    with pytest.raises(Error, match="in use"):
        connect(tmp_path)
    assert value(db, "SELECT count() FROM t") == 100


def test_names_never_reach_the_file_system(tmp_path):
    with connect(tmp_path / "a" / "data") as db:
        db.query("CREATE DATABASE `../..`")
        for name in ["`../..`.`../escaped`", "`/escaped`", "`..`", f"`{'long' * 100}`"]:
            db.query(f"CREATE TABLE {name} ENGINE = Log AS SELECT 1 AS `../escaped`")
            assert value(db, f"SELECT * FROM {name}") == 1
    assert [path.name for path in (*tmp_path.iterdir(), *(tmp_path / "a").iterdir())] == [
        "a",
        "data",
    ]
    assert not list(tmp_path.rglob("*escaped*"))


def test_a_newer_format_is_refused_and_left_alone(db, tmp_path):
    db.close()
    (tmp_path / "format_version").write_text("3\n")
    before = contents(tmp_path)
    with pytest.raises(Error, match=r"version 3.*newer.*UNKNOWN_FORMAT_VERSION"):
        connect(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "name", ["metastore.sqlite", "nodes/node1/parts/mine.arrow", "spill/mine", "format_version"]
)
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(Error):
        connect(tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_path_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "file").write_text("mine")
    for path in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(Error, match="CANNOT_OPEN_FILE"):
            connect(path)


def edit_a_record(path):
    with sqlite3.connect(path) as sqlite:
        sqlite.execute("UPDATE records SET value = replace(value, ':50,', ':51,')")
    sqlite.close()


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"x" * 5000),
        edit_a_record,
    ],
)
def test_a_lost_metastore_does_not_take_the_parts_with_it(db, tmp_path, harm):
    db.close()
    database = tmp_path / "metastore.sqlite"
    backup = database.read_bytes()
    harm(database)
    with pytest.raises(Error, match="metastore"):
        connect(tmp_path)
    database.write_bytes(backup)
    with connect(tmp_path) as db:
        assert value(db, "SELECT sum(id) FROM t") == sum(range(100))
