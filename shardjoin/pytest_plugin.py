"""The fixtures that pytest loads by entry point. Nothing heavy is imported until one is used."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from shardjoin.client import Cluster
    from shardjoin.testing.pool import Pool
    from shardjoin.testing.server import Addresses

MARKER = "shardjoin"
_ARGUMENTS = ("shards", "replicas", "settings", "runtime", "migrations")
_MIGRATIONS = "shardjoin_migrations"


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "folders of migrations for shardjoin_cluster, one a line: PATH or DATABASE=PATH"
    parser.addini(_MIGRATIONS, help, "linelist")


def pytest_configure(config: pytest.Config) -> None:
    signature = f"{MARKER}(shards=2, replicas=1, settings={{}}, runtime='ray', migrations=[])"
    config.addinivalue_line("markers", f"{signature}: the cluster that shardjoin_cluster gives")


@pytest.fixture
def shardjoin_cluster(request: pytest.FixtureRequest, _shardjoin_pool: Pool) -> Iterator[Cluster]:
    """A cluster that has only what its migrations make: two shards, unless a marker says more."""
    from shardjoin.testing.migrations import migrations_of
    from shardjoin.testing.pool import Layout

    try:
        layout, settings, given = _wanted(request.node)
        migrations = migrations_of(given, request.config.rootpath)
    except TypeError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    with _shardjoin_pool.lend(Layout(**layout), settings, migrations) as cluster:
        yield cluster


@pytest.fixture
def shardjoin_server(shardjoin_cluster: Cluster) -> Iterator[Addresses]:
    """Where the test's cluster answers HTTP and the native protocol."""
    from shardjoin.testing.server import served

    with served(shardjoin_cluster) as addresses:
        yield addresses


@pytest.fixture
def assert_same_on_one_node() -> Callable[..., None]:
    """Takes a cluster and a query, and shows the rows that a mode loses or repeats."""
    from shardjoin import testing

    return testing.assert_same_on_one_node


@pytest.fixture(scope="session")
def _shardjoin_pool(request: pytest.FixtureRequest) -> Iterator[Pool]:
    """Starts the layouts of all the tests at once, so that only the first of them waits."""
    from shardjoin.semantics.errors import Error
    from shardjoin.testing.pool import Layout, Pool

    layouts: dict[Layout, None] = {}
    for item in request.session.items:
        if "shardjoin_cluster" in getattr(item, "fixturenames", ()):
            with suppress(TypeError):  # here and below: a wrong marker fails its own test, later
                layouts[Layout(**_wanted(item)[0])] = None
    with closing(Pool()) as pool:
        for layout in layouts:
            with suppress(TypeError, Error):
                pool.prepare(layout)
        yield pool


def _wanted(item: pytest.Item) -> tuple[dict[str, Any], dict[str, object], object]:
    """Layout, settings and migrations. A test's marker goes over its class's and module's."""
    layout: dict[str, Any] = {}
    settings: dict[str, object] = {}
    for marker in reversed(list(item.iter_markers(MARKER))):
        if marker.args or marker.kwargs.keys() - _ARGUMENTS:
            raise TypeError(f"The {MARKER} marker takes only {', '.join(_ARGUMENTS)}, by name")
        layout |= marker.kwargs
        settings |= layout.pop("settings", None) or {}
    return layout, settings, layout.pop("migrations", item.config.getini(_MIGRATIONS)) or ()
