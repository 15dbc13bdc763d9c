"""One shard, whose threads share two cores, beside two shards that have a core each."""

from __future__ import annotations

import argparse
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks.harness import best_of, isolated, machine, markdown, progress, verdict
from benchmarks.joins.engines import cluster_with, on_cluster
from benchmarks.joins.workloads import WORKLOADS, Data, generate
from benchmarks.tpch.engines import OURS, Setup, generated, measure, require_same
from benchmarks.tpch.layouts import LAYOUTS

MOST = 1.2  # one shard's time over two shards'
RUNS = 5
_JOINS = ("dense", "unsorted", "string")
_OF_ONE_TABLE = {
    "GROUP BY, few groups": "SELECT age, count(), max(id) FROM a GROUP BY age ORDER BY age",
    "GROUP BY, many groups": "SELECT max(n), count() FROM (SELECT count() n FROM a GROUP BY id)",
    "ORDER BY": "SELECT id FROM (SELECT id FROM a ORDER BY id DESC) LIMIT 3 OFFSET 5000000",
}


def joins(data: Data, shards: int, others: bool) -> dict[str, float]:
    with cluster_with(data, shards) as db:
        seconds = {"": best_of(RUNS, on_cluster(db).query, data.check)}
        for name, sql in _OF_ONE_TABLE.items() if others else ():
            alone = db.query(sql, {"max_threads": 1}).rows()
            check = partial(require_same, name, alone)
            seconds[name] = best_of(RUNS, partial(lambda text: db.query(text).rows(), sql), check)
    return seconds


def tpch(folder: Path, shards: int) -> float:
    timed = measure(OURS, Setup(folder, 1, LAYOUTS["keys"], shards), RUNS)
    return geometric_mean(query.seconds for query in timed.values())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.cores", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="in each table of the joins")
    rows, times = parser.parse_args().rows, dict[str, list[float]]()
    with generated(scale=1) as folder:
        times["TPC-H, geometric mean"] = [isolated(tpch, folder, shards) for shards in (1, 2)]
    for workload in _JOINS:
        progress(workload)
        with tempfile.TemporaryDirectory() as path:
            data = generate(WORKLOADS[workload], rows, Path(path))
            one, two = (isolated(joins, data, n, workload == "unsorted") for n in (1, 2))
        times |= {name or f"join, {workload}": [one[name], two[name]] for name in one}
    lines = [
        [name, f"{one:.3f}", f"{two:.3f}", f"{one / two:.2f}", verdict(one / two <= MOST)]
        for name, (one, two) in times.items()
    ]
    print(f"{machine()}; best of {RUNS}.\n")
    print(markdown(["Seconds", "1 shard", "2 shards", "Ratio", f"At most {MOST}"], lines))


if __name__ == "__main__":
    main()
