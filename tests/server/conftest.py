from contextlib import ExitStack

import pytest

import shardjoin
from tests.server.support import TABLES, server_for
from tests.support.cases import wipe


@pytest.fixture(scope="package")
def _server():
    with shardjoin.connect(shards=2, runtime="inline") as db, server_for(db) as server:
        yield server


@pytest.fixture
def server(_server):
    """With no password and no folder of files, and the empty tables t and all_t."""
    _server.db.script(TABLES)
    yield _server
    wipe(_server.db)


@pytest.fixture
def serve(server):
    """Starts another server on the same cluster, with the options given."""
    with ExitStack() as started:
        yield lambda **options: started.enter_context(server_for(server.db, **options))
