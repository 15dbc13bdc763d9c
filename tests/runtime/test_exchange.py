"""Exchanges, on plans made by hand so that each awkward shape is sure to arise."""

import itertools
import pickle
import threading
import time
from collections import Counter
from concurrent.futures import Future
from functools import partial
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import shardjoin
from shardjoin.coordinator.scheduler.execution import Execution
from shardjoin.coordinator.scheduler.tasks import Stages
from shardjoin.plan.physical import Exchange, Input, Movement
from shardjoin.plan.relation import (
    Aggregate,
    Filter,
    Limit,
    Numbers,
    Project,
    Sort,
    SortKey,
    Union,
    Values,
)
from shardjoin.plan.topology import COORDINATOR
from shardjoin.semantics.errors import Code
from shardjoin.semantics.expr import Column, Literal
from shardjoin.semantics.functions import call, literal
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import INT16, UINT64
from shardjoin.shard.batch import Batch, layout
from shardjoin.shard.exchange import outbox
from shardjoin.shard.exchange.messages import Channel, Packet, Task
from shardjoin.shard.exchange.routing import route
from shardjoin.shard.keys.bundles import bundled
from shardjoin.shard.node import Shard
from tests.runtime.support import eventually

A, B, C = SITES = (("node1",), ("node2",), ("node3",))
N = Column("n", UINT64)


@pytest.fixture
def cluster():
    with shardjoin.connect(shards=3, runtime="inline") as db:
        yield db._coordinator


@pytest.fixture
def small_queues(monkeypatch):
    monkeypatch.setattr(outbox, "MAX_QUEUE_BYTES", 4096)
    monkeypatch.setattr(outbox, "MIN_QUEUE_BYTES", 4096)
    monkeypatch.setattr(outbox, "PATIENCE_SECONDS", 0.01)


def start(cluster):
    process = cluster.processes.start(f"plan {time.monotonic_ns()}", "", "", "")
    process.limit_time(60)  # a deadlock fails the test, instead of hanging it
    return process, Execution(cluster.scheduler, process)


def run(cluster, root, inputs=None):
    process, execution = start(cluster)
    with process.working():
        batches = execution.collect(unchecked(root, inputs or {}), Settings(max_block_size=100))
    process.end()
    return [n for batch in batches for n in batch[N].to_pylist()], process.stats


def numbers(count):
    return Numbers(N, 0, count)


def unchecked(root, inputs):
    """The checker would refuse these: they make numbers on the shards, and count copies."""
    return SimpleNamespace(root=root, derived={}, inputs=inputs)


def gather(node, sources=SITES, order=()):
    return Exchange(node, Movement.GATHER, sources, (COORDINATOR,), "test", order=order)


def repartition(node, sources=SITES, key=N):
    return Exchange(node, Movement.REPARTITION, sources, SITES, "test", key, (0, 1, 2))


def broadcast(node, sources):
    return Exchange(node, Movement.BROADCAST, sources, SITES, "test")


def eventually_idle(cluster):
    eventually(lambda: all(thread.name != "shardjoin" for thread in threading.enumerate()))
    return not any(shard._works for shard in cluster.runtime._shards.values())


def test_repartition_brings_equal_keys_together(cluster):
    rows, stats = run(cluster, gather(Aggregate(repartition(numbers(999)), (N,), ())))
    assert sorted(rows) == list(range(999))
    assert stats.bytes_moved == 2 * 999 * 8  # each site keeps a third of its rows
    assert (stats.rows_read, stats.shards_used) == (3 * 999, 3)


def test_gathering_moves_nothing_between_shards(cluster):
    rows, stats = run(cluster, gather(numbers(5)))
    assert Counter(rows) == dict.fromkeys(range(5), 3)
    assert stats.bytes_moved == 0


def test_broadcast(cluster):
    rows, stats = run(cluster, gather(broadcast(numbers(10), (B,))))
    assert Counter(rows) == dict.fromkeys(range(10), 3)
    assert stats.bytes_moved == 2 * 10 * 8


def test_the_coordinator_as_a_source(cluster, small_queues):
    def rows():
        return (
            Batch({"n": pa.array(range(at, at + 500), pa.uint64())}, 500)
            for at in range(0, 20_000, 500)
        )

    plan = gather(repartition(Input("rows", (N,)), (COORDINATOR,)))
    found, stats = run(cluster, plan, {"rows": rows})
    assert sorted(found) == list(range(20_000))
    assert stats.bytes_moved == 0


def test_an_error_in_the_coordinators_rows_ends_the_query(cluster):
    def rows():
        raise shardjoin.Error(Code.INCORRECT_DATA, "bad row")

    with pytest.raises(shardjoin.Error, match="bad row"):
        run(cluster, gather(repartition(Input("rows", (N,)), (COORDINATOR,))), {"rows": rows})
    assert eventually_idle(cluster)


def test_an_error_deep_in_the_plan_is_the_one_reported(cluster):
    failing = Project(numbers(None), ((N, call("intDiv", N, call("less", N, literal(1000)))),))
    with pytest.raises(shardjoin.Error, match="ILLEGAL_DIVISION"):
        run(cluster, gather(repartition(repartition(failing, (C,)))))
    assert eventually_idle(cluster)


def test_a_limit_stops_endless_producers(cluster, small_queues):
    rows, _ = run(cluster, Limit(gather(repartition(repartition(numbers(None)))), 1000))
    assert len(rows) == 1000
    assert eventually_idle(cluster)


