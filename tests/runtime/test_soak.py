"""Sixteen clients at once, with no error and no growth. SOAK_QUERIES sets how long."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import psutil

from shardjoin.shard import threads
from tests.runtime.support import (
    MOVING_JOIN,
    create_tables,
    eventually,
    moving_join_answer,
    refused,
    running_tasks,
)

CLIENTS = 16
QUERIES = int(os.environ.get("SOAK_QUERIES", "240"))
ROWS = 10_000


def point(session, n):
    assert session.query(f"SELECT age FROM all_t WHERE id = {n}").rows() == [(n % 100,)]


def local_join(session, n):
    assert session.query(
        f"SELECT count() FROM all_t a JOIN all_t b USING id WHERE a.id < {n}"
    ).rows() == [(n,)]


def moving_join(session, n):
    settings = {"max_bytes_in_join": 50_000} if n % 2 else {}
    assert session.query(MOVING_JOIN, settings).rows() == moving_join_answer(ROWS)


def top_groups(session, n):
    sql = f"SELECT age, count() FROM all_t GROUP BY age ORDER BY age LIMIT 1 OFFSET {n % 100}"
    assert session.query(sql).rows() == [(n % 100, ROWS // 100)]


def abandoned(session, _):
    assert next(session.stream("SELECT a.id FROM all_t a JOIN all_t b ON a.age = b.age")).num_rows


def failing(session, n):
    refused("ILLEGAL_DIVISION", session.query, f"SELECT sum(intDiv(1, id - {n})) FROM all_t")


def insert(session, n):
    session.query(f"INSERT INTO all_log VALUES ({n})")


KINDS = (point, local_join, moving_join, top_groups, abandoned, failing, insert)


class Usage(NamedTuple):
    megabytes: int  # private: not the mapped parts, nor Ray's shared store
    descriptors: int
    threads: int


def usage(db):
    eventually(lambda: not running_tasks(db) and not db._coordinator.processes.running())
    time.sleep(0.5 + threads.IDLE_SECONDS)  # for the threads that have ended their work to exit
    processes = [psutil.Process(), *(psutil.Process(node.pid) for node in db.nodes())]
    memory = (process.memory_info() for process in processes)
    return Usage(
        sum(info.rss - getattr(info, "shared", 0) for info in memory) >> 20,
        sum(process.num_fds() for process in processes),
        sum(process.num_threads() for process in processes),
    )


def soak(db, queries, seed):
    """Gives the number of rows inserted."""

    def client(number):
        chance, session = random.Random(f"{seed} {number}"), db.session()
        kinds = chance.choices(KINDS, k=-(-queries // CLIENTS))
        for kind in kinds:
            kind(session, chance.randrange(ROWS))
        return kinds.count(insert)

    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS)))


def test_soak(ray_db):
    create_tables(ray_db, ROWS)
    ray_db.script("""
        CREATE TABLE log (n Int64) ENGINE = MergeTree ORDER BY n;
        CREATE TABLE all_log AS log ENGINE = Distributed(test, default, log, n)
    """)
    inserted = soak(ray_db, max(QUERIES // 4, 160), "warm")
    before = usage(ray_db)
    inserted += soak(ray_db, QUERIES, "measured")

    def has_not_grown():
        """A leak stays, while idle threads and freed memory go when the machine has time."""
        after = usage(ray_db)
        print(before, after)
        return (
            after.threads <= before.threads + 4  # gRPC sizes its own pools
            and after.descriptors <= before.descriptors + 4
            and after.megabytes <= before.megabytes * 1.15
        )

    eventually(has_not_grown, seconds=20)
    assert ray_db.query("SELECT count() FROM all_log").rows() == [(inserted,)]
    files = [path for path in ray_db._coordinator.metastore.folder.rglob("*") if path.is_file()]
    assert len(files) < 100  # small parts have been merged, and spill files removed
