"""A recent ClickHouse with a URL for each shard, in a process of its own, since chdb needs one."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.check.releases import queries

ROOT = Path(__file__).parents[2]
ASTRAY = "k + (v % 5 = 0)"  # where rows really lie, in a table whose DDL says k


@contextmanager
def stand_in(misplaced=(), python=sys.executable):
    """Gives the URLs. The generated tables are sharded by k, and whole in the database `one`."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-m", __name__, *misplaced], cwd=ROOT, **pipes) as process:
        yield json.loads(process.stdout.readline())


def _serve(misplaced):
    from tests.support.sharded_chdb import ShardedChdb

    parent = os.fdopen(os.dup(0))  # an INSERT in 25.8 would read it as its data
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    placed_by = {table: ASTRAY if table in misplaced else "k" for table in queries.TABLES}
    cluster = ShardedChdb(placed_by | {"latest": "v", "guarded": "k"})
    for table in queries.TABLES:
        cluster.table(table, queries.COLUMNS, queries.values(table), key="k")
    versions = "ReplacingMergeTree(v) PARTITION BY v ORDER BY k"
    cluster.table("latest", "k Int64, v Int64", "VALUES (1, 1), (1, 2), (2, 4), (2, 3)", versions)
    pairs = "AS SELECT l.k AS k FROM latest AS l JOIN latest AS r ON l.k = r.k"
    views = (
        f"CREATE VIEW guarded_local {pairs}",  # its name gives it a row policy
        f"CREATE VIEW pairs {pairs}",
        "CREATE VIEW `the-latest` AS SELECT * FROM latest FINAL",
    )
    for statement in (*queries.views(), *views, "SYSTEM STOP MERGES", "SET max_threads = 1"):
        cluster.query(statement)
    print(json.dumps(cluster.serve()), flush=True)
    parent.read()
    cluster.folder.cleanup()
    os._exit(0)


if __name__ == "__main__":
    _serve(sys.argv[1:])
