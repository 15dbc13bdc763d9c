"""FINAL merges rows only within a shard. These make it exact where it cannot be shuffled."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from sqlglot import exp

from shardjoin.coordinator.gateway.analysis import Analysis
from shardjoin.coordinator.gateway.requester import Requester
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.misplaced import placement_sql, routing_of
from shardjoin.rewriter.modes.edits import Edit, apply_edits
from shardjoin.rewriter.modes.expansion import table_named
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.schema import queries_in
from shardjoin.rewriter.sql import parse, qualified_name, quote_identifier, span, to_sql
from shardjoin.semantics.engines import MergeTreeEngine, Merging
from shardjoin.semantics.releases import OLDEST, Release
from shardjoin.upstream.errors import Refusal


def counted_in_place(
    names: Collection[TableName], scope: Scope, release: Release, requester: Requester
) -> frozenset[TableName]:
    """Those in which the client finds no misplaced row. It needs one URL, and reads every key."""

    def is_in_place(name: TableName) -> bool:
        if (routing := routing_of(name, scope)) is None:
            return False
        slots = [shard + 1 for shard in routing.cluster.slots]
        sql = (
            f"SELECT count() FROM {qualified_name(name)} "
            f"WHERE {slots}[{routing.number} % {len(slots)} + 1] != shardNum()"
        )
        try:
            # Old releases have no shardNum(), and ask each shard's system.clusters.
            return requester.rows(
                sql if release > OLDEST else placement_sql(name, scope) or ""
            ) == [["0"]]
        except Refusal:
            return False

    return frozenset(filter(is_in_place, names))


def with_latest_versions(analysis: Analysis) -> str:
    """With a subquery for FINAL on each Distributed ReplacingMergeTree that has a version."""
    sql, scope = analysis.sql, analysis.scope
    queries = queries_in(parse(sql, scope.settings, scope.parameters))
    finals = (final for query in queries for final in query.find_all(exp.Final))
    return apply_edits(sql, [edit for final in finals for edit in _latest(final, scope)])


def _latest(final: exp.Final, scope: Scope) -> Iterator[Edit]:
    node, select = final.this, final.parent_select
    table = table_named(node, scope)
    local = (
        scope.catalog.tables.get(table.distributed.local) if table and table.distributed else None
    )
    if not (table and local and select and isinstance(engine := local.engine, MergeTreeEngine)):
        return
    is_plain = not (select.args.get("prewhere") or node.args.get("sample") or engine.is_deleted)
    if engine.merging is Merging.REPLACING and engine.version and local.order_by and is_plain:
        apart = local.partition_by * scope.settings.do_not_merge_across_partitions_select_final
        identity = ", ".join(map(to_sql, (*local.order_by, *apart)))
        latest = f"ORDER BY {quote_identifier(engine.version)} DESC LIMIT 1 BY {identity}"
        alias = quote_identifier(node.alias or node.name)
        yield Edit(
            *span(final), f"(SELECT * FROM {qualified_name(table.name)} {latest}) AS {alias}"
        )
