"""ClickHouse's rewrite of a JOIN or IN between Distributed tables, under ClickHouse's names.

The names are those of the old analyzer. The analyzer does the same job with a few differences,
which are marked here by the features of semantics/releases.py.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from sqlglot import exp

from shardjoin.rewriter.modes.changes import Action, Changes, Link, ModeEffect, TableUse, Treated
from shardjoin.rewriter.modes.dispatch import dispatch_of, prefers_global, stays_cross
from shardjoin.rewriter.modes.expansion import as_written, borrowed_aliases
from shardjoin.rewriter.modes.syntax import (
    ancestors,
    descendants,
    is_array_join,
    is_inside,
    nested_selects,
    outermost_selects,
    sources,
    tables_in,
)
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import place, settings_of
from shardjoin.rewriter.sql.nodes import without_final
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.releases import (
    ANALYZER,
    IGNORES_GLOBAL_CROSS,
    PREFERS_GLOBAL_IN,
    REWRITES_BARE_JOIN,
    SCALAR_EXISTS,
)
from shardjoin.semantics.settings import Settings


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
            nested = self.changes.once(nested_selects, select)
            stack += [inner for inner in nested[::-1] if id(inner) not in passed]

    def visit_select(self, select: exp.Select) -> list[exp.Expr]:
        changes, settings = self.changes, settings_for(select, self.changes.scope)
        is_auto = self.always_auto or settings.distributed_product_mode == "auto"
        if is_auto and self.auto:
            return self.auto(select, settings)
        links = changes.once(links_of, select, not settings.server.has(SCALAR_EXISTS))
        if is_auto:
            return []
        if settings.server.has(IGNORES_GLOBAL_CROSS):
            changes.ignored |= {id(k.node): k for k in links if stays_cross(k, changes)}
        dispatch = changes.dispatches[id(select)] = dispatch_of(select, links, settings, changes)
        for link in dispatch.on_initiator:
            self._leave(link, dispatch.reason)
        if dispatch.swapped:
            self._leave(dispatch.swapped, "the sides swap, and the left one is sent to its shards")
        for link in dispatch.on_shards:
            assert dispatch.table
            self._rewrite(link, dispatch.table, settings)
        before = dict(changes.renames) if dispatch.pushed else changes.renames
        for link, table in dispatch.pushed:
            self._rewrite(link, table, settings)
        changes.renames = before  # it is a copy of the IN that is pushed down
        if not (dispatch.table or settings.server.has(ANALYZER)):
            # Only the analyzer looks for a GLOBAL inside the subqueries that it sends.
            own = (k for k in links if not is_inside(k.node, select.args.get("with_")))
            changes.ignored |= {id(link.node): link for link in own if link.is_global}
        return []

    def _rewrite(self, link: Link, sent_to: TableUse, settings: Settings) -> None:
        changes = self.changes
        if changes.is_global(link):
            self._leave(link, f"the {link.word} is already GLOBAL")
            return
        is_preferred = _is_preferred_global(link, settings, changes)
        is_analyzed = settings.server.has(ANALYZER)
        uses = list(NonGlobalTableVisitor(link, changes))
        for use in [use for use in uses if not (is_analyzed and runs_once(use, link, changes))]:
            if is_preferred and (is_analyzed or prefers_global(settings)):
                changes.decide(use, Action.GLOBAL, _PREFERRED)
            elif sent_to.through and not is_analyzed:
                _leave_whole(use, link, f"the old analyzer passes over {sent_to.through}", changes)
            elif use.is_sharded or prefers_global(settings):
                own = use.node.parent_select if is_analyzed else None
                nearest = settings_for(own, changes.scope) if own else settings
                rename_if_needed(use, link, nearest, changes)
            else:
                changes.decide(use, Action.UNCHANGED, f"{use.name} has only one shard")
        if is_preferred:
            changes.set_global(link, True)

    def _leave(self, link: Link, reason: str) -> None:
        for use in NonGlobalTableVisitor(link, self.changes):
            self.changes.decide(use, Action.UNCHANGED, reason)


@dataclass(frozen=True)
class NonGlobalSubqueryVisitor:
    """Goes top-down through one SELECT's JOINs, INs and NOT INs, and past its scalar subqueries."""

    select: exp.Select
    with_exists: bool = False  # as in the releases that read EXISTS as an IN

    def __iter__(self) -> Iterator[Link]:
        for root in (*borrowed_aliases(self.select), self.select):
            for node in descendants(root, within_select=True):
                if link := link_at(node):
                    yield link
                elif self.with_exists and isinstance(node, exp.Exists):
                    yield Link(node, node.this)


