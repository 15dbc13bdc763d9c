"""What the tests of the runtime share."""

import time
from contextlib import suppress

import psutil
import pytest

import shardjoin
from shardjoin.shard.node import Shard

# Never ends, holds little memory, and keeps every shard and an exchange between them busy.
ENDLESS = "SELECT sum(cityHash64(a.id, b.id, c.id)) FROM all_t a JOIN all_t b ON a.age = b.age CROSS JOIN all_t c"
MOVING_JOIN = (
    "SELECT count(), sum(a.id), sum(b.id) FROM all_t a JOIN all_t b ON a.id + 1 = b.id + 2"
)


def create_tables(db, rows=0):
    db.script(f"""
        CREATE TABLE t (id Int64, age Int32) ENGINE = MergeTree ORDER BY id;
        CREATE TABLE all_t AS t ENGINE = Distributed(test, default, t, id);
        INSERT INTO all_t SELECT number, number % 100 FROM numbers({rows})
    """)


def moving_join_answer(rows):
    total = rows * (rows - 1) // 2
    return [(rows - 1, total, total - (rows - 1))]


def refused(name, function, *args, **kwargs):
    with pytest.raises(shardjoin.Error) as caught:
        function(*args, **kwargs)
    assert caught.value.name == name, caught.value
    return caught.value


def eventually(condition, seconds=60):
    """The limit only keeps a failure from hanging; how fast things are is for the benchmarks."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def named(part, processes):
    """Any process may end between being listed and being asked its name."""

    def has_name(process):
        with suppress(psutil.NoSuchProcess):
            return part in process.name()
        return False

    return list(filter(has_name, processes))


def all_gone(processes):
    def is_gone(process):
        with suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(is_gone, processes))


def running_tasks(db):
    runtime = db._coordinator.runtime
    return sum(len(runtime.ask(node, Shard.beat).result().rows_read) for node in runtime.nodes)
