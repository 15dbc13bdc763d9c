"""Rows in and out by the native protocol, beside the same blocks as Native over HTTP.

python -m benchmarks.protocols [--rows N]

The client is as thin as can be: it sends blocks made beforehand and drops the bytes that it gets,
so the times are the server's. Neither way is compressed.
"""

from __future__ import annotations

import argparse
import socket
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from http.client import HTTPConnection

import shardjoin
from benchmarks.harness import machine, markdown, progress, verdict
from benchmarks.server import server
from shardjoin.formats.native.write import write_block
from shardjoin.formats.wire import string, varint

ROUNDS = 5
REVISION = 54453  # the last at which the server does not answer each inserted block
ROWS = "SELECT number AS id, number / 7 AS x, toString(number % 100000) AS s FROM numbers({})"
SCHEMA = (
    "CREATE TABLE t (id UInt64, x Float64, s String) ENGINE = MergeTree ORDER BY id",
    "CREATE TABLE all_t AS t ENGINE = Distributed(test, default, t, id)",
    "SYSTEM STOP MERGES",
)
INSERT, SELECT = "INSERT INTO all_t FORMAT Native", "SELECT * FROM all_t FORMAT Native"
DATA = b"\2\0"  # the start of a Data packet
END = DATA + write_block((), None, REVISION)


def blocks(rows: int) -> tuple[list[bytes], list[bytes]]:
    """As HTTP takes them, and as packets."""
    with shardjoin.connect(shards=1, runtime="inline") as db:
        output = db._session.execute(ROWS.format(rows))
        header, batches = tuple(zip(output.names, output.types, strict=True)), list(output.batches)
    packets = [DATA + write_block(header, batch, REVISION) for batch in batches]
    return [write_block(header, batch, 0) for batch in batches], packets


def by_http(port: int, sql: str, data: Sequence[bytes] = ()) -> int:
    """Gives the size of the answer."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/", iter([f"{sql}\n".encode(), *data]))
        response, buffer = connection.getresponse(), bytearray(1 << 20)
        assert response.status == 200, response.read()
        return sum(iter(lambda: response.readinto(buffer), 0))


def by_native(port: int, sql: str, data: Sequence[bytes] = ()) -> int:
    """A packet that the server does not know follows the statement, so that it then hangs up."""
    hello = b"\0" + string("benchmark") + b"\0\0" + varint(REVISION) + string("") * 3
    query = b"\1" + b"\0" * 4 + b"\2\0" + string(sql) + END
    with socket.create_connection(("127.0.0.1", port)) as client:
        for part in (hello + query, *data, END * bool(data) + b"\x7f"):
            client.sendall(part)
        buffer = bytearray(1 << 20)
        return sum(iter(lambda: client.recv_into(buffer), 0))


def seconds(work: Callable[..., int], *arguments: object) -> tuple[float, int]:
    started = time.perf_counter()
    size = work(*arguments)
    return time.perf_counter() - started, size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    plain, packets = blocks(rows)
    times: dict[tuple[str, str], list[float]] = {}
    with server() as (port, tcp_port):
        for statement in SCHEMA:
            by_http(port, statement)
        ways = {"HTTP": (by_http, port, plain), "native": (by_native, tcp_port, packets)}
        for number in range(ROUNDS + 1):
            progress(f"Round {number} of {ROUNDS}")
            for way, (ask, at, data) in ways.items():
                by_http(port, "TRUNCATE TABLE t ON CLUSTER test")
                inserting, _ = seconds(ask, at, INSERT, data)
                by_http(port, f"SELECT throwIf(count() != {rows}) FROM all_t")
                selecting, size = seconds(ask, at, SELECT)
                assert size > 0.99 * sum(map(len, plain)), f"{way} gave only {size} bytes"
                if number:  # the first round warms up
                    times.setdefault(("In", way), []).append(inserting)
                    times.setdefault(("Out", way), []).append(selecting)
    table = []
    for direction in ("In", "Out"):
        http, native = (statistics.median(times[direction, way]) for way in ways)
        ratio = f"{native / http:.2f}", f"1.00: {verdict(native <= http)}"
        table.append([direction, f"{http:.2f} s", f"{native:.2f} s", *ratio])
    print(f"{rows:,} rows on two shards; medians of {ROUNDS}; {machine()}\n")
    print(markdown(["", "Native over HTTP", "Native protocol", "Ratio", "Target"], table))


if __name__ == "__main__":
    main()
