import pytest
from hypothesis.internal.conjecture import providers

import shardjoin
from shardjoin.semantics.recursion import deep_recursion
from tests.support.cases import wipe
from tests.support.clickhouse import empty_clickhouse


@pytest.fixture(scope="session", autouse=True)
def _deep_recursion():
    """For the tests that call the parser or planner with no cluster open."""
    with deep_recursion():
        yield


@pytest.fixture(scope="session", autouse=True)
def _examples_follow_from_the_seed():
    """Hypothesis would mix in the constants of whichever modules the earlier tests imported."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(providers, "_get_local_constants", providers.Constants)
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
