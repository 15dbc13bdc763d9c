import pytest

from shardjoin.upstream.placement import Verifier
from tests.check.servers import SERVER
from tests.gateway.support import served
from tests.support.clickhouse_pair import RealCluster


@pytest.fixture(autouse=True)
def _patient_placement(monkeypatch):
    """So that no route depends on how long a busy machine takes to test a part."""
    monkeypatch.setitem(Verifier.verify.__kwdefaults__, "patience", 60)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Two real servers, as the cluster `test`."""
    if SERVER is None:
        pytest.skip("needs clickhouse-server")
    with RealCluster(tmp_path_factory.mktemp("pair")) as real:
        yield real


@pytest.fixture
def make_table(pair):
    def make(name, rows, engine="MergeTree ORDER BY k", key="k", columns="k Int64, v Int64"):
        for table in (name, f"{name}_local"):
            pair.everywhere(f"DROP TABLE IF EXISTS {table}")
        pair.everywhere(f"CREATE TABLE {name}_local ({columns}) ENGINE = {engine}")
        pair.everywhere(
            f"CREATE TABLE {name} AS {name}_local ENGINE = Distributed(test, default, {name}_local, {key})"
        )
        pair.query(f"INSERT INTO {name} {rows}")

    return make


@pytest.fixture
def joined(make_table):
    """Gives a join of a and b on their key, which finds five rows."""
    make_table("a", "SELECT number, number % 3 FROM numbers(10)")
    make_table("b", "SELECT number + 5, number FROM numbers(10)")
    return "SELECT count() FROM a JOIN b USING k"


@pytest.fixture(scope="module")
def listener(pair):
    with served(pair.urls[::-1]) as listening:  # their order says nothing
        yield listening


@pytest.fixture(scope="module")
def url(listener):
    return listener.url
