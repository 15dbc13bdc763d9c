"""How many rows and bytes a step gives, from the statistics that parts keep.

Estimates only choose between exact plans: a bad one costs time, never rows.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from shardjoin.plan.keys import as_equality, split_keys, underlying_column
from shardjoin.plan.logical import InnerJoins, LogicalJoin, WithTotals
from shardjoin.plan.node import Node, Unary, unknown
from shardjoin.plan.physical import Exchange, JoinRows, KeptCopy, SourceRead
from shardjoin.plan.relation import (
    Aggregate,
    Binary,
    Expand,
    Filter,
    JoinKind,
    Limit,
    LimitBy,
    Numbers,
    Project,
    Strictness,
    Union,
    Values,
)
from shardjoin.plan.resolved import FileScan, Scan
from shardjoin.plan.scalars import WithScalars
from shardjoin.plan.statistics import UNKNOWN_ROWS, Estimate, Spread
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.expr import Call, Column, Expr, Literal, columns_in, conjuncts

_MOST_ROWS = 1e30  # a long chain of joins must not overflow
_UNKNOWN_SHARE = 0.25  # of rows that pass a condition of which nothing is known
_UNKNOWN_DOMAIN = 10  # a function that is compared with a constant seldom has many values
_BELOW = {"less": True, "lessOrEquals": True, "greater": False, "greaterOrEquals": False}


class Estimates:
    def __init__(self, of_scan: Callable[[Scan | FileScan], Estimate]) -> None:
        self._of_scan = of_scan
        self._known: dict[Node, Estimate] = {}

    def of(self, node: Node) -> Estimate:
        if node not in self._known:
            checkpoint()
            if isinstance(node, Scan | FileScan):
                self._known[node] = self._of_scan(node)
            else:
                self._known[node] = _estimate(node, [self.of(source) for source in node.inputs])
        return self._known[node]

    def bytes(self, node: Node) -> float:
        estimate = self.of(node)
        return estimate.rows * max(1, sum(estimate.spread(c).width for c in node.columns))


def matches(left: Estimate, right: Estimate, keys: Sequence[tuple[Expr, Expr]]) -> float:
    """The rows of an inner join, if one side's keys are among the other's."""
    if not keys:
        return left.rows * right.rows
    pairs = [(left.spread(a), right.spread(b)) for a, b in keys]
    domains = [max(_contending(a, left.rows, b), _contending(b, right.rows, a)) for a, b in pairs]
    # The columns of a composite key are seldom independent.
    smaller = min(left.unfiltered_rows, right.unfiltered_rows)
    return left.rows * right.rows / max(min(math.prod(domains), max(*domains, smaller)), 1)


def _contending(key: Spread, rows: float, other: Spread) -> float:
    """The values that a side's rows are drawn from.

    A calendar spans centuries and the sales a few years, but a filter on it means those years.
    """
    if not (key.bounds and other.bounds):
        return max(key.domain, 1)
    shared = min(key.bounds[1], other.bounds[1]) - max(key.bounds[0], other.bounds[0]) + 1
    share = shared / (key.bounds[1] - key.bounds[0] + 1)
    return max(key.domain * share, min(key.domain, rows), 1)


def _estimate(node: Node, inputs: list[Estimate]) -> Estimate:
    match node:
        case SourceRead():
            return node.estimate()
        case Values():
            return Estimate.of_rows(len(node.rows))
        case Numbers():
            return Estimate.of_rows(UNKNOWN_ROWS if node.count is None else node.count)
        case Union():
            return _union(node, inputs)
        case JoinRows():
            keys = [(key.left, key.right) for key in node.keys]
            return _join(node, inputs, keys, has_residual=node.residual is not None)
        case LogicalJoin():
            pairs, rest = split_keys(node.conditions, node.left.column_set, node.right.column_set)
            return _join(node, inputs, [(k.left, k.right) for k in pairs], has_residual=bool(rest))
        case InnerJoins():
            return _inner_joins(node, inputs)
        case WithScalars() | WithTotals():
            return inputs[0]
        case Unary():
            return _step(node, inputs[0])
    raise unknown(node, "how many rows there are")


def _step(node: Unary, below: Estimate) -> Estimate:
    """A step that is not named here is taken to give about as many rows as it gets."""
    match node:
        case Exchange() | KeptCopy():
            return replace(below, skew=1)
        case Filter():
            return replace(below, rows=below.rows * _share(node.condition, below))
        case Project():
            return replace(below, columns={c: below.spread(expr) for c, expr in node.items})
        case Aggregate():
            return _aggregate(node, below)
        case Expand():
            return _expand(node, below)
        case Limit(count=int(count)):
            return replace(below, rows=min(below.rows, count))
        case LimitBy():
            return replace(below, rows=min(below.rows, below.groups(node.keys) * node.count))
    return below


def _union(node: Union, branches: Sequence[Estimate]) -> Estimate:
    by_branch = [map(e.spread, b.columns) for e, b in zip(branches, node.branches, strict=True)]
    columns = dict(zip(node.header, map(_together, zip(*by_branch, strict=True)), strict=True))
    rows = sum(branch.rows for branch in branches)
    return Estimate(rows, columns, sum(branch.unfiltered_rows for branch in branches))


def _together(spreads: Sequence[Spread]) -> Spread:
    """With no bounds to go by, branches are taken to share values, as facts share their keys."""
    domains, width = [s.domain for s in spreads], max(s.width for s in spreads)
    ends = [end for spread in spreads for end in spread.bounds or ()]
    if len(ends) < 2 * len(spreads):
        return Spread(max(domains), width)
    return Spread(min(sum(domains), max(ends) - min(ends) + 1), width, (min(ends), max(ends)))


def _expand(node: Expand, below: Estimate) -> Estimate:
    keys = {new: below.spread(source) for new, source in node.keys}
    sets = len(node.sets)
    columns = {**below.columns, **keys, node.set_number: Spread(sets, 8)}
    return Estimate(below.rows * sets, columns, below.unfiltered_rows * sets, below.skew)


def _aggregate(node: Aggregate, below: Estimate) -> Estimate:
    # The groups' sizes add up to the rows, so only so many of them can differ.
    sizes = Spread(math.sqrt(2 * below.unfiltered_rows) + 1, 8)
    counts = {c: sizes for c, call in node.calls if call.name == "count" and c not in below.columns}
    keys = {c: replace(below.columns[c], frequent_share=0) for c in node.keys if c in below.columns}
    columns = {**below.columns, **keys, **counts}
    return Estimate(below.groups(node.keys), columns, below.domain(node.keys))


def _inner_joins(node: InnerJoins, members: list[Estimate]) -> Estimate:
    """All combinations of rows, times the share that the keys of each pair of members leave."""
    owners = {column: n for n, member in enumerate(node.members) for column in member.columns}

    def owner(expr: Expr) -> int:
        return max((owners[column] for column in columns_in(expr)), default=0)

    keys: defaultdict[tuple[int, int], list[tuple[Expr, Expr]]] = defaultdict(list)
    for pair in filter(None, map(as_equality, node.conditions)):
        earlier, later = sorted((pair.left, pair.right), key=owner)
        keys[owner(earlier), owner(later)].append((earlier, later))
    sizes = [max(member.rows, 1) for member in members]
    logarithm = sum(map(math.log, sizes))  # the product itself may overflow
    for (a, b), pairs in keys.items():
        if a != b:
            sides = replace(members[a], rows=sizes[a]), replace(members[b], rows=sizes[b])
            logarithm += math.log(matches(*sides, pairs) / (sizes[a] * sizes[b]))
    rows = math.exp(min(logarithm, math.log(_MOST_ROWS)))
    columns = {c: spread for member in members for c, spread in member.columns.items()}
    return Estimate(rows, columns, max(rows, *(member.unfiltered_rows for member in members)))


def _join(
    node: Binary,
    sides: list[Estimate],
    keys: Sequence[tuple[Expr, Expr]],
    *,
    has_residual: bool,
) -> Estimate:
    left, right = sides
    rows = min(matches(left, right, keys), _MOST_ROWS) * (_UNKNOWN_SHARE if has_residual else 1)
    kept = {JoinKind.LEFT: left.rows, JoinKind.RIGHT: right.rows}.get(node.kind)
    if node.strictness is Strictness.ALL:
        rows = (
            max(rows, left.rows, right.rows) if node.kind is JoinKind.FULL else max(rows, kept or 0)
        )
    elif node.strictness is Strictness.SEMI or kept is None:
        rows = min(rows, left.rows if kept is None else kept)
    else:
        rows = kept
    unfiltered = max(left.unfiltered_rows, right.unfiltered_rows, rows)
    columns = {c: s.columns[c] for s in (left, right) for c in node.columns if c in s.columns}
    return Estimate(rows, columns, unfiltered)


def _share(condition: Expr, rows: Estimate) -> float:
    """The share of rows that pass."""
    if not isinstance(condition, Call):
        return float(bool(condition.value)) if isinstance(condition, Literal) else 0.5
    match condition.name, condition.args:
        case "and", _:
            return _share_of_all(conjuncts(condition), rows)
        case "or", branches:
            return min(1.0, sum(_share(branch, rows) for branch in branches))
        case "not", (negated,):
            return max(0.05, 1 - _share(negated, rows))
        case "equals" | "in", (tested, *items):
            domain = max(rows.spread(tested).domain, rows.spread(items[0]).domain if items else 1)
            if not any(map(underlying_column, condition.args)):
                domain = min(domain, _UNKNOWN_DOMAIN)
            return min(1.0, len(items) / max(domain, 1))
        case "_inSet", (tested, Literal(tuple(members))):
            return min(1.0, len(members) / max(rows.spread(tested).domain, 1))
        case "notEquals" | "notIn" | "notLike" | "isNotNull", _:
            return 0.9
        case "like" | "ilike" | "startsWith" | "endsWith", _:
            return 0.1
    cut = _cut(condition, rows)
    return _UNKNOWN_SHARE if cut is None else 1 - cut[1]


def _share_of_all(conditions: list[Expr], rows: Estimate) -> float:
    """Two bounds on one column are not independent: each cuts its end off the range."""
    share = 1.0
    remaining: dict[Column, float] = {}
    for condition in conditions:
        if cut := _cut(condition, rows):
            remaining[cut[0]] = remaining.get(cut[0], 1.0) - cut[1]
        else:
            share *= _share(condition, rows)
    return share * math.prod(max(left, 0.001) for left in remaining.values())


def _cut(condition: Expr, rows: Estimate) -> tuple[Column, float] | None:
    """For a column compared with a constant, the share of its range that this rules out."""
    match condition:
        case Call(name, (tested, Literal(int(value)))) if name in _BELOW:
            if (column := underlying_column(tested)) and (bounds := rows.spread(column).bounds):
                below = (value - bounds[0]) / (bounds[1] - bounds[0] + 1)
                return column, min(max(1 - below if _BELOW[name] else below, 0.0), 0.999)
    return None
