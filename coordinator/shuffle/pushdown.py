"""Moves into a resolved query's scans what the servers are to compute.

From here on, the name of a scan's field is the SQL that gives it. An expression over one table
becomes one more field, and its column is carried up to the step that wants it:

    Project f(a.x), b.y            Project c, b.y
    └── Join                       └── Join
        ├── Scan a: k, x               ├── Scan a: k, x, f(x) AS c
        └── Scan b: k, y               └── Scan b: k, y

Where an outer join fills in `x`, f of a default is not f's default. So the servers are asked for
that value, and it takes the place of `c` in the rows that did not match. What only the servers can
compute must move, or the query is declined. What we can compute too is moved only if it makes a
number of a string or an array, and so leaves less to send.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import count

from shardjoin.coordinator.shuffle.declined import declined
from shardjoin.coordinator.shuffle.printing import ReadPrinter, Worded
from shardjoin.coordinator.shuffle.wording import Wording
from shardjoin.plan.logical import extend, keep
from shardjoin.plan.merging import MergeRows
from shardjoin.plan.node import Node, over
from shardjoin.plan.part import PART_OFFSET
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
    Window,
)
from shardjoin.plan.resolved import SHARD_NUM, Join, Opaque, Query, Scan, Select, Subquery
from shardjoin.rewriter.resolve.merging import AGE
from shardjoin.rewriter.resolve.scope import label_of
from shardjoin.rewriter.sql import quote_identifier
from shardjoin.semantics.engines import Merging
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import TRUE, Call, Column, Expr, columns_in, substitute, walk
from shardjoin.semantics.functions import call, can_fail, cast, is_deterministic
from shardjoin.semantics.types import DataType, Kind
from shardjoin.semantics.wording import shortened

# Each of their rows is one of their input's, with all of its columns.
_PASS_ROWS_ON = (Filter, Select, Sort, Limit, LimitBy, Window, ArrayJoin)


def rewrite_query(query: Query, change: Callable[[Node], Node]) -> Query:
    """`rewrite`, for the totals and the subqueries in expressions too."""
    done: dict[Node, Node] = {}

    def subqueries(expr: Expr) -> Expr:
        if expr.children:
            expr = expr.with_children(tuple(map(subqueries, expr.children)))
        return replace(expr, query=changed(expr.query)) if isinstance(expr, Subquery) else expr

    def changed(node: Node) -> Node:
        if node not in done:
            copy = over(node, [changed(source) for source in node.inputs])
            if any(isinstance(e, Subquery) for expr in node.expressions for e in walk(expr)):
                copy = copy.with_expressions(subqueries)
            done[node] = change(copy)
        return done[node]

    return replace(query, root=changed(query.root), totals=query.totals and changed(query.totals))


def with_sql_names(node: Node) -> Node:
    """The shard's number and a row's age are not columns upstream, and keep their names."""
    if not isinstance(node, Scan):
        return node
    own = {name: name for name in (SHARD_NUM, *AGE)} | {PART_OFFSET: "_part_offset"}
    named = ((column, own.get(name) or quote_identifier(name)) for column, name in node.fields)
    return replace(node, fields=tuple(named))


def printer_for(fields: tuple[tuple[Column, str], ...], wording: Wording) -> ReadPrinter:
    return ReadPrinter({column: sql for column, sql in fields if sql != SHARD_NUM}, wording.of)


def origin(expr: Expr, rows: Node) -> tuple[Scan, Expr] | None:
    """The one scan below `rows` that the expression reads, and the expression over its fields."""
    for node in rows.walk():
        if isinstance(node, Project):
            expr = substitute(expr, dict(node.items))
        elif isinstance(node, Scan) and columns_in(expr) and columns_in(expr) <= node.column_set:
            return node, expr
    return None


class ExpressionPushdown:
    """`is_foreign` tells the types that should not leave the servers, whatever their size.

    `for_defaults` gives an expression's value where each of its columns has its type's default.
    """

    def __init__(
        self,
        wording: Wording,
        is_foreign: Callable[[DataType], bool],
        for_defaults: Callable[[Expr], Expr | None],
    ) -> None:
        self._wording, self._is_foreign, self._for_defaults = wording, is_foreign, for_defaults
        self._numbers = count(1)

    def step(self, node: Node) -> Node:
        if not node.expressions:
            return node
        inputs = list(node.inputs)

        def moved(expr: Expr) -> Expr:
            if _is_unread_padding(expr):
                return expr.children[0]
            if self._should_move(expr, node):
                for position, source in enumerate(inputs):
                    if found := self._computed_by(source, expr):
                        inputs[position] = found[0]
                        return found[1]
            if isinstance(expr, Worded):
                raise _stuck(expr)
            return expr.with_children(tuple(map(moved, expr.children))) if expr.children else expr

        return keep(over(node.with_expressions(moved), inputs), node.columns)

    def _should_move(self, expr: Expr, node: Node) -> bool:
        """What stands around a servers' function goes with it, since it may guard its rows."""
        if _needs_servers(expr):
            is_list = isinstance(expr, Call) and expr.name == "and" and expr in node.expressions
            return not is_list or isinstance(node, Project)  # conditions move one by one
        return isinstance(node, Project) and self._gains(expr)

    def _gains(self, expr: Expr) -> bool:
        if not isinstance(expr, Call) or self._is_foreign(expr.type) or can_fail(expr):
            return False
        read = [column.type for column in columns_in(expr)]
        is_narrower = any(map(_is_long, read)) and not _is_long(expr.type)
        return is_narrower or any(map(self._is_foreign, read))

    def _computed_by(self, node: Node, expr: Expr) -> tuple[Node, Column] | None:
        """The node with one more column, which holds the expression, if a scan can give that."""
        read = columns_in(expr)
        if not (read and read <= node.column_set):
            return None
        if isinstance(node, Scan):
            return self._as_field(node, expr)
        below = substitute(expr, dict(node.items)) if isinstance(node, Project) else expr
        for position in _unchanged_inputs(node):
            if found := self._computed_by(node.inputs[position], below):
                inputs = (*node.inputs[:position], found[0], *node.inputs[position + 1 :])
                return _passing(node.with_inputs(inputs), found[1]), found[1]
        return (
            self._filled_in(node, expr) if isinstance(node, Join) and _needs_servers(expr) else None
        )

    def _filled_in(self, join: Join, expr: Expr) -> tuple[Node, Column] | None:
        for position, side in enumerate(join.inputs):
            found = position not in _unchanged_inputs(join) and self._computed_by(side, expr)
            if found and (filler := self._for_defaults(expr)):
                is_own = self._column("matched", TRUE.type)
                inputs = list(join.inputs)
                inputs[position] = extend(found[0], [(is_own, TRUE)])
                value = cast(call("if", is_own, found[1], filler), expr.type)
                column = self._column(label_of(found[1]), expr.type)
                return extend(over(join, inputs), [(column, value)]), column
        return None

    def _column(self, label: str, type_: DataType) -> Column:
        return Column(f"{label}#u{next(self._numbers)}", type_)

    def _as_field(self, scan: Scan, expr: Expr) -> tuple[Node, Column] | None:
        sql = printer_for(scan.fields, self._wording).if_possible(expr)
        if sql is None or not is_deterministic(expr):
            return None
        label = shortened(sql[1:-1] if sql.startswith("(") else sql)
        column = self._column(label, expr.type)
        return replace(scan, fields=(*scan.fields, (column, sql))), column


