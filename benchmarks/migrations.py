"""A migration of 1,000 statements, and how the cost of CREATE TABLE grows with the tables.

python -m benchmarks.migrations [--statements N] [--tables N]
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import chain, count, islice

import shardjoin
from benchmarks.harness import isolated, machine, markdown, progress, verdict

TARGET_SECONDS_EACH = 0.015
MOST_GROWTH = 1.5
SAMPLE = 50  # the CREATEs that are timed at each size
COLUMNS = ", ".join(
    f"c{n} {type_} COMMENT 'column {n}' CODEC(ZSTD(1))"
    for n, type_ in enumerate(
        [
            "UInt64",
            "LowCardinality(String)",
            "Nullable(Float64)",
            "Map(String, String)",
            "Array(UInt32)",
        ]
        * 5
    )
)


def feature(n: int, *, sharded: bool) -> Iterator[str]:
    """What an application's migrations do for one feature. On one node, an Alias stands in."""
    yield (
        f"CREATE TABLE e{n}_local (id UInt64, at DateTime, rev UInt32, {COLUMNS}) "
        "ENGINE = ReplacingMergeTree(rev) PARTITION BY toYYYYMM(at) ORDER BY id "
        "TTL at + INTERVAL 50 YEAR"
    )
    engine = f"Distributed(main, default, e{n}_local, id)" if sharded else f"Alias(e{n}_local)"
    yield f"CREATE TABLE e{n} ENGINE = {engine}"
    yield (
        f"CREATE TABLE daily{n} (day Date, users AggregateFunction(uniq, UInt64)) "
        "ENGINE = AggregatingMergeTree ORDER BY day"
    )
    yield (
        f"CREATE MATERIALIZED VIEW feed{n} TO daily{n} AS "
        f"SELECT toDate(at) AS day, uniqState(id) AS users FROM e{n}_local GROUP BY day"
    )
    for table in (f"e{n}_local", f"e{n}"):
        yield f"ALTER TABLE {table} ADD COLUMN IF NOT EXISTS tag String DEFAULT lower(c1) AFTER at"
    yield f"ALTER TABLE e{n}_local ADD INDEX by_tag tag TYPE bloom_filter(0.01) GRANULARITY 4"
    yield f"ALTER TABLE e{n}_local MODIFY COLUMN c0 Int64, COMMENT COLUMN id 'the key'"
    yield f"ALTER TABLE e{n}_local RENAME COLUMN c2 TO score"
    yield f"ALTER TABLE e{n}_local DROP COLUMN c4"


def migration(statements: int, *, sharded: bool) -> list[str]:
    return list(
        islice(chain.from_iterable(feature(n, sharded=sharded) for n in count()), statements)
    )


def seconds_of(run: Callable[[str], object], statements: list[str]) -> list[float]:
    seconds = []
    for statement in statements:
        started = time.perf_counter()
        run(statement)
        seconds.append(time.perf_counter() - started)
    return seconds


def ours(statements: list[str]) -> list[float]:
    with (
        tempfile.TemporaryDirectory() as path,
        shardjoin.connect(shards=2, path=path, runtime="inline") as db,
    ):
        return seconds_of(db.query, statements)


def chdb(statements: list[str]) -> list[float]:
    from chdb.session import Session

    with tempfile.TemporaryDirectory() as path, Session(path) as session:
        return seconds_of(session.query, statements)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--statements", type=int, default=1000)
    parser.add_argument("--tables", type=int, default=2000)
    options = parser.parse_args()
    progress("the migration")
    own = sum(isolated(ours, migration(options.statements, sharded=True)))
    peer = sum(isolated(chdb, migration(options.statements, sharded=False)))
    progress("many tables")
    creates = [f"CREATE TABLE t{n} (id UInt64) ORDER BY id" for n in range(options.tables)]
    each = isolated(ours, creates)
    early, late = (statistics.median(part) for part in (each[SAMPLE : 2 * SAMPLE], each[-SAMPLE:]))
    target = options.statements * TARGET_SECONDS_EACH
    rows = [
        [
            f"{options.statements:,} statements",
            f"{own:.1f} s, {own / peer:.2f} of chdb's {peer:.1f} s",
            f"under {target:.0f} s: {verdict(own < target)}",
        ],
        [
            f"CREATE TABLE at {2 * SAMPLE} tables, and at {options.tables:,}",
            f"{early * 1000:.1f} ms, {late * 1000:.1f} ms",
            f"at most {MOST_GROWTH} times: {verdict(late <= MOST_GROWTH * early)}",
        ],
    ]
    print(machine(), markdown(["Inline, two shards", "Measured", "Target"], rows), sep="\n\n")


if __name__ == "__main__":
    main()
