"""Drops the columns, and the work for them, that nothing above reads.

A shared node must serve all of its readers, so a first pass learns what they need between them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from shardjoin.plan.logical import InnerJoins, LogicalJoin, WithTotals, columns_of, keep
from shardjoin.plan.node import Node, Unary, leaves_first, unknown
from shardjoin.plan.physical import Input
from shardjoin.plan.relation import (
    Aggregate,
    Expand,
    Filter,
    Limit,
    LimitBy,
    Numbers,
    Project,
    Shared,
    Sort,
    Union,
    Values,
    Window,
)
from shardjoin.plan.resolved import FileScan, Scan
from shardjoin.plan.rules.context import RuleContext
from shardjoin.plan.scalars import WithScalars
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.expr import Column, columns_in, substitute


def prune_columns(root: Node, _: RuleContext) -> Node:
    pruning = _Pruning()
    shared = [node for node in leaves_first(root) if isinstance(node, Shared)]
    if shared:
        pruning.exactly(root, root.columns)
        for node in reversed(shared):
            pruning.only(node.input, frozenset(pruning.needs[node]))
        for node in shared:
            rows = pruning.only(node.input, frozenset(pruning.needs[node]))
            pruning.done[node] = replace(node, input=rows)
    return pruning.exactly(root, root.columns)


class _Pruning:
    def __init__(self) -> None:
        self.needs: defaultdict[Shared, set[Column]] = defaultdict(set)
        self.done: dict[Shared, Shared] = {}

    def exactly(self, node: Node, columns: Iterable[Column]) -> Node:
        """These columns, in this order."""
        wanted = tuple(columns)
        pruned = self._at_least(node, frozenset(wanted))
        if isinstance(pruned, Project):
            values = dict(pruned.items)
            return replace(pruned, items=tuple((column, values[column]) for column in wanted))
        return keep(pruned, wanted)

    def only(self, node: Node, needed: frozenset[Column]) -> Node:
        """No column but those needed, for the input of a step that may hold or move its rows."""
        pruned = self._at_least(node, needed)
        return keep(pruned, (column for column in pruned.columns if column in needed))

    def _at_least(self, node: Node, needed: frozenset[Column]) -> Node:
        checkpoint()
        match node:
            case Scan() | FileScan():
                return replace(node, fields=tuple(f for f in node.fields if f[0] in needed))
            case Values() | Numbers() | Input():
                return node
            case Shared():
                self.needs[node] |= needed & node.column_set
                return self.done.get(node, node)
            case Project():
                return self._project(node, needed)
            case Filter():
                below = needed | columns_in(node.condition)
                return replace(node, input=self._at_least(node.input, below))
            case LogicalJoin() | InnerJoins():
                return self._join(node, needed)
            case Union():
                kept = [n for n, column in enumerate(node.header) if column in needed]
                branches = [self.exactly(b, [b.columns[n] for n in kept]) for b in node.branches]
                return Union(tuple(branches), tuple(node.header[n] for n in kept))
            case WithScalars() | WithTotals():
                return node.with_inputs(tuple(self.exactly(s, s.columns) for s in node.inputs))
            case Unary():
                return self._step(node, needed)
        raise unknown(node, "which columns are needed")

    def _step(self, step: Unary, needed: frozenset[Column]) -> Node:
        if isinstance(step, Aggregate | Window):
            step = replace(step, calls=tuple(pair for pair in step.calls if pair[0] in needed))
            if isinstance(step, Window) and not step.calls:
                return self._at_least(step.input, needed)
        passed = frozenset[Column]() if isinstance(step, Aggregate) else needed
        below = passed.union(step.traits.reads, columns_of(step.expressions))
        narrow = self._at_least if _are_planned_as_one(step, step.input) else self.only
        return replace(step, input=narrow(step.input, below))

    def _join(self, node: LogicalJoin | InnerJoins, needed: frozenset[Column]) -> Node:
        below = needed | columns_of(node.conditions)
        inputs = tuple([self.only(source, below & source.column_set) for source in node.inputs])
        output = tuple(c for source in inputs for c in source.columns if c in needed)
        return replace(node, output=output).with_inputs(inputs)

    def _project(self, node: Project, needed: frozenset[Column]) -> Node:
        items = tuple(item for item in node.items if item[0] in needed)
        rows = self._at_least(node.input, columns_of(expr for _, expr in items))
        if isinstance(rows, Project) and all(isinstance(expr, Column) for _, expr in rows.items):
            sources = dict(rows.items)
            rows, items = rows.input, tuple((c, substitute(expr, sources)) for c, expr in items)
        passes_all = all(c == expr for c, expr in items) and len(items) == len(rows.columns)
        return rows if passes_all else Project(rows, items)


def _are_planned_as_one(step: Unary, below: Node) -> bool:
    """No Project may come between them: a LIMIT has to reach the shards' sort, for one."""
    if isinstance(step, Aggregate):
        return isinstance(below, Expand)
    return isinstance(step, Sort | Limit | LimitBy) and isinstance(below, Sort | LimitBy)
