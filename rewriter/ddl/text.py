"""A table as the CREATE statement that SHOW CREATE prints and storage keeps."""

from __future__ import annotations

from collections.abc import Sequence

from shardjoin.rewriter.catalog import ColumnDefinition, Table, TableName
from shardjoin.rewriter.sql import qualified_name, quote_identifier, to_sql
from shardjoin.rewriter.statements import Engine, SettingValue
from shardjoin.semantics.quoting import backquote, quote

_KEY_ORDER = ("PARTITION BY", "PRIMARY KEY", "ORDER BY", "SAMPLE BY")


def table_sql(table: Table, elements: Sequence[str], engine: Engine, comment: str) -> str:
    lines = [f"CREATE TABLE {qualified_name(table.name)}", *_column_list(table.columns, elements)]
    args = [to_sql(arg) for arg in engine.args]
    if target := table.distributed:
        args[:3] = map(quote, (target.cluster, *target.local))
    lines.append(f"ENGINE = {engine.name}" + (f"({', '.join(args)})" if args else ""))
    lines += [
        f"{clause} {to_sql(engine.keys[clause])}" for clause in _KEY_ORDER if clause in engine.keys
    ]
    if engine.ttl:
        lines.append(f"TTL {engine.ttl}")
    if engine.settings:
        pairs = (
            f"{quote_identifier(name)} = {_value(value)}" for name, value in engine.settings.items()
        )
        lines.append(f"SETTINGS {', '.join(pairs)}")
    if comment:
        lines.append(f"COMMENT {quote(comment)}")
    return "\n".join(lines)


def view_sql(view: Table) -> str:
    assert view.view is not None
    query = f"AS {to_sql(view.view, pretty=True)}"
    return "\n".join(
        [f"CREATE VIEW {qualified_name(view.name)}", *_column_list(view.columns, ()), query]
    )


def renamed_sql(table: Table, name: TableName) -> str:
    first_line, _, rest = table.ddl.partition("\n")
    return f"{first_line.removesuffix(qualified_name(table.name))}{qualified_name(name)}\n{rest}"


def _column_list(columns: Sequence[ColumnDefinition], elements: Sequence[str]) -> list[str]:
    items = [*map(_column, columns), *elements]
    return ["(", ",\n".join(f"    {item}" for item in items), ")"] if items else []


def _column(column: ColumnDefinition) -> str:
    parts = (
        backquote(column.name),
        str(column.type),
        column.default_kind,
        to_sql(column.default) if column.default else "",
        column.comment and f"COMMENT {quote(column.comment)}",
        column.codec and f"CODEC({column.codec})",
    )
    return " ".join(filter(None, parts))


def _value(value: SettingValue) -> str:
    if value is None:
        return "DEFAULT"
    return quote(value) if isinstance(value, str) else str(value).lower()
