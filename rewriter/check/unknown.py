"""Faults that are the same on every release, and the joins of which we cannot tell."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from sqlglot import exp

from shardjoin.rewriter.check.finding import Fault, FindingKind
from shardjoin.rewriter.modes.changes import Changes, Link
from shardjoin.rewriter.modes.expansion import table_named
from shardjoin.rewriter.modes.layout import Role
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import (
    BODY,
    called_name,
    descendants,
    is_named,
    sources,
    tables_in,
)
from shardjoin.rewriter.modes.visitors import link_at, links_of
from shardjoin.rewriter.resolve import Scope

REMOTE_FUNCTIONS = ("remote", "remoteSecure", "cluster", "clusterAllReplicas", "merge")


def correlated_faults(prover: Prover) -> Iterator[Fault]:
    changes = prover.changes()
    for subquery in prover.proof.correlated_subqueries():
        select = subquery.syntax.parent_select
        uses = filter(None, map(changes.use, descendants(select or subquery.syntax)))
        if use := next((use for use in uses if use.shards), None):
            reason = (
                f"ClickHouse runs no correlated subquery beside the Distributed {use.name} "
                "(error 48, or 47 in the old analyzer)"
            )
            link, remedy = Link(subquery.syntax, subquery.syntax), "write it as a GLOBAL JOIN or IN"
            yield Fault(FindingKind.REFUSED, link, subquery.syntax, reason, remedy)


def unchecked_links(select: exp.Select, prover: Prover) -> Iterator[Fault]:
    changes = prover.changes()
    for link in changes.once(links_of, select, False):
        is_query = isinstance(link.right, exp.Subquery) or link.right.args.get(BODY)
        if isinstance(link.node, exp.Join) or is_query or changes.use(link.right):
            sides = (*sources(select)[:1], link.right)
            for node in (node for side in sides for node in changes.once(tables_in, side)):
                if through := _leads_elsewhere(node, changes, prover):
                    reason = f"the {link.word} goes through {through}, whose shards are not known"
                    remedy = "check it yourself, and silence this"
                    yield Fault(FindingKind.UNCHECKED, link, node, reason, remedy)
                    break


def unchecked_calls(nodes: Iterable[exp.Expr], scope: Scope) -> Iterator[Fault]:
    """The modes act on a function's body, which is not in the statement's text to be judged."""
    for node in nodes if scope.catalog.functions else ():
        if any(_relates_rows(part, scope) for part in _called(node, scope)):
            reason = f"the function {node.name} holds a JOIN, an IN, a FINAL or a view"
            remedy = "write its query in the statement"
            yield Fault(FindingKind.UNCHECKED, Link(node, node), node, reason, remedy)


def _called(call: exp.Expr, scope: Scope) -> list[exp.Expr]:
    """The nodes of the user's function that it calls, and of those that this one calls."""
    functions, nodes, seen = scope.catalog.functions, [call], set()
    for node in nodes:
        if isinstance(node, exp.Anonymous) and node.name in functions and node.name not in seen:
            seen.add(node.name)
            nodes += functions[node.name].walk()
    return nodes[1:]


def _relates_rows(node: exp.Expr, scope: Scope) -> bool:
    table = table_named(node, scope)
    return bool(link_at(node) or isinstance(node, exp.Final) or (table and table.view))


def _leads_elsewhere(node: exp.Table, changes: Changes, prover: Prover) -> str | None:
    if (use := changes.use(node)) is None:
        is_remote = not is_named(node) and called_name(node) in REMOTE_FUNCTIONS
        return f"{called_name(node)}()" if is_remote else None
    target = use.table.distributed
    below = changes.scope.catalog.tables.get(target.local) if target else None
    if below and below.distributed:
        return f"{use.through or use.name} over the Distributed table {below.name.table}"
    if use.table.engine.name.startswith("Remote") and not use.is_sharded:
        return f"the Remote table {use.name}"
    is_unknown = use.table.engine.name == "Buffer" and prover.layout.role(use) is Role.PLAIN
    return f"the Buffer table {use.name}" if is_unknown else None
