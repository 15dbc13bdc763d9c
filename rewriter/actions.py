"""One value for each thing that ALTER TABLE can do.

A `SchemaAction` changes the table's definition, a `Mutation` the values of its rows, and a
`PartitionAction` which parts it has. DELETE FROM and UPDATE are an ALTER with one mutation.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp

from shardjoin.rewriter.catalog import Element, SettingValue, TtlRule
from shardjoin.rewriter.declarations import ColumnDeclaration, Name, PartitionChoice


@dataclass(frozen=True)
class AlterAction:
    pass


@dataclass(frozen=True)
class UnsupportedAction(AlterAction):
    """One that ClickHouse has and we do not, such as FREEZE. It changes no column."""

    feature: str


# The definition


@dataclass(frozen=True)
class SchemaAction(AlterAction):
    pass


@dataclass(frozen=True)
class AddColumn(SchemaAction):
    column: ColumnDeclaration
    after: str | None = None
    first: bool = False
    if_not_exists: bool = False


@dataclass(frozen=True)
class ModifyColumn(SchemaAction):
    """What `column` leaves out stays as it was. COMMENT COLUMN is one too."""

    column: ColumnDeclaration
    after: str | None = None
    first: bool = False
    if_exists: bool = False
    remove: str = ""  # REMOVE DEFAULT, MATERIALIZED, ALIAS, CODEC, COMMENT, TTL or SETTINGS


@dataclass(frozen=True)
class DropColumn(SchemaAction):
    name: str
    if_exists: bool = False


@dataclass(frozen=True)
class RenameColumn(SchemaAction):
    name: str
    to: str
    if_exists: bool = False


@dataclass(frozen=True)
class AddElement(SchemaAction):
    """ADD INDEX, PROJECTION or CONSTRAINT."""

    element: Element
    after: str | None = None
    first: bool = False
    if_not_exists: bool = False


@dataclass(frozen=True)
class DropElement(SchemaAction):
    kind: type[Element]
    name: str
    if_exists: bool = False


@dataclass(frozen=True)
class RebuildElement(SchemaAction):
    """MATERIALIZE or CLEAR of an index or a projection. We keep no files for either."""

    kind: type[Element]
    name: str
    if_exists: bool = False


@dataclass(frozen=True)
class TuneStorage(SchemaAction):
    """Statistics, APPLY DELETED MASK and the like, which change nothing that a query can see."""


@dataclass(frozen=True)
class ModifyOrderBy(SchemaAction):
    key: exp.Expr


@dataclass(frozen=True)
class ModifySampleBy(SchemaAction):
    key: exp.Expr | None  # None: REMOVE SAMPLE BY


@dataclass(frozen=True)
class ModifyTtl(SchemaAction):
    rules: tuple[TtlRule, ...]  # none: REMOVE TTL


@dataclass(frozen=True)
class ModifySettings(SchemaAction):
    changes: Mapping[str, SettingValue]  # None: RESET SETTING


@dataclass(frozen=True)
class ModifyComment(SchemaAction):
    comment: str


@dataclass(frozen=True)
class ModifyQuery(SchemaAction):
    query: exp.Expr


# The rows


@dataclass(frozen=True, kw_only=True)
class Mutation(AlterAction):
    partition: PartitionChoice | None = None  # IN PARTITION


@dataclass(frozen=True)
class DeleteRows(Mutation):
    condition: exp.Expr


@dataclass(frozen=True)
class UpdateRows(Mutation):
    assignments: tuple[tuple[str, exp.Expr], ...]
    condition: exp.Expr


@dataclass(frozen=True)
class ClearColumn(Mutation):
    name: str
    if_exists: bool = False


@dataclass(frozen=True)
class MaterializeColumn(Mutation):
    name: str


@dataclass(frozen=True)
class MaterializeTtl(Mutation):
    pass


# The parts


@dataclass(frozen=True)
class PartitionAction(AlterAction):
    partition: PartitionChoice


@dataclass(frozen=True)
class DropPartition(PartitionAction):
    detached: bool = False  # DROP DETACHED PARTITION


@dataclass(frozen=True)
class DetachPartition(PartitionAction):
    pass


@dataclass(frozen=True)
class AttachPartition(PartitionAction):
    source: Name | None = None  # FROM; without it, the partition is one that was detached


@dataclass(frozen=True)
class ReplacePartition(PartitionAction):
    source: Name


@dataclass(frozen=True)
class MovePartition(PartitionAction):
    target: Name | None  # TO TABLE; None for a disk or a volume, of which we have one
