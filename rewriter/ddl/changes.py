"""What each statement does to the catalog. Tables that it leaves alone stay the same objects."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.catalog import Catalog, Table, TableName
from shardjoin.rewriter.ddl.alter import alteration
from shardjoin.rewriter.ddl.inlining import inlined
from shardjoin.rewriter.ddl.names import existing, require_free, require_writable
from shardjoin.rewriter.ddl.renames import old_names, renamed
from shardjoin.rewriter.ddl.tables import make_dictionary, make_table
from shardjoin.rewriter.ddl.views import make_materialized_view, make_view
from shardjoin.rewriter.resolve import CONTEXT_FUNCTIONS, Scope
from shardjoin.semantics.aggregates import is_aggregate
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.functions.registry import lookup

# Every node sees every change at once, which is all that these engines differ in.
_DATABASE_ENGINES = (None, "Atomic", "Ordinary", "Replicated", "Shared", "Memory", "Lazy")


def apply(catalog: Catalog, statement: s.Statement, scope: Scope) -> Catalog:
    scope = replace(scope, catalog=catalog, load_dictionary=None)  # a definition reads no rows
    with statement.placed():
        if (cluster := getattr(statement, "cluster", None)) and not scope.lenient:
            scope.topology.cluster(cluster)
        if not isinstance(statement, s.CreateFunction):
            statement = inlined(statement, scope)
        return _applied(statement, scope)


def _applied(statement: s.Statement, scope: Scope) -> Catalog:
    catalog = scope.catalog
    match statement:
        case s.CreateDatabase():
            return _create_database(statement, scope)
        case s.CreateFunction():
            return _create_function(statement, scope)
        case s.Create() if isinstance(statement, s.CreateRelation):
            return _create(statement, scope)
        case s.Alter():
            steps = alteration(existing(statement.name, catalog, scope.database), statement, scope)
            return replace(catalog, tables={**catalog.tables, **{t.name: t for _, t in steps}})
        case s.Drop():
            return _drop(statement, scope)
        case s.DropFunction():
            return _drop_function(statement, catalog)
        case s.DropDatabase():
            return _drop_database(statement, catalog)
        case s.Rename():
            return renamed(catalog, old_names(statement, catalog, scope.database))
        case s.RenameDatabase():
            return _rename_database(statement, catalog)
    raise not_implemented(type(statement).__name__.upper())


def _require_new_database(catalog: Catalog, name: str) -> None:
    if name in catalog.databases:
        raise Error(Code.DATABASE_ALREADY_EXISTS, f"Database {name} already exists")


def _create_database(statement: s.CreateDatabase, scope: Scope) -> Catalog:
    catalog = scope.catalog
    if statement.if_not_exists and statement.name in catalog.databases:
        return catalog
    _require_new_database(catalog, statement.name)
    if statement.engine not in _DATABASE_ENGINES and not scope.lenient:
        raise not_implemented(f"The database engine {statement.engine}")
    return replace(catalog, databases=catalog.databases | {statement.name})


def _is_built_in(name: str) -> bool:
    return bool(lookup(name)) or is_aggregate(name) or name in CONTEXT_FUNCTIONS


def _create_function(statement: s.CreateFunction, scope: Scope) -> Catalog:
    catalog = scope.catalog
    if _is_built_in(statement.name) and not scope.lenient:
        raise Error(Code.FUNCTION_ALREADY_EXISTS, f"The function {statement.name} is built in")
    if statement.name in catalog.functions and not statement.or_replace:
        if statement.if_not_exists:
            return catalog
        raise Error(Code.FUNCTION_ALREADY_EXISTS, f"Function {statement.name} already exists")
    return replace(catalog, functions={**catalog.functions, statement.name: statement.body})


def _drop_function(statement: s.DropFunction, catalog: Catalog) -> Catalog:
    if _is_built_in(statement.name):
        raise Error(Code.CANNOT_DROP_FUNCTION, f"The function {statement.name} is built in")
    functions = dict(catalog.functions)
    if functions.pop(statement.name, None) is None and not statement.if_exists:
        raise Error(Code.UNKNOWN_FUNCTION, f"No function {statement.name} was created")
    return replace(catalog, functions=functions)


def _create(statement: s.CreateRelation, scope: Scope) -> Catalog:
    catalog, name = scope.catalog, statement.name.qualified(scope.database)
    try:
        if not scope.lenient:
            require_writable(catalog, name.database)
    except Error as error:
        raise error.at(*statement.name.place) from None
    if statement.if_not_exists and name in catalog.tables:
        return catalog
    if not statement.or_replace:
        require_free(catalog, name, statement.name.place)
    made = {table.name: table for table in _made(statement, name, scope)}
    return replace(catalog, tables=_without(catalog, name) | made)


def _made(statement: s.CreateRelation, name: TableName, scope: Scope) -> list[Table]:
    match statement:
        case s.CreateTable():
            return [make_table(statement, name, scope)]
        case s.CreateView():
            return [make_view(statement, name, scope)]
        case s.CreateMaterializedView():
            return make_materialized_view(statement, name, scope)
        case s.CreateDictionary():
            return [make_dictionary(statement, name, scope)]


def _without(catalog: Catalog, name: TableName) -> dict[TableName, Table]:
    """A materialized view takes the table that it owns along."""
    tables = dict(catalog.tables)
    if (table := tables.pop(name, None)) and table.target == name.inner:
        tables.pop(name.inner, None)
    return tables


def _drop(statement: s.Drop, scope: Scope) -> Catalog:
    catalog = scope.catalog
    for name in statement.names:
        if statement.if_exists and name.qualified(scope.database) not in catalog.tables:
            continue
        table = existing(name, catalog, scope.database)
        if not table.is_a(statement.kind):
            message = f"Table {table.name} is not a {statement.kind.title()}"
            raise Error(Code.INCORRECT_QUERY, message, *name.place)
        catalog = replace(catalog, tables=_without(catalog, table.name))
    return catalog


def _drop_database(statement: s.DropDatabase, catalog: Catalog) -> Catalog:
    if statement.if_exists and statement.name not in catalog.databases:
        return catalog
    require_writable(catalog, statement.name)
    tables = {name: t for name, t in catalog.tables.items() if name.database != statement.name}
    return replace(catalog, databases=catalog.databases - {statement.name}, tables=tables)


def _rename_database(statement: s.RenameDatabase, catalog: Catalog) -> Catalog:
    require_writable(catalog, statement.name)
    _require_new_database(catalog, statement.to)
    databases = catalog.databases - {statement.name} | {statement.to}
    return replace(renamed(catalog, old_names(statement, catalog, "")), databases=databases)
