"""One value for each kind of statement. Queries and expressions in them are sqlglot trees."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum
from typing import TypeAlias

from sqlglot import exp

from shardjoin.rewriter.actions import AlterAction
from shardjoin.rewriter.catalog import DictionaryDefinition, Element, SettingValue
from shardjoin.rewriter.declarations import (
    ColumnDeclaration,
    EngineClause,
    Name,
    PartitionChoice,
    Place,
)
from shardjoin.semantics.errors import Error
from shardjoin.semantics.settings import Settings


@dataclass(frozen=True)
class File:
    """INTO OUTFILE or FROM INFILE."""

    path: str
    compression: str | None = None
    mode: str = ""  # APPEND, TRUNCATE or nothing
    and_stdout: bool = False


@dataclass(frozen=True, kw_only=True)
class Statement:
    settings: Mapping[str, SettingValue] = field(default_factory=dict)  # for this statement only
    format: str | None = None  # of the result; for an INSERT, of the data
    outfile: File | None = None
    place: Place = (None, None)
    setting_places: Mapping[str, Place] = field(default_factory=dict)

    def updated(self, settings: Settings, changes: Mapping[str, SettingValue]) -> Settings:
        """`Settings.updated`, with a mistake placed where the statement has that setting."""
        for name, value in changes.items():
            try:
                settings.updated({name: value})
            except Error as error:
                raise error.at(*self.setting_places.get(name, self.place)) from None
        return settings.updated(changes)

    @contextmanager
    def placed(self) -> Iterator[None]:
        """Give an error that has no place the statement's."""
        try:
            yield
        except Error as error:
            error.at(*self.place)
            raise


@dataclass(frozen=True)
class SelectStatement(Statement):
    ast: exp.Expr


@dataclass(frozen=True)
class Explain(Statement):
    kind: str  # AST, SYNTAX, PLAN, PIPELINE, ANALYZE, QUERY TREE or ESTIMATE
    options: Mapping[str, SettingValue]
    statement: Statement


class Keyword(Enum):
    DEFAULT = "DEFAULT"


# A literal is not made into a tree. A Decimal is any number with a point or an exponent, a float
# is inf or nan, and a list is an array.
Cell: TypeAlias = (
    "int | Decimal | float | bytes | list[Cell] | tuple[Cell, ...] | Keyword | exp.Expr | None"
)


@dataclass(frozen=True)
class Insert(Statement):
    """Has `rows`, or `query`, or `infile`, or `format` with `data` or with data sent apart."""

    name: Name
    columns: tuple[str, ...] | None = None
    rows: Sequence[Sequence[Cell]] | None = None  # their lengths are not checked
    row_place: Callable[[int], Place] = field(default=lambda row: (None, None))  # rows from 0
    query: exp.Expr | None = None
    data: str | None = None
    infile: File | None = None


@dataclass(frozen=True, kw_only=True)
class Create(Statement):
    if_not_exists: bool = False
    or_replace: bool = False
    cluster: str | None = None


@dataclass(frozen=True)
class CreateDatabase(Create):
    name: str
    engine: str | None = None


@dataclass(frozen=True)
class CreateTable(Create):
    name: Name
    columns: tuple[ColumnDeclaration, ...] = ()
    elements: tuple[Element, ...] = ()
    engine: EngineClause | None = None
    like: Name | None = None  # AS other
    query: exp.Expr | None = None  # AS SELECT
    empty: bool = False  # EMPTY AS SELECT: the query gives the columns and no rows
    variant: str = ""  # TEMPORARY, ATTACH, CLONE or nothing
    comment: str = ""


@dataclass(frozen=True)
class CreateView(Create):
    name: Name
    query: exp.Expr
    columns: tuple[ColumnDeclaration, ...] = ()
    comment: str = ""


