"""Every release must open the folders in version1/ and version2/, and find what was written."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from shardjoin import Error
from shardjoin.cli import main
from tests.storage.folders import connect, contents, value

VERSION_1, VERSION_2 = (Path(__file__).with_name(f"version{number}") for number in (1, 2))
SHARDS = (["node1"], {"replicas": ["node2"], "weight": 2})
ORDERS = "SELECT _shard_num, *, twice FROM shop.orders ORDER BY id"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(VERSION_1 / "folder", tmp_path / "copy")


@pytest.fixture
def old(folder):
    with connect(folder) as db:
        yield db


def test_it_gives_the_rows_that_were_written(old):
    with connect(None, *SHARDS) as new:
        new.script((VERSION_1 / "written.sql").read_text(encoding="utf-8"))
        for sql in (
            ORDERS,
            "SELECT * FROM totals ORDER BY customer",
            "SELECT id FROM shop.orders WHERE id = 4 AND customer = 'c0' AND day > '2024-02-28'",
            "SELECT * FROM log_local",
            "SELECT n FROM log WHERE n = 1",
            "DESCRIBE shop.orders",
        ):
            assert old.query(sql).format("TSV") == new.query(sql).format("TSV") != b""


def test_its_rows_are_still_placed_and_its_tokens_known(old):
    joined = old.query("SELECT count() FROM shop.orders a JOIN shop.orders b USING customer")
    assert (joined.rows(), joined.stats.bytes_moved) == ([(10,)], 0)
    for token, rows in (("first", 6), ("second", 12)):
        old.query(
            "INSERT INTO shop.orders SELECT * FROM shop.orders",
            {"insert_deduplication_token": token},
        )
        old.query("OPTIMIZE TABLE shop.orders FINAL")
        assert value(old, "SELECT count() FROM shop.orders") == rows


# Opens the folder in a forked process, which dies at its n-th step towards the disk.
KILLER = """
import os, shutil, signal, sqlite3, sys, shardjoin.client
from pathlib import Path

