"""Drops the columns, and the work for them, that nothing above reads."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from shardjoin.plan.logical import LogicalJoin, columns_of, keep
from shardjoin.plan.relation import (
    Aggregate,
    ArrayJoin,
    Expand,
    Fill,
    Filter,
    Limit,
    LimitBy,
    Node,
    Project,
    Sort,
    Union,
    Window,
)
from shardjoin.plan.resolved import FileScan, Scan
from shardjoin.semantics.expr import AggregateCall, Column, columns_in, substitute


def prune(node: Node, columns: Iterable[Column]) -> Node:
    """Exactly `columns`, in that order."""
    wanted = tuple(columns)
    pruned = _at_least(node, frozenset(wanted))
    if isinstance(pruned, Project):
        values = dict(pruned.items)
        return replace(pruned, items=tuple((column, values[column]) for column in wanted))
    return keep(pruned, wanted)


def _only(node: Node, needed: frozenset[Column]) -> Node:
    """No column but those needed, for the input of a step that may hold or move its rows."""
    pruned = _at_least(node, needed)
    return keep(pruned, (column for column in pruned.columns if column in needed))


def _at_least(node: Node, needed: frozenset[Column]) -> Node:
    match node:
        case Scan() | FileScan():
            return replace(node, fields=tuple(f for f in node.fields if f[0] in needed))
        case Project():
            return _project(node, needed)
        case Filter():
            return replace(node, input=_at_least(node.input, needed | columns_in(node.condition)))
        case LogicalJoin():
            below = needed | columns_of(node.conditions)
            left, right = _only(node.left, below), _only(node.right, below)
            output = tuple(c for c in left.columns + right.columns if c in needed)
            return replace(node, left=left, right=right, output=output)
        case Union():
            kept = [n for n, column in enumerate(node.header) if column in needed]
            branches = (prune(b, (b.columns[n] for n in kept)) for b in node.branches)
            return Union(tuple(branches), tuple(node.header[n] for n in kept))
        case Aggregate():
            calls = tuple(pair for pair in node.calls if pair[0] in needed)
            below = _arguments(calls).union(node.keys)
            # Nothing comes between an Expand and its Aggregate, which are planned as one.
            narrow = _at_least if isinstance(node.input, Expand) else _only
            return replace(node, input=narrow(node.input, below), calls=calls)
        case Window():
            return _window(node, needed)
        case Sort() | Limit() | LimitBy():
            # No Project comes between these, so that a LIMIT can reach the shards' sort.
            narrow = _at_least if isinstance(node.input, Sort | LimitBy) else _only
            return replace(node, input=narrow(node.input, needed.union(_own_inputs(node))))
    below = needed.union(_own_inputs(node))
    return node.with_inputs(tuple(_only(source, below) for source in node.inputs))


def _project(node: Project, needed: frozenset[Column]) -> Node:
    items = tuple(item for item in node.items if item[0] in needed)
    rows = _at_least(node.input, columns_of(expr for _, expr in items))
    if isinstance(rows, Project) and all(isinstance(expr, Column) for _, expr in rows.items):
        sources = dict(rows.items)
        rows, items = rows.input, tuple((c, substitute(expr, sources)) for c, expr in items)
    passes_all = all(column == expr for column, expr in items) and len(items) == len(rows.columns)
    return rows if passes_all else Project(rows, items)


def _window(node: Window, needed: frozenset[Column]) -> Node:
    calls = tuple(pair for pair in node.calls if pair[0] in needed)
    if not calls:
        return _at_least(node.input, needed)
    below = needed.union(_arguments(calls), node.partition, (key.column for key in node.order))
    return replace(node, input=_only(node.input, below), calls=calls)


def _arguments(calls: Iterable[tuple[Column, AggregateCall]]) -> frozenset[Column]:
    return frozenset(column for _, call in calls for column in call.inputs)


def _own_inputs(node: Node) -> Iterable[Column]:
    match node:
        case Sort():
            return (key.column for key in node.keys)
        case Limit():
            return node.ties
        case LimitBy():
            return node.keys
        case Fill():
            return (node.key.column, *node.within)
        case ArrayJoin():
            return (array for _, array in node.items)
        case Expand():
            return (source for _, source in node.keys)
    return ()
