"""What goes wrong when one release of ClickHouse runs a query as it is written.

The modes' own rewrite says what is refused, renamed or made GLOBAL, and where each JOIN and IN
runs. What remains is to ask the proof about those on the shards, and to look for local tables
that only the initiator reads.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from sqlglot import exp

from shardjoin.rewriter.check.finding import Fault, FindingKind
from shardjoin.rewriter.modes.changes import Changes, Dispatch, Link, ModeEffect, TableUse
from shardjoin.rewriter.modes.dispatch import spans_shards
from shardjoin.rewriter.modes.expansion import is_recursive_reference
from shardjoin.rewriter.modes.layout import Role
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import (
    ancestors,
    is_function,
    is_inside,
    nested_selects,
    outermost_selects,
    sources,
    tables_in,
)
from shardjoin.rewriter.modes.visitors import (
    InJoinSubqueriesPreprocessor,
    NonGlobalTableVisitor,
    runs_once,
    settings_for,
)
from shardjoin.rewriter.proof import LinkProof
from shardjoin.rewriter.resolve import Scope
from shardjoin.semantics.releases import ANALYZER


@dataclass(frozen=True)
class _Purpose:
    """What a nested SELECT is run for. With neither, a local table in it is meant as it stands."""

    once_for: Link | None = None  # one node runs it, and must see the rows of all shards
    on_shards: bool = False  # every shard runs it, and the proof of the outer link covers it


def link_faults(prover: Prover, scope: Scope, at_hand: exp.Table | None = None) -> list[Fault]:
    """`scope` names the release. `at_hand` is the table of a mutation or a materialized view:
    the query runs wherever rows of that table are, and is never sent on.
    """
    changes = prover.changes(scope)
    if at_hand and (use := changes.use(at_hand)) and use.table.distributed:
        if not scope.settings.server.has(ANALYZER):  # which reads the query as a SELECT at CREATE
            InJoinSubqueriesPreprocessor(as_select := prover.changes(scope)).visit(prover.tree)
            changes.treated += [each for each in as_select.treated if each.is_refused]
        changes.rename(use.node, use.table.distributed.local)
    InJoinSubqueriesPreprocessor(changes).visit(prover.tree)
    finder = _Finder(prover, changes, at_hand)
    selects = outermost_selects(prover.tree)
    return [*finder.treated(), *(f for select in selects for f in finder.visit(select, _Purpose()))]


@dataclass(frozen=True)
class _Finder:
    prover: Prover
    changes: Changes
    at_hand: exp.Table | None

    def treated(self) -> Iterator[Fault]:
        """One refusal and one wasteful read for each link are enough."""
        seen = set()
        for each in self.changes.treated:
            kind = FindingKind.REFUSED if each.is_refused else FindingKind.READS_EVERY_SHARD
            is_fault = each.is_refused or each.treatment is ModeEffect.WHOLE
            if is_fault and (key := (kind, id(each.link.node))) not in seen:
                seen.add(key)
                yield Fault(
                    kind, each.link, each.use.node, each.reason + " (error 288)" * each.is_refused
                )

    def visit(self, select: exp.Select, purpose: _Purpose) -> Iterator[Fault]:
        dispatch = self.changes.dispatches.get(id(select))
        if purpose.once_for and sources(select):
            yield from self._one_part_only(purpose.once_for, sources(select)[0])
        if dispatch is None:  # under `auto`
            yield from (
                f for inner in nested_selects(select) for f in self.visit(inner, _Purpose())
            )
            return
        holds_rows = self.at_hand is not None and any(
            is_inside(self.at_hand, source) for source in sources(select)[:1]
        )
        if holds_rows:
            dispatch = self._where_rows_are(dispatch)
        yield from self._judge(select, dispatch, is_sent=not holds_rows)
        is_wide = holds_rows or purpose != _Purpose() or self._spans_shards(select)
        once = self._run_once(dispatch, purpose, holds_rows) if is_wide else []
        for link in once:
            is_left_behind = dispatch.reason and self._is_sharded(sources(select)[:1])
            why = (
                f" ({dispatch.reason})" if is_left_behind and link in dispatch.on_initiator else ""
            )
            yield from self._one_part_only(link, link.right, why)
        links = (*dispatch.on_shards, *dispatch.on_initiator, *filter(None, [dispatch.swapped]))
        nested = partial(self.changes.once, nested_selects)
        served = {id(inner): link for link in links for inner in nested(link.right)}
        for inner in nested(select):
            around = served.get(id(inner)) or _scalar_around(inner, select)
            if around is None or not is_wide:
                yield from self.visit(inner, purpose)
            elif around in once or id(inner) not in served:
                yield from self.visit(inner, _Purpose(around))
            else:
                yield from self.visit(inner, _Purpose(on_shards=True))

    def _where_rows_are(self, dispatch: Dispatch) -> Dispatch:
        """A local table's rows are at hand on every shard, and any other's on one node."""
        assert self.at_hand
        use = Changes(self.changes.scope).use(self.at_hand)
        is_part = use is not None and self.prover.layout.is_part(use)
        return Dispatch(use, dispatch.on_initiator) if is_part else replace(dispatch, reason="")

    def _run_once(self, dispatch: Dispatch, purpose: _Purpose, holds_rows: bool) -> list[Link]:
        marked = [link for link in dispatch.on_shards if self.changes.is_global(link)]
        if purpose.on_shards and not dispatch.table:
            return [link for link in dispatch.on_initiator if self.changes.is_global(link)]
        return [*dispatch.on_initiator, *marked * (not holds_rows)]

    def _judge(self, select: exp.Select, dispatch: Dispatch, *, is_sent: bool) -> Iterator[Fault]:
        refused = {id(each.link.node) for each in self.changes.treated if each.is_refused}
        for link, table in dispatch.pushed:
            if id(link.node) not in refused:
                yield from self._judge_pushed(select, link, table)
        if dispatch.table is None or not dispatch.on_shards:
            return
        marked = [link for link in dispatch.on_shards if is_sent and self.changes.is_global(link)]
        parts = {link: self._own(link, Role.PART) for link in dispatch.on_shards}
        # A GLOBAL link is proved as if it were local, to learn whether it could be.
        parts |= {link: self._own(link, Role.SHARDED, Role.PART) for link in marked}
        in_parts = [dispatch.table, *(use for uses in parts.values() for use in uses)]
        outcomes = self.prover.outcomes(select, in_parts)
        for link in dispatch.on_shards:
            if link in marked:
                yield from self._judge_global(select, link, outcomes[link])
            elif id(link.node) not in refused:
                yield from self._judge_on_shards(link, parts[link], outcomes[link])

    def _judge_pushed(self, select: exp.Select, link: Link, table: TableUse) -> Iterator[Fault]:
        treated = (each for each in self.changes.treated if each.link.node is link.node)
        renamed = [each.use for each in treated if each.treatment is ModeEffect.LOCAL]
        if (
            renamed
            and not (outcome := self.prover.outcomes(select, [table, *renamed])[link]).in_place
        ):
            pushed = f"the old analyzer pushes the {link.word} down to the shards of {table.name}"
            yield self._loses_rows(link, renamed[0], outcome, f"{pushed}, where ")

    def _judge_global(self, select: exp.Select, link: Link, outcome: LinkProof) -> Iterator[Fault]:
        sharded, settings = self._own(link, Role.SHARDED), settings_for(select, self.changes.scope)
        if link.is_global and is_function(link.right) and not settings.server.has(ANALYZER):
            reason = "the old analyzer cannot send a table function under GLOBAL (error 284)"
            yield Fault(FindingKind.REFUSED, link, link.right, reason)
        if any(map(is_recursive_reference, self.changes.once(tables_in, link.right))):
            reason = (
                "GLOBAL sends the rows of a recursive CTE only for its first step, "
                "so the recursion never ends (error 306)"
            )
            yield Fault(FindingKind.REFUSED, link, link.right, reason)
        elif not outcome.copied:
            yield from self._repeats(link, outcome)
        elif sharded and outcome.in_place:
            reason = f"{sharded[0].name} is sent to every shard, though {outcome.in_place.reason}"
            yield Fault(FindingKind.COULD_BE_LOCAL, link, sharded[0].node, reason)

    def _judge_on_shards(
        self, link: Link, parts: list[TableUse], outcome: LinkProof
    ) -> Iterator[Fault]:
        if parts and not outcome.is_whole and not outcome.in_place:
            yield self._loses_rows(link, parts[0], outcome)
        elif not outcome.in_place and not outcome.copied:
            yield from self._repeats(link, outcome)
        if plain := self._own(link, Role.PLAIN):
            reason = (
                f"{plain[0].name} is not Distributed, so each shard reads its own; "
                "rows are lost unless every shard holds all of it"
            )
            yield Fault(FindingKind.ASSUMES_COPIES, link, plain[0].node, reason)

    def _loses_rows(
        self, link: Link, use: TableUse, outcome: LinkProof, context: str = ""
    ) -> Fault:
        own = f"{context}each shard reads only its own rows of {_as_named(use)}"
        return Fault(
            FindingKind.MAY_LOSE_ROWS, link, use.node, f"{own}, and {outcome.in_place.reason}"
        )

    def _repeats(self, link: Link, outcome: LinkProof) -> Iterator[Fault]:
        if isinstance(link.node, exp.Join):  # a correlated IN is reported as such
            node = next((use.node for use in NonGlobalTableVisitor(link, self.changes)), link.right)
            reason = f"every shard joins against the whole right side: {outcome.copied.reason}"
            yield Fault(FindingKind.REPEATS_ROWS, link, node, reason)

    def _one_part_only(self, link: Link, source: exp.Expr, why: str = "") -> Iterator[Fault]:
        use = self.changes.use(source)
        if use and self.prover.layout.is_part(use) and use.node is not self.at_hand:
            where = "one node" if self.at_hand else "the initiator"
            reason = f"{use.name} is read on {where} alone, which holds one shard's rows{why}"
            yield Fault(FindingKind.MAY_LOSE_ROWS, link, use.node, reason)

    def _own(self, link: Link, *roles: Role) -> list[TableUse]:
        """The tables of these roles that whoever runs the link's right side reads for itself."""
        uses = (
            u
            for u in NonGlobalTableVisitor(link, self.changes)
            if self.prover.layout.role(u) in roles
        )
        return [use for use in uses if not runs_once(use, link, self.changes)]

    def _spans_shards(self, select: exp.Select) -> bool:
        return spans_shards(select, self.changes, self.prover.layout.is_part)

    def _is_sharded(self, nodes: list[exp.Expr]) -> bool:
        return any((use := self.changes.use(node)) and use.is_sharded for node in nodes)


def _scalar_around(inner: exp.Select, select: exp.Select) -> Link | None:
    """The subquery of an expression of `select` in which `inner` stands, if it is not in FROM."""
    if any(is_inside(inner, source) for source in sources(select)):
        return None
    subquery = next((node for node in ancestors(inner) if isinstance(node, exp.Subquery)), inner)
    return Link(subquery, subquery)


def _as_named(use: TableUse) -> str:
    return use.node.name or use.name
