"""Tables, their columns and their other elements. Sizes are over all shards, each counted once."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from sqlglot import exp

from shardjoin.coordinator.storage.table import StoredTable
from shardjoin.coordinator.system_tables.registry import Rows, enum_of, system_table
from shardjoin.coordinator.system_tables.view import ServerView
from shardjoin.rewriter.catalog import ColumnDefinition, Table, TableName
from shardjoin.rewriter.ddl.engines import key_parts
from shardjoin.rewriter.ddl.text import engine_full
from shardjoin.rewriter.ddl.views import source_of
from shardjoin.rewriter.sql import parse, to_sql
from shardjoin.rewriter.statements import SelectStatement
from shardjoin.rewriter.temporary import TEMPORARY
from shardjoin.semantics.errors import Error
from shardjoin.semantics.types import STRING, UINT8, UINT64, DataType, Kind, array_of, map_of

COUNT = UINT64.or_null()
TYPE_MEASURES = (
    *("character_octet_length", "numeric_precision", "numeric_precision_radix"),
    *("numeric_scale", "datetime_precision"),
)
_KEYS = ("partition_key", "sorting_key", "primary_key", "sampling_key")


def default_text(column: ColumnDefinition) -> str:
    return "" if column.default is None else to_sql(column.default)


@system_table(
    "tables",
    **dict.fromkeys(("database", "name", "table", "engine"), STRING),
    is_temporary=UINT8,
    **dict.fromkeys(("create_table_query", "sorting_key", "sharding_key"), STRING),
    **dict.fromkeys(("total_rows", "total_bytes", "parts", "active_parts"), COUNT),
    total_bytes_uncompressed=COUNT,
    **dict.fromkeys(("engine_full", "as_select", "partition_key", "primary_key"), STRING),
    **dict.fromkeys(("sampling_key", "comment", "target_database", "target_table"), STRING),
    has_own_data=UINT8,
    **dict.fromkeys(("dependencies_database", "dependencies_table"), array_of(STRING)),
)
def table_rows(server: ServerView) -> Iterator[dict[str, Any]]:
    tables = _in_order(server)
    views = [table.definition for table in tables if table.definition.feed]
    sources = {view.name: source_of(view) for view in views}
    for table in tables:
        definition, keys = table.definition, _keys(table.definition)
        query, partition = definition.view or definition.feed, _listed(keys["partition_key"])
        readers = [name for name, source in sources.items() if source == definition.name]
        temporary = (
            None if definition.name.database else server.session.temporary[definition.name.table]
        )
        ddl = definition.ddl.replace(f"TABLE {TEMPORARY}.", "TEMPORARY TABLE ", bool(temporary))
        yield {
            "database": definition.name.database,
            **dict.fromkeys(("name", "table"), definition.name.table),
            "engine": definition.engine.name,
            "is_temporary": temporary is not None,
            "create_table_query": _on_one_line(ddl),
            "engine_full": engine_full(definition),
            "as_select": to_sql(query) if query else "",
            **{name: _listed(key) for name, key in keys.items()},
            "partition_key": f"({partition})" if len(definition.partition_by) > 1 else partition,
            "sharding_key": _listed(filter(None, [definition.sharding_key])),
            "comment": definition.comment,
            "target_database": definition.target.database if definition.target else "",
            "target_table": definition.target.table if definition.target else "",
            "has_own_data": table.holds_rows,
            "dependencies_database": [name.database for name in readers],
            "dependencies_table": [name.table for name in readers],
            **_sizes(table),
            **({"total_rows": temporary.rows, "has_own_data": False} if temporary else {}),
        }


@system_table(
    "columns",
    **dict.fromkeys(("database", "table", "name", "type"), STRING),
    position=UINT64,
    **dict.fromkeys(("default_kind", "default_expression"), STRING),
    **dict.fromkeys(("data_compressed_bytes", "data_uncompressed_bytes"), UINT64),
    comment=STRING,
    is_in_sorting_key=UINT8,
    compression_codec=STRING,
    **dict.fromkeys(("is_in_partition_key", "is_in_primary_key", "is_in_sampling_key"), UINT8),
    **dict.fromkeys(TYPE_MEASURES, COUNT),
)
def column_rows(server: ServerView) -> Iterator[dict[str, Any]]:
    for table in _in_order(server):
        definition = table.definition
        keys = {
            f"is_in_{name}": {column.name for part in key for column in part.find_all(exp.Column)}
            for name, key in _keys(definition).items()
        }
        for position, column in enumerate(definition.columns, 1):
            found = [c for s in table.parts.values() if (c := s.part.columns.get(column.name))]
            yield {
                **definition.name._asdict(),
                "name": column.name,
                "type": str(column.type),
                "position": position,
                "default_kind": column.default_kind,
                "default_expression": default_text(column),
                "data_compressed_bytes": sum(statistics.stored_bytes for statistics in found),
                "data_uncompressed_bytes": sum(statistics.bytes for statistics in found),
                "comment": column.comment,
                "compression_codec": column.codec,
                **{flag: column.name in names for flag, names in keys.items()},
                **dict(zip(TYPE_MEASURES, _measures(column.type), strict=True)),
            }


@system_table(
    "data_skipping_indices",
    **dict.fromkeys(("database", "table", "name", "type", "type_full", "expr"), STRING),
    creation=enum_of("Explicit", "Implicit"),
    granularity=UINT64,
)
def _indices(server: ServerView) -> Rows:
    for table in _in_order(server):
        for index in table.definition.indexes:
            types, indexed = (index.type.partition("(")[0], index.type), key_parts(index.expression)
            yield *table.definition.name, index.name, *types, _listed(indexed), 0, index.granularity


@system_table(
    "projections",
    **dict.fromkeys(("database", "table", "name"), STRING),
    type=enum_of("Normal", "Aggregate"),
    query=STRING,
    settings=map_of(STRING, STRING),
)
def _projections(server: ServerView) -> Rows:
    for table in _in_order(server):
        for projection in table.definition.projections:
            query = _on_one_line(projection.definition).removeprefix("(").removesuffix(")").strip()
            yield *table.definition.name, projection.name, not _has_order(query), query, ()


def _in_order(server: ServerView) -> list[StoredTable]:
    """The session's temporary tables are in the database with no name."""
    temporary = (
        StoredTable(replace(table.definition, name=TableName("", name)))
        for name, table in server.session.temporary.items()
    )
    tables = (*temporary, *server.snapshot.state.tables.values())
    return sorted(tables, key=lambda table: table.definition.name)


