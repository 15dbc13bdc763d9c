"""The whole cluster's memory: when idle, and how far the headline join raises it, beside DuckDB.

Memory is the proportional set size of a process and all that it started, Ray's own included, so a
shared page counts once. Idle is with no table, so growth includes the rows that an engine holds.
"""

from __future__ import annotations

import argparse
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa

from benchmarks.harness import MB, isolated, machine, markdown, progress, verdict
from benchmarks.joins.engines import ENGINES, OURS, SHARDS
from benchmarks.joins.workloads import WORKLOADS, Data, generate

MOST_IDLE_MB = {2: 533, 8: 1093}  # by the number of shards
_RUNS = 3


def family_bytes() -> int:
    me, total = psutil.Process(), 0
    for process in (me, *me.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


def idle_cluster(shards: int) -> int:
    import shardjoin

    with shardjoin.connect(shards=shards) as db:
        db.query("SELECT 1")
        return family_bytes()


def idle_duckdb() -> int:
    import duckdb

    with duckdb.connect() as db:
        db.execute("SELECT 1")
        return family_bytes()


def peak(engine: str, data: Data) -> int:
    with ENGINES[engine](data) as loaded:
        pa.default_memory_pool().release_unused()
        samples, done = [family_bytes()], threading.Event()

        def follow() -> None:
            while not done.wait(0.002):
                samples.append(family_bytes())

        sampler = threading.Thread(target=follow)
        sampler.start()
        try:
            for _ in range(_RUNS):
                data.check(loaded.query())
        finally:
            done.set()
            sampler.join()
    return max(samples)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.joins.memory", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="in each table")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    args = parser.parse_args()
    idle = {shards: isolated(idle_cluster, shards) / MB for shards in MOST_IDLE_MB}
    rows = [(f"idle, {shards} shards", idle[shards], MOST_IDLE_MB[shards]) for shards in idle]
    bases = {OURS: idle[SHARDS], "duckdb": isolated(idle_duckdb) / MB}
    for name in args.workloads:
        progress(name)
        with tempfile.TemporaryDirectory() as folder:
            data = generate(WORKLOADS[name], args.rows, Path(folder))
            ours, theirs = (isolated(peak, e, data) / MB - base for e, base in bases.items())
        rows.append((f"{name}: growth, against DuckDB's", ours, round(theirs)))
    table = [
        [name, f"{found:.0f}", str(most), verdict(found <= most)] for name, found, most in rows
    ]
    print(f"{args.rows:,} rows a table; {machine()}\n")
    print(markdown(["MB", "Measured", "At most", "Target"], table))


if __name__ == "__main__":
    main()
