"""What may follow FROM or JOIN: a table, a CTE, a view, a subquery or a table function."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from sqlglot import exp

from shardjoin.plan.relation import Project
from shardjoin.plan.resolved import Scan, Unsupported
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.resolve.arguments import name_in
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.clusters import (
    ClusterCall,
    cluster_call,
    cluster_table,
    members,
    on_each,
)
from shardjoin.rewriter.resolve.constants import require_count
from shardjoin.rewriter.resolve.ctes import column_aliases, cte_rows
from shardjoin.rewriter.resolve.dictionaries import find_dictionary
from shardjoin.rewriter.resolve.dictionary_source import attributes
from shardjoin.rewriter.resolve.dispatch import resolve_rows
from shardjoin.rewriter.resolve.merge_tables import merge_table, merged
from shardjoin.rewriter.resolve.names import Names
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN, Field, FromItem, Namespace, Path
from shardjoin.rewriter.resolve.sampling import sampled
from shardjoin.rewriter.resolve.scans import scan
from shardjoin.rewriter.resolve.table_functions import counting, one, table_function, unknown_rows
from shardjoin.rewriter.resolve.term import Rows
from shardjoin.rewriter.resolve.views import view_arguments, view_rows
from shardjoin.rewriter.sql import place
from shardjoin.rewriter.sql.ctes import find_cte
from shardjoin.rewriter.sql.nodes import without_final
from shardjoin.semantics.engines import (
    DictionaryEngine,
    DistributedEngine,
    MergeEngine,
    SystemEngine,
)
from shardjoin.semantics.errors import Code, Error, not_implemented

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
    if node is not table and not _scans_final(table, namespace, block):
        refusal = Error(Code.ILLEGAL_FINAL, "FINAL needs a table whose engine merges rows")
        namespace = _refused(namespace, refusal, node)
    return namespace


def _scans_final(table: exp.Expr, namespace: Namespace, block: Block) -> bool:
    """Whether FINAL stands after a table, whose scan has then seen to it."""
    is_table = isinstance(table, exp.Table) and not find_cte(table, block.state.reading)
    has_scan = any(isinstance(step, Scan) for step in namespace.node.walk())
    return is_table and has_scan and not block.scope.lenient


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
    source = FromItem(alias, name)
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
    sample = table.args.get("sample")
    name: Path
    if isinstance(table, exp.Table) and isinstance(table.this, exp.Anonymous):
        return _function(table, block)
    if not isinstance(table, exp.Table):
        block.state.subqueries += 1  # ClickHouse counts it when it names the later ones
        rows, name = resolve_rows(table.this, block.subquery(correlated=False)), ()
    elif cte := find_cte(table, block.state.reading):
        block.state.subqueries += not isinstance(table.parent, exp.In)
        rows, name = cte_rows(table, cte, block), (table.name,)
    else:
        return _named(TableName(table.db or block.scope.database, table.name), table, block)
    if sample:
        block.build.excuse(Error(Code.UNSUPPORTED_METHOD, "A subquery cannot be sampled"))
    return namespace_of(rows, table.alias, name)


def _function(syntax: exp.Table, block: Block) -> Namespace:
    scope, call = block.scope, syntax.this
    view = scope.catalog.tables.get(TableName(syntax.db or scope.database, call.name))
    if syntax.db or (view and view.view and not view.columns):
        return _parameterized(TableName(syntax.db or scope.database, call.name), syntax, block)
    try:
        if across := cluster_call(syntax, scope):
            return _cluster(across, syntax, block)
        if table := merge_table(syntax, scope):
            return _table(table, syntax, block)
        if call.name == "dictionary":
            require_count(call.name, call.expressions, 1, 1)
            name = name_in(call.expressions[0], "a dictionary's name", scope)
            return _table(find_dictionary(name, scope), syntax, block)
    except Error as error:
        if not scope.lenient:
            raise
        return namespace_of(unknown_rows(error, block.build, (), syntax), syntax.alias)
    if syntax.args.get("sample"):
        block.build.excuse(Error(Code.SAMPLING_NOT_SUPPORTED, f"{call.name}() cannot be sampled"))
    return namespace_of(table_function(call, block.subquery(correlated=False)), syntax.alias)


def _parameterized(name: TableName, syntax: exp.Table, block: Block) -> Namespace:
    view = block.scope.catalog.table(name)
    if view.view is None:
        raise Error(Code.UNKNOWN_FUNCTION, f"{name} is no view, so it takes no parameters")
    arguments = view_arguments(syntax.this, block)
    return namespace_of(view_rows(view, syntax, block, arguments), syntax.alias, name)


def _named(name: TableName, syntax: exp.Expr, block: Block) -> Namespace:
    scope, build = block.scope, block.build
    if name in _BUILT_IN:
        return namespace_of(_BUILT_IN[name](build), syntax.alias, name)
    if scope.lenient and name.database in _SYSTEM_DATABASES and name not in scope.catalog.tables:
        return namespace_of(
            unknown_rows(not_implemented(f"Table {name}"), build), syntax.alias, name
        )
    return _table(scope.catalog.table(name), syntax, block)


def _table(table: Table, syntax: exp.Expr, block: Block) -> Namespace:
    scope, build, source = block.scope, block.build, FromItem(syntax.alias, table.name)
    if table.view:  # as in ClickHouse, SAMPLE does not reach into it
        return namespace_of(view_rows(table, syntax, block, {}), syntax.alias, table.name)
    if isinstance(table.engine, MergeEngine) and build.state.shares:
        inner = block.nested(Names())
        build.state.count_source()
        return merged(table, lambda part: _named(part.name, syntax, inner), source, build)
    if not scope.lenient and (behind := scope.catalog.behind(table.name)) != table.name:
        return _as_view(_table(scope.catalog.table(behind), syntax, block), table)
    if isinstance(engine := table.engine, DistributedEngine) and not scope.lenient:
        local = scope.catalog.behind(TableName(engine.database, engine.table))
        table = replace(table, engine=replace(engine, database=local.database, table=local.table))
    target = table.distributed
    below = scope.catalog.tables.get(target.local) if target else None
    if target and below and not _has_parts(below) and build.state.shares:
        return _cluster(ClusterCall(target.cluster, below.name, False), syntax, block, source)
    if table.dictionary:
        table = replace(table, columns=attributes(table))
    if (sample := syntax.args.get("sample")) and not scope.lenient:
        return sampled(partial(scan, table, syntax, build), below or table, sample, build)
    rows = scan(table, syntax, build)
    return _refused(rows, not_implemented("SAMPLE"), sample) if sample else rows


def _as_view(rows: Namespace, view: Table) -> Namespace:
    """The table behind a materialized view or a Buffer, under its name and with its columns."""
    source = replace(rows.sources[0], name=view.name)
    fields = {field.name: replace(field, source=source, in_star=False) for field in rows.fields}
    shown = [
        replace(fields.pop(c.name), in_star=c.in_star) for c in view.columns if c.name in fields
    ]
    return Namespace.of(rows.node, [*shown, *fields.values()], source)


def _has_parts(table: Table) -> bool:
    is_computed = isinstance(table.engine, MergeEngine | DictionaryEngine | SystemEngine)
    return not (table.view or table.distributed or is_computed)


def _cluster(
    call: ClusterCall, syntax: exp.Expr, block: Block, source: FromItem | None = None
) -> Namespace:
    scope, target = block.scope, call.target
    cluster = scope.topology.cluster(call.cluster)
    everyone = members(cluster, all_replicas=call.all_replicas)
    has_repeats = len(everyone) > len(cluster.sites) and block.state.shares
    if not has_repeats and (table := cluster_table(syntax, scope)):
        return _table(table, syntax, block)
    if scope.lenient:
        raise not_implemented("cluster() over anything but a table that holds rows")

    def read_on(build: Builder) -> Namespace:
        build.state.count_source()
        inner = replace(block.subquery(correlated=False), build=build)
        if isinstance(target, TableName):
            return _named(target, syntax, inner)
        if table := merge_table(target, scope):
            return _table(table, syntax, inner)
        return namespace_of(table_function(target, inner))

    return on_each(everyone, read_on, source or FromItem(syntax.alias), block.build)


def _renamed(namespace: Namespace, table: exp.Expr) -> Namespace:
    """`AS t (a, b)`."""
    if not table.alias_column_names:
        return namespace
    shown = [field for field in namespace.fields if field.in_star]
    names = column_aliases(table, tuple(field.name for field in shown))
    fields = (replace(field, name=name) for field, name in zip(shown, names, strict=True))
    return namespace.with_fields(fields)
