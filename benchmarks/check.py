"""`shardjoin check` on 1,000 queries against 200 tables, and `shardjoin rewrite` on one.

Both are timed as a user meets them: a new process, from its start to its exit.
"""

from __future__ import annotations

import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.harness import best_of, machine, markdown, verdict

TABLES, QUERIES, FILES, RUNS = 200, 1000, 50, 3
COLUMNS = ", ".join(
    ["id UInt64", "owner UInt64", "day Date", "amount Decimal(12, 2)"]
    + [f"label{n} LowCardinality(String)" for n in range(16)]
)
# Each shape with the finding that it must get.
SHAPES = {
    "SELECT a.day, sum(b.amount) FROM {0} AS a JOIN {1} AS b ON a.id = b.id "
    "WHERE a.label1 = 'x' AND b.day >= '2024-01-01' GROUP BY a.day ORDER BY a.day": "refused",
    "SELECT a.id, b.label2, c.amount FROM {0} AS a JOIN {1}_local AS b ON a.id = b.id "
    "LEFT JOIN {2}_local AS c ON a.owner = c.id": "may-lose-rows",
    "SELECT b.id, count() FROM {0} AS a GLOBAL RIGHT JOIN {1} AS b ON a.owner = b.id "
    "GROUP BY b.id HAVING count() > 1": "repeats-rows",
    "WITH paid AS (SELECT id, sum(amount) AS total FROM {1} GROUP BY id) "
    "SELECT a.label0, max(total) FROM {0} AS a GLOBAL JOIN paid USING (id) "
    "GROUP BY a.label0": "could-be-local",
    "SELECT uniqExact(id) FROM {0} WHERE owner GLOBAL IN "
    "(SELECT id FROM {1} WHERE owner GLOBAL NOT IN (SELECT id FROM {2}))": None,
}

Run = subprocess.CompletedProcess[str]


def write_project(folder: Path) -> Counter[str]:
    """Gives how many findings of each name the queries hold."""
    names = [f"table{n}" for n in range(TABLES)]
    (folder / "schema.sql").write_text(
        "".join(
            f"CREATE TABLE {name}_local ({COLUMNS}) ENGINE = MergeTree ORDER BY (id, day);\n"
            f"CREATE TABLE {name} AS {name}_local "
            f"ENGINE = Distributed(main, default, {name}_local, cityHash64(id));\n"
            for name in names
        )
    )
    chance = random.Random(0)
    shapes = chance.choices(list(SHAPES), k=QUERIES)
    (folder / "queries").mkdir()
    for file in range(FILES):
        queries = (shape.format(*chance.sample(names, 3)) for shape in shapes[file::FILES])
        (folder / "queries" / f"{file}.sql").write_text(";\n".join(queries))
    return Counter(filter(None, (SHAPES[shape] for shape in shapes)))


def shardjoin(folder: Path, *words: str) -> Run:
    command = [sys.executable, "-m", "shardjoin", *words, "--schema", str(folder / "schema.sql")]
    # An installed package has its bytecode, and a checkout may not: the first run writes it.
    cached = os.environ | {
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    return subprocess.run(command, capture_output=True, text=True, check=False, env=cached)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = write_project(folder)

        def has_findings(run: Run) -> None:
            assert Counter(finding["name"] for finding in json.loads(run.stdout)) == expected

        def reads_locally(run: Run) -> None:
            assert "table1_local" in run.stdout, run.stderr

        check = partial(shardjoin, folder, "check", "--format=json", str(folder / "queries"))
        query = next(iter(SHAPES)).format("table0", "table1")
        rewrite = partial(shardjoin, folder, "rewrite", "-q", query)
        timed = [
            (f"check, {QUERIES:,} queries", best_of(RUNS, check, has_findings), 10),
            ("rewrite, one query", best_of(RUNS, rewrite, reads_locally), 1),
        ]
    rows = [(what, f"{took:.2f}", f"{most}", verdict(took < most)) for what, took, most in timed]
    print(f"{TABLES} Distributed tables and their local tables; {machine()}\n")
    print(markdown(("Command", "Seconds", "Target", ""), rows))


if __name__ == "__main__":
    main()
