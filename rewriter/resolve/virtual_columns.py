"""The columns that say where a row lies. `*` leaves them out, and a table's own names hide them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from shardjoin.plan.part import PART_OFFSET
from shardjoin.plan.resolved import SHARD_NUM
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.standalone import resolve_key
from shardjoin.semantics.engines import MergeTreeEngine
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import STRING, UINT32, UINT64, tuple_of

_NAME = replace(STRING, low_cardinality=True)


def virtual_columns(
    local: Table,
    label: str,
    build: Builder,
    *,
    is_sharded: bool,
) -> dict[str, Column]:
    types = {SHARD_NUM: UINT32} if is_sharded else {}
    if isinstance(local.engine, MergeTreeEngine):
        types |= {"_part": _NAME, "_partition_id": _NAME, "_part_offset": UINT64}
        if local.partition_by:
            columns = {column.name: Column(column.name, column.type) for column in local.columns}
            parts = (resolve_key(part, columns, build.scope) for part in local.partition_by)
            types["_partition_value"] = tuple_of(*(part.type for part in parts))
    own = {column.name for column in local.columns}
    return {n: build.column(f"{label}.{n}", t) for n, t in types.items() if n not in own}


def stored_names(virtual: Mapping[str, Column]) -> dict[str, Column]:
    """As a read asks for them."""
    return {PART_OFFSET if name == "_part_offset" else name: c for name, c in virtual.items()}
