"""Puts a SELECT's JOINs and INs to the proof, and adds what only the SQL text can tell."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from sqlglot import exp

from shardjoin.plan.placement import Placement, Verdict
from shardjoin.plan.resolved import SHARD_NUM, Scan
from shardjoin.rewriter.catalog import ColumnDefinition
from shardjoin.rewriter.modes.changes import Link, Use
from shardjoin.rewriter.modes.expansion import borrowed_aliases, expanded
from shardjoin.rewriter.modes.layout import Layout
from shardjoin.rewriter.modes.syntax import descendants, is_inside, mentioned_names, stars
from shardjoin.rewriter.modes.visitors import link_at
from shardjoin.rewriter.proof import NOT_FOLLOWED, ON_INITIATOR, ONE_SET, Outcome, Proof
from shardjoin.rewriter.resolve import resolve
from shardjoin.rewriter.sql import settings_of

# Their values depend on the rows that came before, or on the node that computes them.
STATEFUL_FUNCTIONS = {
    *("rowNumberInAllBlocks", "rowNumberInBlock", "blockNumber", "blockSize", "neighbor"),
    *("runningAccumulate", "runningDifference", "runningDifferenceStartingWithFirstValue"),
    *("runningConcurrency", "shardNum", "shardCount"),
}


@dataclass(frozen=True)
class Prover:
    tree: exp.Expr  # expanded
    layout: Layout
    proof: Proof
    _known: dict[tuple[int, frozenset[int]], Outcomes] = field(default_factory=dict)

    @classmethod
    def of(cls, ast: exp.Expr, layout: Layout) -> Prover:
        tree = expanded(ast, layout.scope)
        return cls(tree, layout, Proof(resolve(tree, layout.scope, as_tree=True)))

    def outcomes(self, select: exp.Select, in_parts: Collection[Use]) -> Outcomes:
        """If each shard reads its own part of the tables `in_parts`, and all of any other."""
        nodes = frozenset(id(use.node) for use in in_parts)

        def reading(scan: Scan) -> Placement | None:
            return self.layout.placement(scan) if id(scan.syntax) in nodes else None

        # `check` asks once for a finding and again for its remedy.
        if (key := (id(select), nodes)) not in self._known:
            self._known[key] = Outcomes(select, self.proof.outcomes(select, reading))
        return self._known[key]

    def renaming_obstacle(self, use: Use, link: Link) -> str | None:
        """What keeps us from putting the local table in the place of this Distributed one."""
        assert use.table.distributed
        if view := use.view_below(link):
            return f"{use.name} is read through the view {view}"
        name, select = use.table.distributed.local, use.node.parent_select
        local = self.layout.scope.catalog.tables.get(name)
        if local is None or local.distributed or local.view or select is None:
            return f"{use.name} does not point at a table that stores rows"
        if any(_asks_shard_number(node, use, link) for node in descendants(select)):
            return f"{name} has no {SHARD_NUM}"
        if use.table.columns == local.columns:
            return None
        mentioned = mentioned_names(select)
        reads_all = isinstance(use.node.parent, exp.In) or bool(stars(select))
        ours, theirs = (
            _read(t.columns or local.columns, mentioned, reads_all) for t in (use.table, local)
        )
        return None if ours == theirs else f"{use.name} and {name} differ in their columns"


@dataclass(frozen=True)
class Outcomes:
    select: exp.Select
    proved: dict[int, Outcome]

    def __getitem__(self, link: Link) -> Outcome:
        outcome = self.proved.get(id(link.node))
        if link.node.text("kind") == "PASTE":
            by_position = Verdict(False, "PASTE JOIN pairs rows by their position among all rows")
            return Outcome(by_position, by_position)
        if outcome is None:
            unknown = Verdict(False, NOT_FOLLOWED)
            return Outcome(unknown, unknown if isinstance(link.node, exp.Join) else ONE_SET)
        if outcome.in_place and not outcome.is_whole and (doubt := next(self._doubts(link), None)):
            return replace(outcome, in_place=Verdict(False, doubt))
        return outcome

    def _doubts(self, link: Link) -> Iterator[str]:
        if is_inside(link.node, self.select.args.get("limit_by")):
            yield ON_INITIATOR
        alias = link.node.find_ancestor(exp.CTE, exp.Select)
        if isinstance(alias, exp.CTE) and _is_lent(alias):
            yield f"{alias.alias} is evaluated by another SELECT than the one that defines it"
        for node in descendants(link.right):
            if isinstance(node, exp.Anonymous) and node.name in STATEFUL_FUNCTIONS:
                yield f"{node.name}() would give other values on each shard"
            elif isinstance(node, exp.WithFill):
                yield "WITH FILL would add rows on each shard"
            elif isinstance(node, exp.Select) and {"limit", "offset"} & settings_of(node).keys():
                yield "the settings limit and offset need the rows of all shards"
            elif (inner := link_at(node)) and inner.is_global:
                # ClickHouse runs a GLOBAL subquery on the initiator, however deep it lies.
                yield f"the subquery holds a GLOBAL {inner.word}"


def _is_lent(alias: exp.CTE) -> bool:
    selects = (node for node in descendants(alias.root()) if isinstance(node, exp.Select))
    return any(other is alias for select in selects for other in borrowed_aliases(select))


def _asks_shard_number(node: exp.Expr, use: Use, link: Link) -> bool:
    if not isinstance(node, exp.Column) or node.name != SHARD_NUM:
        return False
    return is_inside(node, link.right) or node.table in {use.node.alias, use.node.name} - {""}


def _read(
    columns: tuple[ColumnDefinition, ...], mentioned: set[str], reads_all: bool
) -> tuple[list[str], dict[str, str]]:
    """The columns of `*` in order, and the types of all that a query may read."""
    starred = [c.name for c in columns if reads_all and c.in_star]
    return starred, {c.name: str(c.type) for c in columns if c.name in {*mentioned, *starred}}
