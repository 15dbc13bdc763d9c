"""SQL cases: NAME.sql, and NAME.reference with the TSV output of all its statements.

A statement ends with `;` at the end of a line, and `-- { serverError NAME }` after it names the
error that it must raise. To write a reference from ClickHouse on one node:

    python -m tests.support.cases --record tests/cases/FOLDER/NAME.sql
"""

import argparse
import re
from pathlib import Path

from shardjoin.semantics.quoting import backquote
from tests.support.clickhouse import ClickHouseError, empty_clickhouse

CASES = Path(__file__).parents[1] / "cases"
ENDING = re.compile(r";[ \t]*(?:-- \{ serverError (\w+) \})?[ \t]*$", re.MULTILINE)
DISTRIBUTED = re.compile(
    r"CREATE TABLE (\S+).*ENGINE = Distributed\([^,]+, *([^,]+), *([^,)]+)", re.DOTALL
)


def statements(case):
    """Each statement, with the name of the error that it must raise or None."""
    lines = case.read_text(encoding="utf-8").splitlines(keepends=True)
    pieces = ENDING.split("".join(line for line in lines if not line.startswith("--")))
    return [(sql.strip(), error) for sql, error in zip(pieces[::2], pieces[1::2], strict=False)]


def play(case, run, failure):
    """The output of a case, where `run` gives a statement's output or raises `failure`."""
    output = []
    for sql, expected in statements(case):
        try:
            output.append(run(sql))
        except failure as error:
            assert error.name == expected, f"{sql}\nraised {error}"
        else:
            assert expected is None, f"{sql}\ndid not raise {expected}"
    return "".join(output)


def wipe(db):
    session = db.session()
    for (database,) in session.query("SHOW DATABASES").rows():
        if database.lower() not in ("default", "system", "information_schema"):
            session.query(f"DROP DATABASE {backquote(database)}")
    for (table,) in session.query("SHOW TABLES FROM default").rows():
        session.query(f"DROP TABLE default.{backquote(table)}")


def record(case):
    clickhouse = empty_clickhouse()

    def on_one_node(sql):
        # On one node a Distributed table is another name for its local table.
        if found := DISTRIBUTED.search(sql):
            name, database, table = (part.strip("' ") for part in found.groups())
            sql = f"CREATE TABLE {name} ENGINE = Alias('{database}', '{table}')"
        return clickhouse.tsv(sql)

    output = play(case, on_one_node, ClickHouseError)
    case.with_suffix(".reference").write_text(output, "utf-8", errors="surrogateescape")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--record", nargs="+", type=Path, required=True)
    for path in parser.parse_args().record:
        record(path)
