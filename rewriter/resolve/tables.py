"""What may follow FROM or JOIN: a table, a CTE, a view, a subquery or a table function."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.relation import Project, Shared
from shardjoin.plan.resolved import Unsupported
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import resolve_rows
from shardjoin.rewriter.resolve.names import Names
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN, Field, Namespace, Path, Source
from shardjoin.rewriter.resolve.scans import scan
from shardjoin.rewriter.resolve.table_functions import counting, one, table_function, unknown_rows
from shardjoin.rewriter.resolve.term import Rows
from shardjoin.rewriter.sql import place
from shardjoin.rewriter.sql.ctes import BODY, find_cte
from shardjoin.rewriter.sql.nodes import without_final
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Expr

_BUILT_IN = {("system", "one"): one, ("system", "numbers"): counting}
_BUILT_IN["system", "numbers_mt"] = counting
_SYSTEM_DATABASES = ("system", "information_schema", "INFORMATION_SCHEMA")


def read(node: exp.Expr, block: Block) -> Namespace:
    table = without_final(node)
    try:
        block.state.count_source()
        namespace = _renamed(_read(table, block), table)
    except Error as error:
        raise error.at(*place(table)) from None
    if node is not table:
        refusal = Error(
            Code.ILLEGAL_FINAL, "FINAL needs an engine that merges rows; none here does"
        )
        namespace = _refused(namespace, refusal, node)
    if sample := table.args.get("sample"):
        namespace = _refused(namespace, not_implemented("SAMPLE"), sample)
    return namespace


def all_rows(table: exp.Table, block: Block) -> Rows:
    """A name after IN, which stands for `SELECT * FROM name`."""
    namespace = read(table, block)
    fields = [field for field in namespace.fields if field.in_star]
    if namespace.node.columns == tuple(field.expr for field in fields):
        return Rows(namespace.node, tuple(field.name for field in fields))
    items = tuple(
        (block.build.column(field.name, field.column.type), field.expr) for field in fields
    )
    return Rows(Project(namespace.node, items), tuple(field.name for field in fields))


def namespace_of(rows: Rows, alias: str = "", name: Path = ()) -> Namespace:
    source = Source(alias, name)
    refusal = _first_refusal(rows) if rows.is_open else None
    fields = (
        Field(label, column, source, refusal=refusal if label == ANY_COLUMN else None)
        for label, column in zip(rows.names, rows.node.columns, strict=True)
    )
    return Namespace.of(rows.node, fields, source)


def _first_refusal(rows: Rows) -> Error | None:
    return next((node.error for node in rows.node.walk() if isinstance(node, Unsupported)), None)


def _refused(namespace: Namespace, error: Error, syntax: exp.Expr) -> Namespace:
    node = namespace.node
    return replace(
        namespace, node=Unsupported((node,), node.columns, error.at(*place(syntax)), syntax)
    )


def _read(table: exp.Expr, block: Block) -> Namespace:
    if not isinstance(table, exp.Table):
        return namespace_of(resolve_rows(table.this, block.subquery(correlated=False)), table.alias)
    if isinstance(table.this, exp.Anonymous):
        return namespace_of(
            table_function(table.this, block.subquery(correlated=False)), table.alias
        )
    if cte := find_cte(table, block.state.reading):
        return namespace_of(_cte(table, cte, block), table.alias, (table.name,))
    scope = block.scope
    name = TableName(table.db or scope.database, table.name)
    if name in _BUILT_IN:
        return namespace_of(_BUILT_IN[name](block.build), table.alias, name)
    if scope.lenient and name.database in _SYSTEM_DATABASES and name not in scope.catalog.tables:
        return namespace_of(
            unknown_rows(not_implemented(f"Table {name}"), block.build), table.alias, name
        )
    found = scope.catalog.table(name)
    if found.view is None:
        return scan(found, table, block.build)
    return namespace_of(_view(found, table.args.get(BODY), block), table.alias, name)


def _cte(table: exp.Table, cte: exp.CTE, block: Block) -> Rows:
    """The modes give each use a `body` of its own, since they may rewrite each differently."""
    reading = block.state.reading
    if id(cte) in reading:
        return unknown_rows(not_implemented("WITH RECURSIVE").at(*place(table)), block.build)
    inner = block.nested(Names(block.names.defining(cte)))
    reading.append(id(cte))
    sharing, start = block.state.sharing, len(block.state.sharing.expanded)
    sharing.expanded.append(cte)
    try:
        rows = resolve_rows(table.args.get(BODY) or cte.this, inner)
    finally:
        reading.pop()
    node = rows.node
    if cte.args.get("materialized") and block.settings.enable_materialized_cte and sharing.is_on:
        node = sharing.first(Rows(Shared(node), ()), id(cte), sharing.expanded[start:]).node
        node = Project(node, tuple((block.build.copy(column), column) for column in node.columns))
    return Rows(node, _column_aliases(cte, rows.names))


def _view(view: Table, body: exp.Expr | None, block: Block) -> Rows:
    """A view sees no name of the query that reads it."""
    assert view.view is not None
    try:
        rows = resolve_rows(body or view.view, block.nested(Names()))
    except Error as error:  # its place is in the text of CREATE VIEW
        prefix = "" if error.message.startswith("In view") else f"In view {view.name}: "
        raise Error(Code(error.code), prefix + error.message) from None
    return _as_declared(rows, view, block.build)


def _as_declared(rows: Rows, view: Table, build: Builder) -> Rows:
    """The tables under a view may have been made anew, with other columns."""
    found = dict(zip(rows.names, rows.node.columns, strict=True))
    declared = [(column.name, column.type) for column in view.columns]
    is_same = declared == [(name, column.type) for name, column in found.items()]
    if is_same or build.scope.lenient or any(type_.is_opaque for _, type_ in declared):
        return rows
    values: list[Expr] = []
    for name, type_ in declared:
        if name not in found:
            message = f"The query of view {view.name} gives no column {name}"
            raise Error(Code.NOT_FOUND_COLUMN_IN_BLOCK, message)
        values.append(
            build.cast(found[name], type_.or_null() if found[name].type.nullable else type_)
        )
    names = tuple(name for name, _ in declared)
    items = ((build.column(n, value.type), value) for n, value in zip(names, values, strict=True))
    return Rows(Project(rows.node, tuple(items)), names)


def _column_aliases(node: exp.Expr, names: tuple[str, ...]) -> tuple[str, ...]:
    aliases = tuple(node.alias_column_names)
    if aliases and len(aliases) != len(names) and ANY_COLUMN not in names:
        message = f"{node.alias} has {len(names)} columns, and {len(aliases)} names are given"
        raise Error(Code.BAD_ARGUMENTS, message)
    return aliases if len(aliases) == len(names) else names


def _renamed(namespace: Namespace, table: exp.Expr) -> Namespace:
    """`AS t (a, b)`."""
    if not table.alias_column_names:
        return namespace
    shown = [field for field in namespace.fields if field.in_star]
    names = _column_aliases(table, tuple(field.name for field in shown))
    fields = (replace(field, name=name) for field, name in zip(shown, names, strict=True))
    return namespace.with_fields(fields)
