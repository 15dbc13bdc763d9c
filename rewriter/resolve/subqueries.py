"""Scalar subqueries, EXISTS, and IN with everything that may follow it."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.logical import keep
from shardjoin.plan.node import Node
from shardjoin.plan.relation import Aggregate, ArrayJoin, Filter, Project
from shardjoin.plan.resolved import Exists, In, Opaque, Scalar
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import applied, names_of, resolve_rows, resolve_term, term
from shardjoin.rewriter.resolve.identifiers import lookup, path_of
from shardjoin.rewriter.resolve.literals import listed_terms
from shardjoin.rewriter.resolve.tables import all_rows
from shardjoin.rewriter.resolve.term import Rows, Term
from shardjoin.rewriter.sql import place
from shardjoin.rewriter.sql.ctes import BODY, find_cte
from shardjoin.rewriter.sql.nodes import LiteralList, in_function
from shardjoin.semantics.aggregates import aggregate
from shardjoin.semantics.convertible import in_order_of
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.functions import literal
from shardjoin.semantics.types import UINT8, UNKNOWN, DataType, Kind, tuple_of


def _subquery(node: exp.Expr, block: Block) -> tuple[Rows, frozenset[Column], str]:
    """The rows, the columns of outer queries that they read, and ClickHouse's name for them."""
    inner = block.subquery(correlated=True)
    block.state.subqueries += 1
    name = f"_subquery_{block.state.subqueries}"
    return resolve_rows(node, inner), frozenset(inner.names.outer_reads), name


@resolve_term.register
def _scalar(node: exp.Subquery, block: Block) -> Term:
    rows, reads, name = _subquery(node, block)
    block.state.outer_reads[rows.node] = reads
    return Term(Scalar(rows.node, _scalar_type(rows), node), name)


def _scalar_type(rows: Rows) -> DataType:
    types = [replace(column.type, low_cardinality=False) for column in rows.node.columns]
    if rows.is_open:
        return UNKNOWN
    if len(types) == 1:
        return types[0].or_null()
    is_named = len(set(rows.names)) == len(types) and all(map(str.isidentifier, rows.names))
    return replace(tuple_of(*types), names=rows.names if is_named else ())


@resolve_term.register
def _exists(node: exp.Exists, block: Block) -> Term:
    rows, reads, name = _subquery(node.this, block)
    block.state.outer_reads[rows.node] = reads
    return Term(Exists(rows.node, UINT8, node), f"exists({name})")


def quantified(node: exp.Expr, comparison: str, block: Block) -> Term:
    """`x > ALL (…)` and its kin, which ClickHouse reads as IN or as a comparison with max."""
    left, is_any = term(node.this, block), isinstance(node.expression, exp.Any)
    rows, reads, name = _subquery(node.expression.this, block)
    build, columns = block.build, rows.node.columns
    if (comparison, is_any) in (("equals", True), ("notEquals", False)):
        test = _in_rows(left.expr, rows, reads, node, build)
        shown = f"{'in' if is_any else 'notIn'}({left.name}, {name})"
        return Term.over(test if is_any else build.call("not", test), shown, [left])
    if comparison.startswith("is") or len(columns) != 1:
        error = not_implemented(f"{comparison} with {node.expression.key.upper()} of this subquery")
        refused = Opaque((left.expr, Exists(rows.node, UINT8, node)), UNKNOWN, error)
        return Term.over(refused, f"{comparison}({left.name}, {name})", [left])
    if comparison in ("equals", "notEquals"):
        test = _in_rows(left.expr, _only_value(rows, build), reads, node, build)
        shown = f"{'notIn' if is_any else 'in'}({left.name}, {name})"
        return Term.over(build.call("not", test) if is_any else test, shown, [left])
    function = "max" if comparison.startswith("less") == is_any else "min"
    query = _aggregated(rows.node, [function], build)
    block.state.outer_reads[query] = reads
    right = Term(Scalar(query, query.columns[0].type.or_null(), node.expression.this), name)
    return applied(comparison, [left, right], build)


def _aggregated(rows: Node, functions: list[str], build: Builder) -> Node:
    calls = (aggregate(function, rows.columns) for function in functions)
    return Aggregate(rows, (), tuple((build.column(c.name, c.type), c) for c in calls))


def _only_value(rows: Rows, build: Builder) -> Rows:
    """One row if all the rows hold one value, and else none."""
    summary = _aggregated(rows.node, ["any", "uniqExact"], build)
    value, count = summary.columns
    return Rows(keep(Filter(summary, build.call("equals", count, literal(1))), [value]), rows.names)


@resolve_term.register
def _in(node: exp.In, block: Block) -> Term:
    return membership(node, block, negated=False)


def membership(node: exp.Expr, block: Block, *, negated: bool) -> Term:
    left, right = term(node.this, block), node.args.get("query") or node.args.get("field")
    items: list[Term] | None
    if right is None:
        items = [term(item, block) for item in node.expressions]
    elif isinstance(right, LiteralList):
        items = listed_terms(right)
    elif isinstance(right, exp.Table):
        items = _named_value(right, block)
    else:
        items = None if isinstance(right, exp.Subquery) else [term(right, block)]
    if items is None:
        assert right is not None
        test, name = _in_query(left.expr, right, node, block)
        expr = block.build.call("not", test) if negated else test
        return Term.over(expr, f"{in_function(node, negated)}({left.name}, {name})", [left])
    name = items[0].name if len(items) == 1 else f"({names_of(items)})"
    shown = f"{in_function(node, negated)}({left.name}, {name})"
    return _in_list(left, items, _list_function(node, negated, block.build), shown, block.build)


