"""Stopping queries, and seeing them run."""

import gc
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from shardjoin.coordinator import processes
from tests.runtime.support import (
    ENDLESS,
    create_tables,
    eventually,
    refused,
    running_tasks,
)

WIDE = "SELECT a.id, b.id FROM all_t a JOIN all_t b ON a.age = b.age"  # 25 million rows


@pytest.fixture(params=["db", "ray_db"])
def loaded(request):
    db = request.getfixturevalue(request.param)
    create_tables(db, rows=50_000)
    yield db
    eventually(lambda: not running_tasks(db) and not db._coordinator.processes.running())
    assert db.query("SELECT count() FROM all_t").rows() == [(50_000,)]
    eventually(lambda: not list(db._coordinator.metastore.folder.glob("**/spill/*")))


def rows_read_by(db, query_id):
    sql = "SELECT sum(read_rows) FROM system.processes WHERE query_id = {id:String}"
    return db.query(sql, parameters={"id": query_id}).rows()[0][0]


def test_max_execution_time(loaded):
    refused("TIMEOUT_EXCEEDED", loaded.query, ENDLESS, {"max_execution_time": 0.3})


def test_kill_query_while_short_ones_get_through(loaded):
    with ThreadPoolExecutor() as pool:
        long = pool.submit(loaded.session().query, ENDLESS, query_id="long")
        eventually(lambda: rows_read_by(loaded, "long"))
        assert loaded.query("SELECT age FROM all_t WHERE id = 101").rows() == [(1,)]
        refused("QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING", loaded.query, "SELECT 1", query_id="long")
        tested = loaded.query("KILL QUERY WHERE query_id = 'long' TEST").rows()
        assert tested == [("unknown_status", "long", "default", ENDLESS)]
        assert not long.done()
        killed = loaded.query("KILL QUERY WHERE query LIKE '%cityHash64%' SYNC").rows()
        assert killed == [("finished", "long", "default", ENDLESS)]
        refused("QUERY_WAS_CANCELLED", long.result)


def test_dropping_a_stream_stops_its_query(loaded):
    gc.disable()  # it must not take a collection
    try:
        for _ in loaded.stream(WIDE):
            assert running_tasks(loaded)
            break
        eventually(lambda: not running_tasks(loaded))
    finally:
        gc.enable()


def test_a_stream_that_nobody_reads_can_be_killed(loaded):
    stream = loaded.stream(WIDE, query_id="idle")
    next(stream)
    loaded.query("KILL QUERY WHERE query_id = 'idle' SYNC")
    eventually(lambda: not running_tasks(loaded))
    refused("QUERY_WAS_CANCELLED", next, stream)


def test_max_memory_usage(loaded):
    settings = {"max_memory_usage": 10_000, "join_algorithm": "hash"}
    error = refused("MEMORY_LIMIT_EXCEEDED", loaded.query, WIDE, settings)
    assert "max_memory_usage" in error.message


def test_work_on_the_coordinator_is_stopped_too(db):
    refused(
        "TIMEOUT_EXCEEDED",
        db.query,
        "SELECT sum(number) FROM system.numbers SETTINGS max_execution_time = 0.1",
    )


def test_a_failed_query_gives_its_memory_back(db):
    create_tables(db, rows=50_000)
    refused(
        "ILLEGAL_DIVISION",
        db.query,
        "SELECT intDiv(1, a.id - b.id) FROM all_t a JOIN all_t b ON a.id = b.id",
    )
    shards = db._coordinator.runtime._shards.values()
    eventually(lambda: not any(shard._resources._memory.used for shard in shards))


def test_a_result_too_large_to_hold_is_refused(db):
    db._coordinator.scheduler.resources.share = 1 << 20
    assert (
        "stream"
        in refused("MEMORY_LIMIT_EXCEEDED", db.query, "SELECT * FROM system.numbers").message
    )


def test_the_query_log_has_failures_and_is_bounded(db):
    refused("UNKNOWN_TABLE", db.query, "SELECT * FROM nope", query_id="bad")
    assert db.query(
        "SELECT exception_code FROM system.query_log WHERE query_id = 'bad'"
    ).rows() == [(60,)]
    for _ in range(processes.LOGGED_QUERIES):
        db.query("USE default")
    assert db.query("SELECT count() FROM system.query_log").rows() == [(processes.LOGGED_QUERIES,)]


def test_queries_are_logged_and_nothing_is_printed(db, caplog, capfd):
    with caplog.at_level(logging.DEBUG, "shardjoin"):
        db.query("SELECT 1", query_id="mine")
    assert "mine" in caplog.text
    assert capfd.readouterr() == ("", "")
