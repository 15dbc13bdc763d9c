"""The whole cluster's memory: when idle, and how far the headline join raises it, beside DuckDB.

Memory is what a process and all that it started hold, Ray's own included. A shared page counts
once: the object store by proportional shares, and a library as far as any of them has it resident.
Idle is with no table, so growth includes the rows that an engine holds.
"""

from __future__ import annotations

import argparse
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa

from benchmarks.harness import MB, isolated, machine, markdown, progress, verdict
from benchmarks.joins.engines import ENGINES, OURS, SHARDS
from benchmarks.joins.workloads import WORKLOADS, Data, generate

MOST_IDLE_MB = {2: 533, 8: 1093}  # by the number of shards
_RUNS = 3


def family() -> list[psutil.Process]:
    return [me := psutil.Process(), *me.children(recursive=True)]


def data_bytes(processes: list[psutil.Process]) -> int:
    """Private and shared memory, without mapped files."""
    total = 0
    for process in processes:
        with suppress(FileNotFoundError, ProcessLookupError):
            words = Path(f"/proc/{process.pid}/smaps_rollup").read_text().split()
            total += sum(int(words[words.index(key) + 1]) for key in ("Pss_Anon:", "Pss_Shmem:"))
    return total * 1024


def library_bytes(processes: list[psutil.Process]) -> int:
    """Their proportional shares would shrink whenever another program used the same libraries."""
    files: Counter[str] = Counter()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            mapped = (m for m in process.memory_maps() if Path(m.path).is_file())
            files |= Counter({m.path: m.rss - m.anonymous for m in mapped})
    return files.total()


def family_bytes() -> int:
    return data_bytes(family()) + library_bytes(family())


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
        processes, done = family(), threading.Event()
        samples = [data_bytes(processes)]

        def follow() -> None:
            while not done.wait(0.002):
                samples.append(data_bytes(processes))

        sampler = threading.Thread(target=follow)
        sampler.start()
        try:
            for _ in range(_RUNS):
                data.check(loaded.query())
        finally:
            done.set()
            sampler.join()
        return max(samples) + library_bytes(processes)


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
