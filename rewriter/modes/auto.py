"""`auto` as ClickHouse SQL: local where proved, else GLOBAL where exact, else on the initiator."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sqlglot import exp

from shardjoin.plan.placement import Verdict
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.modes.changes import Action, Changes, Link, Use
from shardjoin.rewriter.modes.layout import Role
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import descendants, sources
from shardjoin.rewriter.modes.visitors import (
    NonGlobalSubqueryVisitor,
    NonGlobalTableVisitor,
    prefers_global,
    runs_on_one_node,
)
from shardjoin.rewriter.proof import Outcome
from shardjoin.semantics.settings import Settings

ASSUMPTION = " (assuming that all rows were written through the sharding keys)"


@dataclass(frozen=True)
class Repair:
    """Asks for the one-node answer even against what the query says.

    A GLOBAL is then no hint, and a local table named by hand stands for its Distributed table.
    """

    kept: frozenset[int] = frozenset()  # the identities of JOINs, INs and tables to leave alone


@dataclass(frozen=True)
class Choice:
    action: Action
    reason: str
    stays_on_shards: bool = False  # each shard runs the right side as it is written
    trusts: tuple[TableName, ...] = ()  # Distributed tables that must be placed by their keys


@dataclass(frozen=True)
class Auto:
    changes: Changes
    prover: Prover
    repair: Repair | None = None
    choices: dict[int, Choice] = field(default_factory=dict)  # by the identity of the JOIN or IN

    def __call__(self, select: exp.Select, settings: Settings) -> list[exp.Expr]:
        """Decide one SELECT, and return the right sides that are left to the shards."""
        links = {
            link: list(NonGlobalTableVisitor(link, self.changes))
            for link in NonGlobalSubqueryVisitor(select, with_global=True)
        }
        if not links:
            return []
        if why_not := runs_on_one_node(select, self.changes):
            self._on_one_node(select, links, why_not)
            return []
        left = self.changes.use(sources(select)[0])
        assert left
        spread = [
            u for uses in links.values() for u in uses if self._is(u, Role.SHARDED, Role.PART)
        ]
        outcomes = self.prover.outcomes(select, [left, *spread])
        choices = {k: self._choose(k, uses, outcomes[k], settings) for k, uses in links.items()}
        if forced := next((c for c in choices.values() if c.action is Action.INITIATOR), None):
            self.changes.wrapped.append(select)
            choices = {k: self._on_initiator(select, k, c, forced) for k, c in choices.items()}
        for link, choice in choices.items():
            trusts = self._spread_tables([left, *links[link]]) * (choice.action is Action.LOCAL)
            self.choices[id(link.node)] = replace(choice, trusts=trusts)
            self._carry_out(link, links[link], choice, settings)
        return [link.right for link, choice in choices.items() if choice.stays_on_shards]

    def _choose(self, link: Link, uses: list[Use], outcome: Outcome, settings: Settings) -> Choice:
        roles = {self.prover.layout.role(use) for use in uses} - {Role.SHARED}
        is_global = link.is_global or prefers_global(settings)
        if self._is_kept(link.node):
            return Choice(Action.UNCHANGED, "it is to stay as written", not is_global)
        if not self.repair and not is_global and roles == {Role.PART}:
            return Choice(Action.UNCHANGED, "each shard reads its own local table", True)
        if not roles and outcome.copied:
            return Choice(Action.UNCHANGED, "every shard can read the whole right side for itself")
        if not self.repair and link.is_global and outcome.copied:
            return Choice(
                Action.UNCHANGED, f"the {link.word} is already GLOBAL, which is exact here"
            )
        local = self._may_be_local(link, uses, outcome, settings)
        if local:
            return Choice(Action.LOCAL, local.reason, True)
        if outcome.copied:
            return Choice(Action.GLOBAL, local.reason)
        reasons = dict.fromkeys((local.reason, outcome.copied.reason))
        return Choice(Action.INITIATOR, "; with GLOBAL, ".join(reasons))

    def _may_be_local(
        self, link: Link, uses: list[Use], outcome: Outcome, settings: Settings
    ) -> Verdict:
        if prefers_global(settings):
            return Verdict(False, "prefer_global_in_and_join is set")
        if not outcome.in_place:
            return outcome.in_place
        for use in uses:
            # Under GLOBAL, a local table means the initiator's rows.
            is_apart = self._is(use, Role.PART) and link.is_global and not self.repair
            if is_apart or self._is(use, Role.PLAIN):
                return Verdict(
                    False, f"{use.name} is not Distributed: its rows are the initiator's"
                )
            if use.is_sharded and (obstacle := self.prover.renaming_obstacle(use, link)):
                return Verdict(False, obstacle)
        return outcome.in_place

    def _on_initiator(self, select: exp.Select, link: Link, own: Choice, forced: Choice) -> Choice:
        if own.action is Action.INITIATOR and isinstance(link.node, exp.Join):
            return own
        reason = f"the whole SELECT moves to the initiator, because {forced.reason}"
        uses = NonGlobalTableVisitor(link, self.changes)
        if _may_serve_prewhere(link, select) and not all(self._is(u, Role.SHARED) for u in uses):
            return Choice(Action.GLOBAL, reason)
        return own if own.action is Action.INITIATOR else Choice(Action.INITIATOR, reason)

    def _carry_out(self, link: Link, uses: list[Use], choice: Choice, settings: Settings) -> None:
        changes = self.changes
        if choice.action in (Action.LOCAL, Action.GLOBAL):
            changes.set_global(link, choice.action is Action.GLOBAL)
        leaves_shards = choice.action in (Action.GLOBAL, Action.INITIATOR)
        means_parts = self.repair or not (link.is_global or prefers_global(settings))
        is_assumed = choice.action is Action.LOCAL and self.prover.layout.is_assumed
        for use in uses:
            changes.decide(use, choice.action, choice.reason + ASSUMPTION * is_assumed)
            if choice.action is Action.LOCAL and use.is_sharded and use.table.distributed:
                changes.rename(use.node, use.table.distributed.local)
            elif leaves_shards and means_parts:
                self._read_all_parts(use)

    def _on_one_node(self, select: exp.Select, links: dict[Link, list[Use]], why: str) -> None:
        spans_shards = self.repair and reads_sharded_table(select, self.changes)
        for link, uses in links.items():
            for use in uses:
                self.changes.decide(use, Action.UNCHANGED, why)
                if spans_shards and not self._is_kept(link.node):
                    self._read_all_parts(use)

    def _read_all_parts(self, use: Use) -> None:
        owner = self.prover.layout.owner(use.table)
        if owner and self._is(use, Role.PART) and not self._is_kept(use.node):
            self.changes.rename(use.node, owner.name)

    def _spread_tables(self, uses: list[Use]) -> tuple[TableName, ...]:
        spread = (use for use in uses if self._is(use, Role.SHARDED, Role.PART))
        tables = (
            use.table if use.shards else self.prover.layout.owner(use.table) for use in spread
        )
        return tuple(dict.fromkeys(table.name for table in tables if table))

    def _is(self, use: Use, *roles: Role) -> bool:
        return self.prover.layout.role(use) in roles

    def _is_kept(self, node: exp.Expr) -> bool:
        return self.repair is not None and id(node) in self.repair.kept


def reads_sharded_table(select: exp.Select, changes: Changes) -> bool:
    """Whether a subquery, CTE or view in FROM brings rows from all over the cluster."""
    inside = (node for source in sources(select)[:1] for node in descendants(source))
    return any((use := changes.use(node)) and use.is_sharded for node in inside)


def _may_serve_prewhere(link: Link, select: exp.Select) -> bool:
    """PREWHERE goes to the shards with its table, and takes along the aliases that it uses."""
    holder = link.node.find_ancestor(exp.PreWhere, exp.Alias, exp.CTE, exp.Select)
    return bool(select.args.get("prewhere")) and not isinstance(holder, exp.Select)