def _keys(table: Table) -> dict[str, tuple[exp.Expr, ...]]:
    primary = table.order_by if table.primary_key is None else table.primary_key
    keys = table.partition_by, table.order_by, primary, key_parts(table.sample_by)
    return dict(zip(_KEYS, keys, strict=True))


def _listed(expressions: Iterable[exp.Expr]) -> str:
    return ", ".join(map(to_sql, expressions))


def _on_one_line(ddl: str) -> str:
    """Tools search it for words between spaces. No line of it ends inside a string."""
    return re.sub(r"\s*\n\s*", " ", re.sub(r"(?<=\()\n\s*|\n\s*(?=\))", "", ddl))


def _has_order(query: str) -> bool:
    try:
        statement = parse(query)
    except Error:
        return True  # an index kept as a projection
    return isinstance(statement, SelectStatement) and bool(statement.ast.args.get("order"))


def _sizes(table: StoredTable) -> dict[str, int | None]:
    parts = [stored.part for stored in table.parts.values()]
    sizes = {
        "total_rows": sum(part.rows for part in parts),
        "total_bytes": sum(part.size for part in parts),
        "total_bytes_uncompressed": sum(c.bytes for part in parts for c in part.columns.values()),
        **dict.fromkeys(("parts", "active_parts"), len(parts)),
    }
    return {name: size if table.holds_rows else None for name, size in sizes.items()}


def _measures(type_: DataType) -> tuple[int | None, ...]:
    """Those of TYPE_MEASURES. ClickHouse gives none inside LowCardinality."""
    is_whole = type_.is_integer or type_.is_wide_integer or type_.kind is Kind.BOOL
    if type_.low_cardinality:
        return (None,) * 5
    if is_whole or type_.kind is Kind.DECIMAL:
        digits = (8 * type_.descriptor.width(type_), 2) if is_whole else (type_.precision, 10)
        return None, *digits, type_.scale, None
    return type_.length or None, None, None, None, type_.scale if type_.is_temporal else None
