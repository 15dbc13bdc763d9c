"""The page's view of a cluster of our own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from shardjoin.coordinator.planner import ConstantFolder
from shardjoin.coordinator.session import EngineSession
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredTable
from shardjoin.coordinator.system_tables import system_catalog
from shardjoin.plan.topology import site_name
from shardjoin.rewriter.check.statement import StatementReview
from shardjoin.rewriter.modes.assumptions import Assumptions
from shardjoin.rewriter.modes.auto import Repair
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.schema import scope_of
from shardjoin.rewriter.sql import parse, split, to_sql
from shardjoin.rewriter.temporary import qualify_temporary, with_temporary
from shardjoin.semantics import releases
from shardjoin.semantics.errors import Error
from shardjoin.server.backend import RunningStatement
from shardjoin.server.call import HttpCall
from shardjoin.server.play.inspector import Data, SessionView, table_entry
from shardjoin.server.play.text import StatementText

RELEASE_SETTING = "clickhouse_release"

# The long-term releases, and those at which the modes change most.
_RELEASES = sorted(
    {
        releases.Release(year, month)
        for year in range(22, releases.NEWEST.year + 1)
        for month in (3, 8)
    }
    | {releases.OLDEST, releases.EXACT_GLOBAL_OUTER.since, releases.NEWEST},
    reverse=True,
)


class ClusterInspector:
    is_gateway = False

    def __init__(self, call: HttpCall, session: EngineSession) -> None:
        self._call, self._session, self._coordinator = call, session, session.coordinator

    def overview(self) -> Data:
        with self._coordinator.metastore.snapshot() as snapshot:
            state = snapshot.state
        names = sorted(name for name in state.tables if name not in system_catalog().tables)
        return {
            "database": self._session.state.database,
            "shards": [site_name(site) for site in self._coordinator.topology.sites],
            "tables": [self._table(state.tables[name], state) for name in names],
            "releases": [str(release) for release in _RELEASES if release <= releases.NEWEST],
        }

    def session(self) -> SessionView:
        settings, database = self._session.state.settings, self._session.state.database
        return SessionView(
            settings.distributed_product_mode, str(settings.server.release), database
        )

    def release_for(self, sql: str) -> str:
        settings = self._call.settings
        with suppress(Error):  # the run reports mistakes
            settings = settings.updated(parse(sql, settings, self._parameters).settings)
        return str(settings.server.release)

    @contextmanager
    def review(self, sql: str, mode: str) -> Iterator[StatementReview]:
        state, source = self._session.state, split(sql)[0]
        # With no release named, `check` would report on all of them.
        named = {MODE_SETTING: mode, RELEASE_SETTING: self.release_for(sql)}
        settings = self._call.settings.updated(named)
        statement = qualify_temporary(parse(source, settings, self._parameters), state.temporary)
        temporary = [table.definition for table in state.temporary.values()]
        sent_whole = Assumptions(replicated=frozenset(table.name for table in temporary))
        with self._coordinator.metastore.snapshot() as snapshot:
            scope = Scope(
                with_temporary(snapshot.catalog, temporary),
                self._coordinator.topology,
                state.database,
                settings,
                self._parameters,
                fold=ConstantFolder(settings),
                describe_file=partial(state.files.describe, settings=settings),
                lenient=True,
            )
            layout = SchemaLayout(
                scope_of(statement, scope), sent_whole, lambda scan: snapshot.stored(scan).placed
            )
            yield StatementReview(statement, source, layout, repair=Repair(any_mode=False))

    def may_skip_silently(self, text: StatementText) -> bool:
        return False

    def edited_sql(self, statement: RunningStatement) -> str:
        return ""

    @property
    def _parameters(self) -> dict[str, object]:
        return {**self._session.state.parameters, **self._call.fields.parameters}

    def _table(self, table: StoredTable, state: State) -> Data:
        definition, target = table.definition, table.definition.distributed
        topology = self._coordinator.topology
        local = state.tables.get(target.local) if target else table
        parts = map(local.parts_on, topology.sites) if local and local.holds_rows else ()
        columns = [[column.name, str(column.type)] for column in definition.columns]
        entry = table_entry(definition.name, definition.engine.name, columns)
        entry["rows"] = [sum(stored.part.rows for stored in here) for here in parts]
        if target and target.sharding_key:
            entry["key"] = to_sql(target.sharding_key)
            with suppress(Error):  # its cluster may be gone from the configuration
                if local and not table.has_placed(local, topology.cluster(target.cluster)):
                    reason = "some of its rows were not placed by this key"
                    entry["placement"] = {"standing": "unknown", "reason": reason}
        return entry
