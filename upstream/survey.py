"""The cluster as the gateway last saw it, and the reading that keeps that up to date.

DDL may go round the gateway, so nothing says when the catalog is stale. All of it is read again
every few seconds while statements come, and a statement whose route depends on some tables has
those compared first. Only definitions that have changed are parsed.
"""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from shardjoin.plan.topology import Topology
from shardjoin.rewriter.catalog import Catalog, TableName
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.schema import Script, read_schema
from shardjoin.rewriter.sql import qualified_name
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import quote
from shardjoin.semantics.releases import NEWEST, OLDEST
from shardjoin.semantics.settings import Settings
from shardjoin.upstream.address import Address
from shardjoin.upstream.errors import Refusal, Unreachable
from shardjoin.upstream.layout import ClusterLayout, layout_of
from shardjoin.upstream.servers import ClusterMember, Inquirer, ServerFacts

STALE_SECONDS = 5
_OWN_DATABASES = "('system', 'information_schema', 'INFORMATION_SCHEMA')"
# A table of such a database is described by asking the other system.
_DATABASES = (
    "SELECT name, engine IN ('Ordinary', 'Atomic', 'Replicated', 'Shared', 'Memory', 'Lazy', "
    f"'Overlay') AND name NOT IN {_OWN_DATABASES} FROM system.databases"
)
_MOST_NAMES = 500  # beyond which all tables are compared, and the question stays short


@dataclass(frozen=True)
class Survey:
    """It never changes, and can be sent to another process."""

    home: tuple[Address, ...]  # the initiator of forwarded statements, then its replicas
    servers: Mapping[Address, ServerFacts]  # those that have ever answered
    members: tuple[ClusterMember, ...]  # the initiator's
    layout: ClusterLayout
    definitions: Mapping[TableName, str]  # CREATE statements, of tables that we cannot read too
    functions: tuple[str, ...]
    catalog: Catalog
    row_policies: frozenset[TableName] | None  # table "" is a whole database; None: not told

    @property
    def facts(self) -> ServerFacts:
        return next(self.servers[address] for address in self.home if address in self.servers)

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.layout.clusters, macros=self.facts.macros)

    @cached_property
    def settings(self) -> Settings:
        """ClickHouse's defaults on this release, before any user's profile."""
        release = str(min(max(self.facts.release, OLDEST), NEWEST))
        own = {"clickhouse_release": release, "distributed_product_mode": "deny"}
        return with_settings(Settings(), {**own, "session_timezone": self.facts.zone})

    @cached_property
    def by_bare_name(self) -> Mapping[str, Sequence[TableName]]:
        found = defaultdict(list)
        for name in self.definitions:
            found[name.table].append(name)
        return dict(found)

    @cached_property
    def by_function(self) -> Mapping[str, str]:
        return {sql.split(maxsplit=3)[2].strip("`"): sql for sql in self.functions}

    def scope(self, database: str, settings: Mapping[str, object]) -> Scope:
        applied = replace(with_settings(self.settings, settings), max_query_size=0)
        return Scope(self.catalog, self.topology, database, applied, lenient=True)

    def has_row_policy(self, name: TableName) -> bool:
        """As far as the gateway's user is told."""
        return bool((self.row_policies or frozenset()) & {name, TableName(name.database, "")})


