"""Puts a SELECT's JOINs and INs to the proof, and adds what only the SQL text can tell."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sqlglot import exp

from shardjoin.plan.placement import Placement, Verdict
from shardjoin.plan.resolved import SHARD_NUM, Scan, Unsupported
from shardjoin.plan.topology import ShardMap
from shardjoin.rewriter.catalog import ColumnDefinition
from shardjoin.rewriter.modes.changes import Changes, Link, TableUse
from shardjoin.rewriter.modes.expansion import borrowed_aliases, expanded
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.modes.syntax import descendants, is_inside, mentioned_names, stars
from shardjoin.rewriter.proof import NOT_FOLLOWED, ON_INITIATOR, ONE_SET, LinkProof, Proof, Reading
from shardjoin.rewriter.resolve import Scope, resolve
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
    layout: SchemaLayout
    proof: Proof
    _known: dict[tuple[int, frozenset[int]], LinkProofs] = field(default_factory=dict)
    _placements: dict[tuple[Scan, bool], Placement | None] = field(default_factory=dict)
    _read: dict[tuple[object, ...], tuple[object, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, ast: exp.Expr, layout: SchemaLayout) -> Prover:
        tree = expanded(ast, layout.scope)
        return cls(tree, layout, Proof(resolve(tree, layout.scope, as_tree=True)))

    def changes(self, scope: Scope | None = None) -> Changes:
        """None yet, for one pass over the tree. `scope` may have other settings than ours."""
        return Changes(scope or self.layout.scope, known=self._read)

    def outcomes(self, select: exp.Select, in_parts: Collection[TableUse]) -> LinkProofs:
        """If each shard reads its own part of the tables `in_parts`, and all of any other."""
        # `check` asks once for each release, and again for a remedy.
        if (key := (id(select), frozenset(id(use.node) for use in in_parts))) not in self._known:
            proved = [self.proof.outcomes(select, reading) for reading in self.readings(in_parts)]
            best = {node: max((each[node] for each in proved), key=_strength) for node in proved[0]}
            self._known[key] = LinkProofs(select, best)
        return self._known[key]

    def readings(self, in_parts: Collection[TableUse]) -> list[Reading]:
        """By the keys as they stand, and then by the columns declared to determine them."""
        uses = {id(use.node): use for use in in_parts}

        def reading(source: Scan | Unsupported, with_dependencies: bool) -> Placement | None:
            if (use := uses.get(id(source.syntax))) is None:
                return None
            if isinstance(source, Scan):
                if (key := (source, with_dependencies)) not in self._placements:
                    placement = self.layout.placement(source, with_dependencies=with_dependencies)
                    self._placements[key] = placement
                return self._placements[key]
            why = f"nothing is known of where the rows of {use.name} lie"
            return Placement(use.name, ShardMap.unknown(use.name).sites).without_key(why)

        choices = (False, True) if self.layout.assumptions.dependencies else (False,)
        return [partial(reading, with_dependencies=choice) for choice in choices]

    def renaming_obstacle(self, use: TableUse, link: Link) -> str | None:
        """What keeps us from putting the local table in the place of this Distributed one."""
        if hiding := use.hidden_by(link):
            return f"{use.name} is read through {hiding}"
        assert use.table.distributed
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
class LinkProofs:
    select: exp.Select
    proved: dict[int, LinkProof]

    def __getitem__(self, link: Link) -> LinkProof:
        outcome = self.proved.get(id(link.node))
        if link.node.text("kind") == "PASTE":
            by_position = Verdict(False, "PASTE JOIN pairs rows by their position among all rows")
            return LinkProof(by_position, by_position)
        if outcome is None:
            unknown = Verdict(False, NOT_FOLLOWED)
            return LinkProof(unknown, unknown if _needs_all_left_rows(link) else ONE_SET)
        if (
            outcome.in_place
            and not outcome.is_whole
            and (objection := next(self._objections(link), None))
        ):
            return replace(outcome, in_place=Verdict(False, objection))
        return outcome

    def _objections(self, link: Link) -> Iterator[str]:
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


def _strength(outcome: LinkProof) -> tuple[bool, bool]:
    return outcome.in_place.holds, outcome.copied.holds


def _needs_all_left_rows(link: Link) -> bool:
    is_any_inner = link.node.text("kind") == "ANY" and link.node.text("side") != "LEFT"
    return link.keeps_right_rows or is_any_inner


def _is_lent(alias: exp.CTE) -> bool:
    selects = (node for node in descendants(alias.root()) if isinstance(node, exp.Select))
    return any(other is alias for select in selects for other in borrowed_aliases(select))


def _asks_shard_number(node: exp.Expr, use: TableUse, link: Link) -> bool:
    if not isinstance(node, exp.Column) or node.name != SHARD_NUM:
        return False
    return is_inside(node, link.right) or node.table in {use.node.alias, use.node.name} - {""}


def _read(
    columns: tuple[ColumnDefinition, ...], mentioned: set[str], reads_all: bool
) -> tuple[list[str], dict[str, str]]:
    """The columns of `*` in order, and the types of all that a query may read."""
    starred = [c.name for c in columns if reads_all and c.in_star]
    return starred, {c.name: str(c.type) for c in columns if c.name in {*mentioned, *starred}}
