"""The ON clause. An equality that is a key of the join has a meaning of its own: `same_key`."""

from __future__ import annotations

from itertools import permutations
from typing import NamedTuple

from sqlglot import exp

from shardjoin.plan.resolved import Join
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import term
from shardjoin.rewriter.resolve.names import Names
from shardjoin.rewriter.sql import place
from shardjoin.rewriter.sql.nodes import bare, operands
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Expr, columns_in
from shardjoin.semantics.functions.families.equality import same_key


class _Test(NamedTuple):
    plain: Expr
    keyed: Expr | None = None  # its form if the join takes its keys from it
    is_choice: bool = False  # an OR, which gives keys only where nothing else does


def equal_keys(a: Expr, b: Expr, build: Builder, *, null_safe: bool = False) -> Expr:
    plain = build.call("isNotDistinctFrom" if null_safe else "equals", a, b)
    if plain.type.is_opaque:
        return plain
    return same_key(a, b, build.settings.session_timezone, null_safe=null_safe)


def join_condition(on: exp.Expr, join: Join, block: Block) -> Expr:
    test = _test(on, join, block)
    return test.keyed or test.plain


def _test(node: exp.Expr, join: Join, block: Block) -> _Test:
    node = bare(node)
    try:
        if isinstance(node, exp.And | exp.Or):
            return _connected(
                node.key, [_test(part, join, block) for part in operands(node)], block.build
            )
        if sides := _equated(node):
            a, b = (term(side, block).expr for side in sides)
            null_safe = isinstance(node, exp.NullSafeEQ)
            plain = block.build.call("isNotDistinctFrom" if null_safe else "equals", a, b)
            if not _is_between_sides(a, b, join, block.names):
                return _Test(plain)
            return _Test(plain, equal_keys(a, b, block.build, null_safe=null_safe))
    except Error as error:
        raise error.at(*place(node)) from None
    return _Test(term(node, block).expr)


def _connected(function: str, parts: list[_Test], build: Builder) -> _Test:
    plain = build.call(function, *(part.plain for part in parts))
    keyed = [part for part in parts if part.keyed]
    if not keyed or (function == "or" and len(keyed) < len(parts)):
        return _Test(plain)
    is_choice = function == "or" or all(part.is_choice for part in keyed)
    chosen = (p.keyed if p.keyed and (is_choice or not p.is_choice) else p.plain for p in parts)
    return _Test(plain, build.call(function, *chosen), is_choice)


def _equated(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.EQ | exp.NullSafeEQ) and not isinstance(
        node.expression, exp.Any | exp.All
    ):
        return operands(node)
    is_call = isinstance(node, exp.Anonymous) and node.name == "equals"
    return node.expressions if is_call and len(node.expressions) == 2 else []


def _is_between_sides(a: Expr, b: Expr, join: Join, names: Names) -> bool:
    """The left side may be a long chain, so it is known as what is neither right nor outer."""
    right = frozenset(join.right.columns)
    return any(
        x and y and y <= right and x.isdisjoint(right) and x.isdisjoint(names.outer_reads)
        for x, y in permutations((columns_in(a), columns_in(b)))
    )