class Surveyor:
    def __init__(self, inquirer: Inquirer, addresses: Sequence[Address]) -> None:
        """Raises unless some server answers."""
        self._inquirer, self.addresses = inquirer, tuple(addresses)
        self._reading = threading.Lock()
        self._views: dict[Address, tuple[ClusterMember, ...]] = {}
        self.failures: Mapping[Address, Error] = {}  # at the last reading
        self._read_at = time.monotonic()  # when the reading that gave the survey began
        self._survey = self._read(None)
        self._stale_at = time.monotonic() + STALE_SECONDS

    def recent(self) -> Survey:
        """Never waits. If it is stale, the next statement gets a newer one."""
        if time.monotonic() > self._stale_at and not self._reading.locked():
            self._stale_at = time.monotonic() + STALE_SECONDS
            threading.Thread(target=self._refresh_quietly, name="survey", daemon=True).start()
        return self._survey

    def current(self, names: Collection[str], *, with_functions: bool = False) -> Survey:
        """In which the clusters, and the tables of these names in any database, are as now."""
        survey = self.recent()
        is_all = len(names) > _MOST_NAMES
        stored = _stored(self._inquirer.rows(survey.home, _DATABASES))
        found = self._definitions(survey.home, stored, None if is_all else names)
        known = {n: sql for n, sql in survey.definitions.items() if is_all or n.table in names}
        members = self._inquirer.members(survey.home)
        is_same = found == known and _shape(members) == _shape(survey.members)
        if is_same and with_functions:
            is_same = self.functions(survey.home, survey.facts) == survey.functions
        return survey if is_same else self.refresh()

    def definition(self, replicas: Sequence[Address], name: TableName) -> str | None:
        """Of one table as it is now, by the cheapest question that the gateway's user may ask."""
        with suppress(Refusal):
            return self._inquirer.rows(replicas, f"SHOW CREATE TABLE {qualified_name(name)}")[0][0]
        return self._definitions(replicas, [name.database], [name.table]).get(name)

    def functions(self, replicas: Sequence[Address], facts: ServerFacts) -> tuple[str, ...]:
        if not facts.has_own_functions:
            return ()
        sql = "SELECT create_query FROM system.functions WHERE create_query != '' ORDER BY name"
        return tuple(ddl for (ddl,) in self._inquirer.rows(replicas, sql))

    def expire(self) -> None:
        """After DDL that went through the gateway."""
        self._stale_at = 0

    def refresh(self) -> Survey:
        asked = time.monotonic()
        with self._reading:
            if self._read_at <= asked:  # else another thread has read it since
                began = time.monotonic()
                self._survey = self._read(self._survey)
                self._read_at, self._stale_at = began, time.monotonic() + STALE_SECONDS
            return self._survey

    def _refresh_quietly(self) -> None:
        with suppress(Error, RuntimeError):  # a statement that needs it will say; or we are closing
            self.refresh()

    def _read(self, last: Survey | None) -> Survey:
        inquirer = self._inquirer
        answers = inquirer.each(
            lambda a: (inquirer.facts(a), inquirer.members([a])), self.addresses
        )
        self.failures = {a: error for a, error in answers.items() if isinstance(error, Error)}
        found = {a: answer for a, answer in answers.items() if not isinstance(answer, Error)}
        candidates = last.home if last else self.addresses
        if (first := next((a for a in candidates if a in found), None)) is None:
            raise _none_answers([self.failures[address] for address in candidates])
        self._views |= {address: members for address, (_, members) in found.items()}
        servers = {**(last.servers if last else {}), **{a: f for a, (f, _) in found.items()}}
        layout = layout_of(self._views[first], self._views)
        home = layout.replicas_of(last.home[0] if last else first)
        databases = inquirer.rows(home, _DATABASES)
        survey = Survey(
            home,
            servers,
            self._views[first],
            layout,
            self._definitions(home, _stored(databases), None),
            self.functions(home, servers[first]),
            Catalog(frozenset(name for name, _ in databases)),
            self._row_policies(home),
        )
        return replace(survey, catalog=_catalog(survey, last))

    def _definitions(
        self, home: Sequence[Address], databases: Sequence[str], names: Collection[str] | None
    ) -> dict[TableName, str]:
        sql = "SELECT database, name, create_table_query FROM system.tables"
        sql += f" WHERE database IN {sql_list(databases)}"
        sql += "" if names is None else f" AND name IN {sql_list(names)}"
        return {TableName(db, name): ddl for db, name, ddl in self._inquirer.rows(home, sql) if db}

    def _row_policies(self, home: Sequence[Address]) -> frozenset[TableName] | None:
        try:
            rows = self._inquirer.rows(home, "SELECT database, table FROM system.row_policies")
        except Refusal as refusal:
            return frozenset() if refusal.code == Code.UNKNOWN_TABLE else None
        return frozenset(TableName(*row) for row in rows)


def with_settings(settings: Settings, changes: Mapping[str, object]) -> Settings:
    """A server judges them. Those that we cannot read stay as they were."""
    for name, value in changes.items():
        with suppress(Error):
            settings = settings.updated({name: value}, lenient=True)
    return settings


def sql_list(texts: Collection[str]) -> str:
    return f"({', '.join(map(quote, sorted(texts) or ['']))})"


def _stored(databases: Sequence[Sequence[str]]) -> list[str]:
    return [name for name, is_stored in databases if is_stored == "1"]


def _shape(members: Sequence[ClusterMember]) -> list[ClusterMember]:
    return [member._replace(is_local=False) for member in members]


def _none_answers(failures: Sequence[Error]) -> Error:
    """A refusal, such as of the password, says more than a server that is down."""
    refusals = [failure for failure in failures if not isinstance(failure, Unreachable)]
    messages = ". ".join(failure.message for failure in failures)
    return refusals[0] if refusals else failures[0].reworded(messages)


def _catalog(survey: Survey, last: Survey | None) -> Catalog:
    """A definition that we cannot read leaves its table out, so that its queries go unchecked."""
    is_alike = last and (last.functions, last.topology) == (survey.functions, survey.topology)
    before = last.definitions if last and is_alike else {}
    known = last.catalog if last and is_alike else Catalog()
    if is_alike and before == survey.definitions and known.databases >= survey.catalog.databases:
        return known
    kept = {
        name: table
        for name, table in known.tables.items()
        if name in before and before[name] == survey.definitions.get(name)
    }
    scripts = [Script("function", sql) for sql in survey.functions if not is_alike]
    scripts += [
        Script(str(name), sql, name.database)
        for name, sql in survey.definitions.items()
        if name not in kept
    ]
    catalog = Catalog(survey.catalog.databases, kept, known.functions)
    return read_schema(scripts, replace(survey.scope("default", {}), catalog=catalog)).scope.catalog
