"""FINAL joined on its key, and the size of parts on the disk, beside chdb on the same rows.

    python -m benchmarks.storage [--rows N] [--runs N]

The targets are chdb's speed, and at most 1.5 times its size. FINAL reads eight unmerged inserts
that each renew half the keys of the one before. We run on two Ray shards, and chdb on one node.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable
from typing import NamedTuple

from benchmarks import harness

INSERTS = 8
MOST_SIZE_RATIO = 1.5
TABLES = {
    "accounts": "(id UInt64, balance Int64, version UInt32) "
    "ENGINE = ReplacingMergeTree(version) ORDER BY id",
    "owners": "(id UInt64, region UInt8) ENGINE = MergeTree ORDER BY id",
    "views": "(id UInt64, at DateTime, country LowCardinality(String), url String CODEC(ZSTD), "
    "price Decimal(10, 2)) ENGINE = MergeTree ORDER BY id",
}
QUERY = (
    "SELECT region, count(), sum(balance) FROM accounts AS a FINAL "
    "JOIN owners AS o ON a.id = o.id GROUP BY region ORDER BY region"
)
SIZE = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table LIKE 'views%'"


class Outcome(NamedTuple):
    seconds: float
    answer: bytes
    size: int


def inserts(rows: int) -> list[str]:
    each = rows // INSERTS
    keys = each * (INSERTS + 1) // 2
    return [
        *(
            f"INSERT INTO accounts SELECT number, intHash32(number + {n}) % 10000, {n} "
            f"FROM numbers({n * each // 2}, {each})"
            for n in range(INSERTS)
        ),
        f"INSERT INTO owners SELECT number, intHash32(number) % 50 FROM numbers({keys})",
        "INSERT INTO views SELECT number, 1700000000 + intDiv(number, 10), "
        "concat('country ', toString(cityHash64(number, 1) % 40)), "
        "concat('https://shop.example/item/', toString(cityHash64(number, 2) % 1000000)), "
        f"cityHash64(number, 3) % 100000 / 100 FROM numbers({rows})",
    ]


def measure(run: Callable[[str], bytes], rows: int, runs: int) -> Outcome:
    for statement in ("SYSTEM STOP MERGES", *inserts(rows)):
        run(statement)
    answer = run(QUERY)

    def check(again: bytes) -> None:
        assert again == answer

    return Outcome(harness.best_of(runs, lambda: run(QUERY), check), answer, int(run(SIZE)))


def ours(rows: int, runs: int, runtime: str) -> Outcome:
    import shardjoin

    with (
        tempfile.TemporaryDirectory() as folder,
        shardjoin.connect(path=folder, shards=2, runtime=runtime) as db,
    ):
        for name, table in TABLES.items():
            local = f"{name}_local"
            db.query(f"CREATE TABLE {local} {table}")
            db.query(
                f"CREATE TABLE {name} AS {local} ENGINE = Distributed(c, default, {local}, id)"
            )
        return measure(lambda sql: db.query(sql).format("TSV"), rows, runs)


def theirs(rows: int, runs: int) -> Outcome:
    from chdb.session import Session

    with tempfile.TemporaryDirectory() as folder, Session(folder) as session:
        session.query("SET min_insert_block_size_rows = 1e9, min_insert_block_size_bytes = 0")
        for name, table in TABLES.items():
            session.query(f"CREATE TABLE {name} {table}")
        return measure(lambda sql: session.query(sql, "TSV").bytes(), rows, runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--runtime", choices=("ray", "inline"), default="ray")
    args = parser.parse_args()
    we = harness.isolated(ours, args.rows, args.runs, args.runtime)
    they = harness.isolated(theirs, args.rows, args.runs)
    assert we.answer == they.answer, "the answers differ"
    speed, size = they.seconds / we.seconds, we.size / they.size
    met = speed >= 1, size <= MOST_SIZE_RATIO
    lines = [
        (
            "FINAL and join",
            f"{we.seconds:.3f} s",
            f"{they.seconds:.3f} s",
            f"{speed:.2f} of its speed",
        ),
        (
            "Parts",
            *(f"{each.size / harness.MB:.1f} MB" for each in (we, they)),
            f"{size:.2f} of its size",
        ),
    ]
    judged = [(*line, harness.verdict(ok)) for line, ok in zip(lines, met, strict=True)]
    print(f"{args.rows:,} rows on {harness.machine()}\n")
    print(harness.markdown(("", "shardjoin", "chdb", "Ratio", "Target"), judged))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
