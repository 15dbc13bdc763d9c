"""A table is trusted as placed only while its key placed every row, and REBALANCE restores that."""

import shutil

import pytest

import shardjoin
from shardjoin import Error
from tests.storage.folders import JOIN, SCHEMA, connect, contents, files, fill, value

ANSWER = [(100, sum(range(100)))]


@pytest.fixture
def folder(tmp_path):
    """With rows in `t` only, placed on two shards."""
    with connect(tmp_path) as db:
        db.script(SCHEMA)
        fill(db, "t", 0, 100)
    return tmp_path


def joins_in_place(db):
    result = db.query(JOIN)
    assert result.rows() == ANSWER
    return result.stats.bytes_moved == 0


def ids_by_shard(db):
    return db.query("SELECT _shard_num, id FROM t ORDER BY id").rows()


@pytest.mark.parametrize(
    ("shards", "slots"),
    [
        ([["node1"], ["node2"], ["node3"]], [1, 2, 3]),
        ([["node1"], {"replicas": ["node2"], "weight": 2}], [1, 2, 2]),
        ([["node2"], ["node1"]], [1, 2]),
        ([["node1", "x"], ["y"], ["z", "node2"]], [1, 2, 3]),
    ],
)
def test_a_new_layout_is_right_before_and_in_place_after_rebalance(folder, shards, slots):
    with connect(folder, *shards) as db:
        fill(db, "u", 0, 100)
        assert not joins_in_place(db)
        assert [value(db, f"SELECT count() FROM t WHERE id = {id}") for id in range(6)] == [1] * 6
        assert db.query("OPTIMIZE TABLE t REBALANCE").stats.total_rows == 100
        assert joins_in_place(db)
        assert ids_by_shard(db) == [(slots[id % len(slots)], id) for id in range(100)]
        assert db.query("OPTIMIZE TABLE t REBALANCE").stats.rows_read == 0
        assert len(files(folder)) == value(db, "SELECT sum(length(replicas)) FROM system.parts")
    with connect(folder, *shards) as db:
        assert joins_in_place(db)


def test_going_back_to_the_old_layout_trusts_the_old_parts_again(folder):
    connect(folder, shards=3).close()
    with connect(folder, shards=2) as db:
        fill(db, "u", 0, 100)
        assert joins_in_place(db)


def test_one_shard_grows_to_two(tmp_path):
    with connect(tmp_path, shards=1) as db:
        db.script(SCHEMA)
        fill(db, "t", 0, 100)
    with connect(tmp_path, shards=2) as db:
        fill(db, "u", 0, 100)
        assert not joins_in_place(db)


@pytest.mark.parametrize(("shards", "replicas"), [(3, 2), (4, 1), (2, 1), (1, 2), (1, 4), (2, 3)])
def test_regrouped_replicas_give_each_row_once(tmp_path, shards, replicas):
    with connect(tmp_path, shards=2, replicas=2) as db:
        db.script(SCHEMA)
        fill(db, "t", 0, 100)
    with connect(tmp_path, shards=shards, replicas=replicas) as db:
        fill(db, "u", 0, 100)
        joins_in_place(db)
        db.query("OPTIMIZE TABLE t REBALANCE")
        assert joins_in_place(db)


def test_a_layout_that_would_lose_rows_is_refused(folder):
    before = contents(folder)
    with pytest.raises(Error, match=r"default\.t_local lie only on node2"):
        connect(folder, shards=1)
    clusters = {
        name: {"shards": [{"replicas": [node]}]}
        for name, node in [("main", "node1"), ("other", "node2")]
    }
    with pytest.raises(Error, match="node2, which its cluster main leaves out"):
        shardjoin.connect({"clusters": clusters}, path=folder, runtime="inline")
    assert contents(folder) == before


def test_a_node_given_another_path_must_take_its_parts_along(folder):
    config = {"nodes": {"node2": {"path": str(folder / "elsewhere")}}}
    with pytest.raises(Error, match="node2 kept its parts in"):
        shardjoin.connect(config, path=folder, runtime="inline")
    shutil.rmtree(folder / "elsewhere")
    (folder / "nodes" / "node2").rename(folder / "elsewhere")
    with shardjoin.connect(config, path=folder, runtime="inline") as db:
        assert value(db, "SELECT sum(id) FROM t") == sum(range(100))


def test_a_shard_is_retired_by_giving_it_no_weight(folder):
    with connect(folder, ["node1"], {"replicas": ["node2"], "weight": 0}) as db:
        db.query("OPTIMIZE TABLE t REBALANCE")
    with connect(folder, shards=1) as db:
        assert ids_by_shard(db) == [(1, id) for id in range(100)]


@pytest.mark.parametrize(
    "misplace",
    [
        "INSERT INTO u_local SELECT * FROM t",
        "CREATE TABLE w AS u ENGINE = Distributed(main, default, u_local, id + 1); INSERT INTO w SELECT * FROM t",
        "CREATE TABLE w AS u ENGINE = Distributed(main, default, u_local, rand()); INSERT INTO w SELECT * FROM t",
        "CREATE OR REPLACE TABLE u AS u_local ENGINE = Distributed(main, default, u_local, intHash32(id)); INSERT INTO u SELECT * FROM t;"
        "DROP TABLE u; CREATE TABLE u AS u_local ENGINE = Distributed(main, default, u_local, id)",
    ],
)
def test_rows_that_came_another_way_are_not_trusted(folder, misplace):
    with connect(folder) as db:
        db.script(misplace)
        assert not joins_in_place(db)
        db.query("OPTIMIZE TABLE u FINAL")
        assert not joins_in_place(db)
        db.query("OPTIMIZE TABLE u REBALANCE")
        assert joins_in_place(db)


def test_another_table_with_the_same_key_places_rows_as_well(folder):
    with connect(folder) as db:
        db.query("CREATE TABLE w AS u ENGINE = Distributed(other_name, default, u_local, id)")
        assert db.query("INSERT INTO w SELECT * FROM t").stats.bytes_moved == 0
        assert joins_in_place(db)


def test_rebalance_reads_only_what_is_misplaced(folder):
    with connect(folder) as db:
        fill(db, "t_local", 100, 10)
        assert db.query("OPTIMIZE TABLE t_local REBALANCE").stats.rows_read == 10
        assert ids_by_shard(db) == [(1 + id % 2, id) for id in range(110)]


def test_a_failed_rebalance_changes_nothing(folder):
    with connect(folder, shards=3) as db:
        before = ids_by_shard(db), files(folder)
        with pytest.raises(Error, match="MEMORY_LIMIT_EXCEEDED"):
            db.query("OPTIMIZE TABLE t REBALANCE", {"max_memory_usage": 1})
        assert (ids_by_shard(db), files(folder)) == before
