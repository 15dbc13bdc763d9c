"""FINAL merges rows within a shard, so it needs all the versions of a row on one.

That holds if the sharding key follows from what the engine takes for a row's identity: its
sorting key, and its partition too where FINAL is told not to merge across partitions.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.check.finding import Fault, FindingKind
from shardjoin.rewriter.modes.changes import Link, TableUse
from shardjoin.rewriter.modes.dispatch import spans_shards
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import ancestors, descendants, mentioned_names, sources
from shardjoin.rewriter.sql import to_sql
from shardjoin.semantics.engines import MergeTreeEngine, Merging
from shardjoin.semantics.settings import Settings

# A sorting key that holds such a hash of a column means the column.
_HASHES = ("hash32", "hash64", "hash128", "halfmd5", "md5", "xxh3")
# Taking these again over what FINAL gives on each shard finishes the merge.
_MERGING_AGAIN = {
    Merging.SUMMING: ("sum", "summap"),
    Merging.AGGREGATING: ("sum", "summap", "min", "max", "any", "anyLast", "groupUniqArrayArray"),
}


def final_faults(select: exp.Select, settings: Settings, prover: Prover) -> Iterator[Fault]:
    layout, changes = prover.layout, prover.changes()
    if settings.distributed_product_mode == "auto":  # which merges across the shards
        return
    final = (s for s in sources(select) if settings.final or isinstance(s.parent, exp.Final))
    for use in filter(None, map(changes.use, final)):
        around = (n for n in (select, *ancestors(select)) if isinstance(n, exp.Select))
        if not any(spans_shards(each, changes, layout.is_part) for each in around):
            continue
        for owner in layout.owners_of(use.table):
            assert owner.distributed
            local = layout.scope.catalog.tables.get(owner.distributed.local)
            if local and _merges(local) and not _is_merged_again(select, local, prover):
                yield from _judge(use, owner, local, layout)


def _judge(use: TableUse, owner: Table, local: Table, layout: SchemaLayout) -> Iterator[Fault]:
    key, identity = owner.sharding_key, ", ".join(map(to_sql, local.order_by))
    if key is None:
        why = "has no sharding key"
    elif not _Identity.of(local, layout).gives(key):
        why = f"is sharded by {to_sql(key)}"
    elif (distrust := layout.distrust(owner)) is None:
        return
    else:
        why = distrust
    reason = (
        f"FINAL merges rows only within a shard, and rows with the same {identity or 'key'} "
        f"may lie on several, since {owner.name.table} {why}"
    )
    remedy = f"{_merged_by_hand(local, identity)}; or shard {owner.name.table} by its sorting key"
    yield Fault(FindingKind.UNMERGED_ROWS, Link(use.node, use.node), use.node, reason, remedy)


def _merged_by_hand(local: Table, identity: str) -> str:
    engine = local.engine
    if (
        isinstance(engine, MergeTreeEngine)
        and engine.merging is Merging.REPLACING
        and engine.version
    ):
        latest = f"ORDER BY {engine.version} DESC LIMIT 1 BY {identity}"
        return f"in place of FINAL, read a subquery with {latest}"
    return f"in place of FINAL, merge the rows with GROUP BY {identity}"


@dataclass(frozen=True)
class _Identity:
    """What is the same in all the rows that FINAL would merge."""

    expressions: frozenset[str]
    table: Table

    @classmethod
    def of(cls, local: Table, layout: SchemaLayout) -> _Identity:
        apart = layout.scope.settings.do_not_merge_across_partitions_select_final
        parts = [*local.order_by, *(local.partition_by if apart else ())]
        for part in parts:
            if isinstance(part, exp.Anonymous) and part.name.lower().endswith(_HASHES):
                parts += part.expressions
        known = set(map(to_sql, parts))
        names = [column.name for column in local.columns]
        for dependency in layout.assumptions.dependencies:
            if dependency.covers(local.name, names) and known.issuperset(dependency.given):
                known.update(dependency.determined)
        return cls(frozenset(known), local)

    def gives(self, node: exp.Expr) -> bool:
        if to_sql(node) in self.expressions or isinstance(node, exp.Literal):
            return True
        if isinstance(node, exp.Column):
            computed = (c for c in self.table.columns if c.default_kind == "MATERIALIZED")
            default = next((c.default for c in computed if c.name == node.name), None)
            return default is not None and self.gives(default)
        if isinstance(node, exp.Anonymous):
            is_random = node.name.lower().startswith(("rand", "generate")) or not node.expressions
            return not is_random and all(map(self.gives, node.expressions))
        return all(map(self.gives, node.iter_expressions()))


def _merges(table: Table) -> bool:
    if isinstance(table.engine, MergeTreeEngine):
        return table.engine.merging is not Merging.KEEP_ALL
    return table.engine.name.endswith("MergeTree")


def _is_merged_again(select: exp.Select, local: Table, prover: Prover) -> bool:
    """Whether the SELECT adds up partial sums or states, choosing rows by their keys alone."""
    functions = isinstance(local.engine, MergeTreeEngine) and _MERGING_AGAIN.get(
        local.engine.merging
    )
    aggregate = prover.proof.aggregate_of(select)
    if not functions or aggregate is None or len(sources(select)) > 1:
        return False
    keys = {
        c.name for key in (*local.order_by, *local.partition_by) for c in key.find_all(exp.Column)
    }
    values = {column.name for column in local.columns} - keys
    clauses = filter(None, map(select.args.get, ("where", "prewhere", "group")))
    if any(mentioned_names(clause) & values for clause in clauses):
        return False
    calls = [n for n in descendants(select, within_select=True) if isinstance(n, exp.Anonymous)]
    merging = [call for call in calls if call.name in functions or "Merge" in call.name]
    exact = [call for call in merging if all(a.name in values for a in call.expressions[:1])]
    return len(exact) >= len(aggregate.calls)