@dataclass(frozen=True)
class CreateMaterializedView(Create):
    """Has a `target`, or an `engine` for a table of its own."""

    name: Name
    query: exp.Expr
    columns: tuple[ColumnDeclaration, ...] = ()
    comment: str = ""
    target: Name | None = None
    engine: EngineClause | None = None
    elements: tuple[Element, ...] = ()
    populate: bool = False
    refresh: str = ""  # what follows REFRESH, as SQL


@dataclass(frozen=True)
class CreateDictionary(Create):
    name: Name
    columns: tuple[ColumnDeclaration, ...]
    definition: DictionaryDefinition
    comment: str = ""


@dataclass(frozen=True)
class CreateFunction(Create):
    name: str
    body: exp.Expr  # a lambda


CreateRelation: TypeAlias = CreateTable | CreateView | CreateMaterializedView | CreateDictionary


@dataclass(frozen=True)
class Drop(Statement):
    """DROP TABLE, VIEW or DICTIONARY."""

    names: tuple[Name, ...]
    kind: str = "TABLE"
    if_exists: bool = False
    cluster: str | None = None
    temporary: bool = False
    if_empty: bool = False


@dataclass(frozen=True)
class DropFunction(Statement):
    name: str
    if_exists: bool = False
    cluster: str | None = None


@dataclass(frozen=True)
class DropDatabase(Statement):
    name: str
    if_exists: bool = False
    cluster: str | None = None


@dataclass(frozen=True)
class Truncate(Statement):
    name: Name
    if_exists: bool = False
    cluster: str | None = None


@dataclass(frozen=True)
class Rename(Statement):
    """RENAME TABLE, one pair after the other, or EXCHANGE TABLES."""

    pairs: tuple[tuple[Name, Name], ...]
    exchange: bool = False
    if_exists: bool = False
    cluster: str | None = None


@dataclass(frozen=True)
class RenameDatabase(Statement):
    name: str
    to: str


@dataclass(frozen=True)
class Alter(Statement):
    name: Name
    actions: tuple[AlterAction, ...]
    cluster: str | None = None
    lightweight: bool = False  # written as DELETE FROM or UPDATE


@dataclass(frozen=True)
class Optimize(Statement):
    name: Name
    rebalance: bool = False
    final: bool = False
    deduplicate: bool = False
    cluster: str | None = None
    partition: PartitionChoice | None = None
    deduplicate_by: tuple[exp.Expr, ...] = ()  # columns, `*` or COLUMNS( ); none means all
    cleanup: bool = False


@dataclass(frozen=True)
class Set(Statement):
    changes: Mapping[str, SettingValue]


@dataclass(frozen=True)
class Use(Statement):
    database: str


@dataclass(frozen=True)
class Show(SelectStatement):
    """SHOW DATABASES, TABLES, PROCESSLIST and their kin: a SELECT from a system table."""

    database: str | None = None  # named after FROM, and so must exist


@dataclass(frozen=True)
class ShowCreate(Statement):
    name: Name


@dataclass(frozen=True)
class ShowCreateDatabase(Statement):
    name: str


@dataclass(frozen=True)
class Describe(Statement):
    subject: Name | exp.Expr  # a table, or a query


@dataclass(frozen=True)
class ExistsTable(Statement):
    name: Name
    kind: str = "TABLE"  # or VIEW, DICTIONARY, TEMPORARY


@dataclass(frozen=True)
class ExistsDatabase(Statement):
    name: str


@dataclass(frozen=True)
class Kill(Statement):
    condition: exp.Expr
    mode: str = "ASYNC"  # or SYNC, TEST


@dataclass(frozen=True)
class System(Statement):
    command: str  # its words in capitals, such as "FLUSH LOGS" or "STOP MERGES"
    name: Name | None = None


@dataclass(frozen=True)
class Other(Statement):
    """A statement that ClickHouse has and we do not, such as GRANT. It is not read further."""

    feature: str
    query: exp.Expr | None = None  # that of INSERT INTO FUNCTION
    function: exp.Expr | None = None  # and the table function that it writes to
