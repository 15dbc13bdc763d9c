"""Generated queries through the gateway, on both routes, against the answer of one node.

OLDER_CHDB_PYTHON names a Python that has chdb 4.0.1. FUZZ_EXAMPLES and FUZZ_SEED choose the queries.
"""

import os
import sys
from collections import Counter

import pytest

import shardjoin
from tests.check.releases import queries
from tests.check.servers import SERVER
from tests.gateway.stand_in import stand_in
from tests.gateway.support import ask
from tests.support.clickhouse_pair import RealCluster

COUNT, SEED = int(os.environ.get("FUZZ_EXAMPLES", "10")), int(os.environ.get("FUZZ_SEED", "1"))
OLDER = os.environ.get("OLDER_CHDB_PYTHON")
needs_older = pytest.mark.skipif(not OLDER, reason="needs OLDER_CHDB_PYTHON")


def compare(urls, cases, settings=None):
    routes, wrong, settings = Counter(), [], settings or {}
    with shardjoin.connect(upstream=urls, runtime="inline", settings=settings) as db:
        for case in cases:
            right = ask(urls[0], case.on_one_node, **settings)
            if "distributed_product_mode" in case.sql or right.status != 200:
                continue
            for route in ("forwarded", "shuffled"):
                try:
                    result = db.query(case.sql, {"gateway_route": route})
                except shardjoin.Error as error:
                    wrong.append(f"{route}: {case.sql}\n    {error.message[:300]}")
                    continue
                routes[result.stats.route] += 1
                if sorted(result.format().decode().splitlines()) != right.lines:
                    wrong.append(f"{route}: {case.sql}\n    wrong rows: {result.stats.reason}")
    print(dict(routes))
    assert not wrong, "\n".join(wrong)
    assert routes["forwarded"] and routes["shuffled"]


@pytest.mark.parametrize("misplaced", ["", "b"])
@pytest.mark.parametrize(
    ("python", "settings"),
    [
        pytest.param(sys.executable, {}, id="26.11"),
        pytest.param(OLDER, {}, id="25.8", marks=needs_older),
        pytest.param(OLDER, {"enable_analyzer": 0}, id="25.8-old-analyzer", marks=needs_older),
    ],
)
def test_on_a_recent_release(python, settings, misplaced):
    with stand_in(misplaced, python) as urls:
        compare(urls, queries.cases(f"{SEED}{misplaced}", COUNT), settings)


@pytest.mark.skipif(SERVER is None, reason="needs clickhouse-server")
def test_on_two_real_servers(tmp_path):
    shapes = (queries.in_the_syntax_of_2018, queries.one_in, queries.one_join)
    with RealCluster(tmp_path) as real:
        real.query("CREATE DATABASE one")
        for statement in queries.ddl():
            real.everywhere(statement)
        for table in queries.TABLES:
            real.query(f"CREATE TABLE one.{table} AS default.{table}_local")
            for name in (table, f"one.{table}"):
                real.query(f"INSERT INTO {name} {queries.values(table)}")
        compare(real.urls, queries.cases(SEED, COUNT, shapes))
        for name in ("b_local", "one.b"):
            real.query(f"INSERT INTO {name} VALUES (1, 3, 300), (3, 1, 303)")
        compare(real.urls, queries.cases(SEED + 1, COUNT, shapes))
