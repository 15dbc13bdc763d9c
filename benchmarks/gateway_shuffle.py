"""A join off the sharding key on two real servers: shuffled by the gateway, against GLOBAL.

    python -m benchmarks.gateway_shuffle [--rows 10000000] [--runs 3]

It needs clickhouse-server, and starts two on free loopback ports. Servers, gateway and actors
share this machine's cores.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import shardjoin
from benchmarks.harness import MB, best_of, machine, markdown, progress, verdict
from tests.check.servers import ServerError
from tests.support.clickhouse_pair import RealCluster

TIMES_FASTER = 2
# Upstream, for each row of the right table: its key and value alone take twelve.
BYTES_FOR_A_ROW = 10
LEAST_MEMORY = 20 * MB  # what a read needs for its buffers
JOIN = """
    SELECT count(), sum(amount), sum(score) FROM orders {} ALL INNER JOIN
    (SELECT account, score FROM customers) USING account
"""
# Both are sharded by `id`. Each order has one customer, which lies on either shard.
TABLES = {
    "customers": ("score", "number, intHash64(number), number % 100"),
    "orders": ("amount", "number, intHash64(intHash32(number) % {rows}), number % 1000"),
}


def load(servers: RealCluster, rows: int) -> None:
    for name, (value, select) in TABLES.items():
        columns = f"(id UInt64, account UInt64, {value} UInt32)"
        servers.everywhere(f"CREATE TABLE {name}_local {columns} ENGINE = MergeTree ORDER BY id")
        engine = f"Distributed(test, default, {name}_local, id)"
        servers.everywhere(f"CREATE TABLE {name} {columns} ENGINE = {engine}")
        servers.query(f"INSERT INTO {name} SELECT {select.format(rows=rows)} FROM numbers({rows})")
        servers.everywhere(f"OPTIMIZE TABLE {name}_local FINAL")


def compare(servers: RealCluster, gateway: shardjoin.Cluster, rows: int, runs: int) -> str:
    def by_global(**settings: int) -> tuple[int, ...]:
        return tuple(map(int, servers.query(JOIN.format("GLOBAL"), **settings).split()))

    def by_gateway(**settings: int) -> tuple[int, ...]:
        result = gateway.query(JOIN.format(""), settings=settings)
        assert result.stats.route == "shuffled", "the gateway forwards a join so small"
        return tuple(result.rows()[0])

    expected = by_global()
    assert expected[0] == rows

    def check(answer: tuple[int, ...]) -> None:
        assert answer == expected, f"{answer} is not {expected}"

    def seconds(work: Callable[..., tuple[int, ...]], **settings: int) -> float | None:
        try:
            return best_of(runs, lambda: work(**settings), check)
        except (ServerError, shardjoin.Error) as error:
            if "Code: 241" not in str(error):
                raise
            return None

    check(by_gateway())  # starts the actors
    limit = max(rows * BYTES_FOR_A_ROW, LEAST_MEMORY)
    free = [seconds(work) for work in (by_global, by_gateway)]
    bound = [seconds(work, max_memory_usage=limit) for work in (by_global, by_gateway)]
    assert free[0] and free[1]
    ratio, survives = free[0] / free[1], bound[0] is None and bound[1] is not None
    cells = [["out of memory" if s is None else f"{s:.2f} s" for s in row] for row in (free, bound)]
    return markdown(
        (f"{rows:,} rows a table", "GLOBAL", "shuffled", "Target"),
        [
            ("no limit", *cells[0], f"{ratio:.1f} times: {verdict(ratio >= TIMES_FASTER)}"),
            (f"max_memory_usage of {limit // MB} MB", *cells[1], verdict(survives)),
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, RealCluster(Path(folder)) as servers:
        progress("Loading")
        load(servers, options.rows)
        with shardjoin.connect(upstream=servers.urls) as gateway:
            progress("Joining")
            table = compare(servers, gateway, options.rows, options.runs)
        print(f"{machine()}, ClickHouse {servers.query('SELECT version()').strip()}\n\n{table}")


if __name__ == "__main__":
    main()
