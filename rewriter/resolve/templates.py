"""Resolves a query once for all that differ from it only in the constants of WHERE and PREWHERE.

A constant can decide a type, fold a call away or be refused, so no signature may see it early.
In a template it is a blank, and each call above it is only noted down:

    WHERE id = 5 AND name != ''   ──▶   and( equals(t.id, ·), notEquals(t.name, ·) )

Binding makes those calls, from the leaves up, just as resolution would have. All else in the
query has seen only their types and columns. If either comes out otherwise, binding gives up.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

from sqlglot import exp

from shardjoin.plan.node import Node, leaves_first, over
from shardjoin.plan.resolved import Query, Subquery
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.constants import is_context_function
from shardjoin.rewriter.resolve.dispatch import term
from shardjoin.rewriter.resolve.query import resolve
from shardjoin.rewriter.resolve.scope import Scope
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.resolve.unbound import UnboundCall, UnboundConstant
from shardjoin.rewriter.sql.nodes import bare
from shardjoin.semantics.expr import Expr, columns_in, transform
from shardjoin.semantics.functions import lookup

# Resolution does nothing with the operands of these but hand them to `Builder.call`.
_OPERATORS = (
    *(exp.And, exp.Or, exp.Not, exp.Paren, exp.Between, exp.In, exp.Like, exp.ILike),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod),
)
_BLANK = "\0"  # begins the name of a blank, and can be in no name of a user's


class NotReusableError(Exception):
    """The query has to be resolved as it was written."""


def constants_in_filters(ast: exp.Expr) -> list[exp.Expr]:
    """The literals and `{name:Type}` parameters that a template may leave blank."""
    nodes = list(ast.walk())
    if any(map(_hides_constants, nodes)):
        return []
    clauses = (node for node in nodes if isinstance(node, exp.Where | exp.PreWhere))
    return [constant for clause in clauses for constant in _constants(clause.this)]


def _hides_constants(node: exp.Expr) -> bool:
    """A recursion keeps its steps out of binding's reach, a named lambda may pass for any
    function, and GROUP BY knows a subquery by its text."""
    if isinstance(node, exp.Group):
        return node.find(exp.Select) is not None
    if isinstance(node, exp.Alias):
        return isinstance(bare(node.this), exp.Lambda)
    return bool(node.args.get("recursive"))


def _constants(node: exp.Expr) -> Iterator[exp.Expr]:
    is_negative = isinstance(node, exp.Neg) and isinstance(node.this, exp.Literal)
    if is_negative or isinstance(node, exp.Literal | exp.Placeholder):
        yield node
    elif _is_plain_call(node):
        for operand in node.iter_expressions():
            yield from _constants(operand)


def _is_plain_call(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        function = None if is_context_function(node.name) else lookup(node.name)
        return function is not None and function.deterministic
    tests_rows = node.args.get("query") or any(
        isinstance(operand, exp.Table | exp.Any | exp.All) for operand in node.iter_expressions()
    )
    return isinstance(node, _OPERATORS) and not tests_rows


def with_blanks(ast: exp.Expr, constants: Sequence[exp.Expr]) -> exp.Expr:
    """A copy of the tree, without these nodes of it."""
    numbers, copy = {id(node): n for n, node in enumerate(constants)}, ast.copy()
    for node, copied in list(zip(ast.walk(), copy.walk(), strict=True)):
        if id(node) in numbers:
            name = f"{_BLANK}{numbers[id(node)]}"
            copied.replace(exp.Placeholder(this=name, kind=exp.var("Nothing")))
    return copy


def values_of(constants: Sequence[exp.Expr], scope: Scope) -> list[Expr]:
    block = Block(Builder.of(scope))
    return [term(node, block).expr for node in constants]


def resolve_template(blanked: exp.Expr, samples: Sequence[Expr], scope: Scope) -> Query:
    """`samples` has one value for each blank."""

    def around(node: exp.Expr, usual: Callable[[], Term], rows: Node | None) -> Term:
        if not (isinstance(node, exp.Placeholder) and node.name.startswith(_BLANK)):
            return usual()
        number = int(node.name.removeprefix(_BLANK))
        return Term(UnboundConstant(samples[number].type, samples[number], number), "?")

    query = resolve(blanked, replace(scope, around_term=around, note_volatile=_give_up))
    if query.totals:  # which of the filters reach the totals depends on their parts
        _give_up("WITH TOTALS")
    return query


def bind(template: Query, values: Sequence[Expr], scope: Scope) -> Query:
    """An error that it raises has no place."""
    binder = _Binder(Builder.of(replace(scope, evaluate=None)), values)
    return Query(binder.rows(template.root), template.names)


@dataclass(frozen=True)
class _Binder:
    build: Builder
    values: Sequence[Expr]
    done: dict[Node, Node] = field(default_factory=dict)

    def rows(self, root: Node) -> Node:
        for node in leaves_first(root):
            if node not in self.done:
                inputs = [self.done[source] for source in node.inputs]
                self.done[node] = over(node, inputs).with_expressions(self._expression)
        return self.done[root]

    def _expression(self, expr: Expr) -> Expr:
        bound = transform(expr, self._part)
        if bound is not expr and columns_in(bound) != columns_in(expr):
            _give_up("a column that folds away")
        return bound

    def _part(self, expr: Expr) -> Expr:
        if isinstance(expr, UnboundConstant):
            return self.values[expr.number]
        if isinstance(expr, UnboundCall):
            call = self.build.call(expr.name, *expr.args)
            is_alike = call.type == expr.type and expr.zone == self.build.settings.session_timezone
            return call if is_alike else _give_up("another type or time zone")
        return replace(expr, query=self.rows(expr.query)) if isinstance(expr, Subquery) else expr


def _give_up(reason: str) -> NoReturn:
    raise NotReusableError(reason)
