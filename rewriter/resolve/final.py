"""FINAL, and the setting `final`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.merging import MergeGoal, MergeRows
from shardjoin.plan.node import Node
from shardjoin.plan.relation import Filter, Project, Union
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.merging import AGE, merge_rows, merging_of, names_in
from shardjoin.semantics.engines import Merging
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr, substitute
from shardjoin.semantics.types import UINT64


def reads_final(table: Table, local: Table, syntax: exp.Expr, build: Builder) -> bool:
    """`local` stores the rows of `table`. One that is only a part of what was named, as of a
    Merge table, is read as it is if its engine merges nothing."""
    if build.scope.lenient:
        return False
    is_asked = isinstance(syntax.parent, exp.Final)
    if merging_of(local) is not Merging.KEEP_ALL:
        return is_asked or build.settings.final
    if is_asked and syntax.name == table.name.table:
        raise Error(Code.ILLEGAL_FINAL, f"Storage {local.engine} doesn't support FINAL")
    return False


def age_columns(label: str, build: Builder) -> dict[str, Column]:
    shown = ("_block_number", "_block_offset")
    return {name: build.column(f"{label}.{s}", UINT64) for name, s in zip(AGE, shown, strict=True)}


def final_rows(
    rows: Node,
    table: Table,
    columns: Mapping[str, Column],
    virtual: Mapping[str, Column],
    build: Builder,
) -> Node:
    """Under `auto` a key's rows are merged wherever they lie. ClickHouse merges each shard's."""
    settings = build.settings
    sorted_by = {part.name for part in table.order_by if isinstance(part, exp.Column)}
    # Where the key decides the partition, taking one at a time gives the same rows sooner.
    apart = settings.do_not_merge_across_partitions_select_final or (
        names_in(table.partition_by) <= sorted_by
    )
    merged = merge_rows(rows, table, columns, build.scope, build.column, by_partition=apart)
    deciding = ("_part",) if apart else ("_part", "_partition_id", "_partition_value")
    return replace(
        merged,
        rule=replace(merged.rule, drops_zero_sums=False),  # as in ClickHouse, only a merge does
        goal=MergeGoal.FINAL,
        of_own_parts=True,
        across_shards=settings.distributed_product_mode == "auto",
        keeps_age=False,
        part_columns=tuple(virtual[name] for name in deciding if name in virtual),
    )


def before_final(node: Node) -> Node:
    """PREWHERE's filter, moved below any FINAL: it may well bring back a key's older row."""
    if not isinstance(node, Filter):
        return node
    below = node.input
    match below:
        case MergeRows():
            return replace(below, input=Filter(below.input, node.condition))
        case Project() | Filter() | Union() if any(isinstance(n, MergeRows) for n in below.walk()):
            return below.with_inputs(
                tuple(
                    before_final(
                        Filter(source, substitute(node.condition, _made_from(below, source)))
                    )
                    for source in below.inputs
                )
            )
    return node


def _made_from(node: Node, source: Node) -> Mapping[Column, Expr]:
    if isinstance(node, Project):
        return dict(node.items)
    return dict(zip(node.columns, source.columns, strict=True))
