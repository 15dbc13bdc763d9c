"""The fixed costs: a point query beside a bare Ray call, and a new process's first query.

python -m benchmarks.latency [--rows N]
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial

import shardjoin
from benchmarks.harness import isolated, machine, markdown, progress, verdict

ROUNDS = 500
JOIN = "SELECT a.age, sum(b.age) FROM all_t a JOIN all_t b ON a.id = b.id GROUP BY a.age"
POINT = "SELECT age FROM all_t WHERE id = {}"


def load(path: str, rows: int) -> None:
    with shardjoin.connect(shards=2, path=path) as db:
        db.script(f"""
            CREATE TABLE t (id Int64, age Int32) ENGINE = MergeTree ORDER BY id;
            CREATE TABLE all_t AS t ENGINE = Distributed(test, default, t, id);
            INSERT INTO all_t SELECT number, number % 100 FROM numbers({rows})
        """)
        db.query(JOIN)  # compiles its kernels into the cache


def first_query(path: str, rows: int) -> tuple[float, float]:
    """The seconds to connect, and then to the first answer."""
    started = time.perf_counter()
    with shardjoin.connect(shards=2, path=path) as db:
        up = time.perf_counter()
        answer = db.query(JOIN).rows()
        seconds = time.perf_counter() - up
    assert sum(total for _, total in answer) == sum(n % 100 for n in range(rows))
    return up - started, seconds


def point_query(path: str, rows: int) -> dict[str, float]:
    with shardjoin.connect(shards=2, path=path) as db:
        import ray  # only after connect, which starts it safely

        class Bare:  # local, so that Ray sends it whole
            def nothing(self) -> None:
                pass

        actors = [ray.remote(Bare).options(num_cpus=0).remote() for _ in range(2)]
        ids = [number * 7919 % rows for number in range(ROUNDS)]
        planned = [_planned(db, POINT.format(id_)) for id_ in ids]

        def whole(round_: int) -> None:
            assert db.query(POINT.format(ids[round_])).rows() == [(ids[round_] % 100,)]

        def unseen(round_: int) -> None:
            sql = POINT.replace("age", f"age AS age{round_}").format(ids[round_])
            assert db.query(sql).rows() == [(ids[round_] % 100,)]

        return medians(
            {
                "bare": lambda _: ray.get([actor.nothing.remote() for actor in actors]),
                "planned": lambda round_: planned[round_](),
                "whole": whole,
                "unseen": unseen,
            }
        )


def _planned(db: shardjoin.Cluster, sql: str) -> Callable[[], object]:
    """All of a query that comes after planning."""
    from shardjoin.coordinator.planner import plan
    from shardjoin.rewriter.sql import parse
    from shardjoin.rewriter.statements import SelectStatement

    session, statement = db._session, parse(sql)
    assert isinstance(statement, SelectStatement)
    process = session.coordinator.processes.start(
        sql, sql, session.state.user, session.state.database
    )
    parts = session.dispatcher(process, session.state.settings, {})
    planned = plan(parts.compiler.resolve(statement.ast).root, parts.compiler.environment)
    process.end()
    return partial(parts.runner.collect, planned)


def medians(works: Mapping[str, Callable[[int], object]]) -> dict[str, float]:
    """Taken in turns, so that a disturbance falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for round_ in range(ROUNDS):
        for name, work in works.items():
            started = time.perf_counter()
            work(round_)
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as path:
        progress("Loading")
        isolated(load, path, rows)
        connecting, first = isolated(first_query, path, rows)
        point = isolated(point_query, path, rows)
    bare, planned, whole, unseen = (1000 * seconds for seconds in point.values())
    table = [
        ["A bare Ray call to both shards", f"{bare:.2f} ms", ""],
        [
            "A point query, planning aside",
            f"{planned:.2f} ms, {planned / bare:.1f} calls",
            f"5 calls: {verdict(planned <= 5 * bare)}",
        ],
        [
            "A point query in all, for a new key",
            f"{whole:.2f} ms",
            f"10 ms: {verdict(whole <= 10)}",
        ],
        ["One of a shape never seen before", f"{unseen:.2f} ms", f"10 ms: {verdict(unseen <= 10)}"],
        ["Connecting, in a new process", f"{connecting:.2f} s", ""],
        ["Its first query, the headline join", f"{first:.2f} s", f"2 s: {verdict(first <= 2)}"],
    ]
    print(f"{rows:,} rows on two shards; medians of {ROUNDS}; {machine()}\n")
    print(markdown(["", "Time", "Target"], table))


if __name__ == "__main__":
    main()
