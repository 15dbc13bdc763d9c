"""A column with no alias is named after its expression, so an edit to its IN would rename it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.node import Node
from shardjoin.rewriter.modes.edits import Edit, apply_edits
from shardjoin.rewriter.modes.visitors import link_at
from shardjoin.rewriter.resolve import Scope, resolve
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.schema import queries_in
from shardjoin.rewriter.schema.replay import scope_of
from shardjoin.rewriter.sql import parse, quote_identifier, span


def with_names_spelled_out(sql: str, scope: Scope) -> str:
    """Each such column gets the name that it has now for its alias."""
    statement = parse(sql, scope.settings, scope.parameters)
    queries = list(queries_in(statement))
    selects = (select for query in queries for select in query.find_all(exp.Select))
    items = [item for select in selects for item in select.expressions if _may_be_renamed(item)]
    names = dict.fromkeys(map(id, items), "")

    def note(node: exp.Expr, usual: Callable[[], Term], _: Node | None) -> Term:
        term = usual()
        if names.get(id(node)) == "":
            names[id(node)] = term.name
        return term

    for query in queries if items else ():
        resolve(query, replace(scope_of(statement, scope), around_term=note))
    named = ((span(item)[1], names[id(item)]) for item in items)
    return apply_edits(sql, [Edit(at, at, f" AS {quote_identifier(n)}") for at, n in named if n])


def _may_be_renamed(item: exp.Expr) -> bool:
    """A subquery's own name does not show what is in it."""
    parts = item.walk(prune=lambda node: isinstance(node, exp.Select))
    return not item.alias and any(map(link_at, parts))
