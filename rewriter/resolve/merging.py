"""A table's engine and keys, as the step that merges its rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.logical import extend
from shardjoin.plan.merging import MergeGoal, MergeRows, MergeRule
from shardjoin.plan.node import Node
from shardjoin.plan.part import BLOCK_NUMBER, BLOCK_OFFSET
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve.scope import Scope
from shardjoin.rewriter.resolve.standalone import resolve_key
from shardjoin.semantics.engines import MergeTreeEngine, Merging
from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.types import DataType, Kind

AGE = (BLOCK_NUMBER, BLOCK_OFFSET)
_KEY_ENDINGS = ("ID", "Key", "Type")  # by which SummingMergeTree knows a Nested map's keys

# A merged row is as old as its first, so these would misjudge which of two came last.
_SEE_LATER_ROWS_ORDER = ("anyLast", "last_value", "groupArray")


def merging_of(table: Table) -> Merging:
    engine = table.engine
    return engine.merging if isinstance(engine, MergeTreeEngine) else Merging.KEEP_ALL


def needs_whole_key(table: Table) -> bool:
    """Whether merging only some of a key's rows could change what all of them come to.

    A row in between, on another shard, may be the one that is cancelled or that came later.
    """
    merging = merging_of(table)
    if merging not in (Merging.SUMMING, Merging.AGGREGATING):
        return merging is Merging.COLLAPSING
    states = (column.type.aggregator for column in table.columns)
    return any(state and state.name.startswith(_SEE_LATER_ROWS_ORDER) for state in states)


def merge_rows(
    rows: Node,
    table: Table,
    columns: Mapping[str, Column],
    scope: Scope,
    new_column: Callable[[str, DataType], Column],
    *,
    by_partition: bool = True,
) -> MergeRows:
    """It only sorts, until it is given another goal. `columns` are the table's in `rows`."""
    computed: dict[Expr, Column] = {}

    def keys(parts: Sequence[exp.Expr]) -> tuple[Column, ...]:
        found = [resolve_key(part, columns, scope) for part in parts]
        for key in found:
            if not isinstance(key, Column) and key not in computed:
                computed[key] = new_column(str(key), key.type)
        return tuple(key if isinstance(key, Column) else computed[key] for key in found)

    partition, key = keys(table.partition_by if by_partition else ()), keys(table.order_by)
    rule = merge_rule(table, columns)
    if rule.merging is Merging.VERSIONED_COLLAPSING and rule.version and rule.version not in key:
        key += (rule.version,)
    rows = extend(rows, ((column, expr) for expr, column in computed.items()))
    age = tuple(columns[name] for name in AGE if name in columns)
    return MergeRows(rows, rule, MergeGoal.SORT, partition, key, age)


def merge_rule(table: Table, columns: Mapping[str, Column]) -> MergeRule:
    engine = table.engine
    if not isinstance(engine, MergeTreeEngine):
        return MergeRule()
    named = (engine.version, engine.is_deleted, engine.sign)
    version, is_deleted, sign = (columns[name] if name else None for name in named)
    rule = MergeRule(engine.merging, version, is_deleted, sign)
    if engine.merging not in (Merging.SUMMING, Merging.AGGREGATING):
        return rule
    in_keys = names_in((*table.order_by, *table.partition_by))
    free = {c.name: columns[c.name] for c in table.columns if c.is_stored and c.name not in in_keys}
    chosen = [column for name, column in free.items() if name in (engine.summed or free)]
    combined = tuple(column for column in chosen if column.type.aggregator)
    # So that anyLast still finds the last value, once each shard has merged the rows that it has.
    latest = tuple(columns[name] for name in AGE if name in columns and combined)
    rule = replace(rule, combined=combined, latest=latest)
    if engine.merging is Merging.AGGREGATING:
        return rule
    summed = tuple(c for c in chosen if c not in combined and c.type.is_number)
    maps = _summed_maps(free)
    drops = bool(summed) and not (combined or maps)
    return replace(rule, summed=summed, summed_maps=maps, drops_zero_sums=drops)


def names_in(parts: Sequence[exp.Expr]) -> set[str]:
    """Of the columns that keys read. `a.b` may be one of a Nested column."""
    found = (column for part in parts for column in part.find_all(exp.Column))
    return {name for c in found for name in (c.name, ".".join(part.name for part in c.parts))}


def _summed_maps(
    columns: Mapping[str, Column],
) -> tuple[tuple[tuple[Column, ...], tuple[Column, ...]], ...]:
    """Nested columns named …Map, with whole numbers or text for keys and numbers for values."""
    nested = defaultdict(list)
    for name, column in columns.items():
        outer, dot, _ = name.partition(".")
        if dot and outer.endswith("Map") and column.type.kind is Kind.ARRAY:
            nested[outer].append((name, column))
    maps = []
    for (_, first), *others in nested.values():
        keys = (first, *(column for name, column in others if name.endswith(_KEY_ENDINGS)))
        values = tuple(column for _, column in others if column not in keys)
        is_keyed = all(_can_be_key(column.type.elements[0]) for column in keys)
        if values and is_keyed and all(c.type.elements[0].is_number for c in values):
            maps.append((keys, values))
    return tuple(maps)


def _can_be_key(type_: DataType) -> bool:
    return type_.kind is not Kind.FLOAT and not (type_.nullable or type_.elements)
