"""Small queries through `shardjoin serve`, beside /ping, and the plugin's wait for each test.

python -m benchmarks.server [--rows N]
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import clickhouse_connect

from benchmarks.harness import machine, markdown, progress, verdict
from benchmarks.latency import POINT, ROUNDS, medians
from shardjoin.testing.pool import Layout, Pool

TARGET_MS = 15
SCHEMA = (
    "CREATE TABLE t (id Int64, age Int32) ENGINE = MergeTree ORDER BY id",
    "CREATE TABLE all_t AS t ENGINE = Distributed(test, default, t, id)",
    "INSERT INTO all_t SELECT number, number % 100 FROM numbers({})",
)


@contextmanager
def server() -> Iterator[tuple[int, int]]:
    """Gives its ports: HTTP's, and the native protocol's."""
    line = [sys.executable, "-m", "shardjoin", "serve", "--shards", "2", "--temporary"]
    line += ["--port", "0", "--tcp-port", "0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(line, cwd=folder, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            assert process.stderr
            said = next(text for text in process.stderr if text.startswith("Serving"))
            yield urlsplit(said.split()[-1]).port or 0, int(next(process.stderr).rpartition(":")[2])
        finally:
            process.terminate()


def latencies(port: int, rows: int) -> dict[str, float]:
    with (
        closing(HTTPConnection("127.0.0.1", port)) as connection,
        clickhouse_connect.get_client(host="127.0.0.1", port=port) as client,
    ):

        def ask(sql: str | None, expected: object) -> None:
            connection.request(*(("POST", "/", sql) if sql else ("GET", "/ping")))
            assert connection.getresponse().read().decode() == f"{expected}\n"

        def through_client(id_: int) -> None:
            assert client.query(POINT.format(id_)).result_rows == [(id_ % 100,)]

        for statement in SCHEMA:
            client.command(statement.format(rows))
        ids = [number * 7919 % rows for number in range(ROUNDS)]
        return medians(
            {
                "/ping": lambda _: ask(None, "Ok."),
                "SELECT 1": lambda _: ask("SELECT 1", 1),
                "A point query": lambda n: ask(POINT.format(ids[n]), ids[n] % 100),
                "The same by clickhouse-connect": lambda n: through_client(ids[n]),
                "A count over both shards": lambda _: ask("SELECT count() FROM all_t", rows),
            }
        )


def slowest_turnover(tests: int = 20) -> float:
    """The seconds from the end of one test to the start of the next."""
    waits, ended = [], None
    with closing(Pool()) as pool:
        for _ in range(tests):
            with pool.lend(Layout(), {}) as db:
                waits.append(time.perf_counter() - ended if ended else 0)
                db.script(";".join(SCHEMA).format(100_000))
                ended = time.perf_counter()
    return max(waits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    progress("Asking the server")
    with server() as (port, _):
        times = {name: 1000 * seconds for name, seconds in latencies(port, rows).items()}
    progress("Lending clusters")
    turnover = slowest_turnover()
    ping = times.pop("/ping")
    table = [["/ping", f"{ping:.2f} ms", "", ""]]
    table += [
        [name, f"{ms:.2f} ms", f"{ms / ping:.1f}", f"{TARGET_MS} ms: {verdict(ms < TARGET_MS)}"]
        for name, ms in times.items()
    ]
    longest = f"{1000 * turnover:.2f} ms"
    table += [
        ["The longest wait for a test's cluster", longest, "", f"1 s: {verdict(turnover < 1)}"]
    ]
    print(f"{rows:,} rows on two shards; medians of {ROUNDS}; {machine()}\n")
    print(markdown(["", "Time", "Pings", "Target"], table))


if __name__ == "__main__":
    main()
