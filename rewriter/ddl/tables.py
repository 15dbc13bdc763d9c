"""Making a table or a dictionary from its CREATE statement."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.rewriter.catalog import ColumnDefinition, Table, TableName
from shardjoin.rewriter.ddl.checks import check_table
from shardjoin.rewriter.ddl.columns import define_columns, query_columns, require_storable
from shardjoin.rewriter.ddl.engines import REMOTE, refusal, with_engine
from shardjoin.rewriter.ddl.text import with_ddl
from shardjoin.rewriter.declarations import EngineClause
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.resolve.merge_tables import merged_columns
from shardjoin.rewriter.statements import CreateDictionary, CreateTable
from shardjoin.semantics.engines import (
    BufferEngine,
    DictionaryEngine,
    ForeignEngine,
    MergeEngine,
    MergeTreeEngine,
    SystemEngine,
)
from shardjoin.semantics.errors import Code, Error, not_implemented


def make_table(statement: CreateTable, name: TableName, scope: Scope) -> Table:
    if statement.variant == "ATTACH" and not scope.lenient:
        raise not_implemented("ATTACH TABLE")
    model = _model(statement, scope)
    try:
        table = _with_storage(statement, name, model, scope)
        is_foreign = isinstance(table.engine, ForeignEngine) or table.engine.name in REMOTE
        if is_foreign and not scope.lenient:
            raise refusal(table.engine)
        table = replace(table, columns=_columns(statement, table, model, scope))
        if not isinstance(table.engine, MergeTreeEngine):
            table = _without_merge_tree_parts(table)
        if not scope.lenient:
            check_table(table, scope)
    except Error as error:
        raise error.at(*(statement.engine or statement).place) from None
    return with_ddl(table)


def make_dictionary(statement: CreateDictionary, name: TableName, scope: Scope) -> Table:
    found, columns = statement.definition, define_columns(statement.columns, scope)
    if not scope.lenient:
        if found.source not in ("CLICKHOUSE", "NULL"):
            raise not_implemented(f"A dictionary whose source is {found.source}")
        if unknown := {*found.key, *(found.range or ())} - {column.name for column in columns}:
            raise Error(Code.BAD_ARGUMENTS, f"The dictionary has no attribute {min(unknown)}")
    comment = statement.comment
    return with_ddl(Table(name, columns, DictionaryEngine(), comment=comment, dictionary=found))


def _model(statement: CreateTable, scope: Scope) -> Table | None:
    """The table that AS names. A materialized view stands for the table that it owns."""
    if statement.like is None:
        return None
    try:
        model = scope.catalog.table(statement.like.qualified(scope.database))
    except Error as error:
        raise error.at(*statement.like.place) from None
    is_owner = model.target == model.name.inner
    return scope.catalog.tables.get(model.name.inner, model) if is_owner else model


def _with_storage(
    statement: CreateTable, name: TableName, model: Table | None, scope: Scope
) -> Table:
    """`AS other` takes the other's engine if it names none, and between MergeTrees its keys."""
    is_table = model and not (model.view or model.feed or model.dictionary)
    if model and is_table and not statement.engine and not isinstance(model.engine, SystemEngine):
        return replace(model, name=name, comment=statement.comment or model.comment)
    elements = statement.elements or (model.elements if model else ())
    table = Table(name, (), MergeTreeEngine(), elements=elements, comment=statement.comment)
    default = "Memory" if statement.variant == "TEMPORARY" else "MergeTree"
    clause = statement.engine or EngineClause(default)
    try:
        table = with_engine(table, clause, scope.database)
    except Error:
        if not scope.lenient or clause.name == "Distributed":
            raise
        return replace(table, engine=ForeignEngine(clause.name))  # such as MergeTree's first syntax
    if model and isinstance(table.engine, MergeTreeEngine):
        return _with_keys_of(model, table, clause)
    return table


def _with_keys_of(model: Table, table: Table, clause: EngineClause) -> Table:
    if not clause.keys.keys() & {"ORDER BY", "PRIMARY KEY"}:
        table = replace(table, order_by=model.order_by, descending=model.descending)
        table = replace(table, primary_key=model.primary_key)
        table = replace(table, sample_by=table.sample_by or model.sample_by)
    if "PARTITION BY" not in clause.keys:
        table = replace(table, partition_by=model.partition_by)
    return table


def _without_merge_tree_parts(table: Table) -> Table:
    """A Distributed table is often declared by copying its local table's list of columns."""
    columns = tuple(replace(column, ttl=None) if column.ttl else column for column in table.columns)
    return replace(table, columns=columns, elements=tuple(table.constraints))


def _columns(
    statement: CreateTable, table: Table, model: Table | None, scope: Scope
) -> tuple[ColumnDefinition, ...]:
    if table.distributed and not (model or statement.columns or statement.query):
        local = table.distributed.local
        model = scope.catalog.tables.get(local) if scope.lenient else scope.catalog.table(local)
    if isinstance(buffer := table.engine, BufferEngine) and not (model or statement.columns):
        model = scope.catalog.tables.get(TableName(buffer.database, buffer.table))
    if statement.columns:
        columns = define_columns(statement.columns, scope)
    elif statement.query:
        columns = query_columns(statement.query, scope)
        for column in columns:
            require_storable(column.name, column.type, scope)
    elif isinstance(table.engine, MergeEngine) and not (model or scope.lenient):
        columns = merged_columns(table, scope)
    else:
        columns = model.columns if model else ()
    if not columns and not scope.lenient:
        message = "CREATE TABLE needs a list of columns, AS another table or AS SELECT"
        raise Error(Code.INCORRECT_QUERY, message, *statement.place)
    return columns
