"""WITH TOTALS: one more row, which travels beside the groups through every query above them.

Project          Project
   │                │
 Sort               │          The totals row meets the same expressions, windows and joins
   │                │          as the groups do, and is not filtered, sorted or limited.
Aggregate(keys)  Aggregate()   A later GROUP BY ends it.
    ╲            ╱
        Shared
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from shardjoin.plan.logical import columns_of, filtered, keep
from shardjoin.plan.node import Node
from shardjoin.plan.relation import (
    Aggregate,
    ArrayJoin,
    Filter,
    JoinKind,
    Limit,
    LimitBy,
    Project,
    Shared,
    Sort,
    Strictness,
    Union,
    Window,
)
from shardjoin.plan.resolved import Join, Select, Subquery, Unsupported
from shardjoin.plan.sorted_rows import Fill
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr, Literal, conjuncts, substitute, walk
from shardjoin.semantics.functions.calls import is_deterministic


@dataclass(frozen=True)
class Totals:
    aggregate: Aggregate  # with no keys
    keys: frozenset[Column]  # on which a filter of an outer query narrows the rows
    given: Mapping[Expr, Expr]  # the groups' other columns hold their defaults


def totals_row(root: Node, made: Mapping[Node, Totals | None]) -> Node | None:
    """`made` has the step that ends each GROUP BY of the statement, with its totals if any."""
    return _TotalsCarrier(made).row(root, ()) if any(made.values()) else None


@dataclass(frozen=True)
class _TotalsCarrier:
    made: Mapping[Node, Totals | None]

    def row(self, node: Node, filters: Sequence[Expr]) -> Node | None:
        """`filters` stand above. ClickHouse moves those on keys below the totals, and so do we."""
        filters = [test for test in filters if columns_of([test]) <= set(node.columns)]
        if node in self.made:
            return _made(totals, node, filters) if (totals := self.made[node]) else None
        match node:
            case Filter():
                return self.row(node.input, [*filters, *conjuncts(node.condition)])
            case Sort() | Shared():
                return self.row(node.input, filters)
            case Limit() | LimitBy() | Fill():
                return self.row(node.input, ())
            case Aggregate():  # DISTINCT
                return (row := self.row(node.input, filters)) and keep(row, node.columns)
            case Project():
                below = [substitute(test, dict(node.items)) for test in filters]
                return (row := self.row(node.input, below)) and replace(node, input=row)
            case Select() | Window():
                row = self.row(node.input, filters if isinstance(node, Select) else ())
                return row and replace(node, input=row)
            case ArrayJoin():
                row = self.row(node.input, filters)
                return row and Limit(replace(node, input=row, keep_empty=True), 1)
            case Join():
                return self._joined(node, filters)
            case Union():
                return self._first(node, filters)
        if node.inputs and not isinstance(node, Unsupported):
            raise Error(Code.LOGICAL_ERROR, f"Totals cannot pass {type(node).__name__}")
        return None

    def _joined(self, join: Join, filters: Sequence[Expr]) -> Node | None:
        """The sides' totals are put side by side, with defaults for a side that has none."""
        left = self.row(join.left, filters if join.kind in (JoinKind.INNER, JoinKind.LEFT) else ())
        right = self.row(
            join.right, filters if join.kind in (JoinKind.INNER, JoinKind.RIGHT) else ()
        )
        if left and right:
            return Join(left, right, JoinKind.INNER, Strictness.ALL, is_global=True)
        return (row := left or right) and _with_defaults(row, join.columns, {})

    def _first(self, union: Union, filters: Sequence[Expr]) -> Node | None:
        for branch in union.branches:
            own = dict(zip(union.header, branch.columns, strict=True))
            if row := self.row(branch, [substitute(test, own) for test in filters]):
                return Project(row, tuple(own.items()))
        return None


def _made(totals: Totals, groups: Node, filters: Sequence[Expr]) -> Node:
    on_keys = (t for t in filters if columns_of([t]) <= totals.keys and _is_plain(t))
    row = replace(totals.aggregate, input=filtered(totals.aggregate.input, on_keys))
    return _with_defaults(row, groups.columns, totals.given)


def _is_plain(test: Expr) -> bool:
    return is_deterministic(test) and not any(isinstance(node, Subquery) for node in walk(test))


def _with_defaults(row: Node, columns: Sequence[Column], given: Mapping[Expr, Expr]) -> Node:
    known = dict(given)
    known.update(zip(row.columns, row.columns, strict=True))
    items = ((c, known.get(c) or Literal(c.type.default, c.type)) for c in columns)
    return Project(row, tuple(items))
