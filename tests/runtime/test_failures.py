"""Shard processes that die or hang."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import shardjoin
from shardjoin.coordinator.runtime import health
from tests.runtime.support import (
    MOVING_JOIN,
    create_tables,
    eventually,
    moving_join_answer,
    refused,
    running_tasks,
)

ROWS = 200_000
# Every row of this is moved, and there are far more than the queues between the nodes hold.
STREAMED = "SELECT a.id, b.id AS k FROM all_t a JOIN (SELECT id, age FROM all_t WHERE id < 3000) b ON a.age = b.age"
SHARDS = [{"replicas": ["a1", "a2"]}, {"replicas": ["b"]}]


@pytest.fixture(scope="module")
def _cluster():
    with shardjoin.connect({"clusters": {"test": {"shards": SHARDS}}}) as db:
        create_tables(db, ROWS)
        yield db


@pytest.fixture
def db(_cluster):
    """Shard 1 has the replicas a1 and a2, and shard 2 only b."""
    yield _cluster
    eventually(lambda: all(node.alive for node in _cluster.nodes()))
    eventually(lambda: not running_tasks(_cluster))


def pid(db, name):
    return next(node.pid for node in db.nodes() if node.name == name)


@contextmanager
def hung(db, *names):
    pids = [pid(db, name) for name in names]
    try:
        for stopped in pids:
            os.kill(stopped, signal.SIGSTOP)
        yield
    finally:
        for stopped in pids:
            os.kill(stopped, signal.SIGCONT)


def pretend_silence(db, name, seconds):
    state = db._coordinator.runtime.health._nodes[name]
    eventually(lambda: state.missed > 1)  # no answer is still on its way
    state.missed = int(seconds / health.BEAT_SECONDS)


def timing_out(db, name, sql):
    """The query meets a hung node. A short receive_timeout would hit the busy ones too."""
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(db.query, sql)
        eventually(lambda: db._coordinator.processes.running() or result.done())
        pretend_silence(db, name, 31)
        return result.result()


def test_a_node_that_stays_hung_is_restarted(db):
    before = pid(db, "a2")
    os.kill(before, signal.SIGSTOP)
    pretend_silence(db, "a2", health.RESTART_SECONDS - 0.5)
    eventually(lambda: any(n.name == "a2" and n.alive and n.pid != before for n in db.nodes()))


def test_a_dead_node_is_restarted_and_catches_up(db, capfd):
    db.script("CREATE TABLE n (x Int64) ENGINE = MergeTree ORDER BY x")
    before = pid(db, "a2")
    os.kill(before, signal.SIGKILL)
    db.query("INSERT INTO n VALUES (7)")
    eventually(lambda: any(n.name == "a2" and n.alive and n.pid != before for n in db.nodes()))
    with hung(db, "a1"):
        assert timing_out(db, "a1", "SELECT x FROM n").rows() == [(7,)]
    assert capfd.readouterr() == ("", "")


def test_a_query_that_loses_a_node_in_mid_exchange_is_run_again(db):
    victim = pid(db, "a1")
    with ThreadPoolExecutor() as pool:
        with hung(db, "b"):  # so the query cannot end before the kill
            result = pool.submit(db.query, MOVING_JOIN)
            eventually(lambda: db._coordinator.runtime.health._nodes["a1"].last.rows_read)
            os.kill(victim, signal.SIGKILL)
        assert result.result().rows() == moving_join_answer(ROWS)
    assert result.result().stats.retries >= 1


def test_a_stream_waits_for_a_sole_replica_and_repeats_no_row(db):
    stream = db.stream(STREAMED)
    batches = [next(stream), next(stream)]
    os.kill(pid(db, "b"), signal.SIGKILL)
    batches += stream
    pairs = np.concatenate([b["id"].to_numpy() * 3000 + b["k"].to_numpy() for b in batches])
    ids = np.arange(ROWS)[:, None]
    assert np.array_equal(
        np.sort(pairs), (ids * 3000 + ids % 100 + np.arange(0, 3000, 100)).ravel()
    )
    assert stream.stats.retries >= 1


def test_a_stream_that_cannot_be_resumed_says_so(db):
    stream = db.stream(STREAMED.replace("SELECT a.id,", "SELECT rand64(), a.id,", 1))
    next(stream)
    with hung(db, "a1"):
        pretend_silence(db, "a1", 60)
        error = refused("ALL_CONNECTION_TRIES_FAILED", list, stream)
    assert "rows that had been sent" in error.message


def test_a_shard_out_of_reach_is_named_or_skipped(db, capfd, monkeypatch):
    monkeypatch.setattr(health, "ANSWER_SECONDS", 60)
    session = db.session()
    with hung(db, "b"):
        error = refused(
            "ALL_CONNECTION_TRIES_FAILED", timing_out, db, "b", "SELECT count() FROM all_t"
        )
        assert (error.code, "shard 2 (b)" in error.message) == (279, True)
        assert [node.alive for node in db.nodes()] == [True, True, False]
        assert session.query("SELECT age FROM all_t WHERE id = 4").rows() == [(4,)]

        session.query("SET skip_unavailable_shards = 1")
        # The first shard's even ids still meet each other, wherever the join sends them.
        result = session.query("SELECT count() FROM all_t a JOIN all_t b ON a.id + 2 = b.id + 4")
        assert result.rows() == [(ROWS // 2 - 1,)]
        assert (result.stats.shards_skipped, result.stats.shards_used) == (("shard 2 (b)",), 1)
        assert "shard 2 (b)" in capfd.readouterr().err
        refused("ALL_CONNECTION_TRIES_FAILED", session.query, "SELECT age FROM all_t WHERE id = 5")
        refused(
            "ALL_CONNECTION_TRIES_FAILED",
            session.query,
            "INSERT INTO all_t VALUES (-1, 0), (-2, 0)",
        )
    eventually(lambda: all(node.alive for node in db.nodes()))
    assert db.query("SELECT count() FROM all_t").rows() == [(ROWS,)]