@dataclass(frozen=True)
class NonGlobalTableVisitor:
    """Finds each table on the right of one JOIN or IN, at any depth."""

    link: Link
    changes: Changes

    def __iter__(self) -> Iterator[TableUse]:
        return filter(None, map(self.changes.use, self.changes.once(tables_in, self.link.right)))


def links_of(select: exp.Select, with_exists: bool) -> list[Link]:
    return list(NonGlobalSubqueryVisitor(select, with_exists))


_PREFERRED = "prefer_global_in_and_join sends the right side to every shard"


def rename_if_needed(use: TableUse, link: Link, settings: Settings, changes: Changes) -> None:
    """For a table under a link that is not GLOBAL, in a SELECT that is sent to the shards."""
    if not use.is_sharded:
        return
    mode = settings.distributed_product_mode
    setting = f"distributed_product_mode = '{mode}'"
    if why := _passed_over(use, link, settings):
        _leave_whole(use, link, why, changes)
    elif mode == "global" or prefers_global(settings):
        reason = f"{setting} reads {use.name} once and sends it to every shard"
        _mark_global(use, link, settings, reason if mode == "global" else _PREFERRED, changes)
    elif mode in ("allow", "auto"):
        _leave_whole(use, link, f"{setting} leaves the {link.word} as it is", changes)
    elif mode == "deny":
        both = f"{use.name} and the table in FROM are both Distributed"
        if link.is_global:
            both += ", and GLOBAL has no effect on a CROSS JOIN"
        reason = f"double-distributed IN/JOIN is denied by {setting}: {both}"
        changes.treated.append(Treated(use, link, ModeEffect.DENIED, reason))
    elif not (use.node.alias or settings.server.has(ANALYZER)):
        reason = f"the Distributed table {use.name} needs an alias under {setting}"
        changes.treated.append(Treated(use, link, ModeEffect.NEEDS_ALIAS, reason))
    elif settings.server.has(ANALYZER) and _is_in_having(link):
        changes.decide(use, Action.UNCHANGED, "the initiator evaluates HAVING as it was written")
    else:
        assert use.table.distributed
        reason = f"under {setting} each shard reads only its own rows of {use.name}"
        changes.treated.append(Treated(use, link, ModeEffect.LOCAL, reason))
        changes.rename(use.node, use.table.distributed.local)
        changes.decide(use, Action.LOCAL, reason)


def raise_if_refused(changes: Changes) -> None:
    for each in changes.treated:
        if each.is_refused:
            message = f"{each.reason[0].upper()}{each.reason[1:]}. {_what_would_work(each)}"
            code = Code.DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED
            raise Error(code, message, *place(as_written(each.use.node)))


def runs_once(use: TableUse, link: Link, changes: Changes) -> bool:
    """Whether the initiator reads the table, for a GLOBAL or a scalar subquery inside the link."""
    for node in (use.node, *ancestors(use.node)):
        if node is link.right:
            break
        inner = link_at(node)
        if inner and changes.is_global(inner) and is_inside(use.node, inner.right):
            return True
        if isinstance(node, exp.Subquery) and is_scalar(node):
            return True
    return False


def is_scalar(subquery: exp.Subquery) -> bool:
    """Whether it stands for a value, and not for rows."""
    holder = subquery.parent
    if isinstance(holder, exp.Any | exp.All):
        return holder.parent is None or link_at(holder.parent) is None
    if isinstance(holder, exp.In | exp.Join):
        return subquery.arg_key != ("query" if isinstance(holder, exp.In) else "this")
    if isinstance(holder, exp.Anonymous):
        return not (isinstance(holder.parent, exp.Table) and holder.name == "view")
    holders_of_rows = (exp.From, exp.Table, exp.Final, exp.Subquery, exp.SetOperation, exp.Exists)
    return holder is not None and not isinstance(holder, holders_of_rows)


