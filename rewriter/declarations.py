"""The parts that statements are made of, as they were written: names, columns and engines."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from sqlglot import exp

from shardjoin.rewriter.catalog import SettingValue, TableName, TtlRule

Place: TypeAlias = tuple[int | None, int | None]  # line and column, as `Error.at` takes them


@dataclass(frozen=True)
class Name:
    """A table's name as it was written."""

    database: str | None
    table: str
    place: Place = (None, None)

    def qualified(self, database: str) -> TableName:
        return TableName(self.database or database, self.table)


@dataclass(frozen=True)
class ColumnDeclaration:
    name: str
    type: str | None  # None: that of the default
    default_kind: str = ""
    default: exp.Expr | None = None
    comment: str | None = None
    codec: str = ""  # what CODEC( ) holds
    ttl: exp.Expr | None = None
    place: Place = (None, None)


@dataclass(frozen=True)
class EngineClause:
    name: str
    args: tuple[exp.Expr, ...] = ()
    keys: Mapping[str, exp.Expr] = field(default_factory=dict)  # "ORDER BY", "PARTITION BY", …
    ttl: tuple[TtlRule, ...] = ()
    settings: Mapping[str, SettingValue] = field(default_factory=dict)
    place: Place = (None, None)


@dataclass(frozen=True)
class PartitionChoice:
    """`PARTITION value`, `PARTITION ID 'id'` or `PART 'name'`. With none, `PARTITION ALL`."""

    value: exp.Expr | None = None
    id: str | None = None
    part: str | None = None
