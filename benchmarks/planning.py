"""How planning grows with a query's joins, and how soon a statement stops while it is planned.

    python -m benchmarks.planning [--joins 99]

Times are this process's CPU seconds, on the inline runtime.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from functools import partial

import shardjoin

MOST_GROWTH = 20  # for ten times the joins
SCHEMA = """
    CREATE TABLE t_local (k UInt32, v UInt32) ENGINE = MergeTree ORDER BY k;
    CREATE TABLE t AS t_local ENGINE = Distributed(c, default, t_local, k);
    INSERT INTO t SELECT number, number FROM numbers(100)
"""
SHAPES = {
    "on one key": "JOIN t a{n} ON a0.k = a{n}.k",
    "each to the last": "JOIN t a{n} ON a{last}.v = a{n}.k",
    "LEFT": "LEFT JOIN t a{n} ON a0.k = a{n}.k",
    "USING": "JOIN t a{n} USING k",
}


def query(shape: str, joins: int) -> str:
    clauses = (shape.format(n=n, last=n - 1) for n in range(1, joins + 1))
    return f"EXPLAIN SELECT count() FROM t a0 {' '.join(clauses)}"


def seconds(run: Callable[[], object]) -> float:
    started = time.process_time()
    run()
    return time.process_time() - started


def overrun(db: shardjoin.Cluster, sql: str, limit: float) -> float:
    """How long after its limit the statement ended."""
    started = time.perf_counter()
    try:
        db.query(sql, {"max_execution_time": limit})
    except shardjoin.Error as error:
        if error.name != "TIMEOUT_EXCEEDED":
            raise
    return max(0, time.perf_counter() - started - limit)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--joins", type=int, default=99)
    joins, worst = parser.parse_args().joins, 0.0
    print(f"| Joins | {joins} | {10 * joins} | Growth | Longest overrun |\n|---|---|---|---|---|")
    with shardjoin.connect(shards=2, runtime="inline") as db:
        db.script(SCHEMA)
        for name, shape in SHAPES.items():
            few, many = (seconds(partial(db.query, query(shape, n))) for n in (joins, 10 * joins))
            large = query(shape, 10 * joins)
            late = max(overrun(db, large, many * share) for share in (0.05, 0.25, 0.5, 0.75))
            print(f"| {name} | {few:.2f} s | {many:.2f} s | {many / few:.1f} | {late:.2f} s |")
            worst = max(worst, many / few)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    raise SystemExit(main())
