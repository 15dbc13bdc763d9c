"""`auto` as ClickHouse SQL: local where proved, else GLOBAL where exact, else on the initiator.

The SQL must be right on each of the `releases`, so a JOIN or IN reads a local table only where
every one of them runs it on the shards.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from sqlglot import exp

from shardjoin.plan.placement import Verdict
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.modes.changes import Action, Changes, Link, TableUse
from shardjoin.rewriter.modes.dispatch import (
    marks_outer_joins,
    prefers_global,
    runs_on_one_node,
    spans_shards,
    stays_cross,
    under,
)
from shardjoin.rewriter.modes.expansion import is_recursive_reference
from shardjoin.rewriter.modes.layout import Role
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import descendants, is_function, is_inside, joins, sources
from shardjoin.rewriter.modes.visitors import (
    NonGlobalTableVisitor,
    link_at,
    links_of,
)
from shardjoin.rewriter.proof import LinkProof
from shardjoin.semantics.releases import (
    ANALYZER,
    EXACT_GLOBAL_OUTER,
    IGNORES_GLOBAL_CROSS,
    SCALAR_EXISTS,
    Feature,
    Release,
)
from shardjoin.semantics.settings import Settings

ASSUMPTION = " (assuming that all rows were written through the sharding keys)"


@dataclass(frozen=True)
class Repair:
    """Asks for the one-node answer even against what the query says.

    A GLOBAL is then no hint, a local table named by hand stands for its Distributed table, and
    the query comes to rely on no placement that nobody has vouched for.
    """

    kept: frozenset[int] = frozenset()  # the identities of JOINs, INs and tables to leave alone
    trusts_all: bool = False  # as if every table were vouched for
    any_mode: bool = True  # a local read that is brought in must survive a change of mode
    on_initiator: bool = False  # leave no join on the shards


@dataclass(frozen=True)
class Choice:
    action: Action
    reason: str
    stays_on_shards: bool = False  # each shard runs the right side as it is written
    trusts: tuple[TableName, ...] = ()  # Distributed tables that must be placed by their keys


@dataclass(frozen=True)
class _Sent:
    """A SELECT that goes to the shards of `left`."""

    select: exp.Select
    left: TableUse
    links: dict[Link, list[TableUse]]
    settings: Settings


@dataclass(frozen=True)
class Auto:
    changes: Changes
    prover: Prover
    repair: Repair | None = None
    releases: tuple[Release, ...] = ()  # none: the one that the settings give
    at_hand: exp.Table | None = None  # a SELECT from it runs where its rows are, and is not sent
    choices: dict[int, Choice] = field(default_factory=dict)  # by the identity of the JOIN or IN
    unvouched: set[str] = field(default_factory=set)  # tables that kept it from a better choice

    def __call__(self, select: exp.Select, settings: Settings) -> list[exp.Expr]:
        """Decide one SELECT, and return the right sides that are left to the shards."""
        found = self.changes.once(links_of, select, not all(self._have(SCALAR_EXISTS, settings)))
        links = {link: list(NonGlobalTableVisitor(link, self.changes)) for link in found}
        if not links:
            return []
        if self.at_hand and is_inside(self.at_hand, select):
            if not (runs_on_one_node(select, self.changes) or all(self._have(ANALYZER, settings))):
                for link, uses in links.items():  # or the old analyzer refuses to create the view
                    if any(use.is_sharded for use in uses) and not self._is_kept(link.node):
                        self.changes.set_global(link, True)
            return []
        if why_not := runs_on_one_node(select, self.changes):
            self._on_one_node(select, links, why_not, settings)
            return []
        left = self.changes.use(sources(select)[0])
        assert left
        choices = self._choices(_Sent(select, left, links, settings))
        for link, choice in choices.items():
            self.choices[id(link.node)] = choice
            self._carry_out(link, links[link], choice, settings)
        return [link.right for link, choice in choices.items() if choice.stays_on_shards]

    def _choices(self, sent: _Sent) -> dict[Link, Choice]:
        spread = [use for uses in sent.links.values() for use in uses if self._is_spread(use)]
        outcomes = self.prover.outcomes(sent.select, [sent.left, *spread])
        choices = {link: self._choose(link, outcomes[link], sent) for link in sent.links}
        if forced := next((c for c in choices.values() if c.action is Action.INITIATOR), None):
            self.changes.wrapped.append(sent.select)
            return {k: self._on_initiator(sent.select, k, c, forced) for k, c in choices.items()}
        return choices

    def _choose(self, link: Link, outcome: LinkProof, sent: _Sent) -> Choice:
        uses = sent.links[link]
        roles = {self.prover.layout.role(use) for use in uses} - {Role.SHARED}
        is_global = link.is_global or prefers_global(sent.settings)
        if self._is_kept(link.node):
            return Choice(Action.UNCHANGED, "it is to stay as written", not is_global)
        if self.repair and self.repair.on_initiator:
            return Choice(Action.INITIATOR, "the initiator is to do the joining")
        if not self.repair and not is_global and roles == {Role.PART}:
            return Choice(Action.UNCHANGED, "each shard reads its own local table", True)
        copied = self._may_copy(link, outcome, sent)
        left = self._distributed([sent.left]) if outcome.copy_relies_on_key else ()
        if not roles and outcome.copied and copied:
            reason = "every shard can read the whole right side for itself"
            return Choice(Action.UNCHANGED, reason, trusts=left)
        if (
            not self.repair
            and link.is_global
            and copied
            and not self._is_keyless(link, sent.settings)
        ):
            reason = f"the {link.word} is already GLOBAL, which is exact here"
            return Choice(Action.UNCHANGED, reason, trusts=left)
        if local := self._may_be_local(link, outcome, sent):
            return Choice(Action.LOCAL, local.reason, True, trusts=self._relied_on(link, sent))
        if copied:
            return Choice(Action.GLOBAL, local.reason, trusts=left)
        reasons = dict.fromkeys((local.reason, copied.reason))
        return Choice(Action.INITIATOR, "; with GLOBAL, ".join(reasons))

    def _may_copy(self, link: Link, outcome: LinkProof, sent: _Sent) -> Verdict:
        """Whether GLOBAL is exact."""
        if any(map(is_recursive_reference, (link.right, *descendants(link.right)))):
            has_tables = any(self._is_spread(use) for use in sent.links[link])
            if link.is_global or has_tables or not outcome.copied:
                return Verdict(
                    False, "the rows of a recursive CTE are sent only for its first step"
                )
        if link.keeps_right_rows:
            # From 26.9 it is exact, but takes the other JOINs and INs of the SELECT elsewhere.
            is_known = sent.settings.names_release and len(sent.links) == 1
            is_exact = is_known and all(self._have(EXACT_GLOBAL_OUTER, sent.settings))
            if is_exact and not sent.left.node.args.get("sample"):
                return Verdict(True, "this release keeps the unmatched rows once")
            if outcome.copied and len(sent.links) > 1:
                return Verdict(
                    False, "a RIGHT JOIN may take the other JOINs and INs off the shards"
                )
        if outcome.copy_relies_on_key and not link.is_global:
            return self._vouched(self._distributed([sent.left])) and outcome.copied
        return outcome.copied

    def _may_be_local(self, link: Link, outcome: LinkProof, sent: _Sent) -> Verdict:
        uses = sent.links[link]
        if prefers_global(sent.settings):
            return Verdict(False, "prefer_global_in_and_join is set")
        if not outcome.in_place:
            return outcome.in_place
        for use in uses:
            # Under GLOBAL, a local table means the initiator's rows.
            is_apart = self._is(use, Role.PART) and link.is_global and not self.repair
            if is_apart or self._is(use, Role.PLAIN):
                reason = f"{use.name} is not Distributed: its rows are the initiator's"
                return Verdict(False, reason)
            if use.is_sharded and (obstacle := self.prover.renaming_obstacle(use, link)):
                return Verdict(False, obstacle)
        is_new = link.is_global or any(use.is_sharded for use in uses)
        if why := self._leaves_shards(link, sent, is_new):
            return Verdict(False, why)
        return (not is_new or self._vouched(self._relied_on(link, sent))) and outcome.in_place

    def _leaves_shards(self, link: Link, sent: _Sent, is_new: bool) -> str | None:
        """Why some release would read a local table under the link on the initiator."""
        settings, written = sent.settings, joins(sent.select)
        for inner in filter(None, map(link_at, descendants(link.right))):
            if inner.is_global:
                return f"the subquery holds a GLOBAL {inner.word}"
        if settings.prefer_global_in_and_join:
            return "prefer_global_in_and_join is set"
        is_later = len(written) > 1 and not is_inside(link.node, written[0])
        if is_later and not all(self._have(ANALYZER, settings)):
            return "the old analyzer sends only the first join to the shards"
        is_marked = marks_outer_joins(settings) or (is_new and self.repair and self.repair.any_mode)
        if link.keeps_right_rows and is_marked and any(self._have(EXACT_GLOBAL_OUTER, settings)):
            since, side = EXACT_GLOBAL_OUTER.since, link.node.text("side")
            return f"from {since} the mode 'global' moves a {side} JOIN to the initiator"
        return None

    def _vouched(self, tables: tuple[TableName, ...]) -> Verdict:
        if self.repair and not self.repair.trusts_all:
            names = [name.table for name in tables if not self.prover.layout.vouches_for(name)]
            if names:
                self.unvouched.update(names)
                return Verdict(False, f"--placed does not name {' and '.join(names)}")
        return Verdict(True, "the placement is vouched for")

    def _on_initiator(self, select: exp.Select, link: Link, own: Choice, forced: Choice) -> Choice:
        if own.action is Action.INITIATOR and isinstance(link.node, exp.Join):
            return own
        reason = f"the whole SELECT moves to the initiator, because {forced.reason}"
        uses = NonGlobalTableVisitor(link, self.changes)
        if _may_serve_prewhere(link, select) and not all(self._is(u, Role.SHARED) for u in uses):
            return Choice(Action.GLOBAL, reason)
        return own if own.action is Action.INITIATOR else Choice(Action.INITIATOR, reason)

    def _carry_out(
        self, link: Link, uses: list[TableUse], choice: Choice, settings: Settings
    ) -> None:
        changes = self.changes
        if choice.action in (Action.LOCAL, Action.GLOBAL):
            changes.set_global(link, choice.action is Action.GLOBAL)
        if choice.action is Action.GLOBAL and self._is_keyless(link, settings):
            changes.keyless[id(link.node)] = link
        if changes.is_global(link) and self._needs_subquery(link, settings):
            assert isinstance(link.right, exp.Table)
            changes.enclosed[id(link.right)] = link.right
        leaves_shards = choice.action in (Action.GLOBAL, Action.INITIATOR)
        means_parts = self.repair or not (link.is_global or prefers_global(settings))
        is_assumed = bool(choice.trusts) and self.prover.layout.is_seen_placed is None
        for use in uses:
            changes.decide(use, choice.action, choice.reason + ASSUMPTION * is_assumed)
            if choice.action is Action.LOCAL and use.is_sharded and use.table.distributed:
                changes.rename(use.node, use.table.distributed.local)
            elif leaves_shards and means_parts:
                self.read_all_parts(use)
        if choice.action is Action.INITIATOR:
            self._keep_from_pushdown(link, settings)

    def _on_one_node(
        self, select: exp.Select, links: dict[Link, list[TableUse]], why: str, settings: Settings
    ) -> None:
        is_cluster_wide = spans_shards(select, self.changes, self.prover.layout.is_part)
        for link, uses in links.items():
            for use in uses:
                self.changes.decide(use, Action.UNCHANGED, why)
            if is_cluster_wide and not self._is_kept(link.node):
                for use in uses if self.repair else ():
                    self.read_all_parts(use)
                self._keep_from_pushdown(link, settings)

    def _keep_from_pushdown(self, link: Link, settings: Settings) -> None:
        """The old analyzer copies an IN into the subqueries of FROM, and so to their shards."""
        clause = link.node.find_ancestor(exp.Where, exp.Having, exp.Select)
        is_filter = link.word != "JOIN" and not isinstance(clause, exp.Select)
        uses = NonGlobalTableVisitor(link, self.changes)
        if is_filter and not all(self._have(ANALYZER, settings)) and any(u.shards for u in uses):
            self.changes.set_global(link, True)

    def read_all_parts(self, use: TableUse) -> None:
        owner = self.prover.layout.owner(use.table)
        if owner and self._is(use, Role.PART) and not self._is_kept(use.node):
            self.changes.rename(use.node, owner.name)

    def _relied_on(self, link: Link, sent: _Sent) -> tuple[TableName, ...]:
        """A key can reach a link through the joins before it, so their tables count too."""
        before = list(sent.links)[: list(sent.links).index(link)]
        local = (k for k in before if k.word == "JOIN" and not k.is_global)
        parts = (use for k in local for use in sent.links[k] if self._is(use, Role.PART))
        return self._distributed([sent.left, *parts, *sent.links[link]])

    def _distributed(self, uses: list[TableUse]) -> tuple[TableName, ...]:
        owners = (self.prover.layout.owners_of(use.table) for use in uses if self._is_spread(use))
        return tuple(dict.fromkeys(table.name for tables in owners for table in tables))

    def _needs_subquery(self, link: Link, settings: Settings) -> bool:
        """The old analyzer sends no table function, and 25.8 not FROM's own table after IN."""
        use, select = self.changes.use(link.right), link.node.parent_select
        if link.word == "IN" and use and select and (left := self.changes.use(sources(select)[0])):
            return self._distributed([left]) == self._distributed([use]) != ()
        return is_function(link.right) and not all(self._have(ANALYZER, settings))

    def _is_keyless(self, link: Link, settings: Settings) -> bool:
        return stays_cross(link, self.changes) and any(self._have(IGNORES_GLOBAL_CROSS, settings))

    def _have(self, feature: Feature, settings: Settings) -> list[bool]:
        """For each release, whether it has the feature under these settings."""
        servers = [under(settings, release).server for release in self.releases]
        return [server.has(feature) for server in servers or [settings.server]]

    def _is_spread(self, use: TableUse) -> bool:
        return self._is(use, Role.SHARDED, Role.PART)

    def _is(self, use: TableUse, *roles: Role) -> bool:
        return self.prover.layout.role(use) in roles

    def _is_kept(self, node: exp.Expr) -> bool:
        return self.repair is not None and id(node) in self.repair.kept


def _may_serve_prewhere(link: Link, select: exp.Select) -> bool:
    """PREWHERE goes to the shards with its table, and takes along the aliases that it uses."""
    holder = link.node.find_ancestor(exp.PreWhere, exp.Alias, exp.CTE, exp.Select)
    return bool(select.args.get("prewhere")) and not isinstance(holder, exp.Select)
