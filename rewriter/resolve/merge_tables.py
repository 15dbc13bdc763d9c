"""The Merge engine and merge(): every table whose name matches a pattern, read as one."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.logical import extend
from shardjoin.rewriter.catalog import ColumnDefinition, Table, TableName
from shardjoin.rewriter.resolve.arguments import name_in
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.constants import require_count
from shardjoin.rewriter.resolve.namespace import Field, FromItem, Namespace
from shardjoin.rewriter.resolve.scope import Scope
from shardjoin.rewriter.resolve.stacking import stacked
from shardjoin.semantics.engines import MergeEngine
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Literal
from shardjoin.semantics.functions import literal
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import STRING, DataType

_VIRTUAL = ("_database", "_table")
_NAME = replace(STRING, low_cardinality=True)


def merge_table(node: exp.Expr, scope: Scope) -> Table | None:
    """The Merge table that a call of merge() stands for; None for any other table."""
    call = node.this if isinstance(node, exp.Table) else node
    if not isinstance(call, exp.Anonymous) or call.name != "merge":
        return None
    require_count("merge", call.expressions, 1, 2)
    *first, pattern = call.expressions
    is_pattern = any(isinstance(n, exp.Anonymous) and n.name.upper() == "REGEXP" for n in first)
    named = first[0].expressions if is_pattern else first
    engine = MergeEngine(
        database=(name_in(named[0], "a database", scope) if named else "") or scope.database,
        tables=name_in(pattern, "a pattern of tables", scope),
        database_is_pattern=is_pattern,
    )
    table = Table(TableName("", "merge"), (), engine)
    return replace(table, columns=merged_columns(table, scope))


def merged_tables(table: Table, scope: Scope) -> list[Table]:
    engine, build = table.engine, Builder.of(scope)
    assert isinstance(engine, MergeEngine)
    databases = {engine.database}
    if engine.database_is_pattern:
        databases = {d for d in scope.catalog.databases if _matches(d, engine.database, build)}
    elif not scope.lenient:
        scope.catalog.require_database(engine.database)
    names = sorted(n for n in scope.catalog.tables if n.database in databases and n != table.name)
    return [scope.catalog.tables[n] for n in names if _matches(n.table, engine.tables, build)]


def merged_columns(table: Table, scope: Scope) -> tuple[ColumnDefinition, ...]:
    """Those of all its tables, each in a type that holds them all."""
    found: dict[str, list[ColumnDefinition]] = {}
    for column in (column for part in merged_tables(table, scope) for column in part.columns):
        found.setdefault(column.name, []).append(column)
    if not found:
        message = "No table matches the pattern, so the columns are not known"
        raise Error(Code.CANNOT_EXTRACT_TABLE_STRUCTURE, message)
    return tuple(
        replace(same[0], type=common_type(c.type for c in same)) for same in found.values()
    )


def _matches(name: str, pattern: str, build: Builder) -> bool:
    """Patterns are RE2's. `check` loads no kernels, and makes do with Python's."""
    try:
        if build.scope.fold is None:
            return bool(re.search(pattern, name))
        if isinstance(found := build.call("match", literal(name), literal(pattern)), Literal):
            return bool(found.value)
    except re.error:
        pass
    raise Error(Code.CANNOT_COMPILE_REGEXP, f"Cannot compile the pattern {pattern}")


def merged(
    table: Table, read: Callable[[Table], Namespace], source: FromItem, build: Builder
) -> Namespace:
    like = [
        _field(column.name, column.type, column.in_star)
        for column in table.columns
        if column.default_kind != "EPHEMERAL"
    ]
    virtual = [name for name in _VIRTUAL if all(field.name != name for field in like)]
    parts = [_named(read(part), part, virtual, build) for part in merged_tables(table, build.scope)]
    return stacked(parts, source, build, [*like, *(_field(name, _NAME, False) for name in virtual)])


def _field(name: str, type_: DataType, in_star: bool) -> Field:
    return Field(name, Column(name, type_), None, in_star)


def _named(rows: Namespace, table: Table, virtual: list[str], build: Builder) -> Namespace:
    values = dict(zip(_VIRTUAL, table.name, strict=True))
    added = [Field(name, build.column(name, _NAME), None) for name in virtual]
    node = extend(rows.node, ((f.column, Literal(to_bytes(values[f.name]), _NAME)) for f in added))
    return replace(rows, node=node).with_fields((*added, *rows.fields))
