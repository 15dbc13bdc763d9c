"""Limits on what a whole query reads, and on the size of its steps.

A server enforces them on what it runs, which on this route is one read at a time. Our operators
spill where a server's would fail. So a query that may reach such a limit is left to the servers.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from shardjoin.coordinator.shuffle.declined import declined
from shardjoin.plan.node import Node, Unary
from shardjoin.plan.relation import (
    Aggregate,
    ArrayJoin,
    Expand,
    Numbers,
    Sort,
    Union,
    Values,
    Window,
)
from shardjoin.plan.resolved import In, Join, Query, Scan, Subquery
from shardjoin.plan.sorted_rows import Fill
from shardjoin.rewriter.catalog import TableName
from shardjoin.semantics.expr import walk
from shardjoin.upstream.parts import Size

_STEPS = ("in_join", "in_set", "in_distinct", "to_group_by", "to_sort", "to_read", "to_read_leaf")
# max_bytes_in_join is what an actor spills past.
LIMITS = frozenset(f"max_{unit}_{step}" for step in _STEPS for unit in ("rows", "bytes")) - {
    "max_bytes_in_join",
    "max_bytes_to_group_by",
}


def require_within_limits(
    query: Query, settings: Mapping[str, str], sizes: Mapping[TableName, Size]
) -> None:
    limits = {name: int(settings[name]) for name in LIMITS if settings.get(name, "0") != "0"}
    if not limits:
        return
    nodes = [node for root in filter(None, (query.root, query.totals)) for node in _steps(root)]
    nodes = list(dict.fromkeys(nodes))
    scans = [_size(node, sizes) for node in nodes if isinstance(node, Scan | Numbers)]
    read = sum(rows for rows, _ in scans), sum(size for _, size in scans)
    demands = [("to_read", *read), ("to_read_leaf", *read)]
    # What a row takes in a server's hash table is not known.
    demands += (
        (step, _most_rows(held, sizes), math.inf) for node in nodes for step, held in _held(node)
    )
    for step, rows, size in demands:
        for name, demand in ((f"max_rows_{step}", rows), (f"max_bytes_{step}", size)):
            if demand > limits.get(name, math.inf):
                raise declined(f"it may pass {name}, which only the servers enforce")


def _steps(root: Node) -> Iterator[Node]:
    """Those of subqueries too."""
    for node in root.walk():
        yield node
        for expr in (part for whole in node.expressions for part in walk(whole)):
            yield from _steps(expr.query) if isinstance(expr, Subquery) else ()


def _held(node: Node) -> Iterator[tuple[str, Node]]:
    """The limits that bind this step, each with the rows that it counts."""
    if isinstance(node, Join):
        yield "in_join", node.right
    elif isinstance(node, Aggregate) and node.keys:
        yield "to_group_by" if node.calls or node.says_group_by else "in_distinct", node.input
    elif isinstance(node, Sort | Window):
        yield "to_sort", node.input
    for expr in (part for whole in node.expressions for part in walk(whole)):
        if isinstance(expr, In):
            yield "in_set", expr.query


def _most_rows(node: Node, sizes: Mapping[TableName, Size]) -> float:
    if isinstance(node, Scan | Numbers):
        return _size(node, sizes)[0]
    if isinstance(node, Values):
        return len(node.rows)
    if isinstance(node, Unary | Union) and not isinstance(node, ArrayJoin | Expand | Fill):
        return sum(_most_rows(source, sizes) for source in node.inputs)
    if isinstance(node, Join):
        left, right = (_most_rows(side, sizes) + 1 for side in node.inputs)
        return left * right
    return math.inf


def _size(node: Scan | Numbers, sizes: Mapping[TableName, Size]) -> tuple[float, float]:
    """A table with no parts may be a view, or of any other engine."""
    if isinstance(node, Numbers):
        return (math.inf, math.inf) if node.count is None else (node.count, 8 * node.count)
    size = sizes.get(node.table.name)
    return size if size and size.rows else (math.inf, math.inf)
