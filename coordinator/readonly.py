"""The `readonly` setting: 1 allows only reads, and 2 also allows changing other settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shardjoin.coordinator.shapes import ShapedSelect
from shardjoin.rewriter import statements
from shardjoin.rewriter.statements import Explain, Statement
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings

_READS = (
    statements.SelectStatement,
    ShapedSelect,
    statements.Explain,
    statements.Describe,
    statements.ShowCreate,
    statements.ShowCreateDatabase,
    statements.ExistsTable,
    statements.ExistsDatabase,
    statements.Set,
    statements.Use,
)


def changed_settings(
    settings: Settings, changes: Mapping[str, Any], written_in: Statement | None = None
) -> Settings:
    changed = written_in.updated(settings, changes) if written_in else settings.updated(changes)
    if settings.readonly:
        for name in changes if settings.readonly == 1 else changes.keys() & {"readonly"}:
            if getattr(changed, name, None) != getattr(settings, name, None):
                raise Error(Code.READONLY, f"Cannot modify '{name}' setting in readonly mode")
    return changed


def require_allowed(statement: Statement, settings: Settings) -> None:
    if settings.readonly and not _only_reads(statement):
        raise Error(Code.READONLY, "Cannot execute this statement in readonly mode")


def _only_reads(statement: Statement) -> bool:
    if isinstance(statement, Explain) and statement.kind == "ANALYZE":
        return _only_reads(statement.statement) and not statement.outfile
    return isinstance(statement, _READS) and not statement.outfile
