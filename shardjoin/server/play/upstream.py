"""The page's view of a real cluster, which shows a user only what that user may see."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from shardjoin.coordinator.gateway.evidence import is_on
from shardjoin.coordinator.gateway.flight import Flight
from shardjoin.coordinator.gateway.glance import Glance
from shardjoin.coordinator.gateway.session import GatewaySession
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.statement import StatementReview
from shardjoin.rewriter.modes.auto import Repair
from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.server.backend import RunningStatement
from shardjoin.server.call import HttpCall
from shardjoin.server.gateway import client_statement
from shardjoin.server.play.inspector import Data, SessionView, table_entry
from shardjoin.server.play.text import StatementText
from shardjoin.upstream.client import LOOKUP_SECONDS
from shardjoin.upstream.request import Request

_OF_USERS = "WHERE lower(database) NOT IN ('system', 'information_schema')"


class GatewayInspector:
    is_gateway = True

    def __init__(self, call: HttpCall, session: GatewaySession) -> None:
        self._call, self._session, self._gateway = call, session, session.gateway

    def overview(self) -> Data:
        [[database]] = self._rows("SELECT currentDatabase()")
        columns = defaultdict(list)
        for *name, column, type_ in self._rows(
            f"SELECT database, table, name, type FROM system.columns {_OF_USERS}"
        ):
            columns[TableName(*name)].append([column, type_])
        listed = self._rows(f"SELECT database, name, engine FROM system.tables {_OF_USERS}")
        engines = {TableName(*name): engine for *name, engine in listed}
        tables = {name: table_entry(name, engines[name], columns[name]) for name in sorted(engines)}
        for table, trust in self._gateway.placement(self._session.login).items():
            if table in tables:
                tables[table]["placement"] = trust._asdict()
        return {
            "database": self._session.options.get("database", database),
            "user": self._session.login.user,
            "servers": list(self._gateway.servers().values()),
            "tables": list(tables.values()),
            "releases": [self._release],
        }

    def session(self) -> SessionView:
        options = self._session.options
        return SessionView(
            options.get(MODE_SETTING, "auto").lower(), self._release, options.get("database")
        )

    def release_for(self, sql: str) -> str:
        return self._release

    @contextmanager
    def review(self, sql: str, mode: str) -> Iterator[StatementReview | None]:
        submission = self._call.submission(sql)
        submission = replace(submission, settings={**submission.settings, MODE_SETTING: mode})
        cluster = self._session.cluster_for(client_statement(submission))
        yield cluster.review(sql, Repair(any_mode=False)) if cluster else None

    def may_skip_silently(self, text: StatementText) -> bool:
        own = {each.name: each.value for each in text.glance.assignments}
        return is_on({**self._session.options, **own}, "skip_unavailable_shards")

    def edited_sql(self, statement: RunningStatement) -> str:
        assert isinstance(statement, Flight)
        return Glance(statement.edited_sql).shown

    @property
    def _release(self) -> str:
        return str(self._gateway.surveyor.recent().facts.release)

    def _rows(self, sql: str) -> list[list[str]]:
        """Asked as the user, and kept out of the gateway's log."""
        request = Request(sql, self._session.login, timeout=LOOKUP_SECONDS)
        return self._gateway.client.rows(self._gateway.surveyor.recent().home, request)
