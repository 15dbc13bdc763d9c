"""With rows of several KB, how far a query raises a node's memory, as a ratio to max_memory_usage.

The rise is in the private and shared memory of the process that rose most, the client included.
Each query starts from a cold cache of columns, and from allocators that hold nothing in reserve.
"""

from __future__ import annotations

import argparse
import threading
import time

import psutil

import shardjoin
from benchmarks.harness import MB, machine, markdown, progress, verdict
from benchmarks.joins.memory import data_bytes
from shardjoin.shard.resources import KEEP_SECONDS

MOST = 1.5
SCHEMA = """
CREATE TABLE docs_local (id UInt64, owner UInt64, body String) ENGINE = MergeTree ORDER BY id;
CREATE TABLE docs AS docs_local ENGINE = Distributed(bench, default, docs_local, id);
INSERT INTO docs SELECT number, intHash32(number) % {rows},
    repeat(hex(SHA256(toString(intDiv(number, 2)))), {repeats} + intDiv(number, 2) % 8)
FROM numbers({rows})"""
QUERIES = {
    "scan": "SELECT sum(cityHash64(upper(body))) FROM docs WHERE id % 3 != 0",
    "join in place": "SELECT countIf(a.body = b.body) FROM docs a JOIN docs b ON a.id = b.id",
    "join, moved": "SELECT countIf(a.body < b.body) FROM docs a JOIN docs b ON a.owner = b.id",
    "join, repeating": """SELECT sum(cityHash64(b.body, a.id)) FROM docs a
        JOIN (SELECT id, body FROM docs WHERE id < 1000) b ON a.owner % 1000 = b.id""",
    "ARRAY JOIN": """SELECT sum(cityHash64(body, n)) FROM docs ARRAY JOIN range(100) AS n
        WHERE id < 1000""",
    "GROUP BY": """SELECT sum(n * cityHash64(body))
        FROM (SELECT body, count() AS n FROM docs GROUP BY body)""",
    "GROUP BY, wide states": """SELECT sum(cityHash64(b))
        FROM (SELECT max(body) AS b FROM docs GROUP BY owner)""",
    "DISTINCT": "SELECT sum(cityHash64(body)) FROM (SELECT DISTINCT body FROM docs)",
    "uniqExact": "SELECT uniqExact(body) FROM docs",
    "sort": "SELECT owner, id, body FROM docs ORDER BY owner, id",
    "sort by the text": "SELECT body FROM docs ORDER BY body DESC",
    "top 1,000": "SELECT body FROM docs ORDER BY owner, id LIMIT 1000",
    "gather": "SELECT id, body FROM docs",
}


def rise(db: shardjoin.Cluster, sql: str, limit: int) -> int:
    def run() -> None:
        for _ in db.stream(sql, {"max_memory_usage": limit}):
            pass

    run()  # loads the kernels
    db.query("SYSTEM DROP UNCOMPRESSED CACHE")
    time.sleep(KEEP_SECONDS + 1)
    processes = [psutil.Process(), *(psutil.Process(node.pid) for node in db.nodes())]
    before, rises, done = [data_bytes([p]) for p in processes], [0], threading.Event()

    def follow() -> None:
        while not done.wait(0.002):
            rises.extend(data_bytes([p]) - was for p, was in zip(processes, before, strict=True))

    sampler = threading.Thread(target=follow)
    sampler.start()
    try:
        run()
    finally:
        done.set()
        sampler.join()
    return max(rises)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.wide_rows", description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--row-bytes", type=int, default=4096)
    parser.add_argument("--limit", type=int, default=100, help="max_memory_usage, in MB")
    parser.add_argument("word", nargs="?", default="", help="only the queries whose name holds it")
    args, table = parser.parse_args(), []
    with shardjoin.connect(shards=2) as db:
        db.script(SCHEMA.format(rows=args.rows, repeats=max(1, args.row_bytes // 64 - 4)))
        for name in (name for name in QUERIES if args.word in name):
            progress(name)
            ratio = rise(db, QUERIES[name], args.limit * MB) / (args.limit * MB)
            table.append([name, f"{ratio:.2f}", verdict(ratio <= MOST)])
    print(f"{args.rows:,} rows of {args.row_bytes} bytes, within {args.limit} MB; {machine()}\n")
    print(markdown(["Query", "Rise ÷ limit", f"At most {MOST}"], table))


if __name__ == "__main__":
    main()
