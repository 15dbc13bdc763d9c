"""How many rows and bytes a physical step gives, from the statistics that parts keep.

Estimates only choose between exact plans: a bad one costs time, never rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from shardjoin.plan.keys import underlying_column
from shardjoin.plan.part import ColumnStatistics
from shardjoin.plan.physical import Exchange, JoinRows, Read
from shardjoin.plan.relation import (
    Aggregate,
    Expand,
    Filter,
    JoinKind,
    Limit,
    LimitBy,
    Node,
    Numbers,
    Project,
    Strictness,
    Union,
    Values,
)
from shardjoin.semantics.expr import Call, Column, Expr, Literal, columns_in, conjuncts

_UNKNOWN_ROWS = 1e6  # a file, or numbers() without end
_UNKNOWN_SHARE = 0.25  # of rows that pass a condition of which nothing is known
_UNKNOWN_DOMAIN = 10  # a function that is compared with a constant seldom has many values
_BELOW = {"less": True, "lessOrEquals": True, "greater": False, "greaterOrEquals": False}


@dataclass(frozen=True)
class Spread:
    """Of one column. `domain` outlives filters, so that a join sees how selective they were."""

    domain: float
    width: float
    bounds: tuple[float, float] | None = None
    table: tuple[Node, float] | None = None  # the read that it comes from, and that read's rows


@dataclass(frozen=True)
class Estimate:
    rows: float
    columns: Mapping[Column, Spread]
    unfiltered_rows: float
    skew: float = 1  # the fullest site's rows over the mean

    def spread(self, expr: Expr) -> Spread:
        if (column := underlying_column(expr)) and column in self.columns:
            return self.columns[column]
        width = expr.type.bits / 8 or (8 if expr.type.is_number or expr.type.is_temporal else 24)
        if isinstance(expr, Column):
            return Spread(self.unfiltered_rows, width)
        domain = self.domain(columns_in(expr))
        match expr:
            case Call("modulo", (_, Literal(int(divisor)))):
                domain = min(domain, abs(divisor) or 1)
        return Spread(min(domain, 256**width), width)

    def domain(self, exprs: Iterable[Expr]) -> float:
        """The columns of one table make no more combinations than it has rows."""
        tables: dict[tuple[Node, float] | None, float] = {}
        for spread in map(self.spread, exprs):
            most = spread.table[1] if spread.table else self.unfiltered_rows
            tables[spread.table] = min(tables.get(spread.table, 1) * spread.domain, most)
        return max(1, min(math.prod(tables.values()), self.unfiltered_rows))

    def groups(self, keys: Iterable[Column]) -> float:
        return min(self.rows, self.domain(keys))


class Estimates:
    def __init__(self) -> None:
        self._known: dict[Node, Estimate] = {}

    def of(self, node: Node) -> Estimate:
        if node not in self._known:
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
    return left.rows * right.rows / min(math.prod(domains), max(*domains, smaller))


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
        case Read():
            return _read(node)
        case Values():
            return _of_rows(len(node.rows))
        case Numbers(count=int(count)):
            return _of_rows(count)
        case Union():
            return _union(node, inputs)
        case JoinRows():
            return _join(node, *inputs)
    if not inputs:
        return _of_rows(_UNKNOWN_ROWS)
    below = inputs[0]
    match node:
        case Exchange():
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


def _of_rows(rows: float) -> Estimate:
    return Estimate(rows, {}, rows)


def _read(node: Read) -> Estimate:
    parts = [part for parts in node.parts.values() for part in parts]
    rows = sum(part.rows for part in parts)
    columns = {
        column: replace(_stored_spread(stored, rows), table=(node, rows))
        for column, name in node.fields
        if rows and (stored := [(p.rows, p.columns[name]) for p in parts if name in p.columns])
    }
    fullest = max(sum(part.rows for part in own) for own in node.parts.values())
    return Estimate(rows, columns, rows, fullest * len(node.parts) / rows if rows else 1)


def _stored_spread(parts: Sequence[tuple[int, ColumnStatistics]], rows: int) -> Spread:
    # Values that repeat a lot within a part most likely recur in the other parts.
    rare = sum(s.distinct for count, s in parts if s.distinct * 100 > count)
    domain = max(rare, *(s.distinct for _, s in parts))
    lows = [s.low for _, s in parts if isinstance(s.low, int)]
    highs = [s.high for _, s in parts if isinstance(s.high, int)]
    bounds = (min(lows), max(highs)) if lows and highs else None
    if bounds:
        domain = min(domain, bounds[1] - bounds[0] + 1)
    return Spread(max(domain, 1), sum(s.bytes for _, s in parts) / rows, bounds)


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
    return Estimate(below.groups(node.keys), {**below.columns, **counts}, below.domain(node.keys))


def _join(node: JoinRows, left: Estimate, right: Estimate) -> Estimate:
    rows = matches(left, right, [(key.left, key.right) for key in node.keys])
    rows *= _UNKNOWN_SHARE if node.residual else 1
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
    return Estimate(rows, {**left.columns, **right.columns}, unfiltered)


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
