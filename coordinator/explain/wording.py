"""What EXPLAIN calls each step of a plan: ClickHouse's word where the step is the same."""

from __future__ import annotations

from collections.abc import Iterable

from shardjoin.plan.logical import WithTotals
from shardjoin.plan.merging import MergeRows
from shardjoin.plan.node import Node, Unary, unknown
from shardjoin.plan.physical import Exchange, JoinRows, KeptCopy, SourceRead
from shardjoin.plan.relation import (
    Aggregate,
    ArrayJoin,
    Expand,
    Filter,
    Limit,
    LimitBy,
    Numbers,
    Phase,
    Project,
    Shared,
    Sort,
    Union,
    Values,
    Window,
)
from shardjoin.plan.scalars import WithScalars
from shardjoin.plan.sorted_rows import Fill, Numbered
from shardjoin.plan.topology import site_name
from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.wording import shortened


def describe(node: Node) -> tuple[str, str]:
    """The step's name, and what it does."""
    match node:
        case SourceRead():
            return node.describe()
        case Values():
            return "ReadFromValues", f"{len(node.rows)} rows"
        case Numbers():
            return (
                "ReadFromSystemNumbers",
                f"{'endless' if node.count is None else node.count} rows",
            )
        case Exchange():
            return "Exchange", _exchange(node)
        case JoinRows():
            return "Join", _join(node)
        case Filter():
            return "Filter", str(node.condition)
        case Project():
            return "Expression", _listed(_item(column, expr) for column, expr in node.items)
        case Aggregate():
            return _aggregate(node)
        case Sort():
            return "Sorting", _listed(node.keys) + _clause("; first", node.limit)
        case Fill():
            keys = ", ".join(str(key.order) for key in node.keys)
            return "Filling", keys + _clause(" for each", _listed(node.within) or None)
        case Limit():
            ties = " WITH TIES" * bool(node.ties)
            count = "all" if node.count is None else node.count
            return "Limit", f"{count}{_clause(' OFFSET', node.offset or None)}{ties}"
        case LimitBy():
            offset = _clause(" OFFSET", node.offset or None)
            return "LimitBy", f"{node.count}{offset} BY {_listed(node.keys)}"
        case Window():
            over = _clause(" PARTITION BY", _listed(node.partition) or None)
            over += _clause(" ORDER BY", _listed(node.order) or None)
            return "Window", _listed(call for _, call in node.calls) + over
        case Expand():
            return "GroupingSets", _listed(f"({_listed(keys)})" for keys in node.sets)
        case ArrayJoin():
            return "ArrayJoin", _listed(array for _, array in node.items)
        case Union():
            return "Union", ""
        case Shared():
            return "Shared", f"computed once on {_listed(map(site_name, node.sites))}"
        case WithScalars():
            return "Scalars", _listed(node.values)
        case WithTotals():
            return "Totals", ""
        case MergeRows():
            within = _clause(" within", _listed(node.partition) or None)
            return f"{node.rule.merging.value}Final", f"by {_listed(node.key) or 'no key'}{within}"
        case KeptCopy():
            return "KeptCopy", f"broadcast once to {_listed(map(site_name, node.targets))}"
        case Numbered():
            return "Numbering", str(node.position)
        case Unary():
            return type(node).__name__, _listed(node.traits.together or ())
    raise unknown(node, "a description")


def _exchange(node: Exchange) -> str:
    how = _clause(" by", node.key) + _clause(" in the order", _listed(node.order) or None)
    sources, targets = (_listed(map(site_name, sites)) for sites in (node.sources, node.targets))
    return f"{node.movement.value}{how}: {sources} → {targets}"


def _join(node: JoinRows) -> str:
    asof = node.asof and f"{node.asof.operator}({node.asof.left}, {node.asof.right})"
    on = " AND ".join(str(part) for part in (*node.keys, asof, node.residual) if part)
    kind = f"{node.strictness.value} {node.kind.value} ON {on}" if on else "CROSS"
    if not on and (node.strictness.value, node.kind.value) != ("ALL", "INNER"):
        kind = f"{node.strictness.value} {node.kind.value}"
    algorithm = "merge of sorted parts" if node.presorted else node.algorithm.value
    kind += "; sides swapped" * node.swapped
    return f"{kind}; algorithm: {algorithm}{'; runtime filter' * node.sends_keys}"


def _aggregate(node: Aggregate) -> tuple[str, str]:
    keys = _listed(node.keys)
    if not node.calls and keys:
        return "Distinct", f"{keys}{'; partial' * (node.phase is Phase.PARTIAL)}"
    text = _listed(call for _, call in node.calls) + _clause(" by", keys or None)
    if node.phase is Phase.FINAL:
        return "MergingAggregated", text
    return "Aggregating", text + "; partial" * (node.phase is Phase.PARTIAL)


def _item(column: Column, expr: Expr) -> str:
    label = shortened(str(expr))
    is_own_name = column == expr if isinstance(expr, Column) else column.id.startswith(label)
    return str(expr) if is_own_name else f"{expr} AS {column}"


def _clause(word: str, value: object) -> str:
    return "" if value is None else f"{word} {value}"


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
