"""What a join does to the columns of its sides: USING's merged keys, and join_use_nulls."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.keys import as_equality
from shardjoin.plan.node import Node
from shardjoin.plan.relation import JoinKind, Project, Strictness
from shardjoin.plan.resolved import Join
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import term
from shardjoin.rewriter.resolve.identifiers import path_of
from shardjoin.rewriter.resolve.join_keys import equal_keys
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN, Field, Namespace
from shardjoin.rewriter.resolve.scope import label_of
from shardjoin.rewriter.sql import place, to_sql
from shardjoin.rewriter.sql.nodes import bare
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.expr import TRUE, Column, Expr, columns_in, conjunction, conjuncts
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import BOOL, UINT8, Kind

Sides = tuple[Namespace, Namespace]


def padded(kind: JoinKind, left: Namespace, right: Namespace, build: Builder) -> Sides:
    """Under join_use_nulls, the side that may be missing is Nullable."""
    if not build.settings.join_use_nulls:
        return left, right
    return (
        _nullable(left, build) if kind in (JoinKind.RIGHT, JoinKind.FULL) else left,
        _nullable(right, build) if kind in (JoinKind.LEFT, JoinKind.FULL) else right,
    )


def _nullable(side: Namespace, build: Builder) -> Namespace:
    columns = (f.column for f in side.fields if f.column.type.or_null() != f.column.type)
    side = _replaced(side, {column: build.call("toNullable", column) for column in columns}, build)
    refusal = not_implemented("A Tuple that an outer join may leave NULL under join_use_nulls")
    fields = (
        replace(f, refusal=refusal) if f.column.type.kind is Kind.TUPLE else f for f in side.fields
    )
    return side.with_fields(fields)


def _replaced(side: Namespace, values: Mapping[Column, Expr], build: Builder) -> Namespace:
    new = {
        old: build.column(label_of(old), value.type)
        for old, value in values.items()
        if value != old
    }
    items = tuple((new[c], values[c]) if c in new else (c, c) for c in side.node.columns)
    return side.with_columns(Project(side.node, items), new) if new else side


def _extended(side: Namespace, name: str, value: Expr, build: Builder) -> tuple[Namespace, Column]:
    column = build.column(name, value.type)
    items = (*((c, c) for c in side.node.columns), (column, value))
    return replace(side, node=Project(side.node, items)), column


def join_using(
    join: Join, syntax: exp.Join, left: Namespace, right: Namespace, block: Block
) -> Namespace:
    """Both sides' keys take their common type, and a bare name means the key that exists."""
    pairs = _key_names(syntax, left, right)
    for names, node in pairs.items():
        try:
            left = _with_key(left, names[0], node, "left", block)
            right = _with_key(right, names[1], None, "right", block)
            left, right = _in_common_type(left, right, names, join.kind, block.build)
        except Error as error:
            raise error.at(*place(node)) from None
    left, right = padded(join.kind, left, right, block.build)
    keys = [(_key(left, a), _key(right, b)) for a, b in pairs]
    conditions = [equal_keys(a.expr, b.expr, block.build) for a, b in keys]
    if join.strictness is Strictness.ASOF and keys:
        conditions[-1] = block.build.call("greaterOrEquals", *(key.expr for key in keys[-1]))
    has_left = None
    if join.kind is JoinKind.FULL and not all(a.column.type.nullable for a, _ in keys):
        left, has_left = _extended(left, "has_left", TRUE, block.build)
    join = replace(join, left=left.node, right=right.node, condition=conjunction(conditions))
    hidden, is_right = [name for name, _ in pairs], join.kind is JoinKind.RIGHT
    left, right = (side.hiding(hidden, displaced=is_right) for side in (left, right))
    namespace, merged = left.beside(right, join), []
    for (_, name), (a, b) in zip(pairs, keys, strict=True):
        column = b.column if join.kind is JoinKind.RIGHT or _is_narrower(b, a) else a.column
        if join.kind is JoinKind.FULL:
            namespace, column = _extended(
                namespace, name, _either(a, b, has_left, block.build), block.build
            )
        merged.append(Field(a.name, column, None))
    return namespace.led_by(merged)