def _named_value(table: exp.Table, block: Block) -> list[Term] | None:
    """The alias or column that a name after IN stands for, if it is no table."""
    if table.args.get(BODY) or find_cte(table, block.state.reading):
        return None
    found = lookup(path_of(table), block)
    is_guess = found and isinstance(found.expr, Opaque) and _is_table(table, block.build)
    return [found] if found and not is_guess else None


def _is_table(table: exp.Table, build: Builder) -> bool:
    return (table.db or build.scope.database, table.name) in build.scope.catalog.tables


def _takes_null(node: exp.Expr, build: Builder) -> bool:
    return build.settings.transform_null_in or bool(node.meta.get("null_in"))


def _list_function(node: exp.Expr, negated: bool, build: Builder) -> str:
    return (("nullIn", "notNullIn") if _takes_null(node, build) else ("in", "notIn"))[negated]


def _in_list(left: Term, items: list[Term], function: str, shown: str, build: Builder) -> Term:
    type_ = left.expr.type
    is_one_row = type_.kind is Kind.TUPLE and any(
        item.expr.type.kind not in (Kind.TUPLE, Kind.NOTHING, Kind.OPAQUE) for item in items
    )
    if is_one_row and len(items) == len(type_.elements) > 1:
        items = [applied("tuple", items, build)]
    return applied(function, [left, *items], build, shown)


def _in_query(left: Expr, right: exp.Expr, node: exp.Expr, block: Block) -> tuple[Expr, str]:
    if isinstance(right, exp.Table):
        try:
            rows = all_rows(right, block.subquery(correlated=False))
        except Error as error:
            raise _unknown_name(error).at(*place(right)) from None
        return _in_rows(left, rows, frozenset(), node, block.build), ".".join(path_of(right))
    rows, reads, name = _subquery(right, block)
    return _in_rows(left, rows, reads, node, block.build), name


def _unknown_name(error: Error) -> Error:
    """The name might as well have been meant as a column's."""
    if error.code in (Code.UNKNOWN_TABLE, Code.UNKNOWN_DATABASE):
        return Error(Code.UNKNOWN_IDENTIFIER, error.message)
    return error


def _in_rows(
    left: Expr, rows: Rows, reads: frozenset[Column], node: exp.Expr, build: Builder
) -> Expr:
    query = _spread(left, rows.node, build)
    width = len(query.columns)
    left = _by_name(left, rows.node, build)
    args = (left,) if width == 1 and not _is_row(left) else _elements(left, build)
    build.state.outer_reads[query] = reads
    # Inside a tuple that the set holds as one value, NULL matches NULL.
    null_is_value = _takes_null(node, build) or (
        _is_row(left) and len(rows.node.columns) == 1 and query is not rows.node
    )
    type_ = UINT8.or_null() if left.type.nullable and not null_is_value else UINT8
    if len(args) != width:
        if not (rows.is_open or left.type.is_opaque):
            message = f"IN has {len(args)} columns on its left and {width} on its right"
            raise Error(Code.NUMBER_OF_COLUMNS_DOESNT_MATCH, message)
        args = (Opaque((left,), UNKNOWN, not_implemented("IN on unknown columns")),) * width
    return In(query, type_, node, args, bool(node.args.get("is_global")), null_is_value)


def _by_name(left: Expr, query: Node, build: Builder) -> Expr:
    """It is converted to the subquery's type, so the elements of tuples pair up by name."""
    types = [column.type for column in query.columns]
    member = types[0] if len(types) == 1 else tuple_of(*types)
    if member.kind is Kind.ARRAY and left.type.kind is not Kind.ARRAY:
        member = member.elements[0]
    type_ = in_order_of(left.type, member)
    return left if type_ == left.type else build.cast(left, type_)


def _is_row(expr: Expr) -> bool:
    return expr.type.kind is Kind.TUPLE and bool(expr.type.elements)


def _elements(row: Expr, build: Builder) -> tuple[Expr, ...]:
    positions = range(1, len(row.type.elements) + 1) if _is_row(row) else ()
    return tuple(build.call("tupleElement", row, literal(n)) for n in positions) or (row,)


def _spread(left: Expr, query: Node, build: Builder) -> Node:
    """A lone column of arrays gives its elements, and one of tuples a column for each element."""
    if len(query.columns) != 1:
        return query
    column = query.columns[0]
    if column.type.kind is Kind.ARRAY and left.type.kind not in (Kind.ARRAY, Kind.OPAQUE):
        element = build.column("element", column.type.elements[0])
        query, column = (
            Project(ArrayJoin(query, ((element, column),)), ((element, element),)),
            element,
        )
    if not (_is_row(left) and _is_row(column)):
        return query
    parts = _elements(column, build)
    return Project(query, tuple((build.column("element", e.type), e) for e in parts))
