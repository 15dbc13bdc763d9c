"""The SQL standard's views of the schema. As in ClickHouse, each name is there in both cases."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from shardjoin.coordinator.system_tables.registry import Rows, register
from shardjoin.coordinator.system_tables.tables import COUNT, TYPE_MEASURES, column_rows, table_rows
from shardjoin.coordinator.system_tables.view import ServerView
from shardjoin.rewriter.catalog import TableName
from shardjoin.semantics.types import STRING, UINT32, UINT64, DataType

DATABASES = ("information_schema", "INFORMATION_SCHEMA")
_Source = Callable[[ServerView], Iterable[dict[str, Any]]]
_EXTRA = {
    "DEFAULT": "DEFAULT_GENERATED",
    "MATERIALIZED": "STORED GENERATED",
    "ALIAS": "VIRTUAL GENERATED",
}


def _view(table: str, **header: DataType) -> Callable[[_Source], _Source]:
    """A column that a row leaves out is NULL."""

    def define(source: _Source) -> _Source:
        def rows(server: ServerView) -> Rows:
            return ([row.get(name) for name in header] * 2 for row in source(server))

        both = header | {name.upper(): type_ for name, type_ in header.items()}
        for database in DATABASES:
            for name in (table, table.upper()):
                register(TableName(database, name), "SystemView", both, rows)
        return source

    return define


def _texts(names: str) -> dict[str, DataType]:
    """Those that end in ? may be NULL."""
    return {n.rstrip("?"): STRING.or_null() if n[-1] == "?" else STRING for n in names.split()}


_NAMING = _texts("table_catalog table_schema table_name")


def _named(row: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(_NAMING, (row["database"], row["database"], row["table"]), strict=True))


@_view(
    "schemata",
    **_texts("catalog_name schema_name schema_owner default_character_set_catalog?"),
    **_texts("default_character_set_schema? default_character_set_name? sql_path?"),
)
def _schemata(server: ServerView) -> Iterator[dict[str, Any]]:
    for name in sorted(server.snapshot.catalog.databases):
        yield {"catalog_name": name, "schema_name": name, "schema_owner": "default"}


@_view(
    "tables",
    **_NAMING,
    table_type=STRING,
    **dict.fromkeys(("table_rows", "data_length", "index_length"), COUNT),
    **_texts("table_collation? table_comment? engine?"),
)
def _tables(server: ServerView) -> Iterator[dict[str, Any]]:
    for row in table_rows(server):
        kind = _table_type(row)
        yield _named(row) | {
            "table_type": kind,
            "table_rows": row["total_rows"],
            "data_length": row["total_bytes"],
            "table_comment": row["comment"],
            "engine": None if kind.endswith("VIEW") else row["engine"],
        }


def _table_type(row: dict[str, Any]) -> str:
    if row["is_temporary"]:
        return "LOCAL TEMPORARY"
    if row["engine"].endswith("View"):
        return "VIEW"
    if row["engine"].startswith("System"):
        return "SYSTEM VIEW"
    return "BASE TABLE" if row["has_own_data"] else "FOREIGN TABLE"


@_view("views", **_NAMING, **_texts("view_definition check_option is_updatable is_insertable_into"))
def _views(server: ServerView) -> Iterator[dict[str, Any]]:
    for row in table_rows(server):
        if row["as_select"]:
            yield _named(row) | {
                "view_definition": row["as_select"],
                "check_option": "NONE",
                "is_updatable": "NO",
                "is_insertable_into": "YES" if row["target_table"] else "NO",
            }


@_view(
    "columns",
    **_NAMING,
    column_name=STRING,
    ordinal_position=UINT64,
    **_texts("column_default is_nullable data_type"),
    **dict.fromkeys(("character_maximum_length", *TYPE_MEASURES), COUNT),
    **_texts("character_set_catalog? character_set_schema? character_set_name?"),
    **_texts("collation_catalog? collation_schema? collation_name?"),
    **_texts("domain_catalog? domain_schema? domain_name?"),
    **_texts("extra? column_comment column_type column_key generation_expression"),
)
def _columns(server: ServerView) -> Iterator[dict[str, Any]]:
    for row in column_rows(server):
        is_generated = row["default_kind"] in ("MATERIALIZED", "ALIAS")
        yield (
            row
            | _named(row)
            | {
                "column_name": row["name"],
                "ordinal_position": row["position"],
                "column_default": row["default_expression"],
                "is_nullable": str(int(row["type"].startswith("Nullable("))),
                **dict.fromkeys(("data_type", "column_type"), row["type"]),
                "character_maximum_length": row["character_octet_length"],
                "extra": _EXTRA.get(row["default_kind"], ""),
                "column_comment": row["comment"],
                "column_key": "PRI" if row["is_in_primary_key"] else "",
                "generation_expression": row["default_expression"] if is_generated else "",
            }
        )


@_view(
    "key_column_usage",
    **_texts("constraint_catalog constraint_schema constraint_name?"),
    **_NAMING,
    **_texts("column_name?"),
    ordinal_position=UINT32,
    position_in_unique_constraint=UINT32.or_null(),
    **_texts("referenced_table_schema? referenced_table_name? referenced_column_name?"),
)
def _key_columns(server: ServerView) -> Iterator[dict[str, Any]]:
    for row in column_rows(server):
        if row["is_in_primary_key"]:
            yield _named(row) | {
                **dict.fromkeys(("constraint_catalog", "table_catalog"), "def"),
                "constraint_schema": row["database"],
                "constraint_name": "PRIMARY",
                "column_name": row["name"],
                "ordinal_position": 1,  # as in ClickHouse, for every column of the key
            }


@_view(
    "referential_constraints",
    **_texts("constraint_catalog constraint_schema constraint_name? unique_constraint_catalog"),
    **_texts("unique_constraint_schema unique_constraint_name? match_option update_rule"),
    **_texts("delete_rule table_name referenced_table_name"),
)
def _foreign_keys(server: ServerView) -> list[dict[str, Any]]:
    return []  # no table can have one
