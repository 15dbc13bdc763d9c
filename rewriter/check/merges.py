"""Rows that one node would merge, and that the shards leave apart: by FINAL, or by a setting."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from shardjoin.plan.flow import runs_in_place
from shardjoin.plan.node import Node, Unary
from shardjoin.plan.placement import Placement, Verdict
from shardjoin.plan.relation import Aggregate, Expand, Limit, LimitBy, Sort
from shardjoin.plan.resolved import SHARD_NUM
from shardjoin.plan.sorted_rows import Fill
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.check.finding import Fault, FindingKind
from shardjoin.rewriter.modes.changes import Link, TableUse
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import descendants, mentioned_names, sources
from shardjoin.rewriter.modes.visitors import NonGlobalSubqueryVisitor, NonGlobalTableVisitor
from shardjoin.semantics.engines import MergeTreeEngine, Merging
from shardjoin.semantics.settings import Settings

NO_MERGE = "distributed_group_by_no_merge"
SKIPS_SHARDS = "optimize_skip_unused_shards"
# Whoever selects one of these wants a result for each shard.
_PER_SHARD = ("hostname", "shardnum", "fqdn", "getmacro")
# The function that adds up the shards' results of another.
_ADDED_UP_BY = {"count": "sum", "sum": "sum", "min": "min", "max": "max", "any": "any"}


def _is_on(settings: Settings, name: str) -> bool:
    return dict(settings.foreign).get(name, "0").lower() not in ("0", "false")


def setting_faults(select: exp.Select, settings: Settings, prover: Prover) -> Iterator[Fault]:
    use = prover.changes().use(sources(select)[0]) if sources(select) else None
    if use is None or not use.is_sharded:
        return
    if _is_on(settings, NO_MERGE) and not _asks_for_each_shard(select):
        level = dict(settings.foreign)[NO_MERGE]
        if verdict := first_unmerged(select, use, prover, groups_only=level == "2"):
            reason = (
                f"under {NO_MERGE} = {level} each shard gives a result of its own, and {verdict}"
            )
            yield _fault(FindingKind.UNMERGED_ROWS, use, reason, f"set {NO_MERGE} = 0")
    if _is_on(settings, SKIPS_SHARDS) and use.table.distributed and not use.through:
        yield from _skipped_shards(select, use, prover)


def first_unmerged(
    select: exp.Select, use: TableUse, prover: Prover, *, groups_only: bool = False
) -> str | None:
    """Why the shards' separate results do not add up to the SELECT's, if they do not."""
    changes = prover.changes()
    joined = (
        u for link in NonGlobalSubqueryVisitor(select) for u in NonGlobalTableVisitor(link, changes)
    )
    reasons = []
    for reading in prover.readings([use, *filter(prover.layout.is_part, joined)]):
        steps = prover.proof.steps(reading, select)
        verdicts = ((n, _verdict(n, placement, select, groups_only)) for n, placement in steps)
        failed = (
            v.reason for node, v in verdicts if not v and not _is_added_up(node, select, prover)
        )
        reasons.append(next(failed, None))
    return reasons[0] if all(reasons) else None


def is_merged_by_engine(select: exp.Select, target: Table, prover: Prover) -> bool:
    """Whether it gives partial sums or states, and the table that takes them adds those up."""
    aggregate, engine = prover.proof.aggregate_of(select), target.engine
    if aggregate is None or not isinstance(engine, MergeTreeEngine):
        return False
    if any(map(select.args.get, ("having", "limit", "limit_by", "distinct"))):
        return False
    calls = [call for _, call in aggregate.calls]
    if engine.merging is Merging.SUMMING:
        return all(call.name in ("count", "sum") and not call.distinct for call in calls)
    is_partial = (call.name in _ADDED_UP_BY or "State" in call.name for call in calls)
    return engine.merging is Merging.AGGREGATING and all(is_partial)


def _verdict(node: Node, placement: Placement, select: exp.Select, groups_only: bool) -> Verdict:
    is_distinct = isinstance(node, Aggregate) and node.is_distinct
    if groups_only and (is_distinct or isinstance(node, Sort | Limit | LimitBy | Fill)):
        return Verdict(True, "the initiator does that")
    if isinstance(node, Sort) and select.parent is None:
        return Verdict(False, "ORDER BY needs the rows of all shards")
    if isinstance(node, Expand):
        return Verdict(False, "ROLLUP, CUBE and GROUPING SETS need the rows of all shards")
    return runs_in_place(node, placement) if isinstance(node, Unary) else Verdict(True, "")


def _is_added_up(node: Node, select: exp.Select, prover: Prover) -> bool:
    """Whether the SELECT around this one merges its groups by hand, which is the setting's use."""
    outer = select.parent_select
    is_from = outer is not None and any(select.parent is source for source in sources(outer)[:1])
    if not (isinstance(node, Aggregate) and outer and is_from) or select.args.get("having"):
        return False
    inner = {item.alias: item.this for item in select.expressions if isinstance(item, exp.Alias)}
    merging = prover.proof.aggregate_of(outer)
    calls = [
        call for call in descendants(outer, within_select=True) if isinstance(call, exp.Anonymous)
    ]
    merges = [call for call in calls if _adds_up(call, inner, select, prover)]
    return merging is not None and len(merges) >= len(merging.calls)


