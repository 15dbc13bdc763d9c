"""Making a table or a view from its CREATE statement."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter.catalog import ColumnDefinition, Table, TableName
from shardjoin.rewriter.ddl.columns import (
    define_columns,
    definition,
    require_storable,
    result_columns,
)
from shardjoin.rewriter.ddl.engines import check_engine, check_keys, sorting_key, target_of
from shardjoin.rewriter.ddl.text import table_sql, view_sql
from shardjoin.rewriter.resolve import Scope, refusal, resolve
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN
from shardjoin.rewriter.sql import parse, settings_of
from shardjoin.rewriter.sql.ctes import find_cte
from shardjoin.rewriter.statements import CreateTable, CreateView, Engine
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.type_parser import parse_type

_ANY_SIZE = Settings(max_query_size=0)


def restore(ddl: str) -> Table:
    """The table that has this `ddl`. It was checked when it was made, and is not again."""
    statement = parse(ddl, _ANY_SIZE)
    if not isinstance(statement, CreateTable | CreateView):
        raise Error(Code.CORRUPTED_DATA, f"A stored table's definition is no CREATE: {ddl[:100]}")
    name = statement.name.qualified("default")
    columns = tuple(definition(c, parse_type(c.type or "")) for c in statement.columns)
    if isinstance(statement, CreateView):
        return Table(name, columns, "View", view=statement.query, ddl=ddl)
    engine = statement.engine or Engine("MergeTree")
    target = target_of(engine, name.database, name.database)
    return Table(name, columns, engine.name, sorting_key(engine), target, ddl=ddl)


def make_table(statement: CreateTable, name: TableName, scope: Scope) -> Table:
    if not scope.lenient:
        _refuse_clauses(statement)
    model = None
    if statement.like:
        try:
            model = scope.catalog.table(statement.like.qualified(scope.database))
        except Error as error:
            raise error.at(*statement.like.place) from None
        statement = _inheriting(statement, model)
    engine = statement.engine or Engine("MergeTree", place=statement.place)
    try:
        if not scope.lenient:
            check_engine(engine)
        target = target_of(engine, scope.database, name.database)
        table = Table(name, (), engine.name, sorting_key(engine), target)
        table = replace(table, columns=_columns(statement, table, model, scope))
        if not scope.lenient:
            check_keys(table, engine, scope)
    except Error as error:
        raise error.at(*engine.place) from None
    return replace(table, ddl=table_sql(table, statement.elements, engine, statement.comment))


def _refuse_clauses(statement: CreateTable) -> None:
    if statement.variant:
        raise not_implemented(f"A table made with {statement.variant}")
    if any(element.upper().startswith("CONSTRAINT") for element in statement.elements):
        raise not_implemented("CONSTRAINT")


def _inheriting(statement: CreateTable, model: Table) -> CreateTable:
    """`AS other` takes the other's engine if it names none, and between MergeTrees its keys."""
    if statement.engine and not statement.engine.name.endswith("MergeTree"):
        return statement
    original = parse(model.ddl, _ANY_SIZE) if model.ddl else None
    if not isinstance(original, CreateTable) or original.engine is None:
        return statement
    engine = statement.engine or replace(original.engine, place=statement.place)
    if not original.engine.name.endswith("MergeTree"):
        return replace(statement, engine=engine)
    engine = replace(engine, keys=engine.keys or original.engine.keys)
    return replace(statement, engine=engine, elements=original.elements)


def _columns(
    statement: CreateTable, table: Table, model: Table | None, scope: Scope
) -> tuple[ColumnDefinition, ...]:
    if table.distributed and not (model or statement.columns or statement.query):
        local = table.distributed.local
        model = scope.catalog.tables.get(local) if scope.lenient else scope.catalog.table(local)
    if statement.columns:
        columns = define_columns(statement.columns, scope)
    elif statement.query:
        columns = _query_columns(statement.query, scope)
        for column in columns:
            require_storable(column.name, column.type, scope)
    else:
        columns = model.columns if model else ()
    if not columns and not scope.lenient:
        message = "CREATE TABLE needs a list of columns, AS another table or AS SELECT"
        raise Error(Code.INCORRECT_QUERY, message, *statement.place)
    if not any(column.is_stored for column in columns) and not scope.lenient:
        message = "A table needs a column that is stored"
        raise Error(Code.EMPTY_LIST_OF_COLUMNS_PASSED, message, *statement.place)
    return columns


def _query_columns(ast: exp.Expr, scope: Scope) -> tuple[ColumnDefinition, ...]:
    """Under a lenient scope, no columns means that they are not known."""
    try:
        settings = scope.settings.updated(settings_of(ast), lenient=scope.lenient)
        query = resolve(ast, replace(scope, settings=settings))
    except Error:
        if scope.lenient:
            return ()
        raise
    if not scope.lenient and (error := refusal(query.root)):
        raise error
    return () if ANY_COLUMN in query.names else result_columns(query, scope)


def make_view(statement: CreateView, name: TableName, scope: Scope) -> Table:
    if statement.materialized and not scope.lenient:
        raise not_implemented("CREATE MATERIALIZED VIEW")
    if statement.query.find(exp.Placeholder) and not scope.lenient:
        raise not_implemented("A view with parameters")
    query, declared = statement.query, statement.columns
    if declared and not any(column.type for column in declared):
        query, declared = _renaming(query, [column.name for column in declared]), ()
    columns = _query_columns(query, scope)
    columns = define_columns(declared, scope) or columns
    if statement.materialized:  # reading one reads the rows that it has stored
        return Table(name, columns, "MaterializedView")
    view = Table(name, columns, "View", view=_qualified(query, scope))
    return replace(view, ddl=view_sql(view))


def _renaming(query: exp.Expr, names: list[str]) -> exp.Expr:
    """The query of `CREATE VIEW v (a, b)`."""
    columns = [exp.Identifier(this=name, quoted=False) for name in names]
    alias = exp.TableAlias(this=exp.to_identifier("renamed"), columns=columns)
    source = exp.From(this=exp.Subquery(this=query.copy(), alias=alias))
    return exp.Select(expressions=[exp.Star()], from_=source)


def _qualified(query: exp.Expr, scope: Scope) -> exp.Expr:
    """A view reads the same tables from whichever database it is used."""
    query = query.copy()
    for table in query.find_all(exp.Table):
        if table.db or not isinstance(table.this, exp.Identifier) or find_cte(table):
            continue
        may_be_column = isinstance(table.parent, exp.In)
        if not may_be_column or (scope.database, table.name) in scope.catalog.tables:
            table.set("db", exp.Identifier(this=scope.database, quoted=False))
    return query