def _unchanged_inputs(node: Node) -> list[int]:
    """Those whose values reach the node's rows as they are, and none made up beside them."""
    match node:
        case Join() if node.strictness is Strictness.SEMI or node.kind is JoinKind.INNER:
            return [0, 1]
        case Join():
            return {JoinKind.LEFT: [0], JoinKind.RIGHT: [1]}.get(node.kind, [])
        case MergeRows():
            return [0] * (node.rule.merging in (Merging.REPLACING, Merging.VERSIONED_COLLAPSING))
        case Shared():  # its other readers must go on reading the very same node
            return []
    return [0] * isinstance(node, (Project, Aggregate, *_PASS_ROWS_ON))


def _passing(node: Node, column: Column) -> Node:
    if isinstance(node, Project):
        return replace(node, items=(*node.items, (column, column)))
    if isinstance(node, Aggregate):  # a function of its keys parts no group
        return replace(node, keys=(*node.keys, column))
    return node


def _needs_servers(expr: Expr) -> bool:
    return any(isinstance(part, Worded) for part in walk(expr))


def _is_long(type_: DataType) -> bool:
    return type_.kind is Kind.STRING or bool(type_.elements)


def _is_unread_padding(expr: Expr) -> bool:
    """join_use_nulls makes each column Nullable. One that we lack is declined if it is read."""
    is_padding = isinstance(expr, Opaque) and expr.label == "toNullable"
    return is_padding and all(isinstance(arg, Column) for arg in expr.children)


def _stuck(expr: Worded) -> Error:
    why = "only the servers can compute it, and not as they read one table"
    return declined(f"{shortened(str(expr))}: {why}")
