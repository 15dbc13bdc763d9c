"""Operators and other syntax, as the functions that they stand for."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.plan.resolved import Opaque
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.dispatch import applied, names_of, resolve_term, term
from shardjoin.rewriter.resolve.identifiers import member
from shardjoin.rewriter.resolve.literals import number_term
from shardjoin.rewriter.resolve.matchers import terms
from shardjoin.rewriter.resolve.subqueries import membership, quantified
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.sql import to_sql
from shardjoin.rewriter.sql.nodes import number, operands
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.functions import literal
from shardjoin.semantics.quoting import quote
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import FLOAT64, UNKNOWN, Kind

_FUNCTIONS: dict[type[exp.Expr], str] = {
    exp.Add: "plus",
    exp.Sub: "minus",
    exp.Mul: "multiply",
    exp.Div: "divide",
    exp.IntDiv: "intDiv",
    exp.Mod: "modulo",
    exp.EQ: "equals",
    exp.NEQ: "notEquals",
    exp.LT: "less",
    exp.LTE: "lessOrEquals",
    exp.GT: "greater",
    exp.GTE: "greaterOrEquals",
    exp.NullSafeEQ: "isNotDistinctFrom",
    exp.NullSafeNEQ: "isDistinctFrom",
    exp.And: "and",
    exp.Or: "or",
    exp.DPipe: "concat",
    exp.Like: "like",
    exp.ILike: "ilike",
}
_NEGATED = {"like": "notLike", "ilike": "notILike"}


def _operator(node: exp.Expr, block: Block) -> Term:
    function = _FUNCTIONS[type(node)]
    if isinstance(node.expression, exp.Any | exp.All):
        return quantified(node, function, block)
    function = _NEGATED[function] if node.args.get("negate") else function
    return applied(function, [term(operand, block) for operand in operands(node)], block.build)


for _node_type in _FUNCTIONS:
    resolve_term.register(_node_type, _operator)


@resolve_term.register
def _parentheses(node: exp.Paren, block: Block) -> Term:
    return term(node.this, block)


@resolve_term.register
def _not(node: exp.Not, block: Block) -> Term:
    if node.args.get("infix"):
        return membership(node.this, block, negated=True)
    return applied("not", [term(node.this, block)], block.build)


@resolve_term.register
def _minus(node: exp.Neg, block: Block) -> Term:
    if isinstance(node.this, exp.Literal) and not node.this.is_string:
        return number_term(-number(node.this.name))
    return applied("negate", [term(node.this, block)], block.build)


@resolve_term.register
def _is_null(node: exp.Is, block: Block) -> Term:
    function = "isNotNull" if node.args.get("negate") else "isNull"
    return applied(function, [term(node.this, block)], block.build)


@resolve_term.register
def _between(node: exp.Between, block: Block) -> Term:
    value, low, high = (term(node.args[part], block) for part in ("this", "low", "high"))
    block.state.count_nodes(value.size)
    outside, inside = ("or", "less", "greater"), ("and", "greaterOrEquals", "lessOrEquals")
    both, lower, upper = outside if node.args.get("negate") else inside
    tests = [applied(lower, [value, low], block.build), applied(upper, [value, high], block.build)]
    return applied(both, tests, block.build)


@resolve_term.register
def _case(node: exp.Case, block: Block) -> Term:
    branches = [part for branch in node.args["ifs"] for part in (branch.this, branch.args["true"])]
    parts = [node.this, *branches, node.args.get("default") or exp.Null()]
    args = [term(part, block) for part in parts if part]
    return applied("caseWithExpression" if node.this else "multiIf", args, block.build)


@resolve_term.register
def _cast(node: exp.Cast, block: Block) -> Term:
    text = node.text("to")
    type_name = Term(literal(text), quote(text))
    value = _with_all_digits(node, term(node.this, block))
    if not block.scope.lenient and (type_ := parse_type(text)).is_opaque:
        refused = Opaque((value.expr,), UNKNOWN, not_implemented(f"Type {type_}"))
        return Term.over(refused, f"CAST({value.name}, {type_name.name})", [value])
    return applied("CAST", [value, type_name], block.build)


def _with_all_digits(node: exp.Cast, value: Term) -> Term:
    """An integer of over 64 bits is a Float64, unless it is cast to a type that holds it."""
    written = to_sql(node.this) if node.this.is_number else ""
    is_wide = node.text("to").endswith(("Int128", "Int256")) or node.text("to").startswith(
        "Decimal"
    )
    if is_wide and value.expr.type == FLOAT64 and written.lstrip("-").isdecimal():
        return Term(literal(written), quote(written))
    return value


@resolve_term.register
def _tuple(node: exp.Tuple, block: Block) -> Term:
    items = terms(node.expressions, block)
    return applied("tuple", items, block.build, f"({names_of(items)})")


@resolve_term.register
def _array(node: exp.Array, block: Block) -> Term:
    items = terms(node.expressions, block)
    return applied("array", items, block.build, f"[{names_of(items)}]")


@resolve_term.register
def _subscript(node: exp.Bracket, block: Block) -> Term:
    if not node.expressions:  # `json.path[]` is the objects in an array
        whole, objects = term(node.this, block), Term(literal("Array(JSON)"), "")
        return applied(
            "dynamicElement", [whole, objects], block.build, f"{whole.name}.:`Array(JSON)`"
        )
    return applied(
        "arrayElement", [term(n, block) for n in (node.this, *node.expressions)], block.build
    )


@resolve_term.register
def _dot(node: exp.Dot, block: Block) -> Term:
    whole, name = term(node.this, block), node.expression.name
    if isinstance(node.expression, exp.Literal):
        return applied("tupleElement", [whole, term(node.expression, block)], block.build)
    if expr := member(whole.expr, name, block.build):
        shown = f"tupleElement({whole.name}, {quote(name)})"
        if name.startswith(("^", ":")):
            shown = f"{whole.name}.{name[0]}`{name[1:].strip('`')}`"
        elif "JSON" in str(whole.expr.type) or whole.expr.type.kind is Kind.DYNAMIC:
            shown = f"{whole.name}.{name}"
        return Term.over(expr, shown, [whole])
    return applied("tupleElement", [whole, Term(literal(name), quote(name))], block.build)
