"""FINAL: each server's own where a key's rows lie together, and else once more across the shards.

The second merge can start from the servers' FINAL unless that drops rows which still have work to
do on another shard: a deletion, or a cancellation. Those engines are read unmerged.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shardjoin.coordinator.shuffle.declined import declined
from shardjoin.coordinator.shuffle.tables import ServedTable
from shardjoin.plan.logical import keep
from shardjoin.plan.merging import MergeRows
from shardjoin.plan.node import Node, rewrite
from shardjoin.plan.placement import Placement, together
from shardjoin.plan.resolved import SHARD_NUM, Scan
from shardjoin.rewriter.catalog import Catalog, Table
from shardjoin.rewriter.resolve.merging import AGE
from shardjoin.semantics.engines import Merging

_FIRST_BLOCK = "toUInt64(splitByChar('_', _part)[2])"  # a part is named partition_first_last_level
_NO_AGE = "toUInt64(0)"


def with_final_upstream(node: Node, catalog: Catalog, lies: Callable[[Scan], Placement]) -> Node:
    """`catalog` is the servers' own, and `lies` gives a Distributed table's placement."""
    if not isinstance(node, MergeRows):
        return node
    [scan] = (below for below in node.walk() if isinstance(below, Scan))
    keys = (*node.partition, *node.key)
    if not scan.cluster or together(lies(scan), keys, "FINAL"):
        return keep(_reading(node.input, (_NO_AGE, _NO_AGE), is_final=True), node.columns)
    if obstacle := _obstacle(node, catalog.table(scan.table.distributed.local)):
        message = f"a key's rows of {scan.table.name} may lie on several shards, and {obstacle}"
        raise declined(message)
    if node.rule.is_deleted:
        rows = _reading(node.input, (_FIRST_BLOCK, "_part_offset"), is_final=False)
    elif node.rule.merging is Merging.VERSIONED_COLLAPSING:
        rows = _reading(node.input, (_FIRST_BLOCK, _NO_AGE), is_final=False)
    else:  # nothing records which of two shards' rows is the newer, so the later shard's is
        rows = _reading(node.input, (SHARD_NUM, _NO_AGE), is_final=True)
    return replace(node, input=rows, of_own_parts=False)


def _obstacle(merge: MergeRows, local: Table) -> str:
    merging = merge.rule.merging
    if len(merge.key) < len(local.order_by):
        return "its sorting key has a function that only the servers know"
    if merging is Merging.COLLAPSING:
        return "nothing records whether a row or its cancellation came first"
    if merging in (Merging.SUMMING, Merging.AGGREGATING):
        if any(column.default_kind == "ALIAS" for column in local.columns):
            return "its ALIAS columns must be computed after they are merged"
        if merging is Merging.SUMMING and any(c.type.is_opaque for c in merge.columns):
            return "it sums a type that only the servers know"
    return ""


def _reading(rows: Node, age: tuple[str, str], *, is_final: bool) -> Node:
    sql = dict(zip(AGE, age, strict=True))

    def marked(node: Node) -> Node:
        if not isinstance(node, Scan):
            return node
        table: ServedTable = node.table
        fields = tuple((column, sql.get(name, name)) for column, name in node.fields)
        return replace(node, table=replace(table, is_final=is_final), fields=fields)

    return rewrite(rows, marked)
