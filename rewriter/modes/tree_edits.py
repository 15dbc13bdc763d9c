"""Makes the changes of ClickHouse's four modes in the tree itself."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.plan.resolved import JoinSite
from shardjoin.rewriter.modes.changes import (
    Changes,
    Dispatch,
    Renaming,
    alias_for,
    stale_qualifiers,
)

COLUMN_PARTS = ("this", "table", "db", "catalog")  # from right to left


def edit_tree(changes: Changes) -> None:
    for dispatch in changes.dispatches.values():
        _mark_joins(dispatch)
    for link in changes.toggled.values():
        _make_global(link.node)
    for link in changes.ignored.values():
        link.node.set("global_", False)
    # Aliases and qualifiers are worked out while every table still has its old name.
    renames = [
        (rename, alias_for(rename.node), stale_qualifiers(rename.node, changes))
        for rename in changes.renames.values()
    ]
    for rename, alias, qualifiers in renames:
        _rename(rename, alias)
        for column, count in qualifiers:
            parts = [*column.parts[: count - 1 : -1], exp.Identifier(this=alias), None, None]
            for name, part in zip(COLUMN_PARTS, parts, strict=False):
                column.set(name, part)


def _mark_joins(dispatch: Dispatch) -> None:
    for link in dispatch.on_initiator:
        link.node.meta["site"] = JoinSite.INITIATOR
    if dispatch.swapped:
        dispatch.swapped.node.meta["site"] = JoinSite.RIGHT_SHARDS


def _rename(rename: Renaming, alias: str | None) -> None:
    node = rename.node
    node.set("db", exp.Identifier(this=rename.to.database))
    node.set("this", exp.Identifier(this=rename.to.table))
    if alias and not node.alias:
        node.set("alias", exp.TableAlias(this=exp.Identifier(this=alias)))


def _make_global(node: exp.Expr) -> None:
    if isinstance(node, exp.Join):
        node.set("global_", True)
        node.set("local", None)
        node.set("comma", None)
    elif isinstance(node, exp.In):
        node.set("is_global", True)
    elif not isinstance(node, exp.Exists):  # = ANY or != ALL
        test = exp.In(this=node.this, query=node.expression.this, is_global=True)
        test.meta.update(node.meta)
        node.replace(test if isinstance(node, exp.EQ) else exp.Not(this=test, infix=True))