def test_a_consumer_that_ends_early_holds_up_no_other(cluster, small_queues):
    # Only the first site gets as many as 100 rows before the very end.
    key = call("multiply", N, call("greater", N, literal(20_000)))
    rows, _ = run(cluster, gather(Limit(repartition(numbers(20_600), (A,), key), 100)))
    assert len(rows) == 300


def test_a_consumer_that_never_starts_holds_up_no_other(cluster, small_queues):
    rows, stats = run(cluster, gather(repartition(numbers(30_000), (A,)), sources=(B,)))
    assert rows == list(range(1, 30_000, 3))
    assert stats.bytes_spilled == 0


def test_an_ordered_gather_above_a_skewed_repartition_overflows(cluster, small_queues):
    # The merge needs a row from every site, and two of them get none until the end.
    key = call("multiply", N, call("greater", N, literal(30_000)))
    plan = gather(repartition(numbers(30_300), (A,), key), order=(SortKey(N),))
    rows, stats = run(cluster, plan)
    assert rows == list(range(30_300))
    assert stats.bytes_spilled > 0
    assert not list(cluster.metastore.folder.glob("nodes/*/spill/*"))


def test_union_branches_that_sites_reach_at_different_times(cluster, small_queues):
    first = repartition(numbers(9000), key=Literal(0, UINT64))
    both = Union((first, repartition(numbers(9000))), (N,))
    rows, _ = run(cluster, gather(Sort(both, (SortKey(N),)), order=(SortKey(N),)))
    assert rows == sorted(list(range(9000)) * 6)


def test_an_unread_result_holds_its_producers_back(cluster, small_queues):
    process, execution = start(cluster)
    batches = execution.stream(
        unchecked(gather(repartition(numbers(None))), {}), Settings(max_block_size=100)
    )
    next(batches)
    time.sleep(0.3)
    batches.close()
    process.end()
    assert process.stats.rows_read < 100_000
    assert eventually_idle(cluster)


def test_rare_rows_do_not_wait_for_a_full_packet(cluster):
    rare = Filter(numbers(None), call("equals", N, literal(5)))
    assert run(cluster, Limit(gather(rare, (A,)), 1))[0] == [5]


def test_empty_sources(cluster):
    assert run(cluster, gather(broadcast(Values((N,), ()), SITES)))[0] == []


@pytest.mark.parametrize(
    ("type_", "slot"),
    [("Int8", 3), ("Int16", 3), ("Int32", 3), ("Int64", 1), ("UInt8", 255 % 7), ("UInt64", 1)],
)
def test_minus_one_among_seven_slots_goes_where_clickhouse_puts_it(type_, slot):
    key = Column("k", parse_type(type_))
    keys = pa.array(np.array([-1]).astype(layout(key.type).to_pandas_dtype()))
    assert targets_of(key, Batch({"k": keys}, 1)) == [slot]


def test_a_constant_key_keeps_its_width_and_null_goes_with_zero():
    assert targets_of(Literal(-1, INT16), Batch({}, 1)) == [1]
    key = Column("k", UINT64.or_null())
    assert targets_of(key, Batch({"k": pa.array([None, 7], pa.uint64())}, 2)) == [0]


def targets_of(key, batch):
    sites = tuple((str(number),) for number in range(7))
    exchange = Exchange(numbers(0), Movement.REPARTITION, (), sites, "test", key, tuple(range(7)))
    return [sites.index(site) for site, _ in route(exchange, [batch])]


def test_small_batches_are_joined_in_order_and_large_ones_left_alone():
    counter = itertools.count()
    sizes = [1, 2, 30, 20, 20, 20, 20, 20, 20, 3]
    batches = [Batch({"n": pa.array([next(counter) for _ in range(n)])}, n) for n in sizes]
    joined = list(bundled(batches, 100))
    assert [batch.rows for batch in joined] == [3, 30, 100, 23]
    assert Batch.concat(joined)[N].to_pylist() == list(range(sum(sizes)))


def test_a_slice_travels_without_the_rest_of_its_array():
    whole = Batch({"n": pa.array(range(100_000)), "s": pa.array(["text"] * 100_000)}, 100_000)
    sent = pickle.dumps(Packet((whole.slice(500, 3),), last=True))
    assert len(sent) < 2000
    assert pickle.loads(sent).batches[0][N].to_pylist() == [500, 501, 502]


def test_a_node_asked_before_its_task_has_come_answers_then(cluster):
    stages = Stages(gather(repartition(numbers(30))))
    nodes = {site: site[0] for site in SITES}
    ask = partial(cluster.runtime.ask, "node1")
    early, called_off = (
        ask(Shard.fetch, Channel(attempt, stages.stages[1].number, A, B)) for attempt in "ab"
    )
    assert not early.done() and not called_off.done()
    ask(Shard.start, stages.task(A, "a", nodes, Settings()))
    ask(Shard.stop, "b", A)
    assert sum(batch.rows for batch in early.result(60).batches) == 10
    assert called_off.exception(60).name == "QUERY_WAS_CANCELLED"
    ask(Shard.stop, "a", A)


def test_a_task_that_went_with_a_restarted_node_is_not_waited_for(cluster, monkeypatch):
    ask, lost = cluster.runtime.ask, []

    def losing_one_task(node, method, *args):
        if node == "node2" and args[1:] and isinstance(args[1], Task) and not lost:
            lost.append(args[1])
            monkeypatch.setattr("shardjoin.shard.node.os", SimpleNamespace(getpid=lambda: -1))
            return Future()
        return ask(node, method, *args)

    monkeypatch.setattr(cluster.runtime, "ask", losing_one_task)
    rows, stats = run(cluster, gather(repartition(numbers(30))))
    assert sorted(rows) == sorted(list(range(30)) * 3)
    assert stats.retries
