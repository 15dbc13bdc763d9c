"""Turns a table into a read of its parts, on the shards that can hold the rows asked for."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

from shardjoin.coordinator.planner.moves import Placed, at, whole_on
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.coordinator.planner.predicates import disjuncts
from shardjoin.plan.keys import stored_alike
from shardjoin.plan.part import Part
from shardjoin.plan.physical import COORDINATOR, Input, Read
from shardjoin.plan.placement import Key, Placement, stored_placement
from shardjoin.plan.relation import Project
from shardjoin.plan.resolved import SHARD_NUM, FileScan, Scan
from shardjoin.plan.topology import Site
from shardjoin.rewriter.catalog import Table
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call, Column, Expr, Literal, conjuncts
from shardjoin.semantics.functions import can_fail
from shardjoin.semantics.types import DataType, Kind, Value
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.exchange.routing import unsigned
from shardjoin.shard.functions import evaluate

# Under `allow` each shard may run a subquery for itself, at every level of nesting.
_MOST_READS_AND_MOVES = 4_000
_MOST_KEY_VALUES = 10_000  # to route when looking for the shards that a filter leaves


def read(
    scan: Scan | FileScan, condition: Expr | None, own: tuple[Site, ...], planning: Planning
) -> Placed:
    """`condition` is a filter that follows. A plain table is read on the sites `own`."""
    if (external := _external(scan, planning)) or isinstance(scan, FileScan):
        assert external
        return external
    if len(planning.origins) > _MOST_READS_AND_MOVES:
        message = f"The plan has over {_MOST_READS_AND_MOVES} reads and exchanges"
        raise Error(Code.TOO_BIG_AST, message)
    stored = planning.environment.stored(scan)
    name = scan.table.name.table
    if scan.cluster:
        placement = _narrowed(stored_placement(scan, placed=stored.placed), condition)
    elif len(own) == 1:
        placement = whole_on(own[0], name)
    else:
        placement = Placement(name, own, doubt=f"each shard reads its own {name}")
    parts = {site: stored.parts.get(site, ()) for site in placement.sites}
    ordered = _in_key_order(scan, parts)
    storing = _storing_table(scan, planning)
    node = Read(
        str(storing.name),
        storing.engine,
        tuple(field for field in scan.fields if field[1] != SHARD_NUM),
        ordered[1] if ordered else parts,
        condition,
        next((column for column, stored_as in scan.fields if stored_as == SHARD_NUM), None),
        scan.cluster.sites if scan.cluster else own,
    )
    if scan.alias and any(other.subject == name for other in planning.origins.values()):
        placement = replace(placement, subject=f"{name} AS {scan.alias}")
    planning.origins[node] = placement
    rows = Placed(node, placement, ordered[0] if ordered else None)
    if node.columns == scan.columns:
        return rows
    return rows.then(Project(node, tuple((column, column) for column in scan.columns)))


def _external(scan: Scan | FileScan, planning: Planning) -> Placed | None:
    batches = planning.environment.external(scan)
    if batches is None:
        return None
    subject = scan.path if isinstance(scan, FileScan) else str(scan.table.name)
    name = subject if subject not in planning.inputs else f"{subject}#{len(planning.inputs)}"
    planning.inputs[name] = lambda: (
        Batch({column.id: batch.arrays[stored] for column, stored in scan.fields}, batch.rows)
        for batch in batches()
    )
    return at(COORDINATOR, Input(name, scan.columns), subject)


def _storing_table(scan: Scan, planning: Planning) -> Table:
    distributed, tables = scan.table.distributed, planning.environment.catalog.tables
    return tables.get(distributed.local, scan.table) if distributed else scan.table


def _narrowed(placement: Placement, condition: Expr | None) -> Placement:
    """Without the shards that a filter on the sharding key rules out."""
    key = placement.key
    if key is None or condition is None or not key.columns or can_fail(key.formula):
        return placement
    choices = []
    for held in key.columns:
        (column,) = held.equal
        if (values := _possible_values(condition, column)) is None:
            return placement
        choices.append(values)
    if math.prod(map(len, choices)) > _MOST_KEY_VALUES:
        return placement
    reached = _sites_of(key, list(product(*choices)))
    sites = tuple(site for site in placement.sites if site in reached)
    return replace(placement, sites=sites or placement.sites[:1])


def _sites_of(key: Key, rows: list[tuple[Value, ...]]) -> set[Site]:
    parameters = [held.parameter for held in key.columns]
    arrays = {p.id: to_array([row[n] for row in rows], p.type) for n, p in enumerate(parameters)}
    keys = unsigned(evaluate(key.formula, Batch(arrays, len(rows))))
    return {key.slots[value % len(key.slots)] for value in keys.tolist()}


def _possible_values(condition: Expr, column: Column) -> set[Value] | None:
    """The values that `column` can have where the condition holds; None if there is no telling."""
    if len(parts := conjuncts(condition)) > 1:
        known = [v for part in parts if (v := _possible_values(part, column)) is not None]
        return set.intersection(*known) if known else None
    if len(parts := disjuncts(condition)) > 1:
        known = [v for part in parts if (v := _possible_values(part, column)) is not None]
        return set().union(*known) if len(known) == len(parts) else None
    if not (isinstance(condition, Call) and condition.name in ("equals", "in")):
        return None
    tested, *items = condition.args
    if condition.name == "equals" and isinstance(tested, Literal):
        tested, items = items[0], [tested]
    constants = [i for i in items if isinstance(i, Literal) and _is_exact(i.type, column.type)]
    if tested != column or len(constants) < len(items):
        return None
    return {item.value for item in constants if _fits(item.value, column.type)}


def _is_exact(constant: DataType, column: DataType) -> bool:
    inexact = (Kind.FLOAT, Kind.ARRAY, Kind.TUPLE)  # 0.0 equals -0.0, and routes differently
    return stored_alike(constant, column) and column.kind not in inexact


def _fits(value: Value, type_: DataType) -> bool:
    if not (type_.is_integer and isinstance(value, int)):
        return value is not None
    lowest = -(1 << type_.bits - 1) if type_.kind is Kind.INT else 0
    return lowest <= value < lowest + (1 << type_.bits)


def _in_key_order(
    scan: Scan, parts: Mapping[Site, tuple[Part, ...]]
) -> tuple[Column, dict[Site, tuple[Part, ...]]] | None:
    """If the parts can be read one after another in the order of a column: it, and they so."""
    first = scan.sort_key[0] if scan.sort_key else None
    name = next((stored for column, stored in scan.fields if column == first), None)
    if not isinstance(first, Column) or name is None:
        return None
    ordered = {}
    for site, own in parts.items():
        stats = [part.columns[name] for part in own]
        if any(s.has_nulls or (s.low is None and len(own) > 1) for s in stats):
            return None
        ranges: list[tuple[Any, Any, int]] = [(s.low, s.high, n) for n, s in enumerate(stats)]
        ranges.sort()
        if any(before[1] > following[0] for before, following in pairwise(ranges)):
            return None
        ordered[site] = tuple(own[n] for _, _, n in ranges)
    return first, ordered