def _is_narrower(a: Field, b: Field) -> bool:
    """Keys differ in type only where one is signed and the other a UInt64."""
    first, second = a.column.type, b.column.type
    return (first.bits, first.kind is Kind.INT) < (second.bits, second.kind is Kind.INT)


def _either(left: Field, right: Field, has_left: Column | None, build: Builder) -> Expr:
    if has_left is None or left.column.type.nullable:
        value = build.call("coalesce", left.column, right.column)
    else:
        value = build.call("if", has_left, left.column, right.column)
    return build.cast(value, left.column.type)


def _key_names(
    syntax: exp.Join, left: Namespace, right: Namespace
) -> dict[tuple[str, str], exp.Expr]:
    """Each key's name on the left and on the right; they differ in `USING (a AS b)`."""
    if syntax.method == "NATURAL":
        names = (f.name for f in left.fields if f.in_star and not f.merged)
        return {(name, name): syntax for name in names if right.named((), name)}
    found = {}
    for node in syntax.args["using"]:
        column = bare(node.unalias())
        if isinstance(column, exp.Column) and not column.is_star:
            name = ".".join(path_of(column))
            found[name, node.alias or name] = node
        elif node.alias:
            found[node.alias, node.alias] = node
        else:
            message = f"USING takes names of columns, not {to_sql(node)}"
            raise Error(Code.UNSUPPORTED_METHOD, message, *place(node))
    return found


def _key(side: Namespace, name: str) -> Field:
    return side.named((), name)[0]


def _with_key(
    side: Namespace, name: str, node: exp.Expr | None, which: str, block: Block
) -> Namespace:
    """The side, with a field of that name."""
    if isinstance(node, exp.Alias) and not isinstance(bare(node.this), exp.Column):
        block.names.see(side)
        side, column = _extended(side, name, term(node.this, block).expr, block.build)
        return side.with_fields((Field(name, column, None), *side.fields))
    if found := side.named((), name):
        if not _are_equal([field.column for field in found], side.node):
            side.find((), name)  # raises if they are in different tables
        return side
    if unknown := side.named((), ANY_COLUMN):
        return side.with_fields((*side.fields, replace(unknown[0], name=name)))
    hint = near(name, (field.name for field in side.fields))
    raise Error(Code.UNKNOWN_IDENTIFIER, f"The {which} side of USING has no column {name}{hint}")


def _are_equal(columns: list[Column], node: Node) -> bool:
    """Whether the joins so far equate each column with one before it."""
    joins = (below for below in node.walk() if isinstance(below, Join)) if columns[1:] else ()
    tests = (test for join in joins for test in conjuncts(join.condition))
    pairs = [columns_in(test) for test in tests if as_equality(test)]
    return all(
        any({column, earlier} in pairs for earlier in columns[:position])
        for position, column in enumerate(columns[1:], 1)
    )


def _in_common_type(
    left: Namespace, right: Namespace, names: tuple[str, str], kind: JoinKind, build: Builder
) -> Sides:
    a, b = _key(left, names[0]).column, _key(right, names[1]).column
    if a.type == b.type or a.type.is_opaque or b.type.is_opaque:
        return left, right
    if {a.type.plain, b.type.plain} == {BOOL, UINT8}:  # as a Bool, 2 would match true
        return left, right
    try:
        type_ = common_type((a.type, b.type))
    except Error as error:
        # No type holds both Int64 and UInt64, but what an INNER join keeps fits either.
        are_integers = all(t.is_integer or t.is_wide_integer for t in (a.type, b.type))
        if not (kind is JoinKind.INNER and are_integers):
            build.excuse(error)
        return left, right
    return (
        _replaced(left, {a: build.cast(a, type_)}, build),
        _replaced(right, {b: build.cast(b, type_)}, build),
    )
