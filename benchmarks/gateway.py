"""What the gateway costs in front of two real servers, against asking them directly.

    python -m benchmarks.gateway [--rows 10000000] [--runs 3] [--clients 64] [--seconds 600]

It needs clickhouse-server, and starts two on free loopback ports, and `shardjoin serve` before
them. All share this machine's cores. benchmarks.gateway_shuffle has the join off the key.
"""

from __future__ import annotations

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

import psutil

from benchmarks.gateway_shuffle import load
from benchmarks.harness import MB, best_of, machine, markdown, progress, verdict
from tests.support.clickhouse_pair import RealCluster

LOCAL_SPEED, ADDED_SECONDS, STREAM_SPEED = 0.9, 0.003, 0.8
MOST_GROWTH = 1.2  # of memory, files and threads, from the first quarter of the soak to its end
JOIN = """
    SELECT count(), sum(amount), sum(score) FROM orders
    ALL INNER JOIN (SELECT id, score FROM {}) USING id
"""
SMALL = "SELECT count() FROM orders_local WHERE id = 2"
MIXED = (
    SMALL,
    "SELECT number FROM numbers(100000)",
    "SELECT sum(id) FROM orders WHERE id < 99 AND id IN (SELECT id FROM customers WHERE id < 9)",
    "SELECT sum(id) FROM orders WHERE id < 99 AND amount IN "
    "(SELECT score FROM customers WHERE id < 9)",
)


def ask(link: HTTPConnection, sql: str) -> tuple[int, bytes]:
    """The size of the reply, and its first bytes."""
    link.request("POST", "/", sql.encode())
    response = link.getresponse()
    size = len(first := response.read(1 << 20))
    while chunk := response.read(1 << 20):
        size += len(chunk)
    assert response.status == 200, first
    return size, first[:64] if size < 64 else b""


def to(port: int) -> closing[HTTPConnection]:
    return closing(HTTPConnection("127.0.0.1", port, timeout=600))


@contextmanager
def gateway(servers: RealCluster, folder: Path) -> Iterator[tuple[int, psutil.Process]]:
    flags = ["--port=0", "--no-tcp", f"--query-log={folder / 'queries.jsonl'}"]
    flags += [f"--upstream={url}" for url in servers.urls]
    command = [sys.executable, "-m", "shardjoin", "serve", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            serving = re.match(r"Serving http://[\d.]+:(\d+)", line := process.stderr.readline())
            assert serving, line
            yield int(serving[1]), psutil.Process(process.pid)
        finally:
            process.terminate()


def speed(direct: int, through: int, by_hand: str, sql: str, runs: int, target: float) -> list[str]:
    with to(direct) as link:
        expected = ask(link, by_hand)

    def seconds(port: int, text: str) -> float:
        def check(answer: tuple[int, bytes]) -> None:
            assert answer == expected, f"{answer} is not {expected}"

        with to(port) as link:
            check(ask(link, text))  # the first also tests the parts
            return best_of(runs, lambda: ask(link, text), check)

    theirs, ours = seconds(direct, by_hand), seconds(through, sql)
    outcome = f"{theirs / ours:.2f} of the speed: {verdict(theirs / ours >= target)}"
    return [f"{theirs:.2f} s", f"{ours:.2f} s", outcome]


def latency(direct: int, through: int) -> list[str]:
    times: dict[int, list[float]] = {direct: [], through: []}
    with to(direct) as first, to(through) as second:
        for link in islice(cycle((first, second)), 1000):
            started = time.perf_counter()
            ask(link, SMALL)
            times[link.port].append(time.perf_counter() - started)
    theirs, ours = map(statistics.median, times.values())
    outcome = f"{(ours - theirs) * 1e3:.1f} ms added: {verdict(ours - theirs < ADDED_SECONDS)}"
    return [f"{theirs * 1e3:.1f} ms", f"{ours * 1e3:.1f} ms", outcome]


def soak(port: int, process: psutil.Process, clients: int, seconds: float) -> str:
    with to(port) as link:
        expected = {sql: ask(link, sql) for sql in MIXED}
    end = time.monotonic() + seconds

    def client(number: int) -> Counter[bool]:
        outcomes = Counter[bool]()
        with to(port) as link:
            for sql in islice(cycle(MIXED), number, None):
                if time.monotonic() > end:
                    break
                try:
                    outcomes[ask(link, sql) == expected[sql]] += 1
                except (AssertionError, OSError) as error:
                    progress(f"{sql}: {error}")
                    outcomes[False] += 1
                    link.close()
        return outcomes

    def held(for_seconds: float) -> list[int]:
        """The most in that time."""
        samples = []
        for _ in range(20):
            time.sleep(for_seconds / 20)
            samples.append(
                (process.memory_info().rss // MB, process.num_fds(), process.num_threads())
            )
        return list(map(max, zip(*samples, strict=True)))

    with ThreadPoolExecutor(clients) as threads:
        results = threads.map(client, range(clients))
        early, _, _, late = (held(seconds / 4) for _ in range(4))
        outcomes = sum(results, Counter[bool]())
    pairs = list(zip(("MB", "files", "threads"), early, late, strict=True))
    is_met = not outcomes[False] and all(b <= a * MOST_GROWTH for _, a, b in pairs)
    return (
        f"{clients} clients for {seconds:g} s: {outcomes.total():,} statements, "
        f"{outcomes[False]} failed; {', '.join(f'{a} to {b} {unit}' for unit, a, b in pairs)}: "
        f"{verdict(is_met)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=600)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, RealCluster(folder := Path(name)) as servers:
        progress("Loading")
        load(servers, options.rows)
        with gateway(servers, folder) as (port, process):
            ports, runs, every = (servers.ports[0], port), options.runs, "SELECT * FROM orders"
            joins = JOIN.format("customers_local"), JOIN.format("customers")
            rows = [
                ["a co-located join", *speed(*ports, *joins, runs, LOCAL_SPEED)],
                ["a small statement", *latency(*ports)],
                ["a large result", *speed(*ports, every, every, runs, STREAM_SPEED)],
            ]
            print(machine(), end="\n\n")
            print(markdown((f"{options.rows:,} rows a table", "direct", "gateway", "Target"), rows))
            print(f"\n{soak(port, process, options.clients, options.seconds)}")


if __name__ == "__main__":
    main()
