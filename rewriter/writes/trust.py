"""Which tables the writes of a project leave with rows that their sharding keys did not place.

A job runs again and a materialized view runs for ever, so a write counts for every query, earlier
or later, in any file. Only dropping the table forgets it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from shardjoin.plan.topology import Topology
from shardjoin.rewriter import statements as s
from shardjoin.rewriter.catalog import Catalog, Table, TableName
from shardjoin.rewriter.modes.assumptions import Assumptions
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import to_sql
from shardjoin.rewriter.writes.bypasses import bypasses, may_write, transfers
from shardjoin.semantics.errors import Error


class Executed(NamedTuple):
    """A statement, with the scope that it met and the catalog that it left."""

    statement: s.Statement
    scope: Scope
    after: Catalog


def bears_on_trust(statement: s.Statement) -> bool:
    return may_write(statement) or isinstance(statement, s.CreateTable | s.Drop)


def after_writes(
    assumptions: Assumptions, history: Iterable[Executed], topology: Topology
) -> Assumptions:
    """With every table untrusted that one of these statements writes past its key."""
    steps = list(history)
    # A Distributed table is often made after the view that feeds its local one.
    known: dict[TableName, Table] = {}
    for step in steps:
        known.update(step.after.tables)
    databases = frozenset(name.database for name in known)
    becomes = {
        source.qualified(scope.database): target.qualified(scope.database)
        for statement, scope, _ in steps
        for source, target in transfers(statement)
    }
    untrusted = {**dict(_resharded(steps)), **assumptions.untrusted}
    count = -1
    while count < len(untrusted):  # what is copied from an untrusted table is untrusted too
        count, assumptions = len(untrusted), replace(assumptions, untrusted=dict(untrusted))
        for n, (statement, scope, _) in enumerate(steps):
            if not may_write(statement):
                continue
            tables = {**known, **scope.catalog.tables}
            catalog = replace(
                scope.catalog, databases=databases | scope.catalog.databases, tables=tables
            )
            with suppress(Error):  # it is reported where the statement is checked
                layout = SchemaLayout(
                    replace(scope, catalog=catalog, topology=topology), assumptions
                )
                for each in bypasses(statement, layout, becomes):
                    if not _is_forgotten(each.table, steps[n], steps[n + 1 :]):
                        untrusted.setdefault(each.table, f"{each.writer} passes the key by")
    return assumptions


def _is_forgotten(table: TableName, write: Executed, later: list[Executed]) -> bool:
    dropped = {
        name.qualified(scope.database)
        for statement, scope, _ in later
        if isinstance(statement, s.Drop)
        for name in statement.names
    }
    if isinstance(view := write.statement, s.CreateMaterializedView):
        return {table, view.name.qualified(write.scope.database)} <= dropped
    return table in dropped


def _resharded(steps: list[Executed]) -> Iterator[tuple[TableName, str]]:
    """A new sharding key does not move the rows that the old one placed."""
    last: dict[TableName, tuple[TableName, str]] = {}  # by Distributed table: its local one and key
    for n, step in enumerate(steps):
        if isinstance(step.statement, s.Drop):
            gone = {name.qualified(step.scope.database) for name in step.statement.names}
            last = {name: old for name, old in last.items() if old[0] not in gone}
        elif isinstance(step.statement, s.CreateTable):
            name = step.statement.name.qualified(step.scope.database)
            old = _sharding(step.scope.catalog.tables.get(name)) or last.get(name)
            if new := _sharding(step.after.tables.get(name)):
                last[name] = new
                is_changed = old and old[0] == new[0] and old[1] != new[1]
                if old and is_changed and not _is_forgotten(new[0], step, steps[n + 1 :]):
                    yield new[0], f"it was sharded by {old[1]} before"


def _sharding(table: Table | None) -> tuple[TableName, str] | None:
    target = table.distributed if table else None
    return (target.local, to_sql(target.sharding_key)) if target and target.sharding_key else None