def dying_after(steps):
    def step(*_):
        nonlocal steps
        if (steps := steps - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
    connect = sqlite3.connect
    def traced(*args, **kwargs):
        sqlite = connect(*args, **kwargs)
        sqlite.set_trace_callback(lambda sql: sql.startswith(("SELECT", "--")) or step())
        return sqlite
    sqlite3.connect = traced
    sys.addaudithook(lambda event, args: event in ("os.rename", "open") and "killed" in str(args[0]) and step())

for steps in range(0, 1000, 2):
    folder = shutil.copytree(sys.argv[1], Path(sys.argv[1]).with_name(f"killed{steps}"))
    if (child := os.fork()) == 0:
        dying_after(steps)
        shardjoin.connect(path=folder, runtime="inline").close()
        os._exit(0)
    if not os.WIFSIGNALED(status := os.waitpid(child, 0)[1]):
        sys.exit(status)
"""


def test_the_migration_survives_a_kill_at_any_step(folder):
    subprocess.run([sys.executable, "-W", "ignore", "-c", KILLER, folder], check=True)
    with connect(folder) as db:
        right = db.query(ORDERS).rows()
    killed = list(folder.parent.glob("killed*"))
    assert len(killed) > 15
    for each in killed:
        with connect(each) as db:
            assert db.query(ORDERS).rows() == right
            assert value(db, "SELECT count() FROM log") == 3
        assert {path.read_text() for path in each.rglob("format_version")} == {"2\n"}


def test_it_can_be_verified_without_being_migrated(folder):
    before = contents(folder)
    assert main(["verify", str(folder)]) == 0
    assert contents(folder) == before


def edit(folder, statement):
    with closing(sqlite3.connect(folder / "metastore.sqlite")) as sqlite, sqlite:
        sqlite.execute(statement)


def test_a_metastore_that_lacks_its_nodes_parts_is_not_migrated(folder):
    whole = (folder / "metastore.sqlite").read_bytes()
    edit(folder, "DELETE FROM parts WHERE position = 1")
    with pytest.raises(Error, match="behind"):
        connect(folder)
    (folder / "metastore.sqlite").write_bytes(whole)
    with connect(folder) as db:
        assert value(db, "SELECT count() FROM log") == 3


@pytest.mark.parametrize(
    "change", ["OPTIMIZE TABLE shop.orders", "ALTER TABLE shop.orders_local DROP PARTITION 209901"]
)
def test_a_part_with_rows_of_several_partitions_is_split_when_it_must_be(folder, change):
    partitioned = "replace(ddl, 'ORDER BY id', 'PARTITION BY toYYYYMM(day) ORDER BY id')"
    edit(folder, f"UPDATE tables SET ddl = {partitioned}")
    march = "SELECT count() FROM shop.orders WHERE toYYYYMM(day) = 202403 AND _partition_value.1 = 202403"
    ids = "SELECT DISTINCT partition_id FROM system.parts WHERE database = 'shop' ORDER BY 1"
    with connect(folder) as db:
        assert (value(db, march), db.query(ids).rows()) == (4, [("mixed",)])
        db.query(change)
        assert (value(db, march), db.query(ids).rows()) == (4, [("202402",), ("202403",)])


def test_rows_on_which_the_partition_key_fails_stay_mixed(folder):
    rows = "SELECT * FROM shop.orders ORDER BY id"
    with connect(shutil.copytree(folder, folder.with_name("sound"))) as db:
        right, bad = db.query(rows).rows(), value(db, "SELECT min(id) FROM shop.orders")
    key = f"PARTITION BY intDiv(0, id - {bad}) ORDER BY id"
    edit(folder, f"UPDATE tables SET ddl = replace(ddl, 'ORDER BY id', '{key}')")
    ids = "SELECT DISTINCT partition_id FROM system.parts WHERE database = 'shop' ORDER BY 1"
    with connect(folder) as db:
        db.query("OPTIMIZE TABLE shop.orders")
        assert db.query(ids).rows() == [("0",), ("mixed",)]
        with pytest.raises(Error, match="PARTITION BY fails"):
            db.query("ALTER TABLE shop.orders_local DROP PARTITION 0")
    with connect(folder, shards=3) as db:
        db.query("OPTIMIZE TABLE shop.orders REBALANCE")
        assert db.query(rows).rows() == right
        db.script(f"DELETE FROM shop.orders_local WHERE id = {bad}; OPTIMIZE TABLE shop.orders")
        assert db.query(ids).rows() == [("0",)]


def test_version_2_gives_the_rows_that_were_written(tmp_path):
    folder = shutil.copytree(VERSION_2 / "folder", tmp_path / "copy")
    assert main(["verify", str(folder)]) == 0
    with connect(folder) as old, connect(None, *SHARDS) as new:
        new.script((VERSION_2 / "written.sql").read_text(encoding="utf-8"))
        for sql in (
            "SELECT _shard_num, _partition_id, * FROM shop.orders ORDER BY id",
            "SELECT * FROM stock FINAL ORDER BY item",
            "SELECT city, uniqMerge(buyers), quantileMerge(0.5)(middle), sum(n) FROM shop.cities GROUP BY city ORDER BY city",
            "INSERT INTO shop.orders (id) SETTINGS insert_deduplication_token = 'first' VALUES (1)",
            "INSERT INTO stock VALUES (1, 0), (2, 1), (3, 2)",
            "ALTER TABLE shop.orders_local ATTACH PARTITION 202501",
            "INSERT INTO shop.orders (id, city) VALUES (9999, 'Lima')",
            "OPTIMIZE TABLE stock",
            "SELECT count(), sum(doubled(id)), sum(n) FROM shop.orders, (SELECT sum(n) AS n FROM shop.cities) AS c",
            "SELECT * FROM stock FINAL ORDER BY item",
        ):
            found = old.query(sql).format("TSV")
            assert found == new.query(sql).format("TSV")
            assert found or not sql.startswith("SELECT")
        assert (
            old.query(
                "SELECT count() FROM shop.orders a JOIN shop.orders b USING id"
            ).stats.bytes_moved
            == 0
        )
