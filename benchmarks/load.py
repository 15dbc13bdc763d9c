"""Loading a Parquet file onto two shards, beside DuckDB loading it into a file of its own.

    python -m benchmarks.load [--rows N] [--runs N]

The target is 5 million rows a second or half DuckDB's speed, whichever is lower. Both sides
store durably. The clock covers the `load` command in a process that has already imported it.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import harness

TARGET_ROWS_PER_SECOND = 5_000_000
CHECK = "SELECT count(*), sum(id), sum(age), sum(length(name)) FROM t"

Answer = tuple[int, ...]


def write_file(path: Path, rows: int) -> Answer:
    """Ids in no order, so that storing them sorted costs what it would for a user."""
    chance = np.random.default_rng(0)
    ids, ages = chance.permutation(rows), chance.integers(0, 100, rows, np.int32)
    names = pa.array(chance.integers(10**7, 10**8, rows)).cast(pa.string())
    columns = {"id": ids, "age": ages, "score": chance.random(rows), "name": names}
    pq.write_table(pa.table(columns), path)
    return rows, int(ids.sum()), int(ages.sum()), 8 * rows


def load_ours(file: Path, folder: Path, order: str | None) -> tuple[float, Answer]:
    """Into a table with that ORDER BY, or for None one that `--create` makes."""
    import shardjoin
    from shardjoin.cli import main

    if order:
        with shardjoin.connect(path=folder, runtime="inline") as db:
            db.script(
                "CREATE TABLE l (id Int64, age Int32, score Float64, name String) "
                f"ENGINE = MergeTree ORDER BY {order};"
                "CREATE TABLE t AS l ENGINE = Distributed(c, default, l, id)"
            )
    create = [] if order else ["--create", "--shard-by", "id"]
    started = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()) as said:
        status = main(["load", "t", str(file), "--path", str(folder), *create])
    seconds = time.perf_counter() - started
    assert status == 0, said.getvalue()
    with shardjoin.connect(path=folder, runtime="inline") as db:
        return seconds, db.query(CHECK).rows()[0]


def load_duckdb(file: Path, folder: Path, order: str | None) -> tuple[float, Answer]:
    import duckdb

    started = time.perf_counter()
    with duckdb.connect(folder / "duck.db", config={"threads": harness.CORES}) as db:
        sort = "" if order == "tuple()" else "ORDER BY id"
        db.execute(f"CREATE TABLE t AS FROM read_parquet(?) {sort}; ", [str(file)])
        db.execute("CHECKPOINT")
        return time.perf_counter() - started, db.execute(CHECK).fetchall()[0]


def measure(
    load: Callable[[Path, Path, str | None], tuple[float, Answer]],
    file: Path,
    order: str | None,
    runs: int,
    expected: Answer,
) -> tuple[float, int]:
    """The best time, and the most that private memory grew in a first run that is not timed."""
    times = []
    for run in range(runs + 1):
        with (
            tempfile.TemporaryDirectory() as folder,
            harness.watch_memory([os.getpid()], sample=not run) as (memory,),
        ):
            seconds, answer = load(file, Path(folder), order)
        assert answer == expected, (answer, expected)
        times.append(seconds)
        if not run:
            growth = memory.growth
    return min(times[1:]), growth


def main() -> int:
    parser = argparse.ArgumentParser(description="Time `shardjoin load` beside DuckDB.")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    tables = {"unsorted": "tuple()", "sorted by id": "id", "--create --shard-by id": None}
    lines, verdicts = [], []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "rows.parquet"
        expected = harness.isolated(write_file, file, args.rows)
        for name, order in tables.items():
            harness.progress(name)
            (ours, our_memory), (theirs, their_memory) = (
                harness.isolated(measure, load, file, order, args.runs, expected)
                for load in (load_ours, load_duckdb)
            )
            verdicts.append(args.rows / ours >= TARGET_ROWS_PER_SECOND or ours <= 2 * theirs)
            speeds = [f"{args.rows / seconds / 1e6:.1f}" for seconds in (ours, theirs)]
            memory = [f"{size / harness.MB:.0f}" for size in (our_memory, their_memory)]
            lines.append(
                [name, *speeds, f"{theirs / ours:.2f}", *memory, harness.verdict(verdicts[-1])]
            )
    header = ["Table", "M rows/s", "DuckDB", "Ratio", "MB", "DuckDB MB", "Target"]
    print(f"{args.rows:,} rows of four columns; {harness.machine()}\n")
    print(harness.markdown(header, lines))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
