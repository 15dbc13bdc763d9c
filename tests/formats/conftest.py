import io

import pytest

import shardjoin
from tests.formats import samples
from tests.support.clickhouse import empty_clickhouse


@pytest.fixture(scope="module")
def both():
    """Our cluster and ClickHouse, each with the table of every type."""
    clickhouse = empty_clickhouse()
    with shardjoin.connect(runtime="inline") as db:
        for sql in (samples.CREATE, samples.INSERT):
            db.query(sql)
            clickhouse.tsv(sql)
        yield db, clickhouse


class Trickle(io.RawIOBase):
    """A request body: it cannot seek, and gives a few bytes at a time."""

    def __init__(self, data):
        self._data = io.BytesIO(data)

    def readable(self):
        return True

    def read(self, size=-1):
        return self._data.read(min(size, 1000))


@pytest.fixture
def send(db):
    def send(sql, data, **settings):
        db._session.execute(sql, settings, data=Trickle(data))

    return send
