"""A session's temporary tables, among the names that its statements use.

They lie in a database of their own, which only that session's catalog has. A bare name means the
temporary table if there is one, so such names are qualified before anything looks them up.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any

from sqlglot import exp

from shardjoin.rewriter.catalog import Catalog, Table
from shardjoin.rewriter.declarations import Name
from shardjoin.rewriter.sql.ctes import find_cte
from shardjoin.rewriter.statements import (
    CreateMaterializedView,
    CreateRelation,
    CreateTable,
    CreateView,
    Drop,
    ExistsTable,
    Statement,
)
from shardjoin.semantics.errors import Code, Error

TEMPORARY = "_temporary_and_external_tables"  # ClickHouse's name for that database


def with_temporary(catalog: Catalog, tables: Iterable[Table]) -> Catalog:
    own = {table.name: table for table in tables}
    if not own:
        return catalog
    return replace(
        catalog, databases=catalog.databases | {TEMPORARY}, tables={**catalog.tables, **own}
    )


def without_temporary(catalog: Catalog) -> Catalog:
    if TEMPORARY not in catalog.databases:
        return catalog
    tables = {name: table for name, table in catalog.tables.items() if name.database != TEMPORARY}
    return replace(catalog, databases=catalog.databases - {TEMPORARY}, tables=tables)


def qualify_temporary(statement: Statement, names: Collection[str]) -> Statement:
    """`names` are those of the temporary tables. A view outlives them, and so never sees one."""
    if names and not isinstance(statement, CreateView | CreateMaterializedView):
        own = {"name": statement.name} if isinstance(statement, CreateRelation) else {}
        statement = replace(_qualified(statement, names), **own)
    match statement:
        case CreateTable(variant="TEMPORARY"):
            return replace(statement, name=_temporary(statement.name))
        case Drop(temporary=True):
            return replace(statement, names=tuple(map(_temporary, statement.names)))
        case ExistsTable(kind="TEMPORARY"):
            return replace(statement, name=_temporary(statement.name), kind="TABLE")
    return statement


def _temporary(name: Name) -> Name:
    if name.database not in (None, TEMPORARY):
        message = "A temporary table belongs to no database, so its name has one part"
        raise Error(Code.BAD_DATABASE_FOR_TEMPORARY_TABLE, message, *name.place)
    return replace(name, database=TEMPORARY)


def _qualified(part: Any, names: Collection[str]) -> Any:
    """Any part of a statement. Its trees are changed in place."""
    if isinstance(part, Name):
        return _temporary(part) if part.database is None and part.table in names else part
    if isinstance(part, exp.Expr):
        for table in list(part.find_all(exp.Table)):
            is_bare = not table.db and isinstance(table.this, exp.Identifier)
            if is_bare and table.name in names and not find_cte(table):
                table.set("db", exp.to_identifier(TEMPORARY))
    elif type(part) is tuple:
        return tuple(_qualified(item, names) for item in part)
    elif is_dataclass(part) and not isinstance(part, type):
        return replace(
            part, **{f.name: _qualified(getattr(part, f.name), names) for f in fields(part)}
        )
    return part
