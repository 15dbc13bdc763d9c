"""ClickHouse's rewrite of a JOIN or IN between Distributed tables, under ClickHouse's names."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum

from sqlglot import exp

from shardjoin.rewriter.modes.changes import Action, Changes, Link, Use
from shardjoin.rewriter.modes.expansion import as_written, borrowed_aliases
from shardjoin.rewriter.modes.syntax import (
    ancestors,
    descendants,
    is_array_join,
    nested_selects,
    outermost_selects,
    sources,
)
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import place, settings_of
from shardjoin.rewriter.sql.nodes import without_final
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings


class Treatment(Enum):
    """What one of ClickHouse's four modes does about a table."""

    LOCAL = "local"
    GLOBAL = "global"
    WHOLE = "whole"  # nothing, so that every shard reads all of it
    DENIED = "denied"
    NEEDS_ALIAS = "needs alias"


@dataclass(frozen=True)
class InJoinSubqueriesPreprocessor:
    """Looks at each SELECT, outermost first, and records what its mode does in `changes`."""

    changes: Changes
    # Acts on a SELECT under `auto`, and returns the right sides that need no closer look.
    auto: Callable[[exp.Select, Settings], list[exp.Expr]] | None = None
    always_auto: bool = False

    def visit(self, query: exp.Expr) -> None:
        stack = outermost_selects(query)[::-1]
        while stack:
            select = stack.pop()
            settled = self.visit_select(select)
            passed = {id(inner) for right in settled for inner in nested_selects(right)}
            stack += [inner for inner in nested_selects(select)[::-1] if id(inner) not in passed]

    def visit_select(self, select: exp.Select) -> list[exp.Expr]:
        settings = settings_for(select, self.changes.scope)
        is_auto = self.always_auto or settings.distributed_product_mode == "auto"
        if is_auto and self.auto:
            return self.auto(select, settings)
        if is_auto and not settings.prefer_global_in_and_join:
            return []
        why_not = runs_on_one_node(select, self.changes)
        for link in NonGlobalSubqueryVisitor(select, with_global=True):
            for use in NonGlobalTableVisitor(link, self.changes):
                if why_not or link.is_global:
                    reason = why_not or f"the {link.word} is already GLOBAL"
                    self.changes.decide(use, Action.UNCHANGED, reason)
                else:
                    rename_if_needed(use, link, settings, self.changes)
        return []


@dataclass(frozen=True)
class NonGlobalSubqueryVisitor:
    """Goes top-down through one SELECT's JOINs, INs and NOT INs, and past its scalar subqueries."""

    select: exp.Select
    with_global: bool = False

    def __iter__(self) -> Iterator[Link]:
        for root in (*borrowed_aliases(self.select), self.select):
            for node in descendants(root, within_select=True):
                link = link_at(node)
                if link and (self.with_global or not link.is_global):
                    yield link


@dataclass(frozen=True)
class NonGlobalTableVisitor:
    """Finds each table on the right of one JOIN or IN, at any depth."""

    link: Link
    changes: Changes

    def __iter__(self) -> Iterator[Use]:
        for node in (self.link.right, *descendants(self.link.right)):
            if isinstance(node, exp.Table) and (use := self.changes.use(node)):
                yield use


def rename_if_needed(use: Use, link: Link, settings: Settings, changes: Changes) -> None:
    treatment, reason = treatment_of(use, link, settings)
    match treatment:
        case Treatment.DENIED | Treatment.NEEDS_ALIAS:
            message = f"{reason[0].upper()}{reason[1:]}. {_what_would_work(use, link, treatment)}"
            code = Code.DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED
            raise Error(code, message, *place(as_written(use.node)))
        case Treatment.LOCAL:
            assert use.table.distributed
            changes.rename(use.node, use.table.distributed.local)
            changes.decide(use, Action.LOCAL, reason)
        case Treatment.GLOBAL:
            changes.set_global(link, True)
            changes.decide(use, Action.GLOBAL, reason)
        case Treatment.WHOLE:
            changes.decide(use, Action.UNCHANGED, reason)


def treatment_of(use: Use, link: Link, settings: Settings) -> tuple[Treatment, str]:
    """For a table under a link that is not GLOBAL, in a SELECT that is sent to the shards."""
    mode = settings.distributed_product_mode
    setting = f"distributed_product_mode = '{mode}'"
    whole = f"every shard reads the whole of {use.name}"
    if prefers_global(settings):
        return Treatment.GLOBAL, "prefer_global_in_and_join sends the right side to every shard"
    if not use.is_sharded:
        return Treatment.WHOLE, f"{use.name} has only one shard"
    if view := use.view_below(link):
        return Treatment.WHOLE, f"the rewrite does not look inside the view {view}, so {whole}"
    if mode == "allow":
        return Treatment.WHOLE, f"under {setting} {whole}"
    if settings.like_21_3 and use.node is link.right:
        bare = f"a bare table on the right of {link.word}"
        return Treatment.WHOLE, f"ClickHouse 21.3 passes over {bare}, so {whole}"
    if mode == "global":
        return Treatment.GLOBAL, f"{setting} reads {use.name} once and sends it to every shard"
    if mode == "deny":
        both = f"{use.name} and the table in FROM are both Distributed"
        return Treatment.DENIED, f"double-distributed IN/JOIN is denied by {setting}: {both}"
    if settings.like_21_3 and not use.node.alias and not isinstance(use.node.parent, exp.In):
        reason = (
            f"the Distributed table {use.name} needs an alias under {setting} in ClickHouse 21.3"
        )
        return Treatment.NEEDS_ALIAS, reason
    return Treatment.LOCAL, f"under {setting} each shard reads only its own rows of {use.name}"


def prefers_global(settings: Settings) -> bool:
    return settings.prefer_global_in_and_join and settings.distributed_product_mode != "local"


def runs_on_one_node(select: exp.Select, changes: Changes) -> str | None:
    """Why the SELECT is not sent to several shards, if it is not."""
    read = sources(select)
    use = changes.use(read[0]) if read else None
    if use is None:
        return "FROM is not an ordinary table, so the SELECT runs on the initiator"
    if not use.shards:
        return f"{use.name} in FROM is not Distributed, so the SELECT runs on one node"
    return None if use.is_sharded else f"{use.name} in FROM has only one shard"


def link_at(node: exp.Expr) -> Link | None:
    if isinstance(node, exp.Join) and not is_array_join(node):
        return Link(node, without_final(node.this))
    if isinstance(node, exp.In) and (right := node.args.get("query") or node.args.get("field")):
        return Link(node, right)
    if (type(node), type(node.args.get("expression"))) in ((exp.EQ, exp.Any), (exp.NEQ, exp.All)):
        return Link(node, node.expression.this)  # other spellings of IN and NOT IN
    return None


def settings_for(select: exp.Select, scope: Scope) -> Settings:
    """A SELECT's own SETTINGS lie over those of the queries around it."""
    settings = scope.settings
    for node in reversed([select, *ancestors(select)]):
        if node.args.get("settings"):
            settings = settings.updated(settings_of(node), lenient=scope.lenient)
    return settings


def _what_would_work(use: Use, link: Link, treatment: Treatment) -> str:
    assert use.table.distributed
    if treatment is Treatment.NEEDS_ALIAS:
        return f"Write {use.name} AS {use.name}"
    return (
        f"Write GLOBAL {link.word}; or name {use.table.distributed.local} if both sides are "
        "sharded by what they are matched on; or SET distributed_product_mode = 'auto'"
    )
