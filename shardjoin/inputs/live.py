"""For `check --upstream`: the schema, release, placement and queries of a running cluster.

It only reads. Placement is tested for the tables that the checked statements reach, and no others.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from shardjoin.coordinator.gateway.glance import Glance
from shardjoin.coordinator.gateway.reach import may_be_sharded, names_reached
from shardjoin.inputs.excerpt import Document, Excerpt
from shardjoin.inputs.query_log import LoggedQuery, logged_queries
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.modes.assumptions import Assumptions
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.schema import Script
from shardjoin.rewriter.sql import split
from shardjoin.semantics.errors import Code, Error
from shardjoin.upstream.address import read_urls
from shardjoin.upstream.client import Client
from shardjoin.upstream.placement import Standing, Trust, Verifier
from shardjoin.upstream.query_log import recent_queries
from shardjoin.upstream.servers import Inquirer
from shardjoin.upstream.survey import Survey, Surveyor, with_settings

_PROFILE = "SELECT name, value FROM system.settings WHERE changed"
_LOG = "system.query_log"


@dataclass(frozen=True)
class LiveCluster:
    inquirer: Inquirer
    survey: Survey
    verifier: Verifier

    def scope(self, database: str, settings: Mapping[str, object]) -> Scope:
        """`settings` go over the profile of the user who asks."""
        profile = {row[0]: row[1] for row in self.inquirer.rows(self.survey.home, _PROFILE)}
        own = with_settings(self.survey.settings, profile).updated(settings, lenient=True)
        return replace(self.survey.scope(database, {}), settings=own)

    def views(self) -> list[Document]:
        """Those that may read sharded tables, as their CREATE statements."""
        tables = self.survey.catalog.tables
        scripts = (
            Script(str(name), Glance(sql).without_secrets, name.database)
            for name, sql in self.survey.definitions.items()
            if name in tables and (tables[name].view or tables[name].feed) and self._is_sharded(sql)
        )
        return [Document(script.name, script.text, (Excerpt(script),)) for script in scripts]

    def logged(self, days: int) -> list[LoggedQuery]:
        """Those that may read sharded tables. Each server logs the queries that it was sent."""
        servers = self.survey.servers
        answers = self.inquirer.each(
            lambda each: recent_queries(self.inquirer, each, servers[each], days),
            servers,
        )
        logs = [answer for answer in answers.values() if not isinstance(answer, Error)]
        for answer in answers.values():  # a server that has logged nothing has no such table
            if isinstance(answer, Error) and not (logs and answer.code == Code.UNKNOWN_TABLE):
                raise answer.reworded(f"Cannot read {_LOG} (is log_queries on?): {answer.message}")
        rows = (row for log in logs for row in log if self._is_sharded(row["query"]))
        # Old servers log a password as it was written, and a report quotes the query.
        masked = (row | {"query": Glance(row["query"]).without_secrets} for row in rows)
        return logged_queries(_LOG, enumerate(masked, 1))

    def placement(self, texts: Iterable[str]) -> dict[TableName, Trust]:
        """By Distributed table. It waits for the tests, however long they take."""
        named = {n for text in texts for one in split(text) for n in Glance(one.text).names}
        reached = names_reached(named, self.survey)
        tables = [
            table.name
            for local, over in self.survey.catalog.distributors.items()
            for table in over
            if table.sharding_key and reached & {table.name.table, local.table}
        ]
        return self.verifier.verify(self.survey, tables, for_own_user=True, patience=math.inf)

    def assumptions(self, trust: Mapping[TableName, Trust], given: Assumptions) -> Assumptions:
        """What was seen goes before what the user says."""
        placed, untrusted = set(given.placed), dict(given.untrusted)
        for name, (standing, reason) in trust.items():
            target = self.survey.catalog.table(name).distributed
            if standing is Standing.MISPLACED:
                untrusted[name] = reason
            elif standing is Standing.VERIFIED and target:
                placed.add(target.local)
        return replace(given, placed=frozenset(placed), untrusted=untrusted)

    def _is_sharded(self, sql: str) -> bool:
        glance = Glance(sql)
        return may_be_sharded(glance, names_reached(glance.names, self.survey), self.survey)


@contextmanager
def live_cluster(urls: Sequence[str]) -> Iterator[LiveCluster]:
    """Every URL must answer, or a finding could be missed."""
    addresses, login = read_urls(urls)
    with closing(Client()) as client, closing(Inquirer(client, login)) as inquirer:
        surveyor = Surveyor(inquirer, addresses)
        for failure in surveyor.failures.values():
            raise failure
        with closing(Verifier(inquirer)) as verifier:
            yield LiveCluster(inquirer, surveyor.recent(), verifier)