def _adds_up(
    call: exp.Anonymous, inner: dict[str, exp.Expr], select: exp.Select, prover: Prover
) -> bool:
    partial = inner.get(call.expressions[0].name) if len(call.expressions) == 1 else None
    if not isinstance(partial, exp.Anonymous):
        return False
    name, merging = partial.name.lower().removesuffix("if"), call.name.lower()
    if name.endswith("state"):
        return merging.startswith(f"{name.removesuffix('state')}merge")
    if partial.args.get("distinct") or name.startswith(("uniq", "countdistinct")):
        # Distinct values add up if no value lies on two shards.
        use = prover.changes().use(sources(select)[0])
        counted = {arg.name for arg in partial.expressions if isinstance(arg, exp.Column)}
        return merging == "sum" and use is not None and _lies_by(use, counted, prover)
    return _ADDED_UP_BY.get(name) == merging


def _lies_by(use: TableUse, names: set[str], prover: Prover) -> bool:
    """Whether rows that agree on these columns lie on one shard."""
    is_trusted = use.table.distributed and not prover.layout.distrust(use.table)
    return bool(is_trusted and set() < _key_names(use) <= names)


def _key_names(use: TableUse) -> set[str]:
    key = use.table.sharding_key
    return {column.name for column in key.find_all(exp.Column)} if key else set()


def _skipped_shards(select: exp.Select, use: TableUse, prover: Prover) -> Iterator[Fault]:
    names, why = _key_names(use), prover.layout.distrust(use.table)
    clauses = filter(None, map(select.args.get, ("where", "prewhere", "group", "limit_by")))
    used = set[str]().union(
        *map(mentioned_names, [select] if select.args.get("distinct") else clauses)
    )
    if why and names and names <= used:
        reason = f"{SKIPS_SHARDS} skips shards and merges by the key, and {use.name} {why}"
        yield _fault(FindingKind.MAY_LOSE_ROWS, use, reason, f"set {SKIPS_SHARDS} = 0")


def _asks_for_each_shard(select: exp.Select) -> bool:
    parts = (node for item in select.expressions for node in (item, *descendants(item)))
    return any(
        node.name == SHARD_NUM
        or (isinstance(node, exp.Anonymous) and node.name.lower() in _PER_SHARD)
        for node in parts
    )


def _fault(kind: FindingKind, use: TableUse, reason: str, remedy: str) -> Fault:
    return Fault(kind, Link(use.node, use.node), use.node, reason, remedy)
