"""The fix of one JOIN or IN, in words."""

from __future__ import annotations

from collections.abc import Iterable

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.finding import Fault, FindingKind
from shardjoin.rewriter.modes.auto import Auto, Choice
from shardjoin.rewriter.modes.changes import Action, Changes, Link, alias_for
from shardjoin.rewriter.modes.syntax import called_name, descendants, is_named, sources
from shardjoin.rewriter.sql import to_sql
from shardjoin.rewriter.sql.nodes import written_name


def remedy_of(
    fault: Fault, fix: Auto, choice: Choice | None, hoped: Auto, hoped_for: Choice | None
) -> str:
    """`hoped` is the fix if every table were vouched for. Each has its choice for the link."""
    steps, gain = _steps(fault.link, choice, fix.changes), ""
    if choice and hoped_for and hoped_for.action is not choice.action:
        unvouched = (name for name in hoped_for.trusts if not fix.prover.layout.vouches_for(name))
        better = _steps(fault.link, hoped_for, hoped.changes) or f"leave the {fault.link.word}"
        moved = "no rows move" if hoped_for.action is Action.LOCAL else "the shards do the join"
        gain = f"with {placed_flags(unvouched)}, {better}, so that {moved}"
    elif choice and fault.kind in (FindingKind.REFUSED, FindingKind.READS_EVERY_SHARD):
        because = "exact, since" if choice.action is Action.LOCAL else "it cannot be local:"
        steps = steps and f"{steps} ({because} {choice.reason})"
    if fault.kind is FindingKind.ASSUMES_COPIES:
        gain = f"if every shard holds it, pass --replicated {fault.node.name}"
    return "; or, ".join(filter(None, (steps, gain))) or "read the Distributed table, with GLOBAL"


def placed_flags(tables: Iterable[TableName]) -> str:
    return f"--placed {','.join(dict.fromkeys(map(str, tables)))}"


def _steps(link: Link, choice: Choice | None, changes: Changes) -> str:
    steps = []
    if choice and choice.action is Action.INITIATOR and (select := link.node.parent_select):
        left = sources(select)[0]
        name = written_name(left) if is_named(left) else to_sql(left.this)
        steps.append(
            f"move the join to the initiator with FROM (SELECT * FROM {name}) AS {alias_for(left)}"
        )
    if id(link.node) in changes.keyless:
        steps.append("write GLOBAL JOIN … ON 1")
    elif id(link.node) in changes.toggled:
        words = "1 GLOBAL IN (SELECT 1 …)" if link.word == "EXISTS" else f"GLOBAL {link.word}"
        steps.append("drop GLOBAL" if link.is_global else f"write {words}")
    if id(link.right) in changes.enclosed:
        steps.append(f"read {called_name(link.right)} in a subquery")
    for node in (link.right, *descendants(link.right)):
        if rename := changes.renames.get(id(node)):
            steps.append(f"read {rename.to} in place of {written_name(node)}")
    return " and ".join(steps)
