import pytest

import shardjoin
from shardjoin.semantics.recursion import deep_recursion
from tests.support.cases import wipe
from tests.support.clickhouse import empty_clickhouse


@pytest.fixture(scope="session", autouse=True)
def _deep_recursion():
    """For the tests that call the parser or planner with no cluster open."""
    with deep_recursion():
        yield


@pytest.fixture
def db():
    """An empty cluster of two shards in this process."""
    with shardjoin.connect(shards=2, runtime="inline") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def _ray_cluster():
    with shardjoin.connect(shards=2) as cluster:
        yield cluster


@pytest.fixture
def ray_db(_ray_cluster):
    """An empty cluster of two shard processes, which the tests of a module share."""
    yield _ray_cluster
    wipe(_ray_cluster)


@pytest.fixture
def clickhouse():
    return empty_clickhouse()
