"""Serves a sharded recent ClickHouse until its input closes, under any Python that has chdb."""

import json
import os
import random
import sys
from pathlib import Path
from unittest.mock import patch

from tests.support.sharded_chdb import ShardedChdb

# Rows lie by these. Where a table below names another key, they are misplaced.
PLACED_BY = {
    **dict.fromkeys(("a", "b", "guarded", "kept"), "k"),
    **dict.fromkeys(("newest", "deleted", "sums", "signs", "versions", "odd_key"), "v"),
    "t0": "abs(k)",
    "t1": "abs(k)",
    "t2": "abs(v)",
}
POLICY = "<guarded><filter>k != 1</filter></guarded>"
EXOTIC = (
    "k UInt64, j UInt32, s String, n Nullable(Int32), d DateTime, lc LowCardinality(String), "
    "m Map(String, UInt8), v Variant(String, UInt8), js JSON, sound String ALIAS soundex(s), "
    "state AggregateFunction(sum, UInt64)"
)
EXOTIC_ROWS = """SELECT number, number % 3, ['Robert', 'Rupert', 'Ann'][number % 3 + 1],
    nullIf(number, 2), 1e9 + number * 40000, 'lc', map('a', number), 'text',
    concat('{"p": {"q": ', toString(number), '}}'), initializeAggregation('sumState', number)
    FROM numbers(7)"""
MERGED_ROWS = "SELECT number % 3, number, {} FROM numbers(8) SETTINGS optimize_on_insert = 0"


def fill(cluster):
    cluster.table("a", EXOTIC, EXOTIC_ROWS, "MergeTree ORDER BY (soundex(s), k)")
    plain = "SELECT number + 2, number % 5, repeat('y', number) FROM numbers(7)"
    for name in ("b", "guarded"):
        cluster.table(name, "k UInt64, j UInt32, s String", plain)
    for name, engine, x in (
        ("kept", "ReplacingMergeTree(v) ORDER BY k", "0"),
        ("newest", "ReplacingMergeTree(v) ORDER BY k", "0"),
        ("deleted", "ReplacingMergeTree(v, x) ORDER BY k", "number = 7"),
        ("sums", "SummingMergeTree ORDER BY k", "1"),
        ("odd_key", "ReplacingMergeTree(v) ORDER BY soundex(toString(k))", "0"),
    ):
        cluster.table(name, "k UInt64, v UInt32, x UInt8", MERGED_ROWS.format(x), engine, "k")
    signed = "SETTINGS optimize_on_insert = 0 VALUES (1, 0, 1, 1), (1, 1, -1, 1), (2, 3, 1, 1)"
    for name, engine in (("signs", "Collapsing{}(x)"), ("versions", "VersionedCollapsing{}(x, w)")):
        engine = f"{engine.format('MergeTree')} ORDER BY k"
        cluster.table(name, "k UInt64, v UInt32, x Int8, w UInt8", signed, engine, "k")
    draw = random.Random(7)
    for name in ("t0", "t1", "t2"):
        numbers, texts = (0, 0, 1, 1, 2, 3, 4, 5), ("", "a", "b", "ab")
        rows = (
            (draw.choice(numbers), draw.choice((*numbers, -1)), draw.choice((*numbers, None, None)))
            for _ in range(12)
        )
        values = (str((*row, draw.choice(texts), v)) for v, row in enumerate(rows))
        columns = "k Int64, j Int32, n Nullable(Int32), s String, v Int32"
        cluster.table(name, columns, f"VALUES {', '.join(values)}".replace("None", "NULL"), key="k")
    for database in ("default", "one"):
        cluster.query(f"CREATE VIEW {database}.evens AS SELECT * FROM {database}.b WHERE k % 2 = 0")
    cluster.query(
        "CREATE DICTIONARY default.doubles (k UInt64, twice UInt64) PRIMARY KEY k LAYOUT(FLAT) "
        "SOURCE(CLICKHOUSE(QUERY 'SELECT number AS k, 2 * k AS twice FROM numbers(9)')) LIFETIME(0)"
    )


def with_policy():
    write = Path.write_text

    def written(path, text):
        return write(
            path, text.replace("</default></databases>", f"{POLICY}</default></databases>")
        )

    with patch.object(Path, "write_text", written):
        return ShardedChdb(PLACED_BY, shards=3)


if __name__ == "__main__":
    parent = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # an older chdb's INSERT reads it
    served = with_policy()
    fill(served)
    print(json.dumps(served.serve()), flush=True)
    parent.read()
    served.session.close()
    served.folder.cleanup()
    sys.exit()
