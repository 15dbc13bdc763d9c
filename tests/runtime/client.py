"""The user's program in test_processes.py: it runs each line of its input as a query."""

import os
import sys

import ray  # noqa: F401 (importing Ray first must not undo how shardjoin starts it)

import shardjoin
from tests.runtime.support import create_tables

environment = dict(os.environ)
db = shardjoin.connect(shards=int(sys.argv[1]))
assert dict(os.environ) == environment, os.environ.items() ^ environment.items()
create_tables(db, rows=50_000)
print(os.getpid(), flush=True)
for line in sys.stdin:
    try:
        said = db.query(line).rows()
    except KeyboardInterrupt:
        said = "interrupted"
    print(said, flush=True)  # from here on, Ctrl-C ends the program
