"""Making a view, plain or materialized, and finding the table whose inserts feed one."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter.catalog import Catalog, ColumnDefinition, Table, TableName
from shardjoin.rewriter.ddl.columns import define_columns, query_columns
from shardjoin.rewriter.ddl.tables import make_table
from shardjoin.rewriter.ddl.text import with_ddl
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql.ctes import find_cte
from shardjoin.rewriter.sql.nodes import first_select, without_final
from shardjoin.rewriter.statements import CreateMaterializedView, CreateTable, CreateView
from shardjoin.semantics.engines import BufferEngine, MaterializedViewEngine, ViewEngine
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.releases import CHECKS_VIEW_TARGET
from shardjoin.semantics.settings import Settings


def make_view(statement: CreateView, name: TableName, scope: Scope) -> Table:
    query, declared = statement.query, statement.columns
    if declared and not any(column.type for column in declared):
        query, declared = _renaming(query, [column.name for column in declared]), ()
    view = qualified(query, scope)
    # The columns of a view with parameters are known only where it is given them.
    columns = () if query.find(exp.Placeholder) else query_columns(view, scope)
    columns = define_columns(declared, scope) or columns
    return with_ddl(Table(name, columns, ViewEngine(), view=view, comment=statement.comment))


def make_materialized_view(
    statement: CreateMaterializedView, name: TableName, scope: Scope
) -> list[Table]:
    """The view, and the table that holds its rows if it names none."""
    if statement.refresh and not scope.lenient:
        raise not_implemented("A refreshable materialized view")
    if statement.target and statement.engine:
        raise Error(Code.SYNTAX_ERROR, "A materialized view cannot have both TO and ENGINE")
    target = statement.target.qualified(scope.database) if statement.target else name.inner
    view = Table(name, (), feeding(target), comment=statement.comment)
    view = with_feed(view, statement.query, scope, is_checked=bool(statement.target))
    view = replace(view, columns=define_columns(statement.columns, scope) or view.columns)
    if statement.target:
        return [with_ddl(view)]
    inner = CreateTable(
        statement.name,
        statement.columns,
        statement.elements,
        statement.engine,
        query=statement.query,
        place=statement.place,
    )
    return [with_ddl(view), make_table(inner, target, scope)]


def feeding(target: TableName) -> MaterializedViewEngine:
    return MaterializedViewEngine(database=target.database, table=target.table)


def with_feed(view: Table, query: exp.Expr, scope: Scope, *, is_checked: bool = True) -> Table:
    """A materialized view with this query. `is_checked` holds it to the table that it fills."""
    _refuse_parameters(query, scope)
    view = replace(view, columns=query_columns(query, scope), feed=qualified(query, scope))
    if not scope.lenient:
        _check_source(view, scope.catalog)
        if is_checked and view.target and _checks_targets(scope.settings):
            _check_outputs(view.columns, scope.catalog.table(view.target))
    return view


def source_of(view: Table) -> TableName | None:
    """The leftmost table of a materialized view's query, through subqueries and CTEs."""
    node = _leftmost(view.feed) if view.feed else None
    return TableName(node.db, node.name) if node and isinstance(node.this, exp.Identifier) else None


def _leftmost(query: exp.Expr) -> exp.Table | None:
    seen = set()
    while source := first_select(query).args.get("from_"):
        query = without_final(source.this)
        if isinstance(query, exp.Table):
            if (cte := find_cte(query)) is None or id(cte) in seen:
                return query
            seen.add(id(cte))
            query = cte.this
    return None


def _check_source(view: Table, catalog: Catalog) -> None:
    query = view.feed
    while isinstance(query, exp.Subquery):
        query = query.this
    if query is None or not isinstance(query, exp.Select):
        raise not_implemented("UNION, INTERSECT or EXCEPT at the top of a materialized view")
    if _leftmost(query) and not source_of(view):
        message = "A materialized view cannot be fed by a table function"
        raise Error(Code.QUERY_IS_NOT_SUPPORTED_IN_MATERIALIZED_VIEW, message)
    if (source := source_of(view)) and isinstance(
        engine := catalog.table(source).engine, ViewEngine | BufferEngine
    ):
        raise not_implemented(f"A materialized view that is fed by the {engine} {source}")


def _checks_targets(settings: Settings) -> bool:
    if "allow_materialized_view_with_bad_select" in settings.changed:
        return not settings.allow_materialized_view_with_bad_select
    return settings.server.has(CHECKS_VIEW_TARGET)


def _check_outputs(outputs: tuple[ColumnDefinition, ...], target: Table) -> None:
    names = [column.name for column in target.columns]
    for column in outputs:
        if column.name not in names:
            message = f"The view's query gives a column {column.name}, which {target.name} lacks"
            hint = ". ClickHouse left it out before 25.4, as compatibility = '25.3' does"
            raise Error(Code.THERE_IS_NO_COLUMN, message + hint + near(column.name, names))


def _refuse_parameters(query: exp.Expr, scope: Scope) -> None:
    if query.find(exp.Placeholder) and not scope.lenient:
        raise not_implemented("A materialized view with parameters")


def _renaming(query: exp.Expr, names: list[str]) -> exp.Expr:
    """The query of `CREATE VIEW v (a, b)`."""
    columns = [exp.Identifier(this=name, quoted=False) for name in names]
    alias = exp.TableAlias(this=exp.to_identifier("renamed"), columns=columns)
    source = exp.From(this=exp.Subquery(this=query.copy(), alias=alias))
    return exp.Select(expressions=[exp.Star()], from_=source)


def qualified(query: exp.Expr, scope: Scope) -> exp.Expr:
    """A view reads the same tables from whichever database it is used."""
    query = query.copy()
    for table in query.find_all(exp.Table):
        if isinstance(table.this, exp.Anonymous) and not table.db:
            called = scope.catalog.tables.get(TableName(scope.database, table.this.name))
            if called and called.view and not called.columns:
                table.set("db", exp.Identifier(this=scope.database, quoted=False))
        if table.db or not isinstance(table.this, exp.Identifier) or find_cte(table):
            continue
        may_be_column = isinstance(table.parent, exp.In)
        if not may_be_column or (scope.database, table.name) in scope.catalog.tables:
            table.set("db", exp.Identifier(this=scope.database, quoted=False))
    return query
