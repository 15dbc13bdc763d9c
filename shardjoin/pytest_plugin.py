"""The fixtures that pytest loads by entry point. Nothing heavy is imported until one is used."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from shardjoin.client import Cluster
    from shardjoin.testing.pool import Pool

MARKER = "shardjoin"
_ARGUMENTS = ("shards", "replicas", "settings", "runtime")


def pytest_configure(config: pytest.Config) -> None:
    signature = f"{MARKER}(shards=2, replicas=1, settings={{}}, runtime='ray')"
    config.addinivalue_line("markers", f"{signature}: the cluster that shardjoin_cluster gives")


@pytest.fixture
def shardjoin_cluster(request: pytest.FixtureRequest, _shardjoin_pool: Pool) -> Iterator[Cluster]:
    """An empty cluster with a process for each node: two shards, unless a marker says otherwise."""
    from shardjoin.testing.pool import Layout

    try:
        layout, settings = _wanted(request.node)
    except TypeError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    with _shardjoin_pool.lend(Layout(**layout), settings) as cluster:
        yield cluster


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


def _wanted(item: pytest.Item) -> tuple[dict[str, Any], dict[str, object]]:
    """The layout and the settings. A test's marker goes over its class's and its module's."""
    layout: dict[str, Any] = {}
    settings: dict[str, object] = {}
    for marker in reversed(list(item.iter_markers(MARKER))):
        if marker.args or marker.kwargs.keys() - _ARGUMENTS:
            raise TypeError(f"The {MARKER} marker takes only {', '.join(_ARGUMENTS)}, by name")
        layout |= marker.kwargs
        settings |= layout.pop("settings", None) or {}
    return layout, settings
