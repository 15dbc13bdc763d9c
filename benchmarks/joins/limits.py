"""How the headline join bears ten times the rows, a hot key, and a tenth of the memory."""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import MB, best_of, isolated, machine, markdown, verdict, watch_memory
from benchmarks.joins.engines import OURS, SHARDS, cluster_with, measure, on_cluster
from benchmarks.joins.workloads import QUERY, WORKLOADS, Data, Workload, generate

_SHARD_MB = 1000
_PURGE_SECONDS = 2  # Arrow's pool keeps freed pages for a while, which would hide growth

Line = tuple[str, float, float]  # what was measured, the figure, and the most that it may be


def scaling(rows: int, runs: int) -> Iterator[Line]:
    for name in ("sparse", "unsorted"):
        seconds = []
        for count in (rows // 10, rows):
            with _generated(WORKLOADS[name], count) as data:
                seconds.append(isolated(measure, OURS, data, runs).seconds)
        small, large = seconds
        yield f"{name}: {large:.3f} s ÷ {small:.3f} s for a tenth of the rows", large / small, 13


def hot_key(rows: int, runs: int) -> Iterator[Line]:
    for name, side in (("hot", "left"), ("hot right", "right")):
        with _generated(Workload(name), rows) as data:
            result = isolated(measure, OURS, data, runs)
        label = f"one key on half the {side} rows, {result.seconds:.3f} s: MB on a shard"
        yield label, result.shard_peak / MB, _SHARD_MB


def spilling(rows: int, runs: int) -> Iterator[Line]:
    for workload in (WORKLOADS["unsorted"], WORKLOADS["string"], Workload("hot right")):
        with _generated(workload, rows) as data:
            yield from isolated(_spill, data, runs)


def _spill(data: Data, runs: int) -> list[Line]:
    limit = data.table("b").nbytes // SHARDS // 10
    settings = {"max_bytes_in_join": limit}
    with cluster_with(data) as db:
        spilled, in_memory = on_cluster(db, settings), on_cluster(db)
        if not db.query(QUERY, settings).stats.bytes_spilled:  # also loads the kernels
            raise AssertionError("The join did not spill")
        time.sleep(_PURGE_SECONDS)
        db.query("SELECT count() FROM a")
        with watch_memory(spilled.shard_pids, sample=True) as memory:
            data.check(spilled.query())
        slow, fast = (best_of(runs, each.query, data.check) for each in (spilled, in_memory))
    name, growth = data.workload.name, max(shard.growth for shard in memory)
    return [
        (f"{name}, spilling: {slow:.3f} s ÷ {fast:.3f} s in memory", slow / fast, 4),
        (
            f"{name}, spilling: {growth / MB:.1f} MB grown ÷ {limit / MB:.1f} allowed",
            growth / limit,
            4,
        ),
    ]


@contextmanager
def _generated(workload: Workload, rows: int) -> Iterator[Data]:
    with tempfile.TemporaryDirectory() as folder:
        yield generate(workload, rows, Path(folder))


CHECKS: dict[str, Callable[[int, int], Iterator[Line]]] = {
    "scaling": scaling,
    "hot-key": hot_key,
    "spilling": spilling,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.joins.limits", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="in each table")
    parser.add_argument("--runs", type=int, default=3, help="the quickest counts")
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    args = parser.parse_args()
    lines = [line for name in args.checks for line in CHECKS[name](args.rows, args.runs)]
    rows = [[label, f"{got:.1f}", str(most), verdict(got <= most)] for label, got, most in lines]
    print(f"{args.rows:,} rows a table, best of {args.runs}; {machine()}.\n")
    print(markdown(["Check", "Measured", "At most", "Target"], rows))


if __name__ == "__main__":
    main()
