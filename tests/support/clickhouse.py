"""The oracle: ClickHouse itself, on one node, through chdb."""

import re
from functools import cache


class ClickHouseError(Exception):
    def __init__(self, text):
        super().__init__(text)
        self.code = int(re.search(r"Code: (\d+)", text)[1])
        self.name = ["", *re.findall(r"\(([A-Z][A-Z_0-9]{4,})\)", text)][
            -1
        ]  # a zero byte cuts it off


class ClickHouse:
    """A session whose tables and settings `reset` clears."""

    def __init__(self):
        self._keeper = _connect()  # the engine stops, and is slow to start, with no session open
        self._session = _connect()

    def output(self, sql, format="TSV"):
        try:
            return self._session.query(sql, format).bytes()
        except RuntimeError as error:
            raise ClickHouseError(str(error)) from None

    def tsv(self, sql):
        return self.output(sql).decode(errors="surrogateescape")

    def reset(self):
        self._session.close()
        self._session = _connect()
        for database in self.tsv("SHOW DATABASES").splitlines():
            if database.lower() not in ("default", "system", "information_schema"):
                self.tsv(f"DROP DATABASE `{database}`")
        for table in self.tsv("SHOW TABLES FROM default").splitlines():
            self.tsv(f"DROP TABLE default.`{table}`")
        return self


def _connect():
    from chdb.session import Session

    return Session()


@cache
def _shared():
    return ClickHouse()


def empty_clickhouse():
    """The process's one engine, emptied."""
    return _shared().reset()
