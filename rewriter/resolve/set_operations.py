"""UNION, and INTERSECT and EXCEPT as joins on which NULL equals NULL."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Aggregate, Frame, JoinKind, Project, Strictness, Union, Window
from shardjoin.plan.resolved import Join, Unsupported
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import resolve_rows
from shardjoin.rewriter.resolve.join_keys import equal_keys
from shardjoin.rewriter.resolve.scope import label_of
from shardjoin.rewriter.resolve.table_functions import unknown_rows
from shardjoin.rewriter.resolve.term import Rows
from shardjoin.rewriter.sql import place, settings_of
from shardjoin.rewriter.sql.nodes import first_select, operands
from shardjoin.semantics.aggregates import aggregate
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import conjunction
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import UINT64, UNKNOWN, DataType


@resolve_rows.register
def _parenthesized(node: exp.Subquery, block: Block) -> Rows:
    return resolve_rows(node.this, block)


@resolve_rows.register
def _set_operation(node: exp.SetOperation, block: Block) -> Rows:
    first, *rest = operands(node)
    later = with_first_ctes(first, block)
    branches = [resolve_rows(first, block), *(resolve_rows(branch, later) for branch in rest)]
    try:
        distinct = is_distinct(node, block.build)
        if any(branch.is_open for branch in branches):
            error = not_implemented("A set operation on unknown columns")
            return unknown_rows(error, block.build, tuple(branch.node for branch in branches))
        return Rows(_combined(node, branches, distinct, block.build), branches[0].names)
    except Error as error:
        raise error.at(*place(rest[0])) from None


def with_first_ctes(first: exp.Expr, block: Block) -> Block:
    """The WITH of the first SELECT reaches the others."""
    later = block.child()
    later.names.define_with(first_select(first).args.get("with_"))
    return later


def is_distinct(node: exp.Expr, build: Builder) -> bool:
    if (distinct := node.args.get("distinct")) is not None:
        return bool(distinct)
    setting = f"{node.key}_default_mode"
    settings = build.settings.updated(settings_of(node), lenient=build.scope.lenient)
    mode = getattr(settings, setting).upper()
    if not mode and not build.scope.lenient:
        message = f"Expected ALL or DISTINCT after {node.key.upper()}, because {setting} is empty"
        raise Error(Code.EXPECTED_ALL_OR_DISTINCT, message)
    return bool(mode != "ALL")


def _combined(node: exp.Expr, branches: Sequence[Rows], distinct: bool, build: Builder) -> Node:
    names, inputs = branches[0].names, tuple(branch.node for branch in branches)
    try:
        types = common_types(node, inputs)
    except Error as error:
        if error.code == Code.UNION_ALL_RESULT_STRUCTURES_MISMATCH:
            raise
        build.excuse(error)
        return Unsupported(inputs, tuple(build.column(name, UNKNOWN) for name in names), error)
    inputs = tuple(in_types(branch, types, build) for branch in inputs)
    if not isinstance(node, exp.Union):
        strictness = Strictness.SEMI if isinstance(node, exp.Intersect) else Strictness.ANTI
        return _matched(inputs[0], inputs[1], strictness, distinct, build)
    union = Union(inputs, tuple(map(build.column, names, types)))
    return Aggregate(union, union.header, ()) if distinct else union


def common_types(operation: exp.Expr, branches: Sequence[Node]) -> list[DataType]:
    if len(widths := {len(branch.columns) for branch in branches}) > 1:
        word = operation.key.upper()
        message = f"The sides of {word} have {min(widths)} and {max(widths)} columns"
        raise Error(Code.UNION_ALL_RESULT_STRUCTURES_MISMATCH, message)
    by_position = zip(*(branch.columns for branch in branches), strict=True)
    return [common_type(column.type for column in columns) for columns in by_position]


def in_types(node: Node, types: Sequence[DataType], build: Builder) -> Node:
    items = tuple(
        (column, column)
        if column.type == type_
        else (build.column(label_of(column), type_), build.cast(column, type_))
        for column, type_ in zip(node.columns, types, strict=True)
    )
    return node if all(new == old for new, old in items) else Project(node, items)


def _matched(
    left: Node, right: Node, strictness: Strictness, distinct: bool, build: Builder
) -> Node:
    """Under ALL, the n-th copy of a row on the left meets its n-th copy on the right."""
    columns = left.columns
    if distinct:
        left = Aggregate(left, columns, ())
    else:
        left, right = _numbered(left, build), _numbered(right, build)
    pairs = zip(left.columns, right.columns, strict=True)
    condition = conjunction(equal_keys(a, b, build, null_safe=True) for a, b in pairs)
    join = Join(left, right, JoinKind.LEFT, strictness, condition)
    return Project(join, tuple((column, column) for column in columns))


def _numbered(node: Node, build: Builder) -> Node:
    copy = build.column("copy", UINT64), aggregate("row_number", ())
    return Window(node, node.columns, (), Frame(), (copy,))
