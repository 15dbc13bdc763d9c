"""The query that fills a dictionary. Only our own tables can be its source."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Project
from shardjoin.plan.resolved import Query
from shardjoin.rewriter.catalog import ColumnDefinition, DictionaryDefinition, Table, TableName
from shardjoin.rewriter.resolve.scope import Scope
from shardjoin.rewriter.sql import parse, qualified_name, quote_identifier, to_sql
from shardjoin.rewriter.statements import SelectStatement
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column
from shardjoin.semantics.functions import cast
from shardjoin.semantics.quoting import quote
from shardjoin.semantics.types import UINT64, Kind

_OWN_HOSTS = ("localhost", "127.0.0.1", "::1")


def attributes(dictionary: Table) -> tuple[ColumnDefinition, ...]:
    """A simple key is a UInt64, however narrow it was declared."""
    definition = _definition(dictionary)
    is_simple = len(definition.key) == 1 and not definition.layout.startswith("COMPLEX")
    return tuple(
        replace(column, type=UINT64)
        if is_simple and column.name in definition.key and column.type.kind is Kind.UINT
        else column
        for column in dictionary.columns
    )


def source_query(dictionary: Table, scope: Scope) -> exp.Expr:
    definition = _definition(dictionary)
    options = definition.source_options
    if definition.source == "NULL":
        nothing = (
            f"defaultValueOfTypeName({quote(str(c.type))}) AS {quote_identifier(c.name)}"
            for c in dictionary.columns
        )
        options = {"QUERY": f"SELECT {', '.join(nothing)} LIMIT 0"}
    elif definition.source != "CLICKHOUSE":
        raise not_implemented(f"A dictionary's source {definition.source}")
    if definition.layout == "IP_TRIE" or definition.layout.startswith(("POLYGON", "REGEXP")):
        raise not_implemented(f"A dictionary's layout {definition.layout}")
    if definition.layout_options.get("RANGE_LOOKUP_STRATEGY", "min") != "min":
        raise not_implemented("range_lookup_strategy 'max'")
    if options.get("HOST", "localhost") not in (*_OWN_HOSTS, *scope.topology.nodes):
        raise not_implemented("A dictionary's source on another server")
    if "QUERY" not in options and "TABLE" not in options:
        raise Error(Code.BAD_ARGUMENTS, "A dictionary's source needs TABLE or QUERY")
    statement = parse(options.get("QUERY") or _reading_table(dictionary, scope), scope.settings)
    if not isinstance(statement, SelectStatement):
        raise Error(Code.INCORRECT_QUERY, "A dictionary's QUERY must be a SELECT")
    return statement.ast


def _reading_table(dictionary: Table, scope: Scope) -> str:
    """One dictionary serves every shard, so a local table gives it the rows of them all."""
    definition = _definition(dictionary)
    options, computed = definition.source_options, definition.expressions
    name = TableName(options.get("DB") or dictionary.name.database, options["TABLE"])
    table = qualified_name(name)
    for owner in scope.catalog.tables.values():
        if owner.distributed and owner.distributed.local == name:
            table = f"cluster({', '.join(map(quote, (owner.distributed.cluster, *name)))})"
    items = (
        to_sql(computed[column]) if column in computed else quote_identifier(column)
        for column in _in_source_order(dictionary)
    )
    where = f" WHERE {options['WHERE']}" if options.get("WHERE") else ""
    return f"SELECT {', '.join(items)} FROM {table}{where}"


def as_attributes(query: Query, dictionary: Table, zone: str) -> Node:
    """The rows with the dictionary's columns, in its order and types."""
    wanted, columns = _in_source_order(dictionary), query.root.columns
    by_name = "TABLE" not in _definition(dictionary).source_options and {*wanted} <= {*query.names}
    if not by_name and len(columns) != len(wanted):
        message = f"The source gives {len(columns)} columns, and the dictionary has {len(wanted)}"
        raise Error(Code.NUMBER_OF_COLUMNS_DOESNT_MATCH, message)
    found = dict(zip(query.names if by_name else wanted, columns, strict=True))
    items = (
        (Column(f"attribute#{n}#", c.type), cast(found[c.name], c.type, zone))
        for n, c in enumerate(attributes(dictionary))
    )
    return Project(query.root, tuple(items))


def _in_source_order(dictionary: Table) -> list[str]:
    definition = _definition(dictionary)
    names = (*definition.key, *(definition.range or ()), *(c.name for c in dictionary.columns))
    return list(dict.fromkeys(names))


def _definition(dictionary: Table) -> DictionaryDefinition:
    assert dictionary.dictionary
    return dictionary.dictionary
