"""Every release must open the folder in version1/, and find in it what was written."""

import shutil
from pathlib import Path

import pytest

from tests.storage.folders import connect, value

VERSION_1 = Path(__file__).with_name("version1")
SHARDS = (["node1"], {"replicas": ["node2"], "weight": 2})


@pytest.fixture
def old(tmp_path):
    with connect(shutil.copytree(VERSION_1 / "folder", tmp_path / "copy")) as db:
        yield db


def test_it_gives_the_rows_that_were_written(old):
    with connect(None, *SHARDS) as new:
        new.script((VERSION_1 / "written.sql").read_text(encoding="utf-8"))
        for sql in (
            "SELECT _shard_num, *, twice FROM shop.orders ORDER BY id",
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
