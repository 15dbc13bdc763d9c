"""A recent ClickHouse with the generated tables on two shards, in a process of its own.

A process can hold one chdb session, and each release needs its own Python. Run as a module, this
answers one line of JSON with another.
"""

import json
import os
import re
import shelve
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path
from zlib import crc32

from tests.check.releases import queries

ROOT = Path(__file__).parents[3]


@contextmanager
def oracle(release, python=sys.executable, setup="SET max_threads = 1"):
    """Gives `answer(sql, mode)`: the sorted lines, or an error's code.

    With ORACLE_ANSWERS naming a folder, what was asked once is not asked again.
    """
    folder = os.environ.get("ORACLE_ANSWERS")
    rows = crc32("".join(map(queries.values, queries.TABLES)).encode())
    command = [python, "-m", __name__, release, setup]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        shelve.open(Path(folder, release).as_posix()) if folder else nullcontext({}) as known,
        subprocess.Popen(command, cwd=ROOT, **pipes) as process,
    ):

        def answer(sql, mode):
            if (key := f"{rows}; {setup}; {mode}; {sql}") not in known:
                print(json.dumps([sql, mode]), file=process.stdin, flush=True)
                known[key] = json.loads(process.stdout.readline())
            return known[key]

        yield answer


def _serve(release, setup):
    from tests.support.sharded_chdb import ShardedChdb

    # An INSERT in 25.8 would read the questions as its data.
    questions = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    cluster = ShardedChdb(dict.fromkeys(queries.TABLES, "k"))
    assert cluster.query("SELECT version()").startswith(f"{release}.")
    for table in queries.TABLES:
        cluster.table(table, queries.COLUMNS, queries.values(table))
    for statement in (*queries.views(), setup):
        cluster.query(statement)
    for sql, mode in map(json.loads, questions):
        cluster.query(f"SET distributed_product_mode = '{mode}'")
        try:
            answer = sorted(cluster.query(sql).splitlines())
        except RuntimeError as error:
            answer = int(re.search(r"Code: (\d+)", str(error))[1])
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
