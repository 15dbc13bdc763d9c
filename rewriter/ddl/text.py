"""A table as the CREATE statement that SHOW CREATE prints and storage keeps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter.catalog import (
    ColumnDefinition,
    Constraint,
    DictionaryDefinition,
    Element,
    SettingValue,
    SkipIndex,
    Table,
    TableProjection,
    TtlRule,
)
from shardjoin.rewriter.sql import qualified_name, quote_identifier, to_sql
from shardjoin.rewriter.sql.printing.expressions import spaced
from shardjoin.semantics import engines as e
from shardjoin.semantics.quoting import backquote, quote


def with_ddl(table: Table) -> Table:
    return replace(table, ddl=create_sql(table))


def create_sql(table: Table, inner: Table | None = None) -> str:
    """With `inner`, a materialized view as it was written: with that table's engine, and no TO."""
    name, comment = qualified_name(table.name), table.comment and f"COMMENT {quote(table.comment)}"
    columns = _bracketed([*map(_column, table.columns), *map(_element, (inner or table).elements)])
    if table.dictionary:
        lines = [f"CREATE DICTIONARY {name}", *_dictionary(table, table.dictionary), comment]
    elif table.feed and table.target:
        head = spaced(
            "CREATE MATERIALIZED VIEW", name, not inner and f"TO {qualified_name(table.target)}"
        )
        lines = [head, columns, *(_storage(inner) if inner else ()), comment, _body(table.feed)]
    elif table.view:
        lines = [f"CREATE VIEW {name}", columns, comment, _body(table.view)]
    else:
        lines = [f"CREATE TABLE {name}", columns, *_storage(table), comment]
    return "\n".join(filter(None, lines))


def engine_full(table: Table) -> str:
    """The engine with its keys and settings, as system.tables has it."""
    is_table = not (table.view or table.feed or table.dictionary)
    return " ".join(_storage(table)).removeprefix("ENGINE = ") if is_table else ""


def _body(query: exp.Expr) -> str:
    return f"AS {to_sql(query, pretty=True)}"


def _bracketed(items: Sequence[str]) -> str:
    return "(\n" + ",\n".join(f"    {item}" for item in items) + "\n)" if items else ""


def _storage(table: Table) -> Iterator[str]:
    args = ", ".join(_arguments(table))
    yield f"ENGINE = {table.engine}" + (f"({args})" if args else "")
    if table.partition_by:
        yield f"PARTITION BY {_key(map(to_sql, table.partition_by))}"
    if table.primary_key is not None:
        yield f"PRIMARY KEY {_key(map(to_sql, table.primary_key))}"
    if table.order_by or isinstance(table.engine, e.MergeTreeEngine):
        parts = enumerate(map(to_sql, table.order_by))
        directed = (spaced(part, n in table.descending and "DESC") for n, part in parts)
        yield f"ORDER BY {_key(directed)}"
    if table.sample_by:
        yield f"SAMPLE BY {to_sql(table.sample_by)}"
    if table.ttl:
        yield f"TTL {', '.join(map(_ttl, table.ttl))}"
    if table.settings:
        pairs = (f"{quote_identifier(name)} = {_value(v)}" for name, v in table.settings.items())
        yield f"SETTINGS {', '.join(pairs)}"


def _arguments(table: Table) -> list[str]:
    match engine := table.engine:
        case e.MergeTreeEngine(summed=()):
            return [*map(quote, engine.keeper), *map(quote_identifier, engine.columns)]
        case e.MergeTreeEngine():
            return [*map(quote, engine.keeper), _key(map(quote_identifier, engine.summed))]
        case e.DistributedEngine():
            key = [to_sql(table.sharding_key)] if table.sharding_key else []
            return [*map(quote, (engine.cluster, engine.database, engine.table)), *key]
        case e.BufferEngine():
            return [*map(quote, (engine.database, engine.table)), *map(str, engine.thresholds)]
        case e.MergeEngine():
            home = quote(engine.database)
            return [f"REGEXP({home})" if engine.database_is_pattern else home, quote(engine.tables)]
    return []


def _key(parts: Iterable[str]) -> str:
    items = list(parts)
    if len(items) == 1 and not items[0].startswith(("(", "tuple(")):
        return items[0]
    return f"({', '.join(items)})" if len(items) > 1 else f"tuple({''.join(items)})"


def _ttl(rule: TtlRule) -> str:
    changes = ", ".join(f"{quote_identifier(n)} = {to_sql(value)}" for n, value in rule.assignments)
    return spaced(
        to_sql(rule.moment),
        rule.destination,
        _clause("WHERE", rule.where),
        rule.group_by and f"GROUP BY {', '.join(map(to_sql, rule.group_by))}",
        changes and f"SET {changes}",
    )


def _column(column: ColumnDefinition) -> str:
    return spaced(
        backquote(column.name),
        column.type,
        column.default_kind,
        column.default and to_sql(column.default),
        column.comment and f"COMMENT {quote(column.comment)}",
        column.codec and f"CODEC({column.codec})",
        _clause("TTL", column.ttl),
    )


def _element(element: Element) -> str:
    name = quote_identifier(element.name)
    match element:
        case SkipIndex(expression=indexed, granularity=granularity):
            return f"INDEX {name} {to_sql(indexed)} TYPE {element.type} GRANULARITY {granularity}"
        case TableProjection():
            return f"PROJECTION {name} {element.definition}"
        case Constraint():
            word = "CHECK" if element.is_checked else "ASSUME"
            return f"CONSTRAINT {name} {word} {to_sql(element.condition)}"


def _dictionary(table: Table, dictionary: DictionaryDefinition) -> list[str]:
    attributes = [
        spaced(
            _column(column),
            _clause("EXPRESSION", dictionary.expressions.get(column.name)),
            column.name == dictionary.hierarchical and "HIERARCHICAL",
        )
        for column in table.columns
    ]
    key = ", ".join(map(quote_identifier, dictionary.key))
    return [_bracketed(attributes), f"PRIMARY KEY {key}", *dictionary.clauses]


def _clause(words: str, node: exp.Expr | None) -> str:
    return f"{words} {to_sql(node)}" if node else ""


def _value(value: SettingValue) -> str:
    if value is None:
        return "DEFAULT"
    return quote(value) if isinstance(value, str) else str(value).lower()
