"""Threads share a step's work: results keep their order, and a node's cap holds."""

import threading
from itertools import count, islice

import numpy as np
import pyarrow as pa
import pytest

import shardjoin
from shardjoin.shard import resources
from shardjoin.shard.cores import Cores
from shardjoin.shard.join.tables import build_table

PATIENCE = 60  # seconds, for what takes none


def cores_of(count, spare):
    return Cores(count, threading.Semaphore(spare), shortest_seconds=0)


def test_results_and_errors_come_in_the_order_of_their_items():
    results = cores_of(4, 3).map(lambda number: 6 // (50 - number) + number, range(100))
    assert list(islice(results, 40)) == list(range(40))
    with pytest.raises(ZeroDivisionError):
        list(results)


def test_it_reads_only_a_few_items_ahead():
    items = count()
    results = cores_of(3, 2).map(str, items)
    assert (next(results), next(items)) == ("0", 1)
    assert list(islice(results, 3)) == ["2", "3", "4"]
    results.close()
    assert next(items) <= 9


def test_shares_run_at_once():
    together = threading.Barrier(3, timeout=PATIENCE)
    assert sorted(cores_of(3, 2).each(lambda _: together.wait(), range(3))) == [0, 1, 2]


def test_a_query_works_alone_while_another_has_the_spare_core():
    cores, release = cores_of(2, 1), threading.Event()
    busy = threading.Barrier(3, timeout=PATIENCE)

    def hold(_):
        busy.wait()
        release.wait(PATIENCE)

    first = threading.Thread(target=cores.each, args=(hold, range(2)))
    first.start()
    busy.wait()
    workers = cores.each(lambda _: threading.get_ident(), range(20))
    release.set()
    first.join()
    assert set(workers) == {threading.get_ident()}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(files, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(resources, "CGROUP", tmp_path)
    monkeypatch.setattr(resources.os, "sched_getaffinity", lambda _: range(64))
    assert resources.cores() == expected


@pytest.mark.parametrize("as_text", [False, True])
def test_a_table_built_by_several_threads_finds_each_keys_first_row(as_text):
    random = np.random.default_rng(0)
    numbers = random.integers(0, 2**62, 500_000)[random.integers(0, 500_000, 600_000)]
    keys = pa.array(numbers, mask=np.arange(len(numbers)) % 1000 == 7)
    known = keys.is_valid().to_numpy(zero_copy_only=False)
    keys = keys.cast(pa.large_string()).view(pa.large_binary()) if as_text else keys
    table = build_table(keys, cores_of(9, 2))
    _, firsts, groups = np.unique(numbers[known], return_index=True, return_inverse=True)
    expected = np.flatnonzero(known)[firsts][groups]
    assert np.array_equal(table.find(keys)[known], expected)
    assert np.array_equal(table.leaders[known], expected)
    assert set(table.leaders[~known]) == {-1}


@pytest.fixture(scope="module")
def db():
    with shardjoin.connect(shards=1, runtime="inline") as db:
        db.script("""
            CREATE TABLE t (id UInt64, far UInt64, few UInt8, text String, maybe Nullable(Int32))
            ENGINE = MergeTree ORDER BY id;
            INSERT INTO t SELECT number, intHash64(number % 300007), number % 13,
                toString(intHash32(number % 200003)), nullIf(toInt32(number % 1009), 5)
            FROM numbers(900000)
        """)
        yield db


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT few, count(), any(id), anyLast(text), uniqExact(maybe) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT sum(id), argMin(id, few) FROM t WHERE text LIKE '%12%'",
        "SELECT far, groupArray(id) FROM t GROUP BY far ORDER BY far",
        "SELECT text, maybe, anyLast(id) FROM t GROUP BY ALL ORDER BY ALL",
        "SELECT far, max(text) FROM t GROUP BY far ORDER BY far "
        "SETTINGS max_bytes_before_external_group_by = 20000000",
        "SELECT id FROM t ORDER BY few DESC, text, maybe",
        "SELECT id FROM t ORDER BY far",
        "SELECT a.id, b.text FROM t a JOIN t b ON a.id = b.id WHERE b.few > 2",
        "SELECT a.id, b.id FROM t a ANY LEFT JOIN t b ON a.text = b.text",
    ],
)
def test_several_threads_give_the_rows_of_one(db, sql):
    one, several = (db.query(sql, settings={"max_threads": n}).to_arrow() for n in (1, 3))
    assert one.num_rows and several.equals(one)