def link_at(node: exp.Expr) -> Link | None:
    if isinstance(node, exp.Join) and not is_array_join(node):
        return Link(node, without_final(node.this))
    if isinstance(node, exp.In) and (right := node.args.get("query") or node.args.get("field")):
        return Link(node, right) if isinstance(right, exp.Subquery | exp.Table) else None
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


def _passed_over(use: TableUse, link: Link, settings: Settings) -> str | None:
    if hiding := use.hidden_by(link):
        return f"the rewrite does not look inside {hiding}"
    is_join, server = isinstance(link.node, exp.Join), settings.server
    if use.node is link.right and not server.has(REWRITES_BARE_JOIN if is_join else ANALYZER):
        return f"the rewrite passes over a bare table on the right of {link.word}"
    if link.node.meta.get("null_in") and not server.has(ANALYZER):
        return "the rewrite passes over nullIn and notNullIn"
    return None


def _leave_whole(use: TableUse, link: Link, why: str, changes: Changes) -> None:
    if use.is_sharded:
        reason = f"{why}, so every shard reads the whole of {use.name}"
        changes.treated.append(Treated(use, link, ModeEffect.WHOLE, reason))
        changes.decide(use, Action.UNCHANGED, reason)


def _mark_global(
    use: TableUse, link: Link, settings: Settings, reason: str, changes: Changes
) -> None:
    nearest = _nearest_link(use, link, settings, changes) if settings.server.has(ANALYZER) else link
    if nearest:
        changes.set_global(nearest, True)
    if nearest and is_inside(use.node, nearest.right):
        changes.treated.append(Treated(use, link, ModeEffect.GLOBAL, reason))
        changes.decide(use, Action.GLOBAL, reason)
    else:
        _leave_whole(use, link, f"the analyzer does not make this {link.word} GLOBAL", changes)


def _nearest_link(
    use: TableUse, outermost: Link, settings: Settings, changes: Changes
) -> Link | None:
    """The analyzer marks the innermost IN or JOIN around a table, be the table on its left."""
    skips_cross = settings.server.has(IGNORES_GLOBAL_CROSS)
    for node in ancestors(use.node):
        around: Iterable[exp.Expr] = [node]
        is_cross = isinstance(node, exp.Join) and node.kind == "CROSS"
        if (is_cross or isinstance(node, exp.From)) and node.parent:
            around = (node.parent.args.get("joins") or [])[node.index or 0 :]
        for link in filter(None, map(link_at, around)):
            if not (skips_cross and stays_cross(link, changes)):
                return link
        if node is outermost.node:
            break
    return None


def _is_preferred_global(link: Link, settings: Settings, changes: Changes) -> bool:
    """Whether prefer_global_in_and_join marks the link, apart from any Distributed table in it."""
    server, select = settings.server, link.node.parent_select
    if not settings.prefer_global_in_and_join or select is None:
        return False
    if not server.has(ANALYZER):
        return True
    if isinstance(link.node, exp.Join):
        read: list[exp.Expr] = [link.right] if isinstance(link.right, exp.Table) else []
    elif server.has(PREFERS_GLOBAL_IN) and is_inside(link.node, select.args.get("where")):
        read = [source for inner in outermost_selects(link.right) for source in sources(inner)]
    else:
        return False
    return any(not ((use := changes.use(source)) and use.table.distributed) for source in read)


def _is_in_having(link: Link) -> bool:
    return isinstance(link.node.find_ancestor(exp.Having, exp.Select), exp.Having)


def _what_would_work(refused: Treated) -> str:
    use, link = refused.use, refused.link
    assert use.table.distributed
    if refused.treatment is ModeEffect.NEEDS_ALIAS:
        return f"Write {use.name} AS {use.name}"
    words = "GLOBAL JOIN … ON 1" if link.node.text("kind") == "CROSS" else f"GLOBAL {link.word}"
    return (
        f"Write {words}; or name {use.table.distributed.local} if both sides are "
        "sharded by what they are matched on; or SET distributed_product_mode = 'auto'"
    )
