"""What each distributed_product_mode makes of a query.

The visitors record `Changes` against a tree in which CTEs and views are expanded. The planner
gets them made in that tree; people get them made in their own text.
"""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from shardjoin.plan.resolved import Scan
from shardjoin.rewriter.modes.auto import Auto
from shardjoin.rewriter.modes.changes import Changes
from shardjoin.rewriter.modes.edits import apply_edits
from shardjoin.rewriter.modes.expansion import expanded, parse_query, table_named
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.text_edits import text_edits, without_auto
from shardjoin.rewriter.modes.tree_edits import edit_tree
from shardjoin.rewriter.modes.visitors import (
    InJoinSubqueriesPreprocessor,
    link_at,
    raise_if_refused,
)
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import to_sql


def rewritten(ast: exp.Expr, scope: Scope) -> exp.Expr:
    """The tree after ClickHouse's four modes. A SELECT under `auto` is left to the planner."""
    if not _may_change(ast, scope):
        return ast
    tree, changes = expanded(ast, scope), Changes(scope)
    InJoinSubqueriesPreprocessor(changes).visit(tree)
    raise_if_refused(changes)
    edit_tree(changes)
    return tree


def explain_syntax(ast: exp.Expr, scope: Scope, placed: Callable[[Scan], bool]) -> str:
    """The query as ClickHouse SQL that gives the same answer, `auto` spelled out."""
    rewritten(ast, scope)  # so that a refusal points into the user's text
    text = to_sql(ast)
    prover = Prover.of(parse_query(text), SchemaLayout(scope, is_seen_placed=placed))
    edits = text_edits(prover.tree, all_changes(prover), text)
    return to_sql(parse_query(without_auto(apply_edits(text, edits))), pretty=True)


def all_changes(prover: Prover) -> Changes:
    """Under all five modes."""
    changes = Changes(prover.layout.scope)
    InJoinSubqueriesPreprocessor(changes, Auto(changes, prover)).visit(prover.tree)
    raise_if_refused(changes)
    return changes


def _may_change(ast: exp.Expr, scope: Scope) -> bool:
    has_mode = scope.settings.distributed_product_mode != "auto"
    nodes, views = list(ast.walk()), set()
    for node in nodes:
        has_mode = has_mode or bool(node.args.get("settings"))
        if (table := table_named(node, scope)) and table.view and table.name not in views:
            views.add(table.name)
            nodes += table.view.walk()
    return has_mode and any(link_at(node) or isinstance(node, exp.Exists) for node in nodes)
