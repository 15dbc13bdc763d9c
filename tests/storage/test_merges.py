"""Small parts are merged as they come, and no row changes or changes its place."""

import math
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from shardjoin.coordinator.storage import merges, transaction
from shardjoin.coordinator.storage.merges import FEWEST_MERGED, due
from shardjoin.coordinator.storage.table import StoredPart
from shardjoin.plan.part import Part
from tests.storage.folders import JOIN, SCHEMA, fill, value


def parts(db, table):
    return value(db, f"SELECT count() FROM system.parts WHERE table = '{table}' AND active")


@pytest.mark.parametrize(
    "size",
    [lambda n: 1, lambda n: n, lambda n: 2001 - n, lambda n: random.Random(n).choice([1, 1000])],
)
def test_parts_stay_few_and_rows_are_written_few_times(size):
    group, inserted, rewritten, most = [], 0, 0, 0
    for n in range(1, 2001):
        group.append(StoredPart(Part("", size(n), {}), (), None))
        inserted += size(n)
        if merged := due(group):
            rows = sum(stored.part.rows for stored in merged)
            group[-len(merged) :] = [StoredPart(Part("", rows, {}), (), None)]
            rewritten += rows
        most = max(most, len(group))
    assert most <= FEWEST_MERGED + math.log2(inserted)
    assert rewritten <= inserted * math.log2(2000)


def test_large_inserts_are_merged_too(db, monkeypatch):
    monkeypatch.setattr(merges, "MERGED_BYTES", 100)  # so that every insert here is a large one
    db.script(SCHEMA)
    for n in range(40):
        fill(db, "t_local", n * 100, 100)
    assert parts(db, "t_local") < FEWEST_MERGED


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ("MODIFY COMMENT ''", [3, 4]),
        ("MODIFY SETTING ttl_only_drop_parts = 1", [2, 3, 4]),
        ("MODIFY TTL d + INTERVAL 50 YEAR", [1, 2, 3, 4]),
        ("REMOVE TTL", [1, 2, 3, 4]),
    ],
)
def test_an_insert_expires_old_parts_that_no_merge_has_come_to(db, change, left):
    db.script(f"""
        CREATE TABLE e (n UInt8, d Date) ENGINE = MergeTree ORDER BY n TTL d + 1;
        INSERT INTO e VALUES (1, '2020-01-01');
        INSERT INTO e VALUES (2, '2020-01-01'), (3, '2090-01-01');
        SET materialize_ttl_after_modify = 0;
        ALTER TABLE e {change};
        ALTER TABLE e MODIFY SETTING merge_with_ttl_timeout = 0;
    """)
    assert value(db, "SELECT count() FROM e") == 3
    db.query("INSERT INTO e VALUES (4, '2090-01-01')")
    assert value(db, "SELECT arraySort(groupArray(n)) FROM e") == left


def test_inserts_from_several_threads_are_merged_and_stay_placed(db):
    db.script(SCHEMA)
    fill(db, "u", 0, 100)

    def insert(id):
        return db.query(f"INSERT INTO t VALUES ({id}, '{id}')")

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(insert, range(99)))
    results.append(insert(99))  # those that end during a merge leave their parts to the next
    assert {(result.stats.rows_written, result.stats.bytes_moved) for result in results} == {(1, 0)}
    assert parts(db, "t_local") < 30
    joined = db.query(JOIN)
    assert (joined.rows(), joined.stats.bytes_moved) == ([(100, sum(range(100)))], 0)


@pytest.mark.parametrize("engine", ["Log", "Memory", "MergeTree ORDER BY tuple()"])
def test_a_table_with_no_order_keeps_that_of_insertion(db, engine):
    db.query(f"CREATE TABLE t_local (id Int64) ENGINE = {engine}")
    db.query("CREATE TABLE t AS t_local ENGINE = Distributed(main, default, t_local, id)")
    ids = random.Random(0).sample(range(0, 1000, 2), 20)
    for number, id in enumerate(ids):
        db.query(f"INSERT INTO {'t' if number % 2 else 't_local'} VALUES ({id})")
    assert parts(db, "t_local") < FEWEST_MERGED
    assert db.query("SELECT id FROM t_local").rows() == [(id,) for id in ids]


def test_optimize_makes_one_sorted_part_for_each_shard_and_placement(db):
    db.script(SCHEMA + "SYSTEM STOP MERGES t_local")
    for id in reversed(range(20)):
        db.query(f"INSERT INTO t VALUES ({id}, '')")
    assert parts(db, "t_local") == 20
    db.script(
        "INSERT INTO t_local VALUES (23, ''); INSERT INTO t_local VALUES (21, ''); OPTIMIZE TABLE t_local FINAL"
    )
    assert parts(db, "t_local") == 3
    assert [id for (id,) in db.query("SELECT id FROM t_local").rows()] == [*range(0, 20, 2), 21, 23]


def test_one_insert_gives_one_sorted_part_even_when_it_spills(db, monkeypatch):
    monkeypatch.setattr(transaction, "SORT_BYTES", 100_000)
    db.query("CREATE TABLE s (a UInt8, b UInt64) ENGINE = MergeTree ORDER BY (a % 7, b)")
    settings = {"max_block_size": 5000}
    assert db.query(
        "INSERT INTO s SELECT number % 200, intHash64(number) FROM numbers(70000)", settings
    ).stats.bytes_spilled
    rows = db.query("SELECT a % 7, b FROM s").rows()
    assert parts(db, "s") == 1 and len(rows) == 70000 and rows == sorted(rows)
