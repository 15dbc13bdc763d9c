"""Reading a table of the catalog."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Project
from shardjoin.plan.resolved import Scan, Unsupported
from shardjoin.rewriter.catalog import ColumnDefinition, Table
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.final import age_columns, final_rows, reads_final
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN, Field, FromItem, Namespace
from shardjoin.rewriter.resolve.standalone import default_values, resolve_key
from shardjoin.rewriter.resolve.virtual_columns import stored_names, virtual_columns
from shardjoin.rewriter.resolve.whole_tables import whole_table
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.types import UNKNOWN


def scan(table: Table, syntax: exp.Expr, build: Builder) -> Namespace:
    scope, target, label = build.scope, table.distributed, syntax.alias or table.name.table
    cluster = scope.topology.cluster(target.cluster) if target else None
    source = FromItem(syntax.alias, table.name, cluster)
    local = _storing_table(table, build)
    is_final = reads_final(table, local, syntax, build)
    read = _read(local if is_final else table, local)
    stored = {c.name: build.column(f"{label}.{c.name}", c.type) for c in read}
    virtual = virtual_columns(local, label, build, is_sharded=cluster is not None)
    age = age_columns(label, build) if is_final else {}
    values = _declared_values(table, local, stored, build)
    shards, key = cluster, table.sharding_key
    if build.member and table.engine.holds_rows:
        shards = build.member.shard
    elif table.name in scope.whole and not target:
        shards, key = whole_table(table, scope)
    node: Node = Scan(
        table,
        syntax.alias or None,
        tuple((column, name) for name, column in (stored | stored_names(virtual) | age).items()),
        shards,
        resolve_key(key, values, scope) if key else None,
        _sort_key(local, stored, build),
        syntax,
    )
    if is_final:
        node = final_rows(node, local, stored | age, virtual, build)
    below = scope.catalog.tables.get(target.local) if target else None
    if below and (below.distributed or below.view):
        error = not_implemented(f"A Distributed table over a {below.engine} table")
        node = Unsupported((node,), node.columns, error)
    node, fields = _fields(node, table.columns or local.columns, values, source, build)
    fields += [Field(name, column, source, in_star=False) for name, column in virtual.items()]
    return Namespace.of(node, fields, source)


def _has_aliases(table: Table) -> bool:
    return any(column.default_kind == "ALIAS" for column in table.columns)


def _read(table: Table, local: Table) -> list[ColumnDefinition]:
    """The stored columns that the table shows, or that an ALIAS may need."""
    shown = {column.name for column in table.columns}
    takes_all = not shown or _has_aliases(local)
    return [c for c in local.columns if c.is_stored and (takes_all or c.name in shown)]


def _storing_table(table: Table, build: Builder) -> Table:
    """A schema that is being checked may hold a Distributed table and not its local one."""
    if table.distributed is None:
        return table
    catalog = build.scope.catalog
    if build.scope.lenient:
        local = catalog.tables.get(table.distributed.local, table)
        return replace(table, order_by=local.order_by) if table.columns else local
    return catalog.table(table.distributed.local)


def _declared_values(
    table: Table, local: Table, stored: dict[str, Column], build: Builder
) -> dict[str, Expr]:
    """A Distributed table's columns are its local table's, cast to the types that it declares."""
    values = _with_aliases(local, dict(stored), build)
    if not table.columns or table.columns == local.columns:
        return values
    values = {c.name: build.cast(values[c.name], c.type) for c in table.columns if c.name in values}
    return _with_aliases(table, values, build)


def _with_aliases(table: Table, values: dict[str, Expr], build: Builder) -> dict[str, Expr]:
    computed = default_values(table.columns, values, build.scope) if _has_aliases(table) else ()
    return values | {column.name: e for column, e in computed if column.default_kind == "ALIAS"}


def _sort_key(local: Table, stored: dict[str, Column], build: Builder) -> tuple[Expr, ...]:
    """As much of it as the columns that are read can say."""
    keys: list[Expr] = []
    for node in local.order_by:
        if isinstance(node, exp.Column) and not node.table and node.name in stored:
            keys.append(stored[node.name])
        elif all(column.name in stored for column in node.find_all(exp.Column)):
            keys.append(resolve_key(node, stored, build.scope))
        else:
            break
    return tuple(keys)


def _fields(
    node: Node,
    definitions: tuple[ColumnDefinition, ...],
    values: dict[str, Expr],
    source: FromItem,
    build: Builder,
) -> tuple[Node, list[Field]]:
    """What is computed becomes a column at once, so that an outer join fills it like any other."""
    fields, computed = [], []
    for definition in definitions:
        name, value = definition.name, values.get(definition.name)
        if definition.default_kind == "EPHEMERAL":
            continue
        if value is None:
            message = f"The local table of {'.'.join(source.name)} has no column {name}"
            refusal = Error(Code.UNKNOWN_IDENTIFIER, message)
            fields.append(Field(name, node.columns[0], source, definition.in_star, refusal=refusal))
            continue
        if not isinstance(value, Column) or definition.default_kind == "ALIAS":
            column = build.column(f"{source.qualifiers[-1]}.{name}", definition.type)
            computed.append((column, value))
            value = column
        fields.append(Field(name, value, source, definition.in_star))
    if not definitions:
        column = build.column(ANY_COLUMN, UNKNOWN)
        error = not_implemented("A table whose columns are not known")
        node = Unsupported((node,), (*node.columns, column), error)
        fields.append(Field(ANY_COLUMN, column, source, refusal=error))
    if computed:
        node = Project(node, (*((c, c) for c in node.columns), *computed))
    return node, fields
