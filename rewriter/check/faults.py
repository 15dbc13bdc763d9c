"""What goes wrong when a real cluster runs a query as it is written."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from shardjoin.rewriter.check.finding import Kind
from shardjoin.rewriter.modes.auto import reads_sharded_table
from shardjoin.rewriter.modes.changes import Changes, Link, Use
from shardjoin.rewriter.modes.layout import Role
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import (
    BODY,
    descendants,
    nested_selects,
    outermost_selects,
    sources,
)
from shardjoin.rewriter.modes.visitors import (
    NonGlobalSubqueryVisitor,
    NonGlobalTableVisitor,
    Treatment,
    prefers_global,
    runs_on_one_node,
    settings_for,
    treatment_of,
)
from shardjoin.rewriter.proof import Outcome
from shardjoin.semantics.settings import Settings

# What these read is decided at run time, or lies outside the schema.
REMOTE_FUNCTIONS = ("remote", "remoteSecure", "cluster", "clusterAllReplicas", "merge", "view")
FORWARDING_ENGINES = ("Merge", "Buffer", "MaterializedView")


@dataclass(frozen=True)
class Fault:
    kind: Kind
    link: Link
    node: exp.Expr  # the table at fault, or else the JOIN
    reason: str


@dataclass(frozen=True)
class _Treated:
    """How the tables under one JOIN or IN are read."""

    link: Link
    is_global: bool
    uses: dict[Use, tuple[Treatment, str]]

    def having(self, *treatments: Treatment) -> list[Use]:
        return [use for use, (treatment, _) in self.uses.items() if treatment in treatments]


def find_faults(prover: Prover) -> list[Fault]:
    finder = _Finder(prover, Changes(prover.layout.scope))
    faults = [fault for select in outermost_selects(prover.tree) for fault in finder.visit(select)]
    return faults + list(finder.correlated())


@dataclass(frozen=True)
class _Finder:
    prover: Prover
    changes: Changes  # the tables that `local` renames, as they are found

    def visit(self, select: exp.Select, above: Link | None = None) -> Iterator[Fault]:
        """`above`: the JOIN or IN for which this SELECT is run once, to serve all the shards."""
        settings = settings_for(select, self.changes.scope)
        links = list(NonGlobalSubqueryVisitor(select, with_global=True))
        beyond = [fault for link in links for fault in self._beyond_the_schema(select, link)]
        yield from beyond
        if above and sources(select):
            yield from self._one_part_only(above, sources(select)[0])

        once: list[Link] = []
        on_shards: list[Link] = []
        if settings.distributed_product_mode == "auto":
            pass
        elif runs_on_one_node(select, self.changes):
            once = links if above or reads_sharded_table(select, self.changes) else []
        else:
            treated = [self._treat(link, settings) for link in links]
            once = [each.link for each in treated if each.is_global]
            on_shards = [each.link for each in treated if not each.is_global]
            unchecked = {fault.link for fault in beyond}
            yield from (
                f for f in self._judge(select, treated, settings) if f.link not in unchecked
            )
        for link in once:
            yield from self._one_part_only(link, link.right)
        serves = {id(s): link for link in once for s in nested_selects(link.right)}
        sent = {id(s) for link in on_shards for s in nested_selects(link.right)}
        for inner in nested_selects(select):
            yield from self.visit(
                inner, None if id(inner) in sent else serves.get(id(inner), above)
            )

    def correlated(self) -> Iterator[Fault]:
        for subquery in self.prover.proof.correlated_subqueries():
            select = subquery.syntax.parent_select
            uses = filter(None, map(self.changes.use, descendants(select or subquery.syntax)))
            if use := next((use for use in uses if use.is_sharded), None):
                reason = f"a correlated subquery is not checked beside the Distributed {use.name}"
                link = Link(subquery.syntax, subquery.syntax)
                yield Fault(Kind.UNCHECKED, link, subquery.syntax, reason)

    def _treat(self, link: Link, settings: Settings) -> _Treated:
        uses = {
            u: treatment_of(u, link, settings) for u in NonGlobalTableVisitor(link, self.changes)
        }
        marked = any(treatment is Treatment.GLOBAL for treatment, _ in uses.values())
        return _Treated(link, link.is_global or marked, uses)

    def _judge(
        self, select: exp.Select, treated: list[_Treated], settings: Settings
    ) -> Iterator[Fault]:
        left = self.changes.use(sources(select)[0])
        assert left
        if not treated:
            return
        in_parts = [use for each in treated for use in self._in_parts(each)]
        outcomes = self.prover.outcomes(select, [left, *in_parts])
        for each in treated:
            if each.is_global:
                yield from self._judge_global(each, outcomes[each.link], settings)
            else:
                yield from self._judge_on_shards(each, outcomes[each.link])

    def _in_parts(self, treated: _Treated) -> list[Use]:
        """The tables of which each shard reads its own part, or would without the GLOBAL."""
        spread = self._with_role(treated, Role.SHARDED)
        renamed = spread if treated.is_global else treated.having(Treatment.LOCAL)
        return renamed + self._with_role(treated, Role.PART)

    def _judge_global(
        self, treated: _Treated, outcome: Outcome, settings: Settings
    ) -> Iterator[Fault]:
        link, sharded = treated.link, self._with_role(treated, Role.SHARDED)
        if not outcome.copied:
            yield from self._repeats(treated, outcome)
        elif sharded and outcome.in_place and not prefers_global(settings):
            obstacles = (self.prover.renaming_obstacle(use, link) for use in sharded)
            if not any(obstacles) and not self._with_role(treated, Role.PLAIN):
                reason = (
                    f"{sharded[0].name} is sent to every shard, though {outcome.in_place.reason}"
                )
                yield Fault(Kind.COULD_BE_LOCAL, link, sharded[0].node, reason)

    def _judge_on_shards(self, treated: _Treated, outcome: Outcome) -> Iterator[Fault]:
        link, in_parts = treated.link, self._in_parts(treated)
        if refused := treated.having(Treatment.DENIED, Treatment.NEEDS_ALIAS):
            reason = f"{treated.uses[refused[0]][1]} (error 288)"
            yield Fault(Kind.REFUSED, link, refused[0].node, reason)
            return
        if in_parts and not outcome.is_whole and not outcome.in_place:
            own = f"each shard reads only its own rows of {in_parts[0].name}"
            yield Fault(
                Kind.MAY_LOSE_ROWS, link, in_parts[0].node, f"{own}, and {outcome.in_place.reason}"
            )
        elif not outcome.in_place and not outcome.copied:
            yield from self._repeats(treated, outcome)
        if whole := [use for use in treated.having(Treatment.WHOLE) if use.is_sharded]:
            yield Fault(Kind.READS_EVERY_SHARD, link, whole[0].node, treated.uses[whole[0]][1])
        if plain := self._with_role(treated, Role.PLAIN):
            reason = (
                f"{plain[0].name} is not Distributed, so each shard reads its own; "
                "rows are lost unless every shard holds all of it"
            )
            yield Fault(Kind.ASSUMES_COPIES, link, plain[0].node, reason)
        for use in treated.having(Treatment.LOCAL):
            assert use.table.distributed
            self.changes.rename(use.node, use.table.distributed.local)

    def _repeats(self, treated: _Treated, outcome: Outcome) -> Iterator[Fault]:
        if not isinstance(treated.link.node, exp.Join):
            return  # a correlated IN, which is reported as unchecked
        node = next((use.node for use in treated.uses), treated.link.right)
        reason = f"every shard joins against the whole right side: {outcome.copied.reason}"
        yield Fault(Kind.REPEATS_ROWS, treated.link, node, reason)

    def _one_part_only(self, link: Link, source: exp.Expr) -> Iterator[Fault]:
        use = self.changes.use(source)
        if use and self.prover.layout.role(use) is Role.PART:
            reason = f"{use.name} is read on the initiator alone, which holds one shard's rows"
            yield Fault(Kind.MAY_LOSE_ROWS, link, use.node, reason)

    def _beyond_the_schema(self, select: exp.Select, link: Link) -> Iterator[Fault]:
        sides = [*sources(select)[:1], link.right]
        is_query = isinstance(link.right, exp.Subquery) or link.right.args.get(BODY)
        if isinstance(link.node, exp.Join) or is_query or self.changes.use(link.right):
            for node in (node for side in sides for node in (side, *descendants(side))):
                if through := self._forwarder(node):
                    reason = f"the {link.word} goes through {through}, whose shards are not known"
                    yield Fault(Kind.UNCHECKED, link, node, reason)
                    return

    def _forwarder(self, node: exp.Expr) -> str | None:
        scope = self.changes.scope
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Anonymous):
            name = node.this.name
            is_view = (node.db or scope.database, name) in scope.catalog.tables  # with parameters
            return f"{name}()" if is_view or name in REMOTE_FUNCTIONS else None
        use = self.changes.use(node)
        if use and str(use.table.engine) in FORWARDING_ENGINES:
            is_plain = self.prover.layout.role(use) is Role.PLAIN
            return f"the {use.table.engine} table {use.name}" if is_plain else None
        return None

    def _with_role(self, treated: _Treated, role: Role) -> list[Use]:
        return [use for use in treated.uses if self.prover.layout.role(use) is role]
