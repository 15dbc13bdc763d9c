"""Every replica gets every part, and one good copy is enough."""

import os
import shutil
import time
from contextlib import nullcontext

import pytest

from shardjoin import Error
from shardjoin.coordinator.insert import replay
from shardjoin.coordinator.storage import replicas
from shardjoin.semantics.types import INT64
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.failure import NodeError
from tests.storage.folders import SCHEMA, connect, files, fill, value

TOTAL = "SELECT sum(id) + sum(length(v)) FROM t"
EXPECTED = sum(n + len(str(n)) for n in range(1000))


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


HARMS = [flip, os.unlink, lambda path: os.truncate(path, 100)]


def filled(path, *shards, **options):
    db = connect(path, *shards, **options)
    db.script(SCHEMA.replace("MergeTree", "ReplicatedMergeTree('/tables/{shard}/t', '{replica}')"))
    fill(db, "t", 0, 1000)
    return db


def copies(path, node):
    return {file.name: file.read_bytes() for file in files(path, node)}


@pytest.mark.parametrize("harm", HARMS)
def test_damage_with_no_replica_is_an_error_that_names_the_part(tmp_path, harm):
    with filled(tmp_path) as db:
        assert value(db, TOTAL) == EXPECTED
        [part] = files(tmp_path, "node2")
        harm(part)
        with pytest.raises(Error, match=part.stem):
            db.query(TOTAL)
    with connect(tmp_path) as db:
        with pytest.raises(Error, match=part.stem):
            db.query(TOTAL)
        db.query("TRUNCATE TABLE t_local")
        assert value(db, TOTAL) == 0


@pytest.mark.parametrize("harm", HARMS)
def test_damage_is_repaired_from_a_replica(tmp_path, harm):
    with filled(tmp_path, ["a", "b", "c"]) as db:
        good = copies(tmp_path, "c")
        for node in "ab":
            harm(*files(tmp_path, node))
        assert value(db, TOTAL) == EXPECTED
        assert copies(tmp_path, "a") == good


def test_damage_on_every_replica_is_an_error(tmp_path):
    with filled(tmp_path, ["a", "b"]) as db:
        for part in files(tmp_path):
            flip(part)
        with pytest.raises(Error, match=part.stem):
            db.query(TOTAL)


def test_a_new_replica_catches_up_and_can_stand_alone(tmp_path):
    filled(tmp_path, ["a"], ["b"]).close()
    connect(tmp_path, ["a2", "a"], ["b", "b2"]).close()
    assert copies(tmp_path, "a2") == copies(tmp_path, "a") != {}
    with connect(tmp_path, ["a2"], ["b2"]) as db:
        assert value(db, TOTAL) == EXPECTED
        assert db.query("SELECT count() FROM t a JOIN t b USING id").stats.bytes_moved == 0


def test_a_replica_that_lost_its_disk_catches_up(tmp_path):
    filled(tmp_path, ["a", "b"]).close()
    shutil.rmtree(tmp_path / "nodes" / "a")
    connect(tmp_path, ["a", "b"]).close()
    assert copies(tmp_path, "a") == copies(tmp_path, "b") != {}


def test_a_replica_that_was_down_gets_what_it_missed_and_drops_what_went(tmp_path, monkeypatch):
    with filled(tmp_path, ["a", "b"]) as db:
        health = db._coordinator.runtime.health
        with monkeypatch.context() as patch:
            patch.setattr(health, "alive", lambda node: node != "a")
            db.query("TRUNCATE TABLE t_local")
            fill(db, "t", 0, 1000)
            assert value(db, "SELECT replicas FROM system.parts") == ["b"]
        assert copies(tmp_path, "a").keys().isdisjoint(copies(tmp_path, "b"))
        db.query("SYSTEM SYNC REPLICA t_local")
        assert copies(tmp_path, "a") == copies(tmp_path, "b")
        assert value(db, "SELECT replicas FROM system.parts") == ["a", "b"]


def test_an_insert_is_written_again_if_its_only_copy_is_lost(tmp_path, monkeypatch):
    def lose_the_writer(shard, part):
        monkeypatch.undo()
        raise NodeError.lost(part.holders[0], "was killed")

    with filled(tmp_path, ["a", "b"]) as db:
        monkeypatch.setattr(replicas, "_fetch", lose_the_writer)
        assert db.insert("t", {"id": [1000], "v": [""]}).stats.retries == 1
        while not all(node.alive for node in db.nodes()):
            time.sleep(0.05)
        assert value(db, TOTAL) == EXPECTED + 1000
        assert copies(tmp_path, "a") == copies(tmp_path, "b") and len(files(tmp_path)) == 4


@pytest.mark.parametrize(("quorum", "is_met"), [(2, True), ("auto", True), (3, False), (4, False)])
def test_an_insert_that_misses_its_quorum_stores_nothing(tmp_path, monkeypatch, quorum, is_met):
    with filled(tmp_path, ["a", "b", "c"]) as db:
        monkeypatch.setattr(db._coordinator.runtime.health, "alive", lambda node: node != "c")
        with nullcontext() if is_met else pytest.raises(Error, match="TOO_FEW_LIVE_REPLICAS"):
            fill(db, "t", 1000, 1, insert_quorum=quorum)
        assert value(db, "SELECT count() FROM t") == 1000 + is_met
        assert len(files(tmp_path, "a")) == 1 + is_met


def sixths(*numbers):
    return (Batch({"n": to_array([6 // number], INT64)}, 1) for number in numbers)


def test_an_insert_can_start_again_until_too_much_has_passed(monkeypatch):
    monkeypatch.setattr(replay, "KEPT_BYTES", 20)
    rows = replay.Replay(sixths(1, 2, 3))
    next(rows())
    assert [batch.arrays["n"][0].as_py() for batch in rows()] == [6, 3, 2]
    with pytest.raises(Error, match="Nothing was stored"):
        next(rows())


def test_data_that_failed_to_be_read_fails_again():
    rows = replay.Replay(sixths(1, 0, 2))
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            list(rows())
