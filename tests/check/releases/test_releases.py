"""Generated queries on ClickHouse's own planner, and on two real servers.

RELEASE_QUERIES and RELEASE_SEED run more of them. OLDER_CHDB_PYTHON is a Python with chdb 4.0.1,
which is ClickHouse 25.8; `make releases` sets all three.
"""

import os
import re

import pytest

from tests.check.releases import queries
from tests.check.releases.compare import compare
from tests.check.releases.oracle import oracle
from tests.check.servers import SERVER, ServerError, two_servers

COUNT = int(os.environ.get("RELEASE_QUERIES", "50"))
SEED = int(os.environ.get("RELEASE_SEED", "0"))
OLDER = os.environ.get("OLDER_CHDB_PYTHON")


def require_sound(title, tally):
    print(f"\n{title}: {tally}")
    assert tally.judged > 0.9 * COUNT
    tally.require_sound()


def test_on_the_newest_release():
    with oracle("26.11") as answer:
        require_sound(
            "26.11", compare(queries.cases(SEED, COUNT), answer, {"clickhouse_release": "26.11"})
        )


@pytest.mark.skipif(OLDER is None, reason="needs OLDER_CHDB_PYTHON")
@pytest.mark.parametrize("analyzer", [1, 0])
def test_on_an_older_release(analyzer):
    settings = {"clickhouse_release": "25.8", "enable_analyzer": analyzer}
    with oracle("25.8", OLDER, f"SET max_threads = 1, enable_analyzer = {analyzer}") as answer:
        require_sound(settings, compare(queries.cases(SEED, COUNT), answer, settings))


@pytest.mark.skipif(
    SERVER is None or OLDER is None, reason="needs clickhouse-server; `make releases` runs it"
)
def test_on_real_servers(tmp_path):
    """They are 18.16, and 21.3 is the nearest release that we have."""
    with two_servers(tmp_path) as servers:
        for statement in queries.ddl():
            for server in servers if "VIEW" not in statement else ():
                server.run(statement.replace("(test,", "(even,"))
        servers[0].run("CREATE DATABASE one")
        for table in queries.TABLES:
            servers[0].run(f"CREATE TABLE one.{table} AS {table}_local")
            for name in (table, f"one.{table}"):
                servers[0].run(f"INSERT INTO {name} {queries.values(table)}")

        def answer(sql, mode):
            try:
                return sorted(servers[0].run(sql, mode).splitlines())
            except ServerError as error:
                return int(re.search(r"Code: (\d+)", str(error))[1])

        cases = queries.cases(SEED, COUNT, [queries.in_the_syntax_of_2018])
        settings = {"clickhouse_release": "21.3"}
        require_sound("18.16", compare(cases, answer, settings, is_checked_by_default=False))
