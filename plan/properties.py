"""What is known of a node's rows besides where they lie: order, unique keys, determinism.

Each answer may say less than is true, and never more.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from shardjoin.plan.keys import underlying_column
from shardjoin.plan.logical import InnerJoins, LogicalJoin, WithTotals
from shardjoin.plan.node import Node, Unary, unknown
from shardjoin.plan.physical import Exchange, Input, JoinRows, SourceRead
from shardjoin.plan.relation import (
    Aggregate,
    JoinKind,
    LimitBy,
    Numbers,
    Phase,
    Project,
    Sort,
    SortKey,
    Strictness,
    Union,
    Values,
    Window,
)
from shardjoin.plan.resolved import FileScan, Scan
from shardjoin.plan.scalars import WithScalars
from shardjoin.semantics.expr import Column
from shardjoin.semantics.functions import is_deterministic

_LOGICAL_LEAVES = Scan | FileScan | Values | Numbers | Input
_INTERLEAVING = LogicalJoin | InnerJoins | JoinRows | Union  # their rows come in any order


@dataclass(frozen=True)
class Order:
    """How the rows of each site are ordered."""

    keys: tuple[SortKey, ...]  # as many of the first as are still among the columns
    is_stored: bool = False  # they only happen to lie so, and the first key has no NULL

    def begins_with(self, keys: tuple[SortKey, ...]) -> bool:
        return self.keys[: len(keys)] == keys


def order_of(node: Node) -> Order | None:
    match node:
        case Sort():
            return Order(node.keys)
        case SourceRead():
            return Order(node.order, is_stored=True) if node.order else None
        case Exchange(order=()):
            order = order_of(node.input) if len(node.sources) == 1 else None
            return order if order and not order.is_stored else None
        case Exchange():
            return Order(node.order)
        case WithScalars() | WithTotals():
            return order_of(node.input)
        case Project():
            order = order_of(node.input)
            return order and replace(order, keys=_projected(order.keys, node))
        case Window():  # a logical one has yet to sort its input
            order = order_of(node.input)
            return order if order and order.begins_with(node.sort_keys) else None
        case Unary():
            return order_of(node.input) if node.traits.keeps_order else None
    if isinstance(node, _LOGICAL_LEAVES | _INTERLEAVING):
        return None
    raise unknown(node, "the order of rows")


def is_sorted(node: Node) -> bool:
    """Whether its rows are in an order that the query asked for, and may rely on."""
    order = order_of(node)
    return order is not None and not order.is_stored


def unique_keys(node: Node) -> list[frozenset[Column]]:
    """Of a logical plan: sets of columns on which no two rows agree."""
    match node:
        case Aggregate():
            return [] if node.phase is Phase.PARTIAL else [frozenset(node.keys)]
        case LimitBy(count=1):
            return [frozenset(node.keys), *unique_keys(node.input)]
        case Project():
            names = {expr: column for column, expr in node.items if isinstance(expr, Column)}
            kept = (key for key in unique_keys(node.input) if key <= names.keys())
            return [frozenset(names[column] for column in key) for key in kept]
        case Unary():
            return [] if node.traits.adds_rows else _among(unique_keys(node.input), node)
        case LogicalJoin(kind=JoinKind.LEFT) if node.strictness is not Strictness.ALL:
            return _among(unique_keys(node.left), node)
    if isinstance(node, _LOGICAL_LEAVES | _INTERLEAVING | WithScalars | WithTotals):
        return []
    raise unknown(node, "the unique keys")


def is_repeatable(root: Node) -> bool:
    """Whether every expression in the plan gives the same values each time that it runs."""
    return all(is_deterministic(expr) for node in root.walk() for expr in node.expressions)


def gives_the_same_rows(join: JoinRows) -> bool:
    """In whatever order its inputs come: it shows nothing of a match chosen among several."""
    kept = {JoinKind.LEFT: join.left, JoinKind.RIGHT: join.right}.get(join.kind)
    return join.strictness is Strictness.ALL or bool(kept and join.column_set <= kept.column_set)


def uses_order(step: Unary) -> bool:
    """Functions such as rowNumberInAllBlocks see the order of their rows too."""
    return step.traits.uses_order or not all(map(is_deterministic, step.expressions))


def _among(keys: Iterable[frozenset[Column]], node: Node) -> list[frozenset[Column]]:
    return [key for key in keys if key <= node.column_set]


def _projected(keys: tuple[SortKey, ...], step: Project) -> tuple[SortKey, ...]:
    names = {underlying_column(expr): column for column, expr in reversed(step.items)}
    names |= {column: column for column, expr in step.items if column == expr}
    kept: list[SortKey] = []
    for key in keys:
        if key.column not in names:
            break
        kept.append(replace(key, column=names[key.column]))
    return tuple(kept)
